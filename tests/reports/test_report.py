import json
import re
import subprocess
import sys

import pytest
import yaml

from adfkit.rules.catalogue import all_rules
from support.factories import activity, copy_project, expression, pipeline, write_factory
from support.reporting import AWKWARD, SALES, document_in, write_awkward_factory


@pytest.fixture
def report(adfkit):
    def run(*arguments):
        done = adfkit("report", *arguments)
        assert (done.exit_code, done.stdout) == (0, ""), done.stderr
        return document_in("adfkit-report.html")

    return run


def by(key, rows):
    return {row[key]: row for row in rows}


def results(environment):
    return {each["rule"]: (each["level"], each["status"]) for each in environment["outcomes"]}


def test_it_holds_the_objects_schedules_findings_and_cost(adfkit, report, tmp_path):
    source = write_factory(tmp_path / "sales", SALES)
    document = report(source)
    objects = by("name", document["objects"])
    assert document["title"] == "sales"
    assert (objects["Main"]["folder"], objects["Main"]["annotations"]) == ("Sales/Daily", ["finance"])
    assert objects["Gone"]["origin"] == "missing"
    assert [(each["fires"], each["runs"]) for each in document["schedules"]] == [("every 2 hours", "360")]
    checked = json.loads(adfkit("check", source, "--format", "json").stdout)["findings"]
    assert sorted(each["rule"] for each in document["findings"]) == sorted(each["rule"] for each in checked) != []
    assert document["cost"]["total"] == f"{json.loads(adfkit('cost', source, '--format', 'json').stdout)['total']:.2f}"
    assert tmp_path.name not in json.dumps(document)


def test_a_selection_leaves_objects_out_and_keeps_the_whole_cost(report, tmp_path):
    write_factory(tmp_path / "adf", SALES)
    whole, part = report(), report("--include", "pipeline.Load")
    assert [each["name"] for each in part["objects"]] == ["Load"]
    assert (part["links"], part["cost"]["total"]) == ([], whole["cost"]["total"])


def test_users_text_cannot_become_markup(report, tmp_path):
    document = report(write_awkward_factory(tmp_path / "adf"), "--title", "</title><script>")
    assert {each.get("description") for each in document["objects"]} >= set(AWKWARD)
    page = (tmp_path / "adfkit-report.html").read_text(encoding="utf-8")
    assert (page.count("<script"), page.count("</script"), page.count("</title")) == (2, 2, 1)
    assert re.findall(r"https?://[^\"]*", page) == ["http://www.w3.org/1999/xhtml", "http://www.w3.org/2000/svg"]


def test_no_planted_secret_reaches_the_report_or_the_graph(adfkit, report, tmp_path, monkeypatch):
    secret = "Zq7PLANTED{}x9Kw41".format
    monkeypatch.setenv("PLANTED", secret(0))
    web = {"url": f"https://a.example.com/x?sig={secret(1)}", "headers": {"X-Odd": secret(2)}, "body": secret(3)}
    objects = {
        "pipeline.P": pipeline(
            activity("Call", "WebActivity", extra={"description": f"Use Server=a;Password={secret(4)};"}, **web),
            activity("If", "IfCondition", expression=expression(f"@equals('https://u:{secret(5)}@a.example.com', 1)")),
            activity("Set", "SetVariable", variableName="password", value=secret(6)),
            parameters={
                "anything": {"type": "SecureString", "defaultValue": secret(7)},
                "apiKey": {"type": "string", "defaultValue": secret(8)},
                "options": {"type": "object", "defaultValue": {"clientSecret": secret(9)}},
                "filled": {"type": "string", "defaultValue": ""},
                "region": {"type": "string", "defaultValue": "north"},
            },
            variables={"token": {"type": "String", "defaultValue": secret(10)}},
            description=f"The database's key is {secret(11)}.",
            annotations=[secret(11)],
        ),
        "linkedService.Sql": {
            "type": "AzureSqlDatabase",
            "typeProperties": {
                "connectionString": f"Server=a;Password={secret(11)}",
                "url": {"type": "SecureString", "value": secret(12)},
                "encryptedCredential": secret(13),
            },
        },
        "factory.F": {"globalParameters": {"sasToken": {"type": "string", "value": secret(14)}}},
    }
    source = write_factory(tmp_path / "adf", objects)
    (source / "deployment").mkdir()
    (source / "deployment/config-dev.csv").write_text(
        "type,name,path,value\npipeline,P,$.properties.parameters.filled.defaultValue,$($Env:PLANTED)\n"
    )
    for more in ([], ["--stage", "dev"], ["--profile", "minimal"], ["--include", "pipeline.*"]):
        text = json.dumps(report(*more))
        assert re.findall(r"PLANTED\d+", text) == []
        assert "north" in text
    assert "PLANTED" not in adfkit("graph", "--activities", "--stage", "dev").output


