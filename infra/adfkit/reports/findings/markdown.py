"""Findings as Markdown, for a comment or a job's summary."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from adfkit.reports.findings.wording import count, expiries, groups, position, summary
from adfkit.reports.markdown import code, prose, table, text
from adfkit.rules.engine import Result
from adfkit.rules.grouping import SEE_ALL, amount
from adfkit.rules.model import Finding


def render(result: Result, *, everything: bool = False) -> str:
    findings = result.grouped(every_place=everything)
    parts = ["## adfkit check", f"**{summary(result, every_place=everything)}**", *map(text, expiries(result))]
    parts += map(prose, result.unjudged.splitlines())
    apart = {each.rule for each in findings if result.rules[each.rule].policy and not each.policy}
    return "\n\n".join([*parts, findings_tables(findings, None if everything else 10, apart)]).rstrip()


def findings_tables(findings: Iterable[Finding], most: int | None = 10, in_full: Container[str] = ()) -> str:
    """Of grouped findings: a table for each rule, with at `most` that many findings, and that many places of each."""
    parts = []
    for group in groups(findings):
        first = group[0]
        shown = group if first.rule in in_full else group[:most]
        parts.append(f"**{first.level}** {code(first.rule)} ({amount(group)}): {prose(first.advice)}")
        rows = (row for each in shown for row in _rows(each, most))
        parts.append(table(("Object", "Activity", "Finding", "Where"), rows))
        if len(group) > len(shown):
            in_content = first.object_id or first.file  # A check does not preview resources.
            where = SEE_ALL if in_content else "`adfkit report --preview` lists them."
            parts.append(f"And {len(group) - len(shown):,} more. {where}")
    return "\n\n".join(parts)


def _rows(finding: Finding, most: int | None) -> Iterator[tuple[str, str, str, str]]:
    yield code(finding.object), text(finding.activity or ""), text(finding.message), text(position(finding))
    others = finding.other_places
    for each in others[:most]:
        message = "The same." if each.message == finding.message else text(each.message)
        yield f"↳ {code(each.object)}", text(each.activity or ""), message, text(position(each))
    if most is not None and len(others) > most:
        yield "↳", "", f"And {count(len(others) - most, 'more place')}. {SEE_ALL}", ""
