"""Typer converts every value with pydantic, which is slow to import. Most values need no such help."""

from __future__ import annotations

import os
from collections.abc import Callable
from enum import EnumType
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_type_hints

from typer.core import TyperCommand


class PlainCommand(TyperCommand):
    def get_help_option(self, ctx: Any) -> Any:
        return plain_flag(super().get_help_option(ctx))


def plain_flag(option: Any) -> Any:
    """Typer takes False as it is, but not the None of an absent --help."""
    if option:
        option.default = False
    return option


def convert_plain_values(command: Any, function: Callable[..., object]) -> None:
    """`command` is what Typer made of `function`."""
    hints = get_type_hints(function)
    for param in command.params:
        hint = hints[param.name]
        param.get_runtime_param = partial(_Converter, get_args(hint)[0] if isinstance(hint, UnionType) else hint)


class _Converter:
    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        """Whatever might be refused is left to Typer, which words the error."""
        if value is None or isinstance(value, Path):  # A default.
            return value
        if isinstance(value, str) and self._takes(value):
            return self._kind(value)
        return type(param).get_runtime_param(param).coerce(value, param=param, ctx=ctx)

    def _takes(self, text: str) -> bool:
        if isinstance(self._kind, EnumType):
            return text in list(self._kind)
        if self._kind is Path:
            return os.access(text, os.R_OK) or not os.path.lexists(text)
        return self._kind is str and text.isascii()
