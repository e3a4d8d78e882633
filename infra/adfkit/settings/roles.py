"""Custom roles, read from a folder of definitions as Azure's portal, CLI, PowerShell or REST API saves them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote_plus

from adfkit.content.files import read_json
from adfkit.errors import InputError, Problem, did_you_mean
from adfkit.settings.fields import Guid

RoleGroups: TypeAlias = dict[str, list[Guid]]
"""For each role's name, the object ids of the Microsoft Entra groups that hold it."""

MAX_NAME, MAX_DESCRIPTION = 400, 2048  # Azure allows 512 for a name, and the stack adds to it.
BUILT_IN = ("Data Factory Contributor", "Contributor", "Owner", "Reader")
"""Azure's own roles that the settings can assign on a factory, with no file."""
PERMISSION_LISTS = ("actions", "notActions", "dataActions", "notDataActions")
_CONDITION = ("condition", "conditionVersion")
# Where and when the role was saved. The stack gives its copy an id and a scope of its own.
_IGNORED = ("id", "type", "roleType", "isCustom", "assignableScopes", "systemData", "$schema")
_STAMPS = ("createdOn", "createdBy", "updatedOn", "updatedBy")
_ROLE_KEYS = ("name", "roleName", "description", "permissions", *PERMISSION_LISTS, *_CONDITION, *_IGNORED, *_STAMPS)
_DEEPER = "In PowerShell, save with `ConvertTo-Json -Depth 5`."
_ACTION = re.compile(r"\*|[\w.*-]+(?:/[^/\s,;]+)+")


@dataclass(frozen=True)
class Role:
    name: str
    description: str
    permissions: tuple[dict[str, list[str]], ...]
    """Blocks in ARM's shape. They are not merged, since notActions subtracts from its own block alone."""
    file: Path | None = field(default=None, compare=False)


def load_roles(folder: Path | str, groups: Mapping[str, Sequence[str]] | None = None) -> list[Role]:
    """Every role in the folder. Each name in `groups` must be one of them, or built in."""
    folder = Path(folder)
    problems: list[Problem] = []
    found: dict[str, tuple[Role, Path]] = {}
    for file in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
        try:
            documents = list(_definitions(read_json(file)))
        except InputError as error:
            problems += error.problems
            continue
        for document in documents:
            faults: list[str] = []
            role = replace(_role(document, faults), file=file)
            if not faults and (key := _key(role.name)) in found:
                faults.append(f"The role {role.name!r} is also in {found[key][1].name}. Rename or remove one.")
            problems += [Problem(fault, file=file) for fault in faults]
            if role.name:
                found.setdefault(_key(role.name), (role, file))
    roles = [role for role, _ in found.values()]
    for name, fix in undefined(roles, groups or {}):
        problems.append(Problem(f"The settings assign the role {name!r}, which no file defines.", fix, folder))
    if problems:
        raise InputError(*problems)
    return roles


def undefined(roles: Sequence[Role], groups: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Each name in `groups` that is neither one of these roles nor built in, with its fix."""
    names = [*(role.name for role in roles), *BUILT_IN]
    for name in groups:
        if _key(name) not in map(_key, names):
            others = "".join(f", or use {each!r}" for each in names)
            yield name, did_you_mean(name, names) or f"Add a file for it{others}."


def resource_name(component: str, role: str) -> str:
    """What Pulumi's state calls a role's definition."""
    return f"{component}-{quote_plus(role.lower())}"


def built_in(roles: Sequence[Role]) -> list[str]:
    """The built-in roles whose name no file has taken."""
    return [name for name in BUILT_IN if _key(name) not in {_key(role.name) for role in roles}]


def holders(role: str, groups: Mapping[str, Sequence[str]]) -> list[str]:
    """The groups that hold a role, each once."""
    named = (ids for name, ids in groups.items() if _key(name) == _key(role))
    return sorted({group.lower() for ids in named for group in ids})


def _key(name: str) -> str:
    """A name pasted from a web page can hold no-break spaces."""
    return " ".join(name.split()).casefold()


def _definitions(document: Any) -> Iterator[Any]:
    """The CLI saves a list, and the REST API wraps that in `value`."""
    if isinstance(document, dict) and isinstance(document.get("value"), list):
        document = document["value"]
    yield from document if isinstance(document, list) and document else [document]


def _fields(document: Mapping[str, Any], keys: Sequence[str], faults: list[str]) -> dict[str, Any]:
    """The values by their camelCase keys. A misspelt notActions would widen the role, so no unknown key passes."""
    spelling = {key.lower(): key for key in keys}
    fields: dict[str, Any] = {}
    for key, value in document.items():
        if key.lower() not in spelling:
            faults.append(f"{key!r} is not a key of a role definition. {did_you_mean(key, keys) or 'Remove it.'}")
        elif spelling[key.lower()] in fields:
            faults.append(f"The key {key!r} is written twice, in different letter case. Keep one.")
        else:
            fields[spelling[key.lower()]] = value
    return fields


def _role(document: Any, faults: list[str]) -> Role:
    if not isinstance(document, dict):
        faults.append("This is not a role definition. Save one with `az role definition list --name NAME`.")
        return Role("", "", ())
    fields = _fields(document, (*_ROLE_KEYS, "properties"), faults)
    if isinstance(fields.get("properties"), dict):
        fields |= _fields(fields["properties"], _ROLE_KEYS, faults)
    # Beside roleName, name is the role's GUID.
    name, description = fields.get("roleName", fields.get("name")), fields.get("description") or ""
    name = " ".join(name.split()) if isinstance(name, str) else ""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        faults.append(f"The role needs a name. Give roleName or Name 1 to {MAX_NAME} printable characters.")
    if not isinstance(description, str) or len(description) > MAX_DESCRIPTION:
        faults.append(f"The description must be text of at most {MAX_DESCRIPTION} characters.")
    blocks = [fields, *_blocks(fields.get("permissions"), faults)]
    permissions = [_permission(block, faults) for block in blocks]
    if permissions[0] and any(permissions[1:]):
        faults.append("Actions stand both inside and outside permissions. Keep them in one place.")
    if not faults and not any("actions" in each or "dataActions" in each for each in permissions):
        faults.append("The role allows nothing. List its actions.")
    return Role(name, str(description), tuple(filter(None, permissions)))


def _blocks(permissions: Any, faults: list[str]) -> Iterator[dict[str, Any]]:
    for block in _listed(permissions):
        if isinstance(block, dict):
            yield _fields(block, (*PERMISSION_LISTS, *_CONDITION), faults)
        else:
            faults.append(f"Each entry of permissions must be an object. {_DEEPER}")


def _permission(block: Mapping[str, Any], faults: list[str]) -> dict[str, list[str]]:
    if block.get("condition"):
        faults.append("A custom role cannot have a condition, and without it this one allows more. Remove it.")
    permission: dict[str, list[str]] = {}
    for key in PERMISSION_LISTS:
        for action in _listed(block.get(key)):
            if isinstance(action, str) and _ACTION.fullmatch(action.strip()):
                permission.setdefault(key, []).append(action.strip())
            else:
                fix = "List one operation per entry, like Microsoft.DataFactory/factories/read."
                if action is block[key]:  # PowerShell joins a list that is too deep into one text.
                    fix += f" {_DEEPER}"
                faults.append(f"{key}: {action!r:.120} is not an operation. {fix}")
    return permission


def _listed(value: Any) -> list[Any]:
    """PowerShell writes a list of one as its item, and an empty one as null or an empty string."""
    if value in (None, ""):
        return []
    return value if isinstance(value, list) else [value]
