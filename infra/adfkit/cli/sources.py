"""The source that the offline commands read, from the flags that they share."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from adfkit.checking.inspection import Inspection
from adfkit.checking.sources import inspect_path, inspect_stack
from adfkit.content.model import Content
from adfkit.content.source import require_sound
from adfkit.errors import InputError, Problem
from adfkit.rules.model import Profile
from adfkit.rules.settings import rule_environment
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.settings.stack import StackSettings

RuleProfile = Annotated[
    Profile | None, Option(case_sensitive=False, help="Errors alone; warnings too (the default); style too.")
]


def inspect_source(
    path: Path | None,
    stage: str | None,
    stack: str | None,
    factory: str | None,
    parameters: Path | None,
    rules_file: Path | None = None,
    profile: Profile | None = None,
) -> Inspection:
    if stack:
        return inspect_stack(stack, factory, path, stage, parameters, rules_file, profile)
    if factory:
        raise InputError("--factory picks one of a stack's factories, so it needs --stack.")
    return inspect_path(path, stage, parameters, rules_file, profile)


def require_whole(content: Content) -> None:
    """Refuse to describe a factory that was read only in part. An object in a misnamed file is still read."""
    require_sound(Content(faults=(each for each in content.faults if each.rule != "file-name-mismatch")))


def require_deployable(stack: StackSettings, releases: Collection[Release]) -> None:
    """Raise what an update refuses apart from the rules, and so whatever their levels and exemptions are."""
    from adfkit.deploy.soundness import require_sound_stack  # Only a stack needs it.

    try:
        # The caller has applied the rules, but not asked whether the stack may take that environment's.
        require_sound_stack(stack, releases, lambda: rule_environment(stack.name, stack.environment))
    except InputError as error:
        verdict = Problem(f"`pulumi up` refuses the stack {stack.name}, whatever the rule settings say.")
        raise InputError(*error.problems, verdict) from None
