"""The factory itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pulumi
from pulumi_azure_native import datafactory

from adfkit.content.model import Kind
from adfkit.errors import InputError
from adfkit.facts.resource_ids import group_in, name_in
from adfkit.platform.access import DataAccess
from adfkit.platform.component import makers, require, require_sole_creator
from adfkit.platform.context import Context
from adfkit.platform.encryption import CustomerManagedKey
from adfkit.platform.factory_base import FactoryBase
from adfkit.platform.guarding import guard, pin_origin
from adfkit.platform.guards import RegionCheck
from adfkit.platform.identity import look_up_principal, user_identity
from adfkit.platform.inventory import Inventory
from adfkit.platform.mirror import mirror_factory
from adfkit.platform.references import resolved
from adfkit.platform.rest import FACTORY_API, RestResource
from adfkit.platform.running import ProgramError, at_end
from adfkit.platform.steps import FactoryMerge
from adfkit.platform.vault import Vault, require_network
from adfkit.settings.access import AccessSettings
from adfkit.settings.factory import FactorySettings
from adfkit.settings.layout import Layout, overlaid
from adfkit.settings.names import LONE_FACTORY
from adfkit.settings.stand_ins import MARK

if TYPE_CHECKING:
    from adfkit.platform.network import Network

# The provider's update is a PUT of its own inputs, which would erase global parameters, git state and billing.
_NEVER_UPDATED = [
    *("location", "tags", "identity", "encryption", "globalParameters"),
    *("publicNetworkAccess", "purviewConfiguration", "repoConfiguration"),
]
_REGION_ADVICE = "Azure cannot move a factory. Set the factory's region to that, or create one with another name."
_CREDENTIAL_ADVICE = "Linked services sign in with it. Give that identity as existingId, or choose another name."
_FIXED = {
    "location": _REGION_ADVICE,
    "properties.encryption.identity": "Azure takes a customer-managed key and its identity "
    "only when it creates a factory. You can change to another key, but not add or remove one. "
    "Undo the change; or add a second factory with the key, publish to it, and then remove this one.",
}


class FactoryConfiguration(RestResource, module="adfkit", name="FactoryConfiguration"):
    """Makes every change to a factory after its creation."""


class Factory(FactoryBase):
    """A data factory, with its identities, credentials, customer-managed key and private endpoint.

    Without `settings` it is public, has a system-assigned identity, and is named after the context. The runtimes,
    access, content and locks in `settings` are for `Stack`: add those with their own components. `key` distinguishes
    the Azure names of several factories in one context. Without `network` it can have no private endpoint, and its
    nodes need a subnet of their own. Without `vault` it cannot create a key.

    Example:
        finance = Factory("finance", context, FactorySettings(managed_network=True), key="finance")
        finance.grant("lake", account, level="write")
        pulumi.export("factory", finance.name)
    """

    def __init__(
        self,
        name: str,
        context: Context,
        settings: FactorySettings | None = None,
        *,
        key: str = LONE_FACTORY,
        network: Network | None = None,
        vault: Vault | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require(
            "Factory",
            context=(context, Context),
            settings=(settings, FactorySettings | None),
            key=(key, str),
            vault=(vault, Vault | None),
        )
        context.require_key(f"Factory {name!r}", key)
        self.settings = settings = settings or FactorySettings()
        if MARK.search(settings.given_id or ""):
            raise ProgramError(
                f"Factory {name!r}: existing_id and adopt_id take a plain id, which a preview can check."
            )
        require_network(f"Factory {name!r}", network, needed=settings.has_private_endpoint)
        self._layout = layout = Layout(context.names, settings, key, vault._id if vault else None)
        if not settings.given_id:
            require_sole_creator("Factory", name, layout.factory_id)
        self.region, self._network, self._inventory = layout.region, network, Inventory(name)
        self.context = replace(context, region=self.region, tags=overlaid(context.tags, settings.tags))
        """For the resources that belong to this factory."""
        body = layout.factory_body(context.tags)
        # adfkit's policy pack judges these inputs, since the typed resource keeps those of its first day.
        props = None if settings.existing_id else {"resourceId": layout.factory_id, "body": body}
        super().__init__("Factory", name, context, opts, props, makers(layout.factory_id))
        self._id = layout.factory_id

        self.identities = {
            label: user_identity(
                f"{name}.{label}",
                self.context,
                layout.identity_id(label),
                exists=bool(each.existing_id),
                opts=self.child(),
            )
            for label, each in settings.identities.items()
        }
        before = [*context.after, *(each.resource for each in self.identities.values())]
        if settings.customer_managed_key and not settings.customer_managed_key.identity_id:
            before += CustomerManagedKey(
                f"{name}-key",
                self.context,
                settings.customer_managed_key,
                layout=layout,
                vault=vault,
                opts=self.child(),
            )._ready
        if not settings.given_id:
            place = {"factory": self._id, "region": self.region}
            before.append(guard("Region", name, RegionCheck(), place, self.child()))
        before.append(pin_origin(name, self._id, created=not settings.given_id, opts=self.child()))
        mirror = None if settings.existing_id else mirror_factory(name, self._id, body, self)
        self.resource = self._typed(name, body, [*before, mirror.judged]) if mirror else None
        self._ready: list[pulumi.Resource] = [self.resource] if self.resource else before
        if network and settings.has_private_endpoint:
            self._ready += network.connect_factory(name, self._id, self.child(*self._ready), key=key)
        if mirror:
            # After the endpoint and its DNS record, so that turning public access off strands no node.
            configuration = FactoryConfiguration(
                name,
                resource_id=self._id,
                body=body | mirror.written,
                initial=None,
                takes_over=bool(settings.adopt_id),
                fixed=_FIXED,
                step=FactoryMerge(),
                step_inputs={"undeclaredGit": self._undeclared_git()},
                opts=self.child(*self._ready, *before, mirror.judged),
            )
            self._ready.append(configuration)
        self.principal_id = self._principal(name)
        self._anchor = self._ready[-1] if settings.given_id else self._ready[0]
        """For `deleted_with`: Azure refuses to delete what content refers to, so objects go or stay with this."""
        self._credentials = [
            self.add(
                f"{name}.{each}",
                Kind.CREDENTIAL,
                each,
                layout.credential_properties(each),
                expected={"properties.typeProperties.resourceId": (layout.identity_id(each), _CREDENTIAL_ADVICE)},
                opts=self.child(),
            )
            for each in settings.identities
        ]
        self._stands_for(self._id, self._ready)
        self._inventory.watch(self._id, self, opts.parent if opts else None)
        self.register_outputs({"principalId": self.principal_id})

    def grant(
        self,
        name: str,
        target: pulumi.Resource | pulumi.Input[str],
        *,
        level: Literal["read", "write"] = "read",
        execute: bool = False,
        identity: str | None = None,
        endpoint: bool = True,
        opts: pulumi.ResourceOptions | None = None,
    ) -> DataAccess:
        """Give access to a storage account or container, an SQL database, a vault or a Databricks workspace.

        `target` is the resource or its id. The factory's own identity gets the least role, unless `identity` names
        another of its identities. With a managed network it also gets approved endpoints, unless `endpoint` is off.
        A database has no role: `sql` gets the statements to run there, and `execute` adds stored procedures to them.
        """
        require("factory.grant", name=(name, str))
        given: dict[str, Any] = {"level": level, "execute": execute, "identity": identity, "endpoint": endpoint}
        try:
            access = AccessSettings(target_id=target, **given)
        except InputError as error:
            called = f"factory.grant({name!r})"
            texts = (
                str(each).replace("AccessSettings", called).replace("target_id", "target") for each in error.problems
            )
            raise ProgramError(*texts) from None
        return DataAccess(f"{self._inventory.name}-grant-{name}", self, {name: access}, opts)

    @property
    def sql(self) -> pulumi.Output[dict[str, str]]:
        """By each granted database's id, the statements that its Microsoft Entra administrator must run."""
        return at_end(lambda: self._inventory.sql).apply(resolved)

    def _undeclared_git(self) -> str | None:
        """What becomes of a git connection that was made by hand."""
        if self.context.names.environment == "dev" or self.settings.git:
            return None
        return "report" if self.settings.adopt_id else "disconnect"

    def _typed(
        self, name: str, body: Mapping[str, Any], before: Sequence[pulumi.Input[pulumi.Resource]]
    ) -> datafactory.Factory:
        if self.settings.adopt_id:
            ignored = [*_NEVER_UPDATED, "factoryName", "resourceGroupName"]
            options = self.child(import_=self._id, retain_on_delete=True, ignore_changes=ignored)
            # Under the name of a created one, the import would replace that, whatever its protection.
            return datafactory.Factory(
                f"{name}-adopted", factory_name=name_in(self._id), resource_group_name=group_in(self._id), opts=options
            )
        properties = body["properties"]
        return datafactory.Factory(
            name,
            factory_name=name_in(self._id),
            **self.context.placement,
            identity=datafactory.FactoryIdentityArgs(
                type=body["identity"]["type"],
                user_assigned_identities=body["identity"]["userAssignedIdentities"] or None,
            ),
            encryption=properties.get("encryption"),
            public_network_access=properties["publicNetworkAccess"],
            purview_configuration=properties.get("purviewConfiguration"),
            repo_configuration=properties.get("repoConfiguration"),
            opts=self.child(*before, protect=self.context.protect, ignore_changes=_NEVER_UPDATED),
        )

    def _principal(self, name: str) -> pulumi.Output[str]:
        if self.resource and not self.settings.given_id:
            return self.resource.identity.apply(lambda identity: identity.principal_id if identity else "")
        expected: dict[str, tuple[Any, str]] = {"location": (self.region, _REGION_ADVICE)}
        if self.settings.existing_id:
            expected["identity.principalId"] = True, "Turn on its system-assigned identity, or use adoptId."
        # An adopted factory may get its identity only from the configuration.
        principal = look_up_principal(
            name, self._id, api_version=FACTORY_API, exists=True, expected=expected, opts=self.child(*self._ready)
        )
        self._ready.append(principal.resource)
        return principal.id
