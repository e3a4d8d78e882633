"""Name the table or path that a dataset, or a data flow's source or sink, stands for in one run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from adfkit.analysis.data_flow_script import Piece
from adfkit.analysis.data_flows import End
from adfkit.analysis.known import Setting
from adfkit.analysis.sketch import UNKNOWN
from adfkit.content.model import ObjectId
from adfkit.expressions.values import Unknown

_TABLE = "table tableName objectApiName entityName collection collectionName objectName path"
_CONTAINER = "location.container location.fileSystem location.bucketName bucketName"
_FOLDER = "location.folderPath folderPath"
_FILE = "location.fileName fileName key"
_ADDRESS = "location.relativeUrl relativeUrl"
_PROCEDURE = {"input": "source.sqlReaderStoredProcedureName", "output": "sink.sqlWriterStoredProcedureName"}
_LONGEST = 300

_NOT_CODE = re.compile(r"'[^']*'?|--[^\n]*|/\*.*?(?:\*/|\Z)|\b(?:extract|trim|substring)\s*\([^()]*\)", re.I | re.S)
_PART = r'(?:\[[^\]\[]+\]|"[^"]+"|`[^`]+`|(?:[\w$#]|<[^<>\s]+>)+)'
_NAME = rf"((?>{_PART}(?:\.\.?{_PART})*))"
_SOURCE = rf"{_NAME}(?!\s*[(=])(?:\s+(?:as\s+)?(?!from\b|join\b)(\w+))?(?:\s*(?:with\s*)?\([^()]*\))?"
_QUOTED_NAME = r'\[[^\]\[]+\]|"[^"]+"|`[^`]+`'  # Matched first and passed over, since a column's name can hold FROM.
_AFTER_FROM = re.compile(rf"{_QUOTED_NAME}|\b(?:delete|distinct)\s+from\b|\b(?:from|join|using)\b\s*{_SOURCE}", re.I)
_AFTER_COMMA = re.compile(rf"\s*,\s*{_SOURCE}", re.I)
_CHANGING = {
    "writes": r"into|merge(?!\s+(?:into|join)\b)|(?<!for )update(?!\s+(?:set|statistics|top)\b)",
    "deletes": r"delete\s+from|delete(?=\s+\w+\s+from\b)|truncate\s+table|drop\s+table(?:\s+if\s+exists)?+",
}
_CHANGED = {verb: re.compile(rf"{_QUOTED_NAME}|\b(?:{words})\b\s*{_NAME}", re.I) for verb, words in _CHANGING.items()}
_COMMON_TABLE = re.compile(r"\b(\w+)\b\s*+(?:\([^()]*\)\s*)?as\s*\(", re.I)
_QUOTES = re.compile(r'[\[\]"`]')
_TEMPLATE = re.compile(r"\{\$?([^{}]*)\}")

Change = Literal["writes", "deletes"]


class Place(NamedTuple):
    name: str
    """Such as `sales.customers` or `raw/sales/<day>.parquet`, where `<day>` is known only in a run."""
    service: ObjectId | None
    dataset: ObjectId | None


def text_of(value: Any) -> str:
    """With `<name>` for each part that only a run can tell. Empty for what is neither text nor a number."""
    if isinstance(value, Unknown):
        return "".join(map(text_of, value.parts)) if value.parts else f"<{_gap_name(value)}>"
    return str(value).replace(UNKNOWN, "<?>") if isinstance(value, str | int) else ""


def _gap_name(gap: Unknown) -> str:
    """After the first thing that it is computed from: a member, a variable, or else a function such as `item`."""
    read = gap.reads[0] if gap.reads else gap
    origin = [step for each in read.origins if isinstance(each, tuple) for step in each]
    names = [step for step in (*origin, *(read.path or ())) if isinstance(step, str)]
    return re.sub(r"[<>\s]", "_", names[-1]) if names else "?"


def _first(settings: Setting, paths: str) -> str:
    for each in settings.all(paths):
        if text := text_of(each.evaluated):
            return text
    return ""


def _path(*parts: str) -> str:
    return "/".join(filter(None, (part.strip("/") for part in parts)))


def _table(schema: str, table: str) -> str:
    return _QUOTES.sub("", f"{schema}.{table}" if schema and table else table)


def _sources(code: str) -> Iterator[tuple[str, str | None]]:
    """Each name after FROM, JOIN or USING, with the word that follows it, which may be its alias."""
    found: re.Match[str] | None
    for found in _AFTER_FROM.finditer(code):
        while found and found[1]:
            yield found[1], found[2]
            found = _AFTER_COMMA.match(code, found.end())


def _stored(names: Iterable[str], code: str) -> list[str]:
    """Without the common table expressions and temporary tables."""
    own = {name.lower() for name in _COMMON_TABLE.findall(code)}
    tables = (_table("", name) for name in names)
    return [name for name in tables if name.lower() not in own and not name.startswith("#")]


def _queried(query: str) -> list[str]:
    """The tables that it reads. The query itself is never shown."""
    code = _NOT_CODE.sub(" ", query)
    return _stored((name for name, _ in _sources(code)), code) or ["(a query)"]


def _changed(query: str, verb: Change) -> list[str]:
    code = _NOT_CODE.sub(" ", query)
    aliases = {alias.lower(): name for name, alias in _sources(code) if alias}
    return _stored((aliases.get(name.lower(), name) for name in _CHANGED[verb].findall(code) if name), code)


def _places(names: list[str], service: ObjectId | None, dataset: ObjectId | None) -> list[Place]:
    shortened = (name if len(name) <= _LONGEST else f"{name[:_LONGEST]}…" for name in names)
    return [Place(name or "(not named)", service, dataset) for name in dict.fromkeys(shortened)]


def _dataset_name(dataset: Setting, folder: str = "", file: str = "") -> str:
    return (
        _table(_first(dataset, "schema"), _first(dataset, _TABLE))
        or _first(dataset, _ADDRESS).partition("?")[0]
        or _path(_first(dataset, _CONTAINER), folder or _first(dataset, _FOLDER), file or _first(dataset, _FILE))
    )


def dataset_places(activity: Setting, side: Literal["input", "output"]) -> list[Place]:
    """The activity's procedure, query, list of files or wildcards take the place of the dataset's own name."""
    dataset = activity.at(side)
    if not dataset.whole:
        return []
    if procedure := _first(activity, _PROCEDURE[side]):
        names = [f"(procedure {_table('', procedure)})"]
    elif side == "output":
        names = [_dataset_name(dataset)]
    elif listing := _first(activity, "store.fileListPath"):
        names = [f"(the files listed in {listing})"]
    elif query := _first(activity, "source.query"):
        names = _collection(dataset) or _queried(query)
    elif prefix := _first(activity, "store.prefix"):
        names = [_path(_first(dataset, _CONTAINER), f"{prefix}*")]
    else:
        wildcards = _first(activity, "store.wildcardFolderPath"), _first(activity, "store.wildcardFileName")
        names = [_dataset_name(dataset, *wildcards)]
    return _in_store_of(dataset, names)


def changed_by_sql(activity: Setting, verb: Change) -> list[Place]:
    """What a source's query and a sink's pre-copy script change. A Lookup is often used to run such statements."""
    places = []
    for side, path in (("input", "source.query"), ("output", "sink.preCopyScript")):
        if (sql := _first(activity, path)) and (dataset := activity.at(side)).whole:
            places += _in_store_of(dataset, _changed(sql, verb))
    return places


def _in_store_of(dataset: Setting, names: list[str]) -> list[Place]:
    service = dataset.at("service")
    return _places(names, service.behind if service.whole else None, dataset.behind)


def _collection(dataset: Setting) -> list[str]:
    """In a query of Cosmos DB, the name after FROM is only an alias for the dataset's container."""
    return [name] if (name := _first(dataset, "collectionName")) else []


