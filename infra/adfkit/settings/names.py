"""Azure names and ids, derived from the settings alone so that a preview knows them.

Changing what this module returns replaces users' resources.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from adfkit.settings import stand_ins

NO_SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
"""Stands for the subscription offline."""
ANY_SUBSCRIPTION = "ffffffff-ffff-ffff-ffff-ffffffffffff"
"""Gives names and ids for `could_be`, in which all that depends on the subscription is marked."""
_ANY_HASH = "qz2qz7"
LONE_FACTORY = "main"
PLACEHOLDERS = ("kind", "workload", "part", "environment", "region", "instance", "hash")


class Alphabet(NamedTuple):
    """What Azure takes in a name, in any letter case."""

    pattern: str
    words: str


_HYPHENS = Alphabet(r"[a-z0-9]+(-[a-z0-9]+)*", "letters, digits and single inner hyphens")
_VAULT = Alphabet(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", "letters, digits and single inner hyphens, starting with a letter")
_INNER_HYPHENS = Alphabet(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", "letters, digits and inner hyphens")
_IDENTITY = Alphabet(r"[a-z0-9][\w-]*", "letters, digits, - and _, starting with a letter or digit")
_DISK = Alphabet(r"[a-z0-9]([\w-]*\w)?", "letters, digits, - and _, starting with a letter or digit, with no final -")
_NETWORK = Alphabet(r"[a-z0-9]([\w.-]*\w)?", "letters, digits, - _ . from a letter or digit to a letter, digit or _")
_LOOSE = Alphabet(r"[\w.-]*[\w-]", "letters, digits, - _ . with no final dot")


class Scheme(NamedTuple):
    prefix: str
    """The Cloud Adoption Framework's abbreviation. It has none for alerts, policy assignments and diagnostics."""
    length: int
    type: str = ""
    alphabet: Alphabet | None = None
    """Without one, no pattern names this kind."""
    shortest: int = 1
    separator: str = "-"


SCHEMES = {
    "resourceGroup": Scheme("rg", 90, "", _LOOSE),
    "factory": Scheme("adf", 63, "Microsoft.DataFactory/factories", _HYPHENS, 3),
    "vault": Scheme("kv", 24, "Microsoft.KeyVault/vaults", _VAULT, 3),
    "workspace": Scheme("log", 63, "Microsoft.OperationalInsights/workspaces", _INNER_HYPHENS, 4),
    "identity": Scheme("id", 128, "Microsoft.ManagedIdentity/userAssignedIdentities", _IDENTITY, 3),
    "storage": Scheme("st", 24, "Microsoft.Storage/storageAccounts", separator=""),
    "network": Scheme("vnet", 64, "Microsoft.Network/virtualNetworks", _NETWORK, 2),
    "subnet": Scheme("snet", 80, "", _NETWORK),
    "securityGroup": Scheme("nsg", 80, "Microsoft.Network/networkSecurityGroups", _NETWORK),
    "natGateway": Scheme("ng", 80, "Microsoft.Network/natGateways", _NETWORK),
    "publicAddress": Scheme("pip", 80, "Microsoft.Network/publicIPAddresses", _NETWORK),
    "privateEndpoint": Scheme("pep", 64, "Microsoft.Network/privateEndpoints", _NETWORK, 2),
    "endpointInterface": Scheme("nic", 80, "Microsoft.Network/networkInterfaces", _NETWORK),
    "networkInterface": Scheme("nic", 80, "Microsoft.Network/networkInterfaces", _NETWORK),
    "machine": Scheme("vm", 64, "Microsoft.Compute/virtualMachines", _INNER_HYPHENS),
    "disk": Scheme("osdisk", 80, "Microsoft.Compute/disks", _DISK),
    "computer": Scheme("ir", 15),
    "actionGroup": Scheme("ag", 64, "Microsoft.Insights/actionGroups", _LOOSE),
    "alert": Scheme("alert", 128, "Microsoft.Insights/metricAlerts", _LOOSE),
    "workflow": Scheme("logic", 43, "Microsoft.Logic/workflows", _LOOSE),
    "policyAssignment": Scheme("pa", 64, "", _LOOSE),
    "availabilitySet": Scheme("avail", 80, "Microsoft.Compute/availabilitySets", _NETWORK),
    "diagnosticSetting": Scheme("diag", 64, "", _LOOSE),
    "queryPack": Scheme("pack", 63, "Microsoft.OperationalInsights/queryPacks", _INNER_HYPHENS),
    "role": Scheme("", 100),
}
KINDS = tuple(kind for kind, scheme in SCHEMES.items() if scheme.alphabet)
"""Those that a pattern names."""
_OF_NODES = ("securityGroup", "availabilitySet", "machine", "disk", "networkInterface")
_OF_ENDPOINTS = ("privateEndpoint", "endpointInterface")
_ENDPOINT_WORDS = {"dataFactory": "adf", "vault": "kv"}
_UNSAID = ((0, LONE_FACTORY), (1, "for"))
"""The parts, by position, that a pattern leaves out: a lone factory's key, and the word before an identity's name."""
_GUID_NAMESPACE = uuid.UUID("6f1c3c0e-52a4-4d5b-9a37-0b6a7d1e8c42")


