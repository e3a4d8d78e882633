"""Every component that a stack's settings ask for, in a safe order.

Optional components are imported where they are used: each brings a module of the SDK that takes long to load.
"""

from __future__ import annotations

from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pulumi
from pulumi_azure_native import compute, monitor, network

from adfkit.content.model import Kind
from adfkit.content.stage.rows import stage_name
from adfkit.deploy.soundness import require_sound_stack
from adfkit.errors import InputError, Problem
from adfkit.facts.resource_ids import name_in
from adfkit.platform.access import DataAccess, VaultLink
from adfkit.platform.component import require
from adfkit.platform.context import Context
from adfkit.platform.diagnostics import Diagnostics
from adfkit.platform.factory import Factory
from adfkit.platform.gate import early_pass, enforce_rules
from adfkit.platform.guarding import one_guard
from adfkit.platform.locks import delete_lock
from adfkit.platform.managed_network import ManagedNetwork
from adfkit.platform.recovery import resume_creations
from adfkit.platform.references import resolved
from adfkit.platform.removals import added_by_program, require_safe_removals
from adfkit.platform.roles import Roles
from adfkit.platform.running import ProgramError, account, at_end
from adfkit.platform.runtimes import AzureRuntime, SsisRuntime
from adfkit.platform.spelling import as_deployed, respelt
from adfkit.platform.stored import reading_state
from adfkit.platform.vault import Vault
from adfkit.platform.workspace import Workspace
from adfkit.settings.factory import FactorySettings
from adfkit.settings.monitoring import RELAY_SECRET
from adfkit.settings.owned import owned_objects, shared_source_id, stack_values
from adfkit.settings.roles import Role, load_roles
from adfkit.settings.stack import StackSettings
from adfkit.stack.release import stack_releases
from adfkit.stack.state import State

if TYPE_CHECKING:
    from adfkit.platform.network import Network
    from adfkit.platform.self_hosted import SelfHostedRuntime

T = TypeVar("T")


def _after(*resources: pulumi.Resource) -> pulumi.ResourceOptions:
    return pulumi.ResourceOptions(depends_on=list(resources))


def _loading_sdk_until(future: Future[T], settings: StackSettings) -> T:
    """Its result. The wait goes to slow modules of the SDK that the stack needs in any case."""
    for needed, module, name in (
        (True, monitor, "DiagnosticSetting"),
        (settings.needs_node_subnet, compute, "VirtualMachine"),
        (settings.needs_endpoint_subnet, network, "PrivateEndpoint"),
    ):
        if needed and not future.done():
            getattr(module, name)
    return future.result()


class _ByKey(dict[str, T]):
    def __missing__(self, key: str) -> T:
        raise ProgramError(f"The stack has no factory with the key {key!r}. Its keys are {', '.join(self)}.")


