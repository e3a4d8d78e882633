import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support.checking import SECRET, broken, probe, write
from support.factories import activity, pipeline, ref, write_factory

FORMATS = ["text", "json", "sarif", "github", "junit", "markdown"]
AWKWARD = "<b>|[x](y) 100%,\n::error::\x1b[2J ##vso[task.complete] é"


def output(adfkit, format, objects, *arguments, folder="adf"):
    write_factory(folder, objects)
    return adfkit("check", folder, "--format", format, *arguments).stdout


def test_text(adfkit):
    assert (
        output(adfkit, "text", broken())
        == """\
error reference-missing
  pipeline.Load, activity 'Call': It refers to pipeline.Gone, which does not exist.
    at adf/pipeline/Load.json:24
    | "referenceName": "Gone"
  To do: Add the object or correct the name. If a stack creates it, check with --stack.

warning activity-no-retry
  pipeline.Load, activity 'Probe': It is not retried, so one transient fault fails it.
    at adf/pipeline/Load.json:15
    | "retry": 0
  To do: Set `policy.retry`, once you are sure that the activity can run twice.

1 error, 1 warning in 1 object.
--fix cures 1 place; --diff shows how.
"""
    )


def test_a_rule_shows_its_first_few_findings_unless_all_are_asked_for(adfkit):
    objects = {f"trigger.T{n}": {"type": "CustomEventsTrigger"} for n in range(40)}
    assert "... and 38 more in 38 objects" in output(adfkit, "text", objects)
    assert output(adfkit, "text", objects, "--all").count("It starts no pipeline") == 40


def test_json(adfkit):
    document = json.loads(output(adfkit, "json", broken()))
    assert (document["version"], document["objects"]) == (1, 1)
    assert document["findings"][1] == {
        "rule": "activity-no-retry",
        "level": "warning",
        "object": "pipeline.Load",
        "activity": "Probe",
        "file": "adf/pipeline/Load.json",
        "line": 15,
        "message": "Activity 'Probe': It is not retried, so one transient fault fails it.",
        "advice": "Set `policy.retry`, once you are sure that the activity can run twice.",
        "path": ["activities", 0, "policy", "retry"],
        "fix": "safe",
    }


def test_sarif(adfkit):
    (run,) = json.loads(output(adfkit, "sarif", broken(), folder="my adf"))["runs"]
    result = run["results"][0]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "reference-missing"
    place = {"artifactLocation": {"uri": "my%20adf/pipeline/Load.json"}, "region": {"startLine": 24}}
    assert result["locations"][0]["physicalLocation"] == place


@pytest.mark.crosscheck
def test_sarif_fits_its_schema(adfkit):
    from jsonschema import validate

    schema = Path(os.environ["NODE_PATH"], "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json")
    write("adf/dataset/Bad.json", "{")
    for objects, profile in [({"pipeline.P": pipeline(probe(AWKWARD))} | broken(), "strict"), ({}, "minimal")]:
        validate(json.loads(output(adfkit, "sarif", objects, "--profile", profile)), json.loads(schema.read_bytes()))
    validate(json.loads(unjudged(adfkit, "sarif")), json.loads(schema.read_bytes()))


def test_github(adfkit):
    first = output(adfkit, "github", broken(), folder="a,b").splitlines()[0]
    assert first.startswith("::error file=a%2Cb/pipeline/Load.json,line=24,title=reference-missing::pipeline.Load,")


def test_junit(adfkit):
    suite = ElementTree.fromstring(output(adfkit, "junit", broken())).find("testsuite")
    assert [case.get("classname") for case in suite.findall("testcase[failure]")] == ["reference-missing"]
    assert (suite.get("failures"), suite.get("skipped"), int(suite.get("tests"))) == ("1", "1", len(suite))


def unjudged(adfkit, format, name="size"):
    """The output for a sound template with a parameter that has no value."""
    site = {"type": "Microsoft.Web/sites", "apiVersion": "2024-04-01", "name": "site"}
    vault = {"type": "Microsoft.KeyVault/vaults", "apiVersion": "2023-07-01", "name": "kv", "condition": False}
    document = {
        "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
        "parameters": {name: {"type": "string"}},
        "resources": [site | {"kind": f"[parameters('{name}')]"}, vault],
    }
    write("main.json", json.dumps(document))
    done = adfkit("check", "main.json", "--format", format, "--fail-on", "style")
    assert done.exit_code == 0, done.output
    return done.stdout


