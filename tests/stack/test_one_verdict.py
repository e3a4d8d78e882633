"""No offline command passes a stack that an update refuses for a reason that needs no Azure."""

import json
import shutil
from pathlib import Path

import pytest

from support.checking import write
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


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_a_pass_says_what_it_leaves_to_the_deployment(adfkit, others, format):
    def said():
        done = adfkit("check", "--stack", "prod", "--format", format)
        assert done.exit_code == 0
        return done.stdout.count("the live factory"), done.stdout.count("unset environment variables")

    assert said() == (1, 0)
    write("source/deployment/config-prod.csv", "type,name,path,value\npipeline,Load,+description,${Env:NOT_SET_HERE}")
    assert said() == (1, 1)
