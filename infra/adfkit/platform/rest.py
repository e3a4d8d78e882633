"""Steps that azure-native cannot take, as dynamic resources that call Azure Resource Manager.

State refers to each provider class by module and name, so neither can change. The provider's process imports this
module in every preview: keep pydantic and the azure-native SDK out of it.
"""

from __future__ import annotations

import base64
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar
from urllib.parse import quote

import pulumi
from pulumi import dynamic
from pulumi.runtime.rpc import contains_unknowns

from adfkit.common.lookup import at
from adfkit.errors import AdfkitError, inert
from adfkit.platform.support import bodies
from adfkit.platform.support.connection import client, connection, provider_in, sign_in_early
from adfkit.platform.support.engine_log import show
from adfkit.platform.support.patience import retrying, wait_for

if TYPE_CHECKING:
    from adfkit.arm.client import ArmClient

FACTORY_API = "2018-06-01"
_SETTLED = {"", "succeeded", "failed", "canceled"}
_NEEDED_BY_CHECKS = ("adfkit.arm.client", "adfkit.deploy.live")
_WANTED: set[str] = set()
"""What the program's steps act on. A provider's process serves one update."""

Props: TypeAlias = dict[str, Any]
T = TypeVar("T")


def escaped(resource_id: str) -> str:
    return quote(resource_id, safe="/()")


def tell(text: str) -> None:
    """A dynamic provider cannot give a detailed diff, but it can add to Pulumi's output."""
    show(f"{inert(text)}\n")


class Step(dynamic.ResourceProvider):
    """The base of each provider here. Override `run`, and `undo` or `observe` if there is anything to undo or see.

    The outputs are the inputs, plus whatever `run` returns. `run` is called again when an input changes.
    The input `advice` is wording for messages, and is never compared.
    """

    serialize_as_secret_always = False
    REPLACED_BY: ClassVar[tuple[str, ...]] = ()
    """The inputs whose change makes this another step. The old one is undone first."""
    PASSIVE: ClassVar[tuple[str, ...]] = ()
    """The inputs whose change is only recorded."""
    ACTS_ON: ClassVar[tuple[str, ...]] = ()
    """The inputs that say what `undo` removes. It is skipped if another step of the program has the same, as when a
    resource is renamed: Pulumi creates the new one and then deletes the old, and in Azure they are one."""
    _wanted: set[str] | None = None

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        return {}

    def undo(self, arm: ArmClient, props: Props) -> None:
        pass

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        """For a refresh: the outputs that may have drifted, or None if the step's effect has gone."""
        return {}

    def refusals(self, olds: Props, news: Props) -> list[str]:
        """Why these inputs cannot be applied. A preview tells them, so at most read from Azure here."""
        return []

    def configure(self, req: dynamic.ConfigureRequest) -> None:
        """Pulumi calls this only in the provider's own process."""
        # Pulumi checks one resource at a time. A preview's first comes while the program is still loading the SDK.
        for name in _NEEDED_BY_CHECKS:
            import_module(name)
        self._wanted = _WANTED
        for operation in ("diff", "create", "update", "read", "delete"):
            setattr(self, operation, _without_traceback(getattr(self, operation)))

    def check(self, _olds: Props, news: Props) -> dynamic.CheckResult:
        self._want(news, bool(_olds))  # A replacement is checked as if it were new, before the old one is deleted.
        try:
            sign_in_early(news.get("connection"))
            reasons = self.refusals(_olds, news)
        except AdfkitError as error:
            reasons = [str(error)]
        return dynamic.CheckResult(news, [dynamic.CheckFailure("", inert(reason)) for reason in reasons])

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        changed = self._changed(_olds, _news)
        replaces = [key for key in self.REPLACED_BY if key in changed]
        return dynamic.DiffResult(changes=bool(changed), replaces=replaces, delete_before_replace=True)

    def create(self, props: Props) -> dynamic.CreateResult:
        outs = self.run(client(props.get("connection")), bodies.whole_numbers(props), None)
        self._want(props, True)
        return dynamic.CreateResult(props.get("resourceId") or props.get("path") or "step", _outputs(props, outs))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        outs = {key: value for key, value in _olds.items() if key not in _olds["inputKeys"]}
        if self._changed(_olds, _news) - {"connection", "__provider", *self.PASSIVE}:
            arm = client(_news.get("connection"))
            outs |= self.run(arm, bodies.whole_numbers(_news), bodies.whole_numbers(_olds))
        return dynamic.UpdateResult(_outputs(_news, outs))

    def read(self, id_: str, props: Props) -> dynamic.ReadResult:
        seen = self.observe(client(props.get("connection")), bodies.whole_numbers(props))
        return dynamic.ReadResult("", {}) if seen is None else dynamic.ReadResult(id_, props | seen)

    def delete(self, _id: str, _props: Props) -> None:
        if self._target(_props) not in (self._wanted or ()):
            self.undo(client(_props.get("connection")), bodies.whole_numbers(_props))

    def _target(self, props: Props) -> str:
        return json.dumps({key: props.get(key) for key in self.ACTS_ON}, sort_keys=True, default=str).lower()

    def _want(self, props: Props, wanted: bool) -> None:
        if self.ACTS_ON and self._wanted is not None:
            (self._wanted.add if wanted else self._wanted.discard)(self._target(props))

    def _changed(self, olds: Props, news: Props) -> set[str]:
        return {key for key in {*olds["inputKeys"], *news} if _compared(olds, key) != _compared(news, key)}


