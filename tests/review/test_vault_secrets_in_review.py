"""What a rehearsed review says of vault secrets. The engine's part is scripted."""

import json
from contextlib import contextmanager
from subprocess import CompletedProcess

from adfkit.reports.review import render
from support.deploying import linked_service
from support.factories import ref, write_factory
from support.git import commit_all
from support.reviews import review_stack


@contextmanager
def rehearsal(*_):
    yield lambda *_, **__: CompletedProcess([], 0, json.dumps({"steps": []}), "")


def need(project, name):
    password = {"type": "AzureKeyVaultSecret", "store": ref("LinkedService", "LS_KeyVault"), "secretName": name}
    write_factory(project.root / "adf", {f"linkedService.{name}": linked_service("Sftp", password=password)})


def test_it_names_what_is_needed_what_is_new_and_what_the_stack_supplies(project):
    need(project, "old")
    commit_all(project.root)
    need(project, "new")
    need(project, "given")
    project.edit_stack("dev", lambda each: each["factory"].update(vault={"secrets": {"GIVEN": {"secure": "v1:x"}}}))

    text = render(review_stack("dev", project.root, "main", rehearsal))

    assert "- Vault secret `old` in the stack's vault, for `linkedService.old`: could not tell. A rehearsal" in text
    assert "- Newly needed vault secret `given` in the stack's vault, for `linkedService.given`: supplied" in text
    assert [name for name in ("old", "new", "given") if f"`{name}` is newly needed" in text] == ["new"]
