"""Apply the rules on other cores, while the caller gets on with something else."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

from adfkit.common.processes import ahead
from adfkit.content.model import Content
from adfkit.rules import catalogue
from adfkit.rules.engine import Result
from adfkit.rules.settings import RuleSettings


@dataclass(frozen=True, eq=False)
class Pending:
    run: Callable[[], Result]
    settings: RuleSettings


@contextmanager
def results_ahead(checks: Sequence[Pending]) -> Iterator[Callable[[Pending], Result]]:
    """A function that waits for one check's result, whose `content` has no objects. Each check runs once."""
    catalogue.content_rules()  # Imported once, and not in each fork.
    distinct = list(dict.fromkeys(checks))
    with ahead([partial(_packed, each.run) for each in distinct]) as waits:
        yield cache(lambda check: _unpacked(*waits[distinct.index(check)](), check.settings))


def _packed(run: Callable[[], Result]) -> tuple[Result, list[str]]:
    """A rule cannot be sent to another process, so its name goes instead."""
    result = run()
    content = Content(root=result.content.root, secrets=result.content.secrets)
    return replace(result, rules={}, content=content), list(result.rules)


def _unpacked(result: Result, names: list[str], settings: RuleSettings) -> Result:
    return replace(result, rules={name: catalogue.find_rule(name, settings.team_rules) for name in names})
