"""`adfkit audit` on factories that adfkit did not create, as the role that ships for it."""

import json
import re
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

import adfkit as library
from adfkit.deploy.notes import PAUSE
from adfkit.sandbox.service.protocol import SUBSCRIPTION
from support.auditing import (
    GROUPS,
    LOGS,
    OTHER,
    SECRET,
    Sound,
    custom_role,
    found,
    grant,
    having,
    leak,
    managed_endpoint,
    nodes,
    only,
    pending_connection,
    ssis,
)
from support.checking import write
from support.factories import activity, pipeline
from support.git import commit_all


def test_a_sound_factory_passes_and_nothing_is_written(audit, server, sound):
    sound.put(f"{PAUSE.kind.collection}/{PAUSE.name}", type="MappingDataFlow")
    document = audit()
    factory = only(document)
    assert (factory["findings"], factory["unread"], document["exit"], document["complete"]) == ([], [], 0, True)
    assert (factory["id"], factory["environment"], factory["objects"]) == (sound.id, "prod", 7)
    assert {"factory-no-diagnostics", "identity-lacks-access", "self-hosted-offline"} <= having(factory, "passed")
    assert {"file-unreadable", "ssis-runtime-left-running", "self-hosted-node-exposed"} <= having(
        factory, "not applicable"
    )
    posted = sorted(each.path.rpartition("/")[2] for each in server.requests if each.method != "GET")
    assert posted == ["getEventSubscriptionStatus", "getStatus", "monitoringData"]


def deleted(path):
    return lambda it: it.server.call("DELETE", path(it))


def inherited_owner(it):
    it.put(f"{GROUPS}/corp")
    it.put(f"{GROUPS}/corp/subscriptions/{SUBSCRIPTION}")
    grant(it.server, f"{GROUPS}/corp", "Owner")


def no_grant(it):
    for each in it.server.resources("Microsoft.Authorization/roleAssignments"):
        if each["properties"]["principalId"] == it.principal:
            it.server.call("DELETE", each["id"])


def large_runtime(it):
    compute = {"location": "AutoResolve", "dataFlowProperties": {"coreCount": 272}}
    it.put("integrationRuntimes/big", type="Managed", typeProperties={"computeProperties": compute})


SOON = f"{date.today() + timedelta(20)}T00:00:00Z"
FAULTS = [
    (nodes("one", "two", status="Offline"), {"self-hosted-offline": "error"}),
    (nodes("one", status="Offline"), {"self-hosted-offline": "warning"}),
    (nodes("one", expiryTime="2020-01-01T00:00:00Z"), {"self-hosted-version-expiring": "error"}),
    (nodes("one", expiryTime=SOON), {"self-hosted-version-expiring": "warning"}),
    (nodes("one", concurrentJobsRunning=14), {"self-hosted-node-saturated": "warning"}),
    (nodes("one", cpuUtilization=40, availableMemoryInMB=0), {"self-hosted-node-saturated": "warning"}),
    (nodes("one", cpuUtilization=0, availableMemoryInMB=0), {}),
    (nodes("one", cpuUtilization=97), {"self-hosted-node-saturated": "warning"}),
    (deleted(lambda it: f"{it.runtime}/nodes/two"), {"self-hosted-single-node": "warning"}),
    (ssis, {"ssis-runtime-left-running": "warning"}),
    (pending_connection, {"private-endpoint-pending": "warning"}),
    (managed_endpoint, {"managed-endpoint-unapproved": "warning"}),
    (
        lambda it: it.server.call("POST", f"{it.id}/triggers/Arrival/unsubscribeFromEvents"),
        {"trigger-not-subscribed": "error"},
    ),
    (inherited_owner, {"secrets-reachable": "warning", "broad-factory-role": "warning"}),
    (custom_role, {"secrets-reachable": "warning", "role-reaches-secrets": "error"}),
    (lambda it: grant(it.server, it.vault, "Key Vault Secrets User"), {"secrets-reachable": "warning"}),
    (no_grant, {"identity-lacks-access": "warning"}),
    (large_runtime, {"runtime-region-auto": "warning", "runtime-too-many-cores": "warning"}),
    (deleted(lambda it: f"{it.id}/{LOGS}"), {"factory-no-diagnostics": "warning"}),
    (deleted(lambda it: f"{it.vault}/{LOGS}"), {"vault-no-audit-log": "warning"}),
    (deleted(lambda it: it.at("Insights/metricAlerts/PipelineFailedRuns")), {"factory-no-failure-alert": "warning"}),
    (deleted(lambda it: it.at("Network/privateEndpoints/pe-dataFactory")), {"factory-no-private-endpoint": "warning"}),
    (
        deleted(lambda it: it.at("Network/privateEndpoints/pe-vault/privateDnsZoneGroups/default")),
        {"private-endpoint-no-dns": "warning"},
    ),
    (
        lambda it: it.put(f"{it.group}/providers/Microsoft.Authorization/locks/l", level="ReadOnly"),
        {"read-only-lock-on-factory": "warning"},
    ),
]


