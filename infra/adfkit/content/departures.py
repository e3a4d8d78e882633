"""Where an object departs from Data Factory's types.

Real factories depart from the specification in ways that the service accepts, so letter case never counts, an
expression may stand nearly anywhere, and an unknown property matters only as a near miss for one that is absent.
"""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from adfkit.common.lookup import at, spelling
from adfkit.content.activities import is_deactivated
from adfkit.content.model import FactoryObject, Json, JsonObject, JsonPath, Kind, once_per_object
from adfkit.errors import did_you_mean
from adfkit.facts import factory_types
from adfkit.facts.factory_types import Member


class Fault(Enum):
    STRUCTURE = auto()  # Something else stands where an object or an array belongs.
    SCALAR = auto()  # Something else stands where text, a number or a boolean belongs.
    MISSING = auto()
    MISSPELT = auto()
    UNKNOWN = auto()  # A type, or a value of an enumeration.


class Departure(NamedTuple):
    fault: Fault
    path: JsonPath
    message: str
    certain: bool = True
    """The object cannot work as it was meant to."""


class Spellings(NamedTuple):
    path: JsonPath
    usual: dict[str, str]
    """By the keys as the object at `path` has them."""


_MODELS = {kind: kind[0].upper() + kind[1:] for kind in Kind} | {
    Kind.DATAFLOW: "DataFlow",
    Kind.CHANGE_DATA_CAPTURE: "ChangeDataCapture",
}
# What Studio writes and the service takes, although the specification lacks it.
_MORE_VALUES = {
    "VariableType": ("Boolean", "Integer"),
    "WebActivityMethod": ("PATCH",),
    "AzureFunctionActivityMethod": ("PATCH",),
    "IntegrationRuntimeSsisCatalogPricingTier": ("S0", "S1", "S2", "S3", "S4", "S6", "S7", "S9", "S12"),
}
_MORE_TYPES = frozenset({"udflibrary", "sapodpdataset", "adobeintegration", "eventhubs", "airflow"})
_OPTIONAL = {
    "TumblingWindowTrigger": ("pipeline",),
    "SnowflakeDataset": ("typeProperties",),
    "SecureString": ("value",),
}
# The specification leaves these optional, but nothing runs without them.
_REQUIRED = {
    "CopyActivity": ("inputs", "outputs"),
    "SetVariableActivityTypeProperties": ("variableName",),
    "AppendVariableActivityTypeProperties": ("variableName",),
    "ScheduleTriggerRecurrence": ("frequency",),
    "TriggerPipelineReference": ("pipelineReference",),
}
# These may be absent, but a misspelling drops the work, its order or its inputs without a word.
_ESSENTIAL = re.compile(
    r"\w*[aA]ctivities|cases|dependsOn|typeProperties|(globalP|p)arameters|variables|pipelines?"
    r"|sources|sinks|dataset|linkedService(Name)?|script(s|Lines)?"
)
# Every other enumeration gains values over time.
_CLOSED = frozenset({"DependencyCondition", "RecurrenceFrequency", "DayOfWeek", "DaysOfWeek"})
_SECRETS = frozenset({"AzureKeyVaultSecretReference", "SecureString"})
_NEVER_COMPUTED = frozenset({"Activity", "ActivityDependency", "SwitchCase"})
# An expression of the service or of ARM, or a token that a deployment replaces.
_COMPUTED = re.compile(r"^@|@\{|^\[\w+\(|[$#]\{|\$\(")
_SCALARS = {
    "text": ("text", re.compile("")),
    "number": ("a number", re.compile(r"\s*([-+]?\d+(\.\d+)?\s*)?$")),
    "boolean": ("true or false", re.compile(r"\s*((true|false|0|1)\s*)?$", re.IGNORECASE)),
}
_PLAIN: dict[str, Container[type]] = {
    "text": {str},
    "number": {int},
    "boolean": {bool},
    "any": {str, int, float, bool, list, dict},
}
# Nothing else in a factory's file is published.
_FACTORY = {"globalparameters": Member("globalParameters", "{GlobalParameterSpecification")}
_CREDENTIAL = re.compile(r"password|secret|token|key$|connectionString|sasUri|credential", re.IGNORECASE)
_CONNECTIONS = (Kind.LINKED_SERVICE, Kind.DATASET, Kind.INTEGRATION_RUNTIME, Kind.CREDENTIAL)
_WORDS = {str: "text", int: "a number", float: "a number", bool: "a boolean", list: "an array", dict: "an object"}


def departures(item: FactoryObject) -> list[Departure]:
    """No message quotes a value, but for the name of a type or of an enumeration's value."""
    return [each for each in _walked(item) if isinstance(each, Departure)]


def other_spellings(item: FactoryObject) -> list[Spellings]:
    """The known properties that are in another letter case than the specification's, innermost first."""
    return [each for each in _walked(item) if isinstance(each, Spellings)]


