"""Read an ARM export into the same objects that the git folder gives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from adfkit.common.lookup import at
from adfkit.content.export.template import Template, TemplateError
from adfkit.content.files import exceeds_depth, read_json
from adfkit.content.folder import duplicate_fault
from adfkit.content.letter_case import in_usual_case
from adfkit.content.limits import MAX_OBJECTS, too_deep
from adfkit.content.model import (
    Blank,
    Content,
    FactoryObject,
    Json,
    JsonObject,
    JsonPath,
    Kind,
    ObjectId,
    Origin,
    SourceFault,
)
from adfkit.content.other_products import SYNAPSE, refusal
from adfkit.content.positions import Positions
from adfkit.content.secrets import scan_json
from adfkit.content.shapes import as_list, as_object
from adfkit.content.stage.rows import RowError
from adfkit.content.stage.tokens import UNREPLACED, WHOLE_TOKEN, Tokens, is_sensitive, stand_in
from adfkit.content.stage.values import as_declared
from adfkit.errors import InputError, Problem, did_you_mean

_PARAMETERS_FILES = {
    "armtemplateforfactory.json": "armtemplateparametersforfactory.json",
    "arm_template.json": "arm_template_parameters.json",
    "armtemplate_master.json": "armtemplateparameters_master.json",
}
_FACTORY_TYPE = "microsoft.datafactory/factories"
CONTENT_KINDS = {f"{_FACTORY_TYPE}/{kind.collection.replace('default/', '')}".lower(): kind for kind in Kind}
_ARM_PARAMETER_LIMIT = 256


def find_template(folder: Path) -> Path | None:
    """The export's main template. The single file and the linked ones hold the same objects."""
    for place in (folder, _child(folder, "linkedtemplates")):
        for name in _PARAMETERS_FILES:
            if place and (file := _child(place, name)):
                return file
    return None


def is_parameters_file(file: Path) -> bool:
    try:
        document = as_object(read_json(file)) if file.suffix.lower() == ".json" else {}
    except InputError:
        return False  # Reading it as a stage file reports why.
    return "contentVersion" in document or "deploymentparameters" in str(document.get("$schema")).lower()


def read_export(template: Path, root: Path, parameters_file: Path | None, tokens: Tokens) -> Content:
    return _Reader(tokens).read(template, root, parameters_file)


def declares_infrastructure(file: Path) -> bool:
    """Whether a template is more than a factory's content as Studio exports it."""
    try:
        document = as_object(read_json(file))
    except InputError:
        return False  # Reading it as an export reports why.
    resources = list(_written(document))
    types = {str(at(each, "type")).lower() for each in resources} - {"microsoft.resources/deployments"}
    if any(each.startswith(SYNAPSE) for each in types) and not any(each.startswith(_FACTORY_TYPE) for each in types):
        return False
    if "_generator" in as_object(document.get("metadata")):
        return True
    if "factoryId" not in as_object(document.get("variables")) and f"{_FACTORY_TYPE}/integrationruntimes" in types:
        return True
    # Studio can write the factory too, to carry its global parameters.
    factories = (
        as_object(at(each, "properties")) for each in resources if str(at(each, "type")).lower() == _FACTORY_TYPE
    )
    if any(each.keys() - {"globalConfigurations"} != {"globalParameters"} for each in factories):
        return True
    return any("." in each for each in types - {_FACTORY_TYPE, *CONTENT_KINDS})


def _written(holder: JsonObject) -> Iterator[JsonObject]:
    """Every resource at any depth, unevaluated."""
    members = at(holder, "resources")
    for resource in map(as_object, members.values() if isinstance(members, dict) else as_list(members)):
        yield resource
        yield from _written(resource)
        yield from _written(as_object(at(resource, "properties.template")))


def read_arguments(
    file: Path, root: Path, parameters_file: Path | None, tokens: Tokens
) -> tuple[JsonObject, JsonObject, Content]:
    """A template, the values for its parameters, and content that holds only their faults and secrets."""
    reader = _Reader(tokens, publishes=False)
    try:
        document, arguments = reader.open(file, parameters_file)
    except _UnreadableError:
        document, arguments = {}, {}
    return document, arguments, reader.content(root)


