"""The settings that place and name everything in a stack."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from adfkit.settings.base import Conflicts, Settings
from adfkit.settings.fields import Label, Matching, Region
from adfkit.settings.layers import Key
from adfkit.settings.names import KINDS, LONE_FACTORY, NO_SUBSCRIPTION, Named, Names, Owner
from adfkit.settings.naming import NamingSettings

MAX_TAGS = 50


def _tag_value(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else value


Tags: TypeAlias = dict[
    Annotated[str, Matching(r"[^<>%&\\?/]{1,512}", "up to 512 characters, with none of < > % & \\ ? /")],
    Annotated[str, Field(max_length=256), BeforeValidator(_tag_value)],
]


class PlaceSettings(Settings):
    STAND_INS: ClassVar[Mapping[str, str]] = {"workload": "stand-in", "region": "westus3"}

    workload: Label
    """What the stack is for, such as `sales`. Part of every name."""
    environment: Annotated[Label, AfterValidator(str.lower)]
    """Part of every name. A stack file defaults to the stack's name. Only `dev` may use git, and only `dev` is
    unprotected by default."""
    region: Region
    """Such as `UK South` or `uksouth`."""
    instance: Label | None = None
    """Distinguishes two stacks that have the same workload, environment and region in one subscription."""
    resource_group: (
        Annotated[str, Matching(r"[\w().-]{0,89}[\w()-]", "up to 90 letters, digits and _ ( ) . -, with no final dot")]
        | None
    ) = None
    """The name of an existing resource group. Without it, the stack creates one."""
    naming: NamingSettings | None = None
    """Name every resource by a pattern. Without it, a name is the kind, workload, environment and a hash."""
    tags: Tags = Field(default={}, max_length=MAX_TAGS)
    """Tags for every resource."""
    protect: bool | None = None
    """Whether Pulumi refuses to delete the group, factories and vaults. By default it does outside `dev`."""

    @property
    def is_dev(self) -> bool:
        return self.environment == "dev"

    @property
    def protected(self) -> bool:
        return not self.is_dev if self.protect is None else self.protect

    def names(self, subscription_id: str = NO_SUBSCRIPTION) -> Names:
        instance, group = self.instance or "", self.resource_group or ""
        names = Names(self.workload, self.environment, self.region, subscription_id, instance, group)
        if self.naming is None:
            return names
        names = replace(names, convention=self.naming.convention)
        return replace(names, owners=self._owners(names))

    def named_resources(self, names: Names) -> Iterable[Named]:
        """What `naming` names. Without a stack's settings that is unknown, so one of each kind stands for it."""
        return map(names.named, KINDS)

    def given_names(self, names: Names) -> dict[Named, str]:
        """The names that a setting gives in place of the pattern."""
        return {names.named("resourceGroup"): self.resource_group} if self.resource_group else {}

    def _owners(self, names: Names) -> dict[str, Owner]:
        lone = (Named(kind, (LONE_FACTORY,), self.region) for kind in ("factory", "vault"))
        return {names.spell(each).lower(): Owner(LONE_FACTORY, self.region) for each in lone}

    def conflicts(self) -> Conflicts:
        yield from repeated((("tags", name), name) for name in self.tags)


def repeated(entries: Iterable[tuple[Key, str]], what: str = "name") -> Conflicts:
    """A conflict for each entry whose value an earlier one has, in any letter case."""
    first: dict[str, Key] = {}
    for key, value in entries:
        if (other := first.setdefault(value.lower(), key)) != key:
            yield key, f"{'.'.join(map(str, other))} has the same {what}, in some letter case. Keep one of them."
