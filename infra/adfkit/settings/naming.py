"""Settings that name a stack's resources by a company's pattern."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WithJsonSchema, field_validator

from adfkit.errors import did_you_mean
from adfkit.settings.base import Conflicts, Settings
from adfkit.settings.fields import Label, Matching, Region
from adfkit.settings.names import KINDS, PLACEHOLDERS, SCHEMES, Convention, Named, Names, refusal

_FALLBACKS = (
    "{kind}-{workload}-{environment}-{hash}",
    "{kind}{workload}{environment}{hash}",
    "{kind}{environment}{hash}",
    "{kind}{hash}",
)
"""The overrides to suggest, the most readable first."""


def _pattern(text: str) -> str:
    choices = ", ".join(f"{{{each}}}" for each in PLACEHOLDERS)
    for word in re.findall(r"\{([^{}]*)\}", text):
        if word not in PLACEHOLDERS:
            raise ValueError(f"{did_you_mean(word, PLACEHOLDERS)} The placeholders are {choices}.".lstrip())
    if not re.fullmatch(r"(?:[A-Za-z0-9._-]|\{[a-z]+\})+", text):
        raise ValueError(f"Use letters, digits, - _ . and the placeholders {choices}.")
    return text


def _kind(text: str) -> str:
    if text not in KINDS:
        meant = [repr(kind) for kind in KINDS if SCHEMES[kind].prefix == text]
        hint = f"Did you mean {' or '.join(meant)}?" if meant else did_you_mean(text, KINDS)
        raise ValueError(f"{hint} Use one of {', '.join(KINDS)}.".lstrip())
    return text


Pattern: TypeAlias = Annotated[str, Field(max_length=200), AfterValidator(_pattern)]
Kind: TypeAlias = Annotated[str, AfterValidator(_kind), WithJsonSchema({"type": "string", "enum": [*KINDS]})]
Code: TypeAlias = Annotated[str, Matching(r"[A-Za-z0-9]{1,32}", "up to 32 letters and digits")]


class NamingSettings(Settings):
    pattern: Pattern
    """In quotes, with any of {kind}, {workload}, {part}, {environment}, {region}, {instance} and {hash}."""
    overrides: dict[Kind, Pattern] = Field(default_factory=dict)
    """Another pattern for one kind of resource, such as `vault`."""
    environments: dict[Annotated[Label, AfterValidator(str.lower)], Code] = Field(default_factory=dict)
    """Short codes for {environment}, as in `prod: prd`."""
    regions: dict[Region, Code] = Field(default_factory=dict)
    """Short codes for {region}, as in `uksouth: uks`."""
    replace: list[Kind] = Field(default_factory=list)
    """The kinds of deployed resource that may be replaced to get their new names. Remove it after the update."""

    @field_validator("environments", "regions", mode="wrap")
    @classmethod
    def _one_code_each(cls, given: Any, read: ValidatorFunctionWrapHandler) -> Any:
        """Reading gives each key one spelling, so of two the last would win."""
        codes, first = read(given), dict[str, tuple[str, str]]()
        for spelling, value in given.items():
            ((name, code),) = read({spelling: value}).items()
            other, its_code = first.setdefault(name, (spelling, code))
            if code != its_code:
                raise ValueError(
                    f"{other!r} and {spelling!r} are the same, and have different codes. Keep one spelling, "
                    "also in any file that this one extends."
                )
        return codes

    @property
    def convention(self) -> Convention:
        return Convention(self.pattern, self.overrides, self.environments, self.regions, self.replace)

    def problems(self, names: Names, resources: Iterable[Named]) -> Conflicts:
        """The first name of each kind that Azure would refuse, with an override that cures the whole kind."""
        by_kind: dict[str, list[Named]] = {}
        for each in resources:
            by_kind.setdefault(each.kind, []).append(each)
        for kind, members in by_kind.items():
            if fault := _fault(names, members):
                cures = (each for each in _FALLBACKS if not _fault(names.overriding(kind, each), members))
                if cure := next(cures, None):
                    fix = f'Under naming.overrides, set a pattern such as {kind}: "{cure}".'
                else:
                    fix = "No pattern is short enough. Shorten the factory's key, or the runtime's or identity's name."
                yield ("overrides", kind) if kind in self.overrides else ("pattern",), f"{fault} {fix}"


def _fault(names: Names, members: list[Named]) -> str:
    first: dict[str, Named] = {}
    for each in members:
        name = names.spell(each)
        if reason := refusal(each.kind, name):
            return reason
        if (other := first.setdefault(name.lower(), each)) is not each:
            return f"Two resources would be called {name!r}: the {other.label} and the {each.label}."
    return ""
