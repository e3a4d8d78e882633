"""Apply a stack's rules in a second process, while the Pulumi program loads the SDK.

All that it can tell the program is that there is no error. After any other end the program applies the rules itself,
so a failure here costs time and never passes anything.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from adfkit.common.background import in_background

if TYPE_CHECKING:
    from adfkit.settings.stack import StackSettings

_PASSED = b"no errors"


class EarlyCheck:
    """Make it well ahead: the process imports the rules before it is asked. It ends when this one does."""

    def __init__(self) -> None:
        # A fork is not safe beside gRPC's threads, and `multiprocessing` would run the user's program again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(each for each in sys.path if isinstance(each, str))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def passes(self, settings: StackSettings, project: Path, subscription_id: str) -> Future[bool]:
        """False after a warning too, so that the program gives it."""
        question = b""
        with suppress(RecursionError):  # Settings may nest more deeply than pickle can.
            question = pickle.dumps((settings, project, subscription_id))
        return in_background(lambda: self._process.communicate(question)[0] == _PASSED)


def _answer() -> None:
    gc.disable()
    import adfkit.estate.declared  # noqa: F401  (It brings pydantic and the settings.)
    from adfkit.checking.gate import require_no_errors, update_settings
    from adfkit.rules import catalogue
    from adfkit.stack.release import stack_releases

    catalogue.content_rules()
    catalogue.infrastructure_rules()
    settings, project, subscription_id = pickle.load(sys.stdin.buffer)
    rules = update_settings(settings, project, run_team_rules=False)  # Raises if there are any: they may ask Pulumi.
    require_no_errors(settings, project, stack_releases(settings, project, subscription_id), rules)
    os.write(sys.stdout.fileno(), _PASSED)
    os._exit(0)  # The program is waiting, and freeing a large factory takes long.


if __name__ == "__main__":
    _answer()
