import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from adfkit.errors import InputError
from adfkit.scaffold.stacks import stack_texts
from adfkit.settings.layers import Layer, merged
from adfkit.settings.schema import stack_schema
from adfkit.settings.stack import CONFIG_KEY, read_settings
from adfkit.stack.project import load_stack
from support.checking import SECRET, findings, write
from support.factories import REPOSITORY, pipeline, write_factory

SHARED = """\
extends: ../company.yaml
workload: sales
tags: {team: data, tier: gold}
alerts:
  emails: [a@example.com, b@example.com]
factory:
  content: {path: adf}
  runtimes:
    ir-azure: {coreCount: 8, timeToLive: 15}
    ir-spare: {}
"""
OWN, BASE, COMPANY = "stacks/Pulumi.prod.yaml", "stacks/common/base.yaml", "stacks/company.yaml"


def stack(*lines, extends="common/base.yaml"):
    write(OWN, f"config:\n  adfkit:settings:\n    extends: {extends}\n" + "".join(f"    {each}\n" for each in lines))


@pytest.fixture
def errors(adfkit):
    write("Pulumi.yaml", "name: sales\nruntime: python\nstackConfigDir: stacks")
    write_factory("adf", {"pipeline.P": pipeline()})
    write(COMPANY, "region: UK South\ntags: {company: example}\n")
    write(BASE, SHARED)
    stack()

    def run():
        done = adfkit("check", "--stack", "prod")
        assert done.exit_code == 2, done.output
        return done.stderr.replace(f"{Path.cwd()}/", "")

    return run


def test_mappings_merge_lists_replace_and_null_removes(errors):
    stack(
        "tags: {tier: null, team: ''}",
        "alerts: {emails: [c@example.com]}",
        "factory: {runtimes: {ir-azure: {coreCount: 16}, ir-spare: null}}",
    )
    found = load_stack("prod")
    assert (found.region, found.tags) == ("uksouth", {"company": "example", "team": ""})
    assert found.alerts.emails == ["c@example.com"]
    assert [(name, ir.core_count, ir.time_to_live) for name, ir in found.factory().runtimes.items()] == [
        ("ir-azure", 16, 15)
    ]


def test_a_null_that_pulumi_passes_as_empty_text_still_removes(errors):
    stack("factory: {runtimes: {ir-spare: null}}")
    from_pulumi = {"extends": "common/base.yaml", "factory": {"runtimes": {"ir-spare": ""}}}
    assert list(read_settings(from_pulumi, "prod", Path(OWN)).factory().runtimes) == ["ir-azure"]


def test_each_error_names_the_file_and_line_of_its_value(errors):
    write(COMPANY, "region: UK South\nworkbok: true\ntags:\n  code: 0123\n")
    write(BASE, SHARED.replace("timeToLive: 15", "timeToLive: soon"))
    stack("alerts: {emails: [nobody]}", "factory: {runtimes: {ir-azure: {coreCount: 9}}}", "tags: {v: 1.10}")
    assert set(re.findall(r"(\S+):(\d+): (\S+):", errors())) == {
        (COMPANY, "2", "workbok"),
        (COMPANY, "4", "tags.code"),
        (BASE, "9", "factory.runtimes.ir-azure.timeToLive"),
        (OWN, "4", "alerts.emails[0]"),
        (OWN, "5", "factory.runtimes.ir-azure.coreCount"),
        (OWN, "6", "tags.v"),
    }


@pytest.mark.parametrize(
    ("company", "told"),
    [
        ("extends: common/base.yaml", f"{COMPANY}:1: extends: These files extend one another in a circle"),
        ("\nextends: gone.yaml", f"{COMPANY}:2: extends: There is no file stacks/gone.yaml"),
        ("extends: [a, b]", f"{COMPANY}:1: extends: Give the path of one file"),
        ("extends: /company.yaml", f"{COMPANY}:1: extends: Give the path of one file"),
        ("config: {}", f"{BASE}:1: extends: company.yaml must hold the settings at its top level"),
        ("region: [", f"{COMPANY}:1: Invalid YAML"),
        ("", f"{OWN}:2: region: This key is required"),
        ("region: uksouth\nfactory: {git: {account: a, repository: b}}", f"{COMPANY}:2: factory.git: Only dev"),
    ],
)
def test_a_wrong_chain_is_explained(errors, company, told):
    write(COMPANY, company)
    assert told in errors()


def test_a_finding_names_the_file_that_sets_the_runtime(errors, adfkit):
    write("policies/rules.yaml", "rules: {runtime-too-many-cores: error}")
    write(BASE, SHARED.replace("coreCount: 8", "coreCount: 272"))
    found = findings(adfkit, "--stack", "prod")
    assert [each["file"] for each in found if each["rule"] == "runtime-too-many-cores"] == [BASE]


def test_a_null_with_nothing_to_remove_creates_nothing(errors):
    stack("factory: {runtimes: {ir-gone: null}}")
    assert f"{OWN}:4: factory.runtimes.ir-gone: A blank removes" in errors()


@pytest.mark.parametrize("value", [SECRET, f"{{secure: {SECRET}}}"])
def test_a_shared_file_holds_no_secret(errors, value):
    write(BASE, f"{SHARED}  vault: {{secrets: {{key: {value}}}}}\n")
    with pytest.raises(InputError) as in_pulumi:  # Where a secret of the stack's own makes all text look decrypted.
        read_settings({"extends": "common/base.yaml"}, "prod", Path(OWN), decrypted=True)
    for told in (errors(), str(in_pulumi.value)):
        assert f"{BASE}:11: factory.vault.secrets.key: " in told
        assert SECRET not in told


