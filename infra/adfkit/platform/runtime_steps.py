"""What a self-hosted runtime needs beyond azure-native: keys, node slots, installs, job limits, links, routes.

State refers to each class by module and name, so neither can change.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import TYPE_CHECKING, ClassVar

from adfkit.common.lookup import at
from adfkit.errors import AdfkitError
from adfkit.facts.resource_ids import name_in
from adfkit.platform.rest import Props, Step, escaped
from adfkit.platform.support import bodies
from adfkit.platform.support.patience import retrying

if TYPE_CHECKING:
    from adfkit.arm.client import ArmClient

COMPUTE_API = "2024-11-01"
SCRIPT_VERSION = 1
"""State holds this in place of the node script's text. Raising it runs the script again on every node."""


def key_name(rotation: int) -> str:
    """A runtime's two keys take turns, so that nodes keep a valid one while the other is regenerated."""
    return "authKey2" if rotation % 2 else "authKey1"


def _rotation(props: Props | None) -> int:
    return int((props or {}).get("keyRotation", 0))


@contextmanager
def _ignoring(*statuses: int) -> Iterator[None]:
    from adfkit.arm.client import ArmError

    try:
        yield
    except ArmError as error:
        if error.status not in statuses:
            raise


class Password(Step):
    """Made once, and kept in the state."""

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        # The fixed start gives the kinds of character that Windows demands.
        return {} if olds else {"password": f"Aa1-{secrets.token_urlsafe(32)}"}


class RuntimeKey(Step):
    """Regenerates the spare key when `keyRotation` rises. With `shown`, its secret output holds the current key."""

    def refusals(self, olds: Props, news: Props) -> list[str]:
        before, now = _rotation(olds), _rotation(news)
        if not olds or now in (before, before + 1):
            return []
        return [
            f"The runtime {name_in(news['runtimeId'])} was deployed with keyRotation: {before}, and {now} could leave "
            f"its nodes without a valid key. Keep {before}, or set {before + 1} to rotate the key."
        ]

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        runtime, name = escaped(props["runtimeId"]), key_name(_rotation(props))
        if olds and _rotation(props) == _rotation(olds) + 1:
            arm.call("POST", f"{runtime}/regenerateAuthKey", {"keyName": name})
        return {"reply": {name: arm.call("POST", f"{runtime}/listAuthKeys")[name]} if props["shown"] else {}}


