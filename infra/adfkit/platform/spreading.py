"""Wait for roles and locks, which take a minute or more to propagate. These names are stored in state.

azure-native retries none of the errors that follow from that, so the step before it has to wait.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar
from uuid import UUID

from pulumi import dynamic

from adfkit.common.lookup import at
from adfkit.errors import AdfkitError
from adfkit.facts.resource_ids import name_in
from adfkit.facts.resource_types import ROLE_ASSIGNMENT
from adfkit.platform.rest import Merge, Props, Step, escaped, tell
from adfkit.platform.support import patience
from adfkit.platform.support.patience import retrying

if TYPE_CHECKING:
    from adfkit.arm.client import ArmClient

_LOCK_API = "2020-05-01"
_ASSIGNED = "RoleDefinitionHasAssignments"
_AGREEING_READS, _MOST_READS = 12, 60  # At the usual pace two minutes, and the ten that Azure allows itself.


def _has_spread(arm: ArmClient, resource_id: str, api_version: str, wanted: Callable[[Props | None], bool]) -> bool:
    """Each read may reach another replica, so only a long run of agreeing ones counts."""
    from adfkit.arm.client import ArmError

    agreeing = 0
    for _ in range(_MOST_READS):
        try:
            reply = arm.request("GET", escaped(resource_id), api_version=api_version)
            live, pause = reply.body, reply.retry_after
        except ArmError as error:
            if error.status != 404:
                raise
            live, pause = None, error.retry_after
        agreeing = agreeing + 1 if wanted(live) else 0
        if agreeing == _AGREEING_READS:
            return True
        time.sleep(patience.PAUSE_SECONDS if pause is None else pause)
    return False


def _not_yet(resource_id: str) -> AdfkitError:
    return AdfkitError(f"{resource_id} has not propagated through Azure yet. Run `pulumi up` again.")


class RoleMerge(Merge):
    """A custom role, which is done once it can be assigned."""

    def to_write(self, props: Props, olds: Props | None, live: Props | None) -> Props | None:
        """A role that has just been deleted can still be read."""
        return super().to_write(props, olds, live if olds else None)

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        def scopes(role: Props | None) -> set[str]:
            return {each.lower() for each in at(role, "properties.assignableScopes") or ()}

        outputs, declared = super().run(arm, props, olds), scopes(props["body"])
        if not _has_spread(arm, props["resourceId"], props["apiVersion"], lambda live: declared <= scopes(live)):
            raise _not_yet(props["resourceId"])
        return outputs

    def remove(self, arm: ArmClient, props: Props) -> None:
        """An assignment that has just been deleted can still be listed, so one made by hand gets that long too."""
        from adfkit.arm.client import ArmError

        delete, seen = super().remove, Counter[str]()

        def attempt() -> None:
            try:
                delete(arm, props)
            except ArmError as error:
                for held in _held_by_hand(arm, props) if _ASSIGNED in str(error) else ():
                    seen[held] += 1
                    if seen[held] == 1:
                        tell(held)
                    elif seen[held] == _AGREEING_READS:
                        raise AdfkitError(f"{held} Then run Pulumi again.") from None
                raise

        retrying([_ASSIGNED], attempt)


def _held_by_hand(arm: ArmClient, role: Props) -> set[str]:
    """A message for each assignment that the caller can see. adfkit's own have GUIDs of version 5."""
    from adfkit.arm.client import ArmError

    assignments = []
    for scope in at(role, "body.properties.assignableScopes"):
        with suppress(ArmError):
            assignments += arm.list(escaped(f"{scope}/providers/{ROLE_ASSIGNMENT}"), api_version=role["apiVersion"])
    return {
        f"The role {at(role, 'body.properties.roleName')} cannot be deleted while {at(each, 'properties.principalId')} "
        f"holds it. Remove that with `az role assignment delete --ids {each['id']}`."
        for each in assignments
        if name_in(at(each, "properties.roleDefinitionId")).lower() == name_in(role["resourceId"])
        and UUID(each["name"]).version != 5
    }


class LockCreation(Step):
    """Follows a lock. A refresh that missed the new lock would drop it from the state."""

    def run(self, arm: ArmClient, props: Props, olds: Props | None) -> Props:
        if not _has_spread(arm, props["lockId"], _LOCK_API, lambda live: live is not None):
            raise _not_yet(props["lockId"])
        return {}


class LockRemoval(Step):
    """Stands between a lock and what it covers, so that Pulumi deletes nothing until the lock is gone everywhere."""

    REPLACED_BY: ClassVar[tuple[str, ...]] = ("lockId",)

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        result = super().diff(_id, _olds, _news)
        result.delete_before_replace = False  # The old step has to outlast the old lock.
        return result

    def undo(self, arm: ArmClient, props: Props) -> None:
        """A lock that stays is no error here. If it is in the way, Azure says so."""
        _has_spread(arm, props["lockId"], _LOCK_API, lambda live: live is None)
