"""The base of adfkit's components."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from typing import Any, Protocol

import pulumi

from adfkit.facts.resource_ids import name_in, subscription_in
from adfkit.platform.references import known, resolve_inputs
from adfkit.platform.rest import StepResource
from adfkit.platform.running import ProgramError, program
from adfkit.platform.steps import Registration
from adfkit.platform.support.connection import provider_in

_VERSIONED_TYPE = re.compile(r"azure-native:\w+/v\d{8}")
_WANTED = {
    "str": "plain text",
    "list": "a list",
    "dict": "a dict",
    "Context": "what Context.create(...) gives",
    "Role": "what load_roles(...) gives",
}


class _Placed(Protocol):
    """A context, which is built on this module."""

    @property
    def provider(self) -> pulumi.ProviderResource | None: ...


class Component(pulumi.ComponentResource):
    """Its type is `adfkit:index:KIND`. State holds that and the children's names, so neither can change.

    Attributes that start with `_` are for adfkit's other components, and are no part of the public API.
    """

    id: pulumi.Output[str]
    name: pulumi.Output[str]
    _id: str
    """The plain id, which keeps state, previews and policies free of unknowns."""
    _ready: list[pulumi.Resource]
    """What must exist before it can be used."""

    def __init__(
        self,
        kind: str,
        name: str,
        context: _Placed,
        opts: pulumi.ResourceOptions | None,
        props: pulumi.Inputs | None = None,
        after: Sequence[pulumi.Resource] = (),
    ) -> None:
        require(kind, name=(name, str), opts=(opts, pulumi.ResourceOptions | None))
        if not name:
            raise ProgramError(f"{kind}: the argument `name` is empty. Pass the name that it has in Pulumi.")
        if provider_in(opts) not in (None, context.provider):
            raise ProgramError(
                f"{kind} {name!r}: opts has another provider than the context, whose subscription is in every id. "
                "Pass it as Context.create(settings, opts=pulumi.ResourceOptions(provider=...))."
            )
        identity = kind, name, opts.parent if opts else None
        if identity in program().components:
            raise ProgramError(f"{kind}: another is called {name!r} already. Give this one another name.")
        program().components.add(identity)
        ours = pulumi.ResourceOptions(depends_on=list(after), transformations=[resolve_inputs, _drop_versions])
        if context.provider and not provider_in(opts):
            ours.providers = [context.provider]
        super().__init__(f"adfkit:index:{kind}", name, props, pulumi.ResourceOptions.merge(opts, ours))

    def child(self, *after: pulumi.Input[pulumi.Resource], **options: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self, depends_on=list(after), **options)

    def _stands_for(self, resource_id: str, ready: Sequence[pulumi.Resource]) -> None:
        self._id, self._ready = resource_id, list(ready)
        self.id, self.name = known(resource_id, ready), known(name_in(resource_id), ready)
        program().built.setdefault(resource_id.lower(), self)


def _drop_versions(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
    """The SDK gives a resource an alias for each API version, which is slow. adfkit never used a versioned type."""
    aliases = args.opts.aliases or ()
    kept = [each for each in aliases if not _VERSIONED_TYPE.match(str(getattr(each, "type_", "")))]
    if len(kept) == len(aliases) or not isinstance(args.opts.parent, Component):
        return None
    opts = copy.copy(args.opts)
    opts.aliases = kept
    return pulumi.ResourceTransformationResult(args.props, opts)


def makers(*resource_ids: str) -> list[pulumi.Resource]:
    """What to wait for, if components of this program make any of these."""
    built = (program().built.get(each.lower()) for each in resource_ids)
    return [resource for each in built if each for resource in each._ready]


def require_sole_creator(kind: str, name: str, resource_id: str) -> None:
    """Two would overwrite each other's settings, and removing either would delete the resource."""
    creators = program().creators
    if other := creators.get(resource_id.lower()):
        raise ProgramError(
            f"{kind} {name!r}: {other!r} creates {name_in(resource_id)} already. "
            "Pass another key=, or another name in the settings."
        )
    creators[resource_id.lower()] = name


def require(owner: str, **arguments: tuple[object, Any]) -> None:
    """Refuse each argument whose value is not of its class, or union of classes."""
    for argument, (value, wanted) in arguments.items():
        if not isinstance(value, wanted):
            first = getattr(wanted, "__args__", [wanted])[0].__name__
            given, fix = type(value).__name__, _WANTED.get(first, f"{first}(...)")
            if isinstance(value, pulumi.Output):
                given = "an Output, which is not known in time"
            elif given == first:  # The provider has classes with the names of adfkit's.
                given, fix = f"not adfkit's {first}", f"adfkit.platform.{first}(...)"
            raise ProgramError(f"{owner}: the argument `{argument}` is {given}. Pass {fix}.")


def register(
    name: str, resource_id: str, *namespaces: str, opts: pulumi.ResourceOptions | None = None
) -> pulumi.Resource:
    """Register resource providers in the subscription of `resource_id`, if the deploying identity may."""
    inputs = {"subscription": subscription_in(resource_id), "namespaces": list(namespaces)}
    return StepResource(Registration(), f"{name}-providers", inputs, opts, kind="ProviderRegistration")
