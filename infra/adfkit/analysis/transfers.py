"""Which tables and paths a factory reads and writes, found by following arguments from its triggers and callers."""

from __future__ import annotations

import json
import re
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from adfkit.analysis.data_flows import DataFlow, flow_reference, flow_run_by
from adfkit.analysis.factory import FactoryView
from adfkit.analysis.known import Setting, as_written
from adfkit.analysis.objects import ObjectView
from adfkit.analysis.pipeline import CHOICES, ActivityView, Pipeline
from adfkit.analysis.places import Place, changed_by_sql, dataset_places, end_places, text_of
from adfkit.common.lookup import at
from adfkit.content.model import Content, JsonPath, Kind, ObjectId
from adfkit.content.secrets import MASK, mask, mask_text, scan
from adfkit.content.shapes import as_list, as_object
from adfkit.expressions.values import Unknown, shown

MOST_EACH = 200
"""Sets of arguments for one pipeline, and items of one loop."""
MOST_STEPS = 20_000
"""Activities that are followed again, with other arguments or another item, in the whole factory."""
_LONGEST_ARGUMENT = 200_000  # An argument that is built from itself can double in each call.
_READERS = frozenset({"Copy", "Lookup", "GetMetadata", "Validation"})
_QUOTED = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)")\s*""")


class Transfer(NamedTuple):
    """What one activity does for one set of arguments. A data flow that nothing runs is its own `owner`."""

    owner: ObjectId
    activity: str = ""
    flow: ObjectId | None = None
    reads: tuple[Place, ...] = ()
    writes: tuple[Place, ...] = ()
    deletes: tuple[Place, ...] = ()


@dataclass(eq=False, slots=True)
class Start:
    """A trigger, a data flow that nothing runs, or a pipeline with one set of arguments."""

    owner: ObjectView
    arguments: dict[str, Any] = field(default_factory=dict)
    transfers: dict[Transfer, None] = field(default_factory=dict)
    calls: dict[Start, None] = field(default_factory=dict)


class Transfers:
    """The `known` secrets and all that look like one are masked first, so that no expression can disguise them."""

    def __init__(self, factory: FactoryView, known: frozenset[str], left_out: Container[ObjectId] = ()) -> None:
        self.starts: list[Start] = []
        self.cut_short: set[ObjectId] = set()
        """The pipelines with more arguments or items than were followed. Gaps stand for the rest."""
        self._factory = factory = _without_secrets(factory, known)
        self._by_arguments: dict[tuple[Pipeline, str | None], Start] = {}
        self._counts = Counter[Pipeline]()
        self._pending: deque[tuple[Pipeline, Start]] = deque()
        self._reached: set[ActivityView] = set()
        self._steps = 0
        self._usual = dict(each for group in factory.known.activities.values() for each in group)

        started = self._follow_triggers(each for each in factory.of_kind(Kind.TRIGGER) if each.id not in left_out)
        pipelines = [each for each in factory.pipelines if each.id not in left_out]
        for pipeline in pipelines:
            if pipeline not in started and all(
                each.pipeline.id in left_out for each in factory.calls.callers(pipeline)
            ):
                self._start(pipeline, {})
        self._follow_calls()
        # Other arguments can take a branch that these did not.
        for pipeline in pipelines:
            if missed := [each for each in pipeline.active if each not in self._reached]:
                self.starts.append(start := Start(pipeline))
                for activity in missed:
                    self._record(start, activity, self._settings(start, activity))
        self._follow_calls()
        run = {each.flow for start in self.starts for each in start.transfers}
        for flow in factory.of_kind(Kind.DATAFLOW):
            if isinstance(flow, DataFlow) and flow.ends and flow.id not in run and flow.id not in left_out:
                self.starts.append(Start(flow, transfers={_of_flow(Transfer(flow.id), flow): None}))

    @property
    def all(self) -> list[Transfer]:
        return list(dict.fromkeys(each for start in self.starts for each in start.transfers))

    def _follow_triggers(self, triggers: Iterable[ObjectView]) -> set[Pipeline]:
        started = set()
        for trigger in triggers:
            self.starts.append(start := Start(trigger))
            for entry in as_written(trigger).all("pipelines.* pipeline"):
                target = self._factory.resolve(Kind.PIPELINE, at(entry.value, "pipelineReference"))
                if isinstance(target, Pipeline):
                    started.add(target)
                    start.calls[self._start(target, _arguments(entry.at("parameters")))] = None
        return started

    def _start(self, pipeline: Pipeline, given: dict[str, Any] | None) -> Start:
        """`given` is None when even the names of the arguments are unknown."""
        arguments = {} if given is None else _parameters(pipeline, given)
        key: str | None = json.dumps(shown(arguments))
        if (pipeline, key) not in self._by_arguments and self._counts[pipeline]:
            self._steps += len(pipeline.active)
            if self._counts[pipeline] >= MOST_EACH or self._steps > MOST_STEPS:
                self.cut_short.add(pipeline.id)
                arguments, key = {}, None
        if (pipeline, key) not in self._by_arguments:
            start = self._by_arguments[pipeline, key] = Start(pipeline, arguments)
            self._counts[pipeline] += 1
            self.starts.append(start)
            self._pending.append((pipeline, start))
        return self._by_arguments[pipeline, key]

    def _follow_calls(self) -> None:
        while self._pending:
            pipeline, start = self._pending.popleft()
            self._walk(start, pipeline.blocks[0].activities if pipeline.blocks else [], None)

    def _settings(self, start: Start, activity: ActivityView, item: Any = None) -> Setting:
        if item is None and not activity.pipeline.parameters:
            return self._usual[activity]  # The rules have worked most of these out already.
        return self._factory.known.run(activity, start.arguments, item).settings()

    def _walk(self, start: Start, activities: list[ActivityView], item: Any) -> None:
        for activity in (each for each in activities if not each.inactive):
            self._reached.add(activity)
            settings = self._settings(start, activity, item)
            self._record(start, activity, settings)
            inner = [each for each in activity.descendants if each.parent is activity]
            if activity.type in CHOICES and (branch := _branch_taken(activity, settings)):
                inner = [each for each in inner if each.path[len(activity.path) + 1 :][: len(branch)] == branch]
            for each in self._items(activity, settings) if activity.type == "ForEach" else [item]:
                self._walk(start, inner, each)

    def _items(self, loop: ActivityView, settings: Setting) -> Iterator[Any]:
        """None stands for any item."""
        items = settings.at("items").evaluated
        if not isinstance(items, list):
            yield None
            return
        for number, item in enumerate(items):
            self._steps += len(loop.descendants)
            if number >= MOST_EACH or self._steps > MOST_STEPS:
                self.cut_short.add(loop.pipeline.id)
                yield None
                return
            yield item

    def _record(self, start: Start, activity: ActivityView, settings: Setting) -> None:
        transfer = empty = Transfer(activity.pipeline.id, activity.name)
        if activity.callee:
            start.calls[self._start(activity.callee, _arguments(settings.at("parameters")))] = None
        elif flow := flow_run_by(activity):
            transfer = _of_flow(empty, flow, settings.with_value(flow_reference(activity)[0]))
        elif activity.type == "Delete":
            transfer = empty._replace(deletes=tuple(dataset_places(settings, "input")))
        elif activity.type in _READERS:
            reads = tuple(dataset_places(settings, "input"))
            writes = dict.fromkeys([*dataset_places(settings, "output"), *changed_by_sql(settings, "writes")])
            moves = settings.at("store.deleteFilesAfterCompletion").value is True
            deletes = (*(reads if moves else ()), *changed_by_sql(settings, "deletes"))
            transfer = empty._replace(reads=reads, writes=tuple(writes), deletes=deletes)
        if transfer != empty:
            start.transfers[transfer] = None


