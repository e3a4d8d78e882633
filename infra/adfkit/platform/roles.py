"""Custom roles, and their assignment to groups on each factory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pulumi

from adfkit.facts.resource_ids import group_of, subscription_of
from adfkit.platform.component import Component, makers, require
from adfkit.platform.context import Context
from adfkit.platform.mirror import mirror_role
from adfkit.platform.references import id_argument
from adfkit.platform.rest import RestResource
from adfkit.platform.running import ProgramError
from adfkit.platform.spreading import RoleMerge
from adfkit.platform.support.grants import grant
from adfkit.settings.names import guid
from adfkit.settings.roles import PERMISSION_LISTS, Role, built_in, holders, resource_name, undefined

ROLE_API = "2022-04-01"


class Defined(NamedTuple):
    id: str
    resource: pulumi.Resource


def define_role(name: str, role: Role, *, scopes: Sequence[str], label: str, opts: pulumi.ResourceOptions) -> Defined:
    """Define the role at the first scope. Role names are unique in a tenant, so `label` must be too.

    Azure gives a role an id under its subscription. azure-native reads and deletes it by that id, which is refused to
    a deployer that holds only the resource group.
    """
    role_guid = guid(scopes[0], label, role.name)
    path = f"providers/Microsoft.Authorization/roleDefinitions/{role_guid}"
    properties = {
        "roleName": f"{role.name} ({label})",
        "description": role.description or role.name,
        "type": "CustomRole",
        "assignableScopes": list(scopes),
        "permissions": [{key: block.get(key, []) for key in PERMISSION_LISTS} for block in role.permissions],
    }
    assert opts.parent
    mirror = mirror_role(name, scopes[0], role_guid, properties, opts.parent)
    definition = RestResource(
        name,
        kind="CustomRole",
        resource_id=f"{scopes[0]}/{path}",
        api_version=ROLE_API,
        body={"properties": properties},
        step=RoleMerge(),
        opts=pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(depends_on=[mirror.judged])),
    )
    return Defined(f"{subscription_of(scopes[0])}/{path}", definition)


def _require_assignable(roles: Sequence[Role], groups: Mapping[str, Sequence[str]]) -> None:
    """A misspelt role would be assigned to nobody, and an id without its list would be read as one id per letter."""
    require("Roles", roles=(roles, list | tuple))
    for role in roles:
        require("Roles", roles=(role, Role))
    for name, ids in groups.items():
        require("Roles", **{f"groups[{name!r}]": (ids, list | tuple | set | frozenset)})
        for each in ids:
            require("Roles", **{f"groups[{name!r}][...]": (each, str)})
    for name, fix in undefined(roles, groups):
        raise ProgramError(f"Roles: `groups` assigns the role {name!r}, which is not in `roles` or built in. {fix}")


class Roles(Component):
    """Custom roles, and their assignments. `groups` maps a role's name to the groups that hold it on every factory.

    Example:
        groups = {"Data Factory Contributor": [group_id]}
        Roles("roles", context, load_roles(Path("roles"), groups), groups, factory_ids={"main": factory})
    """

    def __init__(
        self,
        name: str,
        context: Context,
        roles: Sequence[Role],
        groups: Mapping[str, Sequence[str]],
        *,
        factory_ids: Mapping[str, pulumi.Resource | pulumi.Input[str]],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require("Roles", context=(context, Context), groups=(groups, dict), factory_ids=(factory_ids, dict))
        _require_assignable(roles, groups)
        ids = {
            key: id_argument(each, "Roles: factory_ids", "Microsoft.DataFactory/factories")
            for key, each in factory_ids.items()
        }
        super().__init__("Roles", name, context, opts, after=[*context.after, *makers(*ids.values())])
        # A supplied factory can be in another resource group.
        own = context.names.group_id
        others = {group_of(each) for each in ids.values()}
        scopes = [own, *sorted(each for each in others if each.lower() != own.lower())]
        self.ids: dict[str, str] = {}
        """Of the custom roles, by name."""

        def assign(role: str, role_id: str, *after: pulumi.Resource) -> None:
            for key, factory_id in ids.items():
                for group in holders(role, groups):
                    grant(
                        f"{resource_name(name, role)}-{key}-{group}",
                        scope=factory_id,
                        role=role_id,
                        principal_id=group,
                        principal_key=group,
                        principal_type="Group",
                        opts=self.child(*after),
                    )

        for role in roles:
            prefix = resource_name(name, role.name)
            defined = define_role(prefix, role, scopes=scopes, label=context.names.of("role"), opts=self.child())
            self.ids[role.name] = defined.id
            assign(role.name, defined.id, defined.resource)
        for each in built_in(roles):
            assign(each, each)
        self.register_outputs({})
