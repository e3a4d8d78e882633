"""A whole publish, as the commands and the Pulumi resource both run it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from adfkit.arm.client import ArmClient, ArmError
from adfkit.common.background import in_background
from adfkit.content.model import Content, Json, ObjectId
from adfkit.content.secrets import mask_text
from adfkit.content.stage.rows import lost_stage, stage_files
from adfkit.deploy.apply import apply
from adfkit.deploy.backfill import last_run
from adfkit.deploy.definition import counterpart, fingerprint, is_running
from adfkit.deploy.lease import Lease, NoteLostError
from adfkit.deploy.live import LiveFactory, LiveReader, repository_of
from adfkit.deploy.model import Action, Plan, Situation
from adfkit.deploy.notes import Owed, Pause, Records
from adfkit.deploy.operations import Operations
from adfkit.deploy.outcome import Event, Outcome
from adfkit.deploy.records import address, forget_stopped, records_folder, stopped_locally
from adfkit.deploy.rollback_mark import leave_mark
from adfkit.deploy.snapshots import Snapshot
from adfkit.deploy.soundness import require_objects
from adfkit.deploy.vault_secrets import SecretCheck
from adfkit.errors import InputError, Problem
from adfkit.stack.project import has_settings, load_stack, project_folder
from adfkit.stack.release import Release
from adfkit.stack.target import Target

if TYPE_CHECKING:
    from adfkit.checking.gate import PublishGate
    from adfkit.settings.content import ContentSettings
    from adfkit.settings.stack import StackSettings

_NEARLY_FULL = 4997
"""Azure's usual limit, less the three records."""