@pytest.mark.parametrize(("plant", "expected"), FAULTS, ids=["+".join(each) for _, each in FAULTS])
def test_each_planted_fault_is_found_in_its_own_factory_alone(audit, server, sound, plant, expected):
    Sound(server, "hr", OTHER)
    plant(sound)
    document = audit("--subscription", SUBSCRIPTION, "--subscription", OTHER)
    faulty, neighbour = document["factories"]
    assert (faulty["id"], found(faulty), neighbour["findings"]) == (sound.id, expected, [])
    assert document["exit"] == int("error" in expected.values() or not document["complete"])


def vault(it, **properties):
    guarded = {"enableRbacAuthorization": True, "enablePurgeProtection": True, "publicNetworkAccess": "Disabled"}
    it.put(it.vault, "uksouth", tenantId=OTHER, sku={"family": "A", "name": "standard"}, **guarded | properties)


@pytest.mark.parametrize(
    ("by_roles", "permissions", "status"),
    [(True, "secrets", "failed"), (False, "keys", "failed"), (False, "secrets", "passed")],
)
def test_a_grant_that_the_vault_does_not_heed_gives_no_access(audit, server, sound, by_roles, permissions, status):
    for each in server.resources("Microsoft.Authorization/roleAssignments"):
        if by_roles and each["id"].startswith(sound.vault):
            server.call("DELETE", each["id"])
    policy = {"tenantId": OTHER, "objectId": sound.principal, "permissions": {permissions: ["Get"]}}
    vault(sound, enableRbacAuthorization=by_roles, accessPolicies=[policy])
    assert only(audit())["rules"]["identity-lacks-access"]["status"] == status


def test_a_linked_service_signs_in_whatever_the_letter_case_of_its_type(audit, sound):
    no_grant(sound)
    sound.put(
        "linkedservices/Vault", type="azurekeyvault", typeProperties={"baseUrl": "https://kv-sales.vault.azure.net"}
    )
    assert "linkedService.Vault" in json.dumps(only(audit())["findings"])


def test_a_role_on_one_secret_reaches_it(audit, server, sound):
    grant(server, f"{sound.vault}/secrets/db", "Key Vault Secrets User")
    [finding] = only(audit())["findings"]
    assert finding["rule"] == "secrets-reachable" and "Secrets User on the secret db," in finding["message"]


def test_a_firewall_that_allows_every_address_is_open(audit, sound):
    vault(
        sound, publicNetworkAccess="Enabled", networkAcls={"defaultAction": "Deny", "ipRules": [{"value": "0.0.0.0/0"}]}
    )
    assert "vault-firewall-open" in found(only(audit()))


@pytest.mark.parametrize(("suffix", "status"), [("", "failed"), ("-other", "passed")])
def test_a_policy_does_not_cover_what_it_leaves_out(audit, sound, suffix, status):
    write("policies/rules.yaml", "rules: {outbound-domains-unrestricted: on}")
    sound.put(
        f"/subscriptions/{SUBSCRIPTION}/providers/Microsoft.Authorization/policyAssignments/domains",
        policyDefinitionId="/providers/Microsoft.Authorization/policyDefinitions/3d02a511-74e5-4dab-a5fd-878704d4a61a",
        notScopes=[sound.group + suffix],
    )
    assert only(audit())["rules"]["outbound-domains-unrestricted"]["status"] == status


@pytest.mark.parametrize("status", ["Pending", "Rejected", "Disconnected"])
def test_an_endpoint_that_carries_no_traffic_is_no_private_route(audit, server, sound, replies, status):
    endpoint = server.get(sound.at("Network/privateEndpoints/pe-dataFactory"))
    [connection] = endpoint["properties"]["privateLinkServiceConnections"]
    connection["properties"]["privateLinkServiceConnectionState"] = {"status": status}
    replies["Network/privateEndpoints"] = 200, {"value": [endpoint]}
    replies["/privateEndpointConnections"] = 200, {"value": []}
    assert "factory-no-private-endpoint" in found(only(audit()))


def test_a_vault_that_is_named_at_run_time_is_not_judged(audit, sound):
    address = {"baseUrl": "https://@{linkedService().name}.vault.azure.net/"}
    sound.put(
        "linkedservices/Any", type="AzureKeyVault", typeProperties=address, parameters={"name": {"type": "String"}}
    )
    factory = only(audit())
    assert {"secrets-reachable", "vault-firewall-open"} <= having(factory, "not judged")
    assert [each["what"] for each in factory["unread"]] == ["the vault of linkedService.Any"]


