"""The rule for secrets in what a program or an ARM template declares, where the content rules do not look."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from adfkit.content.edits import value_at
from adfkit.content.model import FactoryObject, Json, JsonPath, Kind, ObjectId
from adfkit.content.secret_text import embedded, is_credential_name, is_words
from adfkit.content.secrets import Secret, mask_text, scan
from adfkit.content.url_tokens import GUID
from adfkit.facts import resource_types as arm
from adfkit.rules.model import Hit, Level, Options, rule
from adfkit.rules.resources import Resource, Unknown, known, peek

_OBJECTS = (arm.RUNTIME, arm.CREDENTIAL, arm.LINKED_SERVICE, arm.DATASET, arm.DATA_FLOW, arm.PIPELINE, arm.TRIGGER)
_CONTENT = {each.lower() for each in (*_OBJECTS, arm.GLOBAL_PARAMETERS)}
_PUBLIC = re.compile(
    r"@[\w.]+\(.*[)\]](\??\.\w+)*|PrivateSettingsRef:.*|/(subscriptions|providers)/.*|(ssh|ecdsa)-[\w-]+ AAAA.*",
    re.DOTALL | re.IGNORECASE,
)
"""A reference of App Service, a logic app or the DSC extension, a resource's id, or a public key."""
_ADDRESS = re.compile(
    r"(tcp:)?(([A-Za-z\d-]+\.){2,}[A-Za-z]{2,12}|\d+(\.\d+){3})([:,]\d+)?|(\w+[:=])?\w+://.*|[\w ]+=[^;]+;\s*[\w ]+=.*"
)
"""A host, a URL or a connection string."""
_PATH = re.compile(r"(/[\w.-]+){2,}/?|(\\|[A-Za-z]:)(\\[\w.$ -]+)+\\?")
_NAME = re.compile(r"[a-z\d._-]{1,24}|[\w.+-]+@([\w-]+\.)+[a-z]+|[\w.-]+\\[\w.$-]+|\{.*\}")
"""A resource's name, an e-mail address, a domain's account or a server's instance, or settings in JSON."""
_USER = re.compile(r"(user(name)?|administratorlogin)$", re.IGNORECASE)
_KEY = re.compile(r"(key|pass|pw)\d*$", re.IGNORECASE)
_SCRIPT_VARIABLE = re.compile(r"""["'`\\]*\$([({]|[A-Za-z_]+\d?\b)""")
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

    In a template it reads every resource, deployed or not, and the defaults, variables, outputs and modules' arguments.
    """
    if resource.kind not in _CONTENT:
        yield from _in_template(resource)
    if resource.kind in (*_CONTENT, arm.FACTORY.lower()) and not resource.is_published:
        yield from _in_object(resource)


def leaked_values(resource: Resource) -> set[str]:
    """The certain secrets that a template holds for this resource, to be masked wherever else they stand."""
    return set() if resource.kind in _CONTENT else _leaked(resource, _for_scanner(resource))


def _leaked(resource: Resource, marked: FactoryObject) -> set[str]:
    return {value for secret in scan(marked) for value in _certain_values(resource, secret)}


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
        if _PUBLIC.fullmatch(node) and mask_text(node) == node:
            return None
        if _is_secrets_place(resource, path, node) and not _ADDRESS.fullmatch(node):
            return {"secret": node}
        return {"type": "SecureString", "value": node} if place[-1].endswith(_ADMIN_PASSWORDS) else node

    return FactoryObject(ObjectId(Kind.FACTORY, ""), marked(_filled(resource.literals), ()))


def _is_secrets_place(resource: Resource, path: JsonPath, text: str) -> bool:
    place = [str(step).lower() for step in path]
    if place[-1] == "securevalue" or _is_vault_value(resource, path):
        return True
    if place[-1] == "value" and (place[-3:-2] == ["secrets"] or _beside(resource, path, "secret") is True):
        return True  # A container app's secret, or API Management's.
    # A secure object also holds commands and settings, so only what reads like a password counts there.
    holders = (path[: index + 1] for index, step in enumerate(place[:-1]) if step in ("value", "defaultvalue"))
    in_secure_object = any(_beside(resource, each, "type") == "SecureString" for each in holders)
    return in_secure_object and " " not in text and not _may_be_a_name(place[-1], text)


def _beside(resource: Resource, path: JsonPath, key: str) -> Json:
    return peek(value_at(resource.literals, path[:-1]), key)


def _is_vault_value(resource: Resource, path: JsonPath) -> bool:
    """One that is not deployed stands among its template's literals, and as a child it has a short type."""
    if [str(step).lower() for step in path[-2:]] != ["properties", "value"]:
        return False
    return str(_beside(resource, path[:-1], "type")).lower() in (arm.SECRET.lower(), "secrets")


def _written(resource: Resource, secret: Secret) -> tuple[JsonPath, Json]:
    """Its path and value in the template, without the mark that the scanner was given."""
    is_marked = not isinstance(value_at(resource.literals, secret.path[:-1]), dict | list)
    path = secret.path[:-1] if is_marked else secret.path
    return path, value_at(resource.literals, path)


def _in_template(resource: Resource) -> Iterator[Hit]:
    marked = _for_scanner(resource)
    lacking, hidden = [], resource.secrets | _leaked(resource, marked)
    for secret in scan(marked, resource.secrets):
        path, value = _written(resource, secret)
        # A path reaches the JSON format and the baseline, and a key in it may hold a secret too.
        path = tuple(takewhile(lambda step: isinstance(step, int) or mask_text(step, hidden) == step, path))
        place, what = ".".join(map(str, path)), "a secret" if secret.whole else secret.what
        if isinstance(value, Unknown):
            lacking.append(value)
        elif _certain_values(resource, secret):
            yield Hit(f"It holds {what} in plain text, at {place}.", path, secret=True)
        else:
            yield Hit(f"It may hold {what} in plain text, at {place}.", path, level=Level.WARNING, secret=True)
    for value in lacking:
        known(value, "a credential")


def _certain_values(resource: Resource, secret: Secret) -> set[str]:
    path, text = _written(resource, secret)
    if not (secret.certain and isinstance(text, str)):
        return set()
    parts = {text[hit.start : hit.end] for hit in embedded(text) if hit.certain}
    parts = {each for each in parts if not _SCRIPT_VARIABLE.match(each)}
    return parts | {text} if secret.whole and (parts or not _may_be_a_name(_name_of(resource, path), text)) else parts


def _name_of(resource: Resource, path: JsonPath) -> str:
    """What the template calls the value at `path`."""
    if _is_vault_value(resource, path):
        return str(_beside(resource, path[:-1], "name") or resource.body.get("name"))
    while len(path) > 1 and str(path[-1]).lower() in ("value", "defaultvalue", "securevalue"):
        path = path[:-1]
    return str(peek(value_at(resource.literals, path), "name") if isinstance(path[-1], int) else path[-1])


def _may_be_a_name(name: str, text: str) -> bool:
    """Vaults and secure parameters also carry the names of users and resources, addresses and ids."""
    if is_credential_name(name):
        return bool(_PATH.fullmatch(text))
    if mask_text(text) != text:
        return False
    shapes = (_ADDRESS, _PATH, GUID) if _KEY.search(name) else (_ADDRESS, _PATH, GUID, _NAME)
    return bool(_USER.search(name) or is_words(text) or any(each.fullmatch(text) for each in shapes))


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
