"""Settings that are laid over the files that they extend, and the file and line from which each value comes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from operator import getitem
from pathlib import Path, PureWindowsPath
from typing import Any, TypeAlias

import yaml

from adfkit.content.files import read_text, read_yaml
from adfkit.content.shapes import as_object
from adfkit.errors import InputError, Problem

CONFIG_KEY = "adfkit:settings"
EXTENDS = "extends"
Key: TypeAlias = tuple[str | int, ...]


@lru_cache(maxsize=32)
def _composed(text: str) -> yaml.Node | None:
    """With the tags that Pulumi's parser would give."""
    tree: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    return tree


def _pairs(node: yaml.Node) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    """A mapping's own keys and values, then those that `<<` merges into it."""
    waiting, seen = [node], set()
    while waiting:
        if (each := waiting.pop()) in seen:
            continue
        seen.add(each)
        if isinstance(each, yaml.MappingNode):
            yield from each.value
            merges = [value for label, value in each.value if label.tag.endswith(":merge")]
        else:
            merges = each.value if isinstance(each, yaml.SequenceNode) else []
        waiting += reversed(merges)


@dataclass(frozen=True)
class Layer:
    """`data` stands under the keys `at` of `file`, but for what Pulumi added to it."""

    data: Any = field(repr=False)  # It can hold decrypted secrets.
    file: Path | None = None
    at: Key = ()

    @cached_property
    def _tree(self) -> yaml.Node | None:
        try:
            return _composed(read_text(self.file)) if self.file else None
        except (InputError, yaml.YAMLError, RecursionError):
            return None

    def find(self, key: Key) -> tuple[yaml.Node | None, int | None]:
        """The node at `key`, and its line or that of the nearest key above it."""
        node, line = self._tree, None
        for part in self.at + key:
            if isinstance(node, yaml.MappingNode):
                label, node = next((pair for pair in _pairs(node) if pair[0].value == str(part)), (None, None))
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                label = node = node.value[part]
            else:
                return None, line
            line = label.start_mark.line + 1 if label else line
        return node, line

    def _is_imported(self, key: Key) -> bool:
        """Pulumi gave this value, and the file, which imports an ESC environment, does not."""
        try:
            reduce(getitem, key, self.data)
        except (LookupError, TypeError):
            return False
        imports = self.at and self._tree and any(label.value == "environment" for label, _ in _pairs(self._tree))
        return bool(imports) and self.find(key)[0] is None

    def problem(self, key: Key, text: str) -> Problem:
        if key and self._is_imported(key):
            text += " The value comes from an ESC environment that this file imports."
        return Problem(f"{dotted(key)}: {text}" if key else text, file=self.file, line=self.find(key)[1])


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def stack_layers(data: Any, file: Path | None) -> list[Layer]:
    """A stack's own settings, then each file of the chain that they extend."""
    layers = [Layer(data, file, ("config", CONFIG_KEY))]
    while as_object(layers[-1].data).get(EXTENDS) not in (None, ""):
        layers.append(_extended(layers))
    return layers


def _extended(layers: list[Layer]) -> Layer:
    last = layers[-1]
    name = last.data[EXTENDS]

    def refused(text: str) -> InputError:
        return InputError(last.problem((EXTENDS,), text))

    if last.file is None:
        raise refused("Only a stack that has a file can extend another.")
    if not isinstance(name, str) or not name.isprintable() or PureWindowsPath(name).anchor:
        raise refused("Give the path of one file, from the folder of this one.")
    file = Path(os.path.normpath(last.file.parent / name.replace("\\", "/")))
    if not file.is_file():
        raise refused(f"There is no file {file}. The path starts at the folder of this file.")
    if any(each.file and each.file.resolve() == file.resolve() for each in layers):
        chain = " > ".join([*(each.file.name for each in layers if each.file), file.name])
        raise refused(f"These files extend one another in a circle: {chain}. Remove this key.")
    data = read_yaml(file)
    if not isinstance(data, dict | None) or "config" in as_object(data):
        raise refused(f"{file.name} must hold the settings at its top level, such as `workload:`, with no `config:`.")
    return Layer(data or {}, file)


def merged(layers: Sequence[Layer]) -> Any:
    """Mappings merge, null removes a key, and any other value replaces."""
    result = _without_extends(layers[-1].data)
    for layer in reversed(layers[:-1]):
        result = _laid_over(result, _without_extends(layer.data), layer, ())
    return result


def _without_extends(data: Any) -> Any:
    return {key: value for key, value in data.items() if key != EXTENDS} if isinstance(data, dict) else data


def _laid_over(below: Any, above: Any, layer: Layer, key: Key) -> Any:
    if not isinstance(above, dict):
        return above
    result = dict(as_object(below))
    for name, value in above.items():
        if not _is_null(value, layer, (*key, name)):
            result[name] = _laid_over(result.get(name), value, layer, (*key, name))
        elif name in result:
            del result[name]
        else:  # Passed on, it would create the runtime or factory that it was meant to remove.
            text = "A blank removes a key of the extended file, which has no such key. Delete this, or give it a value."
            raise InputError(layer.problem((*key, name), text))
    return result


def _is_null(value: Any, layer: Layer, key: Key) -> bool:
    if value == "":  # Some Pulumi versions pass null on as that.
        node = layer.find(key)[0]
        return node is not None and node.tag.endswith(":null")
    return value is None


def source_of(layers: Sequence[Layer], key: Key) -> Layer:
    """The layer that gives the value at `key`, or else the nearest value above it."""
    candidates = [(layer, layer.data) for layer in layers]
    for part in key:
        inner = [(layer, data[part]) for layer, data in _in_force(candidates) if part in data]
        if not inner:
            break
        candidates = inner
    return candidates[0][0]


def _in_force(candidates: list[tuple[Layer, Any]]) -> Iterator[tuple[Layer, dict[Any, Any]]]:
    """Only a mapping lets the layers beneath it show."""
    for layer, data in candidates:
        if not isinstance(data, dict):
            return
        yield layer, data
