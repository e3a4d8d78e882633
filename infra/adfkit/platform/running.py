"""The running program: what its components know of one another, and when its own code has ended."""

from __future__ import annotations

import asyncio
import gc
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from concurrent.futures.thread import _WorkItem
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.sync_await import _sync_await

from adfkit.common.reach import reach
from adfkit.errors import InputError

if TYPE_CHECKING:
    from pulumi_azure_native.authorization import GetClientConfigResult

    from adfkit.checking.early import EarlyCheck

T = TypeVar("T")
STALL_SECONDS = 10.0
_STALL_CHECKS = 100
_GLANCE_SECONDS = 0.02
_TURNS_TO_SEND = 100  # Too few would only cost time.
_WATCHED = ("azure-native:datafactory:", "pulumi-python:dynamic")


class ProgramError(InputError, pulumi.RunError):
    """A mistake in a user's program. Pulumi prints a RunError without a traceback."""


@dataclass
class Program:
    built: dict[str, Any] = field(default_factory=dict)
    """Components by Azure id, in lower case."""
    creators: dict[str, str] = field(default_factory=dict)
    """The name of the component that creates each factory and vault, by Azure id in lower case."""
    routes: dict[str, list[pulumi.Resource]] = field(default_factory=dict)
    """The managed endpoints that lead to each target, by its id in lower case."""
    components: set[tuple[str, str, pulumi.Resource | None]] = field(default_factory=set)
    """The kind, name and parent of each."""
    contexts: set[str] = field(default_factory=set)
    connections: dict[pulumi.Resource | None, dict[str, Any]] = field(default_factory=dict)
    accounts: dict[pulumi.Resource | None, Any] = field(default_factory=dict)
    stand_ins: dict[pulumi.Output[Any], str] = field(default_factory=dict)
    marks: dict[str, tuple[pulumi.Output[list[str]], int]] = field(default_factory=dict)
    """By each mark's digest: the segments of the real id, and which of them it stands for."""
    shared_guard: Any = None
    """While a stack is being built, its guard and the checks that it has so far."""
    state: Future[Any] | None = None
    early_check: EarlyCheck | None = None
    awaits_end: bool = False
    """Some resource or output waits until the program's own code has returned."""
    declared: list[pulumi.ResourceTransformationArgs] = field(default_factory=list)
    """The resources so far that may be a factory's objects. `watchers` are told of each further one."""
    unseen: list[pulumi.Resource] = field(default_factory=list)
    """The resources that were declared before adfkit could look, and whose inputs Pulumi does not keep."""
    watchers: list[Callable[[pulumi.ResourceTransformationArgs], None]] = field(default_factory=list)

    def see(self, args: pulumi.ResourceTransformationArgs) -> None:
        if isinstance(args.resource, pulumi.CustomResource) and args.type_.startswith(_WATCHED):
            self.declared.append(args)
            for watcher in self.watchers:
                watcher(args)


def program() -> Program:
    """It is kept on the stack's root resource, since tests and the Automation API run many programs in one process."""
    root = vars(pulumi.runtime.get_root_resource())
    if "_adfkit" not in root:
        root["_adfkit"] = new = Program(unseen=_resources_so_far())
        pulumi.runtime.register_stack_transformation(new.see)
        for each in new.unseen:  # A child takes its transformations from its parent alone.
            each._transformations = [*each._transformations, new.see]
    found: Program = root["_adfkit"]
    return found


def _resources_so_far() -> list[pulumi.Resource]:
    """Pulumi keeps no list of them. Those of another program in this process belong to another event loop."""
    root, classes = pulumi.runtime.get_root_resource(), set(reach([pulumi.Resource], type.__subclasses__))
    found = [each for each in gc.get_objects() if type(each) in classes]  # `isinstance` would load lazy modules.
    return [each for each in found if each is not root and "_type" in vars(each) and _loops(each) & _loops(root)]


def _loops(resource: pulumi.Resource | None) -> set[asyncio.AbstractEventLoop]:
    parts = vars(urn).values() if (urn := vars(resource).get("urn")) is not None else ()
    return {each.get_loop() for each in parts if isinstance(each, asyncio.Future)}


def is_mocked() -> bool:
    """Whether Pulumi's mocks stand in for the engine, as in a unit test."""
    return isinstance(pulumi.runtime.settings.get_monitor(), MockMonitor)