class Convention(NamedTuple):
    """A company's pattern, with its overrides by kind and its short codes."""

    pattern: str
    overrides: Mapping[str, str]
    environments: Mapping[str, str]
    regions: Mapping[str, str]
    replace: Collection[str] = ()
    """The kinds that this update may replace."""


class Owner(NamedTuple):
    """The factory that a resource serves."""

    key: str
    region: str


class Named(NamedTuple):
    """A resource that a pattern names. Its parts never depend on which other resources there are."""

    kind: str
    parts: tuple[str, ...]
    region: str

    @property
    def label(self) -> str:
        return f"{self.kind} {'/'.join(self.parts)}".rstrip()


@dataclass(frozen=True)
class Names:
    """The names of one stack's resources."""

    workload: str
    environment: str
    region: str
    subscription_id: str = NO_SUBSCRIPTION
    instance: str = ""
    supplied_group: str = ""
    convention: Convention | None = None
    owners: Mapping[str, Owner] = field(default_factory=dict)
    """By the name of each factory and vault, so that a pattern can use the short key in place of that name."""

    @property
    def resource_group(self) -> str:
        parts = ("rg", self.workload, self.environment, self.region, self.instance)
        derived = "-".join(filter(None, parts)).lower()[:90].rstrip("-")
        return self.supplied_group or self.by_pattern("resourceGroup") or derived

    @property
    def group_id(self) -> str:
        return f"/subscriptions/{self.subscription_id}/resourceGroups/{self.resource_group}"

    def of(self, kind: str, *parts: str | int) -> str:
        """A valid name for a `kind` of `SCHEMES`: by the pattern, or as much as fits of what it is and then a hash."""
        if name := self.by_pattern(kind, *parts):
            return name
        scheme = SCHEMES[kind]
        digest = self._hash(self.group_id, self.workload, self.environment, self.region, self.instance, *parts)[:6]
        room = scheme.length - len(scheme.prefix) - len(digest) - 2 * len(scheme.separator)
        # The workload gives way first: people tell resources apart by their environment.
        rest = _words(scheme, self.environment, self.instance, *parts)
        workload = _words(scheme, self.workload)[: max(room - len(rest) - len(scheme.separator), room // 2)]
        return _words(scheme, scheme.prefix, _words(scheme, workload, rest)[:room], digest)

    def id(self, kind: str, name: str) -> str:
        """The id of the resource of this kind and name in the stack's resource group."""
        return f"{self.group_id}/providers/{SCHEMES[kind].type}/{name}"

    def by_pattern(self, kind: str, *parts: str | int) -> str | None:
        """None without a pattern."""
        return self.checked(self.named(kind, *parts)) if self.convention and kind in KINDS else None

    def may_replace(self, kind: str) -> bool:
        return bool(self.convention and kind in self.convention.replace)

    def named(self, kind: str, *parts: str | int) -> Named:
        """Nodes and endpoints give their parts from the inside out, ending in the name of their factory or vault."""
        words, region = [str(each) for each in parts], self.region
        if words and kind in (*_OF_NODES, *_OF_ENDPOINTS):
            *inner, name = words
            owner = self.owners.get(name.lower(), Owner(name, region))
            if kind in _OF_ENDPOINTS:
                words = [owner.key, *(_ENDPOINT_WORDS.get(each, each) for each in inner)]
            else:
                words, region = [owner.key, *reversed(inner)], owner.region
        return Named(kind, tuple(words), region)

    def checked(self, resource: Named) -> str:
        name = self.spell(resource)
        if reason := refusal(resource.kind, name):
            raise stand_ins.refusal(f"{reason} Give {resource.kind} another pattern under naming.overrides.")
        return name

    def spell(self, resource: Named) -> str:
        """What the pattern calls a resource, whether or not Azure would take that."""
        assert self.convention
        kind, parts, region = resource
        pattern = self.convention.overrides.get(kind, self.convention.pattern)
        separator = next((each for each in "-_." if each in pattern), "")
        stack = (self.subscription_id, self.supplied_group, self.workload, self.environment, region, self.instance)
        shown = [part for place, part in enumerate(parts) if (place, part) not in _UNSAID]
        values = {
            "kind": SCHEMES[kind].prefix,
            "workload": self.workload.lower(),
            "part": separator.join(re.findall("[a-z0-9]+", " ".join(shown).lower())),
            "environment": self.convention.environments.get(self.environment, self.environment),
            "region": self.convention.regions.get(region, region),
            "instance": self.instance.lower(),
            # From its first letter, so that a name that is valid in one subscription is valid in all.
            "hash": self._hash(*stack, *parts).lstrip("234567")[:6],
        }
        pattern = _with_part(pattern, separator)
        for empty in (f"{{{word}}}" for word, value in values.items() if not value):
            pattern = re.sub(rf"^{re.escape(empty)}[-_.]?|[-_.]?{re.escape(empty)}(?=[-_.]|$)", "", pattern)
        return pattern.format_map(values)

    def overriding(self, kind: str, pattern: str) -> Names:
        assert self.convention
        overrides = {**self.convention.overrides, kind: pattern}
        return replace(self, convention=self.convention._replace(overrides=overrides))

    def _hash(self, *whole: str | int) -> str:
        if self.subscription_id == ANY_SUBSCRIPTION:
            return _ANY_HASH
        text = json.dumps([*map(str, whole)]).lower()
        return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().lower()


def _with_part(pattern: str, separator: str) -> str:
    """After the workload, it leaves a name's start and end as the company's rules expect them."""
    if "{part}" in pattern:
        return pattern
    for anchor in ("{workload}", "{kind}"):
        if anchor in pattern:
            return pattern.replace(anchor, f"{anchor}{separator}{{part}}", 1)
    return f"{pattern}{separator}{{part}}"


def refusal(kind: str, name: str) -> str:
    """Why Azure would refuse this name. Empty if it would not."""
    scheme = SCHEMES[kind]
    assert scheme.alphabet
    if scheme.shortest <= len(name) <= scheme.length and re.fullmatch(scheme.alphabet.pattern, name, re.IGNORECASE):
        return ""
    allowed = f"{scheme.shortest} to {scheme.length} {scheme.alphabet.words}"
    return f"Azure would refuse the {kind} name {name!r}, of {len(name)} characters. It takes {allowed}."


def could_be(text: str, marked: str) -> bool:
    """Whether `text` is, in some subscription, the name or id that is `marked` in `ANY_SUBSCRIPTION`."""
    pattern = re.escape(marked).replace(re.escape(ANY_SUBSCRIPTION), "[^/]+").replace(_ANY_HASH, "[a-z2-7]{6}")
    return bool(re.fullmatch(pattern, text, re.IGNORECASE))


def _words(scheme: Scheme, *parts: str | int) -> str:
    return scheme.separator.join(re.findall("[a-z0-9]+", " ".join(map(str, parts)).lower()))


def guid(*parts: str) -> str:
    """The same GUID for the same parts in any letter case, for what Azure names by GUID."""
    return str(uuid.uuid5(_GUID_NAMESPACE, json.dumps(parts).lower()))
