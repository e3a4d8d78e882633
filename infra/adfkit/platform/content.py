"""A factory's pipelines, datasets and the rest as one Pulumi resource, published by the same code as `adfkit publish`.

State refers to `ContentStep` by module and name, so neither can change. The provider's process imports this module
in every preview, so what only a publish needs is imported where it is used.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi import dynamic

from adfkit.content.model import Content, Kind, ObjectId
from adfkit.deploy.drift import Drift
from adfkit.deploy.rollback_mark import leave_mark, read_mark, remove_mark
from adfkit.errors import AdfkitError, InputError, inert
from adfkit.facts.resource_ids import name_in
from adfkit.platform.rest import Props, Step, StepResource, escaped, tell
from adfkit.platform.support.connection import client

if TYPE_CHECKING:
    from adfkit.arm.client import ArmClient
    from adfkit.deploy.publishing import Publisher
    from adfkit.settings.content import ContentSettings
    from adfkit.stack.release import Release

_NAMED = 50


class ContentStep(Step):
    """It has no `undo`: removing the resource deletes nothing."""

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        from adfkit.deploy import digests
        from adfkit.deploy.model import Situation
        from adfkit.deploy.remarks import trigger_remarks
        from adfkit.stack.pulumi_cli import ALREADY_LIVE
        from adfkit.stack.release import Release

        mark = read_mark(arm, escaped(props["factoryId"]))  # Before the factory is read.
        publisher = _open(arm, props)
        release = Release.of_inputs(props, publisher.project)
        if os.environ.get(ALREADY_LIVE):
            release = replace(release, options=replace(release.options, allow_backfill=True))
        plan = publisher.plan_release(release)
        if digests.source_digests(release) != props["objects"]:
            raise InputError(f"{props['source']['path']} changed while Pulumi was running. Run `pulumi up` again.")
        outcome = publisher.publish(plan, tell=tell)
        plan = publisher.carried_out
        if plan.alters:
            _report(arm, props, outcome.summary)
        warnings = [*map(str, plan.warnings), *trigger_remarks(replace(plan, situation=Situation()))]
        result = {"summary": outcome.summary, "warnings": warnings, "failure": "", "ended": time.time()}
        result["held"] = sorted(map(str, plan.held))
        if not outcome.problems:
            remove_mark(arm, publisher.target.factory_id, mark)
            result["rollback"] = mark
            return result | {"published": json.dumps(digests.record(release, publisher.live, outcome))}
        if olds is None or publisher.snapshot is None:
            raise AdfkitError(*outcome.problems)
        # Raising would leave the old digests in state, and going back to the old source would then look like no
        # change to a half-published factory. So the failure is stored, and the program raises it.
        return result | {"failure": "\n".join(map(str, outcome.problems))}

    def refusals(self, olds: Props, news: Props) -> list[str]:
        """With every stage file gone, only the state still shows that this stack had one."""
        stage, values = olds.get("source", {}).get("stage"), news["values"]
        in_dev = isinstance(values, dict) and values.get("environment") == "dev"
        if not stage or news["source"].get("stage") or news.get("noStage") or in_dev:
            return []
        from adfkit.content.stage.rows import lost_stage

        return [str(lost_stage(stage))]

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        from adfkit.deploy import digests
        from adfkit.deploy.remarks import pause_remarks
        from adfkit.settings.content import ContentSettings
        from adfkit.stack.options import Options

        publisher = _open(arm, props)
        try:
            live = publisher.live
        except InputError:
            if arm.get(publisher.target.factory_id) is None:
                return None
            raise
        options = Options.of(ContentSettings.model_validate(props["source"]), publisher.project)
        owned, situation = publisher.target.owned, publisher.situation
        if paused := list(pause_remarks(situation.pause_in(live))):
            tell("\n".join([f"Content of {publisher.target.name}:", *(f"  ! {each}" for each in paused[:_NAMED])]))
        return {"objects": digests.observed(json.loads(props["published"]), live, options, owned, situation)}

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        lines = [f"  ! {name!r} was not started, because a vault secret was missing" for name in _olds.get("held", ())]
        if isinstance(_news["objects"], dict):
            lines += _changed_objects(_olds["objects"], _news["objects"])
        if lines:
            more = [f"  and {len(lines) - _NAMED} more"] if len(lines) > _NAMED else []
            heading = f"Content of {_olds['factoryId'].rpartition('/')[2]}:"
            tell("\n".join([heading, *lines[:_NAMED], *more]))
        return super().diff(_id, _olds, _news)

    def read(self, id_: str, props: Props) -> dynamic.ReadResult:
        result = super().read(id_, props)
        if result.id and result.outs:  # A preview shows the difference between inputs, so the drift goes there too.
            result.inputs = {key: result.outs[key] for key in props["inputKeys"] if key in result.outs}
        return result

    def _changed(self, olds: Props, news: Props) -> set[str]:
        unfinished = {key for key in ("failure", "held") if olds.get(key)}
        changed = super()._changed(olds, news) | unfinished
        if changed - {"connection", "__provider"}:
            return changed
        return {"rollback"} if _rolled_back(olds, news) else changed | _left_unfinished(news)


def _report(arm: ArmClient, props: Props, summary: str) -> None:
    """This process outlives a `pulumi up` that is terminated. State then misses the publish, so the factory tells."""
    try:
        tell(f"Content of {name_in(props['factoryId'])}: {summary}")
    except OSError:
        leave_mark(arm, escaped(props["factoryId"]))
        raise


def _left_unfinished(props: Props) -> set[str]:
    """State knows nothing of a killed publish, so the factory's note is read when nothing else differs."""
    from adfkit.deploy.live import LiveReader

    try:
        records = LiveReader(client(props.get("connection")), escaped(props["factoryId"])).records()
    except AdfkitError:
        return set()  # A factory that is gone or cannot be read is for a refresh to report.
    if not (records.holders or records.owed.stopped):
        return set()
    tell(f"Content of {name_in(props['factoryId'])}: a publish has not finished, and an update finishes it.")
    return {"note"}


