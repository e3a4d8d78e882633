"""All that the page shows, as one JSON document in which every secret is masked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from datetime import date
from functools import cache
from pathlib import Path

from adfkit.analysis.objects import ObjectView
from adfkit.analysis.transfers import Transfers
from adfkit.checking.environments import Environment
from adfkit.content.model import Json, JsonObject, Kind, ObjectId
from adfkit.content.secrets import mask_text
from adfkit.cost.estimate import Estimate
from adfkit.cost.schedules import schedule_of
from adfkit.estate.audit import Verdict
from adfkit.reports.environments import holder_rows, problem_lines
from adfkit.reports.figures import count
from adfkit.reports.findings.wording import summary
from adfkit.reports.html.cost import costs
from adfkit.reports.html.objects import Numbers, Written, objects, relative, without_queries
from adfkit.reports.html.transfers import data
from adfkit.reports.lineage import KINDS, Lineage
from adfkit.rules.engine import Result
from adfkit.rules.exemptions import Exemption
from adfkit.rules.grouping import grouped
from adfkit.rules.model import Finding, Rule, Subject
from adfkit.stack.release import Release


class Document:
    """It describes the objects of `whole` that are not `left_out`, and can do so before the rules have judged them."""

    def __init__(
        self, whole: Release, left_out: Container[ObjectId], estimate: Estimate, known: frozenset[str]
    ) -> None:
        # A trigger or pipeline that the stack does not publish may be in the factory, and start one that it does.
        gone = {each for each in whole.left_out if each.kind not in (Kind.TRIGGER, Kind.PIPELINE)}
        everything = Lineage.of(whole.view, gone)
        lineage = everything if left_out == gone else Lineage.of(whole.view, left_out)
        self._numbers = numbers = {each: number for number, each in enumerate(lineage.objects)}
        self._known = known
        described = {
            "date": date.today().isoformat(),
            "kinds": list(KINDS.items()),
            "objects": objects(lineage, numbers),
            "links": [[numbers[one.source], numbers[one.target], one.label, one.inactive] for one in lineage.links],
            "outside": _outside(everything, numbers),
            "data": data(Transfers(whole.view, known, {*whole.left_out} - numbers.keys()), numbers),
            "schedules": _schedules(estimate, lineage, numbers),
            "cost": costs(estimate, numbers),
        }
        self._described = _masked(described, known)

    def judged(self, title: str, subtitle: str, result: Result, environments: list[Environment]) -> JsonObject:
        audited = (outcome.rule for each in environments if each.audit for outcome in each.audit.outcomes)
        rules = {rule.name: rule for rule in (*result.rules.values(), *audited)}
        verdicts = {
            "title": title,
            "subtitle": subtitle,
            "rules": [_rule(rule) for rule in rules.values()],
            "findings": _findings(result.findings, self._numbers, result.content.root),
            "summary": summary(result),
            "baselined": sum(len(each.places) or 1 for each in grouped(result.baselined)),
            "environments": [_environment(each, self._numbers) for each in environments],
        }
        return {**self._described, **_masked(verdicts, self._known)}


def _masked(value: Json, known: frozenset[str]) -> Json:
    """Over all parts at once, so that none can forget to. Enums are the page's own words, which scripts compare."""

    @cache
    def shown(text: str) -> str:
        return mask_text(text, known).encode(errors="replace").decode()  # JSON can hold half a surrogate pair.

    def visit(node: Json) -> Json:
        if type(node) is str:
            return shown(node)
        if type(node) is Written:
            return without_queries(shown(node)).encode(errors="replace").decode()
        if type(node) is dict:
            return {key: visit(child) for key, child in node.items()}
        return [visit(child) for child in node] if type(node) in (list, tuple) else node

    return visit(value)


def _outside(everything: Lineage, numbers: Numbers) -> JsonObject:
    """What a selection hides, so that the page does not say that it is not there."""
    crossing = [each for each in everything.links if (each.source in numbers) != (each.target in numbers)]
    return {
        "triggers": sum(each.kind is Kind.TRIGGER and each not in numbers for each in everything.objects),
        "links": [[numbers.get(end, end.name) for end in (each.source, each.target)] for each in crossing],
    }


def _rule(rule: Rule) -> JsonObject:
    return {
        "name": rule.name,
        "summary": rule.summary,
        "advice": rule.advice,
        "infrastructure": rule.subject is Subject.RESOURCE,
    }


def _findings(findings: list[Finding], numbers: Numbers, root: Path | None = None) -> list[JsonObject]:
    """A row for each place, since each object's page shows its own. The rows of one finding share its number."""
    return [
        _place(place, numbers, root) | {"finding": number, "level": finding.level}
        for number, finding in enumerate(grouped(findings))
        for place in finding.places or [finding]
    ]


def _place(finding: Finding, numbers: Numbers, root: Path | None) -> JsonObject:
    return {
        "rule": finding.rule,
        "object": numbers.get(finding.object_id, finding.object) if finding.object_id else finding.object,
        "activity": finding.activity,
        "message": finding.message,
        "advice": finding.advice,
        "place": finding.file and relative(finding.file, root) + (f":{finding.line}" if finding.line else ""),
    }


def _schedules(estimate: Estimate, lineage: Lineage, numbers: Numbers) -> list[JsonObject]:
    views = ((each, lineage.objects.get(ObjectId(Kind.TRIGGER, each.name))) for each in estimate.triggers)
    return [
        {
            "object": numbers[view.id],
            "fires": each.schedule,
            "hindrance": _hindrance(view, date.today()),
            "state": str(view.properties.get("runtimeState") or ""),
            "runs": count(each.runs),
            "remark": each.remark,
        }
        for each, view in views
        if view
    ]


def _hindrance(trigger: ObjectView, today: date) -> str:
    """Why it does not fire now, if it does not."""
    schedule = schedule_of(trigger.properties)
    if schedule.ends and schedule.ends.date() < today:
        return f"ended on {schedule.ends.date()}"
    if str(trigger.properties.get("runtimeState")).lower() in ("stopped", "disabled"):
        return "stopped"
    if schedule.starts and schedule.starts.date() > today:
        return f"not before {schedule.starts.date()}"
    return ""


def _environment(environment: Environment, numbers: Numbers) -> JsonObject:
    audit, settings = environment.audit, environment.settings
    excused = Counter(exemption for _, exemption in audit.exempted) if audit else Counter[Exemption]()
    outcomes = audit.outcomes if audit else []
    evaluated = {each.rule.name for each in outcomes if each.status is not Verdict.NOT_EVALUATED}
    return {
        "name": environment.name,
        "profile": settings.profile,
        "sources": environment.sources,
        "previewed": environment.previewed,
        "problems": problem_lines(environment),
        "outcomes": [
            {"rule": each.rule.name, "level": each.level, "status": each.status}
            | {"findings": each.findings, "baselined": each.baselined}
            for each in outcomes
        ],
        "findings": _findings(audit.findings if audit else [], numbers),
        "exemptions": [
            {
                "rule": each.rule,
                "object": each.object,
                "activity": each.activity,
                "reason": each.reason,
                "expires": each.expires and each.expires.isoformat(),
                "expired": each.expired(settings.today),
                "evaluated": each.rule in evaluated,
                "findings": excused[each],
            }
            for each in settings.exemptions
        ],
        "holders": holder_rows(environment),
    }
