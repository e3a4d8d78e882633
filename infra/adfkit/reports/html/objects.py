"""A factory's objects and activities, as the page's scripts read them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from adfkit.analysis.expressions import unwrap
from adfkit.analysis.objects import Binding, ObjectView, declarations
from adfkit.analysis.pipeline import ActivityView, Pipeline
from adfkit.content.model import DEFAULT_RUNTIME, Json, JsonObject, Kind, ObjectId
from adfkit.content.secrets import MASK, mask
from adfkit.content.shapes import as_list
from adfkit.reports.lineage import Lineage, branches

# A report is passed around, so it shows only these settings: no body, header, script or connection string.
_FACTS = {
    "items": "Items",
    "expression": "Condition",
    "condition": "Condition",
    "on": "Switches on",
    "isSequential": "Sequential",
    "batchCount": "Batch count",
    "waitOnCompletion": "Waits for completion",
    "waitTimeInSeconds": "Seconds",
    "variableName": "Variable",
    "storedProcedureName": "Stored procedure",
    "sqlReaderStoredProcedureName": "Stored procedure",
    "notebookPath": "Notebook",
    "functionName": "Function",
    "method": "Method",
    "url": "Address",
    "baseUrl": "Address",
    "serviceEndpoint": "Address",
    "functionAppUrl": "Address",
    "relativeUrl": "Relative address",
    "server": "Server",
    "host": "Host",
    "database": "Database",
    "schema": "Schema",
    "table": "Table",
    "tableName": "Table",
    "container": "Container",
    "fileSystem": "File system",
    "bucketName": "Bucket",
    "folderPath": "Folder path",
    "fileName": "File",
    "blobPathBeginsWith": "Path begins with",
    "blobPathEndsWith": "Path ends with",
    "authenticationType": "Authentication",
    "privateLinkResourceId": "Target",
    "groupId": "Sub-resource",
    "location": "Region",
    "coreCount": "Cores",
    "timeToLive": "Minutes to live",
    "timeout": "Timeout",
    "retry": "Retries",
    "concurrency": "Concurrency",
    "maxConcurrency": "Concurrency",
}
_BLOCKS = frozenset({"typeProperties", "policy", "location", "source", "computeProperties", "dataFlowProperties"})
_NEVER_SHOWN = re.compile(r"(query|sql|script|body|headers?|conn\w*string)$", re.IGNORECASE)
_QUERY_STRING = re.compile(r"(?<=\?)[\w$%.-]+=.*", re.DOTALL)  # An API's key can have any name there.
_DEEPEST = 20
_HIDDEN = "(not shown)"
_DECLARED = {"parameters": "Parameters", "variables": "Variables", "globalParameters": "Global parameters"}

Numbers = Mapping[ObjectId, int]
"""Each object's place in the document's list, by which the other parts refer to it."""


def objects(lineage: Lineage, numbers: Numbers) -> list[JsonObject]:
    return [
        {"kind": each.kind, "name": each.name} | (_object(view, numbers) if view else _undefined(each))
        for each, view in lineage.objects.items()
    ]


def relative(file: Path, root: Path | None) -> str:
    """A reader needs no path of the machine that wrote the report."""
    return file.relative_to(root).as_posix() if root and file.is_relative_to(root) else file.name


def _undefined(object_id: ObjectId) -> JsonObject:
    return {"origin": "service" if object_id == DEFAULT_RUNTIME else "missing"}


def _object(view: ObjectView, numbers: Numbers) -> JsonObject:
    properties, origin = view.properties, view.item.origin
    return _present(
        type=view.type,
        origin="stack" if view.id in view.factory.owned else "",
        file=origin and relative(origin.file, view.factory.content.root),
        folder=view.item.folder,
        description=_text(properties.get("description") or ""),
        annotations=[_text(each) for each in as_list(properties.get("annotations"))],
        facts=_facts(properties),
        declared=[[title, rows] for key, title in _DECLARED.items() if (rows := _declared(key, properties.get(key)))],
        passes=_passes(view.bindings, numbers) if view.id.kind is Kind.TRIGGER else [],
        activities=_activities(view.blocks[0].activities, numbers)
        if isinstance(view, Pipeline) and view.blocks
        else [],
    )


def _activities(activities: list[ActivityView], numbers: Numbers) -> list[JsonObject]:
    return [_activity(each, numbers) for each in activities]


def _passes(bindings: Iterable[Binding], numbers: Numbers) -> list[Json]:
    """The arguments for each pipeline and dataset, as written. Those of a linked service are often credentials."""
    return [
        [numbers.get(each.target.id, each.target.name), list(_arguments(each))]
        for each in bindings
        if each.arguments and each.target.id.kind is not Kind.LINKED_SERVICE
    ]


def _arguments(binding: Binding) -> Iterable[tuple[str, str]]:
    for name, value in mask({"parameters": binding.arguments})["parameters"].items():
        declared = (binding.target.parameters or {}).get(name.lower())
        if declared and declared.type == "securestring":
            yield name, MASK
        else:
            yield name, _value(name, unwrap(value))


def _value(name: str, value: Json) -> str:
    return _HIDDEN if value != "" and _NEVER_SHOWN.search(name) else Written(_text(value))


class Written(str):
    """A value as its file gives it. Mask it before `without_queries`: a known secret is found only when whole."""


def without_queries(text: str) -> str:
    """And without bodies and headers, at any depth of an object or array."""
    return _text(_shown("", text))


def _shown(name: str, value: Json, depth: int = 0) -> Json:
    if (value != "" and _NEVER_SHOWN.search(name)) or depth > _DEEPEST:
        return _HIDDEN
    if isinstance(value, dict):
        return {key: _shown(key, each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_shown("", each, depth + 1) for each in value]
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return _shown("", json.loads(value), depth + 1)
    return _QUERY_STRING.sub("…", value)


def _activity(activity: ActivityView, numbers: Numbers) -> JsonObject:
    """An entry of `after` has a sibling's position, or None if there is no such sibling, its name and conditions."""
    pipeline = activity.pipeline
    bindings = (each for each in pipeline.bindings if each.arguments and pipeline.activity_at(each.path) is activity)
    return {"name": activity.name} | _present(
        passes=_passes(bindings, numbers) if activity.references else [],
        type=activity.type,
        description=_text(activity.body.get("description") or ""),
        inactive=activity.inactive,
        facts=_facts(activity.body),
        after=[[each.activity and each.activity.position, each.name, each.words] for each in activity.dependencies],
        uses=list(dict.fromkeys(numbers[each.target] for each in activity.references if each.target in numbers)),
        branches=[{"label": label, "activities": _activities(block, numbers)} for label, block in branches(activity)],
    )


def _facts(properties: JsonObject) -> list[tuple[str, str]]:
    return list(dict.fromkeys(_find_facts(properties)))


def _find_facts(block: JsonObject) -> Iterable[tuple[str, str]]:
    for key, value in block.items():
        if key in _BLOCKS and isinstance(value, dict):
            yield from _find_facts(value)
        # An address that is wrapped as a SecureString stays an object, and so stays out.
        elif key in _FACTS and isinstance(plain := unwrap(value), str | int) and plain != "":
            yield _FACTS[key], _value("", plain)


def _declared(key: str, block: Json) -> list[list[str]]:
    masked = declarations(mask({key: block})[key]) if block else None
    return [
        [
            each.name,
            _text(each.body.get("type", "")),
            _value(each.name, each.body.get("defaultValue", each.body.get("value", ""))),
        ]
        for each in (masked or {}).values()
    ]


def _text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _present(**fields: Json) -> JsonObject:
    """Most fields are empty for most objects."""
    return {key: value for key, value in fields.items() if value}
