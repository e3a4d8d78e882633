"""The rules run in a second process, and only a pass there spares the program from applying them itself."""

import pytest

pytestmark = [pytest.mark.engine, pytest.mark.extended]

RULE = """import os, sys
from adfkit import Hit, rule

@rule("ours", "error", "release", advice="Mend it.")
def ours(release, options):
    where = "program" if "pulumi" in sys.modules else "beside"
    with open(os.path.join(os.path.dirname(__file__), "calls.txt"), "a") as calls:
        print(where, release.values["subscriptionId"], file=calls)
    {then}
"""


def preview(project, then):
    policies = project.root / "policies"
    (policies / "ours.py").write_text(RULE.format(then=then), encoding="utf-8")
    with (policies / "rules.yaml").open("a", encoding="utf-8") as settings:
        settings.write("teamRules: [ours.py]\n")
    program = "import os, adfkit.platform\nos.cpu_count = lambda: 2\nadfkit.platform.run()\n"
    (project.root / "__main__.py").write_text(program, encoding="utf-8")
    done = project.pulumi("preview", "-s", "dev", check=False)
    return done, [line.split() for line in (policies / "calls.txt").read_text(encoding="utf-8").splitlines()]


def test_a_sound_stack_is_checked_once(project):
    done, calls = preview(project, "return ()")
    assert (done.returncode, [where for where, _ in calls]) == (0, ["beside"])


def test_an_error_stops_the_program_before_any_resource(project):
    done, calls = preview(project, 'yield Hit("It is wrong.")')
    assert done.returncode
    assert "It is wrong." in done.stdout
    assert "adfkit:index:" not in done.stdout
    assert len({subscription for _, subscription in calls}) == 1


@pytest.mark.parametrize("end", ["sys.exit(0)", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_process_that_ends_early_passes_nothing(project, end):
    done, calls = preview(project, f'yield Hit("It is wrong.") if where == "program" else {end}')
    assert calls[0][0] == "beside"
    assert done.returncode
    assert "It is wrong." in done.stdout


def test_what_a_rule_prints_is_still_shown(project):
    done, _ = preview(project, 'return print("Ask the data team.")')
    assert done.returncode == 0
    assert "Ask the data team." in done.stdout
