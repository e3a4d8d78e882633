"""Key Vault, over REST: the provider's classes send an API version that Azure retires on 27 February 2027."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING

import pulumi

from adfkit.common.lookup import at
from adfkit.platform.component import Component, makers, require, require_sole_creator
from adfkit.platform.context import Context
from adfkit.platform.guarding import pin_origin
from adfkit.platform.mirror import mirror_vault
from adfkit.platform.references import known
from adfkit.platform.rest import RestResource
from adfkit.platform.running import ProgramError, at_end, program
from adfkit.platform.steps import SecretMerge, VaultMerge
from adfkit.platform.support import bodies
from adfkit.settings.factory import FactorySettings
from adfkit.settings.layout import Layout, vault_uri
from adfkit.settings.names import LONE_FACTORY
from adfkit.settings.vault import ENTRY_NAME, VAULT_API, VaultSettings

if TYPE_CHECKING:
    from adfkit.platform.network import Network

_FIXED = {
    "location": "Azure cannot move a vault. Give the new one another name.",
    "properties.softDeleteRetentionInDays": "Azure fixes that when a vault is created. Set retentionDays to it.",
}

_NOT_OURS = "The stack does not overwrite a secret in a vault given by existingId. Choose another name, or use adoptId."


class Vault(Component):
    """A Key Vault with RBAC, soft delete and, outside dev, purge protection.

    Without `settings` it is public, and is named after the context. `key` distinguishes the Azure names of several
    vaults in one context. Without `network` it cannot be private. A private vault's public access is turned off only
    once all its private endpoints exist. With `factory_settings` it takes that factory's region, tags and public access
    setting, and is configured to hold its customer-managed key.

    Example:
        secrets = Vault("finance", context, VaultSettings(retention_days=30), key="finance")
        secrets.secret("api-key", "api-key", pulumi.Output.secret("value"))
    """

    def __init__(
        self,
        name: str,
        context: Context,
        settings: VaultSettings | None = None,
        *,
        key: str = LONE_FACTORY,
        network: Network | None = None,
        factory_settings: FactorySettings | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require(
            "Vault",
            context=(context, Context),
            settings=(settings, VaultSettings | None),
            key=(key, str),
            factory_settings=(factory_settings, FactorySettings | None),
        )
        context.require_key(f"Vault {name!r}", key)
        owner = factory_settings or FactorySettings()
        layout = Layout(context.names, owner.model_copy(update={"vault": settings or owner.vault}), key)
        require_network(f"Vault {name!r}", network, needed=layout.settings.vault_has_private_endpoint)
        self.settings, self._body = layout.settings.vault, layout.vault_body(context.tags, context.tenant_id)
        if not self.settings.given_id:
            require_sole_creator("Vault", name, layout.vault_id)
        # adfkit's policy pack judges these inputs before the vault is written.
        props = {"resourceId": layout.vault_id, "apiVersion": VAULT_API, "body": self._body}
        judged = None if self.settings.existing_id else props
        super().__init__("Vault", name, context, opts, judged, makers(layout.vault_id))
        self._id, self._uri = layout.vault_id, vault_uri(layout.vault_id, layout.region)
        self._tenant_id = context.tenant_id
        self._writers: list[pulumi.Resource] = []
        """Access policies. A vault has no etag, so its PUT must not race with them."""
        self._prefix = name
        rbac, given = self.settings.rbac, bool(self.settings.given_id)
        origin = pin_origin(name, self._id, created=not given, opts=self.child())
        before: list[pulumi.Input[pulumi.Resource]] = [*context.after, origin]
        self._written = self._body
        if not self.settings.existing_id:
            mirror = mirror_vault(name, self._id, self._body, self)
            self._written = self._body | mirror.written
            before.append(mirror.judged)
        self.resource = RestResource(
            # Under the name of a created one, it would replace that, whatever its protection.
            f"{name}-existing" if given else name,
            kind="ExistingKeyVault" if given else "KeyVault",
            resource_id=self._id,
            api_version=VAULT_API,
            body=None,
            initial=None if given else bodies.merge(self._written, {"properties": {"accessPolicies": []}}),
            takes_over=given,
            expected={"properties.enableRbacAuthorization": (rbac, f"Set vault.rbac to {str(not rbac).lower()}.")},
            step=VaultMerge(),
            opts=self.child(*before, protect=context.protect and not given, ignore_changes=["initial"]),
        )
        ready: list[pulumi.Resource] = [self.resource]
        if network and layout.settings.vault_has_private_endpoint:
            ready += network.connect(name, self._id, "vault", self.child(self.resource), key=key)
        if self.settings.existing_id:
            ready += self._declared_secrets(self.resource)
        elif at(self._body, "properties.networkAcls.defaultAction") == "Deny":
            # Closing it must cut nobody off. Its routes need it to exist, so `ready` cannot include this.
            self._configure(at_end(lambda: [*ready, *self._writers, *program().routes.get(self._id.lower(), ())]))
        else:
            ready += self._configure(list(ready))
        self._stands_for(self._id, ready)
        self.uri = known(self._uri, ready)
        self.register_outputs({"uri": self.uri})

    def _configure(self, after: pulumi.Input[Sequence[pulumi.Resource]]) -> list[pulumi.Resource]:
        configuration = RestResource(
            f"{self._prefix}-configuration",
            kind="KeyVaultConfiguration",
            resource_id=self._id,
            api_version=VAULT_API,
            body=self._written,
            initial=None,
            takes_over=bool(self.settings.adopt_id),
            fixed=_FIXED,
            retry_on=["ConflictError"],  # A vault takes one change at a time, and an approval is one.
            step=VaultMerge(),
            opts=pulumi.ResourceOptions(parent=self, depends_on=after),
        )
        return [configuration, *self._declared_secrets(configuration)]

    def _declared_secrets(self, *after: pulumi.Resource) -> list[pulumi.Resource]:
        return [
            RestResource(
                f"{self._prefix}-secret-{name.lower()}",
                kind="KeyVaultSecret",
                resource_id=f"{self._id}/secrets/{name.lower()}",
                api_version=VAULT_API,
                body={"properties": {"value": pulumi.Output.secret(value.get_secret_value())}},
                write_only=["properties.value"],
                on_delete="keep",
                takes_over=bool(self.settings.existing_id),
                expected={"properties.secretUri": (False, _NOT_OURS)},
                step=SecretMerge(),
                opts=self.child(*after),
            )
            for name, value in self.settings.secrets.items()
        ]

    def secret(self, name: str, secret_name: str, value: pulumi.Input[str]) -> RestResource:
        """Write a secret, whose value may be an Output."""
        require(
            "vault.secret",
            name=(name, str),
            secret_name=(secret_name, str),
            value=(value, str | pulumi.Output | Awaitable),
        )
        if not re.fullmatch(ENTRY_NAME.pattern, secret_name):
            raise ProgramError(f"vault.secret: Azure refuses the secret_name {secret_name!r}. Use {ENTRY_NAME.words}.")
        return vault_secret(
            name, vault_id=self._id, secret_name=secret_name, value=value, opts=self.child(*self._ready)
        )


def require_network(owner: str, network: Network | None, *, needed: bool) -> None:
    if network is None and needed:
        raise ProgramError(f"{owner} is private. Pass network=Network(...) for its endpoint.")
    # By its type token, since importing the class loads a slow module of the SDK.
    if network is not None and getattr(network, "pulumi_resource_type", None) != "adfkit:index:Network":
        raise ProgramError(f"{owner}: the argument `network` is {type(network).__name__}. Pass adfkit's Network(...).")


def vault_secret(
    name: str,
    *,
    vault_id: str,
    secret_name: str,
    value: pulumi.Input[str],
    content_type: str = "text/plain",
    opts: pulumi.ResourceOptions | None = None,
) -> RestResource:
    """Write a secret through Azure Resource Manager, which no firewall stops. It cannot delete one."""
    return RestResource(
        name,
        kind="KeyVaultSecret",
        resource_id=f"{vault_id}/secrets/{secret_name}",
        api_version=VAULT_API,
        body={"properties": {"value": pulumi.Output.secret(value), "contentType": content_type}},
        write_only=["properties.value"],
        on_delete="keep",
        opts=opts,
    )
