"""Stop a deployment on the errors that `adfkit check` reports."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from adfkit.checking.inspection import Inspection, check_without_content
from adfkit.content import exposure
from adfkit.content.model import Content, ObjectId
from adfkit.errors import InputError, Problem
from adfkit.rules.catalogue import content_rules
from adfkit.rules.grouping import SEE_ALL, also_in, grouped
from adfkit.rules.model import Finding, Level, Profile, Subject
from adfkit.rules.settings import RuleSettings, choose_rule_settings, rule_environment
from adfkit.stack.project import project_around
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.settings.stack import StackSettings

_MOST_SHOWN = 30


def update_settings(stack: StackSettings, project: Path, *, run_team_rules: bool = True) -> RuleSettings:
    """The rule settings under which an update of the stack is judged."""
    environment = rule_environment(stack.name, stack.environment)
    return choose_rule_settings(None, project, environment, profile=Profile.MINIMAL, run_team_rules=run_team_rules)


def require_no_errors(
    stack: StackSettings, project: Path, releases: Mapping[str, Release], settings: RuleSettings | None = None
) -> None:
    """Refuse an update whose content, roles or settings have an error."""
    settings = settings or update_settings(stack, project)
    results = [Inspection(each, settings).run() for each in releases.values()]
    results += check_without_content(stack, project, settings).values()
    if errors := [finding for each in results for finding in each.findings]:
        fix = "Correct each, or exempt it in policies/rules.yaml. `adfkit check --stack NAME` lists them."
        raise InputError(*as_problems(errors, project), Problem("Nothing was changed.", fix))


class PublishGate:
    """What the rules say of publishing one release."""

    def __init__(self, release: Release) -> None:
        self._release = release
        self._settings, self._governed = _settings_for(release)

    def prepare(self) -> None:
        """Do ahead the part of `errors` that is the same whatever is written: load the rules, and analyse."""
        _ = self._release.needs
        Inspection(self._release, self._settings).run(only=frozenset())

    def errors(self, written: Set[ObjectId], present: Content) -> tuple[list[Finding], bool]:
        """The errors in the objects that a publish would write, and whether they stop it, as they do in a project.

        A credential in a plain field stops it anywhere, since publishing is what gives it away.
        An error in how the release fits its environment counts wherever it is, since any run can reach that object.
        `present` is what the factory has already, to which the source may refer.
        """
        release, settings = self._release, self._settings
        outside = set[ObjectId]().union(*release.needs.values()) - release.content.keys() - release.owned.keys()
        others = [present[each] for each in outside if each in present]
        release = replace(release, owned=Content(others).replacing(release.owned.values())) if others else release
        if not written:
            rules = tuple(each for each in (*content_rules(), *settings.team_rules) if each.subject is Subject.RELEASE)
            findings = Inspection(release, settings, rules).run().findings
        else:
            findings = Inspection(release, settings).run(only=written).findings
        errors = [each for each in findings if each.level is Level.ERROR]
        return errors, self._governed or any(each.rule == exposure.RULE for each in errors)


def _settings_for(release: Release) -> tuple[RuleSettings, bool]:
    project = project_around(release.project or Path.cwd())
    starts = [project] if project and release.stack else [release.path, *filter(None, [project])]
    found = (choose_rule_settings(None, start, release.environment) for start in starts)
    settings = next((each for each in found if each.baseline.file), None)
    governed = bool(settings or project or project_around(release.path))
    return replace(settings or RuleSettings(environment=release.environment), profile=Profile.MINIMAL), governed


def as_problems(errors: Iterable[Finding], start: Path) -> list[Problem]:
    """Each once, since a stack's factories share their roles, and often their source."""
    findings = grouped({(each.rule, each.where, each.message, each.file, each.line): each for each in errors}.values())
    more = len(findings) - _MOST_SHOWN
    problems = [_problem(each, start) for each in findings[:_MOST_SHOWN]]
    return problems + ([Problem(f"And {more:,} more errors.", SEE_ALL)] if more > 0 else [])


def _problem(finding: Finding, start: Path) -> Problem:
    file = finding.file and Path(str(finding.file).removeprefix(f"{start}{os.sep}"))
    message = f"{finding.rule}: {finding.where}: {finding.message}{also_in(finding)}"
    return Problem(message, finding.advice, file, finding.line)
