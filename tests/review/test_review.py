"""Reviews of real branches. The engine's part is played by scripted steps, but for the tests marked `engine`."""

import copy
import json
import re
from contextlib import contextmanager
from subprocess import CompletedProcess

import pytest

from adfkit.errors import InputError
from adfkit.reports.review import render
from adfkit.review.branch import Branch
from support.factories import activity, pipeline, write_factory
from support.git import commit_all, git
from support.reviews import change_program, replace_in, review_stack, reviewed, section, step

SECRET = "Pl4nted-s3cret-value"


def test_an_unchanged_branch(branch):
    assert reviewed(branch).startswith("## prod: ✅ No changes\n\n<sub>Rehearsed in the sandbox against main.")


def test_a_change_names_its_activity_and_all_that_it_reaches_and_its_cost(branch):
    replace_in(branch, "adf/pipeline/PL_Copy_Rates.json", '"dataIntegrationUnits": 4', '"dataIntegrationUnits": 32')
    text = reviewed(branch)
    assert text.startswith("## prod: ✅ Ready")
    assert "pipeline.PL_Copy_Rates: Copy rates" in text
    assert "Triggers (1): `TR_Daily`\n\nPipelines (1): `PL_Daily_Load`" in text
    assert "**+" in text.partition("### Cost")[2]


def test_a_global_parameter_reaches_only_the_pipelines_that_read_it(branch):
    replace_in(branch, "adf/factory/example.json", "products", "returns")
    assert "Pipelines (2): `PL_Copy_Tables`, `PL_Daily_Load`" in reviewed(branch)


def test_what_the_base_gained_since_the_branch_left_it_is_not_the_branchs_doing(branch):
    git(branch.root, "switch", "--quiet", "main")
    replace_in(branch, "adf/factory/example.json", "products", "returns")
    commit_all(branch.root)
    git(branch.root, "switch", "--quiet", "change")
    assert "No changes" in reviewed(branch)


def test_replacements_deletions_and_stopped_triggers_come_first(branch):
    replace_in(branch, "adf/deployment/config-prod.csv", "Started", "Stopped")
    steps = [
        step("create", "new", new={"name": "new"}),
        step("replace", "moved", {"location": "a"}, {"location": "b"}, replaceReasons=["location"]),
        step("delete-replaced", "moved", {"location": "a"}),
        step("delete", "gone", {"name": "gone"}),
    ]
    headline, heading, listed = reviewed(branch, steps).split("\n\n")[:3]
    assert headline.startswith("## prod: ⚠️ Look closely: it replaces 1 resource, deletes 1 resource, stops 1 trigger")
    assert heading == "### Replaced, deleted or stopped"
    assert listed.splitlines() == [
        "- **Replaces** web:WebApp `moved`, because of `location`",
        "- **Deletes** web:WebApp `gone`",
        "- **Stops** `trigger.TR_Daily`, and leaves it stopped",
    ]


def test_only_new_findings_are_listed(branch):
    replace_in(branch, "adf/pipeline/PL_Copy_Rates.json", '"retry": 3', '"retry": 0')
    commit_all(branch.root)
    replace_in(branch, "adf/pipeline/PL_Daily_Load.json", '"concurrency": 1,', "")
    text = reviewed(branch, base="HEAD")
    assert "brings 1 new finding" in text
    assert "pipeline-no-concurrency" in text
    assert "activity-no-retry" not in text


def test_every_way_of_loosening_the_rules_is_told(branch, adfkit, monkeypatch):
    replace_in(branch, "policies/rules.yaml", "runtime-region-auto: error", "runtime-region-auto: warning")
    replace_in(branch, "policies/rules.yaml", "maxCores: 32", "maxCores: 272")
    with (branch.root / "policies/rules.yaml").open("a") as file:
        file.write("exemptions: [{rule: activity-no-retry, object: '*', reason: '<b>Trust</b> @us | ok'}]\n")
    replace_in(branch, "adf/pipeline/PL_Daily_Load.json", '"concurrency": 1,', "")
    monkeypatch.chdir(branch.root)
    adfkit("check", "--stack", "prod", "--write-baseline")
    text = reviewed(branch)
    assert "adds 1 exemption, relaxes 3 rules" in text
    assert "runtime-region-auto goes from error to warning" in text
    assert "runtime-too-many-cores has another maxCores" in text
    assert "The baseline accepts 1 more of pipeline-no-concurrency" in text
    assert "<b>" not in text
    assert "@us" not in text


