"""Apply the project's rules inside the program, so that an update without the policy pack stops on errors too."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Set
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pulumi

from adfkit.checking.early import EarlyCheck
from adfkit.content.graph import Graph
from adfkit.content.model import Content, ObjectId
from adfkit.errors import InputError
from adfkit.platform.running import ProgramError, at_end, is_mocked, program, unless_waiting
from adfkit.stack.pulumi_cli import NO_CHECK

if TYPE_CHECKING:
    from adfkit.settings.stack import StackSettings
    from adfkit.stack.release import Release


def start_early_check() -> None:
    """For the next `Stack`. It would only slow one core, and under mocks the SDK is loaded once for many programs."""
    if (os.cpu_count() or 1) > 1 and not is_mocked() and os.environ.get(NO_CHECK) != "1":
        with suppress(OSError):
            program().early_check = EarlyCheck()


def early_pass(settings: StackSettings, project: Path, subscription_id: str) -> Future[bool] | None:
    """Whether another process has found no error, so that `enforce_rules` is not needed. None if there is none."""
    check, program().early_check = program().early_check, None
    return check.passes(settings, project, subscription_id) if check else None


def enforce_rules(
    settings: StackSettings, project: Path, releases: Mapping[str, Release], added: Callable[[str], Set[ObjectId]]
) -> pulumi.ResourceOptions | None:
    """Raise on any error, unless the program's later lines may yet declare what the content refers to.

    Then the check is repeated at the program's end, when `added` gives each factory's objects. Every resource waits
    for that if it can, and the result is the options that make the content wait in any case.
    """
    from adfkit.checking.gate import require_no_errors

    def check(present: Callable[[str], Set[ObjectId]]) -> None:
        whole = {key: each.owning(present(key)) for key, each in releases.items()}
        try:
            require_no_errors(settings, project, whole)
        except InputError as error:
            raise ProgramError(*error.problems) from None

    if not _is_on():
        return None
    try:
        check(lambda _: set())
    except ProgramError as error:
        try:
            check(lambda key: _missing(releases[key]))
        except ProgramError:
            raise error from None
        verdict: pulumi.Output[list[pulumi.Resource]] = at_end(lambda: check(added)).apply(lambda _: [])
        held = pulumi.ResourceOptions(depends_on=unless_waiting(verdict))
        pulumi.runtime.register_stack_transformation(
            lambda args: pulumi.ResourceTransformationResult(args.props, pulumi.ResourceOptions.merge(args.opts, held))
        )
        return pulumi.ResourceOptions(depends_on=verdict)
    return None


def _missing(release: Release) -> set[ObjectId]:
    return set[ObjectId]().union(*Graph(release.content.values()).missing.values())


def enforce_content_rules(release: Release, project: Path) -> None:
    """For content that a program publishes without `Stack`."""
    from adfkit.checking.gate import PublishGate, as_problems

    if _is_on():
        # The rest of the program may declare what the source lacks. The publish holds each reference against Azure.
        elsewhere = Content.named(_missing(release))
        if errors := PublishGate(release).errors(release.selected.keys(), elsewhere)[0]:
            raise pulumi.RunError("\n".join(map(str, as_problems(errors, project))))


def _is_on() -> bool:
    if off := os.environ.get(NO_CHECK) == "1":
        pulumi.log.warn(f"{NO_CHECK} is set, so errors in content, roles and settings do not stop this run.")
    return not off
