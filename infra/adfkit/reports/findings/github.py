"""Findings as GitHub Actions' workflow commands, which annotate a pull request's lines."""

from __future__ import annotations

from adfkit.errors import inert
from adfkit.reports.findings.wording import for_code_hosts, groups, place_lines, sentence, shown_path, summary
from adfkit.rules.engine import Result
from adfkit.rules.model import Finding, Level

_COMMANDS = {Level.ERROR: "error", Level.WARNING: "warning", Level.STYLE: "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(result: Result, *, everything: bool = False) -> str:
    """GitHub shows only a step's first few annotations of each level, so the note and the rare rules come first."""
    findings = for_code_hosts(each for group in groups(result.grouped(every_place=everything)) for each in group)
    note = [f"::notice title=What was not checked::{_escaped(result.unjudged)}"] if result.unjudged else []
    return "\n".join([*note, *map(_command, findings), summary(result, every_place=everything)])


def _command(finding: Finding) -> str:
    place = (
        f"file={inert(shown_path(finding.file)).translate(_IN_PROPERTY)},line={finding.line or 1},"
        if finding.file
        else ""
    )
    message = "\n".join([sentence(finding), *place_lines(finding, 10)])
    return f"::{_COMMANDS[finding.level]} {place}title={finding.rule}::{_escaped(message)}"


def _escaped(message: str) -> str:
    return inert(message).translate(_IN_MESSAGE)