class Publisher:
    """Works on one live factory, which it starts to read at once so that the source can load meanwhile."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._reader = LiveReader(target.client, target.factory_id)
        self._reading = in_background(self._reader.read)
        self.project = project_folder()
        self.records = records_folder(self.project, target)
        self._stopped_locally = stopped_locally(self.records)
        self._planner: Callable[[], Plan] | None = None
        self._left_out: frozenset[ObjectId] = frozenset()
        """The part of the release that this run's own patterns do not include."""
        self.snapshot: Snapshot | None = None
        self.carried_out = Plan()
        """The plan that `publish` took in the end, which is a new one if the factory had changed."""

    @property
    def live(self) -> Content:
        """The factory as it was before any change."""
        return self._reading.result().content

    @property
    def situation(self) -> Situation:
        """What a plan must know of this factory besides its objects."""
        found = situation_of(self._reading.result().records, self.target.client, self.target.factory_id)
        return replace(found, owed=found.owed | Owed(self._stopped_locally))

    @property
    def interrupted(self) -> frozenset[ObjectId]:
        """The triggers that are stopped only for now, and so count as running in a snapshot."""
        situation = self.situation
        return situation.owed.stopped | {each for each, entry in situation.pause_in(self.live).items() if entry.resume}

    def planned(self, planner: Callable[[], Plan]) -> Plan:
        """What `planner` makes of `live` and `situation`. `publish` calls it again if those have changed."""
        self._planner = planner
        return planner()

    def release(self, settings: ContentSettings) -> Release:
        """What `settings` give this factory. In a stack, that is beside the objects that the stack owns."""
        target, deployed = self.target, Content.named(self.target.owned)
        if self._stack is None:
            return Release.of_settings(
                settings,
                self.project,
                stack_name=target.stack,
                values=target.values,
                owned=deployed.values(),
                factory_name=target.name,
            )
        factory = self._stack.factory(target.key)
        release = Release.of_stack(self._stack, factory, self.project, settings=settings, values=target.values)
        # What has left the settings is still Pulumi's to delete.
        return replace(release, owned=deployed.replacing(release.owned.values()), factory_name=target.name)

    @cached_property
    def _stack(self) -> StackSettings | None:
        """None also for a program that keeps its settings in code."""
        name = self.target.stack
        return load_stack(name, self.project) if name and has_settings(name, self.project) else None

    @property
    def declared(self) -> ContentSettings | None:
        """The stack's own `content` setting."""
        return self._stack.factory(self.target.key).content if self._stack else None

    def plan(self, settings: ContentSettings, *, check: bool = True) -> Plan:
        """The changes that bring the factory to the source that `settings` name. Nothing is written.

        With `check`, the errors in what it would write are among its `refusals`, or outside a project its `warnings`.
        """
        outside_dev = self.target.values.get("environment", "dev") != "dev"
        factory = in_background(self.target.client.get, self.target.factory_id) if outside_dev else None
        release = self.release(settings)
        planner = self._planner_for(release)
        declared = self.declared
        if not declared or (settings.include, settings.filter_file) != (declared.include, declared.filter_file):
            unselected = (item for item in release.content.values() if item.id not in release.selected)
            excluded = release.options.selection.matches_exclude
            self._left_out = frozenset(item.id for item in unselected if not excluded(item))
        gate = cache(partial(_gate_for, release)) if check else None
        if gate and not self._reading.done():  # The factory's pages come one by one, which leaves time for this.
            gate().prepare()
        return self.planned(lambda: self._checked(planner(), release, gate, factory))

    def _checked(
        self, result: Plan, release: Release, gate: Callable[[], PublishGate] | None, factory: Future[Json] | None
    ) -> Plan:
        refusals, warnings = [*self._stage_refusals(release), *result.refusals], list(result.warnings)
        written = {each.id for each in result.changes if each.desired and each.write}
        if gate and (written or release.environment):
            from adfkit.checking.gate import as_problems

            errors, governed = gate().errors(written, self.live)
            if errors and governed:
                fix = "Correct or exempt each, or pass --no-check to publish all the same."
                refusals += [*as_problems(errors, Path.cwd()), Problem("The release has errors.", fix)]
            else:
                warnings += as_problems(errors, Path.cwd())
        if gate and release.stack:
            to_write = Content(each for each in release.selected.values() if each.id in written)
            try:
                release.stack.allowed_footprint([to_write])
            except InputError as error:  # Azure would refuse that write, part way through the publish.
                refusals += error.problems
        repository = repository_of(factory.result()) if factory else None
        if repository:
            warnings.append(self._connected_to_git(repository))
        return replace(result, refusals=refusals, warnings=warnings, repository=repository)

    def _connected_to_git(self, repository: str) -> Problem:
        created = self._stack and not self._stack.factory(self.target.key).given_id
        fix = "Run `pulumi up --refresh` to disconnect it." if created else "Disconnect it in Studio."
        return Problem(f"The factory is connected to the git repository {repository!r}. Only dev should be.", fix)

    def plan_release(self, release: Release) -> Plan:
        """The same for a release that was checked already."""
        return self.planned(self._planner_for(release))

    def _planner_for(self, release: Release) -> Callable[[], Plan]:
        require_objects(release)  # Without waiting for the factory.
        secrets = SecretCheck(release, self.target.client, self.target.factory_id)
        return lambda: secrets.plan(self.live, self.situation)

    def _stage_refusals(self, release: Release) -> Iterator[Problem]:
        """With no stage, the source's own values are published, and those are dev's."""
        if release.content.stage or (release.settings and release.settings.stage is not None):
            return
        if stages := stage_files(release.content.root or release.path):
            message = f"The source has the stages {', '.join(stages)}, and none is chosen."
            yield Problem(message, "Pass --stage NAME or --stack NAME, or --no-stage to publish it as it stands.")
        elif self.target.stage and release.environment != "dev":
            yield lost_stage(self.target.stage)

    def publish(
        self,
        plan: Plan,
        on_event: Callable[[Event], None] | None = None,
        *,
        on_halt: Callable[[], None] | None = None,
        label: str | None = "publish",
        tell: Callable[[str], None] = lambda _: None,
        approved: bool = False,
    ) -> Outcome:
        """Take the factory's note and a snapshot, and carry out the plan. With no `label` there is no snapshot.

        If the factory has changed since it was read, the plan is made again. Where it was `approved` as it stood, any
        other plan raises `PlanChangedError`. One that undoes that change is refused, unless this publish had to wait.
        """
        require_accepted(plan)
        self.carried_out = plan
        outcome = self._write(plan, on_event, on_halt, label, tell, approved) if plan.writes else Outcome()
        if label == "publish" and not (self.carried_out.alters or outcome.problems):
            Snapshot.confirm_latest(self.records, self._left_out)
        return outcome

    def _write(
        self,
        plan: Plan,
        on_event: Callable[[Event], None] | None,
        on_halt: Callable[[], None] | None,
        label: str | None,
        tell: Callable[[str], None],
        approved: bool,
    ) -> Outcome:
        lease, outcome = Lease(self._reader, tell), Outcome()
        owed: Owed | None = None
        try:
            lease.acquire(self._reading.result().records.notes, plan.owed)
            before = self.live
            plan = self._up_to_date(plan, lease, approved, tell)
            if label and not lease.waited and plan is not self.carried_out:
                _require_nothing_undone(plan, before)
            self.carried_out = plan
            if plan.alters and label == "rollback":
                leave_mark(self.target.client, self.target.factory_id)
            if plan.alters and label:
                Snapshot.confirm_if_finished_elsewhere(self.records, plan, self.live, self._left_out)
                where = self.records, address(self.target)
                self.snapshot = Snapshot.take(plan, *where, label, self.interrupted, self._left_out)
            lease.announce(plan.owed)
            pause = self._save_pause(lease, plan, plan.situation.pause, outcome)
            owed = plan.owed
            forget_stopped(self.records)
            outcome = apply(plan, self.target.client, self.target.factory_id, on_event, lease=lease, on_halt=on_halt)
            owed = outcome.owed
            self._save_pause(lease, plan, pause, outcome)
        except (ArmError, NoteLostError) as error:
            reason = Operations(self.target.client, self.target.factory_id).explain(error)
            message = f"Could not keep adfkit's records in the factory: {mask_text(reason, plan.secrets)}"
            room = "If the factory is at its limit of objects, delete three in Studio to make room."
            outcome.errors.append(Problem(message, room if len(self.live) > _NEARLY_FULL else ""))
            outcome.skip_the_rest(plan)
        finally:
            lease.release(lease.inherited if owed is None else owed)
        self.snapshot = self.snapshot and self.snapshot.finish(outcome)
        return outcome

    def _up_to_date(self, plan: Plan, lease: Lease, approved: bool, tell: Callable[[str], None]) -> Plan:
        """A whole publish by someone else may lie between the first reading and the note, and leaves no trace."""
        before, now = self._reading.result(), self._reader.read()
        pause, owed = now.records.pause, lease.inherited
        self._reading = Future()
        self._reading.set_result(LiveFactory(now.content, Records(pause=pause, owed=owed)))
        if (now.content, pause, owed) == (before.content, before.records.pause, before.records.owed):
            return plan
        if self._planner is None:
            raise InputError("The factory changed after the plan was made. Nothing was changed. Plan again.")
        tell("The factory has changed since it was read, so the plan is made again.")
        new = self._planner()
        require_accepted(new)
        if approved and new.changes and new.digest != plan.digest:
            raise PlanChangedError(new)
        return new

    def _save_pause(self, lease: Lease, plan: Plan, saved: Pause, outcome: Outcome) -> Pause:
        """A trigger joins the pause before it is stopped, and leaves it only once it has started."""
        staying = {each.id for each in plan.changes if each.start and not outcome.is_done(Action.START, each.id)}
        if not outcome.uncertain:  # One that was to be renamed stays too, if nothing has taken its place.
            unmade = {each for action, each in outcome.events if action is Action.CREATE} - outcome.written.keys()
            staying |= {each.id for each in plan.changes if each.successors and each.successors <= unmade}
        pause = {each: entry for each, entry in plan.situation.pause_in(self.live).items() if each in staying}
        pause |= plan.paused
        if pause != saved:
            lease.save_pause(pause)
        return pause