@once_per_object
def _walked(item: FactoryObject) -> list[Departure | Spellings]:
    walk = _Walk(item)
    walk.model(item.properties, _MODELS[item.id.kind], ())
    return [*walk.found, *walk.spellings]


class _Slot(NamedTuple):
    name: str
    key: str
    kind: str
    plain: Container[type]
    """The types of value that fit it whatever they hold."""
    is_model: bool


class _Model(NamedTuple):
    members: Mapping[str, Member]
    required: tuple[str, ...]
    """By lower-case name, as `members` are."""
    discriminator: str
    slots: Mapping[str, _Slot]
    """By lower-case name, and by the usual spelling too."""


@cache
def _model(name: str) -> _Model:
    members = _FACTORY if name == "Factory" else factory_types.members(name)
    # The specification names one kind of secret in many places where Studio writes the other.
    members = {
        key: each._replace(kind="SecretBase") if each.kind in _SECRETS else each for key, each in members.items()
    }
    required = (
        key
        for key, each in members.items()
        if (each.required or each.name in _REQUIRED.get(name, ())) and each.name not in _OPTIONAL.get(name, ())
    )
    discriminator = "" if name == "Factory" else factory_types.discriminator(name)
    slots = {}
    for key, each in members.items():
        is_model = each.kind != "any" and _is_model(each.kind)
        slots[key] = slots[each.name] = _Slot(each.name, key, each.kind, _PLAIN.get(each.kind, ()), is_model)
    return _Model(members, tuple(required), discriminator, slots)


@cache
def _subtypes(model: str) -> dict[str, str]:
    return {tag.lower(): name for tag, name in factory_types.subtypes(model).items()}


@cache
def _values(kind: str) -> dict[str, str]:
    return {each.lower(): each for each in (*factory_types.values(kind), *_MORE_VALUES.get(kind, ()))}


@cache
def _is_model(kind: str) -> bool:
    return kind not in _SCALARS and kind[0] not in "[{" and not _values(kind)


@lru_cache(maxsize=1024)
def _near(key: str, model: str) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(key.lower(), _model(model).members, cutoff=0.8)


def _is_computed(value: Json) -> bool:
    if type(value) is dict:
        return "type" in value and str(value["type"]).lower() == "expression"
    return type(value) is str and _COMPUTED.search(value) is not None


def _quoted(value: str) -> str:
    """Whole or not at all, since a secret that is cut short would escape masking."""
    return repr(value) if len(value) <= 60 else "(a long text)"


def _place(path: JsonPath) -> str:
    """The end of a path, from its last name on."""
    start = max(index for index, step in enumerate(path) if isinstance(step, str))
    return f"`{str(path[start])[:60]}{''.join(f'[{step}]' for step in path[start + 1 :])}`"


