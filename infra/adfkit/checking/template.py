"""Check a template that declares infrastructure, such as compiled Bicep."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from adfkit.content.export.reader import CONTENT_KINDS, defined_type, is_secure, read_arguments
from adfkit.content.letter_case import in_usual_case
from adfkit.content.model import Content, FactoryObject, Json, JsonObject, Kind, ObjectId, Origin
from adfkit.content.positions import Positions
from adfkit.content.secrets import mask_text
from adfkit.content.shapes import as_list, as_object
from adfkit.content.stage.tokens import Tokens, is_stand_in, stand_in
from adfkit.estate.published import published_by
from adfkit.estate.templates import Declared, declared_in
from adfkit.estate.unknowns import Evaluation, Symbol, text_of
from adfkit.facts import resource_types as arm
from adfkit.rules.engine import Result, check_content, check_resources
from adfkit.rules.factory_environments import PROD, FactoryEnvironments
from adfkit.rules.infrastructure.secrets import leaked_values
from adfkit.rules.model import Finding, Level, Rule, Subject
from adfkit.rules.resources import Estate, Resource, Unknown, leaves, peek
from adfkit.rules.settings import RuleSettings
from adfkit.stack.release import Release

_ELSEWHERE = "Another template may supply it."
_GIVE_VALUES = "If a parameter decides it, give its value with --parameters. `adfkit audit` checks what is deployed."
_UNIQUE_STRING = re.compile(r"u[0-9a-f]{12}")  # Its stand-in, which would read as the real name.
_ALSO_INFRASTRUCTURE = (Kind.INTEGRATION_RUNTIME, Kind.MANAGED_PRIVATE_ENDPOINT)
_KNOWN_TYPES = {each.lower() for name, each in vars(arm).items() if name.isupper()} | CONTENT_KINDS.keys()


@dataclass(slots=True)
class TemplateCheck:
    """`read` takes the place of the export's reader, and keeps the resources for `run`."""

    file: Path
    declared: list[Declared] = field(default_factory=list)
    evaluation: Evaluation = field(default_factory=lambda: Evaluation(Unknown()))
    objects: dict[str, list[Declared]] = field(default_factory=dict)
    """The content of each factory, by its id. The content rules take the first."""
    environment_source: str = ""

    def read(self, file: Path, root: Path, parameters_file: Path | None, tokens: Tokens) -> Content:
        document, given, empty = read_arguments(file, root, parameters_file, tokens)
        self.evaluation.secrets |= empty.secrets
        self.declared = declared_in(file.stem, document, _arguments(document, given), self.evaluation)
        self.evaluation.secrets.update(*(leaked_values(each) for each, _ in self.declared))
        seen = Counter[str]()
        for each in self.declared:
            resource = each.resource
            resource.name = _UNIQUE_STRING.sub("${uniqueString}", mask_text(resource.name, self.evaluation.secrets))
            unknowns = (leaf for leaf in leaves(resource.body) if isinstance(leaf, Unknown))
            resource.needs = frozenset().union(*(leaf.sources for leaf in unknowns))
            resource.secrets = empty.secrets
            seen[label := resource.label.lower()] += 1
            resource.name += f"[{seen[label]}]" if seen[label] > 1 else ""
            if resource.kind in CONTENT_KINDS or (resource.kind == arm.FACTORY.lower() and _globals(resource)):
                self.objects.setdefault("/".join(resource.id.lower().split("/")[:9]), []).append(each)
        objects = filter(None, map(self._object, next(iter(self.objects.values()), [])))
        return empty.changed(objects, secrets=self.evaluation.secrets)

    def _object(self, declared: Declared) -> FactoryObject | None:
        resource = declared.resource
        kind, name = CONTENT_KINDS.get(resource.kind, Kind.FACTORY), _name(resource.body["name"])
        properties = resource.properties or {}
        if kind is Kind.FACTORY:
            properties = {"globalParameters": _globals(resource) or properties}
        properties = _plain(properties)
        origin = Origin(self.file, (*declared.path, "properties"))
        name = mask_text(name, self.evaluation.secrets)
        if not isinstance(properties, dict):
            return None
        return in_usual_case(FactoryObject(ObjectId(kind, name), properties, origin))

    def environment(self, known: FactoryEnvironments) -> tuple[str, str]:
        """As an audit would tell it from the factory's tags or name, and how it was told."""
        told = {}
        for factory in (each for each, _ in self.declared if each.kind == arm.FACTORY.lower()):
            tags = {key: text_of(value) for key, value in as_object(peek(factory.body, "tags")).items()}
            name, how = known.of("" if isinstance(factory.body["name"], Unknown) else factory.id, tags)
            told[name] = how
        return told.popitem() if len(told) == 1 else (PROD, "assumed, as no single factory tells")

    def run(self, release: Release, settings: RuleSettings, rules: Iterable[Rule] | None) -> Result:
        content = check_content(release, settings, rules=rules)
        factory_id, first = next(iter(self.objects.items()), ("", []))
        as_content = {each.resource for each in first if self._is_content_alone(each.resource)}
        judged = [resource for resource, _ in self.declared if resource not in as_content]
        published = published_by(self.file.stem, factory_id, release)
        published.origin = arm.CONTENT

        def check(*, complete: bool) -> Result:
            estate = Estate([*judged, published], release.environment or PROD, complete=complete)
            return check_resources(estate, settings, rules=rules)

        # What a rule finds only when told that it sees everything, another template may put right.
        certain = {(each.fingerprint, each.message) for each in check(complete=False).findings}
        infrastructure = check(complete=True)
        positions, paths = Positions.of_file(self.file), {each.label: path for each, path in self.declared}

        def told(finding: Finding) -> Finding:
            of_resource = finding.rule in infrastructure.rules
            if finding.object_id is None and of_resource:
                # Of the template as a whole, a rule that names no place reads the outputs.
                path = (*paths.get(finding.object, ()), *finding.path) or ("outputs",)
                finding = replace(finding, file=self.file, line=positions.line(path))
            message = mask_text(finding.message, release.content.secrets).replace("this stack", "this template")
            if finding.undecided:
                return replace(finding, message=message, advice=_GIVE_VALUES)
            absent = finding.rule == "reference-missing" or (
                of_resource and (finding.fingerprint, finding.message) not in certain
            )
            choice = settings.choices.get(finding.rule)
            doubtful = (absent or finding.rule == "deployment-not-readable") and not (choice and choice.level)
            if doubtful and finding.level is Level.ERROR:
                finding = replace(finding, level=Level.WARNING, wrong_value=False)
            return replace(finding, message=f"{message} {_ELSEWHERE}" if absent else message, fix=None)

        ran = content.rules | infrastructure.rules
        findings = [told(each) for each in (*content.findings, *infrastructure.findings)]
        return replace(
            content,
            findings=sorted(
                (f for f in findings if settings.reports(ran[f.rule], f.level)), key=lambda f: f.level.rank
            ),
            exempted=content.exempted + [(told(each), why) for each, why in infrastructure.exempted],
            baselined=content.baselined + infrastructure.baselined,
            expired=content.expired + infrastructure.expired,
            rules=ran,
            objects=sum(each.kind != arm.DEPLOYMENT.lower() for each, _ in self.declared),
            unjudged=mask_text("\n".join(self._unjudged(release, ran.values())), release.content.secrets),
        )

    def _is_content_alone(self, resource: Resource) -> bool:
        """The content rules trust what a secure parameter holds, but a module's may be a literal in the template."""
        texts = [each for each in leaves(resource.properties) if isinstance(each, str)]
        literal = any(secret in text for secret in self.evaluation.secrets - resource.secrets for text in texts)
        return not literal and CONTENT_KINDS.get(resource.kind) not in (None, *_ALSO_INFRASTRUCTURE)

    def _unjudged(self, release: Release, rules: Iterable[Rule]) -> Iterator[str]:
        read = _KNOWN_TYPES.union(*(each.types for each in rules if each.subject is Subject.RESOURCE))
        unsure = {str(object_id) for object_id, _ in release.content.unknown}
        first, *others = [*self.objects.values()] or [[]]
        unread = [each.resource.label for each in first if not self._object(each)]
        for what, names in {
            "parameters that have no value": self.evaluation.missing,
            "values that only a deployment has": unsure,
            "the content of": unread + [each.resource.label for rest in others for each in rest],
            "types that no rule reads": {each.type for each, _ in self.declared if each.kind not in read},
        }.items():
            if names:
                yield f"Not judged: {what} ({', '.join(sorted(names))})."
        if self.environment_source:
            yield f"Judged as {release.environment} ({self.environment_source})."


