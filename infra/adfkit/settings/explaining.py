"""Put pydantic's errors in the user's words, at the user's keys, without showing a secret."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydantic import (
    BaseModel,
)
from pydantic.alias_generators import to_snake
from pydantic_core import ErrorDetails

from adfkit.errors import did_you_mean
from adfkit.settings.layers import Key, dotted
from adfkit.settings.stand_ins import is_from_pulumi

_ADVICE = {
    **dict.fromkeys(("bool_parsing", "bool_type"), "Use true or false"),
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "Use a whole number"),
    "list_type": "Write a list, like [a, b]",
    "string_type": "Write text here, in quotes if need be",
}


def explain(key: Key, error: ErrorDetails, schema: dict[str, Any], *, decrypted: bool) -> str:
    kind, value = error["type"], error["input"]
    if kind == "extra_forbidden":
        keys = sorted({name for node in _schemas_at(schema, key[:-1]) for name in node.get("properties") or ()})
        return " ".join(filter(None, ["Unknown key.", did_you_mean(str(key[-1]), keys), f"Use {', '.join(keys)}."]))
    if isinstance(value, Mapping) and set(value) == {"secure"}:
        return "Pulumi hides this value from offline commands, and the setting is no secret. Give it in plain text."
    if kind == "missing":
        return "This key is required."
    if kind in ("model_type", "dict_type"):
        return "Write keys and values here."
    advice = _advice(key, error, schema)
    # Pulumi does not say which values it decrypted, so then any text might be a secret.
    hidden = isinstance(value, str) and (decrypted or _may_hold_secret(value))
    if kind == "secret" or hidden or not isinstance(value, str | int | float):
        return f"{advice}."
    return f"{value!r:.200} is not accepted. {advice}."


def _may_hold_secret(text: str) -> bool:
    """An address with a query or a user's name may carry a token of any shape."""
    from adfkit.content.secrets import mask_text

    return mask_text(text) != text or bool(re.search(r"://.*[?@]", text))


def _advice(key: Key, error: ErrorDetails, schema: dict[str, Any]) -> str:
    if error["type"] in _ADVICE:
        return _ADVICE[error["type"]]
    if error["type"].startswith(("greater_than", "less_than")):
        for node in reversed(_schemas_at(schema, key)):
            if "minimum" in node and "maximum" in node:
                return f"Use {node['minimum']} to {node['maximum']}"
    return error["msg"].removeprefix("Value error, ").replace("Input should be", "Use").rstrip(".")


def explain_argument(model: Any, values: Mapping[str, Any], error: ErrorDetails) -> str:
    """The same for the keyword arguments of settings that a program constructs."""
    key = key_in(values, error)
    if error["type"] == "missing":
        key, text = (*key[:-1], to_snake(str(key[-1]))), "This argument is required."
    elif error["type"] == "extra_forbidden" and len(key) == 1:
        near = did_you_mean(str(key[0]), model.model_fields)
        text = f"Unknown argument. {near or 'Use ' + ', '.join(model.model_fields) + '.'}"
    elif is_from_pulumi(error["input"]) and error["type"] != "value_error":
        text = "Only an id can be a resource or an Output. Give a plain value, which a preview can check."
    else:
        # As with decrypted settings, any text might be a secret.
        text = explain(key, error, model.model_json_schema(by_alias=False), decrypted=True)
    return ": ".join(filter(None, [model.__name__, dotted(key), text]))


def key_in(data: Any, error: ErrorDetails) -> Key:
    """The error's place in the user's data, without the steps that pydantic adds for unions and keys."""
    key: list[str | int] = []
    missing = error["loc"][-1:] if error["type"] == "missing" else ()
    for part in error["loc"][:-1] if missing else error["loc"]:
        if (isinstance(data, Mapping) and part in data) or (isinstance(data, list) and isinstance(part, int)):
            data = data[part]  # type: ignore[index]
            key.append(part)
    return (*key, *missing)


def is_text(model: type[BaseModel], key: Key) -> bool:
    types = {node.get("type") for node in _schemas_at(model.model_json_schema(), key)}
    return types.isdisjoint(("integer", "number", "boolean"))


def _schemas_at(root: dict[str, Any], key: Key) -> list[dict[str, Any]]:
    """Each JSON schema that a value at `key` may have."""

    def expand(node: Any) -> list[dict[str, Any]]:
        if not isinstance(node, dict):
            return []
        if "$ref" in node:
            return expand(root["$defs"][node["$ref"].rpartition("/")[2]])
        return [node, *(each for option in node.get("anyOf") or node.get("oneOf") or () for each in expand(option))]

    nodes = expand(root)
    for part in key:
        children = []
        for node in nodes:
            children += [node.get("properties", {}).get(part), node.get("additionalProperties"), node.get("items")]
            children += node.get("patternProperties", {}).values()
        nodes = [each for child in children for each in expand(child)]
    return nodes