def test_malformed_objects_are_still_described(report, tmp_path):
    odd = {"description": ["a"], "annotations": [1, None, {"a": 1}], "parameters": "[x]", "folder": 3, "variables": [1]}
    cases = [None, {"activities": [{"name": 5, "dependsOn": [{"activity": "No"}, 3]}]}]
    objects = {"pipeline.P": pipeline(None, activity("S\ud800", "Switch", cases=cases), **odd), "trigger.T": {}}
    (_, described) = report(write_factory(tmp_path / "adf", objects))["objects"]
    assert described["activities"][0]["branches"][0]["activities"][0]["name"] == "5"


def test_an_unreadable_file_is_refused_and_nothing_is_written(adfkit, tmp_path):
    (write_factory(tmp_path / "adf", SALES) / "pipeline/Load.json").write_text("{")
    done = adfkit("report")
    assert (done.exit_code, (tmp_path / "adfkit-report.html").exists()) == (2, False)
    assert "Load.json" in done.stderr


def test_outside_a_project_the_policy_is_that_of_the_source(adfkit, report, tmp_path):
    write_factory(tmp_path / "adf", SALES)
    (environment,) = report()["environments"]
    assert results(environment)["activity-inactive"] == ("warning", "failed")
    assert results(environment)["copy-mapping-invalid"][1] == "passed"
    assert results(environment)["data-flow-argument-invalid"][1] == "not applicable"
    (idle,) = report(write_factory(tmp_path / "idle", {"pipeline.P": pipeline(activity("Rest"))}))["environments"]
    assert results(idle)["copy-mapping-invalid"][1] == "not applicable"
    assert "--preview needs a Pulumi project" in adfkit("report", "--preview").stderr


def exempt_in_test(root):
    """Break one rule everywhere, and excuse it in test alone."""
    write_factory(root / "adf", {"pipeline.Off": pipeline(activity("Rest", extra={"state": "Inactive"}))})
    file = root / "policies/rules.yaml"
    settings = yaml.safe_load(file.read_text())
    exemption = {"rule": "activity-inactive", "object": "pipeline.Off", "reason": "Being rebuilt."}
    settings["environments"]["test"] = {"exemptions": [exemption]}
    settings["environments"]["dev"]["exemptions"] = [exemption | {"expires": "2020-01-01"}]
    settings["environments"]["prod"]["rules"]["activity-inactive"] = "error"
    file.write_text(yaml.safe_dump(settings))


def test_offline_each_environment_has_its_levels_results_exemptions_and_roles(report, tmp_path):
    exempt_in_test(copy_project(tmp_path))
    dev, test, prod = environments = report("adf")["environments"]
    assert [each["name"] for each in environments] == ["dev", "test", "prod"]
    assert [results(each)["activity-inactive"] for each in environments] == [
        ("warning", "failed"),
        ("warning", "exempted"),
        ("error", "failed"),
    ]
    assert results(prod).keys() == {rule.name for rule in all_rules()}
    assert results(prod)["reference-missing"] == ("error", "passed")
    assert results(prod)["factory-public-access"] == ("warning", "not evaluated")
    assert results(dev)["factory-public-access"] == (None, "off")
    assert [(each["reason"], each["findings"]) for each in test["exemptions"]] == [("Being rebuilt.", 1)]
    assert [(each["expired"], each["findings"]) for each in dev["exemptions"]] == [(True, 0)]
    assert ["Data Factory Reader", "22222222-2222-4222-8222-222222222222"] in [each[:2] for each in prod["holders"]]
    assert not any(each["previewed"] for each in environments)


def test_a_stack_gives_its_own_content_and_environment(report, tmp_path):
    copy_project(tmp_path)
    document = report("--stack", "prod")
    assert [each["name"] for each in document["environments"]] == ["prod"]
    assert document["schedules"][0]["state"] == "Started"
    assert by("name", document["objects"])["ir-self-hosted"]["origin"] == "stack"


def test_stages_that_share_objects_still_get_their_own_findings(report, tmp_path):
    with (copy_project(tmp_path) / "adf/deployment/config-prod.csv").open("a") as rows:
        rows.write("dataset,DS_SqlTable,linkedServiceName.referenceName,LS_Gone\n")
    statuses = [results(each)["reference-missing"][1] for each in report("adf")["environments"]]
    assert statuses == ["passed", "passed", "failed"]


