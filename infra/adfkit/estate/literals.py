"""The values that a template's own text decides, among which a secret is a leak."""

from __future__ import annotations

from collections.abc import Mapping

from adfkit.content.export.reader import defined_type, has_secret_default, is_secure
from adfkit.content.model import Json, JsonObject
from adfkit.content.secrets import mask_text
from adfkit.content.shapes import as_object
from adfkit.content.stage.tokens import is_stand_in
from adfkit.estate.unknowns import Evaluation, PartialTemplate, text_of
from adfkit.rules.resources import Unknown, leaves, peek


class _EitherWay(PartialTemplate):
    """Of a choice that only a deployment makes, it takes the branch that has text, such as a fallback password."""

    def _either(self, test: Unknown, *branches: Json) -> Json:
        with_text = (each for each in branches if any(isinstance(leaf, str) and leaf for leaf in leaves(each)))
        unknown = super()._either(test, *branches)
        return unknown if isinstance(unknown, Unknown) and unknown.later else next(with_text, unknown)


class Literals:
    """One template with its arguments, evaluated without the made-up results of `uniqueString` and its like.

    Those would read as passwords. A secure parameter counts where it gets its value, and not where it is used.
    """

    def __init__(self, document: JsonObject, given: Json, evaluation: Evaluation) -> None:
        self._document, self._given = document, as_object(given)
        self._evaluation = evaluation
        self._declared = as_object(document.get("parameters"))
        self._secure = {name.lower() for name, each in self._declared.items() if self._is_secure(each)}
        entries = dict.fromkeys(self._declared, given) if isinstance(given, Unknown) else self._given
        arguments = {name.lower(): peek(entry, "value") for name, entry in entries.items()}
        arguments = {name: value for name, value in arguments.items() if value is not None}
        hidden = dict.fromkeys(self._secure, evaluation.blank)
        self._template = _EitherWay(document, arguments | hidden, {}, evaluation)

    def _is_secure(self, declaration: Json) -> bool:
        return is_secure(declaration) or is_secure(defined_type(self._document, declaration))

    def module(self, document: JsonObject, given: Json, indices: Mapping[str, Json]) -> Literals:
        with self._template.at(indices):
            return Literals(document, self._template.evaluate(given), self._evaluation)

    def of(self, written: JsonObject, indices: Mapping[str, Json]) -> JsonObject:
        with self._template.at(indices):
            return as_object(_settled(self._template.evaluate(written)))

    def of_file(self, undeployed: Json) -> JsonObject:
        """Without the defaults of secure parameters that the file's reader reports."""
        reported = {name for name, each in self._declared.items() if is_secure(each) and _reader_judges(name, each)}
        return self._besides_deployed(undeployed, reported)

    def of_deployment(self, undeployed: Json) -> JsonObject:
        """The properties of the deployment of this template."""
        given = {name: self._typed(name, "value", peek(entry, "value")) for name, entry in self._given.items()}
        return {"parameters": _settled(given), "template": self._besides_deployed(undeployed, set())}

    def of_shared(self, properties: Json, indices: Mapping[str, Json]) -> JsonObject:
        """The properties of a deployment whose template is linked, or is evaluated in this one's scope."""
        inside = {key: peek(properties, f"template.{key}") for key in ("parameters", "variables", "outputs")}
        return self.of({"parameters": peek(properties, "parameters"), "template": inside}, indices)

    def _besides_deployed(self, undeployed: Json, left_out: set[str]) -> JsonObject:
        defaults = {
            name: self._typed(name, "defaultValue", peek(each, "defaultValue"))
            for name, each in self._declared.items()
            if name not in left_out
        }
        rest = {key: self._document.get(key) for key in ("variables", "outputs")}
        return self.of({"parameters": defaults, "resources": undeployed} | rest, {})

    def _typed(self, name: str, key: str, value: Json) -> JsonObject:
        return {"type": "SecureString" if name.lower() in self._secure else "", key: value}


def _reader_judges(name: str, declaration: JsonObject) -> bool:
    """In an object, it knows a secret only by its member's name."""
    if isinstance(default := declaration.get("defaultValue"), dict):
        return has_secret_default(name, declaration)
    return not str(default).startswith("[")


def _settled(node: Json) -> Json:
    """Text with unknown parts is kept only if it embeds a credential. What a preview will yet learn stays unknown."""
    if isinstance(node, dict):
        return {key: _settled(each) for key, each in node.items()}
    if isinstance(node, list):
        return [_settled(each) for each in node]
    if isinstance(node, Unknown) or is_stand_in(node):
        text = text_of(node).replace("${", "@{")  # As the scanner knows a part that is filled in later.
        if mask_text(text) != text:
            return text
        return node if isinstance(node, Unknown) and node.later else None
    return node
