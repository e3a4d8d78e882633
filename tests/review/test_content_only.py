"""When a rehearsal may skip deploying the base, and that it then says the same."""

import json
import shutil
from contextlib import contextmanager
from subprocess import CompletedProcess

import pytest

from adfkit.reports.review import render
from adfkit.sandbox.rehearsal import rehearsal
from support.factories import pipeline, write_factory
from support.git import commit_all
from support.reviews import change_program, replace_in, review_stack, step

RATES = ("adf/pipeline/PL_Copy_Rates.json", '"dataIntegrationUnits": 4', '"dataIntegrationUnits": 32')
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


def commands(branch, steps=(), code=0):
    seen = []

    def run(command, *_, **__):
        seen.append(command)
        return CompletedProcess([], code, json.dumps({"steps": list(steps)}), "")

    review_stack("prod", branch.root, "HEAD", contextmanager(lambda *_: (yield run)))
    return seen


def test_content_and_prose_need_one_preview(branch):
    replace_in(branch, *RATES)
    write_factory(branch.root / "adf", {"pipeline.New": pipeline()})
    (branch.root / "NOTES.md").write_text("Why.")
    assert commands(branch) == ["preview"]


@pytest.mark.parametrize(
    "edit",
    [
        change_program,
        lambda branch: branch.edit_stack("prod", tags={"owner": "finance"}),
        lambda branch: (branch.root / "roles/new.json").write_text('{"Name": "New", "Actions": []}'),
        lambda branch: (branch.root / "adf/helper.py").write_text(""),
        lambda branch: shutil.rmtree(branch.root / "adf/deployment"),
    ],
)
def test_any_other_change_deploys_the_base(branch, edit):
    edit(branch)
    assert commands(branch) == ["up", "preview"]


@pytest.mark.parametrize("name", ["__main__.py", "policies/__main__.py"])
def test_so_does_a_teams_own_code_which_may_read_the_content(branch, name):
    with (branch.root / name).open("a") as file:
        file.write("import more\n")
    commit_all(branch.root)
    replace_in(branch, *RATES)
    assert commands(branch) == ["up", "preview"]


def test_so_does_a_preview_that_fails_or_leaves_a_rule_undecided(branch):
    assert commands(branch, code=1)[:3] == ["preview", "preview", "up"]
    vault = step("create", "vault", new={"properties": UNKNOWN}, token="azure-native:keyvault:Vault")
    assert commands(branch, [vault]) == ["preview", "up", "preview"]


def test_several_stacks_share_one_document_and_one_exit_code(branch, adfkit, monkeypatch):
    done = CompletedProcess([], 0, "{}", "")
    monkeypatch.setattr("adfkit.sandbox.rehearsal.rehearsal", contextmanager(lambda *_: (yield lambda *_, **__: done)))
    monkeypatch.setenv("ADFKIT_REHEARSAL", "1")
    monkeypatch.chdir(branch.root)
    replace_in(branch, *RATES)
    replace_in(branch, "stacks/Pulumi.prod.yaml", "coreCount: 16", "coreCount: 12")
    result = adfkit("review", "-s", "dev", "-s", "prod", "-s", "test", "-s", "dev", "--max-length=3000")
    verdicts = [line.split()[1:3] for line in result.stdout.splitlines() if line.startswith("## ")]
    assert verdicts == [["dev:", "✅"], ["prod:", "❌"], ["test:", "⚠️"]]
    assert (result.exit_code, len(result.stdout) <= 3000) == (1, True)


@pytest.mark.engine
@pytest.mark.extended
def test_one_preview_gives_the_same_review_as_deploying_the_base(branch):
    replace_in(branch, *RATES)
    (branch.root / "adf/pipeline/PL_Check_Connection.json").unlink()
    lake = {"type": "AzureBlobFS", "typeProperties": {"url": "https://other.dfs.core.windows.net"}}
    write_factory(branch.root / "adf", {"linkedService.LS_Other": lake})
    seen = []

    @contextmanager
    def watched(*arguments):
        with rehearsal(*arguments) as run:
            yield lambda command, *rest, **options: seen.append(command) or run(command, *rest, **options)

    short = render(review_stack("test", branch.root, rehearsal=watched))
    change_program(branch)
    assert short == render(review_stack("test", branch.root, rehearsal=watched))
    assert seen == ["preview", "up", "preview"]
    assert "identity-lacks-access" in short.partition("### New findings")[2].partition("\n### ")[0], short
