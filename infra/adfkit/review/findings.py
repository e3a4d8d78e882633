"""Apply the rules to both branches, and tell which findings come, stay and go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from adfkit.checking.inspection import check_declared
from adfkit.content.model import JsonObject, ObjectId
from adfkit.errors import InputError
from adfkit.estate.audit import worth_telling
from adfkit.estate.program import read_estate, resources_in
from adfkit.review.branch import Branch
from adfkit.review.model import Fate, Review
from adfkit.rules import baseline, catalogue
from adfkit.rules.engine import Result, check_resources
from adfkit.rules.exemptions import added_exemptions
from adfkit.rules.model import Finding, Level
from adfkit.rules.settings import RuleSettings
from adfkit.stack.project import POLICIES
from adfkit.stack.pulumi_cli import Preview


@dataclass(slots=True)
class _Checked:
    """One branch under its own rule settings."""

    results: list[Result] = field(default_factory=list)
    resources: set[str] = field(default_factory=set)
    """The labels of those that the rules read."""
    problems: list[str] = field(default_factory=list)


class Checks(NamedTuple):
    head: _Checked
    base: _Checked

    @classmethod
    def of(cls, head: Branch, base: Branch, seen: Preview) -> Checks:
        # An incomplete preview would make the rules miss what it never reached.
        after, before = ([], []) if seen.errors else (resources_in(seen.document), seen.before)
        return cls(_check(head, after), _check(base, before))

    @property
    def undecided(self) -> bool:
        """A rule needed a value that Azure gives only once a resource exists."""
        return any(each.undecided for side in self for result in side.results for each in result.findings)


def compare_findings(review: Review, head: Branch, base: Branch, checks: Checks) -> None:
    checked = checks.head
    now = _each_once(checked.results, head.rules)
    earlier = _each_once(checks.base.results, base.rules)
    review.problems += checked.problems
    review.new_findings, old = baseline.split(now, baseline.fingerprints(earlier))
    review.old_errors = [each for each in old if each.level is Level.ERROR]
    relaxed = dict(_relaxed_rules(head.rules, base.rules)) if base.stack else {}
    gone = [each for each in baseline.new_findings(earlier, now) if not (each.crashed or each.undecided)]
    review.gone_findings = list(_fates(gone, checked, head, _left_behind(review, head, base), relaxed))
    review.exemptions = added_exemptions(head.rules.exemptions, base.rules.exemptions)
    review.relaxations = [*relaxed.values(), *_longer_baseline(head.rules, base.rules)] if base.stack else []
    if review.refused_by_pack and not review.errors:
        review.problems.append(f"The policy pack stops it. `pulumi preview --policy-pack {POLICIES}` says why.")


def _check(branch: Branch, resources: list[JsonObject]) -> _Checked:
    """What the program checks before an update, whatever the preview reached, and then what the policy pack does."""
    stack, project = branch.stack, branch.project
    if not (stack and project):
        return _Checked()
    checked = _Checked(list(branch.content_results))
    try:
        for key, factory in stack.factories.items():
            checked.results.append(check_declared(stack, factory, project, branch.releases.get(key), branch.rules))
        estate = read_estate(resources, stack.environment, project)
        checked.results.append(check_resources(estate, branch.rules))
        checked.resources = {each.label for each in estate}
    except InputError as error:
        checked.problems += map(str, error.problems)
    return checked


def _each_once(results: Iterable[Result], settings: RuleSettings) -> list[Finding]:
    """Factories share roles and often a source, and the preview repeats what the settings declare."""
    told = (worth_telling(result, settings) for result in results)
    added = baseline.without_repeats(told, key=lambda each: (each.level, each.fingerprint))
    return sorted((each for group in added for each in group), key=lambda each: each.level.rank)


def _left_behind(review: Review, head: Branch, base: Branch) -> set[ObjectId]:
    """The objects that are no longer published, and stay in a factory as they are."""
    left: set[ObjectId] = set()
    for factory in (each for each in review.factories if head.factory(each.key)):
        dropped = base.deployed(factory.key).keys() - head.deployed(factory.key).keys()
        left |= dropped - set(factory.deleted) - head.owned(factory.key).keys()
    return left


def _fates(
    gone: list[Finding], checked: _Checked, head: Branch, left: set[ObjectId], relaxed: dict[str, str]
) -> Iterator[tuple[Finding, Fate]]:
    results = checked.results
    exempted = {finding.fingerprint for result in results for finding, _ in result.exempted}
    baselined = {finding.fingerprint for result in results for finding in result.baselined}
    unsure = {(f.rule, f.object) for result in results for f in result.findings if f.crashed or f.undecided}
    ran = {name for result in results for name in result.rules}

    def fate(finding: Finding) -> Fate:
        if finding.fingerprint in exempted:
            return Fate.EXEMPTED
        if finding.fingerprint in baselined:
            return Fate.BASELINED
        if finding.object_id in left:
            return Fate.LEFT_OUT
        if finding.rule in relaxed:
            return Fate.RELAXED if finding.rule in ran else Fate.TURNED_OFF
        if (finding.rule, finding.object) in unsure:
            return Fate.NOT_EVALUATED
        if (owner := finding.object_id) is None:
            is_resource = finding.rule in infrastructure
            return Fate.UNMANAGED if is_resource and finding.object not in checked.resources else Fate.FIXED
        if any(each.content.is_unknown(owner, finding.path) for each in head.releases.values()):
            return Fate.NOT_EVALUATED
        return Fate.FIXED

    infrastructure = {each.name for each in catalogue.infrastructure_rules()}
    return ((each, fate(each)) for each in gone)


def _relaxed_rules(head: RuleSettings, base: RuleSettings) -> Iterator[tuple[str, str]]:
    """A lower level or another threshold lets through as much as an exemption does."""
    kept = {each.name: each for each in (*catalogue.all_rules(), *head.team_rules)}
    for rule in (*catalogue.all_rules(), *base.team_rules):
        was, now = base.level(rule), head.level(kept[rule.name]) if rule.name in kept else None
        if was and (not now or now.rank > was.rank):
            yield rule.name, f"{rule.name} goes from {was} to {now or 'off'}."
        elif was and base.options(rule) != (options := head.options(kept[rule.name])):
            changed = [key for key in options if options[key] != base.options(rule).get(key)]
            yield rule.name, f"{rule.name} has another {', '.join(changed)}."


def _longer_baseline(head: RuleSettings, base: RuleSettings) -> Iterator[str]:
    accepted = [sum(each.baseline.sources.values(), Counter[baseline.Fingerprint]()) for each in (head, base)]
    for name, count in Counter(each[0] for each in (accepted[0] - accepted[1]).elements()).items():
        yield f"The baseline accepts {count:,} more of {name}."
