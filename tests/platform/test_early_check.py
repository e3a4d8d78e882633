"""The rules run in a second process, and only a pass there spares the program from applying them itself."""

import pytest

pytestmark = [pytest.mark.engine, pytest.mark.extended]

PROGRAM = """import os, pathlib, sys, adfkit.platform
os.cpu_count = lambda: 2
{before}
adfkit.platform.run()
print("Checked in the program:", "adfkit.rules.engine" in sys.modules)
"""
TEAM_RULE = """import pulumi
from adfkit import Hit, rule

@rule("ours", "error", "release", advice="Mend it.")
def ours(release, options):
    if pulumi.get_stack() == "dev":
        yield Hit("It is wrong in dev.")
"""


def preview(project, before=""):
    (project.root / "__main__.py").write_text(PROGRAM.format(before=before), encoding="utf-8")
    return project.pulumi("preview", "-s", "dev", check=False)


def break_a_reference(project):
    file = project.root / "adf/dataset/DS_SqlTable.json"
    file.write_text(file.read_text(encoding="utf-8").replace('"LS_', '"LS_Gone'), encoding="utf-8")


@pytest.mark.parametrize("before", ["", "sys.path.append(pathlib.Path('lib'))"])
def test_a_sound_stack_is_not_checked_again(project, before):
    done = preview(project, before)
    assert done.returncode == 0
    assert "Checked in the program: False" in done.stdout


@pytest.mark.parametrize("before", ["", "import shutil; sys.executable = shutil.which('true')", "sys.executable = '?'"])
def test_an_error_stops_the_program_whatever_becomes_of_the_second_process(project, before):
    break_a_reference(project)
    done = preview(project, before)
    assert done.returncode
    assert "reference-missing" in done.stdout


def test_a_teams_rule_runs_in_the_program_where_it_can_ask_pulumi(project):
    (project.root / "policies/ours.py").write_text(TEAM_RULE, encoding="utf-8")
    with (project.root / "policies/rules.yaml").open("a", encoding="utf-8") as settings:
        settings.write("teamRules: [ours.py]\n")
    done = preview(project)
    assert done.returncode
    assert "It is wrong in dev." in done.stdout
    assert "adfkit:index:" not in done.stdout