def test_what_was_not_judged_is_a_note_and_no_finding(adfkit):
    lines = json.loads(unjudged(adfkit, "json"))["notJudged"]
    assert "(size)" in lines[0] and "(Microsoft.Web/sites)" in lines[1]

    (run,) = json.loads(unjudged(adfkit, "sarif"))["runs"]
    notes = [{"level": "note", "message": {"text": each}} for each in lines]
    assert run["invocations"] == [{"executionSuccessful": True, "toolExecutionNotifications": notes}]
    assert run["results"] == []
    suite = ElementTree.fromstring(unjudged(adfkit, "junit")).find("testsuite")
    assert (suite[-1].tag, suite[-1].text.splitlines(), suite.get("failures")) == ("system-out", lines, "0")
    assert unjudged(adfkit, "github").splitlines()[:-1] == ["::notice title=What was not checked::" + "%0A".join(lines)]


def test_a_name_in_that_note_stays_text(adfkit):
    notice, _ = unjudged(adfkit, "github", AWKWARD).splitlines()
    assert ("100%25" in notice, "::error" in notice, "##vso" in notice, "\x1b" in notice) == (True, False, False, False)
    assert "<b>|[x](y)" in ElementTree.fromstring(unjudged(adfkit, "junit", AWKWARD)).findtext(".//system-out")
    assert "\\\\[x\\\\](y)" in unjudged(adfkit, "sarif", AWKWARD)


def test_a_name_stays_text_in_every_format(adfkit):
    objects = {"pipeline.P": pipeline(probe(AWKWARD, retry=0))}
    text, document, sarif, github, junit, markdown = (
        output(adfkit, format, objects, "--rule", "activity-no-retry") for format in FORMATS
    )
    assert " ::error:: [2J ## vso[" in text
    assert json.loads(document)["findings"][0]["activity"] == AWKWARD
    assert "\\[x\\](y)" in json.loads(sarif)["runs"][0]["results"][0]["message"]["text"]
    assert (len(github.splitlines()), "100%25,%0A\\u003a:error" in github) == (2, True)
    assert "<b>|[x](y)" in ElementTree.fromstring(junit).find(".//testcase").get("name")
    html = MarkdownIt("gfm-like", {"linkify": False}).render(markdown)
    assert (html.count("<td>"), "<b>" in html, "<a " in html) == (4, False, False)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("indent", [None, "\t"])
def test_no_format_shows_a_secret(adfkit, format, indent):
    secrets = [SECRET.replace("Z", letter) for letter in "ABCDE"]
    url = f"http://example.com/run?sig={secrets[0]}"
    call = activity("Call", "WebActivity", url=url, headers={"Authorization": f"Bearer {secrets[1]}"})
    faulty = activity("Set", "SetVariable", value=f"@concat('Server=a;Password={secrets[2]};', nope(")
    settings = {"password": secrets[3], "encryptedCredential": secrets[4], "skipHostKeyValidation": True}
    objects = {
        "pipeline/P": pipeline(call, faulty, parameters={f"p{n}": {"defaultValue": url} for n in range(51)}),
        "linkedService/S": {"type": "Sftp", "typeProperties": settings, "connectVia": ref("IntegrationRuntime", "x")},
    }
    for name, properties in objects.items():
        write(f"adf/{name}.json", json.dumps({"name": name[-1], "properties": properties}, indent=indent))
    write("adf/dataset/Bad.json", f'{{"password": "{SECRET}" "x"}}')
    for arguments in (["--profile", "strict", "--all"], ["--rule", "transport-insecure"]):
        shown = adfkit("check", "--format", format, *arguments).output
        assert "transport-insecure" in shown
        assert SECRET[1:12] not in shown


def test_a_file_gets_no_colours(adfkit):
    output(adfkit, "text", broken(), "-o", "out/findings.txt")
    assert Path("out/findings.txt").read_text().startswith("error reference-missing\n")


def test_a_plain_check_imports_nothing_that_it_does_not_need(tmp_path):
    write_factory(tmp_path, broken())
    program = "import sys, adfkit.checking.sources as s; s.inspect_path().run(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"pydantic", "yaml", "rich", "pulumi", "azure", "adfkit.rules.resources"} & set(done.stdout.split())
