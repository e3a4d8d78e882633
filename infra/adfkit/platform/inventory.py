"""What a program has put in one factory, or given to it. Its content and its locks come after all of that."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

import pulumi

from adfkit.common.reach import reach
from adfkit.content.model import Kind, ObjectId
from adfkit.errors import Problem
from adfkit.facts.resource_ids import name_in
from adfkit.platform.component import require
from adfkit.platform.references import text_of
from adfkit.platform.rest import FACTORY_API, RestResource
from adfkit.platform.running import ProgramError, program
from adfkit.settings.fields import RuntimeName

TYPED: dict[Kind, tuple[str, str]] = {
    Kind.INTEGRATION_RUNTIME: ("IntegrationRuntime", "integration_runtime_name"),
    Kind.CREDENTIAL: ("CredentialOperation", "credential_name"),
    Kind.LINKED_SERVICE: ("LinkedService", "linked_service_name"),
    Kind.DATASET: ("Dataset", "dataset_name"),
    Kind.DATAFLOW: ("DataFlow", "data_flow_name"),
    Kind.PIPELINE: ("Pipeline", "pipeline_name"),
    Kind.TRIGGER: ("Trigger", "trigger_name"),
    Kind.CHANGE_DATA_CAPTURE: ("ChangeDataCapture", "change_data_capture_name"),
    Kind.MANAGED_PRIVATE_ENDPOINT: ("ManagedPrivateEndpoint", "managed_private_endpoint_name"),
}
_KINDS = {f"azure-native:datafactory:{class_name}": kind for kind, (class_name, _) in TYPED.items()}
_COLLECTIONS = {kind.collection.lower(): kind for kind in Kind if kind is not Kind.FACTORY}
_FACTORY_APIS = (FACTORY_API, "2017-09-01-preview")
_OBJECT_ID = re.compile(r"/providers/Microsoft\.DataFactory/factories/([^/]+)/(.+)/([^/]+)/?$", re.IGNORECASE)


@dataclass
class Inventory:
    name: str
    """The factory's Pulumi name."""
    parts: list[pulumi.Resource] = field(default_factory=list)
    contents: list[pulumi.Resource] = field(default_factory=list)
    owned: set[ObjectId] = field(default_factory=set)
    resources: dict[ObjectId, pulumi.Resource] = field(default_factory=dict)
    """The owned objects that `watch` has found."""
    unnamed: dict[str, str] = field(default_factory=dict)
    """The azure-native objects that the provider will name: the argument that each lacks, by its Pulumi name."""
    unresolved: list[Problem] = field(default_factory=list)
    """Why `watch` cannot tell what some resource is, which matters only to `prune`."""
    sql: dict[str, str] = field(default_factory=dict)
    grants: dict[tuple[str, str], str] = field(default_factory=dict)
    """The component that gives each pair of target and holder its access."""
    network: Any = None
    settled: bool = False
    """A stack has added all that its settings ask for, so the rest is the program's own."""
    closed: bool = False

    def add(self, *parts: pulumi.Resource, owns: ObjectId | None = None) -> None:
        if self.closed:
            raise ProgramError(
                f"The content of the factory {self.name!r} is being published already, so nothing more can be added "
                "to it. Call this from the program's own code, and not inside `apply` or after an `await`."
            )
        if parts and owns in self.owned:
            raise ProgramError(f"The factory {self.name!r} has {owns} already. Declare it once, or use another name.")
        self.parts += parts
        if owns:
            self.owned.add(owns)

    def watch(self, factory_id: pulumi.Input[str], *around: pulumi.Resource | None) -> None:
        """Own the objects that the program puts in this factory, earlier or later, so none is pruned."""

        def is_this(factory: str | None) -> bool:
            return bool(factory and factory.lower() == name_in(text_of(factory_id, self.name) or "").lower())

        def own(object_id: ObjectId, resource: pulumi.Resource) -> None:
            self.owned.add(object_id)
            self.resources[object_id] = resource

        def own_by_id(resource_id: object, resource: pulumi.Resource, name: str) -> None:
            parts = _OBJECT_ID.search(text_of(resource_id, name) or "")
            kind = _COLLECTIONS.get(parts[2].lower()) if parts else None
            if parts and kind and is_this(parts[1]) and ObjectId(kind, parts[3]) not in self.owned:
                own(ObjectId(kind, parts[3]), resource)

        def note(args: pulumi.ResourceTransformationArgs) -> None:
            try:
                identify(args)
            except ProgramError as error:
                self.unresolved += error.problems

        def identify(args: pulumi.ResourceTransformationArgs) -> None:
            props = args.props if isinstance(args.props, Mapping) else vars(args.props)
            if isinstance(args.resource, RestResource):
                # The version saves waiting for the ids of other services. Without `initial` it creates nothing.
                if props["apiVersion"] in _FACTORY_APIS and props.get("initial") is not None:
                    own_by_id(props["resourceId"], args.resource, args.name)
            elif (kind := _KINDS.get(args.type_)) and is_this(text_of(props.get("factory_name"), args.name)):
                if props.get(argument := TYPED[kind][1]) is None:
                    self.unnamed[args.name] = argument
                elif name := text_of(props[argument], args.name):
                    own(ObjectId(kind, name), args.resource)

        running = program()
        for early in running.unseen:
            if early.pulumi_resource_type in _KINDS and "factory_name" in vars(early):  # `get` gives no inputs.
                own_by_id(vars(early)["id"], early, early.pulumi_resource_name)
        running.watchers.append(note)
        for args in list(running.declared):
            note(args)
        # Last, since an earlier transformation may set a name.
        inside = reach(filter(None, around), lambda each: each._childResources)
        for each in filter(None, [pulumi.runtime.get_root_resource(), *inside]):
            each._transformations = [*(other for other in each._transformations if other != running.see), running.see]

    def close(self, needed: Iterable[ObjectId], *, prune: bool) -> list[pulumi.Resource]:
        """What a publish waits for. An object that it does not need may itself wait for the publish."""
        self.closed = True
        if prune and self.unresolved:
            raise ProgramError(*self.unresolved)
        if prune and self.unnamed:
            raise ProgramError(
                *(
                    f"The content of the factory {self.name!r} has `prune`, which would delete {name!r}, whose name "
                    f"only the provider knows. Pass it {argument}=. If it is deployed, give its name in Azure."
                    for name, argument in self.unnamed.items()
                )
            )
        return [*self.parts, *(self.resources[each] for each in needed if each in self.resources)]


def runtime_called(owner: str, name: str, runtime_name: str | None) -> str:
    require(owner, name=(name, str), runtime_name=(runtime_name, str | None))
    chosen, rule = runtime_name or name, get_args(RuntimeName)[1]
    if not re.fullmatch(rule.pattern, chosen):
        raise ProgramError(
            f"{owner}: Azure refuses {chosen!r} as a runtime's name. Pass a runtime_name of {rule.words}."
        )
    return chosen
