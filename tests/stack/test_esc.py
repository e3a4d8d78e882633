"""Stacks that import their settings from Pulumi ESC, which only Pulumi's own service offers."""

import json
import os
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import yaml

from adfkit.settings.stack import CONFIG_KEY
from adfkit.stack.esc import resolved_settings
from adfkit.stack.pulumi_cli import find_pulumi
from support.checking import findings, write
from support.factories import copy_project, pipeline, write_factory
from support.sandbox import open_project
from support.stacks import outside

LAKE = outside("Microsoft.Storage/storageAccounts/lake")
SETTINGS = {
    "workload": "sales",
    "region": "uksouth",
    "alerts": {"relay": {"webhook": "[secret]"}},
    "factory": {"content": {"path": "adf"}, "access": [{"targetId": LAKE, "level": "write"}]},
}
# It prints the table of `pulumi config`, as the last test shows that the real one does.
FAKE = """#!{python}
import json, os, pathlib, sys
if sys.argv[1] != "config" or "{folder}" not in os.environ["PATH"].split(os.pathsep)[0]:
    os.execv({real!r}, [{real!r}, *sys.argv[1:]])
with open("{folder}/calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
answer = pathlib.Path("{folder}", sys.argv[2].rpartition("=")[2].rpartition("/")[2])
if not answer.exists():
    sys.exit("error: PULUMI_ACCESS_TOKEN must be set for login during non-interactive CLI sessions")
print("KEY              VALUE")
print(answer.read_text())
print("\\nENVIRONMENT VARIABLE  VALUE\\nARM_OIDC_TOKEN        [unknown]")
"""


