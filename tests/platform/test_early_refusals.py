"""What the planner refuses in any factory must stop the program before its first resource."""

import json
import shutil

import pytest

from adfkit import platform as adf
from adfkit.errors import InputError
from support.checking import write
from support.factories import REPOSITORY, activity, pipeline, ref, write_factory
from support.sandbox import open_project
from support.stacks import MockAzure, outside, run_program, settings_of

LAKE = outside("Microsoft.Storage/storageAccounts/lake")
ENDPOINT = {"privateLinkResourceId": LAKE, "groupId": "dfs"}
RUNS = {"pipelineReference": ref("Pipeline", "P")}


def schedule(start="2030-01-01T00:00:00Z", **more):
    recurrence = {"frequency": "Day", "interval": 1, "startTime": start, "timeZone": "UTC"}
    usual = {"type": "ScheduleTrigger", "runtimeState": "Started", "pipelines": [RUNS]}
    return usual | {"typeProperties": {"recurrence": recurrence}} | more


def window(after):
    times = {"frequency": "Hour", "interval": 1, "startTime": "2030-01-01T00:00:00Z", "maxConcurrency": 1}
    waits = [{"type": "TumblingWindowTriggerDependencyReference", "referenceTrigger": ref("Trigger", after)}]
    return {"type": "TumblingWindowTrigger", "pipeline": RUNS, "typeProperties": times | {"dependsOn": waits}}


REFUSED = {
    "would not start at '2030-01-01T00:00:00'": {"trigger.T": schedule("2030-01-01T00:00:00")},
    "has no pipeline": {"trigger.T": schedule(pipelines=[])},
    "has the runtimeState 'Startd'": {"trigger.T": schedule(runtimeState="Startd")},
    "has the runtimeState 'x": {"trigger.T": schedule(runtimeState="x${Env:STATE}")},
    "in a cycle": {"trigger.A": window("B"), "trigger.B": window("A")},
    "same target as managedPrivateEndpoint.a": {f"managedPrivateEndpoint.{name}": ENDPOINT for name in "ab"},
    "same target as managedPrivateEndpoint.stacks": {"managedPrivateEndpoint.a": ENDPOINT | {"groupId": "blob"}},
}


@pytest.fixture
def project(adfkit, tmp_path):
    def make(objects, **content):
        endpoints = [{"name": "stacks", "targetId": LAKE, "groupId": "blob"}]
        factory = {"managedNetwork": True, "managedEndpoints": endpoints, "content": {"path": "adf", **content}}
        settings = {"workload": "sales", "region": "uksouth", "factory": factory}
        write("Pulumi.yaml", "name: sales\nruntime: python")
        write("Pulumi.dev.yaml", json.dumps({"config": {"adfkit:settings": settings}}))
        shutil.copytree(REPOSITORY / "roles", "roles")
        root = write_factory("adf", {"pipeline.P": pipeline(activity("W", waitTimeInSeconds=1)), **objects})
        return lambda: adf.Stack(settings_of(factory=factory), root.resolve().parent)

    return make


class Untouched(MockAzure):
    def new_resource(self, args):
        raise AssertionError(f"{args.name} was declared.")


@pytest.mark.parametrize("told", REFUSED)
def test_the_program_and_the_check_refuse_it(project, adfkit, told):
    with pytest.raises(InputError, match=told):
        run_program(project(REFUSED[told]), azure=Untouched())
    done = adfkit("check", "--stack", "dev")
    assert (done.exit_code, told in done.stderr) == (2, True)


def test_content_without_a_stack_is_refused_too(project):
    project({"trigger.T": schedule(pipelines=[])})
    factory_id = outside("Microsoft.DataFactory/factories/adf-shared")
    with pytest.raises(InputError, match="has no pipeline"):
        run_program(lambda: adf.FactoryContent("content", adf.ContentSettings(path="adf"), factory_id=factory_id))


def test_a_rule_refuses_a_reference_to_what_must_be_absent(project):
    with pytest.raises(InputError, match="reference-missing"):
        run_program(project({"trigger.T": schedule()}, absent=["pipeline.P"]))


@pytest.mark.parametrize(
    ("state", "content"),
    [("Stopped", {}), ("Started", {"exclude": ["trigger.T"]}), ("Started", {"keepTriggerState": True})],
)
def test_a_trigger_that_the_source_does_not_start_passes(project, state, content):
    built = run_program(project({"trigger.T": schedule("2030-01-01T00:00:00", runtimeState=state)}, **content))
    assert built.all("FactoryContent")


def test_values_that_only_a_deployment_has_pass_the_check(project, adfkit):
    project({"trigger.T": schedule(), "trigger.U": schedule()})
    rows = ["trigger,T,typeProperties.recurrence.startTime,${Env:START}", "trigger,U,runtimeState,${Env:STATE}"]
    write("adf/deployment/config-dev.csv", "\n".join(["type,name,path,value", *rows]))
    done = adfkit("check", "--stack", "dev")
    assert done.exit_code == 0, done.stdout + done.stderr


@pytest.mark.engine
@pytest.mark.extended
def test_the_engine_changes_nothing(tmp_path):
    root = shutil.copytree(REPOSITORY / "examples" / "lake", tmp_path / "lake")
    write_factory(root / "adf", {"pipeline.P": pipeline(), "trigger.T": schedule("2030-01-01T00:00:00")})
    with open_project(root, copy=False) as project:
        for command in (["preview"], ["up", "--yes", "--skip-preview"]):
            done = project.pulumi(*command, "-s", "dev", check=False)
            assert done.returncode and "T.json: trigger.T is scheduled in UTC" in done.stdout
            assert "Traceback" not in done.stdout
        assert [each.path for each in project.server.requests if each.method == "PUT"] == []
