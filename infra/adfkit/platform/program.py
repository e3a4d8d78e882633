"""The Pulumi program: read the stack's settings, build the stack, and export what the command line needs."""

from __future__ import annotations

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pulumi

from adfkit.errors import AdfkitError
from adfkit.platform.debug_log import batch_debug_lines

if TYPE_CHECKING:
    from adfkit.platform.stack import Stack
    from adfkit.settings.stack import StackSettings

# The SDK makes millions of objects that live to the end. Scanning them again and again only costs time.
GC_THRESHOLD = 2_000_000
_FRAMES_TO_DECLARATION = 9


@contextmanager
def plain_errors() -> Iterator[None]:
    """Have Pulumi print adfkit's errors without a traceback."""
    try:
        yield
    except AdfkitError as error:
        raise pulumi.RunError(str(error)) from None


@contextmanager
def _short_stack_traces() -> Iterator[None]:
    """The SDK records the whole call stack of every resource. Beyond the line that declares it, ours are all alike.

    The limit holds for that record alone, since a user's transform can fail while the stack is being built.
    """
    sdk, name = vars(pulumi.runtime.resource), "_get_stack_trace"
    record: Any = sdk.get(name)  # A version without it never calls ours.

    def short(*arguments: object, **keywords: object) -> object:
        limit = getattr(sys, "tracebacklimit", None)
        sys.tracebacklimit = _FRAMES_TO_DECLARATION
        try:
            return record(*arguments, **keywords)
        finally:
            vars(sys)["tracebacklimit"] = limit

    sdk[name] = short
    try:
        yield
    finally:
        sdk[name] = record


def configured_settings(project: Path) -> StackSettings:
    """The settings as Pulumi resolved them, with secrets decrypted."""
    from adfkit.settings.stack import CONFIG_KEY, read_settings
    from adfkit.stack.project import stack_files

    namespace, key = CONFIG_KEY.split(":")
    name = pulumi.get_stack()
    data = pulumi.Config(namespace).get_object(key)
    decrypted = pulumi.runtime.is_config_secret(CONFIG_KEY)
    return read_settings(data, name, stack_files(project).get(name), decrypted=decrypted)


def run() -> Stack:
    """Build the stack that the settings describe, export its outputs, and return it for the program to add to."""
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Else Python walks every object as it exits.
    batch_debug_lines()
    from adfkit.platform.stored import reading_state  # Imports are quicker under that threshold.
    from adfkit.stack.project import find_project

    with plain_errors():
        project = find_project()
        reading_state(project)  # While the settings load.
        settings = configured_settings(project)
        from pulumi_azure_native import authorization

        from adfkit.platform.gate import start_early_check
        from adfkit.platform.stack import Stack  # Wrong settings are told without waiting for the SDK to load.

        # Loading this first gives the read time to end. On two cores, both at once would slow this process.
        _ = authorization.get_client_config
        start_early_check()
        with _short_stack_traces():
            stack = Stack(settings, project)
        for name, value in stack.outputs().items():
            pulumi.export(name, value)
    return stack
