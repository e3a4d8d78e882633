"""A release with its rule settings, ready to be checked, fixed or baselined."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from adfkit.content.model import Content, Kind, ObjectId
from adfkit.content.source import load_source
from adfkit.errors import InputError, Problem
from adfkit.rules.baseline import write_baseline
from adfkit.rules.catalogue import find_rule
from adfkit.rules.engine import Result, check_content, check_resources
from adfkit.rules.fixes import FileFix, plan_fixes
from adfkit.rules.model import Finding, Profile, Rule, RuleChoice, Subject
from adfkit.rules.settings import BASELINE_NAME, RuleSettings
from adfkit.stack.project import POLICIES
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.checking.template import TemplateCheck
    from adfkit.settings.factory import FactorySettings
    from adfkit.settings.stack import StackSettings

_SETTINGS_ALONE = "Infrastructure was checked only for errors in its settings. The policy pack checks the rest."
_LEFT_TO_OTHERS = (
    f"{_SETTINGS_ALONE}\n"
    "What depends on the live factory, such as starting a trigger, was not checked. `adfkit plan` checks it."
)
_UNKNOWN_VALUES = "\nValues that only a deployment has, such as those of unset environment variables, were not checked."


@dataclass(frozen=True, slots=True)
class Inspection:
    release: Release
    settings: RuleSettings
    rules: tuple[Rule, ...] | None = None
    template: TemplateCheck | None = None
    """For a template that declares infrastructure."""

    def run(self, only: Set[ObjectId] | None = None, *, whole_stack: bool = False) -> Result:
        """The content's findings, and for a stack the other errors that would stop `pulumi up`.

        With `only`, just those in these objects, and those in how the release fits its environment.
        `whole_stack` then keeps the stack's other errors too.
        """
        release = self.release
        if self.template:
            return self.template.run(release, self.settings, self.rules)
        result = check_content(release, self.settings, rules=self.rules, only=only)
        if self.rules is not None or not (release.stack and release.factory and release.project):
            return result
        more = check_declared(release.stack, release.factory, release.project, release, self.settings)
        errors = [each for each in more.findings if only is None or whole_stack or each.object_id in only]
        return replace(
            result,
            findings=sorted([*result.findings, *errors], key=lambda each: each.level.rank),
            exempted=result.exempted + more.exempted,
            baselined=result.baselined + more.baselined,
            expired=result.expired + more.expired,
            rules=result.rules | _errors_alone(replace(more, findings=errors)).rules,
            unjudged=_LEFT_TO_OTHERS + _UNKNOWN_VALUES * bool(release.content.unknown),
        )

    def selecting(self, include: list[str] | None, exclude: list[str] | None, filter_file: Path | None) -> Inspection:
        release = self.release.selecting(include, exclude, filter_file)
        if self.release.selected and not release.selected:
            fix = "Patterns have the form type.name, as in 'pipeline.Load*'."
            raise InputError(Problem("The selection leaves no object to check.", fix, release.path))
        return replace(self, release=release)

    def only(self, names: Iterable[str]) -> Inspection:
        """Just these rules, even those that the profile or the settings leave off."""
        rules = tuple({name.lower(): find_rule(name, self.settings.team_rules) for name in names}.values())
        if wrong := [rule.name for rule in rules if rule.subject is Subject.RESOURCE and not self.template]:
            raise InputError(
                Problem(f"{wrong[0]} checks infrastructure.", "The policy pack or `adfkit audit` runs it.")
            )
        choices = {each.name: replace(self.settings.choices.get(each.name, RuleChoice()), on=True) for each in rules}
        return replace(self, rules=rules, settings=replace(self.settings, profile=Profile.STRICT, choices=choices))

    def without_baseline(self) -> Inspection:
        return replace(self, settings=self.settings.without_baseline())

    def acceptable(self, only: Set[ObjectId] | None = None) -> list[Finding]:
        """Today's findings, but for those that hold in this environment alone."""
        result = self.without_baseline().run(only, whole_stack=True)
        found = [each for each in result.findings if result.rules[each.rule].subject is not Subject.RELEASE]
        return found + result.withheld

    def accept_findings(self) -> tuple[Path, list[Finding]]:
        """Write the baseline where later checks will find it, and return its file and what it accepts."""
        root = self.release.content.root or self.release.path
        if blind := [fault.problem for fault in self.release.content.faults if fault.rule == "file-unreadable"]:
            raise InputError(*blind)
        file = self.settings.baseline.file or _home(root) / POLICIES / BASELINE_NAME
        findings = self.acceptable()
        write_baseline(file, root, findings)
        return file, findings

    def fixes(self, *, unsafe: bool) -> list[FileFix]:
        """They are worked out on the files as they stand, so no overridden value can find its way into them."""
        if not (self.release.environment or self.release.settings):
            return plan_fixes(self.release.content, lambda content: self._check(content).findings, unsafe=unsafe)
        source = load_source(self.release.path, offline=True, folders=self.release.folders)
        deployed = {finding.fingerprint for finding in self.run().findings}
        cured = {finding.fingerprint for finding in self._check(source).findings} - deployed

        def check(content: Content) -> list[Finding]:
            return [finding for finding in self._check(content).findings if finding.fingerprint not in cured]

        return plan_fixes(source, check, unsafe=unsafe)

    def _check(self, content: Content) -> Result:
        return check_content(replace(self.release, content=content), self.settings, rules=self.rules)


