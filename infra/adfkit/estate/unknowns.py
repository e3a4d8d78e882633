"""Evaluate a template around the values that only a deployment has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from adfkit.content.export.template import Template, TemplateError, Thunk
from adfkit.content.model import Json, JsonObject
from adfkit.content.shapes import as_list, as_object
from adfkit.content.stage.tokens import is_stand_in, stand_in
from adfkit.errors import InputError
from adfkit.rules.resources import Undecided, Unknown, known, leaves
from adfkit.settings.names import guid

MOST_COPIES = 800  # ARM's own limit.
_MOST_STEPS = 1_000_000
_LONGEST_EXPRESSION = 10_000
_BUILD_TEXT = {"concat", "format", "tolower"}
# These move values about without reading them, so an unknown inside an argument does not spoil the result.
_CARRY = {"array", "concat", "contains", "empty", "filter", "first", "flatten", "items", "last", "length"}
_CARRY |= {"map", "objectkeys", "reduce", "shallowmerge", "skip", "take", "toobject", "tryget", "union"}


@dataclass(frozen=True, slots=True)
class Symbol(Unknown):
    """An unknown value that can be recognised again, so that two ids built from one parameter are the same id."""

    text: str = field(default="", repr=False)
    """The value, with a stand-in for each unknown part."""


def text_of(value: Json) -> str:
    if isinstance(value, Unknown):
        return value.text if isinstance(value, Symbol) else stand_in("parameter", "unknown")
    return str(value)


def steps(name: Json) -> list[Json]:
    """The names in `parent/child`, of which some may be known although the whole is not."""
    if isinstance(name, Symbol):
        return [
            replace(name, text=each) if is_stand_in(each) or each == name.text else each
            for each in name.text.split("/")
        ]
    return list(name.split("/")) if isinstance(name, str) else [name]


@dataclass(slots=True)
class Evaluation:
    """What a template and its modules share."""

    blank: Unknown
    """What is true of every value that cannot be evaluated."""
    steps: Iterator[int] = field(default_factory=count)
    missing: dict[str, None] = field(default_factory=dict)
    """The parameters that were needed and have no value."""
    secrets: set[str] = field(default_factory=set)

    def step(self) -> None:
        if next(self.steps) > _MOST_STEPS:
            raise InputError(f"The template's loops give more than the limit of {_MOST_STEPS:,} values. Split it.")

    def unknown(self, function: str, *arguments: Json, text: str = "") -> Symbol:
        """The result of a call that cannot be evaluated."""
        parts = list(leaves(list(arguments)))
        causes = [each for each in parts if isinstance(each, Unknown)] or [self.blank]
        written = " ".join(each.expression if isinstance(each, Unknown) else str(each) for each in parts)
        return Symbol(
            sources=frozenset().union(*(each.sources for each in causes)),
            later=any(each.later for each in causes),
            expression=f"{function}({written[:_LONGEST_EXPRESSION]})",
            secret=any(each.secret for each in causes),
            text=text or stand_in("parameter", function + guid(function, *map(text_of, parts))[:8]),
        )


class PartialTemplate(Template):
    """It gives an `Unknown` where a `Template` fails, and expands `copy` loops.

    The `functions` that it is given take unknown arguments too.
    """

    def __init__(
        self,
        document: JsonObject,
        arguments: Mapping[str, Json],
        functions: Mapping[str, Callable[..., Json]],
        evaluation: Evaluation,
    ) -> None:
        self._evaluation = evaluation
        self._tolerant = {name.lower() for name in functions} | {"createarray", "createobject", "coalesce"}
        self._indices: Mapping[str, Json] = {}
        variables = dict(as_object(document.get("variables")))
        for loop in _loops(variables):
            variables[str(loop["name"])] = _Loop(loop)
        own = {"copyIndex": self._copy_index, "createObject": _create_object}
        super().__init__(document | {"variables": variables}, arguments, own | dict(functions), self._no_value)

    def _no_value(self, name: str) -> Symbol:
        self._evaluation.missing[name] = None
        return self._evaluation.unknown("parameters", name, text=stand_in("parameter", name))

    @contextmanager
    def at(self, indices: Mapping[str, Json]) -> Iterator[None]:
        """Evaluate within one round of some loops, by their names in lower case. A resource's own is also ""."""
        outer, self._indices = self._indices, indices
        try:
            yield
        finally:
            self._indices = outer

    def _copy_index(self, *given: Json) -> Json:
        index = self._indices[next((each.lower() for each in given if isinstance(each, str)), "")]
        return known(index, "index") + sum(each for each in given if isinstance(each, int))

    def evaluate(self, value: Json) -> Json:
        try:
            return super().evaluate(value)
        except TemplateError:
            return self._evaluation.unknown("expression")

    def _evaluate(self, value: Json) -> Json:
        self._evaluation.step()
        if isinstance(value, _Loop):
            return self._repeat(value.loop)
        if loops := _loops(value):
            rest = {key: each for key, each in value.items() if key != "copy"}
            return self._evaluate(rest | {str(loop["name"]): _Loop(loop) for loop in loops})
        try:
            return super()._evaluate(value)
        except TemplateError:
            return self._evaluation.unknown("expression", value)

    def _key(self, key: str) -> str:
        return text_of(self._evaluate(key)) if key.startswith("[") and "(" in key else super()._key(key)

    def _repeat(self, loop: JsonObject) -> Json:
        rounds = self._evaluate(loop["count"])
        if not isinstance(rounds, int):
            return self._evaluation.unknown("copy", rounds, loop["input"])
        items = []
        for index in range(min(rounds, MOST_COPIES)):
            with self.at({**self._indices, str(loop["name"]).lower(): index}):
                items.append(self._evaluate(loop["input"]))
        return items

    def _call(self, name: str, arguments: list[Thunk]) -> Json:
        self._evaluation.step()
        if name.lower() == "if" and len(arguments) == 3:
            if isinstance(test := arguments[0](), Unknown):
                return self._either(test, arguments[1](), arguments[2]())
            return arguments[1 if test else 2]()
        return super()._call(name, arguments)

    def _either(self, test: Unknown, *branches: Json) -> Json:
        return self._evaluation.unknown("if", test, *branches)

    def _apply(self, name: str, values: list[Json]) -> Json:
        function = name.lower()
        read = values if function in _CARRY else leaves(values)
        if function == "contains" and values and isinstance(values[0], list):
            read = leaves(values)
        try:
            if function in self._tolerant or not any(isinstance(each, Unknown) for each in read):
                return super()._apply(name, values)
            if function in ("and", "or") and any(each is (function == "or") for each in values):
                return function == "or"
            if function == "split" and values[1:] == ["/"] and text_of(values[0]).startswith("/subscriptions/"):
                return steps(values[0])  # No name in an id holds a slash.
            if function in _BUILD_TEXT and not any(isinstance(each, list | dict) for each in values):
                return self._evaluation.unknown(name, *values, text=super()._apply(name, [*map(text_of, values)]))
        except Undecided as undecided:
            return self._evaluation.unknown(name, undecided.value)
        except TemplateError:
            pass
        return self._evaluation.unknown(name, *values)

    def _member(self, value: Json, key: Json) -> Json:
        if isinstance(value, Unknown):
            return replace(self._evaluation.unknown("member", value, key), expression=value.expression)
        try:
            return super()._member(value, key)
        except TemplateError:
            return self._evaluation.unknown("member", key)

    def _bind(self, names: list[Json], body: Thunk, *values: Json) -> Json:
        # A filter would take an unknown answer for "yes", so a lambda's whole result must be known.
        return known(super()._bind(names, body, *values), "a lambda's result")


@dataclass(frozen=True, slots=True)
class _Loop:
    loop: JsonObject


def _loops(node: Json) -> list[JsonObject]:
    loops = map(as_object, as_list(as_object(node).get("copy")))
    return [each for each in loops if each.keys() >= {"name", "count", "input"}]


def _create_object(*pairs: Json) -> JsonObject:
    return dict(zip(map(text_of, pairs[::2]), pairs[1::2], strict=True))