@dataclass(slots=True)
class _Reader:
    tokens: Tokens
    publishes: bool = True
    objects: dict[ObjectId, FactoryObject] = field(default_factory=dict)
    faults: list[SourceFault] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)
    files: dict[Path, Positions | None] = field(default_factory=dict)
    factory_name: str = "factory"
    chosen: list[str] = field(default_factory=list)
    """How an expression refers to each parameter that a chosen parameters file sets, in lower case."""

    def read(self, file: Path, root: Path, parameters_file: Path | None) -> Content:
        try:
            document, arguments = self.open(file, parameters_file)
            self._deploy(document, arguments, file, ())
            self._read_global_parameters(
                file.parent.parent if file.parent.name.lower() == "linkedtemplates" else file.parent
            )
        except _UnreadableError:
            pass
        return self.content(root)

    def open(self, file: Path, parameters_file: Path | None) -> tuple[JsonObject, JsonObject]:
        document = self._template(file)
        declared = as_object(document.get("parameters"))
        for name, declaration in declared.items():
            if is_secure(declaration) and not str(declaration.get("defaultValue")).startswith("["):
                self._report_literal(name, declaration, file)
        # As in git, the global parameters go by the name of the factory that they came from.
        self.factory_name = str(as_object(declared.get("factoryName")).get("defaultValue") or "factory")
        own_file = _child(file.parent, _PARAMETERS_FILES.get(file.name.lower(), ""))
        given = parameters_file or own_file
        arguments = self._arguments(given, declared) if given else {}
        if parameters_file and not (own_file and own_file.samefile(parameters_file)):
            self.chosen = [f"parameters('{name.lower()}')" for name in arguments]
        return document, arguments

    def content(self, root: Path) -> Content:
        return Content(self.objects.values(), root=root, faults=dict.fromkeys(self.faults), secrets=self.secrets - {""})

    def _json(self, file: Path) -> Json:
        try:
            return read_json(file)
        except InputError as error:
            self.faults += [SourceFault("file-unreadable", problem) for problem in error.problems]
            raise _UnreadableError from None

    def _template(self, file: Path) -> JsonObject:
        document = as_object(self._json(file))
        if not isinstance(document.get("resources"), list | dict):
            fix = "Give the factory's git folder, or the folder or template of an ARM export."
            raise InputError(Problem("The file is not an ARM template: it has no 'resources'.", fix, file))
        self.files[file] = None
        if (count := len(as_object(document.get("parameters")))) > _ARM_PARAMETER_LIMIT:
            message = f"The template has {count} parameters, and ARM deploys at most {_ARM_PARAMETER_LIMIT}."
            fix = "Publish it with adfkit, or parameterise less in arm-template-parameters-definition.json."
            self._fault("arm-parameter-limit", message, fix, file, ("parameters",), fatal=False)
        return document

    def _arguments(self, file: Path, declared: JsonObject) -> JsonObject:
        document, arguments = self._json(file), {}
        entries = document.get("parameters", document) if isinstance(document, dict) else None
        if not isinstance(entries, dict):
            fix = 'Write {"parameters": {"NAME": {"value": ...}}}.'
            self._fault("file-unreadable", "The parameters are not a JSON object.", fix, file, ("parameters",))
        declarations = {name.lower(): as_object(each) for name, each in declared.items()}
        for name, entry in as_object(entries).items():
            place, entry = ("parameters", name), as_object(entry)
            if name.lower() not in declarations and name not in ("$schema", "contentVersion"):
                message = f"The template declares no parameter {name!r}."
                self._fault("config-override-unmatched", message, did_you_mean(name, declared), file, place)
            elif "value" in entry:
                arguments[name] = self._argument(name, entry["value"], declarations[name.lower()], file)
            elif name.lower() in declarations:
                arguments[name] = stand_in("parameter", name)
                if not (self.tokens.offline and "reference" in entry):
                    message = f"The parameter {name!r} has no 'value'; only ARM can follow a Key Vault 'reference'."
                    self._fault("file-unreadable", message, 'Write {"value": "${Env:NAME}"}.', file, place)
        return arguments

    def _argument(self, name: str, value: Json, declaration: JsonObject, file: Path) -> Json:
        place = ("parameters", name)
        try:
            if isinstance(value, str) and WHOLE_TOKEN.fullmatch(value):
                self.tokens.used.clear()
                value = self.tokens.expand(value)
                self.secrets |= {text for key, text in self.tokens.used.items() if is_sensitive(key, text)}
            elif any(map(UNREPLACED.search, _texts(value))):
                fix = "Run the step that replaces it first, or use ${Env:NAME}."
                raise RowError("The value has an unreplaced #{...}# token.", fix)
            else:
                self._report_literal(name, declaration | {"defaultValue": value}, file)
                value = value if is_secure(declaration) else _unescaped(value)
            if value != "" or not is_secure(declaration):
                value = as_declared(declaration, value)
        except RowError as error:
            self._fault("file-unreadable", f"{name}: {error.message}", error.fix, file, place)
        if self.publishes and is_secure(declaration) and value == "" and name != "containerSasToken":
            message = f"The secure parameter {name!r} is empty, so a live value stays and a new object gets none."
            fix = 'Give it a value such as "${Env:NAME}", or set its place in a stage file.'
            self._fault("config-value-doubtful", message, fix, file, place, fatal=False)
        return value

    def _report_literal(self, name: str, declaration: JsonObject, file: Path) -> None:
        if has_secret_default(name, declaration):
            message, fix = f"The file holds a secret for {name!r}.", 'Refer to Key Vault, or write "${Env:NAME}".'
            self._fault("config-inline-secret", message, fix, file, ("parameters", name), fatal=False)

    def _deploy(self, document: JsonObject, arguments: JsonObject, file: Path, path: JsonPath) -> None:
        missing = (lambda name: stand_in("parameter", name)) if self.tokens.offline else None
        scope, blanks = Template(document, arguments, missing=missing), {}
        for name, declaration in scope.parameters.items():
            if is_secure(declaration):
                with suppress(TemplateError):  # Reported where it is used, if it is.
                    self.secrets.update(_texts(scope.parameter(name)))
                    if scope.parameter(name) == "":
                        blanks[name] = Blank()
        given = {name.lower(): value for name, value in arguments.items()} | blanks
        self._resources(document, Template(document, given, missing=missing), file, path, "")

    def _resources(self, holder: JsonObject, scope: Template, file: Path, path: JsonPath, parent_type: str) -> None:
        resources = at(holder, "resources")
        for step, resource in resources.items() if isinstance(resources, dict) else enumerate(as_list(resources)):
            place = (*path, "resources", step)
            try:
                self._resource(as_object(resource), scope, file, place, parent_type)
            except TemplateError as error:
                self._fault("file-unreadable", str(error), "Give the value in the parameters file.", file, place)

    def _resource(self, resource: JsonObject, scope: Template, file: Path, path: JsonPath, parent_type: str) -> None:
        resource = {key.lower(): value for key, value in resource.items()}  # As ARM reads it.
        written = str(resource.get("type"))
        kind = written.lower() if "." in written else f"{parent_type}/{written}".lower()
        if kind.startswith(SYNAPSE):
            raise refusal("Synapse", file)
        if not scope.evaluate(resource.get("condition", True)) or resource.get("existing"):
            return
        if "copy" in resource:
            raise TemplateError("A resource has a 'copy' loop, which no export has and adfkit does not expand.")
        if kind == "microsoft.resources/deployments":
            self._nested(as_object(resource.get("properties")), scope, file, path)
        elif kind == _FACTORY_TYPE:
            if declared := scope.evaluate(at(resource, "properties.globalParameters")):
                self._add(Kind.FACTORY, "", declared, file, path)
        elif kind in CONTENT_KINDS:
            name = str(scope.evaluate(resource.get("name", ""))).rpartition("/")[2]
            properties = resource.get("properties", {})
            texts = {key.lower(): each.lower() for key, each in as_object(properties).items() if isinstance(each, str)}
            chosen = frozenset(key for key, text in texts.items() if any(each in text for each in self.chosen))
            self._add(CONTENT_KINDS[kind], name, scope.evaluate(properties), file, path, chosen)
        else:
            message = f"A resource of type {written!r} is not a factory's content, and is not published."
            self._fault("config-value-doubtful", message, "Deploy it with the infrastructure.", file, path, fatal=False)
        self._resources(resource, scope, file, path, kind)

    def _nested(self, deployment: JsonObject, scope: Template, file: Path, path: JsonPath) -> None:
        inline, inside = as_object(at(deployment, "template")), (*path, "properties", "template")
        if inline and str(at(deployment, "expressionEvaluationOptions.scope")).lower() != "inner":
            self._resources(inline, scope, file, inside, "")
            return
        given = as_object(scope.evaluate(at(deployment, "parameters")))
        arguments = {
            name: each[key] for name, each in given.items() for key in as_object(each) if key.lower() == "value"
        }
        if inline:
            self._deploy(inline, arguments, file, inside)
            return
        # The link names a storage container, to which the files beside this one are copied.
        link = re.search(r"(?<![\w.-])[\w.-]+\.json", str(at(deployment, "templateLink")), re.IGNORECASE)
        linked = _child(file.parent, link[0]) if link else None
        if linked is None or linked in self.files:
            message = f"The linked template {link[0] if link else ''} is {'linked twice' if linked else 'missing'}."
            self._fault("file-unreadable", message, "Export the factory again.", file, path)
            return
        with suppress(_UnreadableError):
            self._deploy(self._template(linked), arguments, linked, ())

    def _add(
        self, kind: Kind, name: str, properties: Json, file: Path, path: JsonPath, chosen: frozenset[str] = frozenset()
    ) -> None:
        if kind is Kind.FACTORY and isinstance(properties, dict):
            name, properties = self.factory_name, {"globalParameters": properties} if properties else {}
        if not name or not isinstance(properties, dict):
            raise TemplateError(f"A {kind} has no name, or its 'properties' is not an object.")
        if exceeds_depth(properties):
            raise TemplateError(too_deep(file).message)
        if len(self.objects) >= MAX_OBJECTS:
            raise InputError(Problem(f"The source is over the limit of {MAX_OBJECTS:,} objects.", "Split it.", file))
        item = in_usual_case(
            FactoryObject(ObjectId(kind, name), properties, Origin(file, (*path, "properties"), chosen))
        )
        if (first := self.objects.setdefault(item.id, item)) is not item:
            self.faults.append(duplicate_fault(item, first))

    def _read_global_parameters(self, folder: Path) -> None:
        """Unless Studio is told to put them in the template, it writes them to a file of their own."""
        beside = _child(folder, "globalparameters")
        if beside and ObjectId(Kind.FACTORY, self.factory_name) not in self.objects:
            files = [file for file in sorted(beside.glob("*")) if file.name.lower().endswith("_globalparameters.json")]
            for file in files:
                self.factory_name = file.name.rpartition("_")[0]
                try:
                    self._add(Kind.FACTORY, "", self._json(file), file, ())
                except TemplateError:
                    self._fault("file-unreadable", "The file is not a JSON object.", "Export it again.", file, ())

    def _fault(self, rule: str, message: str, fix: str, file: Path, path: JsonPath, *, fatal: bool = True) -> None:
        positions = self.files[file] = self.files.get(file) or Positions.of_file(file)
        self.faults.append(SourceFault(rule, Problem(message, fix, file, positions.line(path)), fatal=fatal))