def account(provider: pulumi.ProviderResource | None = None) -> GetClientConfigResult:
    """The subscription and tenant of a provider, or of the default one. Asking creates nothing."""
    from pulumi_azure_native import authorization, datafactory

    accounts = program().accounts
    if provider not in accounts:
        # The provider must first start and sign in. One of the SDK's largest modules loads during that wait.
        asyncio.ensure_future(sending()).add_done_callback(lambda _: datafactory.Factory)
        accounts[provider] = authorization.get_client_config(pulumi.InvokeOptions(provider=provider))
    found: GetClientConfigResult = accounts[provider]
    if provider and not found.subscription_id:
        raise ProgramError(
            f"The provider {provider.pulumi_resource_name!r} is configured from an Output that is not known yet, and "
            "adfkit derives names from its subscription. Configure it from plain values, config or a StackReference."
        )
    return found


async def sending() -> None:
    """Turn the event loop until the requests that wait for nothing are on their way. It does not await the answers."""
    for _ in range(_TURNS_TO_SEND):
        await asyncio.sleep(0)


def wait(awaitable: Awaitable[T]) -> T:
    """Block as an invoke does. Resources that are declared already go on being created."""
    return _sync_await(awaitable)


def wait_for_creation(awaitable: Awaitable[T]) -> T:
    """As `wait`, on a resource of the user's. Raises ValueError if that resource waits for the program in turn."""

    async def watched() -> T:
        task, idle = asyncio.ensure_future(awaitable), 0
        while not task.done():
            if idle == _STALL_CHECKS:
                raise ValueError(
                    "The program must wait here for a resource that waits for the program's end, since it depends on "
                    "content, a lock or a whole private Vault. Remove that dependency (vault.id will do), "
                    "or pass a plain id."
                )
            await asyncio.wait([task], timeout=STALL_SECONDS / _STALL_CHECKS)
            idle = idle + 1 if program().awaits_end and not _engine_is_busy() else 0
        return task.result()

    return wait(watched())


def _engine_is_busy() -> bool:
    """Pulumi makes each call to its engine in a pool's thread, for as long as the resource takes to create."""
    ours = threading.get_ident()  # The Automation API runs the program itself in such a thread.
    stacks = (traceback.walk_stack(top) for thread, top in sys._current_frames().items() if thread != ours)
    return any(frame.f_code is _WorkItem.run.__code__ for stack in stacks for frame, _ in stack)


def at_end(read: Callable[[], T]) -> pulumi.Output[T]:
    """What `read` gives once the program's own code has returned, and so has declared all that it will."""
    return pulumi.Output.from_input(awaited_at_end(read))


def awaited_at_end(read: Callable[[], T]) -> asyncio.Future[T]:
    """The same as an input that is no Output, in which one secret does not make the whole value a secret."""

    async def later() -> T:
        stalled = 0
        while _is_blocked():
            await asyncio.sleep(_GLANCE_SECONDS)
            stalled = stalled + 1 if _adds_transform() and not _engine_is_busy() else 0
            if stalled * _GLANCE_SECONDS > STALL_SECONDS:
                raise ProgramError(
                    "Pulumi adds a transform only once every earlier resource is done, and some of adfkit's wait for "
                    "the program's end. Register the transform before `run()` and before any component."
                )
        return read()

    program().awaits_end = True
    return asyncio.ensure_future(later())


def unless_waiting(resources: pulumi.Output[list[pulumi.Resource]]) -> pulumi.Output[list[pulumi.Resource]]:
    """`resources` come from the program's end, which a program that now waits for a resource would never reach."""

    async def chosen() -> Any:
        return [] if _is_blocked() else resources

    return pulumi.Output.from_input(chosen())


def _adds_transform() -> bool:
    names = ("register_resource_transform", "register_invoke_transform")
    return any(frame.f_code.co_name in names for frame, _ in traceback.walk_stack(None))


def _is_blocked() -> bool:
    """Pulumi has no hook for the end of a program, and also runs its event loop beneath each blocking call."""
    return any(
        frame.f_code is _sync_await.__code__ and frame.f_back.f_globals["__name__"] != "pulumi.runtime.mocks"
        for frame, _ in traceback.walk_stack(None)
        if frame.f_back
    )
