"""Read settings from files, and report all that is wrong with them at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import (
    BaseModel,
    SecretStr,
    ValidationError,
)
from pydantic_core import ErrorDetails

from adfkit.errors import InputError
from adfkit.settings.base import Conflicts, Settings
from adfkit.settings.explaining import explain, is_text, key_in
from adfkit.settings.fields import SET_SECRET
from adfkit.settings.layers import Key, Layer, source_of
from adfkit.settings.unquoted import altered

M = TypeVar("M", bound=BaseModel)
_MOST_RETRIES = 3
_HIDDEN_WHOLE = (
    "Pulumi hides all of this from offline commands, which need its keys. Write out each key, and take only a secret's "
    "own value from a secret or a provider."
)


def validate(model: type[M], data: Any, file: Path | None = None, *, at: Key = (), decrypted: bool = False) -> M:
    """Read `data`, which stands under the keys `at` of `file`, or raise `InputError` with all that is wrong."""
    return validate_merged(model, data, [Layer(data, file, at)], decrypted=decrypted)


def validate_merged(model: type[M], data: Any, layers: Sequence[Layer], *, decrypted: bool = False) -> M:
    """The same for `data` that was merged from `layers`, the topmost first."""
    result: M | None
    try:
        result = _read(model, data, decrypted)
        found = list(_conflicts(result))
    except ValidationError as failure:
        schema = model.model_json_schema()
        errors = _by_key(data, failure)
        found = [(key, explain(key, error, schema, decrypted=decrypted)) for key, error in errors]
        result, conflicts = _read_the_rest(model, data, errors, decrypted)
        found += conflicts
    found += _misplaced_secrets(result, layers)
    if not decrypted:
        found = _with_hidden_mappings(found, result, layers[0])
    problems = [(source_of(layers, key), key, text) for key, text in dict.fromkeys(found)]
    # Only a stack file has its settings under other keys, and passes through Pulumi's own parser. The files that it
    # extends follow the same rules, so that a value can move between them.
    for layer in layers if layers[0].at else ():
        if node := layer.find(())[0]:
            changed = dict(altered(node, lambda key: is_text(model, key)))
            problems = [(place, key, text) for place, key, text in problems if place is not layer or key not in changed]
            problems += [(layer, key, text) for key, text in changed.items()]
    if problems or result is None:
        raise InputError(*(layer.problem(key, text) for layer, key, text in problems))
    return result


def _read(model: type[M], data: Any, decrypted: bool) -> M:
    return model.model_validate(data, by_name=False, context={"decrypted": decrypted})


def _by_key(data: Any, failure: ValidationError) -> list[tuple[Key, ErrorDetails]]:
    return [(key_in(data, error), error) for error in failure.errors()]


def _read_the_rest(
    model: type[M], data: Any, errors: list[tuple[Key, ErrorDetails]], decrypted: bool
) -> tuple[M | None, list[tuple[Key, str]]]:
    """Set the wrong values aside, so that the conflicts among the others can be told too."""
    wrong: list[Key] = []
    stand_ins: dict[str, str] = {}
    for _ in range(_MOST_RETRIES):  # Setting a required value aside makes its parent wrong in turn.
        wrong += [key for key, error in errors if error["type"] != "extra_forbidden"]
        data = _without(data, [key[:-1] if error["type"] == "missing" else key for key, error in errors])
        if issubclass(model, Settings) and isinstance(data, Mapping):
            stand_ins |= {key: value for key, value in model.STAND_INS.items() if key not in data}
            data = {**data, **stand_ins}
        try:
            result = _read(model, data, decrypted)
        except ValidationError as failure:
            errors = _by_key(data, failure)
        else:
            return result, list(_sure_conflicts(result, wrong, stand_ins))
    return None, []


def _sure_conflicts(result: Any, set_aside: list[Key], stand_ins: dict[str, str]) -> Conflicts:
    """A conflict beside or above a value that was set aside may be due to its absence, or to its stand-in."""
    above = {key[:end] for key in set_aside for end in range(1, len(key) + 1)}
    parents = {key[:-1] for key in set_aside}
    for key, text in _conflicts(result):
        if key not in above and key[:-1] not in parents and not any(each in text for each in stand_ins.values()):
            yield key, text


def _values(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    yield key, value
    if isinstance(value, Settings):
        for name, field in type(value).model_fields.items():
            yield from _values(getattr(value, name), (*key, field.alias or name))
    elif isinstance(value, dict | list | tuple):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, (*key, part))


def _conflicts(result: Any) -> Conflicts:
    for key, value in _values(result):
        if isinstance(value, Settings):
            yield from ((key + inner, text) for inner, text in value.conflicts())


def _misplaced_secrets(result: Any, layers: Sequence[Layer]) -> Conflicts:
    """Pulumi decrypts the stack's own file alone, and does not say which values. The file shows any in plain text."""
    for key in (key for key, value in _values(result) if isinstance(value, SecretStr)):
        if source_of(layers, key) is not layers[0]:
            yield key, f"Only a stack's own file can hold a secret. Remove it here. {SET_SECRET}"
        elif isinstance(layers[0].find(key)[0], yaml.ScalarNode):
            yield key, f"This is a secret. {SET_SECRET}"


def _with_hidden_mappings(found: list[tuple[Key, str]], result: Any, layer: Layer) -> list[tuple[Key, str]]:
    """A hidden value is `{secure: ...}`. Where a mapping belongs, that was read as one with the key `secure`."""
    for key, value in _values(layer.data) if layer.at else ():
        if isinstance(value, dict) and set(value) == {"secure"} and isinstance(value["secure"], str):
            read = (each for each, _ in (*found, *_values(result)))
            if (*key, "secure") in read:
                found = [*(each for each in found if each[0][: len(key)] != key), (key, _HIDDEN_WHOLE)]
    return found


def _without(data: Any, keys: Sequence[Key]) -> Any:
    """`data` without these keys. A list goes whole, so that no other entry changes its place."""
    if not isinstance(data, Mapping):
        return data
    inner: dict[str | int, list[Key]] = {}
    for key in filter(None, keys):
        inner.setdefault(key[0], []).append(key[1:])
    kept = {}
    for name, value in data.items():
        if name not in inner:
            kept[name] = value
        elif isinstance(value, Mapping) and () not in inner[name]:
            kept[name] = _without(value, inner[name])
    return kept