class _UnreadableError(Exception):
    """A file cannot be read, and its fault is recorded."""


def _child(folder: Path, name: str) -> Path | None:
    return next((each for each in sorted(folder.glob("*")) if each.name.lower() == name.lower()), None)


def is_secure(declaration: Json) -> bool:
    return str(at(declaration, "type")).lower() in ("securestring", "secureobject")


def has_secret_default(name: str, declaration: JsonObject) -> bool:
    return any(each.certain for each in scan_json({"parameters": {name: declaration}}))


def defined_type(document: JsonObject, declaration: Json) -> JsonObject:
    """The member of the template's `definitions` that a declaration refers to. Empty if there is none."""
    name = str(as_object(declaration).get("$ref")).rpartition("/")[2]
    return as_object(as_object(document.get("definitions")).get(name))


def _unescaped(value: Json) -> Json:
    """Studio doubles a leading [ in the parameters file too, where it escapes nothing. [[1],[2]] has none too many."""
    if isinstance(value, dict):
        return {key: _unescaped(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_unescaped(child) for child in value]
    bracketed = isinstance(value, str) and value.startswith("[[") and value.endswith("]")
    return value[1:] if bracketed and value.count("[") > value.count("]") else value


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for child in value.values() if isinstance(value, dict) else as_list(value):
        yield from _texts(child)