class _Walk:
    def __init__(self, item: FactoryObject) -> None:
        self.found: list[Departure] = []
        self.spellings: list[Spellings] = []
        self._item = item

    def _settled(self, path: JsonPath) -> bool:
        """A connector's own settings differ between its versions, and the specification has only one of them."""
        return self._item.id.kind not in _CONNECTIONS or path[0] != "typeProperties" or "location" in path

    def _as_studio_has_it(self, path: JsonPath) -> bool:
        """One version of a connector has `userName`, and the next `username`."""
        return path[-1] == "dataflow" or (not self._settled(path) and len(path) > 1 and str(path[-1])[0].islower())

    def value(self, value: Json, kind: str, path: JsonPath) -> None:
        if kind == "any":
            return
        if type(value) is dict and _is_model(kind) and not ("type" in value and _is_computed(value)):
            self.model(value, kind, path)
        elif kind in _SCALARS:
            self._scalar(value, kind, path)
        elif kind[0] == "[" and type(value) is list:
            for index, each in enumerate(value):
                self.value(each, kind[1:], (*path, index))
        elif kind != "Expression" and kind.lstrip("[") not in _NEVER_COMPUTED and _is_computed(value):
            return
        elif kind[0] == "{" and type(value) is dict:
            for name, each in value.items():
                self.value(each, kind[1:], (*path, name))
        elif kind == "{any" and type(value) is str and str(path[-1]).lower().endswith("headers"):
            return  # Earlier specifications had these as text.
        elif kind[0] in "[{":
            self._wrong(Fault.STRUCTURE, value, "an array" if kind[0] == "[" else "an object", path)
        elif _values(kind):
            self._enumerated(value, kind, path)
        elif type(value) is dict:
            self.model(value, kind, path)
        elif not (type(value) is str and (kind == "SecretBase" or (kind == "Expression" and _is_computed(value)))):
            example = [_model(kind).members[key].name for key in _model(kind).required]
            self._wrong(Fault.STRUCTURE, value, "an object" + (f" with {_listed(example)}" if example else ""), path)

    def _wrong(self, fault: Fault, value: Json, wanted: str, path: JsonPath) -> None:
        if value == "" and isinstance(path[-1], str) and not _ESSENTIAL.fullmatch(path[-1]):
            return  # Studio leaves an empty string where a field was cleared.
        message = f"{_place(path)} is {_WORDS.get(type(value), 'null')}, where Data Factory takes {wanted}."
        self.found.append(Departure(fault, path, message, len(path) == 1 or self._settled(path)))

    def _scalar(self, value: Json, kind: str, path: JsonPath) -> None:
        wanted, pattern = _SCALARS[kind]
        if isinstance(value, str):
            fits = bool(pattern.match(value)) or _is_computed(value)
        elif type(value) is dict:
            fits = "type" in value and path[-1] not in ("name", "activity")  # An expression, or a secret.
        else:
            fits = value is not None and type(value) is not list and not (type(value) is bool and kind == "number")
        if not fits:
            self._wrong(Fault.SCALAR, value, wanted, path)

    def _enumerated(self, value: Json, kind: str, path: JsonPath) -> None:
        known = _values(kind)
        if not isinstance(value, str):
            self._wrong(Fault.SCALAR, value, "text", path)
        elif value.lower() not in known and (value or path[-1] == "type" or kind in _CLOSED):
            choices = ", ".join(each for each in known.values() if each != "NotSpecified")
            message = f"{_place(path)} is {_quoted(value)}, which is not one of: {choices}."
            self.found.append(Departure(Fault.UNKNOWN, path, message, kind in _CLOSED))

    def model(self, body: JsonObject, name: str, path: JsonPath) -> None:
        judged, whole = name, True
        members, required, discriminator, slots = _model(name)
        if discriminator:
            judged, whole = self._subtype(body, name, path)
            members, required, _, slots = _model(judged)
        present, unknown, miscased = set(), [], {}
        for key, value in body.items():
            if value is None:
                continue
            if slot := slots.get(key) or slots.get(key.lower()):
                usual, lowered, kind, plain, is_model = slot
                if key != usual and usual not in body and not self._as_studio_has_it((*path, key)):
                    miscased[key] = usual
                if lowered in present:
                    self._twice((*path, key))
                present.add(lowered)
                # Most values need no look, and this is the walk's inner loop.
                if is_model and type(value) is dict and "type" not in value:
                    self.model(value, kind, (*path, key))
                elif type(value) not in plain:
                    self.value(value, kind, (*path, key))
                elif type(value) is dict and self._item.id.kind is Kind.LINKED_SERVICE:
                    self._untyped_secret(value, (*path, key))
            elif whole and value not in ("", [], {}):
                unknown.append(key)
        if miscased and len({*miscased.values()}) == len(miscased):  # Of two spellings, neither may be lost.
            self.spellings.append(Spellings(path, miscased))
        for key in unknown:
            if meant := next((each for each in _near(key, judged) if each not in present), None):
                present.add(meant)
                certain = meant in required or bool(_ESSENTIAL.fullmatch(members[meant].name))
                message = f"It has {_place((key,))}, which Data Factory ignores, and no `{members[meant].name}`."
                self.found.append(Departure(Fault.MISSPELT, (*path, key), message, certain))
        for key in required:
            if key not in present:
                self._missing(members[key], path)

    def _untyped_secret(self, value: JsonObject, path: JsonPath) -> None:
        """The specification lets a setting such as `connectionString` hold anything, so only the spelling is noted."""
        if str(at(value, "type")).lower() in _subtypes("SecretBase"):
            inner = _Walk(self._item)
            inner.model(value, "SecretBase", path)
            self.spellings += inner.spellings

    def _twice(self, path: JsonPath) -> None:
        message = f"{_place(path)} is there twice, in different letter case, and only one can count. Keep one."
        self.found.append(Departure(Fault.MISSPELT, path, message, certain=False))

    def _subtype(self, body: JsonObject, name: str, path: JsonPath) -> tuple[str, bool]:
        """The model to hold a body against, and whether that describes all of it."""
        key = spelling(body, _model(name).discriminator)
        tag = body.get(key)
        if not isinstance(tag, str):
            return name, tag is None
        if name == "Activity" and is_deactivated(body):  # The service does not validate its settings.
            return name, False
        if subtype := _subtypes(name).get(tag.lower()):
            return subtype, True
        if tag.lower() not in _MORE_TYPES and not _is_computed(tag):
            hint = did_you_mean(tag[:60], factory_types.subtypes(name))
            message = f"{_quoted(tag)} is no known type of {name}, so its settings are not checked. {hint}"
            self.found.append(Departure(Fault.UNKNOWN, (*path, key), message.strip(), certain=False))
        return name, False

    def _missing(self, member: Member, holder: JsonPath) -> None:
        path = (*holder, member.name)
        if member.name == "typeProperties" and not factory_types.discriminator(member.kind):
            self.model({}, member.kind, path)  # It matters only if something in it does.
        elif member.kind != "SecretBase" and not _CREDENTIAL.search(member.name):  # Git holds no credentials.
            self.found.append(Departure(Fault.MISSING, path, f"It has no `{member.name}`.", self._settled(path)))


def _listed(names: list[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)