def end_places(end: End, dataset: Setting, arguments: Mapping[str, str]) -> dict[str, list[Place]]:
    """By verb. `arguments` are the values of the data flow's parameters, by lower-case name."""
    options = end.statement.options if end.statement else {}

    def option(*names: str) -> str:
        return next((_script_text(options[name], arguments) for name in names if name in options), "")

    def listed(name: str) -> list[str]:
        return [_script_text(each, arguments) for each in options[name].cut(1, -1).split()] if name in options else []

    def is_on(name: str) -> bool:
        return name in options and options[name].code == "true"

    container = option("container", "fileSystem", "bucket") or _first(dataset, _CONTAINER)
    files = listed("partitionFileNames") or [option("filePattern")]
    if procedure := option("procedureName"):
        names = [f"(procedure {_table(option('schemaName'), procedure)})"]
    elif query := option("query"):
        names = _collection(dataset) or _queried(query)
    elif patterns := listed("wildcardPaths"):
        names = [_path(container, each) for each in patterns]
    elif dataset.whole:
        names = [_dataset_name(dataset, file=each) for each in files]
    elif table := option("tableName"):
        names = [_table(option("schemaName"), table)]
    else:
        names = [_path(container, option("folderPath"), each or option("fileName", "entity")) for each in files]
    if is_on("fileList"):
        names = [f"(the files listed in {each})" for each in names]
    verbs = {"writes" if end.is_sink else "reads": names}
    if moved := listed("moveFiles"):  # From and to.
        verbs["writes"] = [_path(container, moved[-1])]
    if moved or is_on("purgeFiles"):
        verbs["deletes"] = names
    return {
        verb: _places(each, end.service.id if end.service else None, dataset.behind) for verb, each in verbs.items()
    }


def _script_text(piece: Piece, arguments: Mapping[str, str], depth: int = 0) -> str:
    """Texts and parameters, alone or joined."""
    if piece.string is not None:
        return piece.string
    if re.fullmatch(r"\$\w+", piece.code):
        return arguments.get(piece.code[1:].lower()) or f"<{piece.code[1:]}>"
    parts = piece.split(r"\+")
    if len(parts) == 1:
        if piece.code.startswith('"'):
            return _TEMPLATE.sub(lambda found: _filled(found[1], arguments), piece.text[1:-1])
        opening = re.match(r"(concat\s*)?\(", piece.code)
        parts = piece.cut(opening.end(), -1).split() if opening else []
    return "".join(_script_text(each, arguments, depth + 1) for each in parts) if parts and depth < 10 else "<?>"


def _filled(name: str, arguments: Mapping[str, str]) -> str:
    return arguments.get(name.lower()) or (f"<{name}>" if name.isidentifier() else "<?>")