def _rolled_back(olds: Props, news: Props) -> bool:
    """State knows nothing of `adfkit rollback`, so the factory's mark is read when nothing else differs."""
    if read_mark(client(news.get("connection")), escaped(news["factoryId"])) in ("", olds.get("rollback")):
        return False
    cause = "it was rolled back, or an update was terminated"
    tell(f"Content of {name_in(news['factoryId'])}: {cause}. An update publishes the source again.")
    return True


def _changed_objects(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    lines = [
        f"  ! {name!r} {old[name]}" if old[name] == Drift.DUPLICATE else f"  - {name!r} is not in the source"
        for name in sorted(old.keys() - new.keys())
    ]
    for name in sorted(name for name in new if old.get(name) != new[name]):
        cause = old[name] if old.get(name) in list(Drift) else "changed in the source"
        lines.append(f"  ~ {name!r} {cause}" if name in old else f"  + {name!r} is new")
    return lines


def _open(arm: ArmClient, props: Props) -> Publisher:
    from adfkit.deploy.publishing import Publisher
    from adfkit.stack.target import Target

    owned = frozenset(map(ObjectId.parse, props["owned"]))
    return Publisher(Target(escaped(props["factoryId"]), arm, props["values"], owned))


def _object_ids(owned: Iterable[ObjectId | str]) -> list[ObjectId]:
    from adfkit.platform.running import ProgramError

    try:
        return [ObjectId.parse(str(each)) for each in owned]
    except (TypeError, ValueError):
        raise ProgramError(f"FactoryContent: `owned` is {owned!r}. Pass a list like ['pipeline.Load'].") from None


class FactoryContent(StepResource, module="adfkit", name="FactoryContent"):
    """A factory's pipelines, datasets and the rest, published from the source that `settings` names.

    If the program builds the factory, the publish waits for its runtimes, endpoints and grants, and never writes or
    prunes them. `owned` lists further objects to leave alone, such as "pipeline.Load". Without `values`, overrides have
    no `${stack:NAME}`. `Stack` passes the `Release` that it has built already in place of the settings.

    Example:
        FactoryContent("content", ContentSettings(path="adf"), factory_id=factory.id)
    """

    summary: pulumi.Output[str]
    """What the last publish did, as in "3 created, 1 started."."""
    warnings: pulumi.Output[list[str]]
    failure: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        settings: ContentSettings | Release,
        *,
        factory_id: pulumi.Resource | pulumi.Input[str],
        values: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None,
        owned: Iterable[ObjectId | str] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        from adfkit.deploy import digests
        from adfkit.deploy.soundness import require_publishable
        from adfkit.platform.component import require
        from adfkit.platform.gate import enforce_content_rules
        from adfkit.platform.inventory import Inventory
        from adfkit.platform.mirror import Mirror, mirror_endpoint
        from adfkit.platform.references import id_argument, plain
        from adfkit.platform.running import ProgramError, at_end, awaited_at_end, program
        from adfkit.platform.support.connection import provider_in
        from adfkit.settings.content import ContentSettings
        from adfkit.stack.project import project_folder
        from adfkit.stack.release import Release

        require(
            "FactoryContent",
            settings=(settings, ContentSettings | Release),
            factory_id=(factory_id, str | pulumi.Output | pulumi.Resource),
            values=(values, dict | Mapping | pulumi.Output | None),
            opts=(opts, pulumi.ResourceOptions | None),
        )
        target = plain(getattr(factory_id, "id", "") if isinstance(factory_id, pulumi.Resource) else factory_id)
        if isinstance(target, str):
            id_argument(target, "FactoryContent: factory_id", "Microsoft.DataFactory/factories")
        factory = program().built.get(target.lower()) if isinstance(target, str) else None
        inventory: Inventory = getattr(factory, "_inventory", Inventory(name))
        if isinstance(values, Mapping):
            values = {key: plain(value) for key, value in values.items()}
        built = settings if isinstance(settings, Release) else None
        source = settings.settings if isinstance(settings, Release) else settings
        assert source
        if source.prune and not factory:
            inventory.watch(target, opts.parent if opts else None)
        project, stack, values = (built and built.project) or project_folder(), pulumi.get_stack(), values or {}
        declared = built.owned if built else Content.named(_object_ids(owned))

        def ours() -> Content:
            added = inventory.owned - declared.keys()
            return Content([*declared.values(), *Content.named(added).values()]) if added else declared

        needed: set[ObjectId] = set()
        mirrors: dict[ObjectId, Mirror] = {}

        def objects(factory_id: str, values: Mapping[str, Any]) -> dict[str, pulumi.Input[str]]:
            if built:
                release = built if ours() is declared else replace(built, owned=ours())
            else:
                release = Release.of_settings(
                    source,
                    project,
                    stack_name=stack,
                    values=values,
                    owned=ours().values(),
                    factory_name=name_in(factory_id),
                )
            require_publishable(release)
            if not built:
                enforce_content_rules(release, project)
            needed.update(*release.needs.values())
            for each in release.selected.of_kind(Kind.MANAGED_PRIVATE_ENDPOINT):
                if each.id not in mirrors:
                    label, path = f"{name}-{each.id.name}", f"{factory_id}/{each.id.kind.collection}/{each.id.name}"
                    mirrors[each.id] = mirror_endpoint(label, path, each.properties, factory)
            secret = digests.holding_secrets(release.content)
            found = digests.source_digests(release)
            return {key: pulumi.Output.secret(value) if key in secret else value for key, value in found.items()}

        given = [target, *values.values()] if isinstance(values, Mapping) else [values]
        # Without an Output, a bad source stops the program before any resource is touched.
        try:
            early = objects(target, values) if all(isinstance(each, str) for each in given) else None  # type: ignore[arg-type]
        except InputError as error:
            raise ProgramError(*error.problems) from None
        owned_early = len(inventory.owned)

        def final_objects() -> Any:
            if early is not None and len(inventory.owned) == owned_early:
                return early
            return pulumi.Output.all(target, values).apply(lambda both: objects(*both))

        final = awaited_at_end(final_objects)

        async def earlier() -> list[pulumi.Input[pulumi.Resource]]:
            await pulumi.Output.from_input(final).future()
            parts = inventory.close(needed, prune=source.prune)
            return [*(factory._ready if factory else ()), *parts, *(each.judged for each in mirrors.values())]

        inputs = {
            "factoryId": target,
            "source": source.for_stack(stack, project).model_dump(mode="json", by_alias=True, exclude_defaults=True),
            "noStage": True if source.stage is False else None,
            "values": values,
            "owned": at_end(lambda: sorted(map(str, ours()))),
            "objects": final,
        }
        inventory.contents.append(self)
        last = pulumi.ResourceOptions(depends_on=pulumi.Output.from_input(earlier()))
        if not provider_in(opts) and (provider := provider_in(pulumi.ResourceOptions(parent=factory))):
            last.providers = [provider]
        opts = pulumi.ResourceOptions.merge(opts, last)
        outputs, self._declared = ["summary", "warnings", "failure", "ended"], time.time()
        super().__init__(ContentStep(), name, inputs, opts, outputs=outputs, secret_outputs=["published"])
        if not pulumi.runtime.is_dry_run():
            self.summary = pulumi.Output.all(*(getattr(self, each) for each in outputs)).apply(lambda r: self._tell(*r))

    def _tell(self, summary: str, warnings: list[str] | None, failure: str | None, ended: float | None) -> str:
        if ended and ended >= self._declared:  # What an earlier update's publish said may no longer be true.
            for warning in warnings or ():
                pulumi.log.warn(inert(warning), self)
        if failure:
            raise pulumi.RunError(f"The content is only partly published ({summary.rstrip('.')}).\n{failure}")
        return summary