@pytest.mark.parametrize(
    ("document", "valid"),
    [
        (yaml.safe_load(SHARED), True),
        ({"workbok": True}, False),
        ({"config": {CONFIG_KEY: {"extends": "a", "policy": None, "factory": {"git": {"branch": "b"}}}}}, True),
        ({"config": {CONFIG_KEY: {"extends": "a", "factory": {"access": [{"level": "read"}]}}}}, False),
        ({"config": {CONFIG_KEY: {"workload": "sales"}}}, False),
        ({"environment": ["sales/prod"]}, True),
    ],
)
def test_the_schema_requires_keys_only_of_a_file_that_stands_alone(document, valid):
    assert jsonschema.Draft202012Validator(json.loads(stack_schema())).is_valid(document) is valid


def mappings(values):
    return st.dictionaries(st.sampled_from("abc"), values)


@given(st.lists(mappings(st.recursive(st.sampled_from(["x", "y", [], ["x"]]), mappings)), min_size=2, max_size=2))
def test_what_init_splits_merges_to_the_same_settings(settings):
    stacks = dict(
        zip((REPOSITORY / "stacks" / f"Pulumi.{each}.yaml" for each in ("dev", "prod")), settings, strict=True)
    )
    documents = {file: yaml.safe_load(text) for file, text in stack_texts(stacks).items()}
    shared = Layer(documents[REPOSITORY / "stacks" / "shared.yaml"])
    assert [merged([Layer(documents[file]["config"][CONFIG_KEY]), shared]) for file in stacks] == settings


@pytest.mark.engine
@pytest.mark.extended
def test_the_program_and_the_pack_see_the_shared_file_and_each_edit_to_it(project):
    shared = project.root / "stacks" / "shared.yaml"
    write(project.root / "stacks" / "Pulumi.alice.yaml", "config:\n  adfkit:settings: {extends: mine.yaml, tags: null}")
    factory = "{content: null, git: {account: a, repository: b}}"
    write(shared.with_name("mine.yaml"), f"extends: shared.yaml\nenvironment: dev\ntags: {{a: b}}\nfactory: {factory}")
    project.up("alice", "--policy-pack", "policies")  # Outside dev, the pack refuses a factory with git.
    (factory,) = project.server.resources("Microsoft.DataFactory/factories")
    assert (factory["name"].startswith("adf-sales-dev-"), factory.get("tags") or {}) == (True, {})
    write(shared, shared.read_text(encoding="utf-8").replace("ir-azure: {}", "ir-azure: {coreCount: 16}"))
    assert ("update", "main.ir-azure") in project.changes("alice")


@pytest.mark.parametrize("merge", [f"{{key: {SECRET}}}", f"[{{}}, {{<<: {{key: {SECRET}}}}}]"])
def test_a_plain_secret_behind_a_merge_key_is_refused_in_pulumi_too(errors, merge):
    stack("factory:", "  vault:", "    secrets:", f"      <<: {merge}")
    from_pulumi = {"extends": "common/base.yaml", "factory": {"vault": {"secrets": {"key": SECRET}}}}
    with pytest.raises(InputError) as in_pulumi:
        read_settings(from_pulumi, "prod", Path(OWN), decrypted=True)
    for told in (errors(), str(in_pulumi.value)):
        assert f"{OWN}:7: factory.vault.secrets.key: This is a secret." in told


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_an_error_has_its_line_in_any_encoding(errors, encoding):
    Path(BASE).write_bytes(f"{SHARED}workbook: maybe\n".replace("\n", "\r\n").encode(encoding))
    assert f"{BASE}:11: workbook: " in errors()


@pytest.mark.parametrize("url", ["https://a.invalid/b.msi?t={}", "https://me:{}@a.invalid/b.msi", "Password={};"])
def test_a_refused_value_that_may_hold_a_credential_is_not_shown(errors, url):
    stack(f"factory: {{selfHostedRuntimes: {{ir-a: {{nodes: 1, java: {{url: '{url.format(SECRET)}'}}}}}}}}")
    told = errors()
    assert "java.url: Use an https address" in told
    assert SECRET not in told


@pytest.mark.parametrize(
    ("shared", "taken"),
    [
        ("naming: {pattern: '{kind}-{workload}'}", ["adf-sales", "kv-sales"]),
        ("naming: {pattern: '{kind}-{environment}', environments: {dev: a, prod: A}}", ["adf-a", "kv-a"]),
        ("naming: {pattern: '{kind}-{environment}', overrides: {vault: '{kind}-a'}}", ["kv-a"]),
        ("  name: adf-ours", ["adf-ours"]),
        ("naming: {pattern: '{kind}-{hash}'}", []),
    ],
)
def test_two_environments_cannot_inherit_one_name(errors, adfkit, shared, taken):
    write(BASE, f"{SHARED}{shared}\n")
    write("stacks/Pulumi.dev.yaml", Path(OWN).read_text(encoding="utf-8"))
    found = [each for each in findings(adfkit, "--stack", "prod") if each["rule"] == "environment-not-separate"]
    assert sorted(each["message"].split("'")[1] for each in found) == taken
    assert all(each["file"].endswith("base.yaml") for each in found)
