"""Each environment's standing under the policy, and who holds which role in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from adfkit.checking.inspection import Inspection, check_declared
from adfkit.content.source import Folders
from adfkit.errors import AdfkitError, Problem
from adfkit.estate.audit import Audit, Holder, audit, audit_content, role_holders
from adfkit.rules.ahead import Pending, results_ahead
from adfkit.rules.engine import Result
from adfkit.rules.model import Profile
from adfkit.rules.settings import RuleSettings, choose_rule_settings
from adfkit.stack.project import load_stack, stack_files
from adfkit.stack.release import Release, stack_releases

if TYPE_CHECKING:
    from adfkit.settings.stack import StackSettings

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
    previewed: bool = False
    """Otherwise the infrastructure was not judged."""
    problems: list[Problem] = field(default_factory=list)
    preview_errors: list[str] = field(default_factory=list)
    project: Path | None = None
    stack: StackSettings | None = None
    releases: dict[str, Release] = field(default_factory=dict)
    """By the key of each factory that has content."""

    @property
    def groups(self) -> list[tuple[str, str]]:
        """Each role with each group that the settings give it to."""
        roles = self.stack.roles if self.stack else {}
        return [(role, group) for role, ids in roles.items() for group in dict.fromkeys(map(str.lower, ids))]

    @property
    def sources(self) -> list[str]:
        """The folders whose content it publishes."""
        factories = self.stack.factories if self.stack else {}
        return list(dict.fromkeys(each.content.path for each in factories.values() if each.content))

    @property
    def secrets(self) -> set[str]:
        """Values met while reading its source, to be masked in whatever is shown."""
        return {secret for release in self.releases.values() for secret in release.view.secret_values}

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
            each.stack = stack = load_stack(each.name, project)
            each.settings = choose_rule_settings(rules_file, project, stack.environment, profile=profile)
            each.releases = stack_releases(stack, project, folders=folders)
    return environments


def judge(
    source: Pending, environments: list[Environment], meanwhile: Callable[[], _T], *, same_as: str | None
) -> tuple[Result, _T]:
    """Check a source, and each environment as `adfkit check --stack` does, while this process does something else.

    The factory that `same_as` names publishes just that source, and so needs no check of its own.
    """
    checks = [(each, list(_checks(each, source, same_as))) for each in environments if not each.problems]
    with results_ahead([source, *(one for _, group in checks for one in group)]) as result_of:
        done = meanwhile()
        first = result_of(source)
        for each, group in checks:
            with each.noting_problems():
                each.audit = audit_content([result_of(one) for one in group], each.settings)
    return first, done


def _checks(environment: Environment, source: Pending, same_as: str | None) -> Iterator[Pending]:
    stack, project, settings = environment.stack, environment.project, environment.settings
    assert stack and project
    for key, factory in stack.factories.items():
        if (release := environment.releases.get(key)) is None:
            yield Pending(partial(check_declared, stack, factory, project, None, settings), settings)
        elif release.factory_name == same_as:
            yield source
        else:
            yield Pending(Inspection(release, settings).run, settings)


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
