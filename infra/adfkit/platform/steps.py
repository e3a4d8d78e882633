"""What is particular to each kind of resource that adfkit manages over REST. These names are stored in state."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, ClassVar

from pulumi import dynamic

from adfkit.common.lookup import at
from adfkit.deploy.ssis import is_started, stop_command
from adfkit.errors import AdfkitError
from adfkit.facts.resource_ids import collection_of, name_in
from adfkit.platform.rest import Merge, Props, Step, escaped, provisioning_state, tell
from adfkit.platform.support import bodies
from adfkit.platform.support.connection import client
from adfkit.platform.support.patience import retrying, wait_for

if TYPE_CHECKING:
    from adfkit.arm.client import ArmClient

_PROVIDERS_API = "2021-04-01"


class FactoryMerge(Merge):
    """A refresh notes an undeclared git connection as the output `repository`, since it cannot know the environment.

    The input `undeclaredGit` says what follows from that: "disconnect", "report", or without it nothing.
    """

    IMPLIED: ClassVar[Props] = {
        "identity": {"userAssignedIdentities": {}},
        "properties": {"publicNetworkAccess": "Enabled", "globalConfigurations": {}},
    }

    def fetch(self, arm: ArmClient, props: Props) -> Props | None:
        live = super().fetch(arm, props)
        if live and live.get("identity"):
            # Without what Azure fills in, which a PUT must not send back.
            attached: Props = {key: {} for key in live["identity"].get("userAssignedIdentities") or ()}
            kind = live["identity"].get("type", "").replace(" ", "")
            live["identity"] = {"type": kind, "userAssignedIdentities": attached}
        return live

    def complete(self, body: Props, live: Props | None) -> Props:
        attached = body["identity"].get("userAssignedIdentities")
        both = {"type": "SystemAssigned,UserAssigned", "userAssignedIdentities": attached}
        body = body | {"identity": both if attached else {"type": "SystemAssigned"}}
        if not bodies.same(at(live, "properties.encryption"), at(body, "properties.encryption")):
            body = bodies.without(body, ["properties.encryption.keyVersion"])  # That is a version of the old key.
        old, new = (at(each, "properties.repoConfiguration.type") for each in (live, body))
        if old and new and old != new:
            foreign = ["lastCommitId", "clientId", "clientSecret"]
            foreign += ["projectName", "tenantId"] if "GitHub" in new else ["hostName"]
            body = bodies.without(body, [f"properties.repoConfiguration.{key}" for key in foreign])
        return body

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        seen = super().observe(arm, props)
        if seen and "SystemAssigned" in (at(seen, "body.identity.type") or ""):
            # The type also counts identities that others attached, which are no drift.
            declares_any = props["declared"]["identity"]["userAssignedIdentities"]
            seen["body"]["identity"]["type"] = "SystemAssigned,UserAssigned" if declares_any else "SystemAssigned"
        if seen and "repoConfiguration" not in props["declared"].get("properties", {}):
            from adfkit.deploy.live import repository_of

            repository = repository_of(self.fetch(arm, props))
            if repository or props.get("repository"):
                seen["repository"] = repository or ""
        return seen

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        if _olds.get("repository") and _news.get("undeclaredGit"):
            remedy = "An update disconnects it." if _disconnects(_olds, _news) else "Disconnect it in Studio."
            name = name_in(_olds["resourceId"])
            tell(f"{name} is connected to the git repository {_olds['repository']!r}. Only dev should be. {remedy}")
        return super().diff(_id, _olds, _news)

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        if not (olds and _disconnects(olds, props)):
            return super().run(arm, props, olds)
        # What was once declared is left out of the PUT, and that is how Azure disconnects git.
        former = bodies.merge(olds["declared"], {"properties": {"repoConfiguration": {}}})
        return super().run(arm, props, olds | {"declared": former}) | {"repository": ""}

    def _changed(self, olds: Props, news: Props) -> set[str]:
        changed = super()._changed(olds, news) - {"undeclaredGit"}
        return changed | {"repository"} if _disconnects(olds, news) else changed


def _disconnects(olds: Props, news: Props) -> bool:
    return bool(olds.get("repository")) and news.get("undeclaredGit") == "disconnect"


class PrincipalLookup(Merge):
    """Reads a managed identity's principal once, so that later previews know it."""

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        return super().run(arm, props, olds) | (self.observe(arm, props) or {})

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        live = self.fetch(arm, props)
        principal = at(live, "identity.principalId") or at(live, "properties.principalId")
        return {"principalId": principal} if principal else None


