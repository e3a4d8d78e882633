"""What infrastructure rules read: resources in ARM's shape, and the estate that relates them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from adfkit.common.lookup import at
from adfkit.content.model import Json, JsonObject
from adfkit.facts.resource_ids import split_id, subscription_of
from adfkit.facts.resource_types import CONTENT, GROUP
from adfkit.rules.coverage import Coverage, NotReadError
from adfkit.rules.model import Hit, Level, Options, Rule

if TYPE_CHECKING:
    from adfkit.analysis.factory import FactoryView
    from adfkit.stack.release import Release


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands in a body for a value that cannot be read."""

    sources: frozenset[str] = frozenset()
    """The `origin` of each resource that the value is computed from."""
    later: bool = True
    """It is known by the time of the write. An expression that only ARM can evaluate never is."""
    expression: str = field(default="", repr=False)
    """That expression."""
    secret: bool = False
    """Pulumi keeps it as a secret."""


class Undecided(Exception):
    """A rule needed an unknown value. `hits` reports that, so that the rule cannot pass in silence."""

    def __init__(self, value: Unknown, what: str) -> None:
        super().__init__(what)
        self.value = value


ResourceLink: TypeAlias = str | Unknown | None
"""How one resource names another: by an id, which may lack its subscription and group."""


def known(value: Json, what: str) -> Json:
    if isinstance(value, Unknown):
        raise Undecided(value, what)
    return value


def peek(node: Json, path: str) -> Json:
    """The value at a dotted path, None, or the Unknown met on the way. As in ARM, keys ignore letter case."""
    return at(node, path, opaque=(Unknown,))


def get(node: Json, path: str) -> Json:
    """As `peek`, but an unknown value leaves the rule undecided."""
    return known(peek(node, path), path)


def word(node: Json, path: str) -> str:
    """A scalar as lower-case text, or "". ARM reads `Disabled` and `disabled`, and `true` and "true", alike."""
    value = get(node, path)
    return "" if value is None else str(value).strip().lower()


def number(node: Json, path: str) -> float:
    """A number, also when it is written as text, or 0."""
    try:
        return float(word(node, path))
    except ValueError:
        return 0


def items(node: Json, path: str) -> list[Json]:
    """An array, or an empty one."""
    value = get(node, path)
    return value if isinstance(value, list) else []


def words(node: Json, path: str) -> list[str]:
    """An array of scalars, in lower case."""
    return [str(known(each, path)).strip().lower() for each in items(node, path)]


def leaves(node: Json) -> Iterator[Json]:
    """Every scalar and unknown value at any depth."""
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from leaves(child)
    else:
        yield node


@dataclass(eq=False)
class Resource:
    """One resource. Any input can be a secret, so a message names it by `label` and quotes nothing of `body`."""

    type: str
    """As ARM spells it: `Microsoft.KeyVault/vaults`."""
    name: str
    """What the program calls it. Azure's name for it is `body["name"]`."""
    body: JsonObject
    id: str = ""
    """As much of it as is known."""
    scope: ResourceLink = None
    """Its parent, or what an extension resource such as a role assignment applies to."""
    origin: str = ""
    """The URN of the Pulumi resource that declares it."""
    needs: frozenset[str] = frozenset()
    """The `origin` of each resource that it depends on. Pulumi tells only once the program has ended."""
    release: Release | None = None
    """For the resource that publishes a factory's content: what it publishes."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """The texts among its inputs that Pulumi keeps as secrets."""
    literals: JsonObject = field(default_factory=dict, repr=False)
    """For a resource of an ARM template: its declaration, with only the values that the template's text decides."""
    estate: Estate = field(init=False, repr=False)

    @property
    def label(self) -> str:
        return f"{self.type}.{self.name}"

    @property
    def content(self) -> FactoryView | None:
        return self.release.view if self.release else None

    @cached_property
    def kind(self) -> str:
        """The type in lower case."""
        return self.type.lower()

    @cached_property
    def address(self) -> tuple[str, str]:
        return split_id(self.id)

    @property
    def properties(self) -> Json:
        return peek(self.body, "properties")

    @property
    def is_published(self) -> bool:
        """Whether it comes from a file of a factory's source, which the content rules judge too."""
        return any(each.origin == self.origin for each in self.estate.known_of_type(CONTENT))

    def is_at(self, link: ResourceLink) -> bool:
        """Whether `link` names this resource. An unknown link does if it is computed from it."""
        if isinstance(link, Unknown):
            if not link.sources:
                raise Undecided(link, "the id of a related resource")
            return self.origin in link.sources
        if not isinstance(link, str) or not self.id or self._is_elsewhere(link):
            return False
        (group, path), (own_group, own_path) = split_id(link), self.address
        return path == own_path and (group == own_group or (bool(path) and not (group and own_group)))

    def is_within(self, link: ResourceLink) -> bool:
        """Whether `link` names this resource, a parent of it, its group or a whole subscription."""
        if isinstance(link, Unknown):
            return self.is_at(link) or any(
                group.is_at(link) and self.is_within(group.id or None) for group in self.estate.of_type(GROUP)
            )
        if not isinstance(link, str) or self._is_elsewhere(link):
            return False
        (group, path), (own_group, own_path) = split_id(link), self.address
        in_group = group == own_group or not (group and own_group)
        above = not path or path.startswith("microsoft.management/") or f"{own_path}/".startswith(f"{path}/")
        return in_group and above

    def _is_elsewhere(self, link: str) -> bool:
        """Whether it is in another subscription. Only a live estate's ids are sure to name the real one."""
        link = link.lower()
        return (
            self.estate.live
            and link.startswith("/subscriptions/")
            and subscription_of(link) != subscription_of(self.id.lower())
        )

    def attached(self, type_: str) -> list[Resource]:
        """The resources of a type whose parent or scope this is."""
        return [other for other in self.estate.of_type(type_, at=self.id) if self.is_at(other.scope)]


