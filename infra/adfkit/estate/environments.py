"""Each environment's standing under the policy, and who holds which role in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from adfkit.content.source import Folders
from adfkit.errors import AdfkitError, Problem
from adfkit.estate.audit import Audit, Holder, audit, audit_content, role_holders
from adfkit.rules.ahead import Pending, results_ahead
from adfkit.rules.engine import Result, check_content
from adfkit.rules.model import Profile
from adfkit.rules.settings import RuleSettings, choose_rule_settings
from adfkit.stack.project import load_stack, stack_files
from adfkit.stack.release import Release, stack_releases

_T = TypeVar("_T")
_ENVIRONMENT_ORDER = {"dev": 0, "test": 1, "prod": 3}


@dataclass(slots=True)
class Environment:
    name: str
    settings: RuleSettings = field(default_factory=RuleSettings)
    audit: Audit | None = None
    """None when the stack's settings or source cannot be read."""
    holders: list[Holder] = field(default_factory=list)
    """From the preview."""
    groups: list[tuple[str, str]] = field(default_factory=list)
    """Each role with each group that the settings give it to."""
    sources: list[str] = field(default_factory=list)
    """The folders whose content it publishes."""
    previewed: bool = False
    """Otherwise the infrastructure was not judged."""
    problems: list[Problem] = field(default_factory=list)
    preview_errors: list[str] = field(default_factory=list)
    project: Path | None = None
    releases: list[Release] = field(default_factory=list)

    @property
    def secrets(self) -> set[str]:
        """Values met while reading its source, to be masked in whatever is shown."""
        return {secret for release in self.releases for secret in release.view.secret_values}

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except AdfkitError as error:
            self.problems = list(error.problems)


def stack_environments(
    project: Path, stacks: Iterable[str], rules_file: Path | None, profile: Profile | None, folders: Folders
) -> list[Environment]:
    """Of these stacks or else of all, in the order of promotion. One that fails does not hide the others."""
    names = list(stacks) or sorted(stack_files(project), key=lambda name: _ENVIRONMENT_ORDER.get(name.lower(), 2))
    environments = [Environment(name, project=project) for name in names]
    for each in environments:
        with each.noting_problems():
            stack = load_stack(each.name, project)
            each.groups = [
                (role, group) for role, ids in stack.roles.items() for group in dict.fromkeys(map(str.lower, ids))
            ]
            each.sources = list(dict.fromkeys(one.content.path for one in stack.factories.values() if one.content))
            each.settings = choose_rule_settings(rules_file, project, stack.environment, profile=profile)
            each.releases = list(stack_releases(stack, project, folders=folders).values())
    return environments


def judge(
    source: Pending, environments: list[Environment], meanwhile: Callable[[], _T], *, same_as: str | None
) -> tuple[Result, _T]:
    """Apply the content rules to a source and to each environment, while this process does something else.

    The factory that `same_as` names publishes just that source, and so needs no check of its own.
    """
    checks = {
        release: Pending(partial(check_content, release, each.settings), each.settings)
        for each in environments
        for release in each.releases
        if release.factory_name != same_as
    }
    with results_ahead([source, *checks.values()]) as waiting:
        done = meanwhile()
        first, *others = waiting
    results = dict(zip(checks, others, strict=True))
    for each in environments:
        if not each.problems:
            each.audit = audit_content([results.get(release, first) for release in each.releases], each.settings)
    return first, done


def preview_each(environments: list[Environment], project: Path) -> None:
    for each in environments:
        if not each.problems:
            with each.noting_problems():
                _read_preview(each, project)


def _read_preview(environment: Environment, project: Path) -> None:
    """Without the policy pack, which would end the preview at the first error."""
    from adfkit.estate.program import read_estate, resources_in
    from adfkit.stack.pulumi_cli import preview

    seen = preview(environment.name, project)
    if seen.errors:  # The rules would pass what the preview never reached.
        environment.preview_errors = seen.errors
        return
    estate = read_estate(resources_in(seen.document), str(environment.settings.environment), project)
    environment.audit, environment.holders = audit(estate, environment.settings), role_holders(estate)
    environment.previewed = True