class SecretMerge(Merge):
    def complete(self, body: Props, live: Props | None) -> Props:
        """A new value must not inherit that the old one was disabled, or when it expired."""
        fresh: Props = bodies.without(body, ["properties.attributes"])
        return fresh

    def undo(self, arm: ArmClient, props: Props) -> None:
        *_, vault, _, name = props["resourceId"].split("/")
        tell(f"The secret {name} is not deleted from {vault}. `az keyvault secret delete` does that.")


class VaultMerge(Merge):
    """The input `resumes` says that a killed update of this stack created the vault."""

    PASSIVE: ClassVar[tuple[str, ...]] = (*Merge.PASSIVE, "resumes")
    IMPLIED: ClassVar[Props] = {
        "properties": {
            "publicNetworkAccess": "Enabled",
            "softDeleteRetentionInDays": 90,
            "networkAcls": {"defaultAction": "Allow", "bypass": "AzureServices", "ipRules": []},
        }
    }

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        # Else the stack would switch someone's vault to RBAC, and delete it in the end.
        if olds is None and "initial" in props and not props.get("resumes") and self.fetch(arm, props):
            raise AdfkitError(
                f"{props['resourceId']} exists already. Give it as vault.existingId or vault.adoptId, or choose "
                "another name."
            )
        return super().run(arm, props, olds)

    def complete(self, body: Props, live: Props | None) -> Props:
        """Azure refuses a vault without the first three, and dropping a setting must not open the firewall."""
        keys = ("sku", "softDeleteRetentionInDays", "enablePurgeProtection", "networkAcls")
        kept = {key: value for key in keys if (value := at(live, f"properties.{key}"))}
        return body | {"properties": bodies.without(kept, ["networkAcls.ipRules"]) | body["properties"]}

    def put(self, arm: ArmClient, props: Props, body: Props, live: Props | None) -> None:
        from adfkit.arm.client import ArmError

        try:
            super().put(arm, props, body, live)
        except ArmError as conflict:
            if live is not None or conflict.status != 409:
                raise
            # A deleted vault keeps its name. Looking it up would need rights on the whole subscription.
            basics = {key: body["properties"][key] for key in ("tenantId", "sku")}
            recovery = {"location": body["location"], "properties": basics | {"createMode": "recover"}}
            try:
                super().put(arm, props, recovery, None)
            except ArmError:
                raise conflict from None


class KeyCreation(Merge):
    """Azure Resource Manager can create a key, but never change or delete it."""

    def put(self, arm: ArmClient, props: Props, body: Props, live: Props | None) -> None:
        if live is None:
            super().put(arm, props, body, live)


class ManagedEndpointMerge(Merge):
    REPLACED_BY: ClassVar[tuple[str, ...]] = ("resourceId", "body")

    def fetch(self, arm: ArmClient, props: Props) -> Props | None:
        name = name_in(props["resourceId"]).lower()
        return next((each for each in self._all(arm, props) if each["name"].lower() == name), None)

    def put(self, arm: ArmClient, props: Props, body: Props, live: Props | None) -> None:
        """Azure changes no endpoint, so one that failed to provision has to go before it is tried again."""
        if live is not None and provisioning_state(live) == "failed":
            self.remove(arm, props)
            body, live = props["body"], None
        super().put(arm, props, body, live)

    def obstacles(self, arm: ArmClient, props: Props) -> list[str]:
        paths = ("properties.privateLinkResourceId", "properties.groupId")
        twins = [
            f"The endpoint {each['name']} already leads to this target, and Azure allows only one. "
            f"List the target under managedEndpoints with name: {each['name']}."
            for each in self._all(arm, props)
            if all(bodies.alike(at(each, path) or "", at(props["body"], path) or "") for path in paths)
            and not props["resourceId"].lower().endswith(f"/{each['name']}".lower())
        ]
        return twins or super().obstacles(arm, props)

    def _all(self, arm: ArmClient, props: Props) -> list[Props]:
        """Azure has answered 400, not 404, for an endpoint or a network that is missing."""
        from adfkit.arm.client import ArmError

        try:
            return arm.list(escaped(collection_of(props["resourceId"])))
        except ArmError as error:
            if error.status in (400, 404):
                return []
            raise


