"""Findings as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
from collections import Counter
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from adfkit.content.model import Json, JsonObject
from adfkit.reports.findings.wording import for_code_hosts, place_lines, sentence, shown_path
from adfkit.rules.engine import Result
from adfkit.rules.model import Finding, Level, Rule

LEVELS = {Level.ERROR: "error", Level.WARNING: "warning", Level.STYLE: "note"}


def render(result: Result, *, everything: bool = False) -> str:
    indices = {name: index for index, name in enumerate(result.rules)}
    seen = Counter[tuple[str, ...]]()
    results = []
    for finding in for_code_hosts(result.grouped(every_place=everything)):
        seen[finding.fingerprint] += 1
        # A policy's places are part of its identity, so that a new one does not hide in an alert that was dismissed.
        places = sorted(each.fingerprint for each in finding.places)
        identity = json.dumps([*finding.fingerprint, seen[finding.fingerprint], *places])
        text = "\n".join([sentence(finding), *place_lines(finding, 10)])
        results.append(
            {
                "ruleId": finding.rule,
                "ruleIndex": indices[finding.rule],
                "level": LEVELS[finding.level],
                "message": message(text),
                "locations": [_location(finding.places[0] if finding.places else finding, result.content.root)],
                "partialFingerprints": {"adfkit/v1": sha256(identity.encode()).hexdigest()},
            }
        )
    rules = [rule_entry(each) for each in result.rules.values()]
    if notes := [{"level": "note", "message": message(line)} for line in result.unjudged.splitlines()]:
        return log(rules, results, invocations=[{"executionSuccessful": True, "toolExecutionNotifications": notes}])
    return log(rules, results)


def log(rules: list[JsonObject], results: list[JsonObject], **more: Json) -> str:
    """A whole file of one run. `more` are further properties of the run."""
    driver = {"name": "adfkit", "version": version("adfkit"), "rules": rules}
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json.dumps(
        {"$schema": schema, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results, **more}]}
    )


def message(text: str) -> JsonObject:
    """In a SARIF message, `[text](target)` is a link."""
    return {"text": text.replace("[", "\\[").replace("]", "\\]")}


def rule_entry(rule: Rule) -> JsonObject:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.explanation or rule.summary},
        "help": {"text": rule.advice},
        "defaultConfiguration": {"level": LEVELS[rule.level]},
    }


def _location(finding: Finding, root: Path | None) -> JsonObject:
    location: JsonObject = {"logicalLocations": [{"fullyQualifiedName": finding.object}]}
    if file := finding.file or root:  # GitHub refuses a result with no file.
        path = Path(shown_path(file))
        uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line or 1}}
    return location