def _without_secrets(factory: FactoryView, known: frozenset[str]) -> FactoryView:
    def masked(content: Content) -> list[Any]:
        leaking = (each for each in content.values() if scan(each) or (known and _holds(each.properties, known)))
        return [replace(each, properties=mask(each.properties, known)) for each in leaking]

    ours, owned = masked(factory.content), masked(factory.owned)
    return FactoryView(factory.content.replacing(ours), factory.owned.replacing(owned)) if ours or owned else factory


def _holds(properties: Any, known: frozenset[str]) -> bool:
    text = json.dumps(properties, ensure_ascii=False)
    return mask_text(text, known) != text


def _arguments(block: Setting) -> dict[str, Any] | None:
    if not isinstance(block.value, dict | None):
        return None
    return {name.lower(): each.evaluated for name, each in block.members().items()}


def _parameters(pipeline: Pipeline, given: dict[str, Any]) -> dict[str, Any]:
    """Those with a known value. The rest are gaps under their own names, which say more than a caller's expression."""
    known: dict[str, Any] = {}
    for key, declared in (pipeline.parameters or {}).items():
        value = given.get(key)
        if value is None and declared.default not in ("", [], {}):  # An empty one waits to be filled in by hand.
            value = None if str(declared.default).startswith("@") else declared.default
        if declared.type != "securestring" and value is not None and (not isinstance(value, Unknown) or value.parts):
            value = _decoded(value) if declared.type in ("array", "object") else value
            if len(str(shown(value))) < _LONGEST_ARGUMENT:
                known[declared.name] = value
    return known


def _decoded(value: Any) -> Any:
    """Studio writes a trigger's array or object as text. Its members' names can show more secrets."""
    try:
        return mask(json.loads(value)) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _branch_taken(choice: ActivityView, settings: Setting) -> JsonPath:
    """Where it stands under `typeProperties`. Empty when only a run can tell."""
    if choice.type == "IfCondition":
        condition = settings.at("expression").evaluated
        return ("ifTrueActivities" if condition else "ifFalseActivities",) if isinstance(condition, bool) else ()
    on = settings.at("on").evaluated
    if not isinstance(on, str) or MASK in on:
        return ()
    values = [str(as_object(each).get("value")) for each in as_list(choice.type_properties.get("cases"))]
    return ("cases", values.index(on)) if on in values else ("defaultActivities",)


def _of_flow(transfer: Transfer, flow: DataFlow, reference: Setting | None = None) -> Transfer:
    """`reference` is the one in the activity that runs it."""
    reference = reference or as_written(flow).with_value({})
    given = _arguments(reference.at("parameters")) or {}
    # An argument is code in the data flow's language, in which text is quoted.
    quoted = {name: _QUOTED.fullmatch(text_of(value)) for name, value in given.items()}
    arguments = {name: found[1] or found[2] or "" for name, found in quoted.items() if found}
    verbs: dict[str, dict[Place, None]] = {"reads": {}, "writes": {}, "deletes": {}}
    for end in flow.ends:
        dataset = as_object(end.entry.get("dataset"))
        passed = at(as_object(reference.value.get("datasetParameters")), end.name) or dataset.get("parameters")
        settings = reference.with_value({"dataset": dataset | {"parameters": passed}}).at("dataset")
        if end.dataset or end.service:  # Otherwise it is a flowlet's port, or a cache.
            for verb, places in end_places(end, settings, arguments).items():
                verbs[verb] |= dict.fromkeys(places)
    reads, writes, deletes = map(tuple, verbs.values())
    return transfer._replace(flow=flow.id, reads=reads, writes=writes, deletes=deletes)
