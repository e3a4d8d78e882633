"""Send the SDK's routine debug lines in batches.

It writes five for each resource, with or without `--debug`, and waits for the engine after each. That is a seventh of
a preview's time.
"""

from __future__ import annotations

import asyncio
from typing import Any

import pulumi
from pulumi.runtime.proto import engine_pb2

_ROUTINE = ("registering resource", "resource registration", "register resource outputs", "beginning rpc")
_HELD_SECONDS = 0.1


def batch_debug_lines() -> None:
    """No line is lost or reordered: any other message, such as the SDK's last, sends the batch first."""
    engine: Any = pulumi.runtime.settings.get_engine()
    if engine is None:
        return
    send, loop = engine.Log, asyncio.get_event_loop()
    held: list[str] = []

    def flush() -> None:
        if held:
            lines, held[:] = "\n".join(held), []
            send(engine_pb2.LogRequest(severity=engine_pb2.DEBUG, message=lines))

    def log(request: engine_pb2.LogRequest) -> None:
        if request.severity == engine_pb2.DEBUG and request.message.startswith(_ROUTINE):
            if not held:
                loop.call_later(_HELD_SECONDS, flush)
            held.append(request.message)
        else:
            flush()
            send(request)

    engine.Log = log
