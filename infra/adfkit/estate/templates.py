"""The resources that an ARM template declares, in a file or in a program's deployment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from adfkit.content.model import Json, JsonObject, JsonPath
from adfkit.content.shapes import as_list, as_object
from adfkit.estate.literals import Literals
from adfkit.estate.typed import place
from adfkit.estate.unknowns import MOST_COPIES, Evaluation, PartialTemplate, Symbol, steps, text_of
from adfkit.facts import resource_types as arm
from adfkit.facts.resource_ids import split_id
from adfkit.rules.resources import Resource, ResourceLink, Unknown, leaves, peek
from adfkit.settings.names import NO_SUBSCRIPTION, guid

_SUBSCRIPTION = f"/subscriptions/{NO_SUBSCRIPTION}"


class Declared(NamedTuple):
    resource: Resource
    path: JsonPath
    """Where the template declares it."""


def deployed_by(deployment: Resource) -> list[Resource]:
    """Each is called after the deployment, with a number where a type repeats: a name in it may be a secret."""
    evaluation = Evaluation(Unknown(frozenset({deployment.origin}), later=False))
    template, given = (peek(deployment.properties, key) for key in ("template", "parameters"))
    literals = Literals(_folded(template), given, Evaluation(evaluation.blank))
    scope = _Scope(template, given, literals, deployment.address[0] or None, evaluation, deployment.origin)
    deployment.literals = {"properties": literals.of_deployment(scope.undeployed())}
    found = [each.resource for each in scope.resources()]
    totals, seen = Counter(each.kind for each in found), Counter[str]()
    for each in found:
        seen[each.kind] += 1
        each.name = deployment.name + (f"[{seen[each.kind]}]" if totals[each.kind] > 1 else "")
    return found


def declared_in(name: str, template: JsonObject, arguments: JsonObject, evaluation: Evaluation) -> list[Declared]:
    """The resources of a template that stands alone. Each has its full name in Azure, as in `parent/child`."""
    given = {key: {"value": value} for key, value in arguments.items()}
    literals = Literals(_folded(template), given, Evaluation(Unknown(later=False)))
    scope = _Scope(template, given, literals, "rg", evaluation, "")
    declared, own = list(scope.resources()), literals.of_file(scope.undeployed())
    # The template itself is a deployment too, whose outputs anyone can read.
    whole = Resource(arm.DEPLOYMENT, name, {"properties": {"template": template}}, literals=own)
    return [*declared, Declared(whole, ())] if template else declared


def _folded(node: Json) -> JsonObject:
    """An object with its own keys in lower case, since ARM ignores their case."""
    return {key.lower(): value for key, value in as_object(node).items()}


@dataclass(eq=False)
class _Entry:
    """One round of one member of `resources`."""

    written: JsonObject
    path: JsonPath
    indices: Mapping[str, Json]
    symbol: str
    type: str
    names: list[Json]
    group: str | None
    module: _Scope | None = None

    @property
    def is_module(self) -> bool:
        return self.type.lower() == arm.DEPLOYMENT.lower()

    @property
    def key(self) -> str:
        """What its id has after `/providers/`."""
        return split_id(place(None, self.type, [*map(text_of, self.names)])[0])[1]


class _Scope:
    """One template with its arguments.

    In a program, every resource has the deployment's `origin`. Without one, each has its own, and the unknown parts
    of an id are written as stand-ins.
    """

    def __init__(
        self,
        template: Json,
        given: Json,
        literals: Literals,
        group: str | None,
        evaluation: Evaluation,
        origin: str,
        path: JsonPath = (),
    ) -> None:
        self._document, self._literals, self._path = _folded(template), literals, path
        self._group, self._evaluation, self._origin = group, evaluation, origin
        self._by_name: dict[str, _Entry] = {}
        self._open: set[_Entry] = set()
        declared = _folded(self._document.get("parameters"))
        entries = dict.fromkeys(declared, given) if isinstance(given, Unknown) else _folded(given)
        arguments = {}
        for name, entry in entries.items():
            # A parameter without a value comes from a vault or a link.
            value = entry if isinstance(entry, Unknown) else _folded(entry).get("value", evaluation.unknown(name))
            if value is not None:
                arguments[name] = value
            if str(peek(declared.get(name), "type")).lower().startswith("secure"):
                evaluation.secrets.update(each for each in leaves(value) if isinstance(each, str) and each)
        own_group = {"name": group if origin else evaluation.unknown("resourceGroup", text=group or "")}
        own_group["id"] = f"{_SUBSCRIPTION}/resourceGroups/{group}"
        functions: dict[str, Callable[..., Json]] = {
            "resourceId": self._resource_id,
            "subscriptionResourceId": self._resource_id,
            "extensionResourceId": lambda _, *parts: self._resource_id(*parts),
            "reference": self._reference,
            "listOutputsWithSecureValues": lambda name, *_: peek(self._reference(name), "outputs"),
            # Stand-ins of the right form, which is all that a rule can tell about the real values.
            "resourceGroup": lambda: {"location": "region"} | (own_group if group else {}),
            "subscription": lambda: {"id": _SUBSCRIPTION, "subscriptionId": NO_SUBSCRIPTION, "tenantId": guid()},
            "guid": lambda *parts: guid(*map(text_of, parts)),
            "uniqueString": lambda *parts: "u" + guid(*map(text_of, parts))[-12:],
        }
        self._template = PartialTemplate(self._document, arguments, functions, evaluation)

    def _value(self, node: Json, indices: Mapping[str, Json]) -> Json:
        with self._template.at(indices):
            return self._template.evaluate(node)

    def _place(self, group: str | None, type_: str, names: list[Json]) -> tuple[str, ResourceLink]:
        own, parent = place(group, type_, names if self._origin else [*map(text_of, names)])
        start = _SUBSCRIPTION if group else ""
        return own and start + own, start + parent if isinstance(parent, str) else parent

    def _resource_id(self, *parts: Json) -> Json:
        at = next((index for index, part in enumerate(parts) if isinstance(part, str) and "/" in part), len(parts))
        type_, names = parts[at].strip("/"), [step for name in parts[at + 1 :] for step in steps(name)]
        group = self._group_named(parts[at - 1]) if at else self._group
        if type_.lower() == arm.GROUP.lower():
            return f"{_SUBSCRIPTION}/resourceGroups/{text_of(names[0])}"
        text = self._place(group, type_, [*map(text_of, names)])[0]
        return self._of(text, "resourceId", *names) if any(isinstance(each, Unknown) for each in names) else text

    def _group_named(self, name: Json) -> str | None:
        return None if self._origin and not isinstance(name, str) else text_of(name)

    def _of(self, resource_id: str, function: str, *arguments: Json) -> Symbol:
        """An unknown value that is computed from the resource with this id."""
        value = self._evaluation.unknown(function, *arguments, text=resource_id if function == "resourceId" else "")
        return value if self._origin else replace(value, sources=frozenset({split_id(resource_id)[1] or resource_id}))

    def _reference(self, name: Json, *_: Json) -> Json:
        """A module's outputs can be worked out. What Azure adds to any other resource cannot."""
        text = text_of(name).lower()
        entry = self._by_name.get(text) or self._by_name.get(split_id(text)[1])
        if entry is None or not entry.is_module:
            return self._of(f"/providers/{entry.key}" if entry else text, "reference", name)
        module = None if entry in self._open else self._module(entry)
        return {"outputs": module.outputs} if module else self._evaluation.unknown("reference", name)

    @cached_property
    def outputs(self) -> JsonObject:
        _ = self._entries
        outputs = {}
        for name, output in as_object(self._document.get("outputs")).items():
            loop = as_object(peek(output, "copy"))
            written = {"copy": [loop | {"name": "value"}]} if loop else {"value": peek(output, "value")}
            outputs[name] = self._value(written, {})
        return outputs

    def _module(self, entry: _Entry) -> _Scope | None:
        """None unless it has an inline template with parameters and variables of its own."""
        properties = entry.written.get("properties")
        template = peek(properties, "template")
        inner = str(peek(properties, "expressionEvaluationOptions.scope")).lower() == "inner"
        if entry.module is None and isinstance(template, dict) and (inner or "languageversion" in self._document):
            self._open.add(entry)
            given = self._value(peek(properties, "parameters"), entry.indices)
            self._open.remove(entry)
            path = (*entry.path, "properties", "template")
            literals = self._literals.module(_folded(template), peek(properties, "parameters"), entry.indices)
            entry.module = _Scope(template, given, literals, entry.group, self._evaluation, self._origin, path)
        return entry.module

    @cached_property
    def _entries(self) -> list[_Entry]:
        """ARM allows no reference() in a name, a count or a condition, so these can be settled first."""
        entries = list(self._expand(self._document.get("resources"), self._path, {}, self._group, None))
        for entry in entries:
            self._by_name |= dict.fromkeys((text_of(entry.names[-1]).lower(), entry.key), entry)
        self._by_name |= {entry.symbol.lower(): entry for entry in entries if entry.symbol}
        return entries

    def _expand(
        self, members: Json, path: JsonPath, outer: Mapping[str, Json], group: str | None, parent: _Entry | None
    ) -> Iterator[_Entry]:
        for step, member in members.items() if isinstance(members, dict) else enumerate(as_list(members)):
            written = _folded(member)
            for suffix, indices in self._rounds(written, outer):
                type_ = str(written.get("type")).strip("/")
                names = steps(self._value(written.get("name"), indices))
                if parent and "." not in type_.partition("/")[0]:
                    type_, names = f"{parent.type}/{type_}", [*parent.names, *names]
                if isinstance(names[-1], Unknown):  # It may hold several names.
                    names += names[-1:] * (type_.count("/") - len(names))
                elsewhere = self._value(written.get("resourcegroup"), indices)
                own_group = self._group_named(elsewhere) if elsewhere else group
                symbol = f"{step}{suffix}" if isinstance(step, str) else ""
                entry = _Entry(written, (*path, "resources", step), indices, symbol, type_, names, own_group)
                deployed = self._value(written.get("condition", True), indices) is not False
                if deployed:
                    yield entry
                # A condition does not pass to children.
                yield from self._expand(written.get("resources"), entry.path, indices, own_group, entry)
                if deployed and entry.is_module and self._shares_scope(entry):
                    inside = peek(written, "properties.template.resources")
                    yield from self._expand(inside, (*entry.path, "properties", "template"), indices, own_group, None)

    def _shares_scope(self, entry: _Entry) -> bool:
        chosen = str(peek(entry.written, "properties.expressionEvaluationOptions.scope")).lower()
        return chosen != "inner" and "languageversion" not in self._document

    def _rounds(self, written: JsonObject, outer: Mapping[str, Json]) -> Iterator[tuple[str, Mapping[str, Json]]]:
        """A loop of unknown length gives one round, with an unknown index."""
        if "copy" not in written:
            yield "", outer
            return
        name, count = str(peek(written, "copy.name")).lower(), self._value(peek(written, "copy.count"), outer)
        counted = isinstance(count, int | float)
        for index in range(int(min(count, MOST_COPIES))) if counted else [self._evaluation.unknown("copyIndex", count)]:
            yield f"[{text_of(index)}]", {**outer, "": index, name: index}

    def resources(self) -> Iterator[Declared]:
        for entry in self._entries:
            if entry.written.get("existing"):
                continue
            yield Declared(self._resource(entry), entry.path)
            if entry.is_module and (module := self._module(entry)):
                yield from module.resources()

    def undeployed(self) -> Json:
        """`resources` as written, with those that are deployed left empty. A secret in the others is still a leak."""
        deployed = {entry.path: entry for entry in self._entries}

        def kept(member: Json, path: JsonPath) -> JsonObject:
            own = {} if (entry := deployed.get(path)) else _folded(member)
            if entry and entry.is_module and self._shares_scope(entry):
                nested = inside(peek(member, "properties.template"), (*path, "properties", "template"))
                own = {"properties": {"template": {"resources": nested}}}
            return own | {"resources": inside(member, path)}

        def inside(holder: Json, path: JsonPath) -> Json:
            if isinstance(members := _folded(holder).get("resources"), dict):
                return {step: kept(each, (*path, "resources", step)) for step, each in members.items()}
            return [kept(each, (*path, "resources", step)) for step, each in enumerate(as_list(members))]

        return inside(self._document, self._path)

    def _resource(self, entry: _Entry) -> Resource:
        type_, names = entry.type, entry.names
        resource_id, scope = self._place(entry.group, type_, names)
        name, origin = "/".join(map(text_of, names)), self._origin or entry.key
        if entry.is_module:
            properties = entry.written.get("properties")
            if isinstance(properties, str) or isinstance(peek(properties, "template"), str):
                properties = self._evaluation.unknown("template")
            if module := self._module(entry):
                literals = module._literals.of_deployment(module.undeployed())
            else:
                literals = self._literals.of_shared(properties, entry.indices)
            return Resource(
                type_, name, {"properties": properties}, resource_id, origin=origin, literals={"properties": literals}
            )
        if "/providers/" in type_:  # The older way to write an extension resource.
            holder, _, own = type_.partition("/providers/")
            depth = holder.count("/")
            resource_id, scope = "", self._place(entry.group, holder, names[:depth])[0] or self._evaluation.blank
            type_ = f"{text_of(names[depth]) if len(names) > depth else ''}/{own}"
        elif type_.lower().startswith("microsoft.authorization/") or type_.lower() == arm.DIAGNOSTICS.lower():
            resource_id, scope = "", self._scope(entry)
        written = {key: each for key, each in entry.written.items() if key not in ("resources", "copy", "dependson")}
        body = self._value(written, entry.indices)
        body = body if isinstance(body, dict) else {"properties": body}
        literals = self._literals.of(written, entry.indices)
        return Resource(type_, name, body | {"name": names[-1]}, resource_id, scope, origin, literals=literals)

    def _scope(self, entry: _Entry) -> ResourceLink:
        scope = self._value(peek(entry.written, "scope") or peek(entry.written, "properties.scope"), entry.indices)
        group = f"/resourceGroups/{entry.group}" if entry.group else ""
        if isinstance(scope, Symbol) and "/" in scope.text and not self._origin:
            scope = scope.text
        if isinstance(scope, str) and not scope.startswith("/"):
            return f"{group}/providers/{scope}"
        link: ResourceLink = scope or group or "/"
        return link
