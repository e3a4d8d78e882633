"""`adfkit report`"""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, echo

from adfkit.checking.environments import Environment, judge, preview_each, stack_environments
from adfkit.cli import options
from adfkit.cli.sources import RuleProfile, inspect_source, require_deployable, require_whole
from adfkit.content.selection import Selection
from adfkit.errors import InputError
from adfkit.estate.audit import audit_content
from adfkit.reports.environments import problem_lines
from adfkit.reports.html.page import page
from adfkit.rules.ahead import Pending
from adfkit.stack.project import project_around
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.reports.html.document import Document


def command(
    path: options.SourcePath = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Write to this file.")] = Path(
        "adfkit-report.html"
    ),
    title: Annotated[str | None, Option(metavar="TEXT", help="By default the project's or folder's name.")] = None,
    preview: Annotated[
        bool, Option("--preview", help="Run `pulumi preview`, to check the infrastructure and list every role.")
    ] = False,
    stage: options.StageName = None,
    stack: options.Stack = None,
    factory: options.FactoryKey = None,
    parameters: options.ParametersFile = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    filter_file: options.FilterFile = None,
    profile: RuleProfile = None,
    rules_file: options.RulesFile = None,
) -> None:
    """Write a factory's documentation, findings, cost and policy review as one HTML file."""
    inspection = inspect_source(path, stage, stack, factory, parameters, rules_file, profile)
    whole = inspection.release
    require_whole(whole.content)
    project = project_around(Path() if stack else whole.path)
    if preview and not project:
        raise InputError("--preview needs a Pulumi project, and there is no Pulumi.yaml at or above the source.")
    selection = Selection(include or (), exclude or (), filter_file)
    options.warn(*selection.warnings(whole.content.values()))
    inspection = inspection.selecting(include, exclude, filter_file)
    source, settings = inspection.release, inspection.settings

    names = [stack] if stack else []
    stacks = stack_environments(project, names, rules_file, profile, whole.folders) if project else []
    as_deployed = stack and source is whole and not (path or stage or parameters)
    result, document = judge(
        Pending(inspection.run, settings),
        stacks,
        partial(_describe, whole, source, stacks, priced=bool(stack)),
        same_as=whole.factory_name if as_deployed else None,
    )
    for each in stacks:
        if each.stack and each.audit and not each.audit.failed:
            with each.noting_problems():
                require_deployable(each.stack, each.releases.values())
    if preview and project:
        echo(f"Previewing {stack or 'each stack'}...", err=True)
        preview_each(stacks, project)
    name = settings.environment or "default"
    environments = stacks or [Environment(name, settings, audit_content([result], settings))]

    scope = f"Stack {stack}" if stack else f"Stage {settings.environment}" if stage else "As in source"
    scope += ", selected objects" * bool(include or exclude or filter_file)
    scope += ", previewed in the sandbox" * bool(preview and os.environ.get("ADFKIT_REHEARSAL"))
    title = title or (project or source.content.root or source.path).resolve().name
    options.emit(page(document.judged(title, scope, result, environments)), output)

    problems = [f"{each.name}: {text}" for each in environments for text in problem_lines(each)]
    options.warn(*problems)
    echo(f"Wrote {output}.", err=True)
    raise Exit(1 if preview and problems else 0)


def _describe(whole: Release, source: Release, stacks: list[Environment], *, priced: bool) -> Document:
    """Its modules load while the rules run."""
    from adfkit.cost.estimate import estimate
    from adfkit.cost.settings import nearest_cost_settings
    from adfkit.reports.html.document import Document

    borrowed, stack = ((), source.stack) if priced else (source.owned, None)
    prices = nearest_cost_settings(source.path)
    cost = estimate(source.view, prices, left_out=whole.left_out, borrowed=borrowed, stack=stack)
    known = whole.view.secret_values.union(source.view.secret_values, *(each.secrets for each in stacks))
    return Document(whole, source.left_out, cost, known)
