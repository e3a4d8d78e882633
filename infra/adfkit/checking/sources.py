"""Load what is to be checked: a folder, a stage of it, or what a stack would deploy."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from adfkit.checking.inspection import Inspection, check_without_content, combined
from adfkit.content.export.reader import declares_infrastructure, is_parameters_file
from adfkit.content.source import load_source, template_of
from adfkit.content.stage.rows import stage_name
from adfkit.errors import InputError, Problem
from adfkit.rules.engine import Result
from adfkit.rules.model import Profile
from adfkit.rules.settings import choose_rule_settings
from adfkit.stack.nearby import borrowed_by
from adfkit.stack.options import with_flags
from adfkit.stack.project import find_project, load_stack
from adfkit.stack.release import Release

if TYPE_CHECKING:
    from adfkit.settings.stack import StackSettings


def inspect_path(
    path: Path | None = None,
    stage: str | None = None,
    parameters: Path | None = None,
    rules_file: Path | None = None,
    profile: Profile | None = None,
) -> Inspection:
    """A source with the nearest rule settings. By default it is `adf`, or else the working folder."""
    path = path or Path("adf" if Path("adf").is_dir() else ".")
    file = template_of(path) if path.exists() else None
    if file and declares_infrastructure(file):
        return _inspect_template(file, path, stage, parameters, rules_file, profile)
    release = Release.of_path(path, stage, parameters)
    settings = choose_rule_settings(rules_file, release.path, release.environment, profile=profile)
    return Inspection(replace(release, owned=borrowed_by(release)), settings)


def _inspect_template(
    file: Path, path: Path, stage: str | None, parameters: Path | None, rules_file: Path | None, profile: Profile | None
) -> Inspection:
    from adfkit.checking.template import TemplateCheck  # A folder's check must not wait for the estate.

    template = TemplateCheck(file)
    content = load_source(path, stage=stage, parameters_file=parameters, offline=True, read_template=template.read)
    if stage and not is_parameters_file(Path(stage)):
        environment = stage_name(stage)
    else:
        known = choose_rule_settings(rules_file, path).factory_environments
        environment, template.environment_source = template.environment(known)
    settings = choose_rule_settings(rules_file, path, environment, profile=profile)
    return Inspection(Release(content, path=path, environment=environment), settings, template=template)


def check_settings(
    stack: StackSettings, key: str | None, rules_file: Path | None, profile: Profile | None, *, baseline: bool
) -> Result:
    """For a factory that has no content, or without a `key` for a stack that has none."""
    project = find_project()
    settings = choose_rule_settings(rules_file, project, stack.environment, profile=profile)
    results = check_without_content(stack, project, settings if baseline else settings.without_baseline())
    return results[key] if key else combined(results)


def inspect_stack(
    name: str,
    key: str | None = None,
    path: Path | None = None,
    stage: str | None = None,
    parameters: Path | None = None,
    rules_file: Path | None = None,
    profile: Profile | None = None,
) -> Inspection:
    """`path`, `stage` and `parameters` replace what the stack's settings say."""
    project = find_project()
    stack = load_stack(name, project)
    factory = stack.factory(key)
    if factory.content is None and path is None:
        raise InputError(
            Problem(f"The stack {name!r} publishes no content.", "Set its `content.path`, or give a PATH.")
        )
    source = with_flags(factory.content, {"path": path, "parameters": parameters, "stage": stage}, project)
    settings = choose_rule_settings(rules_file, project, stack.environment, profile=profile)
    return Inspection(Release.of_stack(stack, factory, project, settings=source), settings)