def test_no_secret_reaches_the_summary(branch, monkeypatch):
    monkeypatch.setenv("RATES_HOST", SECRET)
    with (branch.root / "adf/deployment/config-prod.csv").open("a") as file:
        file.write("linkedService,LS_RatesApi,typeProperties.url,https://${Env:RATES_HOST}/\n")
    replace_in(branch, "adf/linkedService/LS_SalesDatabase.json", '"encrypt"', f'"password": "{SECRET}2", "encrypt"')
    old, new = ({"adminPassword": f"{SECRET}{n}", "protectedSettings": {"x": f"{SECRET}{n}"}} for n in (3, 4))
    refreshed = step("update", "step", {"body": {"text": "[secret]"}}, {"body": {"text": "[secret]"}})
    refreshed["newState"]["type"] = "pulumi-python:dynamic/adfkit:RestResource"
    refreshed["oldState"]["outputs"] = {"body": {"text": f"{SECRET}5"}}
    text = reviewed(branch, [step("update", "app", old, new), refreshed])
    assert text.startswith("## prod: ❌ Blocked")
    assert "linked-service-inline-secret" in text
    assert "adminPassword" in text
    assert "s3cret" not in text


def test_a_changed_secret_is_named_beside_what_else_changes(branch):
    old, new = ({"tags": {"team": each}, "hooks": [{"uri": "[secret]"}], "key": "[secret]"} for each in "ab")
    listed = {"tags.team": {"kind": "update"}, "hooks[0].uri": {"kind": "update"}}
    text = reviewed(branch, [step("update", "app", old, new, detailedDiff=listed)])
    assert "`hooks[0].uri` (a secret changes)" in text
    assert "`key`" not in text


@pytest.mark.parametrize("limit", [1000, 5000, 60_000])
def test_a_huge_change_fits_and_keeps_its_verdict(branch, limit):
    objects = {
        f"pipeline.{'Long ' * 20}{n}": pipeline(activity("Call", "WebActivity", method="GET", url="http://a"))
        for n in range(400)
    }
    write_factory(branch.root / "adf", objects)
    text = reviewed(branch, [step("delete", f"app-{n}", {"name": "a"}) for n in range(900)], limit=limit)
    assert len(text) < limit
    assert "deletes 900 resources" in text.splitlines()[0]
    assert text.count("<details>") == text.count("</details>")


def test_wrong_settings_block_with_their_reason(branch):
    replace_in(branch, "stacks/Pulumi.prod.yaml", "coreCount: 16", "coreCount: 12")
    text = reviewed(branch)
    assert text.startswith("## prod: ❌ Blocked")
    assert "\nstacks/Pulumi.prod.yaml:" in text


