"""`adfkit check`"""

from __future__ import annotations

import re
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, echo

from adfkit.checking.inspection import Inspection, check_without_content, combined
from adfkit.checking.sources import check_settings
from adfkit.cli import options
from adfkit.cli.sources import RuleProfile, inspect_source, require_deployable
from adfkit.errors import InputError
from adfkit.reports.findings.wording import count, shown_path, tally
from adfkit.rules.engine import Result
from adfkit.rules.fixes import write_fixes
from adfkit.rules.grouping import grouped
from adfkit.rules.model import Level
from adfkit.stack.project import find_project, load_stack


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    JUNIT = "junit"
    MARKDOWN = "markdown"


def command(
    path: options.SourcePath = None,
    profile: RuleProfile = None,
    stage: options.StageName = None,
    stack: options.Stack = None,
    factory: options.FactoryKey = None,
    parameters: options.ParametersFile = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    filter_file: options.FilterFile = None,
    rules_file: options.RulesFile = None,
    rule: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run only these rules, and show all they find.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Show every finding and place, not the first few.")] = False,
    fix: Annotated[bool, Option("--fix", help="Make the safe fixes, then report what is left.")] = False,
    unsafe_fixes: Annotated[bool, Option("--unsafe-fixes", help="Also make fixes that can change behaviour.")] = False,
    diff: Annotated[bool, Option("--diff", help="Show what --fix would change, and change nothing.")] = False,
    write_baseline: Annotated[bool, Option("--write-baseline", help="Accept today's findings.")] = False,
    no_baseline: Annotated[bool, Option("--no-baseline", help="Report and fix accepted findings too.")] = False,
    fail_on: Annotated[Level, Option(case_sensitive=False, help="The lowest level that exits with 1.")] = Level.ERROR,
    format: Annotated[Format, Option(case_sensitive=False, help="How to write the findings.")] = Format.TEXT,
    output: options.Output = None,
) -> None:
    """Find what will fail, leak or waste money in a factory, offline."""
    if unsafe_fixes and not (fix or diff):
        raise InputError("--unsafe-fixes needs --fix or --diff.")
    if diff + write_baseline + (format is not Format.TEXT) > 1:
        raise InputError("Use only one of --diff, --write-baseline and --format.")
    if write_baseline and (rule or include or exclude or filter_file):
        raise InputError("A baseline covers the whole factory. Leave out --rule and the selection.")

    # These flags speak of one source, and so need --factory where there are several.
    of_one_source = path or parameters or include or exclude or filter_file or fix or diff or write_baseline
    declared = load_stack(stack) if stack and not of_one_source else None
    keys: list[str | None] = [*declared.factories] if declared and not factory else [factory]
    with_content = [key for key in keys if declared and declared.factory(key).content]

    def conclude(result: Result) -> None:
        _emit(_render(result, format, everything or bool(rule)), output, workflow_commands=format is Format.GITHUB)
        if any(finding.level.rank <= fail_on.rank for finding in result.findings):
            raise Exit(1)

    if declared and not (with_content or stage or rule):
        result = check_settings(declared, factory, rules_file, profile, baseline=not no_baseline)
        if not result.failed:
            require_deployable(declared, [])
        conclude(result)
        return
    # Of a factory without content, `inspect_source` says that the flags need some.
    first, *others = with_content or keys[:1]

    def inspect(key: str | None = first) -> Inspection:
        found = inspect_source(path, stage, stack, key, parameters, rules_file, profile)
        found = found.selecting(include, exclude, filter_file)
        found = found.only(rule) if rule else found
        return found.without_baseline() if no_baseline else found

    inspection = inspect()
    if fix or diff:
        from adfkit.reports.findings.moved_secrets import secrets_to_create

        fixes = inspection.fixes(unsafe=unsafe_fixes)
        done = f"{count(sum(each.findings for each in fixes), 'place')} in {count(len(fixes), 'file')}."
        if diff:
            from adfkit.reports.findings.text import render_fixes

            _emit(render_fixes(fixes, inspection.run().content.secrets), output)
            echo("\n".join([f"Would fix {done}", *secrets_to_create(fixes)]), err=True)
            return
        write_fixes(fixes)
        echo("\n".join([f"Fixed {done}", *secrets_to_create(fixes)]), err=True)
        if inspection.settings.baseline.sources:
            echo("Findings in the baseline were left alone. Add --no-baseline to fix those too.", err=True)
        inspection = inspect() if fixes else inspection
    if write_baseline:
        file, accepted = inspection.accept_findings()
        echo(f"Wrote {shown_path(file)}, which accepts {tally(grouped(accepted)).lower()}. Commit it.")
        return
    result = inspection.run()
    rest = {str(key): inspect(key) for key in others}
    more = {key: each.run() for key, each in rest.items()}
    if declared and not (factory or rule):
        more |= check_without_content(declared, find_project(), inspection.settings)
    result = combined({str(first): result} | more)
    if inspection.release.stack and not (rule or result.failed):
        require_deployable(inspection.release.stack, [each.release for each in (inspection, *rest.values())])
    conclude(result)


def _render(result: Result, format: Format, everything: bool) -> str:
    module = import_module(f"adfkit.reports.findings.{'document' if format is Format.JSON else format}")
    return str(module.render(result, everything=everything))


def _emit(text: str, output: Path | None, *, workflow_commands: bool = False) -> None:
    """`echo` drops the colours when it writes to a pipe."""
    options.emit(re.sub(r"\x1b\[\d+m", "", text) if output else text, output, workflow_commands=workflow_commands)
