"""Where a stack's resources go, and what they are called."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pulumi
from pulumi_azure_native import resources

from adfkit.facts.resource_ids import subscription_in
from adfkit.platform.component import register, require
from adfkit.platform.guarding import pin, pin_origin
from adfkit.platform.running import ProgramError, account, program, sending, wait
from adfkit.platform.support.connection import provider_in
from adfkit.settings.names import NO_SUBSCRIPTION, Names
from adfkit.settings.place import PlaceSettings


def _naming(settings: PlaceSettings, names: Names) -> dict[str, Any]:
    """What `Pin` needs to refuse a rename. It joins a pin that every deployed stack has, to see `naming` turned on."""
    if settings.naming is None:
        return {}
    spelt = {each.label: names.spell(each) for each in settings.named_resources(names)}
    given = {each.label: name for each, name in settings.given_names(names).items()}
    return {"names": spelt, "given": given, "mayReplace": settings.naming.replace}


@dataclass(frozen=True)
class Context:
    """Where components put their resources, and what they call them. Make one with `create`.

    Example:
        provider = azure_native.Provider("finance", subscription_id=subscription_id)
        place = PlaceSettings(workload="finance", environment="dev", region="UK South")
        finance = Context.create(place, opts=pulumi.ResourceOptions(provider=provider))
    """

    names: Names
    tenant_id: str
    region: str
    tags: Mapping[str, str]
    protect: bool
    resource_group: pulumi.Input[str]
    """The group's name. Passing it to a resource also makes that resource wait for the group."""
    after: tuple[pulumi.Resource, ...] = ()
    """What a factory or vault waits for: the checks of the stack, and the group if the stack creates it."""
    provider: pulumi.ProviderResource | None = None

    @classmethod
    def create(
        cls, settings: PlaceSettings, name: str | None = None, opts: pulumi.ResourceOptions | None = None
    ) -> Context:
        """Find the subscription, and create the resource group unless the settings supply one.

        The provider in `opts` serves every component on this context. Without one, the default provider does.
        `name` starts the Pulumi names of its resources. Without it that is `group`, or with an explicit provider,
        the provider's name and the workload.
        """
        require(
            "Context.create",
            settings=(settings, PlaceSettings),
            name=(name, str | None),
            opts=(opts, pulumi.ResourceOptions | None),
        )
        provider = provider_in(opts)
        name = name or (f"{provider.pulumi_resource_name}-{settings.workload}-group" if provider else "group")
        if name in program().contexts:
            raise ProgramError(f"Context.create: another context is called {name!r}. Give this one its own name=.")
        program().contexts.add(name)
        signed_in = account(provider)
        names = settings.names(signed_in.subscription_id)
        # Pulumi replaces a protected resource if the same update ends its protection, as becoming dev would.
        advice = "Another environment would replace every resource. Undo the change, and make a new stack for it."
        values = {"environment": settings.environment}
        after = (
            pin("Environment", f"{name}-environment", "the stack", values, advice, opts, more=_naming(settings, names)),
            pin_origin(name, names.group_id, created=not settings.resource_group, opts=opts),
            register(name, names.group_id, "Microsoft.Insights", "Microsoft.KeyVault", opts=opts),
        )
        if pulumi.runtime.is_dry_run():
            # Sending these now starts their provider's process while the program loads the rest of the SDK.
            wait(sending())
        context = cls(
            names,
            signed_in.tenant_id,
            settings.region,
            settings.tags,
            settings.protected,
            names.resource_group,
            after,
            provider,
        )
        if settings.resource_group:
            return context
        group = resources.ResourceGroup(
            name,
            resource_group_name=names.resource_group,
            location=settings.region,
            tags=dict(settings.tags),
            # Deleting the group would take the protected resources in it.
            opts=pulumi.ResourceOptions.merge(
                pulumi.ResourceOptions(protect=settings.protected, depends_on=list(after)), opts
            ),
        )
        return replace(context, resource_group=group.name, after=(*after, group))

    def require_own_subscription(self, resource_id: str, what: str) -> None:
        """Refuse an id that Azure wants in the subscription of `what`, if that subscription is known."""
        own, other = self.names.subscription_id, subscription_in(resource_id)
        if own != NO_SUBSCRIPTION and other.lower() != own.lower():
            raise ProgramError(
                f"{resource_id} is not in the stack's subscription, {own}. Azure wants {what} in the same "
                f"subscription as it. Give an id in {own}, or deploy to {other}."
            )

    def require_key(self, owner: str, key: str) -> None:
        """A name keeps only a key's letters and digits. Without a pattern, its hash still tells any keys apart."""
        if self.names.convention and not re.search("[a-z0-9]", key.lower()):
            raise ProgramError(
                f"{owner}: the key {key!r} would leave nothing in a name that follows naming.pattern. "
                'Pass one with a letter from a to z or a digit, as in key="finance".'
            )

    def renaming(self, kind: str) -> dict[str, Any]:
        """Options for a resource that Azure will not delete while in use: its users move to the new one first."""
        return {"delete_before_replace": False} if self.names.may_replace(kind) else {}

    @property
    def placement(self) -> dict[str, Any]:
        """The arguments that most azure-native resources share."""
        return {"resource_group_name": self.resource_group, "location": self.region, "tags": dict(self.tags)}
