"""What Azure would refuse halfway, or what would do harm, found before the first write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from adfkit.content.departures import Fault, departures
from adfkit.content.edits import has_value
from adfkit.content.global_parameters import declared_parameters, uses_global_parameters
from adfkit.content.graph import Graph, dependencies
from adfkit.content.model import DEFAULT_RUNTIME, Content, FactoryObject, Kind, ObjectId
from adfkit.content.secrets import mask_text
from adfkit.content.shapes import as_object
from adfkit.deploy.definition import comparable, endpoint_target, has_type, is_running, schedule
from adfkit.deploy.masks import unbacked_masks
from adfkit.deploy.model import Action, Change
from adfkit.deploy.ssis import is_started
from adfkit.errors import Problem, did_you_mean
from adfkit.stack.options import Options, StopTriggers
from adfkit.stack.release import Release

MASS_DELETE_SHARE = 0.3
MASS_DELETE_COUNT = 5
_SUGGESTIONS = 20  # Each one searches every name.


def about(item: FactoryObject, message: str, fix: str = "") -> Problem:
    return Problem(f"{item.id} {message}", fix, item.origin.file if item.origin else None)


def masked(problems: list[Problem], known: frozenset[str]) -> list[Problem]:
    return [replace(each, message=mask_text(each.message, known), fix=mask_text(each.fix, known)) for each in problems]


def unknown_states(wanted: Iterable[FactoryObject], source: Content) -> Iterator[Problem]:
    """A mistyped "Started" must not stop a trigger."""
    for item in wanted:
        state = item.properties.get("runtimeState") if item.id.kind is Kind.TRIGGER else None
        if state in (None, "") or (item.id, ("runtimeState",)) in source.unknown:
            continue
        if str(state).strip().lower() not in ("started", "stopped", "disabled"):
            yield about(item, f"has the runtimeState {state!r}.", "Use Started or Stopped.")


def malformed_updates(changes: Sequence[Change]) -> Iterator[Problem]:
    """A write replaces the whole object, so a malformed one would take the place of one that works."""
    for change in changes:
        item, live = change.desired, change.live
        if not (change.write is Action.UPDATE and item and live):
            continue
        faults = [each for each in departures(item) if each.certain]
        had = {(each.fault, each.message) for each in departures(live)} if faults else set()
        for each in faults:
            loses = each.fault is not Fault.MISSING or has_value(live.properties, each.path)
            if loses and (each.fault, each.message) not in had:
                place = ".".join(map(str, each.path))
                message = f"is malformed at {place}, and would replace the one in the factory. {each.message}"
                yield about(item, message, f"Correct it, or pass --exclude '{item.id}'.")


def unreadable_parameters(source: Content) -> Iterator[Problem]:
    """Such a file seems to declare none, so the live ones stay and the plan would be silent about it."""
    for item in source.of_kind(Kind.FACTORY):
        for each in () if declared_parameters(item) else departures(item):
            yield about(item, f"is malformed, so its global parameters are not published. {each.message}")


def of_change(change: Change, release: Release) -> Iterator[Problem]:
    item, options = change.desired or change.live, release.options
    assert item
    if change.write is Action.UPDATE and change.live:
        yield from _immutable(item, change.live)
        if masks := unbacked_masks(item):
            yield about(
                item,
                f"does not give the secret at {'.'.join(map(str, masks[0]))}, and would lose the real one.",
                f"Supply it with an override or from Key Vault, or pass --exclude '{item.id}'.",
            )
    if change.write and change.live and is_running(change.live) and options.stop_triggers is StopTriggers.NONE:
        fix = "Stop it first, or leave out --stop-triggers none."
        yield about(item, "is running, and Azure changes only a stopped one.", fix)
    if change.write and change.live and item.id.kind is Kind.INTEGRATION_RUNTIME and is_started(change.live.properties):
        fix = f"Stop it in Studio when no package is running, or pass --exclude '{item.id}'."
        yield about(item, "is a started SSIS runtime, and Azure changes or deletes only a stopped one.", fix)
    if change.start and change.desired and item.id.kind is Kind.TRIGGER:
        yield from cannot_start(item, release.content)


def _immutable(item: FactoryObject, live: FactoryObject) -> Iterator[Problem]:
    if item.id.kind not in (Kind.TRIGGER, Kind.INTEGRATION_RUNTIME):
        return
    old, new = comparable(live), comparable(item)
    if item.id.kind is Kind.INTEGRATION_RUNTIME and not has_type(item, str(old.get("type"))):
        message = f"would change from {old.get('type')} to {new.get('type')}, which Azure cannot do."
        yield about(item, message, "Give the new runtime another name.")
    if all(has_type(each, "TumblingWindowTrigger") for each in (item, live)):
        for key in ("frequency", "interval", "startTime"):
            before, after = (as_object(each.get("typeProperties")).get(key) for each in (old, new))
            if str(before).lower().removesuffix("z") != str(after).lower().removesuffix("z"):
                yield about(
                    item,
                    f"would change its {key} from {before!r} to {after!r}, which a tumbling window does not allow.",
                    "Change it back, or give the trigger a new name: that runs every window since its startTime.",
                )


def cannot_start(trigger: FactoryObject, source: Content) -> Iterator[Problem]:
    properties, recurrence = trigger.properties, schedule(trigger)
    if has_type(trigger, "ScheduleTrigger") or "pipelines" in properties:
        if not properties.get("pipelines"):
            fix = "Give it one, or set its runtimeState to Stopped."
            yield about(trigger, "is meant to run, but has no pipeline.", fix)
        is_unknown = (trigger.id, ("typeProperties", "recurrence", "startTime")) in source.unknown
        start = None if is_unknown else recurrence.get("startTime")
        if str(recurrence.get("timeZone")).upper() == "UTC" and isinstance(start, str) and not _has_zone(start):
            fix = "End its startTime with Z, here or in the stage file that sets it."
            yield about(trigger, f"is scheduled in UTC, and would not start at {start!r}.", fix)


def _has_zone(time: str) -> bool:
    return any(mark in time.partition("T")[2] for mark in "Z+-")


def missing_references(
    changes: Sequence[Change], graph: Graph, final: Mapping[ObjectId, FactoryObject], release: Release
) -> Iterator[Problem]:
    """References of written objects that nothing will satisfy."""
    present = {DEFAULT_RUNTIME, *release.owned, *(each.id for each in changes if each.write is Action.DELETE)}
    count = 0
    for item in (each.desired for each in changes if each.desired and each.id in graph.missing):
        for target in sorted((graph.missing[item.id] - present) & dependencies(item, inactive=False)):
            if target in release.content:
                fix = "Include it too, or pass --with-dependencies."
                yield about(item, f"refers to {target}, which is not selected and not in the factory.", fix)
                continue
            count += 1
            names = (each.name for each in final if each.kind is target.kind) if count <= _SUGGESTIONS else ()
            fix = did_you_mean(target.name, names) or "Add it, or correct the name."
            yield about(item, f"refers to {target}, which is neither in the source nor in the factory.", fix)


def of_deletions(changes: Sequence[Change], graph: Graph, live: Content, options: Options) -> Iterator[Problem]:
    deleted = {each.id for each in changes if each.write is Action.DELETE} - graph.needs.keys()
    needed_by: dict[ObjectId, list[ObjectId]] = {}
    for referrer, targets in graph.missing.items():
        for target in targets & deleted:
            needed_by.setdefault(target, []).append(referrer)
    for target, referrers in sorted(needed_by.items()):
        message = f"{live[target].id} would be deleted, but is needed by {_some(referrers)}."
        yield Problem(message, f"Remove the reference, or pass --exclude '{live[target].id}'.")
    count = len(deleted)
    if count >= MASS_DELETE_COUNT and count > MASS_DELETE_SHARE * len(live) and not options.allow_mass_delete:
        yield Problem(
            f"This would delete {count} of the factory's {len(live)} objects ({count / len(live):.0%}), "
            f"and the limit is {MASS_DELETE_SHARE:.0%}.",
            "Check the source and the target. To go ahead, pass --allow-mass-delete (in a stack: allowMassDelete).",
        )


def removed_parameters(changes: Sequence[Change]) -> list[str]:
    """The live global parameters that the source's set lacks."""
    for change in (each for each in changes if each.id.kind is Kind.FACTORY and each.live):
        assert change.live
        kept = {name.lower() for name in declared_parameters(change.desired)} if change.desired else set()
        return [name for name in declared_parameters(change.live) if name.lower() not in kept]
    return []


