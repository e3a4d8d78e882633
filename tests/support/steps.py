"""For tests that take REST steps against the sandbox."""

import pytest

from adfkit.platform.support import bodies, patience


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """Import it to have a module's steps poll without pauses."""
    monkeypatch.setattr(patience, "PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(patience, "PATIENCE_SECONDS", 5)
    monkeypatch.setattr("adfkit.arm.client.POLL_SECONDS", 0.001)


def edit(server, resource_id, change):
    server.put(resource_id, bodies.merge(server.get(resource_id), change))


def writes(server):
    return [(each.method, each.path) for each in server.requests if each.method != "GET"]