class Estate:
    """The resources of one stack or live factory. Rules judge `resources`, and may also look at those in `context`."""

    def __init__(
        self,
        resources: Iterable[Resource],
        environment: str,
        *,
        context: Iterable[Resource] = (),
        complete: bool = True,
        coverage: Coverage | None = None,
    ) -> None:
        self.resources = list(resources)
        self.environment = environment
        self.complete = complete
        """False while a program is still declaring resources: what is missing may yet come."""
        self.coverage = coverage
        """For an estate that was read from Azure."""
        self._by_type: dict[str, list[Resource]] = defaultdict(list)
        self.everything = list(dict.fromkeys([*context, *self.resources]))
        for resource in self.everything:
            resource.estate = self
            self._by_type[resource.kind].append(resource)

    @property
    def development(self) -> bool:
        return self.environment.lower() == "dev"

    @property
    def live(self) -> bool:
        return self.coverage is not None

    @property
    def extent(self) -> str:
        """Where a message says that something was looked for."""
        return "in Azure" if self.live else "in this stack"

    def __iter__(self) -> Iterator[Resource]:
        return iter(self.resources)

    def __len__(self) -> int:
        return len(self.resources)

    def of_type(self, *types: str, at: str = "") -> list[Resource]:
        """If some could not be read, the rule is not judged. With the id `at`, only that resource's must be whole."""
        if self.coverage:
            self.coverage.require(types, at)
        return self.known_of_type(*types)

    def named(self, type_: str, name: str) -> Resource | None:
        """The one that Azure knows by this name, which is in lower case."""
        found = next((each for each in self.known_of_type(type_) if str(each.body.get("name")).lower() == name), None)
        if self.coverage and not found:
            self.coverage.require((type_,), name)
        return found

    def known_of_type(self, *types: str) -> list[Resource]:
        """Without the promise that there are no others."""
        return [resource for each in types for resource in self._by_type.get(each.lower(), ())]

    def find(self, link: ResourceLink, *types: str) -> list[Resource]:
        """The resources of these types that `link` names."""
        return [resource for resource in self.of_type(*types) if resource.is_at(link)]


def hits(rule: Rule, resource: Resource, options: Options) -> Iterator[Hit]:
    """Run a rule on a resource. A value that it needs and cannot have is a hit too."""
    if resource.estate.coverage:
        resource.estate.coverage.judging = rule.name
    try:
        left_out = resource.release.left_out if resource.release else ()
        yield from (hit for hit in rule.check(resource, options) or () if hit.object not in left_out)
    except NotReadError:
        return  # The estate's coverage has recorded it.
    except Undecided as undecided:
        if undecided.value.later:
            message = f"Not judged yet: {undecided} is not known before the update."
            yield Hit(message, level=Level.WARNING, detail="undecided", undecided=True)
        else:
            yield Hit(f"Cannot be judged: {undecided} is known only to Azure. Give it as a plain value.")