class PlanChangedError(InputError):
    def __init__(self, plan: Plan) -> None:
        super().__init__("The factory changed after the plan was approved. Nothing was changed.")
        self.plan = plan


def _gate_for(release: Release) -> PublishGate:
    from adfkit.checking.gate import PublishGate  # A publish that has nothing to check must not wait for the rules.

    return PublishGate(release)


def _require_nothing_undone(plan: Plan, before: Content) -> None:
    """What changed since `before` may be an urgent edit by hand, which nobody has seen in a plan."""
    found, problems = {each.id: each.live for each in plan.changes if each.live}, []
    for change in plan.changes:
        old = counterpart(before, change.id)
        now = found.get(change.id)  # Of a replacement's two changes, only the deletion has it.
        edited = change.write and fingerprint(old) != fingerprint(now)
        switched = change.start != change.stop and old and now and is_running(old) != is_running(now)
        if edited or switched:
            message = f"{change.id} was changed in the factory after the plan was made, so nothing was published."
            problems.append(Problem(message, "Plan again, to see what a publish would undo."))
    if problems:
        raise InputError(*problems)


def situation_of(records: Records, client: ArmClient, factory_id: str) -> Situation:
    return Situation(records.owed, records.pause, records.holders, cache(partial(last_run, client, factory_id)))


def require_accepted(plan: Plan) -> None:
    if plan.refusals:
        raise InputError(*plan.refusals)


def require_digest(plan: Plan, reviewed: str | None) -> None:
    if reviewed is not None and reviewed.strip().lower() != plan.digest:
        raise InputError(
            f"The plan's digest is {plan.digest}, not {reviewed!r}: the source, the options or the factory changed "
            "after the review. Review the new plan."
        )