def _compared(props: Props, key: str) -> Any:
    """An input without its wording, which any release may change."""
    value = props.get(key)
    if key == "__provider":  # A pickle starts with its protocol, which differs between versions of Python.
        return base64.b64decode(props[key])[2:]
    if key == "fixed" and isinstance(value, dict):
        return sorted(value)
    if key == "expected" and isinstance(value, dict):
        return {path: rule[0] for path, rule in value.items()}
    return None if key == "advice" else value


def _without_traceback(operation: Callable[..., T]) -> Callable[..., T]:
    def guarded(*arguments: Any) -> T:
        try:
            return operation(*arguments)
        except AdfkitError as error:
            sys.tracebacklimit = 0  # Pulumi prints whatever `traceback.format_exc` gives.
            raise error from None

    return guarded


def _outputs(inputs: Props, outs: Props) -> Props:
    return inputs | outs | {"inputKeys": sorted(inputs)}


class StepResource(dynamic.Resource, module="adfkit", name="Step"):
    """The resource for a `Step`. Name the outputs that it adds, and those of them that are secret.

    `kind` says what it is, as the last part of its type. A resource that was deployed without one is kept.
    """

    def __init__(
        self,
        step: Step,
        name: str,
        inputs: Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
        *,
        kind: str | None = None,
        outputs: Sequence[str] = (),
        secret_outputs: Sequence[str] = (),
    ) -> None:
        props = {**inputs, "connection": connection(provider_in(opts)), **dict.fromkeys([*outputs, *secret_outputs])}
        ours = pulumi.ResourceOptions(additional_secret_outputs=list(secret_outputs))
        if kind:
            ours.aliases = [pulumi.Alias(type_=f"pulumi-python:{self._resource_type_name}")]
            vars(self)["_resource_type_name"] = f"dynamic/adfkit:{kind}"
        super().__init__(step, name, props, pulumi.ResourceOptions.merge(opts, ours))


