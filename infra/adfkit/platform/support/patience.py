"""Wait for Azure, and try again while an error is one that passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from adfkit.common.polling import Poll
from adfkit.errors import AdfkitError

PATIENCE_SECONDS = 15 * 60.0
PAUSE_SECONDS = 10.0
T = TypeVar("T")


def _poll() -> Poll:
    return Poll(PATIENCE_SECONDS, PAUSE_SECONDS / 16, growth=2, longest=PAUSE_SECONDS)


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    """The first answer of `probe` that is not None."""
    poll = _poll()
    while (answer := probe()) is None:
        if not poll.again():
            raise AdfkitError(f"Gave up waiting for {what}. Run `pulumi up` again.")
    return answer


def retrying(texts: Sequence[str], attempt: Callable[[], T]) -> T:
    """Try again while Azure's error has a status, or holds words, among `texts`, as when a role has yet to
    propagate."""
    from adfkit.arm.client import ArmError

    poll = _poll()
    while True:
        try:
            return attempt()
        except ArmError as error:
            # A message holds ids, in which any three digits may occur.
            passing = any(text == str(error.status) if text.isdecimal() else text in str(error) for text in texts)
            if not passing or not poll.again():
                raise