def combined(results: Mapping[str, Result]) -> Result:
    """One result for a stack's factories, by key. A finding in a file that they share is told once."""

    def identity(finding: Finding) -> tuple[object, ...]:
        return finding.fingerprint, finding.file, finding.line, finding.path, finding.message

    parts = list(results.values())
    if len(parts) == 1:
        return parts[0]
    findings = {identity(finding): finding for each in parts for finding in each.findings}
    objects = {item.id: item for each in parts for item in each.content.values()}
    # An excerpt is looked up by the object's name, so one that differs between factories can have none.
    differing = {
        item.id for each in parts for item in each.content.values() if item.properties != objects[item.id].properties
    }
    content = Content(
        (item for item in objects.values() if item.id not in differing),
        root=parts[0].content.root,
        secrets=(secret for each in parts for secret in each.content.secrets),
    )
    unjudged = "\n".join(dict.fromkeys(line for each in parts for line in each.unjudged.splitlines()))
    return Result(
        findings=sorted(findings.values(), key=lambda each: (each.level.rank, each.rule)),
        exempted=list({identity(pair[0]): pair for each in parts for pair in each.exempted}.values()),
        baselined=list({identity(finding): finding for each in parts for finding in each.baselined}.values()),
        expired=list({repr(exemption): exemption for each in parts for exemption in each.expired}.values()),
        rules={name: rule for each in parts for name, rule in each.rules.items()},
        objects=sum(each.objects for each in parts),
        content=content,
        unjudged=f"It covers the factories {', '.join(results)}. {unjudged}".rstrip(),
    )


def check_declared(
    stack: StackSettings, factory: FactorySettings, project: Path, release: Release | None, settings: RuleSettings
) -> Result:
    """The errors that the infrastructure rules find in a stack's settings and roles, and in its runtimes' files."""
    from adfkit.estate.declared import declared_estate  # It needs pydantic, as the stack did.

    estate, files = declared_estate(stack, factory, project, release)
    result = check_resources(estate, replace(settings, profile=Profile.MINIMAL))
    published = release.selected.of_kind(Kind.INTEGRATION_RUNTIME, Kind.MANAGED_PRIVATE_ENDPOINT) if release else []
    by_name = {item.id.name: item for item in published}
    in_source = {each.label: by_name[each.name] for each in estate if each.name in by_name and each.label not in files}

    def placed(finding: Finding) -> Finding:
        if item := in_source.get(finding.object):
            return replace(finding, object_id=item.id, file=item.origin.file if item.origin else None)
        return replace(finding, file=files.get(finding.object, finding.file))

    return replace(result, findings=[placed(each) for each in result.findings])


def check_without_content(stack: StackSettings, project: Path, settings: RuleSettings) -> dict[str, Result]:
    """By key, the errors in the settings of the stack's factories that have no content. They stop an update too."""
    return {
        key: replace(_errors_alone(check_declared(stack, each, project, None, settings)), unjudged=_SETTINGS_ALONE)
        for key, each in stack.factories.items()
        if not each.content
    }


def _errors_alone(declared: Result) -> Result:
    """Settings show too little for a rule to pass, so only the rules that found something count as run."""
    found = [*declared.findings, *(finding for finding, _ in declared.exempted)]
    return replace(declared, rules={each.rule: declared.rules[each.rule] for each in found}, objects=0)


def _home(root: Path) -> Path:
    """The current folder if a search upwards from `root` reaches it, else the top of the repository, else `root`."""
    root, here = root.resolve(), Path.cwd().resolve()
    return next((each for each in (root, *root.parents) if each == here or (each / ".git").exists()), root)