class Approval(Step):
    """Approves the one connection on the target that comes from this managed endpoint."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("endpointId", "request")

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        if self.observe(arm, props) is not None:  # Someone has approved it, so no right on the target is needed.
            return {}
        what = f"the connection on {props['targetId']}, which you can also approve by hand"
        connection = wait_for(what, lambda: self._connection(arm, props))
        if _status(connection) == "Pending":
            state = {"status": "Approved", "description": f"Approved by adfkit for {props['endpointId'].split('/')[8]}"}
            body = {"properties": {"privateLinkServiceConnectionState": state}}  # The rest is mostly read-only.
            path = escaped(f"{props['targetId']}/privateEndpointConnections/{connection['id'].rpartition('/')[2]}")
            # A target takes one change at a time, and other factories may be connecting to it.
            # The operation is not polled: SQL puts it under the resource group, beyond a role on the server.
            retrying(["409"], lambda: arm.request("PUT", path, body, api_version=props["apiVersion"]))
        return wait_for(f"the factory to see the approval of {props['endpointId']}", lambda: self._outcome(arm, props))

    def _outcome(self, arm: ArmClient, props: Props) -> Props | None:
        if self.observe(arm, props) is not None:
            return {}
        connection = self._connection(arm, props)
        status = _status(connection) if connection else "Disconnected"
        if provisioning_state(connection or {}) == "failed":
            status = "Failed"
        if status not in ("Pending", "Approved"):
            raise AdfkitError(
                f"The connection from {props['endpointId']} is {status} on {props['targetId']}. "
                "Ask the target's owner why; then delete the endpoint and run `pulumi up --refresh`."
            )
        return None

    def observe(self, arm: ArmClient, props: Props) -> Props | None:
        endpoint = ManagedEndpointMerge().fetch(arm, {"resourceId": props["endpointId"]})
        return {} if at(endpoint, "properties.connectionState.status") == "Approved" else None

    def _connection(self, arm: ArmClient, props: Props) -> Props | None:
        # Anyone can ask for a connection under any name, so only the whole id of our endpoint will do.
        ours = at(arm.get(escaped(props["endpointId"])), "properties.resourceId")
        listed = arm.list(escaped(f"{props['targetId']}/privateEndpointConnections"), api_version=props["apiVersion"])
        mine = [each for each in listed if ours and bodies.alike(at(each, "properties.privateEndpoint.id"), ours)]
        # An earlier endpoint of the same name leaves a disconnected entry behind.
        return next((each for each in mine if _status(each) != "Disconnected"), None)


def _status(connection: Props) -> str:
    return str(at(connection, "properties.privateLinkServiceConnectionState.status")).title()


class SsisMerge(Merge):
    """Azure changes or deletes an SSIS runtime only while it is stopped. It stays so: a started one is billed.

    A stop ends running packages, so it takes the input `allowStop`.
    """

    PASSIVE: ClassVar[tuple[str, ...]] = (*Merge.PASSIVE, "allowStop")

    def obstacles(self, arm: ArmClient, props: Props) -> list[str]:
        return super().obstacles(arm, props) or self._interruptions(arm, props, None)

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        """Only here does a preview see the drift that a refresh found."""
        changed = self._changed(_olds, _news) - {"connection", "__provider", *self.PASSIVE}
        if changed and "resourceId" not in changed:
            news, olds = bodies.whole_numbers(_news), bodies.whole_numbers(_olds)
            if reasons := self._interruptions(client(news.get("connection")), news, olds):
                raise AdfkitError(*reasons)
        return super().diff(_id, _olds, _news)

    def _interruptions(self, arm: ArmClient, props: Props, olds: Props | None) -> list[str]:
        live = self.fetch(arm, props)
        if props.get("allowStop") or not is_started(at(live, "properties")):
            return []
        return [] if self.to_write(props, olds, live) is None else [_would_end_packages(props["resourceId"])]

    def put(self, arm: ArmClient, props: Props, body: Props, live: Props | None) -> None:
        if live is not None:
            if is_started(live.get("properties")) and not props.get("allowStop"):  # Started since the preview.
                raise AdfkitError(_would_end_packages(props["resourceId"]))
            _stop(arm, props["resourceId"])
            live = self.fetch(arm, props)  # Stopping it may have changed its etag.
        super().put(arm, props, body, live)


def _would_end_packages(runtime_id: str) -> str:
    return (
        f"The SSIS runtime {name_in(runtime_id)} is started. Azure changes only a stopped one, and a stop ends its "
        f"running packages. When none is running, run `{stop_command(runtime_id)}`, and then update again. "
        "To have updates stop it, set its allowStop: true."
    )


class SsisStop(Step):
    """Stops a runtime as it leaves the stack, whether it is then deleted by itself or with its factory."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("path",)
    ACTS_ON: ClassVar[tuple[str, ...]] = ("path",)

    def refusals(self, olds: Props, news: Props) -> list[str]:
        """Never any. But each preview and update passes here."""
        if olds.get("path") == news["path"]:
            runtime = client(news.get("connection")).get(escaped(news["path"]))
            if is_started(at(runtime, "properties")):
                tell(f"The SSIS runtime {news['path']} is running, and is billed until it is stopped.")
        return []

    def undo(self, arm: ArmClient, props: Props) -> None:
        if not props["found"] and arm.get(escaped(props["path"])):
            _stop(arm, props["path"])


