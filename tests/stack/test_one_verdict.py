"""No offline command passes a stack that an update refuses for a reason that needs no Azure."""

import json
import shutil
from pathlib import Path

import pytest

from adfkit.checking.gate import require_no_errors
from adfkit.errors import InputError
from adfkit.stack.project import load_stack
from support.checking import found, write
from support.factories import activity, pipeline, write_factory
from support.reporting import document_in

WAIT = {"pipeline.Load": pipeline(activity("Wait", "Wait", waitTimeInSeconds=1))}
COMPUTE = {"location": "UK South", "dataFlowProperties": {"computeType": "General", "coreCount": 32}}
RUNTIME = {"type": "Managed", "typeProperties": {"computeProperties": COMPUTE}}


def configure(others, content=None, **more):
    factories = others | {"last": {"content": {"path": "source", **(content or {})}}}
    settings = {"workload": "sales", "region": "uksouth", "factories": factories, **more}
    write("Pulumi.prod.yaml", json.dumps({"config": {"adfkit:settings": settings}}))


def unreadable(rules):
    def plant(_):
        write("source/pipeline/Broken.json", "{")
        write("policies/rules.yaml", rules)

    return plant


def reserved(_):
    write_factory("source", {"dataflow.adfkit_paused": {"type": "MappingDataFlow", "typeProperties": {}}})


def only_parameters(others):
    shutil.rmtree("source")
    write_factory("source", {"factory.sales": {"globalParameters": {"size": {"type": "int", "value": 1}}}})
    configure(others, {"prune": True})


def denied(others):
    write_factory("source", {"integrationRuntime.Large": RUNTIME})
    configure(others, policy={"maxCores": 16, "effects": {"dataFlowCores": "deny"}})


@pytest.fixture(params=[{}, {"first": {"content": {"path": "sound"}}, "bare": {}}], ids=["one", "several"])
def others(request, adfkit):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    write_factory("sound", WAIT)
    write_factory("source", WAIT)
    configure(request.param)
    return request.param


@pytest.mark.parametrize(
    ("plant", "reason"),
    [
        (unreadable("rules: {file-unreadable: 'off'}"), "Invalid JSON"),
        (unreadable("rules: {file-unreadable: warning}"), "Invalid JSON"),
        (reserved, "a name that adfkit keeps"),
        (only_parameters, "holds no factory objects"),
        (denied, "policy.effects.dataFlowCores"),
        (lambda others: configure(others, environment="test"), "cannot take the rules of test"),
    ],
)
def test_check_and_report_give_the_refusal_of_an_update(adfkit, others, plant, reason):
    assert adfkit("check", "--stack", "prod").exit_code == 0
    plant(others)
    done = adfkit("check", "--stack", "prod")
    assert (done.exit_code, done.stdout, reason in done.stderr) == (2, "", True), done.stderr
    assert adfkit("report", "sound").exit_code == 0
    (prod,) = document_in("adfkit-report.html")["environments"]
    assert reason in prod["problems"][0]
    assert str(Path.cwd()) not in prod["problems"][0]


def without_content(factories, **more):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    write("policies/rules.yaml", "rules: {factory-public-access: error}")
    settings = {"workload": "sales", "region": "uksouth", "factories": factories, **more}
    write("Pulumi.prod.yaml", json.dumps({"config": {"adfkit:settings": settings}}))


@pytest.mark.parametrize("before", [{}, {"first": {"publicAccess": False}}], ids=["one", "several"])
def test_a_stack_without_content_is_judged_by_its_settings_as_an_update_judges_it(adfkit, before):
    without_content(before | {"last": {"publicAccess": False}})
    require_no_errors(load_stack("prod"), Path.cwd(), {})
    done = adfkit("check", "--stack", "prod")
    assert (done.exit_code, done.stdout.count("only for errors in its settings")) == (0, 1), done.output

    without_content(before | {"last": {"publicAccess": True}})
    with pytest.raises(InputError, match="factory-public-access"):
        require_no_errors(load_stack("prod"), Path.cwd(), {})
    assert found(adfkit, "--stack", "prod") == [("factory-public-access", "error")]
    for format in ("text", "json", "markdown", "sarif", "github", "junit"):
        done = adfkit("check", "--stack", "prod", "--format", format)
        assert (done.exit_code, "factory-public-access" in done.stdout) == (1, True)
    write("lenient.yaml", "rules: {factory-public-access: warning}")
    assert adfkit("check", "--stack", "prod", "--rules", "lenient.yaml").exit_code == 0

    without_content(before | {"last": {"publicAccess": False}}, environment="test")
    done = adfkit("check", "--stack", "prod")
    assert (done.exit_code, "cannot take the rules of test" in done.stderr) == (2, True)


def test_a_factory_without_content_can_be_picked_and_its_baseline_left_out(adfkit):
    write_factory("sound", WAIT)
    factories = {"a": {"publicAccess": False}, "b": {"publicAccess": True}}
    without_content(factories | {"c": {"publicAccess": False, "content": {"path": "sound"}}})
    assert [adfkit("check", "--stack", "prod", "--factory", key).exit_code for key in "abcd"] == [0, 1, 0, 2]
    picked = ("--stack", "prod", "--factory", "b")
    assert adfkit("check", "sound", *picked, "--write-baseline").exit_code == 0
    assert [adfkit("check", *picked, *more).exit_code for more in ([], ["--no-baseline"])] == [0, 1]


@pytest.mark.parametrize("flags", ["--fix", "--write-baseline", "--stage prod", "--rule name-invalid", "--include *.*"])
def test_a_flag_that_needs_content_is_refused_where_there_is_none(adfkit, flags):
    without_content({"last": {"publicAccess": False}})
    done = adfkit("check", "--stack", "prod", *flags.split())
    assert (done.exit_code, "publishes no content" in done.stderr) == (2, True)


def test_a_publish_refuses_what_the_stacks_policy_would_deny_before_any_write(adfkit, server, monkeypatch):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    denied({})
    factory_id = server.create_factory()
    values = {"environment": "prod", "factoryName": factory_id.rpartition("/")[2], "subscriptionId": factory_id[15:51]}
    outputs = {"factories": {"last": {"id": factory_id, "values": values, "owned": []}}}
    monkeypatch.setattr("adfkit.stack.target.pulumi_json", lambda word, *_, **__: outputs if word == "stack" else {})
    assert "policy.effects.dataFlowCores" in adfkit("plan", "--stack", "prod").output
    done = adfkit("publish", "--stack", "prod", "--yes")
    assert (done.exit_code, "policy.effects.dataFlowCores" in done.stderr) == (2, True)
    assert server.get(f"{factory_id}/integrationRuntimes/Large") is None
    assert adfkit("publish", "--stack", "prod", "--yes", "--no-check").exit_code == 0


@pytest.mark.parametrize("format", ["text", "json", "markdown", "sarif", "github", "junit"])
def test_a_pass_says_what_it_leaves_to_the_deployment(adfkit, others, format):
    def said():
        done = adfkit("check", "--stack", "prod", "--format", format)
        assert done.exit_code == 0
        return done.stdout.count("the live factory"), done.stdout.count("unset environment variables")

    assert said() == (1, 0)
    write("source/deployment/config-prod.csv", "type,name,path,value\npipeline,Load,+description,${Env:NOT_SET_HERE}")
    assert said() == (1, 1)