@pytest.fixture
def esc(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    write(folder / "pulumi", FAKE.format(python=sys.executable, folder=folder, real=find_pulumi()))
    (folder / "pulumi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return lambda stack, settings, key=CONFIG_KEY: write(folder / stack, f"{key}  {json.dumps(settings)}")


@pytest.fixture
def sales(adfkit, esc):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    write_factory("adf", {"pipeline.P": pipeline()})
    for name in ("test", "prod"):
        write(f"Pulumi.{name}.yaml", f"environment: [sales/{name}]")
    return adfkit


def apart(adfkit, stack="prod"):
    return [each for each in findings(adfkit, "--stack", stack) if each["rule"] == "environment-not-separate"]


def test_a_check_asks_once_for_each_stack_and_never_for_secrets(sales, esc):
    esc("test", SETTINGS)
    esc("prod", SETTINGS)
    (finding,) = apart(sales, "acme/sales/prod")
    assert "written to from test" in finding["message"]
    assert Path("bin/calls").read_text().splitlines() == [
        f"config --stack={name} --non-interactive --color=never" for name in ("acme/sales/prod", "test")
    ]


def test_a_stack_that_cannot_be_asked_for_says_why(sales):
    done = sales("check", "--stack", "prod")
    assert done.exit_code == 2
    for part in ("Pulumi.prod.yaml: ", "Pulumi ESC", "PULUMI_ACCESS_TOKEN must be set", "`pulumi login`"):
        assert part in done.stderr


def test_a_stack_with_settings_of_its_own_is_still_checked_when_signed_out(sales):
    own = {"workload": "sales", "region": "uksouth", "factory": {"content": {"path": "adf"}}}
    write("Pulumi.prod.yaml", json.dumps({"environment": ["azure/login"], "config": {CONFIG_KEY: own}}))
    done = sales("check", "--stack", "prod")
    assert (done.exit_code, done.stderr.count("only the stack's own files are read")) == (0, 1)


@pytest.mark.parametrize("other", ["environment: [sales/test]", "config: {'adfkit:settings': {workload: a}}", "a: ["])
def test_another_stack_that_cannot_be_read_is_named(sales, esc, other):
    esc("prod", SETTINGS)
    write("Pulumi.test.yaml", other)
    (finding,) = apart(sales)
    assert (finding["level"], finding["file"]) == ("warning", "Pulumi.test.yaml")
    assert "The stack test cannot be read" in finding["message"]
    write("Pulumi.test.yaml", "config: {other:key: value}")
    assert apart(sales) == []


@pytest.mark.parametrize("hidden", ["[secret]", "[unknown]"])
def test_a_hidden_value_is_never_taken_for_the_setting(sales, esc, hidden):
    esc("prod", SETTINGS | {"tags": {"owner": hidden}})
    assert "tags.owner: Pulumi hides this value" in sales("check", "--stack", "prod").stderr


@pytest.mark.parametrize("extends", [{}, {"extends": "shared.yaml"}])
@pytest.mark.parametrize("key", ["factory.vault.secrets", "factory.vault", "factory.runtimes", "tags", "alerts.relay"])
def test_a_mapping_that_is_hidden_whole_is_named(sales, esc, key, extends):
    write("shared.yaml", "tags: {owner: data}\nfactory: {vault: {sku: premium}}")
    hidden = reduce(lambda value, part: {part: value}, reversed(key.split(".")), "[unknown]")
    esc("prod", SETTINGS | extends | hidden)
    (told,) = sales("check", "--stack", "prod").stderr.splitlines()
    assert f" {key}: Pulumi hides all of this" in told and "from an ESC environment" in told


@pytest.mark.engine
@pytest.mark.extended
def test_the_sandbox_rehearses_the_imported_settings(tmp_path, esc):
    root = copy_project(tmp_path / "project")
    write(root / "stacks" / "Pulumi.dev.yaml", "environment: [sales/dev]\nconfig: {'adfkit:settings': {instance: a}}")
    factory = {"vault": {"secrets": {"key": "[secret]"}}}
    esc("dev", {"extends": "shared.yaml", "instance": "a", "workload": "imported", "factory": factory}, key="settings")
    with open_project(root, copy=False) as project:
        project.up("dev", "--policy-pack", "policies")
        assert project.outputs("dev")["factories"]["main"]["name"].startswith("adf-imported-dev-a-")
        project.adfkit("plan", "--stack", "dev", "--fail-on-drift")


@pytest.mark.engine
@pytest.mark.parametrize("project_name", ["sales", "adfkit"])
def test_the_real_cli_prints_what_is_read_here(tmp_path, monkeypatch, project_name):
    monkeypatch.setenv("PULUMI_BACKEND_URL", tmp_path.as_uri())
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PULUMI_SKIP_UPDATE_CHECK", "true")
    settings = {"tags": {f"tag{n}": "two  spaces, é <&>" for n in range(40)}}
    write(tmp_path / "Pulumi.yaml", f"name: {project_name}\nruntime: python")
    write(tmp_path / "Pulumi.dev.yaml", yaml.safe_dump({"config": {CONFIG_KEY: settings, "other:settings": "x"}}))
    for command in ("stack init dev", f"config set --secret --path {CONFIG_KEY}.word hunter2"):
        variables = os.environ | {"PULUMI_CONFIG_PASSPHRASE": "test"}
        subprocess.run([find_pulumi(), *command.split()], cwd=tmp_path, env=variables, check=True)
    found = resolved_settings("dev", tmp_path / "Pulumi.dev.yaml", tmp_path / "Pulumi.yaml")
    assert found == settings | {"word": {"secure": "[secret]"}}


def test_an_error_says_whether_its_value_is_imported(sales, esc):
    write("Pulumi.prod.yaml", f"environment: [sales/prod]\nconfig:\n  {CONFIG_KEY}:\n    protect: maybe\n")
    esc("prod", {"region": "uksouth", "protect": "maybe", "workbook": "maybe"})
    told = sales("check", "--stack", "prod").stderr.splitlines()
    assert {line.split(": ")[2]: "from an ESC environment" in line for line in told} == {
        "workload": False,
        "protect": False,
        "workbook": True,
    }
