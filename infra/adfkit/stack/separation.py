"""Find where a release outside dev crosses into another environment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from adfkit.analysis.addresses import RESOURCE, WEB, Address, environments_at, environments_in, family
from adfkit.analysis.environment_values import EnvironmentValue
from adfkit.content.edits import value_at
from adfkit.content.model import Content, Json, JsonPath, ObjectId
from adfkit.content.references import references
from adfkit.content.secrets import mask_text
from adfkit.content.stage.overrides import each_stage
from adfkit.content.stage.paths import path_text
from adfkit.content.stage.rows import stage_name
from adfkit.errors import Problem
from adfkit.facts.clouds import cloud_of
from adfkit.facts.resource_ids import name_in
from adfkit.stack.environments import CATALOG, DEV, SECRET, Reach, other_environments, other_stacks, unreadable_stacks
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.settings.factory import FactorySettings
    from adfkit.settings.stack import StackSettings


@dataclass(frozen=True, slots=True)
class Crossing:
    message: str
    source: Problem
    """The advice, and the row or stack file at fault if it is not the object's own file."""
    object: ObjectId | None = None
    path: JsonPath = ()
    certain: bool = True
    """False for a store that is shared and only read, and for a stack that could not be compared."""
    detail: str = ""


def crossings(release: Release) -> Iterator[Crossing]:
    """One at most for each value."""
    if not release.environment or family(release.environment) == DEV:
        return
    border = _Border(Reach(release.environment, release))
    for value in border.own.values:
        if found := border.in_parts(value) if border.is_decided(value) else border.crossing(value):
            yield found
    yield from border.emptied()
    yield from border.in_settings()
    yield from _taken_names(release)
    for name, why in unreadable_stacks(release).items():
        message = f"The stack {name} cannot be read, so {release.environment} may share its data unseen. {why.message}"
        yield Crossing(message, replace(why, fix=why.fix or f"Correct the stack {name}."), certain=False, detail=name)


def _taken_names(release: Release) -> Iterator[Crossing]:
    """Azure has one factory or vault of a name, so the second stack would fail half way through its first update."""
    stack, factory = release.stack, release.factory
    if not (stack and factory):
        return
    for other in (each for each in other_stacks(release) if cloud_of(each.region) is cloud_of(stack.region)):
        taken = {name for each in other.factories.values() for name in _global_names(other, each)}
        for kind, name in (each for each in _global_names(stack, factory) if each in taken):
            message = f"The stack {other.name} also has a {kind} called {name!r}, and Azure allows only one."
            fix = f"Put {{environment}} or {{hash}} in the {kind}'s pattern, or give each stack's {kind} its own name."
            yield Crossing(
                message, Problem(message, fix, stack.file_of_name(factory, kind)), detail=f"{kind} {name} {other.name}"
            )


def _global_names(stack: StackSettings, factory: FactorySettings) -> list[tuple[str, str]]:
    """Of the factory and the vault, if the stack creates them."""
    layout = stack.layout(factory)
    both = ("factory", factory, layout.factory_id), ("vault", factory.vault, layout.vault_id)
    return [(kind, name_in(resource_id).lower()) for kind, settings, resource_id in both if not settings.given_id]


