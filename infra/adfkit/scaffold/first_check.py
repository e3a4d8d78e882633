"""Check a project that was just written: accept what was wrong already, and say what is left to do."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from adfkit.checking.inspection import Inspection
from adfkit.common.processes import ahead
from adfkit.content.model import Content, Kind, ObjectId
from adfkit.content.source import Folders
from adfkit.content.stage.paths import show
from adfkit.deploy.planner import plan
from adfkit.errors import InputError
from adfkit.rules.baseline import fingerprints, without_repeats, write_baseline
from adfkit.rules.grouping import amount, grouped
from adfkit.rules.model import Finding, Level
from adfkit.rules.settings import BASELINE_NAME, load_rule_settings
from adfkit.stack.environments import DEV
from adfkit.stack.project import POLICIES, readable_stacks
from adfkit.stack.release import Release

_EXPOSING = ("linked-service-inline-secret", "secret-literal-in-pipeline", "config-inline-secret")
_MOST_PROBLEMS = 10


def first_check(project: Path, drafted: Container[str]) -> Iterator[str]:
    """Write the baseline, and yield what to tell the user. `drafted` names the stages whose files init wrote."""
    folders: Folders = {}
    stacks = list(readable_stacks(project))
    releases = {each.name: Release.of_stack(each, each.factory(), project, folders=folders) for each in stacks}
    dev = releases[DEV]
    # The source as it stands is what the check before a commit sees, with every stage file.
    whole = replace(Release.of_path(dev.path, folders=folders), owned=dev.owned)
    parts: dict[Release, set[ObjectId] | None] = {whole: None}
    for name, release in releases.items():
        parts[release] = _without_same_pipelines(release, whole) if name in drafted else None
    findings = _findings(parts, project / POLICIES / "rules.yaml")
    yield from _baseline(project / POLICIES / BASELINE_NAME, dev.path, findings)
    yield from _secrets(findings)
    try:
        plan(dev, Content())
    except InputError as error:
        for problem in error.problems[:_MOST_PROBLEMS]:
            yield f"Dev cannot be deployed until this is corrected: {problem}"
    for name, release in releases.items():
        stage = release.content.stage
        rows = {each.problem.line for each in release.content.faults if each.rule == "config-row-unsettled"}
        if stage and rows:
            yield (
                f"{name} does not deploy until you settle {len(rows):,} {'row' if len(rows) == 1 else 'rows'} in "
                f"{stage.file.relative_to(project).as_posix()}: replace each <TODO> with {name}'s value. "
                f"`adfkit check --stack {name}` lists what is left."
            )


def _without_same_pipelines(release: Release, whole: Release) -> set[ObjectId]:
    """Pipelines take most of a check's time, and a drafted row, which only asks for a value, adds no fault to one."""
    same = {
        item.id
        for item in release.content.of_kind(Kind.PIPELINE)
        if item.id in whole.content and item.properties == whole.content[item.id].properties
    }
    return release.content.keys() - release.left_out - same


def _findings(parts: dict[Release, set[ObjectId] | None], rules: Path) -> list[Finding]:
    """Each as often as any one release has it. What stops a publish whatever the rules say is not among them."""
    found: list[Finding] = []
    inspections = {each: Inspection(each, load_rule_settings(rules, each.environment)) for each in parts}
    with ahead([partial(inspections[each].acceptable, only) for each, only in parts.items()]) as waits:
        acceptable = [wait() for wait in waits]
    for release, added in zip(parts, without_repeats(acceptable, key=lambda each: each.fingerprint), strict=True):
        fatal = release.content.fatal_faults
        found += [each for each in added if not ((each.rule, each.file) in fatal or _azure_refuses(each))]
    return found


def _azure_refuses(finding: Finding) -> bool:
    return finding.rule == "name-invalid" and finding.level is Level.ERROR and finding.activity is None


def _baseline(file: Path, source: Path, findings: list[Finding]) -> Iterator[str]:
    name = f"{POLICIES}/{BASELINE_NAME}"
    if file.exists():
        yield f"Your {name} was kept. `adfkit check --stack dev --write-baseline` replaces it."
    elif fingerprints(findings):
        write_baseline(file, source, findings)
        accepted = grouped(each for each in findings if not each.crashed)
        errors = sum(each.level is Level.ERROR for each in accepted)
        among = f", including {errors:,} {'error' if errors == 1 else 'errors'}" if errors else ""
        yield (
            f"The factory's existing findings ({amount(accepted)}{among}) are accepted in a baseline, {name}, so only "
            "new ones are reported. To list those of a stack, run `adfkit check --stack NAME --no-baseline`."
        )


def _secrets(findings: list[Finding]) -> Iterator[str]:
    for each in (each for each in findings if each.rule in _EXPOSING):
        place = f"{each.file.name}, line {each.line}" if each.file and not each.path else show(each.path)
        if each.level is Level.ERROR:
            yield f"Rotate the secret in {each.object} at {place}, as git's history keeps it. Then use Key Vault."
        else:
            yield f"If {each.object} holds a secret at {place}, rotate it too."
