"""Findings as JUnit XML. Only errors are failures, as in the exit code; other findings show as skipped tests."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from adfkit.errors import inert
from adfkit.reports.findings.wording import place_lines, position, sentence, subject
from adfkit.rules.engine import Result
from adfkit.rules.model import Level

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def render(result: Result, *, everything: bool = False) -> str:
    findings = result.grouped(every_place=everything)
    clean = sorted(result.rules.keys() - {finding.rule for finding in result.findings})
    failures = sum(finding.level is Level.ERROR for finding in findings)
    counts = {"tests": len(findings) + len(clean), "failures": failures, "errors": 0}
    root = Element("testsuites", {key: str(value) for key, value in counts.items()})
    suite = SubElement(root, "testsuite", root.attrib, name="adfkit check", skipped=str(len(findings) - failures))
    for finding in findings:
        name = subject(finding) + (f", line {finding.line}" if finding.line else "")
        case = SubElement(suite, "testcase", classname=finding.rule, name=name)
        tag = "failure" if finding.level is Level.ERROR else "skipped"
        outcome = SubElement(case, tag, message=f"{finding.level}: {finding.message}")
        outcome.text = "\n".join([f"{position(finding)} {sentence(finding)}".lstrip(), *place_lines(finding)])
    for rule in clean:
        SubElement(suite, "testcase", classname=rule, name="no findings")
    if result.unjudged:
        SubElement(suite, "system-out").text = result.unjudged
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_XML.sub(
        "\ufffd", inert(tostring(root, encoding="unicode"))
    )
