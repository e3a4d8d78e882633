"""Put every question about a stack. Nothing here writes, to Azure or to the stack."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from adfkit.arm.client import ArmClient, connect
from adfkit.arm.provider_settings import provider_settings
from adfkit.arm.reading import Reader
from adfkit.checking.gate import require_no_errors
from adfkit.common.background import in_background
from adfkit.common.lookup import at
from adfkit.content.model import ObjectId
from adfkit.content.shapes import as_list
from adfkit.deploy.soundness import require_sound_stack
from adfkit.doctor import resources, rights, secrets, sign_in, vms
from adfkit.doctor.model import Check, Diagnosis, Topic, ok, problem, unknown
from adfkit.doctor.pulumi_stack import open_stack
from adfkit.doctor.reading import Question, Subject, ask
from adfkit.errors import AdfkitError, InputError
from adfkit.settings.roles import load_roles
from adfkit.settings.stack import StackSettings
from adfkit.stack.project import load_stack
from adfkit.stack.release import Release, stack_releases
from adfkit.stack.state import State


def examine(name: str, project: Path, endpoint: str | None = None) -> Diagnosis:
    settings = load_stack(name, project)
    checks, config, state = open_stack(name, project)
    if config is None:
        return Diagnosis(name, [*checks, _nothing_else("Only Pulumi can read how this stack signs in.")])
    return Diagnosis(name, checks + examine_azure(settings, project, connect(endpoint, config), config, state))


def examine_azure(
    settings: StackSettings, project: Path, client: ArmClient, config: Mapping[str, str], state: State | None
) -> list[Check]:
    azure, checks = Reader(client), []
    try:
        checks.append(sign_in.identity(client))
        guid = sign_in.subscription_id(azure, provider_settings(config))
    except AdfkitError as error:
        remedy = "`pulumi up` signs in and connects in the same way, so fix this first."
        return [*checks, problem(Topic.SIGN_IN, str(error), remedy), _nothing_else("Azure could not be reached.")]
    if guid is None:
        checks.append(problem(Topic.SIGN_IN, "No subscription is chosen.", sign_in.CHOOSE))
    else:
        words = f"whether the subscription {guid} is in use"
        checks += ask([Question(Topic.SIGN_IN, words, partial(sign_in.subscription, azure, guid))])
    if guid is None or any(each.stops for each in checks):
        return [*checks, _nothing_else("There is no subscription to read.")]

    try:
        defines_roles = bool(load_roles(project / "roles", settings.roles))
        releases = stack_releases(settings, project, guid)
        source = in_background(_source, settings, project, releases, state)
    except InputError as error:
        defines_roles, releases, source = True, {}, None
        checks += _faults(error)
        checks.append(unknown(Topic.SOURCE, "which rights and secrets the content needs", "The source has errors."))
    subject = Subject(settings, guid, releases, defines_roles, state, azure)
    checks += ask(question for module in (rights, vms, resources, secrets) for question in module.questions(subject))
    checks += source.result() if source else []
    return sorted(checks, key=lambda each: list(Topic).index(each.topic))


def _source(settings: StackSettings, project: Path, releases: dict[str, Release], state: State | None) -> list[Check]:
    """A team's own program may declare more objects than the settings do. Only the last update shows those."""
    try:
        _require_sound(settings, project, releases)
    except InputError as error:
        try:
            _require_sound(settings, project, {key: each.owning(_owned(state, key)) for key, each in releases.items()})
        except InputError:
            return _faults(error)
        why = f"The last update declared it, and the settings do not.\n{error.problems[0]}"
        return [unknown(Topic.SOURCE, "whether your program still declares what the content refers to", why)]
    return [ok(Topic.SOURCE, "The settings, roles and content break no rule that stops an update.")]


def _require_sound(settings: StackSettings, project: Path, releases: Mapping[str, Release]) -> None:
    require_sound_stack(settings, releases.values(), partial(require_no_errors, settings, project, releases))


def _owned(state: State | None, key: str) -> set[ObjectId]:
    roots = (each for each in (state.resources if state else ()) if each.type == "pulumi:pulumi:Stack")
    return {ObjectId.parse(name) for each in roots for name in as_list(at(each.outputs, f"factories.{key}.owned"))}


def _faults(error: InputError) -> list[Check]:
    return [problem(Topic.SOURCE, str(error), "Correct these. `adfkit check --stack NAME` shows each in its file.")]


def _nothing_else(why: str) -> Check:
    return unknown(Topic.SIGN_IN, "anything about rights, providers, regions, VMs, names, resources or secrets", why)
