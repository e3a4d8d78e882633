"""YAML as JSON values, within limits. Callers use `files.read_yaml`."""

from __future__ import annotations

import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import yaml

from adfkit.content.limits import MAX_DEPTH, MAX_YAML_VALUES, too_deep
from adfkit.content.model import Json
from adfkit.errors import InputError, Problem

_TAG = "tag:yaml.org,2002:"
_TEXT_ONLY = {f"{_TAG}timestamp", f"{_TAG}value"}


class _Loader(yaml.SafeLoader):
    """The pure Python loader, since libyaml's crashes the process on deep nesting."""

    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in _TEXT_ONLY]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        # YAML 1.1 reads 1:00:00 as 3600, 0123 as 83, 1.10 as 1.1 and NO as false; people mean what they wrote.
        if tag in (f"{_TAG}int", f"{_TAG}float") and not keeps_its_digits(value):
            return f"{_TAG}str"
        if tag == f"{_TAG}bool" and value.lower() not in ("true", "false"):
            return f"{_TAG}str"
        return tag


def keeps_its_digits(text: str) -> bool:
    """Whether it is a number that is written the same once it has been read."""
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text):
        return repr(float(text)) == text
    return bool(re.fullmatch(r"0|-?[1-9][0-9]*", text))


def parse_yaml(text: str, path: Path) -> Json:
    return deepcopy(_parsed(text, path))


@lru_cache(maxsize=32)  # Each stack is compared with all the others, and they extend the same files.
def _parsed(text: str, path: Path) -> Json:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check(root, path)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        fix = "Indent with spaces." if "'\\t'" in str(error.problem) else "Check its indentation and quotes."
        # What follows "found" can be part of a value, and so of a secret.
        reason = str(error.problem).partition(" '")[0].removesuffix(", but found").removesuffix(", but got")
        raise InputError(Problem(f"Invalid YAML: {reason}.", fix, path, line)) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError):
        message = "Invalid YAML: a control character, or a value that does not fit its tag."
        raise InputError(Problem(message, "Remove it.", path)) from None
    except RecursionError:
        raise InputError(too_deep(path)) from None


def _check(root: yaml.Node, path: Path) -> None:
    """Refuse repeated keys and what is too large once aliases are expanded, and make every key a string."""
    problems: dict[Problem, None] = {}
    pending, count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise InputError(too_deep(path))
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, child in node.value:
                children.append(child)
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    problems[Problem("A key is not plain text.", "Quote the value around it.", path, line)] = None
                elif key.tag != f"{_TAG}merge":
                    key.tag = f"{_TAG}str"
                    if key.value in seen:
                        problems[Problem(f"The key {key.value!r} is written twice.", "Keep one.", path, line)] = None
                    seen.add(key.value)
        count += len(children)
        if count > MAX_YAML_VALUES:
            raise InputError(Problem(f"The file is over the limit of {MAX_YAML_VALUES:,} values.", "Shorten it.", path))
        pending.extend((child, depth + 1) for child in children)
    if problems:
        raise InputError(*sorted(problems, key=lambda problem: problem.line or 0))
