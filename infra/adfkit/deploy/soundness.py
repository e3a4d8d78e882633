"""What is refused from the source alone, before any factory is read."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, TypeVar

from adfkit.content.graph import Graph
from adfkit.content.model import Kind
from adfkit.content.secrets import known_secrets
from adfkit.content.source import require_sound
from adfkit.deploy import refusals
from adfkit.deploy.definition import stated_state
from adfkit.deploy.model import Situation
from adfkit.deploy.notes import is_reserved
from adfkit.deploy.ordering import break_cycles
from adfkit.deploy.refusals import about
from adfkit.errors import InputError, Problem
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.settings.azure_policy import Footprint
    from adfkit.settings.stack import StackSettings

_T = TypeVar("_T")


def require_sound_stack(
    stack: StackSettings, releases: Collection[Release], apply_rules: Callable[[], _T]
) -> tuple[_T, Footprint]:
    """Raise what an update refuses before its first resource, for reasons that need neither Azure nor the state.

    The rules come before the stack's Azure Policy, since a finding names the file and the line.
    """
    for release in releases:
        require_publishable(release)
    return apply_rules(), stack.allowed_footprint(each.selected for each in releases)


def require_objects(release: Release, situation: Situation | None = None) -> None:
    """Refuse a source that is unsound, or so empty that it must be the wrong folder."""
    source, options = release.content, release.options
    emptying = options.prune and options.allow_mass_delete
    if emptying and not source and all(fault.problem.file == source.root for fault in source.faults):
        return  # The one fault is that the folder is empty.
    require_sound(source)
    if reserved := [item for item in source.values() if is_reserved(item.id)]:
        fix = "Rename it. If it came from the factory, delete the file."
        raise InputError(*(about(item, "has a name that adfkit keeps for its own records.", fix) for item in reserved))
    if release.ambiguity:
        raise InputError(release.ambiguity)
    if emptying or (situation and (situation.restoring or situation.offline)):
        return
    if not source or (options.prune and all(each.kind is Kind.FACTORY for each in source)):
        fix = "Give the folder that holds pipeline/, dataset/ and the like."
        raise InputError(Problem("The source holds no factory objects.", fix, source.root))


def require_publishable(release: Release) -> None:
    """The refusals of `plan` that the source alone gives cause for, so that an update stops before its first change."""
    require_objects(release)
    selected = release.selected
    triggers, endpoints = selected.of_kind(Kind.TRIGGER), selected.of_kind(Kind.MANAGED_PRIVATE_ENDPOINT)
    started = [item for item in triggers if stated_state(item, release.options)]
    owned = [item for item in release.owned.values() if item.properties]
    # Pipelines that call one another may be in the factory already. They have a rule, which can be exempted.
    others = {each: item for each, item in selected.items() if each.kind is not Kind.PIPELINE}
    if problems := [
        *refusals.unknown_states(triggers, selected),
        *(problem for item in started for problem in refusals.cannot_start(item, selected)),
        *break_cycles(Graph(others.values(), known=release.needs), others, set(others)),
        *refusals.endpoint_clashes(endpoints, [*endpoints, *owned]),
    ]:
        raise InputError(*refusals.masked(problems, known_secrets(release.content)))