class _Border:
    def __init__(self, own: Reach) -> None:
        self.own, self.release, self.stage = own, own.release, own.release.content.stage

    @cached_property
    def others(self) -> list[Reach]:
        return other_environments(self.own)

    @cached_property
    def _names(self) -> list[str]:
        names = [DEV, self.own.environment, *(each.environment for each in self.others)]
        return [*names, *(each for name in names for each in _families(name))]

    @cached_property
    def _other_stages(self) -> list[Content]:
        """This source under each other stage file, whether or not a stack uses that file."""
        root = self.release.content.root
        contents = [*each_stage(self.release.content).values(), *(each.release.content for each in self.others)]
        return [each for each in contents if each.stage and each.root == root]

    def is_decided(self, value: EnvironmentValue) -> bool:
        """A row repeats it, which says that sharing is meant. One that is still unsettled has a finding of its own."""
        if not self.stage:
            return False
        if (value.object, value.path) in self.stage.unsettled:
            return True
        if value.addresses and value.addresses[0].noun == SECRET:
            store = (*value.path[:-1], "store")
            vaults = (each.target for each in references(self.release.content[value.object]) if each.path == store)
            if any(self.is_decided(each) for vault in vaults for each in self.own.vaults(vault)):
                return True
        if not self.stage.line(value.object, value.path):
            return False
        if _text_in(self.stage.source, value) == value.text:
            return True
        # A row that changes only the options in a connection string still repeats its address.
        return bool(value.addresses) and self._is_as_written(value)

    def _is_as_written(self, value: EnvironmentValue) -> bool:
        before = self._as_written.by_place.get((value.object, value.path))
        return before is not None and before.addresses == value.addresses

    def in_parts(self, value: EnvironmentValue) -> Crossing | None:
        """A row that repeats a server shares the server, and does not speak for a database on it."""
        if not (self.stage and value.parts) or (value.object, value.path) in self.stage.unsettled:
            return None
        for path in value.parts:
            part = replace(value, path=path, text=str(_text_in(self.release.content, replace(value, path=path))))
            if (part.object, path) in self.stage.unsettled or self.release.content.is_unknown(part.object, path):
                return None
            changed = _text_in(self.stage.source, part) != part.text
            if changed or self._overridden(part):
                reasons = [self._written(each, self._is_hidden(part)) for each in value.addresses]
                if message := next(filter(None, reasons), ""):
                    return Crossing(message, self._advice(part), part.object, path)
        return None

    def _is_hidden(self, value: EnvironmentValue) -> bool:
        texts = [value.text, *(str(_text_in(self.release.content, replace(value, path=each))) for each in value.parts)]
        return any(mask_text(each, self.release.content.secrets) != mask_text(each) for each in texts)

    @cached_property
    def _as_written(self) -> Reach:
        assert self.stage
        return Reach(DEV, Release(self.stage.source))

    def crossing(self, value: EnvironmentValue) -> Crossing | None:
        hidden = self._is_hidden(value)
        what = "a value" if hidden or value.text != mask_text(value.text) else repr(value.text)
        reasons = [
            *(self._written(each, hidden) for each in value.addresses),
            *(self._named(environments_at(each, self._names), shown_address(each, hidden)) for each in value.addresses),
            "" if value.addresses else self._named(environments_in(value.text, self._names, joined=True), what),
            self._overridden(value),
        ]
        if message := next(filter(None, reasons), ""):
            return Crossing(message, self._advice(value), value.object, value.path)
        for address in (each for each in value.addresses if each.noun != WEB):
            if sharing := [each.environment for each in self.others if address in each.reached]:
                message = (
                    f"It shares {shown_address(address, hidden)} with {_listed(sharing)}. Nothing here writes to it."
                )
                return Crossing(message, self._advice(value), value.object, value.path, certain=False)
        return None

    def emptied(self) -> Iterator[Crossing]:
        """Deleting the mark from a row that has no suggestion does not settle it."""
        for value in self._as_written.values if self.stage else ():
            if value.object in self.release.selected and _text_in(self.release.content, value) == "":
                fix = "Give it a value. To remove the property, start the path with -."
                source = replace(self._advice(value), fix=fix)
                yield Crossing("Its row is empty, where the source has a value.", source, value.object, value.path)

    def in_settings(self) -> Iterator[Crossing]:
        """What the stack's settings connect to, but for a store that the content names: its row speaks for both."""
        stack, factory = self.release.stack, self.release.factory
        in_content = {(each.noun, each.name) for value in self.own.values for each in value.addresses}
        for address in self.own.granted:
            if (address.noun, address.name) in in_content and address.within != CATALOG:
                continue
            message = self._written(address, False) or self._named(
                environments_at(address, self._names), shown_address(address)
            )
            if message and stack and factory:
                fix = "Correct it in the stack's settings. If sharing is meant, exempt it in the rule settings."
                file = stack.file_of(factory, *_setting_for(factory, address))
                yield Crossing(message, Problem(message, fix, file), detail=address.name)

    def _written(self, address: Address, hidden: bool) -> str:
        sharing = [each for each in self.others if address in each.reached]
        if writers := [each.environment for each in sharing if address in each.written]:
            return f"It reaches {shown_address(address, hidden)}, which is written to from {_listed(writers)}."
        if sharing and address in self.own.written:
            readers = [each.environment for each in sharing]
            return f"It writes to {shown_address(address, hidden)}, which is read from {_listed(readers)}."
        return ""

    def _named(self, named: set[str], what: str) -> str:
        if not named or not named.isdisjoint(_families(self.own.environment)):
            return ""
        return f"In {self.own.environment} it uses {what}, which names {_listed(sorted(named))}."

    def _overridden(self, value: EnvironmentValue) -> str:
        if not value.addresses or (self.stage and self.stage.line(value.object, value.path)):
            return ""
        stages = [
            stage_name(each.stage.file.name)
            for each in self._other_stages
            if each.stage and each.stage.line(value.object, value.path) and _text_in(each, value) != value.text
        ]
        return f"Its address is overridden for {_listed(stages)}, but not for {self.own.environment}." if stages else ""

    def _advice(self, value: EnvironmentValue) -> Problem:
        if self.release.live:
            return Problem(
                "", "Give it this environment's own value. If sharing is meant, exempt it in the rule settings."
            )
        if self.stage and (line := self.stage.line(value.object, value.path)):
            fix = "Give the row this environment's own value. If sharing is meant, exempt it in the rule settings."
            return Problem("", fix, self.stage.file, line)
        path = path_text(self.release.content[value.object].properties, value.path)
        file = self.stage.file.name if self.stage else f"deployment/config-{self.own.environment}.csv"
        missing = "" if self.stage else f"There is no stage file for {self.own.environment}. "
        row = mask_text(f"{value.object.kind},{value.object.name},{path},VALUE", self.release.content.secrets)
        return Problem("", f"{missing}Add the row {row} to {file}. To share on purpose, repeat the value there.")


def _setting_for(factory: FactorySettings, address: Address) -> tuple[str, ...]:
    """The factory's key that names this address, if just its text shows that."""
    written = factory.model_dump(by_alias=True, exclude_unset=True)
    return tuple(key for key, value in written.items() if address.name in str(value).lower())[:1]


def _families(environment: str) -> set[str]:
    """`prod-eu` is a kind of prod, and may use a store that is called so."""
    return {family(environment), *environments_in(environment, (DEV, "test", "prod", "uat", "qa"))}


def _text_in(content: Content, value: EnvironmentValue) -> Json:
    try:
        return value_at(content[value.object].properties, value.path)
    except (LookupError, TypeError):
        return None


def shown_address(address: Address, hidden: bool = False) -> str:
    """Never a URL's path, nor any part of what came from the environment: either can be a secret."""
    if hidden:
        return "a store" if address.noun != WEB else "a web address"
    part = "at" if "/" in address.within else "database"
    database = f", {part} {address.within!r}" if address.within and address.noun not in (WEB, RESOURCE) else ""
    return f"the {address.noun} {address.name!r}{database}"


def _listed(names: list[str]) -> str:
    *rest, last = dict.fromkeys(names)
    return f"{', '.join(rest)} and {last}" if rest else last
