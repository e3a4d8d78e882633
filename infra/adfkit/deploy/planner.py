"""Work out the changes that bring a live factory to its source. Nothing here writes anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from adfkit.content.global_parameters import declared_parameters
from adfkit.content.graph import Graph
from adfkit.content.model import Content, FactoryObject, Kind, ObjectId
from adfkit.content.secrets import known_secrets
from adfkit.deploy import refusals
from adfkit.deploy.backfill import long_backfills
from adfkit.deploy.comparison import compare
from adfkit.deploy.definition import endpoint_target
from adfkit.deploy.duplicates import hand_over, planned_duplicates
from adfkit.deploy.leftovers import NOT_PRUNED, leftovers
from adfkit.deploy.masks import credential, masks_in
from adfkit.deploy.model import Action, Change, Kept, Plan, Situation
from adfkit.deploy.ordering import break_cycles, in_order, waits
from adfkit.deploy.refusals import about
from adfkit.deploy.soundness import require_objects
from adfkit.deploy.states import States
from adfkit.errors import InputError, Problem
from adfkit.stack.options import Options, StopTriggers
from adfkit.stack.release import Release

_LEFT_TO_THE_RULES = ("arm-parameter-limit", "credential-in-plain-field")


def plan(release: Release, live: Content, situation: Situation | None = None) -> Plan:
    """The plan, or an `InputError` with every reason not to start on it."""
    source, options, situation = release.content, release.options, situation or Situation()
    require_objects(release, situation)
    known = known_secrets(source, live)
    wanted = list(release.selected.values())
    live = _with_parameters_as(live, wanted, situation)
    warnings = [fault.problem for fault in source.faults if not fault.fatal and fault.rule not in _LEFT_TO_THE_RULES]
    warnings += options.selection.warnings([*source.values(), *live.values()])
    warnings += refusals.unreadable_parameters(source)

    kept: list[Kept] = []
    wanted = [_with_live_parameters(item, live.get(item.id), options, situation, kept) for item in wanted]
    changes = [
        change for item in wanted for change in _writes(item, live.get(item.id), known, options, situation, warnings)
    ]
    fates = list(leftovers(release, live, situation.undo))
    changes += [each for each in fates if isinstance(each, Change)]
    kept += [each for each in fates if isinstance(each, Kept)]
    kept += [Kept(each, "owned by the stack") for each in source if each in release.owned]
    pause = options.stop_triggers in (StopTriggers.SELECTED, StopTriggers.ALL) and any(each.write for each in changes)
    states = States(release, situation, pause).decide(changes, live)
    hand_over(states)
    duplicates, would_duplicate = planned_duplicates(states)
    changes = states.changes
    warnings += states.warnings

    written = {each.id for each in changes if each.write}
    final = {each: item for each, item in live.items() if each not in written}
    final |= {each.id: each.desired for each in changes if each.desired}
    # An object that needs no write refers to what its source does.
    unwritten = {each: needs for each, needs in release.needs.items() if each not in written} if changes else {}
    graph = Graph(final.values() if changes else (), known=unwritten)
    missing = list(refusals.missing_references(changes, graph, final, release))
    if removed := refusals.removed_parameters(changes):
        message = f"These global parameters are not in the source, and will be removed: {', '.join(removed)}."
        warnings.append(Problem(message, "Without --prune they stay."))
    created = [each.desired for each in changes if each.desired and each.write is Action.CREATE]
    problems = [
        *(() if situation.offline else [*missing, *refusals.unknown_states(wanted, source)]),
        *(() if situation.offline or situation.restoring else refusals.malformed_updates(changes)),
        *refusals.parameters_in_use(removed, final),
        *break_cycles(graph, final, written),
        *(problem for change in changes for problem in refusals.of_change(change, release)),
        *refusals.endpoint_clashes(created, final.values()),
        *refusals.of_deletions(changes, graph, live, options),
    ]
    if problems:
        raise InputError(*refusals.masked(problems, known))
    waits_for = waits(changes, graph, final)
    changed = {each.id for each in changes}
    return Plan(
        changes=in_order(waits_for),
        waits_for=waits_for,
        unchanged=sum(item.id not in changed and item.id not in situation.held for item in wanted),
        kept=sorted(kept, key=lambda each: each.id),
        warnings=refusals.masked(warnings + missing, known),
        pause=pause,
        refusals=[*would_duplicate, *long_backfills(states, live)],
        situation=situation,
        owed=states.owed,
        still_owed=states.still_owed,
        paused=states.pause,
        switched_in_pause=states.switched_in_pause,
        beginning=frozenset(item.id for item in states.beginning),
        differing=states.differing,
        duplicates=duplicates,
        factory_name=release.factory_name,
        secrets=known,
        held=situation.held,
    )


def _with_parameters_as(live: Content, wanted: list[FactoryObject], situation: Situation) -> Content:
    """A factory has one set of global parameters, whatever the source's file for it is called."""
    files = live.of_kind(Kind.FACTORY)
    name = next((each for each in [*(item.id for item in wanted), *situation.undo] if each.kind is Kind.FACTORY), None)
    if name is None or not files:
        return live
    current = live.get(name, files[0])
    others = [item for item in live.values() if item.id.kind is not Kind.FACTORY]
    return Content([*others, replace(current, id=name)])


def _writes(
    item: FactoryObject,
    live: FactoryObject | None,
    known: frozenset[str],
    options: Options,
    situation: Situation,
    warnings: list[Problem],
) -> Iterator[Change]:
    if live is None:
        if credential(item):
            fix = "Unless it came from this one, use Key Vault or a managed identity."
            warnings.append(
                about(item, "has an encryptedCredential, which works only in the factory that made it.", fix)
            )
        elif masks_in(item.properties):
            fix = "Supply the secret with an override, or from Key Vault."
            warnings.append(about(item, "has asterisks in place of a secret, and will not sign in with them.", fix))
        yield Change(item.id, Action.CREATE, item)
        return
    result = compare(item, live, known, replace_credentials=options.replace_credentials)
    if result.credential_kept:
        message = "keeps the encryptedCredential that it has in the factory, not the one given for it."
        warnings.append(about(item, message, "To send that one, pass --replace-credentials."))
    desired, diff = replace(item, properties=result.body), result.differences + result.unverifiable
    if item.id in situation.sensitive:
        diff = [each.without_values() for each in diff]
    if item.id.kind is Kind.MANAGED_PRIVATE_ENDPOINT and endpoint_target(item) != endpoint_target(live):
        yield Change(item.id, Action.DELETE, live=live, reason="replaced: its target cannot change")
        yield Change(item.id, Action.CREATE, desired, diff=diff, reason="replacement, to be approved at its target")
    elif diff:
        yield Change(item.id, Action.UPDATE, desired, live, diff, routine=not result.differences)


def _with_live_parameters(
    item: FactoryObject, live: FactoryObject | None, options: Options, situation: Situation, kept: list[Kept]
) -> FactoryObject:
    """The global parameters are written as one set, which without pruning must hold those that the source lacks."""
    if item.id.kind is not Kind.FACTORY or live is None or options.prune or situation.restoring:
        return item
    ours = {name.lower() for name in declared_parameters(item)}
    others = {name: each for name, each in declared_parameters(live).items() if name.lower() not in ours}
    kept += [Kept(ObjectId(Kind.FACTORY, f"{item.id.name}.globalParameters.{name}"), NOT_PRUNED) for name in others]
    return replace(item, properties=item.properties | {"globalParameters": declared_parameters(item) | others})
