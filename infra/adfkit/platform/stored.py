"""The stack's state, of which Pulumi shows a program nothing. Its command line is asked."""

from __future__ import annotations

from concurrent.futures import Future
from pathlib import Path

import pulumi

from adfkit.common.background import in_background
from adfkit.platform.running import is_mocked, program
from adfkit.stack.state import State


def reading_state(project: Path) -> Future[State]:
    """The first call starts the read. Under mocks there is no state."""
    if is_mocked():
        return in_background(State)
    organization, name = pulumi.get_organization(), pulumi.get_stack()
    # A backend of your own has no organizations, and gives this word in place of one.
    stack = name if organization == "organization" else f"{organization}/{name}"
    running = program()
    running.state = running.state or in_background(State.read, stack, project)
    return running.state