@pytest.mark.parametrize("content", ["", "\n      content: null"])
@pytest.mark.parametrize("arguments", [(), ("adf",), ("--stack", "prod", "--exclude", "trigger.*")])
def test_an_error_in_a_stacks_settings_fails_that_stack(report, tmp_path, arguments, content):
    if content and "--stack" in arguments:
        arguments = ("adf", *arguments)
    stack = copy_project(tmp_path) / "stacks/Pulumi.prod.yaml"
    stack.write_text(stack.read_text().replace("publicAccess: false", f"publicAccess: true{content}"))
    (tmp_path / "policies/rules.yaml").write_text("rules: {factory-public-access: error}")
    prod = report(*arguments)["environments"][-1]
    assert results(prod)["factory-public-access"] == ("error", "failed")


def test_a_faulty_role_is_a_problem_of_each_stack_and_the_page_is_still_written(report, tmp_path):
    (copy_project(tmp_path) / "roles/broken.json").write_text("{")
    document = report()
    assert document["objects"]
    assert [(each["outcomes"], "broken.json" in each["problems"][0]) for each in document["environments"]] == [
        ([], True)
    ] * 3


def test_a_faulty_stack_is_named_and_does_not_hide_the_others(adfkit, tmp_path):
    (copy_project(tmp_path) / "stacks/Pulumi.test.yaml").write_text("config: {}")
    done = adfkit("report")
    assert "warning: test: " in done.stderr
    dev, test, _ = document_in("adfkit-report.html")["environments"]
    assert dev["outcomes"]
    assert (test["outcomes"], "has no settings" in test["problems"][0]) == ([], True)


@pytest.mark.engine
@pytest.mark.extended
def test_a_preview_judges_the_infrastructure_and_lists_every_role(project):
    project.edit_stack("prod", lambda settings: settings["factory"].update(publicAccess=True))
    project.adfkit("report", "--preview", "--stack", "prod")
    document = document_in(project.root / "adfkit-report.html")
    (prod,) = document["environments"]
    assert prod["previewed"]
    assert "sandbox" in document["subtitle"]
    assert results(prod)["factory-public-access"] == ("warning", "failed")
    assert results(prod)["factory-no-identity"] == ("error", "passed")
    assert "Key Vault Secrets User" in [role for role, *_ in prod["holders"]]


@pytest.mark.engine
@pytest.mark.extended
def test_a_failed_preview_passes_no_infrastructure_rule(project):
    (project.root / "__main__.py").write_text("raise SystemExit(3)")
    assert project.adfkit("report", "--preview", "--stack", "dev", check=False).returncode == 1
    (dev,) = document_in(project.root / "adfkit-report.html")["environments"]
    assert "The preview failed" in dev["problems"][0]
    assert results(dev)["runtime-region-auto"] == ("error", "not evaluated")


TEAM = """
import os
from multiprocessing import parent_process
from adfkit.rules.model import Hit, rule

@rule("names-environment", "warning", "factory", advice="None.")
def names_environment(factory, options):
    "The environment."
    if parent_process() and options["environment"] == os.environ["DIES_IN"]:
        os._exit(1)
    yield Hit(f"This is {options['environment']}.")
"""


@pytest.mark.parametrize("dies_in", ["", "test"])
def test_each_stack_keeps_its_own_findings_on_any_number_of_cores(report, tmp_path, monkeypatch, dies_in):
    copy_project(tmp_path)
    (tmp_path / "policies/team.py").write_text(TEAM, encoding="utf-8")
    (tmp_path / "policies/rules.yaml").write_text("teamRules: [team.py]", encoding="utf-8")
    monkeypatch.setenv("DIES_IN", dies_in)
    subprocess.run([sys.executable, "-m", "adfkit", "report", "-o", "forked.html"], check=True)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    document = report()
    assert document_in("forked.html") == document
    for each in document["environments"]:
        assert by("rule", each["findings"])["names-environment"]["message"] == f"This is {each['name']}."


def test_every_page_counts_the_baseline_as_check_does(adfkit, report, tmp_path):
    hook = "https://prod-1.westus.logic.azure.com/workflows/a/triggers/manual/paths/invoke?sig=a1B2c3D4e5F6g7H8"
    source = write_factory(tmp_path / "adf", {"pipeline.P": pipeline(activity("Tell", "WebActivity", url=hook))})
    places = len(report(source)["findings"])
    assert adfkit("check", source, "--write-baseline").exit_code == 0
    document = report(source)
    assert document["baselined"] == sum(each["baselined"] for each in document["environments"][0]["outcomes"]) == places