class NodeSlot(Step):
    """One of a runtime's four places for a node. Apart from the install, which can register and then fail."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("path",)
    ACTS_ON: ClassVar[tuple[str, ...]] = ("path",)

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        if olds:  # Another machine: the old one's registration would keep it out.
            self.undo(arm, olds)
        return {}

    def undo(self, arm: ArmClient, props: Props) -> None:
        with _ignoring(404):
            arm.call("DELETE", escaped(props["path"]))


class NodeInstall(Step):
    """Runs the node script with the runtime's current key, which so never enters the state.

    Azure may not run a command again that is sent unchanged, so an earlier one, failed or not, is deleted first.
    """

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        from adfkit.arm.client import ArmError
        from adfkit.content.secrets import mask_text

        path = escaped(props["resourceId"])
        if arm.get(path, api_version=COMPUTE_API):
            arm.call("DELETE", path, api_version=COMPUTE_API)
        key = arm.call("POST", f"{escaped(props['runtimeId'])}/listAuthKeys")[key_name(_rotation(props))]
        renewal = [{"name": "Rotated", "value": "yes"}] if _rotation(props) != _rotation(olds) else []
        command = {
            "source": {"script": (files("adfkit.platform") / "scripts" / "install-node.ps1").read_text("utf-8")},
            "parameters": [*props["body"]["properties"]["parameters"], *renewal],
            "protectedParameters": [{"name": "AuthKey", "value": key}],
        }
        try:
            arm.call("PUT", path, bodies.merge(props["body"], {"properties": command}), api_version=COMPUTE_API)
        except ArmError as error:
            reason = mask_text(str(error), [key])
            raise AdfkitError(f"The node was not set up. `pulumi up` tries again. Azure said: {reason}") from None
        return {}

    def _changed(self, olds: Props, news: Props) -> set[str]:
        """A state without a version has the text of the first."""
        stored = {"scriptVersion": 1, "keyRotation": 0} | bodies.without(olds, ["body.properties.source"])
        return super()._changed(stored, news)


class JobLimit(Step):
    """The limit belongs to the node, not the runtime, so it can be set only once the node has registered."""

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        path, limit, name = escaped(props["path"]), props["limit"], name_in(props["path"])
        if (node := arm.get(path)) is None:
            raise AdfkitError(f"The node {name} is not registered. Replace its VM with `pulumi up --replace URN`.")
        if limit > (most := node.get("maxConcurrentJobs") or limit):
            raise AdfkitError(f"The node {name} can run {most} jobs, not {limit}. Lower concurrentJobs, or raise size.")
        arm.call("PATCH", path, {"concurrentJobsLimit": limit})
        return {}

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        node = arm.get(escaped(props["path"]))
        return node and {"limit": node.get("concurrentJobsLimit")}


class Link(Step):
    """A linked runtime. azure-native would give up at the first refusal, while the new role has yet to propagate."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("resourceId", "sourceId")
    ACTS_ON: ClassVar[tuple[str, ...]] = ("resourceId", "sourceId")

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        from adfkit.arm.client import ArmError

        path, source = escaped(props["resourceId"]), props["sourceId"]
        if (live := arm.get(path)) and _source(live).lower() != source.lower():
            raise AdfkitError(
                f"{props['resourceId']} exists, and is not a link to {source}. Give the link another name, "
                "or remove that runtime in an update of its own."
            )
        try:
            retrying(["UnauthorizedIntegrationRuntimeAccess"], lambda: arm.call("PUT", path, props["body"]))
        except ArmError as error:
            if "UnsupportedVersionForSharableIR" not in str(error):
                raise
            raise AdfkitError(
                f"{source} cannot be shared until it has a node. Register one with the key that Studio shows "
                f"for it, then run `pulumi up` again. Azure said: {error}"
            ) from None
        return {}

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        live = arm.get(escaped(props["resourceId"]))
        if live is None or not _source(live):  # What took its place is not ours to delete.
            return None
        return {} if _source(live).lower() == props["sourceId"].lower() else {"sourceId": _source(live)}

    def undo(self, arm: ArmClient, props: Props) -> None:
        with _ignoring(404):
            arm.call("DELETE", escaped(props["resourceId"]))


class Unlink(Step):
    """A link that is deleted along with its factory stays listed at the source, and stops the source's deletion."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("path", "factoryName")
    ACTS_ON: ClassVar[tuple[str, ...]] = ("path", "factoryName")

    def undo(self, arm: ArmClient, props: Props) -> None:
        source, factory = escaped(props["path"]), props["factoryName"]
        with _ignoring(403, 404):  # The source's owner may not let us look.
            links = at(arm.call("POST", f"{source}/getStatus"), "properties.typeProperties.links") or ()
            if any(link["dataFactoryName"].lower() == factory.lower() for link in links):
                arm.call("POST", f"{source}/removeLinks", {"factoryName": factory})


class EndpointPlace(Step):
    """Refuses to give a private endpoint another address or resource group, which means making it again."""

    def refusals(self, olds: Props, news: Props) -> list[str]:
        if not olds or news["mayReplace"]:
            return []
        spelling = olds.get("spelling")
        if spelling and spelling != news.get("spelling") and olds["resourceGroup"] == news.get("resourceGroup"):
            return [f"Another letter case would delete the endpoint. Keep network.endpointResourceGroup: {spelling}."]
        places = {"address": "one that Azure chose", "resourceGroup": "the stack's"}
        return [
            f"The endpoint's {key} would change from {olds.get(key, default)} to {news.get(key, default)}. That "
            "deletes it and makes it again, and nodes are cut off until its name resolves to the new one. Undo the "
            "change, or set network.replaceEndpoints: true for one update."
            for key, default in places.items()
            if olds.get(key) != news.get(key)
        ]


def _source(runtime: Props) -> str:
    return str(at(runtime, "properties.typeProperties.linkedInfo.resourceId") or "")
