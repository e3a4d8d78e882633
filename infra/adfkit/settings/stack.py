"""The settings of a stack, and how they are read from its file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr

from adfkit.content.model import Content
from adfkit.errors import InputError, Problem
from adfkit.facts.clouds import cloud_of
from adfkit.facts.resource_ids import name_in
from adfkit.settings.azure_policy import Footprint, PolicySettings, policy_problems
from adfkit.settings.base import Conflicts
from adfkit.settings.factory import FactorySettings
from adfkit.settings.fields import Label
from adfkit.settings.inventory import endpoint_groups, inventory
from adfkit.settings.layers import CONFIG_KEY as CONFIG_KEY
from adfkit.settings.layers import Key, Layer, merged, source_of, stack_layers
from adfkit.settings.layout import Layout, overlaid
from adfkit.settings.monitoring import RELAY_SECRET, AlertSettings, WorkspaceSettings
from adfkit.settings.names import LONE_FACTORY, NO_SUBSCRIPTION, Named, Names, Owner
from adfkit.settings.network import NetworkSettings
from adfkit.settings.place import MAX_TAGS, PlaceSettings, repeated
from adfkit.settings.regions import ZONAL_REGIONS
from adfkit.settings.roles import RoleGroups
from adfkit.settings.self_hosted import sharing_problems
from adfkit.settings.validation import validate_merged

# Made only for a stack that has no other, since pydantic must first build a validator for it.
_default_factory = cache(FactorySettings)


class StackSettings(PlaceSettings):
    SWITCHES = ("policy",)

    lone_factory: FactorySettings | None = Field(None, alias="factory")
    """The stack's factory."""
    named_factories: dict[Label, FactorySettings] = Field(default_factory=dict, alias="factories")
    """Several factories, by key. A lone factory has the key `main`."""
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings)
    """The Log Analytics workspace of all the stack's factories."""
    roles: RoleGroups = Field(default_factory=dict)
    """Maps the name of a role, either built-in or in roles/, to the object ids of the groups to assign it to."""
    alerts: AlertSettings | None = None
    workbook: bool = False
    """Add a workbook and saved queries over all the factories in the workspace."""
    policy: PolicySettings | None = None
    """Azure Policy assignments on the resource group. `{}` turns them on."""

    _name: str = PrivateAttr("")
    _layers: list[Layer] = PrivateAttr(default_factory=list)

    @property
    def name(self) -> str:
        """The Pulumi stack's name."""
        return self._name or self.environment

    @property
    def factories(self) -> dict[str, FactorySettings]:
        return self.named_factories or {LONE_FACTORY: self.lone_factory or _default_factory()}

    def factory(self, key: str | None = None) -> FactorySettings:
        """The factory with this key, or the only one."""
        if key is None and len(self.factories) == 1:
            (key,) = self.factories
        if key not in self.factories:
            has = f"has no factory {key!r}" if key else "has several factories"
            raise InputError(f"The stack {self.name!r} {has}. Pass --factory with one of: {', '.join(self.factories)}.")
        return self.factories[key]

    def layout(self, factory: FactorySettings, subscription_id: str = NO_SUBSCRIPTION) -> Layout:
        key = next(key for key, each in self.factories.items() if each is factory)
        return Layout(self.names(subscription_id), factory, key)

    def file_of(self, factory: FactorySettings, *key: str) -> Path | None:
        """The nearest file that sets this key of a factory: the stack's own, or one that it extends."""
        whole = (*self._key(self.layout(factory).key), *key)
        return source_of(self._layers, whole).file if self._layers else None

    def file_of_name(self, factory: FactorySettings, kind: str) -> Path | None:
        """The same for what names a `factory` or its `vault`: a setting, an override or the pattern."""
        if (factory if kind == "factory" else factory.vault).name or not (self.naming and self._layers):
            return self.file_of(factory, *(() if kind == "factory" else (kind,)), "name")
        key = ("overrides", kind) if kind in self.naming.overrides else ("pattern",)
        return source_of(self._layers, ("naming", *key)).file

    def named_resources(self, names: Names) -> Iterable[Named]:
        return inventory(self, names)

    def given_names(self, names: Names) -> dict[Named, str]:
        given = super().given_names(names)
        for key, factory in self.factories.items():
            for kind, name in (("factory", factory.name), ("vault", factory.vault.name)):
                given |= {Layout(names, factory, key).named(kind): name} if name else {}
        return given

    def _owners(self, names: Names) -> dict[str, Owner]:
        layouts = (Layout(names, self.factories[key], key) for key in sorted(self.factories))
        return {
            each.name_of(kind).lower(): Owner(each.key, each.region)
            for each in layouts
            for kind in ("factory", "vault")
        }

    @property
    def needs_node_subnet(self) -> bool:
        return any(ir.needs_subnet for each in self.factories.values() for ir in each.self_hosted_runtimes.values())

    @property
    def needs_endpoint_subnet(self) -> bool:
        return any(each.has_private_endpoint or each.vault_has_private_endpoint for each in self.factories.values())

    @property
    def footprint(self) -> Footprint:
        factories = self.factories.values()
        return Footprint(
            private=not any(each.public_access for each in factories),
            git=all(each.git for each in factories),
            customer_key=all(each.customer_managed_key for each in factories),
            ssis_in_network=all(ssis.subnet_id for each in factories for ssis in each.ssis_runtimes.values()),
            most_cores=max((ir.core_count for each in factories for ir in each.runtimes.values()), default=0),
        )

    def allowed_footprint(self, sources: Iterable[Content]) -> Footprint:
        """With what this content brings. Raises if the stack's own Azure Policy would deny any of it."""
        footprint = self.footprint.including(sources)
        denials = policy_problems(self.policy, self.environment, footprint) if self.policy else ()
        if refusals := [f"policy.effects.{key[-1]}: {text}" for key, text in denials]:
            raise InputError(*refusals)
        return footprint

    def conflicts(self) -> Conflicts:
        yield from super().conflicts()
        if self.lone_factory and self.named_factories:
            yield ("factory",), f"Use either factory or factories. To keep this one, give it the key {LONE_FACTORY}."
        if self.naming:
            names = self.names()
            if refused := list(self.naming.problems(names, self.named_resources(names))):
                yield from ((("naming", *key), text) for key, text in refused)
                return  # The other checks need the names.
        layouts = {self._key(key): self.layout(each) for key, each in self.factories.items()}
        yield from repeated((key, each.key) for key, each in layouts.items())
        yield from repeated(((key, name_in(each.factory_id)) for key, each in layouts.items()), "factory")
        managed = ((key, each) for key, each in layouts.items() if not each.settings.vault.existing_id)
        yield from repeated((((*key, "vault"), name_in(each.vault_id)) for key, each in managed), "vault")
        for key, layout in layouts.items():
            yield from (((*key, *inner), text) for inner, text in self._factory_conflicts(layout))
        yield from self._secret_conflicts(layouts)
        runtimes = {key: each.self_hosted_runtimes for key, each in self.factories.items()}
        for (factory, name), text in sharing_problems(runtimes):
            yield (*self._key(str(factory)), "selfHostedRuntimes", name, "sharedFrom"), text
        yield from self._network_conflicts()
        for inner, text in policy_problems(self.policy, self.environment, self.footprint) if self.policy else ():
            yield ("policy", *inner), text

    def _key(self, factory: str) -> Key:
        return ("factories", factory) if self.named_factories else ("factory",)

    def _factory_conflicts(self, layout: Layout) -> Conflicts:
        factory = layout.settings
        if factory.git and not self.is_dev:
            yield ("git",), f"Only dev is connected to git; {self.environment} changes by deployment. Remove this key."
        if len(overlaid(self.tags, factory.tags)) > MAX_TAGS:
            yield ("tags",), f"With the stack's, these are more than the {MAX_TAGS} tags that Azure allows."
        for key, region in _regions(factory):
            if cloud_of(region) is not cloud_of(self.region):
                yield key, f"{region} is in another Azure cloud than the stack's region, {self.region}."
        for name, runtime in factory.runtimes.items():
            if runtime.inside(factory.managed_network) and runtime.region not in (None, layout.region):
                advice = f"The managed network is in {layout.region}. Remove this key, or set managedNetwork: false."
                yield ("runtimes", name, "region"), advice
        for name, hosted in factory.self_hosted_runtimes.items():
            key = ("selfHostedRuntimes", name)
            if hosted.needs_subnet and layout.region != self.region:
                yield key, f"The stack's network is in {self.region}. Give these nodes a subnetId in {layout.region}."
            if hosted.zones and layout.region not in ZONAL_REGIONS:
                yield (*key, "zones"), f"{layout.region} has no availability zones. Remove this key."
            elsewhere = not hosted.shared_from and not hosted.needs_subnet
            if elsewhere and not factory.public_access and not self.network.endpoint_subnet_id:
                fix = "Set network.endpointSubnetId to a subnet that they can reach."
                yield key, f"With publicAccess off, nodes outside the stack's network would be cut off. {fix}"

    def _secret_conflicts(self, layouts: dict[Key, Layout]) -> Conflicts:
        written: set[tuple[str, str]] = set()
        for key, layout in layouts.items():
            for name in layout.settings.vault.secrets:
                place, secret = (*key, "vault", "secrets", name), (layout.vault_id.lower(), name.lower())
                if name.lower() == RELAY_SECRET and self.alerts and self.alerts.relay:
                    yield place, "The stack keeps the alert relay's address under this name. Choose another."
                elif secret in written:
                    yield place, "The vault gets this secret already, and its names ignore letter case. Remove one."
                written.add(secret)

    def _network_conflicts(self) -> Conflicts:
        network = self.network
        yield from ((("network", *key), text) for key, text in network.unused_addresses(endpoint_groups(self)))
        if network.supplied and self.needs_node_subnet and not network.node_subnet_id:
            yield ("network",), "Nodes must be able to reach the supplied endpoint subnet. Add nodeSubnetId."
        if network.supplied and self.needs_endpoint_subnet and not network.endpoint_subnet_id:
            yield ("network",), "Private endpoints must be within reach of the supplied subnet. Add endpointSubnetId."
        if network.portal_endpoint and not any(each.has_private_endpoint for each in self.factories.values()):
            yield ("network", "portalEndpoint"), "No factory is private. Set publicAccess: false or privateEndpoint."


def _regions(factory: FactorySettings) -> Iterator[tuple[Key, str]]:
    regions: dict[Key, str | None] = {("region",): factory.region}
    regions |= {("runtimes", name, "region"): each.region for name, each in factory.runtimes.items()}
    regions |= {("ssisRuntimes", name, "region"): each.region for name, each in factory.ssis_runtimes.items()}
    return ((key, region) for key, region in regions.items() if region)


def read_settings(data: Any, name: str, file: Path | None = None, *, decrypted: bool = False) -> StackSettings:
    """The settings of the stack `name`, from what stands under `CONFIG_KEY`."""
    if data is None:
        fix = f"Under `config`, add `{CONFIG_KEY}` with at least workload and region."
        raise InputError(Problem(f"The stack {name!r} has no settings.", fix, file))
    layers = stack_layers(data, file)
    data = merged(layers)
    if isinstance(data, dict) and not data.get("environment"):
        data = data | {"environment": name}
    settings = validate_merged(StackSettings, data, layers, decrypted=decrypted)
    settings._name, settings._layers = name, layers
    return settings