class Stack:
    """Every component that a stack's settings ask for. `run()` builds one, and exports its `outputs()`.

    `factory`, `factories`, `vaults` and `context` let the program add to it. What it gives a factory is in place
    before the content is published, and before any lock.

    Example:
        stack = run()
        lake = storage.StorageAccount("lake", kind="StorageV2", sku={"name": "Standard_ZRS"}, **stack.context.placement)
        stack.factory.grant("lake", lake, level="write")
    """

    def __init__(self, settings: StackSettings, project: Path) -> None:
        require("Stack", settings=(settings, StackSettings), project=(project, Path))
        roles = load_roles(project / "roles", settings.roles)
        paths = [project / each.content.path for each in settings.factories.values() if each.content]
        if missing := [path for path in paths if not path.exists()]:
            raise InputError(*(Problem("There is no such content.", "Correct content.path.", path) for path in missing))
        subscription_id = account().subscription_id
        reading, passing = reading_state(project), early_pass(settings, project, subscription_id)
        self.releases = stack_releases(settings, project, subscription_id)

        def apply_rules() -> pulumi.ResourceOptions | None:
            if passing and _loading_sdk_until(passing, settings):
                return None
            return enforce_rules(settings, project, self.releases, lambda key: self.factories[key]._inventory.owned)

        # Before any resource, since --skip-preview would write those.
        checked, self._footprint = require_sound_stack(settings, self.releases.values(), apply_rules)
        state, self._written = reading.result(), settings
        # Whether the program still adds what it added last time shows only at its end.
        require_safe_removals(settings, self.releases, state, subscription_id, added_by_program(state))
        resume_creations(state)
        self.settings = settings = as_deployed(settings, state)
        self.releases = respelt(self.releases, settings.factories)
        with one_guard(state):
            self._build(roles, checked)
        self._use_written_keys()
        for each in self.factories.values():
            each._inventory.settled = True
        at_end(partial(self._guard_additions, state))

    def _build(self, roles: list[Role], checked: pulumi.ResourceOptions | None) -> None:
        settings = self.settings
        self.context = context = Context.create(settings)
        self.factories: dict[str, Factory] = {}
        self.vaults: dict[str, Vault] = {}
        self._hosted: dict[tuple[str, str], SelfHostedRuntime] = {}
        self._contents: dict[str, pulumi.Resource] = {}
        self._logs: list[pulumi.Resource] = []

        self.workspace = Workspace("workspace", context, settings.workspace)
        policies = self._assign_policies()
        for key, factory in settings.factories.items():
            self._build_factory(key, factory, policies)
        self._link_runtimes()
        self._monitor()
        held = Roles("roles", context, roles, settings.roles, factory_ids=self.factories)
        for key in settings.factories:
            self._publish(key, checked)
        for key, factory in settings.factories.items():
            scopes = {"factory": self.factories[key], "vault": self.vaults[key]}
            for what in sorted(set(factory.locks)):
                delete_lock(f"{key}-{what}", scope=scopes[what], after=[held, *self._logs, *self.factories.values()])

    def _guard_additions(self, state: State) -> None:
        """Pulumi deletes nothing before the program has succeeded, so this still stops a removal."""
        now = {(each._id.lower(), owned) for each in self.factories.values() for owned in each._inventory.owned}
        if (before := added_by_program(state)) - now:
            try:
                subscription_id = self.context.names.subscription_id
                require_safe_removals(self.settings, self.releases, state, subscription_id, before & now)
            except InputError as error:
                raise ProgramError(*error.problems[:-1], "Nothing was removed.") from None

    def _use_written_keys(self) -> None:
        """Resources keep their deployed spelling. Programs, outputs and commands go by the settings as written."""
        self.settings, keys = self._written, self._written.factories
        self.factories, self.vaults = _ByKey(respelt(self.factories, keys)), _ByKey(respelt(self.vaults, keys))
        self.releases, self._contents = respelt(self.releases, keys), respelt(self._contents, keys)

    @property
    def factory(self) -> Factory:
        """The stack's only factory."""
        if len(self.factories) > 1:
            raise ProgramError(f"The stack has the factories {', '.join(self.factories)}. Use stack.factories[KEY].")
        return next(iter(self.factories.values()))

    def outputs(self) -> dict[str, Any]:
        factories = {
            key: {
                "id": factory._id,
                "name": name_in(factory._id),
                "principalId": factory.principal_id,
                "values": self._values(key),
                "owned": at_end(partial(self._owned, key)),
                "runtimeIds": at_end(partial(self._runtime_ids, key)),
            }
            | self._stage(key)
            for key, factory in self.factories.items()
        }
        # Apart from `factories`, which one secret would hide whole.
        keys = {
            f"{key}.{name}": each.auth_key for (key, name), each in self._hosted.items() if each.auth_key is not None
        }
        written = self.settings.factories.items()
        keys = respelt(keys, (f"{key}.{name}" for key, each in written for name in each.self_hosted_runtimes))
        outputs = {"factories": factories, "workspaceId": self.workspace._id, "sql": at_end(self._sql).apply(resolved)}
        return outputs | ({"runtimeKeys": keys} if keys else {})

    def _sql(self) -> dict[str, dict[str, str]] | None:
        """Pulumi leaves out an output that is None."""
        return {key: each._inventory.sql for key, each in self.factories.items() if each._inventory.sql} or None

    @cached_property
    def network(self) -> Network | None:
        if not (self.settings.needs_node_subnet or self.settings.needs_endpoint_subnet):
            return None
        from adfkit.platform.network import Network

        return Network("network", self.context, self.settings.network)

    def _assign_policies(self) -> list[pulumi.Resource]:
        if self.settings.policy is None:
            return []
        from adfkit.platform.azure_policy import AzurePolicy

        return AzurePolicy("policy", self.context, self.settings.policy, footprint=self._footprint)._ready

    def _build_factory(self, key: str, settings: FactorySettings, policies: list[pulumi.Resource]) -> None:
        """The factory and all in it that its content may refer to."""
        vault = Vault(f"{key}-vault", self.context, key=key, network=self.network, factory_settings=settings)
        factory = Factory(
            key, self.context, settings, key=key, network=self.network, vault=vault, opts=_after(*policies)
        )
        self.vaults[key], self.factories[key] = vault, factory
        if settings.managed_network:
            managed = ManagedNetwork(f"{key}-network", factory)
            for endpoint in factory._layout.managed_endpoints():
                managed.connect(endpoint)
        DataAccess(f"{key}-access", factory, settings.access)
        VaultLink(f"{key}-vault", factory, vault)
        for name, runtime in settings.runtimes.items():
            AzureRuntime(f"{key}.{name}", factory, runtime, runtime_name=name)
        for name, ssis in settings.ssis_runtimes.items():
            SsisRuntime(f"{key}.{name}", factory, ssis, runtime_name=name)
        for name, hosted in settings.self_hosted_runtimes.items():
            if not hosted.shared_from:
                from adfkit.platform.self_hosted import SelfHostedRuntime

                self._hosted[key, name] = SelfHostedRuntime(f"{key}.{name}", factory, hosted, runtime_name=name)
        self._collect_logs(key, factory, vault)

    def _link_runtimes(self) -> None:
        for key, factory in self.factories.items():
            for name, settings in factory.settings.self_hosted_runtimes.items():
                if source_id := shared_source_id(self.settings, settings, self.context.names.subscription_id):
                    from adfkit.platform.runtime_link import LinkedRuntime

                    linked = settings.model_copy(update={"shared_from": source_id})
                    LinkedRuntime(f"{key}.{name}", factory, linked, runtime_name=name)

    def _collect_logs(self, key: str, factory: Factory, vault: Vault) -> None:
        logs = partial(Diagnostics, context=factory.context, workspace_id=self.workspace)
        ssis, named = bool(factory.settings.ssis_runtimes), factory.settings.diagnostic_setting
        self._logs.append(logs(f"{key}-factory", resource_id=factory, ssis=ssis, setting_name=named))
        if not vault.settings.existing_id:  # A supplied vault's owner keeps its audit log.
            named = vault.settings.diagnostic_setting
            self._logs.append(logs(f"{key}-vault", resource_id=vault, kind="vault", setting_name=named))

    def _monitor(self) -> None:
        if self.settings.workbook:
            from adfkit.platform.workbook import Workbook

            Workbook("workbook", self.context, workspace_id=self.workspace)
        if (alerts := self.settings.alerts) is None:
            return
        from adfkit.platform.alerts import Alerts, Watched
        from adfkit.platform.relay import Relay

        relay = None
        if alerts.relay:
            relay = Relay("relay", self.context, alerts.relay, factory_ids=list(self.factories.values()))
            for key, vault in self.vaults.items():
                vault.secret(f"{key}-{RELAY_SECRET}", RELAY_SECRET, relay.url)
        watched = {
            key: Watched(
                factory.id,
                factory.region,
                runtimes={n: ir.nodes for n, ir in factory.settings.self_hosted_runtimes.items() if not ir.shared_from},
                ssis=bool(factory.settings.ssis_runtimes),
            )
            for key, factory in self.factories.items()
        }
        Alerts("alerts", self.context, alerts, factories=watched, relay=relay, opts=_after(*self._logs))

    def _publish(self, key: str, opts: pulumi.ResourceOptions | None) -> None:
        factory = self.factories[key]
        if key in self.releases:
            from adfkit.platform.content import FactoryContent

            self._contents[key] = FactoryContent(
                f"{key}-content", self.releases[key], factory_id=factory.id, values=self._values(key), opts=opts
            )

    def _values(self, key: str) -> dict[str, str]:
        return stack_values(self.settings, self.settings.factory(key), self.context.names.subscription_id)

    def _stage(self, key: str) -> dict[str, pulumi.Input[str | None]]:
        """By this, a publish can tell that the stage file has been lost since."""
        release = self.releases.get(key)
        if release and release.content.stage:
            return {"stage": stage_name(release.content.stage.file.name)}
        if release and not self.settings.is_dev:
            # If the content is refused for a lost stage, this never resolves, and the earlier outputs stay.
            return {"stage": self._contents[key].urn.apply(lambda _: None)}
        return {}

    def _runtime_ids(self, key: str) -> dict[str, str]:
        kind, factory, written = Kind.INTEGRATION_RUNTIME, self.factories[key], self.settings.factory(key)
        names = sorted(each.name for each in factory._inventory.owned if each.kind is kind)
        return respelt(
            {name: factory.object_id(kind, name) for name in names},
            [*written.runtimes, *written.ssis_runtimes, *written.self_hosted_runtimes],
        )

    def _owned(self, key: str) -> list[str]:
        declared = owned_objects(self.settings, self.settings.factory(key), self.context.names.subscription_id)
        added = self.factories[key]._inventory.owned - declared.keys()
        return [*map(str, declared), *sorted(map(str, added))]