@pytest.mark.parametrize(
    ("path", "body", "rule"),
    [
        ("onprem/getStatus", {}, "self-hosted-version-expiring"),
        ("monitoringData", {}, "self-hosted-node-saturated"),
        ("ssis/getStatus", {"properties": {}}, "ssis-runtime-left-running"),
        ("/pipelines", {"value": [{"name": "Tidy"}]}, "secret-literal-in-pipeline"),
    ],
)
def test_a_reply_without_its_answer_is_no_pass(audit, sound, replies, path, body, rule):
    ssis(sound)
    replies[path] = 200, body
    assert rule in having(only(audit()), "not judged")


def test_an_odd_list_of_factories_ends_no_audit(audit, server, sound, replies):
    replies["DataFactory/factories"] = 200, {"value": [server.get(sound.id) | {"tags": {"env": None}}]}
    assert only(audit())["environment"] == "prod"
    replies["DataFactory/factories"] = 200, {"value": [None]}
    assert "not a resource" in audit()["unlisted"][0]["reason"]


@pytest.mark.parametrize(
    ("name", "tags", "environment"),
    [
        ("sales", {}, "prod"),
        ("sales-dev", {}, "dev"),
        ("sales", {"Environment": "Development"}, "dev"),
        ("test-results", {"env": "dev"}, "dev"),
        ("sales-prod", {"env": "dev"}, "prod"),
        ("sales-dev", {"env": "pilot"}, "prod"),
        ("dev-test", {}, "prod"),
        ("sales-d-01", {}, "dev"),
        ("sales", {"tier": "QA"}, "test"),
    ],
)
def test_the_environment_comes_from_a_tag_or_the_name_and_any_doubt_means_prod(audit, server, name, tags, environment):
    described = "factoryEnvironments: {tags: [environment, env, tier], names: {dev: ['*-d-*'], test: [qa]}}"
    write("policies/rules.yaml", described + "\nenvironments: {prod: {rules: {factory-public-access: error}}}")
    server.call("PATCH", server.create_factory(f"adf-{name}"), {"tags": tags})
    factory = only(audit())
    level = "error" if environment == "prod" else "warning"
    assert (factory["environment"], found(factory)["factory-public-access"]) == (environment, level)


def test_two_environments_that_write_to_one_store(audit, server, sound):
    twin = Sound(server, "twin", storage=sound.storage)
    assert [found(each) for each in audit()["factories"]] == [{}, {}]
    server.call("PATCH", twin.id, {"tags": {"environment": "test"}})
    first, second = audit()["factories"]
    assert found(first) == found(second) == {"store-shared-between-environments": "error"}
    assert "adf-twin (test)" in first["findings"][0]["message"]
    server.inject(403, path="adf-twin/pipelines", times=None)
    assert all("store-shared-between-environments" in having(each, "not judged") for each in audit()["factories"])


def test_an_exemption_and_the_baseline_name_one_factory(audit, adfkit, server, sound):
    other = Sound(server, "hr")
    for each in (sound, other):
        nodes("one", "two", status="Offline")(each)
    write(
        "policies/rules.yaml",
        "exemptions: [{rule: self-hosted-offline, object: '*', factory: ADF-HR, reason: Moving.}]",
    )
    failing, excused = audit()["factories"]
    assert (failing["id"], excused["exempted"][0]["reason"]) == (sound.id, "Moving.")
    assert audit("--write-baseline")["exit"] == 0
    write("policies/rules.yaml", "{}")
    assert adfkit("check", "--write-baseline", _folder()).exit_code == 0  # It must keep the factories' part.
    failing, accepted = audit()["factories"]
    assert (failing["id"], accepted["findings"], accepted["baselined"]) == (other.id, [], 1)
    server.inject(403, path="getStatus", times=None)
    audit("--write-baseline")
    assert "self-hosted-offline" in Path("policies/baseline.json").read_text(encoding="utf-8")


def _folder():
    write("adf/pipeline/P.json", json.dumps({"name": "P", "properties": pipeline(activity("W", waitTimeInSeconds=1))}))
    return "adf"


TEAM = """
from adfkit import Hit, rule

@rule("quotes-all", "warning", "object", advice="None.", types=["pipeline"])
def quotes(view, options):
    yield Hit(str(view.properties))

@rule("needs-machines", "warning", "resource", advice="None.", types=["Microsoft.DataFactory/factories"])
def machines(factory, options):
    if not factory.estate.of_type("Microsoft.Compute/virtualMachines"):
        yield Hit("None.")

@rule("always-crashes", "warning", "factory", advice="None.")
def crashes(factory, options):
    yield Hit(1 / 0)
"""


