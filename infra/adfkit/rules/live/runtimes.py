"""Rules for the state of integration runtimes."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from adfkit.content.model import Json
from adfkit.facts.resource_types import RUNTIME_LOAD, SELF_HOSTED_STATUS, SSIS_STATUS
from adfkit.rules.model import Hit, Level, Options, rule
from adfkit.rules.resources import Resource, get, items, number, word

_WORKING = ("online", "limited", "upgrading")


def _nodes(status: Resource) -> dict[str, Json]:
    return {str(get(each, "nodeName")): each for each in items(status.properties, "typeProperties.nodes")}


def _day(node: Json, path: str) -> date | None:
    """None also for the year 1, which is how the service writes that there is no such time."""
    text = word(node, path)
    return date.fromisoformat(text[:10]) if text and not text.startswith("0001") else None


@rule(
    "self-hosted-offline",
    "error",
    "resource",
    types=[SELF_HOSTED_STATUS],
    advice="Start the machine and its Integration Runtime service, and check its outbound access. Delete a node that "
    "is no longer used.",
)
def self_hosted_offline(status: Resource, options: Options) -> Iterator[Hit]:
    """A self-hosted runtime whose nodes are all offline, or as a warning, one with some such nodes or with none.

    Activities that need it wait in its queue, and then fail. A linked runtime is checked in the factory that shares it.
    """
    nodes = _nodes(status)
    if not nodes:
        yield Hit("No node is registered.", level=Level.WARNING)
    elif not any(word(each, "status") in _WORKING for each in nodes.values()):
        yield Hit(f"No node is online. It has {', '.join(map(repr, nodes))}.")
    else:
        for name, node in nodes.items():
            if word(node, "status") not in ("online", "upgrading"):
                yield Hit(f"The node {name!r} is {get(node, 'status')}.", level=Level.WARNING, detail=name)


@rule(
    "self-hosted-version-expiring",
    "error",
    "resource",
    types=[SELF_HOSTED_STATUS],
    options={"days": 30},
    advice="Update the node, and turn automatic updates on.",
)
def self_hosted_version_expiring(status: Resource, options: Options) -> Iterator[Hit]:
    """A self-hosted node whose version has expired, or as a warning, expires within `days`.

    Each version expires a year after its release, and the node then stops taking work.
    """
    for name, node in _nodes(status).items():
        expiry, state = _day(node, "expiryTime"), word(node, "versionStatus")
        when = f"on {expiry}" if expiry else "soon"
        if state == "expired" or (expiry and expiry < options["today"]):
            yield Hit(f"The version on the node {name!r} has expired.", detail=name)
        elif (expiry - options["today"]).days <= options["days"] if expiry else state == "expiring":
            yield Hit(f"The version on the node {name!r} expires {when}.", level=Level.WARNING, detail=name)


@rule(
    "self-hosted-node-saturated",
    "warning",
    "resource",
    types=[RUNTIME_LOAD],
    options={"maxCpuPercent": 90, "minMemoryMb": 512},
    advice="Add a node, or use a larger machine. If only the job slots are full, raise the node's concurrent jobs.",
)
def self_hosted_node_saturated(load: Resource, options: Options) -> Iterator[Hit]:
    """A self-hosted node with every job slot in use, CPU above `maxCpuPercent`, or free memory below `minMemoryMb`.

    Further activities queue, or run out of memory. This is one reading, taken during the audit.
    """
    for node in items(load.body, "nodes"):
        name, slots = str(get(node, "nodeName")), number(node, "concurrentJobsLimit")
        cpu, memory = number(node, "cpuUtilization"), number(node, "availableMemoryInMB")
        # A node that is down has no readings, or zeros for all of them.
        measured = memory > 0 or (cpu > 0 and get(node, "availableMemoryInMB") is not None)
        signs = {
            f"all {slots:.0f} job slots in use": 0 < slots <= number(node, "concurrentJobsRunning"),
            f"its CPU at {cpu:.0f}%": cpu > options["maxCpuPercent"],
            f"{memory:.0f} MB of memory free": measured and memory < options["minMemoryMb"],
        }
        if found := [text for text, holds in signs.items() if holds]:
            yield Hit(f"The node {name!r} has {' and '.join(found)}.", detail=name)


@rule(
    "ssis-runtime-left-running",
    "warning",
    "resource",
    types=[SSIS_STATUS],
    options={"days": 1},
    advice="Start and stop it around its packages, or exempt a runtime that must always run.",
)
def ssis_runtime_left_running(status: Resource, options: Options) -> Iterator[Hit]:
    """An SSIS runtime that is running, unless Azure shows that it was started within `days`.

    Its nodes are billed for as long as it is started, whether or not a package runs.
    """
    if word(status.properties, "state") != "started":
        return
    started = _day(status.properties, "typeProperties.lastOperation.startTime")
    if started is None:
        yield Hit("The SSIS runtime is running.")
    elif (options["today"] - started).days > options["days"]:
        yield Hit(f"The SSIS runtime has been running since {started}.")
