"""The workflows that `adfkit init` writes, on a stack with several factories."""

import json
import sys
from pathlib import Path

import pytest

from adfkit.scaffold.init import Ci, init_project
from support.checking import SECRET, broken, findings, write
from support.factories import activity, pipeline, write_factory
from support.workflows import shell_steps

WAIT = pipeline(activity("Wait", "Wait", waitTimeInSeconds=1))
STEPS = {
    Ci.GITHUB: (".github/workflows/drift.yml", ".github/workflows/deploy-stack.yml"),
    Ci.AZURE_PIPELINES: (".azure-pipelines/templates/drift-stack.yml", ".azure-pipelines/templates/deploy-stack.yml"),
}


def test_a_check_covers_each_factory_and_tells_a_shared_finding_once(adfkit):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    write_factory("sound", {"pipeline.Load": WAIT})
    write_factory("faulty", broken())
    factories = {"a": {"content": {"path": "sound"}}, "bare": {}} | {
        key: {"content": {"path": "faulty"}} for key in "bc"
    }
    settings = {"workload": "sales", "region": "uksouth", "factories": factories}
    write("Pulumi.dev.yaml", json.dumps({"config": {"adfkit:settings": settings}}))

    assert findings(adfkit, "--stack", "dev") == findings(adfkit, "--stack", "dev", "--factory", "b") != []
    done = adfkit("check", "--stack", "dev")
    assert (done.exit_code, "the factories a, b, c" in done.stdout) == (1, True)
    assert len(json.loads(adfkit("check", "--stack", "dev", "--format", "sarif").stdout)["runs"]) == 1
    assert adfkit("check", "--stack", "dev", "--factory", "a").exit_code == 0
    assert "Pass --factory" in adfkit("check", "--stack", "dev", "--fix").stderr


def test_a_check_fails_on_the_settings_of_a_factory_without_content_as_an_update_does(adfkit):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    write("policies/rules.yaml", "rules: {factory-public-access: error}")
    write_factory("sound", {"pipeline.Load": WAIT})
    for public in (False, True):
        factories = {"a": {"content": {"path": "sound"}, "publicAccess": False}, "bare": {"publicAccess": public}}
        settings = {"workload": "sales", "region": "uksouth", "factories": factories}
        write("Pulumi.dev.yaml", json.dumps({"config": {"adfkit:settings": settings}}))
        done = adfkit("check", "--stack", "dev")
        assert (done.exit_code, "factory-public-access" in done.stdout) == (int(public), public)
    for format in ("json", "sarif", "github", "junit", "markdown"):
        assert "factory-public-access" in adfkit("check", "--stack", "dev", "--format", format).stdout
    assert adfkit("check", "--stack", "dev", "--factory", "a").exit_code == 0


@pytest.mark.engine
@pytest.mark.extended
def test_the_drift_check_and_the_smoke_test_reach_the_right_factories(project, tmp_path):
    root = project.root
    write_factory(root / "one", {"pipeline.Other": WAIT})
    write_factory(root / "two", {"pipeline.Smoke": WAIT, "pipeline.Private": WAIT | {"description": "x"}})
    # A secret makes an object's digest a secret in the state, which the workflows read.
    write(root / "two/deployment/config-dev.csv", "type,name,path,value\npipeline,Private,description,${Env:WORD}\n")
    project.session.environment["WORD"] = SECRET
    factories = {"bare": {}, "one": {"content": {"path": "one"}}, "two": {"content": {"path": "two"}}}
    project.edit_stack("dev", lambda stack: stack.pop("factory"), factories=factories)
    project.up("dev")
    write(root / ".venv/bin/adfkit", f'#!/bin/sh\nexec "{sys.executable}" -m adfkit "$@"\n')
    (root / ".venv/bin/adfkit").chmod(0o755)

    def step(script, name=""):
        script = script.replace("${{ parameters.smokeTest }}", name)
        done = project.session.run("bash", "-c", script, cwd=root, variables={"STACK": "dev", "PIPELINE": name})
        reached = [line.removeprefix("Factory ") for line in done.stdout.splitlines() if line.startswith("Factory ")]
        return done.returncode, reached

    for ci, (drift, deploy) in STEPS.items():
        written = init_project(tmp_path / ci, region="uksouth", ci=ci).folder
        top = Path(drift).parts[0]
        (written / top).rename(root / top)
        content, smoke = shell_steps(root / drift)["Content"], shell_steps(root / deploy)["Smoke test"]
        assert step(smoke, "Smoke") == (0, ["two"])
        assert step(smoke, "Gone") == (1, [])
        assert step(content) == (0, ["one", "two"])
    write_factory(root / "one", {"pipeline.New": WAIT})
    assert step(content) == (1, ["one", "two"])