def _stop(arm: ArmClient, runtime_id: str) -> None:
    def state() -> str | None:
        now = str(at(arm.call("POST", escaped(f"{runtime_id}/getStatus")), "properties.state"))
        return None if now in ("Starting", "Stopping") else now

    if wait_for(f"{runtime_id} to finish starting or stopping", state) not in ("Initial", "Stopped"):
        arm.call("POST", escaped(f"{runtime_id}/stop"))


class Pin(Step):
    """Refuses a change that Azure cannot make in place to a resource of azure-native, which would just try it."""

    def refusals(self, olds: Props, news: Props) -> list[str]:
        if olds.get("subject") != news["subject"]:
            return []
        return [
            f"{news['subject']} has {bodies.shown(olds['values'].get(key))} as its {key}. {news['advice']}"
            for key, value in news["values"].items()
            if olds["values"].get(key) != value
        ] or _renames(olds, news)


def _renames(olds: Props, news: Props) -> list[str]:
    """Both `names`, from the pattern, and `given` map "KIND PART" to a name. They are absent without `naming`."""
    old, new, allowed = olds.get("names"), news.get("names"), news.get("mayReplace") or ()
    if old is None and new is None:
        return []
    if new is None:
        return ["The stack was deployed with `naming`, and removing that would replace its resources. Put it back."]
    if old is not None:
        old, new = old | olds.get("given", {}), new | news.get("given", {})
    renamed = [label for label in new if old is None or old.get(label, new[label]) != new[label]]
    refused = [label for label in sorted(renamed) if label.split()[0] not in allowed]
    if not refused:
        # Only a new resource group makes Pulumi delete the nodes before their subnet.
        occupied = "subnet nodes" in new and (old is None or "subnet nodes" in old) and "resourceGroup" not in renamed
        if occupied and {"network", "subnet nodes"}.intersection(renamed):
            return ["Azure cannot replace a network or subnet that has nodes. Deploy `nodes: 0`, and then rename it."]
        return []
    if old is None:
        change = "The stack was deployed without `naming`, and turning it on would replace its resources."
    else:
        change = f"The settings would replace {old[refused[0]]} with {new[refused[0]]}."
    kinds = ", ".join(sorted({label.split()[0] for label in renamed}))
    return [
        f"{change} Azure cannot rename a resource, and what it holds would be lost. Undo the change, or make a new "
        f"stack. To replace them on purpose, set naming.replace to [{kinds}] for one update."
    ]


class Registration(Step):
    """Registers resource providers in a new subscription. azure-native does so only for some of its own requests."""

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        from adfkit.arm.client import ArmError

        for namespace in props["namespaces"]:
            try:
                _register(arm, f"/subscriptions/{props['subscription']}/providers/{namespace}")
            except ArmError as error:
                # A role on one resource group is not enough. The owner has to see to it.
                if error.status != 403 or props.get("required"):
                    raise
        return {}


def _register(arm: ArmClient, path: str) -> None:
    def registered() -> bool | None:
        return at(arm.get(path, api_version=_PROVIDERS_API), "registrationState") == "Registered" or None

    if not registered():
        conflict = ["ConflictingConcurrentWriteNotAllowed"]  # With another registration in the subscription.
        retrying(conflict, lambda: arm.call("POST", f"{path}/register", api_version=_PROVIDERS_API))
        wait_for(f"the registration of {path}", registered)


class Pause(Step):
    """Gives a new role assignment time to propagate, where the call that needs it cannot be retried."""

    PASSIVE: ClassVar[tuple[str, ...]] = ("seconds",)

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        time.sleep(props["seconds"])
        return {}
