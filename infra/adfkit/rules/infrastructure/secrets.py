"""The rule for secrets in what a program or an ARM template declares, where the content rules do not look."""

from __future__ import annotations

import re
from collections.abc import Iterator

from adfkit.content.edits import value_at
from adfkit.content.model import FactoryObject, Json, JsonPath, Kind, ObjectId
from adfkit.content.secret_text import is_credential_name, is_words
from adfkit.content.secrets import mask_text, scan, secret_values
from adfkit.facts import resource_types as arm
from adfkit.rules.model import Hit, Level, Options, rule
from adfkit.rules.resources import Resource, Unknown, known, peek

_OBJECTS = (arm.RUNTIME, arm.CREDENTIAL, arm.LINKED_SERVICE, arm.DATASET, arm.DATA_FLOW, arm.PIPELINE, arm.TRIGGER)
_CONTENT = {each.lower() for each in (*_OBJECTS, arm.GLOBAL_PARAMETERS)}
_REFERENCE = re.compile(r"@[\w.]+\(.*[)\]]|/subscriptions/.*", re.DOTALL)
"""App Service's reference to a vault, a logic app's expression, or a resource's id."""
_ADDRESS = re.compile(r"([a-z\d-]+\.){2,}[a-z]+([:,]\d+)?|[\w ]+=[^;]+;\s*[\w ]+=.*")
"""A host or a connection string."""
_GUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_USER = re.compile(r"(user(name)?|administratorlogin)$", re.IGNORECASE)
_ADMIN_PASSWORDS = ("adminpassword", "administratorloginpassword")


def _filled(node: Json) -> Json:
    """With a likely password for each plain value that a preview lacks, to find those in a credential's place."""
    if isinstance(node, dict):
        return {key: _filled(each) for key, each in node.items()}
    if isinstance(node, list):
        return [_filled(each) for each in node]
    return "k3Yq8vZt1Lw5" if isinstance(node, Unknown) and node.later and not node.secret else node


@rule(
    "resource-inline-secret",
    "error",
    "resource",
    advice="Use a managed identity, a Key Vault reference, a secure parameter or a Pulumi secret. Then rotate it.",
)
def resource_inline_secret(resource: Resource, options: Options) -> Iterator[Hit]:
    """A password, key or token in an ARM template or in a program's factory object, and that is not a Pulumi secret.

    It appears in plain text in the state and in previews, and often in git. What a `list` function of the provider
    returns is not a secret until it is wrapped. What only looks like a secret is a warning.

    In a template it reads every resource that is deployed, and the defaults, variables, outputs and modules' arguments.
    """
    if resource.kind not in _CONTENT:
        yield from _in_template(resource)
    if resource.kind in (*_CONTENT, arm.FACTORY.lower()) and not resource.is_published:
        yield from _in_object(resource)


def leaked_values(resource: Resource) -> set[str]:
    """The certain secrets that a template holds for this resource, to be masked wherever else they stand."""
    return set() if resource.kind in _CONTENT else secret_values([_for_scanner(resource)])


def _for_scanner(resource: Resource) -> FactoryObject:
    """The scanner judges by names and types, so a place that only ARM knows to be secret is given one."""

    def marked(node: Json, path: JsonPath) -> Json:
        place = tuple(str(step).lower() for step in path)
        if place == ("properties", "globalparameters"):
            return None  # They are a factory object.
        if isinstance(node, dict):
            return {key: marked(each, (*path, key)) for key, each in node.items()}
        if isinstance(node, list):
            return [marked(each, (*path, index)) for index, each in enumerate(node)]
        if not isinstance(node, str):
            return node
        if _REFERENCE.fullmatch(node) and mask_text(node) == node:
            return None
        if resource.kind == arm.SECRET.lower() and place == ("properties", "value") and not _ADDRESS.fullmatch(node):
            return {"secret": node}
        return {"type": "SecureString", "value": node} if place[-1] in _ADMIN_PASSWORDS else node

    return FactoryObject(ObjectId(Kind.FACTORY, ""), marked(_filled(resource.literals), ()))


def _in_template(resource: Resource) -> Iterator[Hit]:
    lacking = []
    for secret in scan(_for_scanner(resource), resource.secrets):
        is_marked = not isinstance(value_at(resource.literals, secret.path[:-1]), dict | list)
        path = secret.path[:-1] if is_marked else secret.path
        place, value = ".".join(map(str, path)), value_at(resource.literals, path)
        what = "a secret" if secret.whole else secret.what
        if isinstance(value, Unknown):
            lacking.append(value)
        elif secret.certain and not (secret.whole and _may_be_a_name(path, str(value))):
            yield Hit(f"It holds {what} in plain text, at {place}.", path, secret=True)
        else:
            yield Hit(f"It may hold {what} in plain text, at {place}.", path, level=Level.WARNING, secret=True)
    for value in lacking:
        known(value, "a credential")


def _may_be_a_name(path: JsonPath, text: str) -> bool:
    """Vaults and secure parameters also carry user names, hosts and the ids of tenants."""
    name = next((str(step) for step in reversed(path) if step not in ("value", "defaultValue")), "")
    if is_credential_name(name) or mask_text(text) != text:
        return False
    return bool(_USER.search(name) or is_words(text) or _GUID.fullmatch(text) or _ADDRESS.fullmatch(text))


def _in_object(resource: Resource) -> Iterator[Hit]:
    part = "properties.globalParameters" if resource.kind == arm.FACTORY.lower() else "properties"
    if not isinstance(properties := peek(resource.body, part), dict):
        if isinstance(properties, Unknown) and properties.later and not properties.secret:
            known(properties, part)
        return
    found = scan(FactoryObject(ObjectId(Kind.FACTORY, ""), _filled(properties)), resource.secrets)
    values = [value_at(properties, each.path) for each in found]
    literal = [each for each, value in zip(found, values, strict=True) if not isinstance(value, Unknown)]
    if certain := [each.what for each in literal if each.certain]:
        yield Hit(f"It holds {certain[0]} in plain text.")
        return
    if literal:
        yield Hit(f"It may hold a secret in plain text: {literal[0].what}.", level=Level.WARNING)
    for value in values:
        known(value, "a credential")
