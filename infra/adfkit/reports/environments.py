"""An environment's problems and role holders, in the report's words."""

from __future__ import annotations

import os

from adfkit.checking.environments import Environment
from adfkit.content.secrets import mask_text


def problem_lines(environment: Environment) -> list[str]:
    """Masked, and without the path of the machine that made the report."""
    lines = [*map(str, environment.problems), *(f"The preview failed: {each}" for each in environment.preview_errors)]
    lines = [line.replace(f"{environment.project}{os.sep}", "") for line in lines] if environment.project else lines
    return [mask_text(line, environment.secrets) for line in lines]


def holder_rows(environment: Environment) -> list[list[str]]:
    """Role, principal, its type and scope."""
    rows = [[each.role, each.principal, each.principal_type, each.scope] for each in environment.holders]
    if not environment.previewed:  # A factory's name depends on the subscription, which only a preview knows.
        rows += [[role, group, "Group", "Each factory of the stack"] for role, group in environment.groups]
    return sorted(rows)