def parameters_in_use(removed: Sequence[str], final: Mapping[ObjectId, FactoryObject]) -> Iterator[Problem]:
    """Azure lets a global parameter go, and the pipelines that read it then fail when they run."""
    if not removed:
        return
    from adfkit.analysis.expressions import Namespace
    from adfkit.analysis.factory import FactoryView

    views = FactoryView(Content(filter(uses_global_parameters, final.values()))).objects
    for name in removed:
        if readers := [view.id for view in views if (Namespace.GLOBAL, name.lower()) in view.names_read]:
            yield Problem(
                f"The global parameter {name!r} would be removed, but is read by {_some(readers)}.",
                "Add it to the source, or leave the live set as it is with --exclude 'factory.*'.",
            )


def _some(objects: Sequence[ObjectId]) -> str:
    others = f" and {len(objects) - 3} more" if len(objects) > 3 else ""
    return ", ".join(map(str, sorted(objects)[:3])) + others


def endpoint_clashes(created: Iterable[FactoryObject], final: Iterable[FactoryObject]) -> Iterator[Problem]:
    """A factory takes one managed private endpoint per target."""
    holders: dict[tuple[str, str], list[ObjectId]] = {}
    for item in final:
        if item.id.kind is Kind.MANAGED_PRIVATE_ENDPOINT:
            holders.setdefault(endpoint_target(item), []).append(item.id)
    for item in created:
        if item.id.kind is Kind.MANAGED_PRIVATE_ENDPOINT:
            for other in holders[endpoint_target(item)]:
                if other != item.id:
                    fix = f"Remove or exclude this one. If the other is left over, delete it with --absent '{other}'."
                    yield about(item, f"has the same target as {other}, which Azure refuses.", fix)