def test_a_wrong_stack_or_base_is_the_callers_mistake(branch, monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'prod'"):
        reviewed(branch, stack="prd")
    monkeypatch.setenv("GITHUB_BASE_REF", "release")
    with pytest.raises(InputError, match="origin/release"):
        reviewed(branch)


def test_a_review_that_has_no_base_does_not_reassure(project):
    text = reviewed(project)
    assert text.startswith("## prod: ⚠️ Look closely")
    assert "no main branch" in text


def test_a_base_that_does_not_deploy_is_in_the_verdict(branch):
    change_program(branch)

    @contextmanager
    def rehearsal(*_):
        yield lambda command, *_, **__: CompletedProcess([], int(command == "up"), "{}", "")

    text = render(review_stack("prod", branch.root, rehearsal=rehearsal))
    assert text.startswith("## prod: ⚠️ Look closely")
    assert "deploys only in part" in text


def test_removing_a_stacks_file_blocks(branch):
    (branch.root / "stacks/Pulumi.prod.yaml").unlink()
    assert reviewed(branch).startswith("## prod: ❌ Blocked")


@pytest.mark.parametrize(
    ("content", "verdict", "told"),
    [
        ({"prune": True}, "⚠️", "may delete objects that are not in git"),
        ({"absent": ["pipeline.Old*"]}, "⚠️", "may delete objects that are not in git"),
        ({"exclude": ["trigger.*"]}, "⚠️", "`trigger.TR_Daily` is no longer published, but stays"),
        ({"stopTriggers": "all"}, "✅ Ready", '`stopTriggers`: `"changed"` → `"all"`'),
        (None, "⚠️", "loses its `content` setting"),
    ],
)
def test_a_change_to_what_is_published_is_a_change(branch, content, verdict, told):
    def publish(more):
        branch.edit_stack("prod", lambda stack: stack["factory"].update(content=more and {"path": "adf"} | more))

    publish({"prune": False})
    commit_all(branch.root)
    publish(content)
    text = reviewed(branch, base="HEAD")
    assert text.startswith(f"## prod: {verdict}"), text
    assert told in text
    assert "**-" not in text  # What stays in the factory still costs.


def test_several_factories_are_told_apart_and_a_removed_one_stops_costing(branch):
    def split(stack):
        one = {"runtimes": stack.pop("factory")["runtimes"], "content": {"path": "adf", "stage": "prod"}}
        stack["factories"] = {key: copy.deepcopy(one) for key in ("north", "south")}

    branch.edit_stack("test", split)
    commit_all(branch.root)
    branch.edit_stack("test", lambda stack: stack["factories"].pop("south"))
    replace_in(branch, "adf/deployment/config-prod.csv", "Started", "Stopped")
    text = reviewed(branch, stack="test", base="HEAD")
    assert "**Stops** `trigger.TR_Daily` of north" in text
    assert "### Cost of south\n\n**-" in text


def test_lifting_protection_is_no_small_thing(branch):
    same = step("same", "kept", {"name": "a"}, {"name": "a"})
    same["oldState"]["protect"] = True
    assert "lifts the protection of 1 " in reviewed(branch, [same])


def test_a_deleted_factory_leads_the_list_and_is_not_said_to_stay(branch):
    factory = "/subscriptions/0/resourceGroups/g/providers/Microsoft.DataFactory/factories/f"
    steps = [
        step("delete", "part", {"resourceId": f"{factory}/linkedservices/a"}),
        step("delete", "settings", {"resourceId": factory, "onDelete": "keep"}),
        step("delete", "pin", {"subject": factory}),
        step("delete", "whole", {"resourceId": factory}),
    ]
    steps[2]["oldState"]["type"] = "pulumi-python:dynamic/adfkit:Step"
    text = reviewed(branch, steps)
    assert re.findall(r"Deletes.*`(.*)`", text) == ["whole", "part"]
    assert "forget" not in text


def machine(op, name="node"):
    token = "azure-native:compute:VirtualMachine"
    return step(op, name, {"size": "old"} if op == "update" else None, {"size": "new"}, token)


def test_another_node_costs_its_vm_and_its_disk(branch):
    replace_in(branch, "stacks/Pulumi.prod.yaml", "nodes: 2", "nodes: 3")
    cost = section(reviewed(branch, [machine("create")]), "Cost of infrastructure")
    assert cost.startswith("**+280.32 USD a month:**")
    assert "| 2 for 541.44 | 3 for 812.16 |" in cost
    assert "does not price" not in cost
    assert "does not price the changes to compute:V" in reviewed(branch, [machine("create", name) for name in "ab"])


def test_another_table_in_a_list_is_named_and_priced(branch):
    replace_in(branch, "adf/factory/example.json", '"orders",', '"orders", "returns",')
    text = reviewed(branch)
    assert "**Now reads** `sales.returns`" in text
    assert "**+1.03 USD a month:** runs cost at least 4.24 → 5.27" in text  # 30 x (4 DIUs x 2 / 60 x 0.25 + 0.001)


def test_a_size_with_no_price_is_not_a_saving(branch):
    replace_in(branch, "stacks/Pulumi.prod.yaml", "nodes: 2", "nodes: 2\n          size: Standard_E64s_v5")
    cost = section(reviewed(branch, [machine("update")]), "Cost of infrastructure")
    assert cost.startswith("**The change is not fully priced:**")
    assert "| none | 2, not priced |" in cost


def test_a_machine_that_the_program_adds_does_not_look_free(branch):
    assert "does not price the changes to compute:VirtualMachine" in reviewed(branch, [machine("create")])


def test_a_variable_that_only_ci_has_gets_a_stand_in_of_the_right_type(branch):
    with (branch.root / "adf/deployment/config-prod.csv").open("a") as file:
        file.write("pipeline,PL_Daily_Load,concurrency,${Env:RUNS_AT_ONCE}\n")
        file.write("trigger,TR_Daily,runtimeState,$Env:TRIGGER_STATE\n")
        file.write("linkedService,LS_RatesApi,typeProperties.url,https://${Env:ONLY_SET_IN_CI}/\n")
    assert Branch.read("prod", branch.root).stand_ins == {
        "RUNS_AT_ONCE": "1",
        "TRIGGER_STATE": "Stopped",
        "ONLY_SET_IN_CI": "rehearsal-ONLY_SET_IN_CI",
    }


@pytest.mark.engine
@pytest.mark.extended
def test_a_stack_of_existing_resources_can_be_rehearsed(branch):
    group = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/old/providers/Microsoft."
    existing = {
        "adoptId": f"{group}DataFactory/factories/legacy",
        "vault": {"existingId": f"{group}KeyVault/vaults/kv-legacy"},
        "identities": {"loader": {"existingId": f"{group}ManagedIdentity/userAssignedIdentities/loader"}},
        "selfHostedRuntimes": {"ir-hub": {"sharedFrom": f"{group}DataFactory/factories/hub/integrationRuntimes/nodes"}},
    }
    workspace = {"existingId": f"{group}OperationalInsights/workspaces/logs"}
    branch.edit_stack("test", lambda each: each["factory"].update(existing), region="West Europe", workspace=workspace)
    commit_all(branch.root)
    branch.edit_stack("test", tags={"owner": "finance"})
    done = branch.adfkit("review", "-s", "test", "--base=HEAD")
    assert done.stdout.startswith("## test: ✅ Ready"), done.stdout


@pytest.mark.engine
@pytest.mark.extended
def test_against_azure_it_tells_what_the_update_undoes_and_deletes_there(branch):
    branch.edit_stack("test", lambda stack: stack["factory"]["content"].update(prune=True), tags={"owner": "sales"})
    commit_all(branch.root)
    branch.up("test")
    del branch.session.environment["ADFKIT_REHEARSAL"]
    assert branch.adfkit("review", "-s", "test", "--base=HEAD").stdout.startswith("## test: ✅ No changes")

    factory = branch.outputs("test")["factories"]["main"]["id"]
    for name in ("Hotfix", "PL_Copy_Rates"):
        branch.server.put(f"{factory}/pipelines/{name}", {"properties": {"activities": []}})
    branch.server.put(factory, branch.server.get(factory) | {"tags": {"owner": "by hand"}})
    text = branch.adfkit("review", "-s", "test", "--base=HEAD").stdout
    assert text.startswith("## test: ⚠️ Look closely: it deletes 1 object\n"), text
    assert "**Deletes** `pipeline.Hotfix`" in text
    assert "- update `pipeline.PL_Copy_Rates`" in text.partition("Also done by this update")[2]
    assert '`"by hand"` → `"sales"`' in text

    lake = branch.server.get(f"{factory}/linkedservices/LS_Lake")["properties"]
    lake["typeProperties"]["url"] = "https://byhand.dfs.core.windows.net"
    branch.server.put(f"{factory}/linkedservices/LS_Lake", {"properties": lake})
    text = branch.adfkit("review", "-s", "test", "--base=HEAD").stdout
    assert "**Changed address:** `linkedService.LS_Lake`" in text


@pytest.mark.engine
@pytest.mark.extended
def test_the_sandbox_deploys_the_base_and_previews_the_branch_with_the_pack(branch):
    with (branch.root / "adf/deployment/config-test.csv").open("a") as file:
        file.write("linkedService,LS_RatesApi,typeProperties.url,https://${Env:ONLY_SET_IN_CI}/\n")
    branch.edit_stack("test", roles={}, tags={"owner": "finance"})
    done = branch.adfkit("review", "--stack", "test")
    assert done.stdout.startswith("## test: ⚠️ Look closely: it deletes 1 resource, changes 1 address\n"), done.stdout
    assert "**Deletes** authorization:RoleAssignment" in done.stdout
    assert "Microsoft.DataFactory/factories | `main` | `body.tags" in done.stdout

    role = {"Name": "Author", "Actions": ["Microsoft.DataFactory/factories/*"]}
    (branch.root / "roles/author.json").write_text(json.dumps(role))
    done = branch.adfkit("review", "--stack", "test", check=False)
    assert done.returncode == 1
    assert done.stdout.startswith("## test: ❌ Blocked"), done.stdout
    assert "role-reaches-secrets" in done.stdout
    assert "**Deletes** authorization:RoleAssignment" in done.stdout
    assert not branch.server.resources("Microsoft.DataFactory/factories")