WHERE = """
import os
from multiprocessing import parent_process

@rule("where", "warning", "factory", advice="None.")
def where(factory, options):
    "The process."
    yield Hit("elsewhere" if parent_process() else "here")
"""


def test_team_rules_run_and_no_secret_reaches_any_output(audit, adfkit, server, sound):
    leak(sound)
    write("policies/team.py", TEAM)
    write("policies/rules.yaml", "teamRules: [team.py]")
    document = audit("--all")
    assert {"quotes-all", "secret-literal-in-pipeline"} <= found(only(document)).keys()
    assert having(only(document), "not judged") == {"needs-machines", "always-crashes"}
    text = adfkit("audit", "--factory-id", sound.id, "--all")
    assert "[1/1] adf-sales: 1 error" in text.stderr
    assert re.search(r"adf-sales +prod +1 +\d+ +2 +0", text.stdout)
    assert SECRET not in json.dumps(document) + text.output + repr(library.audit_factories(factory_ids=[sound.id]))
    for format in ("sarif", "csv", "html"):
        shown = adfkit("audit", "--factory-id", sound.id, "--all", "--format", format).output
        assert "secret-literal-in-pipeline" in shown
        assert SECRET not in shown
    server.inject(403, path="/datasets", times=None)
    assert found(only(audit())) == {"secret-literal-in-pipeline": "error"}


def test_other_processes_judge_as_this_one_does_and_one_that_dies_loses_nothing(adfkit, server, sound):
    leak(sound)
    for number in range(4):
        Sound(server, f"other{number}", storage=sound.storage, environment="dev")
    write("policies/team.py", TEAM + WHERE)
    write("policies/rules.yaml", "teamRules: [team.py]\nexemptions: [{rule: quotes-all, object: Tidy, reason: Seen.}]")

    def audited(processes):
        factories = library.audit_factories(subscriptions=[SUBSCRIPTION], processes=processes).factories
        where = {each.message for factory in factories for each in factory.findings if each.rule == "where"}
        places = [
            (f.id, each.fingerprint, each.message) for f in factories for each in f.findings if each.rule != "where"
        ]
        return where, (places, [replace(each, findings=[]) for each in factories])

    where, expected = audited(0)
    assert where == {"here"}
    assert audited(1) == ({"elsewhere"}, expected)
    write("policies/team.py", TEAM + WHERE + "if parent_process(): os._exit(1)")
    assert audited(1) == ({"here"}, expected)


def test_a_log_alert_counts_only_on_the_factorys_own_workspace(audit, server, sound):
    server.call("DELETE", sound.at("Insights/metricAlerts/PipelineFailedRuns"))
    alert = {
        "criteria": {"allOf": [{"query": "ADFPipelineRun | where Status == 'Failed'"}]},
        "actions": {"actionGroups": ["a"]},
    }
    for workspace, expected in (("log-other", {"factory-no-failure-alert": "warning"}), ("log-sales", {})):
        scopes = [sound.at(f"OperationalInsights/workspaces/{workspace}")]
        sound.put(sound.at("Insights/scheduledQueryRules/failed"), "uksouth", scopes=scopes, **alert)
        assert found(only(audit())) == expected


def test_the_ending_of_the_output_file_chooses_the_format(adfkit, sound):
    done = adfkit("audit", "--factory-id", sound.id, "--runs", "7", "-o", "audit.HTML")
    assert (done.exit_code, Path("audit.HTML").read_text(encoding="utf-8").lower()[:14]) == (0, "<!doctype html")


def test_rules_that_no_commit_holds_are_not_given_one(sound, server, tmp_path):
    root = tmp_path / "team"
    write(root / "policies/rules.yaml", "version: 1\n")
    write(root / "ignored/rules.yaml", "version: 1\n")
    write(root / ".gitignore", "ignored/")
    commit_all(root)

    def commit(folder):
        rules = root / folder / "rules.yaml"
        return library.audit_factories(factory_ids=[sound.id], rules_file=rules, endpoint=server.endpoint).rules_commit

    assert re.fullmatch(r"[0-9a-f]+", commit("policies"))
    assert commit("ignored") == commit("policies") + "-dirty"


def test_a_pipeline_is_looked_into_whatever_the_letter_case_of_its_keys(audit, sound):
    sound.put("pipelines/Other", Activities=[activity("Then", after={"Gone": "Succeeded"}, waitTimeInSeconds=1)])
    assert "activity-unknown" in found(only(audit()))


def test_a_real_data_flow_is_not_hidden_by_a_records_name(audit, sound):
    sources = [{"name": "rows"}]
    sound.put("dataflows/adfkit_note_x", type="MappingDataFlow", typeProperties={"sources": sources})
    assert only(audit())["objects"] == 8