def _globals(factory: Resource) -> Json:
    return peek(factory.properties, "globalParameters") if factory.kind == arm.FACTORY.lower() else None


def _arguments(document: JsonObject, given: JsonObject) -> JsonObject:
    """A secure value is replaced by an unknown one before any expression reads it, so it can show nowhere."""

    def hidden(value: Json, declaration: Json, name: str) -> Json:
        declaration = defined_type(document, declaration) | as_object(declaration)
        if value and is_secure(declaration):
            return Symbol(secret=True, text=stand_in("parameter", name))
        if is_stand_in(value):
            return Symbol(text=value)
        if isinstance(value, dict):
            members, other = as_object(declaration.get("properties")), declaration.get("additionalProperties")
            return {key: hidden(each, members.get(key, other), name) for key, each in value.items()}
        return [hidden(each, declaration.get("items"), name) for each in as_list(value)] or value

    values, arguments = {name.lower(): value for name, value in given.items()}, {}
    for name, declaration in as_object(document.get("parameters")).items():
        default = as_object(declaration).get("defaultValue")
        if name.lower() in values:
            arguments[name] = hidden(values[name.lower()], declaration, name)
        elif is_secure(declaration) and not {"defaultValue", "nullable"} & declaration.keys():
            arguments[name] = Symbol(secret=True, text=stand_in("parameter", name))
        elif (safe := hidden(default, declaration, name)) != default:
            arguments[name] = safe
    return arguments


def _name(value: Json) -> str:
    """A stand-in is no legal name, so it becomes one, in the same way for an object and for each reference to it."""
    return re.sub(r"\$\{\w+:([^{}]*)\}", lambda match: re.sub(r"[\W_]", "", match[1]), text_of(value))


def _plain(node: Json) -> Json:
    """As the content rules take it: with stand-ins, and without the nulls that ARM takes for "not given"."""
    if isinstance(node, dict):
        kept = {key: each for key, each in node.items() if each is not None}
        named = (
            {"referenceName": _name(kept["referenceName"])} if isinstance(kept.get("referenceName"), Unknown) else {}
        )
        return {key: _plain(each) for key, each in kept.items()} | named
    if isinstance(node, Unknown):
        return text if is_stand_in(text := text_of(node)) else stand_in("parameter", "unknown")
    return [_plain(each) for each in node] if isinstance(node, list) else node
