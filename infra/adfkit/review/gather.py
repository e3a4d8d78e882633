"""Compare a stack on this branch with the base branch and with what is deployed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from adfkit.content.model import JsonObject
from adfkit.content.secrets import mask_text
from adfkit.content.source import Folders
from adfkit.deploy.remarks import trigger_remarks
from adfkit.deploy.vault_secrets import supplied_secrets
from adfkit.errors import InputError, Problem
from adfkit.review.base import Base, checked_out
from adfkit.review.branch import Branch
from adfkit.review.connections import live_connections, resource_connections
from adfkit.review.content_only import as_deployed, changes_only_content
from adfkit.review.factories import (
    compare_connections,
    compare_factories,
    compare_infrastructure,
    live_pause,
    live_plan,
)
from adfkit.review.findings import Checks, compare_findings
from adfkit.review.git_drift import git_cautions
from adfkit.review.model import Review
from adfkit.review.resources import content_factory_id, content_to_publish, resource_changes, unprotected_by
from adfkit.review.vault_secrets import add_vault_secrets
from adfkit.rules.model import Finding
from adfkit.stack.project import POLICIES, find_project, stack_files
from adfkit.stack.pulumi_cli import ALREADY_LIVE, NO_CHECK, Preview, Runner, preview, run_pulumi
from adfkit.stack.target import stack_client

Rehearsal: TypeAlias = Callable[[Mapping[str, JsonObject], Mapping[str, str]], AbstractContextManager[Runner]]
"""Opens an empty Azure that has these resources, in which Pulumi runs with these variables."""
_BLIND = "Deletions and replacements may be missing from this review."
_MOST_AT_ONCE = 4


@dataclass(slots=True)
class _Job:
    """The review of one stack, while it is under way."""

    review: Review
    project: Path
    head: Branch
    base: Branch
    sandbox: Callable[[], AbstractContextManager[Runner]] | None
    content_only: bool
    """One preview in an empty sandbox stands for deploying the base and previewing against it."""


def review_stacks(
    names: Sequence[str], project: Path | None = None, base: str | None = None, rehearsal: Rehearsal | None = None
) -> list[Review]:
    """A review for each stack. They share one checkout of the base, and Pulumi previews them side by side.

    With a `rehearsal`, the base branch stands in for the real stack.
    """
    project = find_project(project)
    with checked_out(project, base) as copy, ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        reviews = [Review(name, copy.ref, rehearsal is not None) for name in names]
        folders: Folders = {}
        jobs = [job for each in reviews if (job := _prepare(each, project, copy, rehearsal, folders))]
        previews = [pool.submit(_preview, job) for job in jobs]
        for job in jobs:  # While Pulumi works.
            _ = job.head.content_results, job.base.content_results
        for job, seen in zip(jobs, previews, strict=True):
            _compare(job, seen.result())
        return reviews


def _prepare(review: Review, project: Path, copy: Base, rehearsal: Rehearsal | None, folders: Folders) -> _Job | None:
    """None if the branch cannot be read. The review then says why."""
    name = review.stack
    try:
        head = Branch.read(name, project, folders)
    except InputError as error:
        if not (_has_stack(name, project) or (copy.project and _has_stack(name, copy.project))):
            raise  # A misspelt name is the caller's mistake, and no verdict on the branch.
        review.problems += map(str, error.problems)
        _tidy(review, project, ())
        return None
    base = _read_base(name, copy, review, folders)
    if rehearsal is None:
        return _Job(review, project, head, base, None, content_only=False)
    sandbox = partial(rehearsal, head.supplied | base.supplied, base.stand_ins | head.stand_ins)
    return _Job(review, project, head, base, sandbox, changes_only_content(head, base, copy.changed))


def _compare(job: _Job, seen: Preview) -> None:
    review, head, base = job.review, job.head, job.base
    checks = Checks.of(head, base, seen)
    if job.content_only and checks.undecided:
        job.content_only = False
        seen = _preview(job)
        checks = Checks.of(head, base, seen)
    review.resources = resource_changes(seen)
    if unprotected := unprotected_by(seen):
        review.cautions.append(f"It lifts the protection of {unprotected:,} resources, so they can be deleted.")
    review.factories = list(compare_factories(head, base, review))
    compare_infrastructure(head, base, review)
    compare_connections(head, base, review)
    review.connections += [(None, each) for each in resource_connections(review.resources)]
    add_vault_secrets(review, head, base, seen)
    review.cautions += git_cautions(seen)
    if not review.rehearsed:
        _plan_live(review, job.project, head, seen)
    compare_findings(review, head, base, checks)
    _tidy(review, job.project, head.secrets | base.secrets)


def _has_stack(name: str, project: Path) -> bool:
    return name.rpartition("/")[2] in stack_files(project)


def _read_base(name: str, copy: Base, review: Review, folders: Folders) -> Branch:
    if copy.project and _has_stack(name, copy.project):
        try:
            return Branch.read(name, copy.project, folders)
        except InputError:
            review.cautions.append(f"The base branch's settings or source cannot be read. {_BLIND}")
    elif copy.ref is None:
        review.cautions.append(f"Git has no main branch here to compare with. {_BLIND} Commit, or pass `--base`.")
    else:
        review.notes.append("The base branch does not have this stack, so all of it counts as new.")
    return Branch()


def _preview(job: _Job) -> Preview:
    review = job.review
    with job.sandbox() if job.sandbox else nullcontext(run_pulumi) as run:
        if job.content_only:
            seen = _with_pack(job, run)
            if not seen.errors:
                return as_deployed(seen)
            job.content_only = False  # A first update can fail for other reasons than a later one.
        deploy = ("up", "--yes", "--skip-preview", f"--stack={review.stack}")
        variables = {NO_CHECK: "1", ALREADY_LIVE: "1"}
        if review.rehearsed and job.base.project and run(*deploy, cwd=job.base.project, variables=variables).returncode:
            review.cautions.append(f"The base branch deploys only in part to the sandbox. {_BLIND}")
        seen = _with_pack(job, run)
    review.problems += seen.errors
    return seen


def _with_pack(job: _Job, run: Runner) -> Preview:
    review, pack = job.review, job.project / POLICIES
    # A deployment refreshes first, and so undoes what was changed by hand. A rehearsal has no such changes.
    look = partial(preview, review.stack, job.project, refresh=not review.rehearsed, run=run)
    seen = look(policy_pack=pack if pack.is_dir() else None)
    review.refused_by_pack = False
    if seen.errors and pack.is_dir():
        # A violation ends the preview early, and Pulumi's JSON does not name it. This gives the whole picture.
        seen = look()
        review.refused_by_pack = not seen.errors
    return seen


def _plan_live(review: Review, project: Path, head: Branch, seen: Preview) -> None:
    """The factory may be behind the base branch, or edited by hand. The same update then does more than the branch."""
    if seen.errors or not review.factories:
        return
    client = stack_client(review.stack, project)
    for factory in review.factories:
        try:
            if inputs := content_to_publish(seen, factory.key):
                factory.live = live_plan(inputs, client, project, supplied_secrets(head.releases[factory.key]))
            elif factory_id := content_factory_id(seen, factory.key):
                factory.live = live_pause(factory_id, client)
            review.problems += map(str, factory.live.refusals)
            review.cautions += trigger_remarks(factory.live)
            review.connections += [(factory.key, x) for x in live_connections(factory.besides, factory.live.secrets)]
        except InputError as error:
            review.problems += map(str, error.problems)


def _tidy(review: Review, project: Path, secrets: Iterable[str]) -> None:
    """Drop the reasons that Pulumi, the planner and a rule all give. Take secrets and local paths out of the rest."""
    lines = (line.replace(f"{project}{os.sep}", "") for each in review.problems for line in each.splitlines())
    masked = [mask_text(line, secrets) for line in dict.fromkeys(lines) if line.strip()]
    errors = {each.message for each in review.errors}
    review.problems = [line for line in masked if not any(message in line for message in errors)]
    findings = [*review.new_findings, *review.old_errors]
    for factory in review.factories:
        warnings = [each for each in factory.plan.warnings if not any(_repeats(each, f) for f in findings)]
        factory.plan = replace(factory.plan, warnings=warnings)


def _repeats(warning: Problem, finding: Finding) -> bool:
    """They have the same words, or are about the same missing name in the same file."""
    if warning.message == finding.message:
        return True
    name = finding.place.partition("#")[2]
    return bool(name) and warning.file == finding.file and f"{name}," in warning.message.lower()