class Merge(Step):
    """Owns the declared part of one resource. A PUT erases what it omits, so each write is read, merge, write."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("resourceId",)
    ACTS_ON: ClassVar[tuple[str, ...]] = ("resourceId",)
    PASSIVE: ClassVar[tuple[str, ...]] = ("initial", "takesOver", "onDelete", "fixed", "expected", "retryOn")
    IMPLIED: ClassVar[Props] = {}
    """The values that Azure leaves out of a reply."""

    def fetch(self, arm: ArmClient, props: Props) -> Props | None:
        live: Props | None = arm.get(escaped(props["resourceId"]), api_version=props["apiVersion"])
        return live

    def complete(self, body: Props, live: Props | None) -> Props:
        """The merged body, with whatever follows from the merge."""
        return body

    def put(self, arm: ArmClient, props: Props, body: Props, live: Props | None) -> None:
        etag = live and (live.get("eTag") or live.get("etag"))
        arm.call("PUT", escaped(props["resourceId"]), body, api_version=props["apiVersion"], if_match=etag)

    def refusals(self, olds: Props, news: Props) -> list[str]:
        if olds.get("resourceId") == news["resourceId"] and "body" in olds:
            rules = {path: (at(news.get("body"), path), fix) for path, fix in news["fixed"].items()}
            changed = _contradictions(news, rules, olds["body"])
            if not (changed and news["takesOver"]):  # What was taken over may have had the new value all along.
                return changed
        elif not news["takesOver"] or news["resourceId"] == olds.get("resourceId"):
            return []
        if contains_unknowns([news["resourceId"], news["expected"]]):
            return []  # The update checks again, once the resource that they come from exists.
        return self.obstacles(client(news.get("connection")), news)

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        """The SDK passes on no list of changes, which alone shows a new secret. Given no verdict, the engine makes one.

        It compares only inputs, and so would miss drift. A refresh never alters a write-only value, so those are safe.
        """
        result = super().diff(_id, _olds, _news)
        pairs = ([at(side.get("body"), path) for side in (_olds, _news)] for path in _news["writeOnly"])
        if not result.replaces and any(old and new and old != new for old, new in pairs):
            result.changes = None
        return result

    def obstacles(self, arm: ArmClient, props: Props) -> list[str]:
        """Why what exists in Azure cannot become what is declared."""
        live = self.fetch(arm, props)
        if live is None:
            return [] if "initial" in props else [_missing(props)]
        declared = {path: (at(props.get("body"), path), fix) for path, fix in props["fixed"].items()}
        rules = {path: rule for path, rule in declared.items() if rule[0] is not None}
        return _contradictions(props, rules | props["expected"], self._full(live))

    def to_write(self, props: Props, olds: Props | None, live: Props | None) -> Props | None:
        """The body of the PUT, or None if the resource is as declared already."""
        former = olds.get("declared", {}) if olds else {}
        # What is no longer declared goes back to its initial value, or else away.
        wanted = bodies.merge(bodies.seen(props.get("initial", {}), {}, former, ()), props.get("body", {}))
        before = props["initial"] if live is None else bodies.writable(live)
        body = self.complete(bodies.merge(before, wanted, former), live)
        unsure = props["writeOnly"] or (wanted and provisioning_state(live or {}) == "failed")
        return body if live is None or unsure or not bodies.same(self._full(body), self._full(before)) else None

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        def write() -> bool:
            live = self.fetch(arm, props)
            if live is None and "initial" not in props:
                raise AdfkitError(_missing(props))
            if (body := self.to_write(props, olds, live)) is not None:
                self.put(arm, props, body, live)
            return live is not None

        found = retrying(["412", *props["retryOn"]], write)
        live = wait_for(props["resourceId"], lambda: _settled(self.fetch(arm, props)))
        if provisioning_state(live) in ("failed", "canceled"):
            reason = at(live, "properties.error") or "Azure gave no reason"
            raise AdfkitError(f"{props['resourceId']} failed to provision: {reason}.")
        # A refresh puts what it sees in `body`, so what was declared is kept apart, without its values.
        declared = bodies.outline(props.get("body", {}))
        return {"declared": declared, "found": olds["found"] if olds else found and props["takesOver"]}

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        live = self.fetch(arm, props)
        if live is None or "body" not in props:
            return live and {}
        return {"body": bodies.seen(self._full(live), props["body"], props["declared"], props["writeOnly"])}

    def undo(self, arm: ArmClient, props: Props) -> None:
        if props["onDelete"] == "delete" and not props["found"] and self.fetch(arm, props) is not None:
            self.remove(arm, props)

    def remove(self, arm: ArmClient, props: Props) -> None:
        arm.call("DELETE", escaped(props["resourceId"]), api_version=props["apiVersion"])
        wait_for(f"the deletion of {props['resourceId']}", lambda: None if self.fetch(arm, props) else True)

    def _full(self, body: Props) -> Props:
        return bodies.merge({"tags": {}, "properties": {}} | self.IMPLIED, body)


def provisioning_state(live: Props) -> str:
    return str(at(live, "properties.provisioningState") or "").lower()


def _settled(live: Props | None) -> Props | None:
    return live if live is not None and provisioning_state(live) in _SETTLED else None


def _missing(props: Props) -> str:
    return f"{props['resourceId']} does not exist. Check the id, or run `pulumi up --refresh` if it was deleted."


def _contradictions(props: Props, rules: Mapping[str, tuple[Any, str]], actual: Props) -> list[str]:
    found = []
    for path, (wanted, fix) in rules.items():
        has = at(actual, path)
        if not (bool(has) == wanted if isinstance(wanted, bool) else bodies.alike(has, wanted)):
            found.append(f"{props['resourceId']} has {bodies.shown(has)} as its {path}. {fix}")
    return found


class RestResource(StepResource, module="adfkit", name="RestResource"):
    """One Azure resource, of which only what `body` declares, or once declared, is ever changed.

    - `initial` is sent beneath `body` at creation alone. With None, the resource must already exist.
    - With `takes_over` it may have been there before: a preview checks it, and if it was, it is never deleted.
    - `fixed` maps the dotted paths that Azure cannot change to advice.
    - `expected` maps paths to the value that what is taken over must have, and advice. True stands for any value.
    - `write_only` lists the paths that Azure does not echo. `retry_on` is as for `retrying`.
    - `step_inputs` are further inputs, for a `step` of your own.
    """

    def __init__(
        self,
        name: str,
        *,
        kind: str | None = None,
        resource_id: pulumi.Input[str],
        body: pulumi.Input[Mapping[str, Any]] | None,
        api_version: str = FACTORY_API,
        initial: Mapping[str, Any] | None = bodies.EMPTY,
        takes_over: bool = False,
        on_delete: str = "delete",
        fixed: Mapping[str, str] = bodies.EMPTY,
        expected: Mapping[str, tuple[Any, str]] = bodies.EMPTY,
        write_only: Sequence[str] = (),
        retry_on: Sequence[str] = (),
        step: Merge | None = None,
        step_inputs: Mapping[str, Any] = bodies.EMPTY,
        outputs: Sequence[str] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        inputs = {
            "resourceId": resource_id,
            "apiVersion": api_version,
            "body": body,
            "initial": None if initial is None else dict(initial),
            "takesOver": takes_over,
            "onDelete": "keep" if initial is None else on_delete,
            "fixed": dict(fixed),
            "expected": {path: list(rule) for path, rule in expected.items()},
            "writeOnly": list(write_only),
            "retryOn": list(retry_on),
            **step_inputs,
        }
        super().__init__(step or Merge(), name, inputs, opts, kind=kind, outputs=outputs)


class Call(Step):
    REPLACED_BY: ClassVar[tuple[str, ...]] = ("path",)
    ACTS_ON: ClassVar[tuple[str, ...]] = ("undo",)
    PASSIVE: ClassVar[tuple[str, ...]] = ("undo", "retryOn")

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        return {"reply": retrying(props["retryOn"], lambda: _call(arm, props, props["apiVersion"])) or {}}

    def undo(self, arm: ArmClient, props: Props) -> None:
        from adfkit.arm.client import ArmError

        try:
            if "undo" in props:
                _call(arm, props["undo"], props["apiVersion"])
        except ArmError as error:
            if error.status != 404:
                raise


def _call(arm: ArmClient, request: Props, api_version: str) -> Any:
    return arm.call(request["method"], escaped(request["path"]), request.get("payload"), api_version=api_version)


class RestAction(StepResource, module="adfkit", name="RestAction"):
    """One request, sent at creation and when it changes, never in a preview or a refresh.

    `undo` is a request, with `method`, `path` and perhaps `payload`, that is sent on deletion.
    """

    reply: pulumi.Output[dict[str, Any]]
    """A secret, since it may hold keys."""

    def __init__(
        self,
        name: str,
        *,
        kind: str | None = None,
        method: str,
        path: pulumi.Input[str],
        payload: pulumi.Input[Mapping[str, Any]] | None = None,
        api_version: str = FACTORY_API,
        undo: Mapping[str, Any] | None = None,
        retry_on: Sequence[str] = (),
        step: Call | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        request = {"method": method, "path": path, "payload": payload, "apiVersion": api_version}
        inputs = request | {"undo": undo, "retryOn": list(retry_on)}
        super().__init__(step or Call(), name, inputs, opts, kind=kind, secret_outputs=["reply"])
