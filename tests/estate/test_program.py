"""Pulumi's resources, however they are declared, reach the rules in ARM's shape."""

import json
import subprocess
import sys

import pytest

from adfkit.estate.audit import audit, role_holders
from adfkit.estate.program import read_estate, resources_in
from adfkit.rules.settings import load_rule_settings
from adfkit.settings.builtin_roles import BUILT_IN_ROLES
from support.estates import FACTORY, KEY, UNKNOWN, VAULT, state
from support.factories import REPOSITORY

SIGNED = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
RUNTIMES = "Microsoft.DataFactory/factories/integrationRuntimes"
IN_FACTORY = {"resourceGroupName": "rg", "factoryName": "adf"}
GIT = {"repositoryName": "etl"}


def judged(*states):
    settings = load_rule_settings(REPOSITORY / "policies" / "rules.yaml", "prod")
    return audit(read_estate(states, "prod", REPOSITORY), settings)


def rules(*states, level=None):
    findings = judged(*states).findings
    assert not [each.message for each in findings if each.crashed]
    return [each.rule for each in findings if level in (None, each.level)]


def factory(**inputs):
    return state("f", "datafactory:Factory", **IN_FACTORY, identity={"type": "SystemAssigned"}, **inputs)


def arm_runtime(location):
    return {"type": "Managed", "typeProperties": {"computeProperties": {"location": location}}}


def entry(location, **more):
    return {"type": RUNTIMES, "name": "adf/ir", "properties": arm_runtime(location), **more}


def deployment(resources, given=None, **template):
    properties = {"template": {"resources": resources, **template}, "parameters": given}
    return state("d", "resources:Deployment", resourceGroupName="rg", deploymentName="d", properties=properties)


def typed(location, class_="datafactory:IntegrationRuntime"):
    properties = {"type": "Managed", "computeProperties": {"location": location}}
    return state("r", class_, **IN_FACTORY, integrationRuntimeName="ir", properties=properties)


def generic(location, parent="factories/adf"):
    return state(
        "r",
        "resources:Resource",
        resourceProviderNamespace="Microsoft.DataFactory",
        parentResourcePath=parent,
        resourceType="integrationruntimes",
        resourceName="ir",
        properties=arm_runtime(location),
    )


def rest(resource_id, body, **inputs):
    token = "pulumi-python:dynamic/adfkit:RestResource"
    return state("r", token, resourceId=resource_id, body=body, **{"initial": {}, "takesOver": False, **inputs})


def by_parameter(location):
    return deployment([entry("[parameters('at')]")], {"at": {"value": location}}, parameters={"at": {}})


def nested(location):
    inner = {"parameters": {"where": {}}, "resources": [entry("[parameters('where')]")]}
    properties = {
        "expressionEvaluationOptions": {"scope": "inner"},
        "parameters": {"where": {"value": "[variables('at')]"}},
        "template": inner,
    }
    module = {"type": "Microsoft.Resources/deployments", "name": "m", "properties": properties}
    return deployment([module], variables={"at": location})


def as_child(location):
    child = entry(location, type="integrationRuntimes", name="ir")
    name, identity = "[concat('adf-', uniqueString(resourceGroup().id))]", {"type": "SystemAssigned"}
    return deployment(
        [{"type": "Microsoft.DataFactory/factories", "name": name, "identity": identity, "resources": [child]}]
    )


def looped(location):
    copy = {"name": "each", "count": "[length(variables('at'))]"}
    return deployment([entry("[variables('at')[copyIndex()]]", copy=copy)], variables={"at": ["ukwest", location]})


def in_other_case(location):
    """ARM ignores letter case in a template's keys."""
    child = {"Type": "IntegrationRuntimes", "Name": "ir", "Properties": arm_runtime("[parameters('at')]")}
    unused = child | {"Condition": False, "Properties": arm_runtime("AutoResolve")}
    adf = {"Type": "microsoft.datafactory/Factories", "Name": "adf", "Identity": {"Type": "SystemAssigned"}}
    inner = {"Template": {"Resources": [adf | {"Resources": [child, unused]}]}}
    module = {"Type": "Microsoft.Resources/deployments", "Name": "m", "Properties": inner}
    return deployment([module], {"AT": {"Value": location}}, Parameters={"at": {}})


WAYS = {
    "other letter case": in_other_case,
    "typed": typed,
    "versioned module": lambda at: typed(at, "datafactory/v20180601:IntegrationRuntime"),
    "local package": lambda at: typed(at, "azure-native_datafactory_v20180601:datafactory:IntegrationRuntime"),
    "secret": lambda at: typed(SIGNED | {"plaintext": json.dumps(at)}),
    "generic": generic,
    "generic under an unknown parent": lambda at: generic(at, UNKNOWN),
    "dynamic": lambda at: rest(f"{FACTORY}/integrationRuntimes/ir", {"properties": arm_runtime(at)}),
    "template": lambda at: deployment([entry(at)]),
    "symbolic names": lambda at: deployment({"runtime": entry(at)}, languageVersion="2.0"),
    "parameter": by_parameter,
    "nested template": nested,
    "child": as_child,
    "copy loop": looped,
}


@pytest.mark.parametrize("declare", WAYS.values(), ids=WAYS)
def test_a_runtime_is_judged_however_it_is_declared(declare):
    assert rules(declare("AutoResolve"), level="error") == ["runtime-region-auto"]
    assert rules(declare("uksouth"), level="error") == []
    (unknown,) = (each for each in judged(declare(UNKNOWN)).findings if each.rule == "runtime-region-auto")
    assert unknown.message.startswith("Not judged yet")


def test_a_template_value_that_only_azure_knows_fails_a_mandatory_rule():
    assert rules(deployment([entry("[reference('x').region]")]), level="error") == ["runtime-region-auto"]
    assert rules(deployment([entry("[resourceGroup().location]")])) == []


def test_a_loop_that_only_azure_can_count_is_still_judged():
    copy = {"name": "each", "count": "[length(reference('x').regions)]"}
    looping = entry("AutoResolve", name="[concat('adf/ir', copyIndex())]", copy=copy)
    assert rules(deployment([looping]), level="error") == ["runtime-region-auto"]


def test_what_a_template_does_not_deploy_is_not_judged():
    assert (
        rules(deployment([entry("AutoResolve", condition="[equals(1, 2)]"), entry("AutoResolve", existing=True)])) == []
    )
    assert rules(deployment([entry("AutoResolve", condition="[reference('x').on]")])) == ["runtime-region-auto"]


def test_a_linked_template_is_refused_at_any_depth():
    link = {"templateLink": {"uri": "https://example.com/t.json"}}
    assert rules(state("d", "resources:Deployment", properties=link)) == ["deployment-not-readable"]
    module = {"type": "Microsoft.Resources/deployments", "name": "m", "properties": link}
    assert rules(deployment([module])) == ["deployment-not-readable"]


@pytest.mark.parametrize(
    "setting",
    [
        {"type": "Microsoft.Insights/diagnosticSettings", "name": "d", "scope": "Microsoft.KeyVault/vaults/kv1"},
        {
            "type": "Microsoft.Insights/diagnosticSettings",
            "name": "d",
            "scope": "[resourceId('Microsoft.KeyVault/vaults', 'kv1')]",
        },
        {"type": "Microsoft.KeyVault/vaults/providers/diagnosticSettings", "name": "kv1/Microsoft.Insights/d"},
    ],
)
def test_an_extension_resource_in_a_template_finds_its_scope(setting):
    logs = {"properties": {"logs": [{"category": "AuditEvent", "enabled": True}]}}
    assert "vault-no-audit-log" in rules(rest(VAULT, {}))
    assert "vault-no-audit-log" not in rules(rest(VAULT, {}), deployment([setting | logs]))


def test_unknown_ids_are_related_through_dependencies():
    one, other = (state(name, "keyvault:Vault", vaultName=f"kv-{name}", properties={}) for name in ("one", "other"))
    logs = [{"category": "AuditEvent", "enabled": True}]
    setting = state("d", "monitor:DiagnosticSetting", {"resourceUri": [one]}, resourceUri=UNKNOWN, logs=logs)
    unaudited = [each.object for each in judged(one, other, setting).findings if each.rule == "vault-no-audit-log"]
    assert unaudited == ["Microsoft.KeyVault/vaults.other"]


def test_an_exposed_node_is_found_in_a_preview_that_knows_neither_ids_nor_key():
    runtime = state("r", "datafactory:IntegrationRuntime", **IN_FACTORY, properties={"type": "SelfHosted"})
    keys = state("keys", "pulumi-python:dynamic/adfkit:RestAction", {"path": [runtime]}, path=UNKNOWN)
    nic = state("nic", "network:NetworkInterface", ipConfigurations=[{"name": "a", "publicIPAddress": {"id": UNKNOWN}}])
    profile = {"networkInterfaces": [{"id": UNKNOWN}]}
    machine = state("vm", "compute:VirtualMachine", {"networkProfile": [nic]}, vmName="vm", networkProfile=profile)
    command = state(
        "install",
        "compute:VirtualMachineRunCommandByVirtualMachine",
        {"vmName": [machine], "protectedParameters": [keys]},
        vmName=UNKNOWN,
        protectedParameters=[{"name": "Key", "value": UNKNOWN}],
    )
    found = rules(runtime, keys, nic, machine, command)
    assert {"self-hosted-node-exposed", "self-hosted-single-node"} <= set(found)


def test_a_step_that_configures_a_factory_outranks_the_inputs_that_created_it():
    created = factory(repoConfiguration=GIT)
    assert rules(created, level="error") == ["non-dev-factory-has-git"]
    assert rules(created, rest(FACTORY, {"properties": {"repoConfiguration": None}}, initial=None), level="error") == []


def test_a_supplied_resource_is_not_judged_by_the_little_that_the_program_says_of_it():
    assert rules(rest(FACTORY, {"tags": {}}, initial=None)) == []
    assert rules(factory(repoConfiguration=GIT) | {"external": True}) == []


def test_a_resource_that_is_both_declared_and_looked_up_is_judged():
    declared, looked_up = factory(repoConfiguration=GIT), rest(FACTORY, {}, initial=None)
    for states in ((declared, looked_up), (looked_up, declared)):
        assert rules(*states, level="error") == ["non-dev-factory-has-git"]


def test_no_input_is_quoted():
    secret = SIGNED | {"value": "planted_name"}
    states = [
        state("f", "datafactory:Factory", factoryName=secret, repoConfiguration={"repositoryName": secret}),
        state("e", "compute:VirtualMachineExtension", vmName=secret, settings={"key": KEY}),
        deployment([entry("AutoResolve", name="adf/planted")]),
    ]
    assert len(rules(*states, level="error")) == 5
    assert "planted" not in repr(judged(*states).findings)


def linked_service(password):
    properties = {"type": "SqlServer", "password": {"type": "SecureString", "value": password}}
    return state("sql", "datafactory:LinkedService", **IN_FACTORY, linkedServiceName="sql", properties=properties)


def templated_service(password):
    text = "[concat('Server=sql;Password=', parameters('password'))]"
    service = {"type": "Microsoft.DataFactory/factories/linkedServices", "name": "adf/sql"}
    service["properties"] = {"typeProperties": {"connectionString": text}}
    return deployment([service], {"password": {"value": password}}, parameters={"password": {}})


def templated_machine(password):
    machine = {"type": "Microsoft.Compute/virtualMachines", "name": "vm"}
    machine["properties"] = {"osProfile": {"adminPassword": "[parameters('login')]"}}
    return deployment([machine], {"login": {"value": password}}, parameters={"login": {}})


def secure_argument(password):
    return deployment([], {"login": {"value": password}}, parameters={"login": {"type": "securestring"}})


@pytest.mark.parametrize("declare", [linked_service, templated_service, templated_machine, secure_argument])
def test_a_password_in_a_declared_object_must_be_a_pulumi_secret(declare):
    assert set(rules(declare("planted-0aZ93kq"), level="error")) == {"resource-inline-secret"}
    assert "planted" not in repr(judged(declare("planted-0aZ93kq")).findings)
    for secret in (SIGNED | {"value": "planted-0aZ93kq"}, SIGNED | {"value": UNKNOWN}, "[secret]"):
        assert rules(declare(secret)) == []


@pytest.mark.parametrize("declare", [linked_service, templated_machine, secure_argument])
def test_a_plain_password_that_the_preview_lacks_is_no_silent_pass(declare):
    (finding,) = judged(declare(UNKNOWN)).findings
    assert (finding.rule, finding.message[:14]) == ("resource-inline-secret", "Not judged yet")


def test_a_runtime_key_is_exported_only_as_a_secret():
    def exporting(**outputs):
        return rules(state("stack", "pulumi:pulumi:Stack", outputs=outputs))

    assert exporting(keys={"one": KEY}, other=SIGNED | {"value": KEY}) == ["self-hosted-key-exposed"] * 2
    assert exporting(keys=SIGNED | {"value": {"one": KEY}}, name="adf") == []


def test_a_hidden_secret_leaves_a_rule_undecided():
    for hidden in ("[secret]", SIGNED | {"ciphertext": "v1:x"}):
        outcomes = {each.rule.name: each.status for each in judged(typed(hidden)).outcomes}
        assert outcomes["runtime-region-auto"] == "undecided"


def test_every_rule_has_a_result(tmp_path):
    file = tmp_path / "rules.yaml"
    file.write_text("exemptions: [{rule: non-dev-factory-has-git, object: '*.f', reason: Hotfixes are made here.}]")
    result = audit(read_estate([factory(repoConfiguration=GIT)], "prod", tmp_path), load_rule_settings(file, "prod"))
    expected = {
        "factory-public-access": "failed",
        "non-dev-factory-has-git": "exempted",
        "factory-no-identity": "passed",
        "vault-not-rbac": "not applicable",
        "reference-missing": "not applicable",
        "factory-no-customer-key": "off",
    }
    assert {each.rule.name: each.status for each in result.outcomes if each.rule.name in expected} == expected


def test_role_holders_are_named():
    adf = factory()
    role = state("role", "authorization:RoleDefinition", roleDefinitionId="abc", roleName="Executor")
    own = {"scope": VAULT, "principalId": UNKNOWN, "roleDefinitionId": f"/x/{BUILT_IN_ROLES['Reader']}"}
    people = {"scope": UNKNOWN, "principalId": "ops", "principalType": "Group", "roleDefinitionId": UNKNOWN}
    states = [
        adf,
        role,
        state("a", "authorization:RoleAssignment", {"principalId": [adf]}, **own),
        state("b", "authorization:RoleAssignment", {"scope": [adf], "roleDefinitionId": [role]}, **people),
    ]
    holders = role_holders(read_estate(states, "prod", REPOSITORY))
    assert [(each.principal, each.role, each.scope.rpartition("/")[2]) for each in holders] == [
        ("adf", "Reader", "kv1"),
        ("ops", "Executor", "adf"),
    ]


def test_listings_give_what_will_exist():
    kept, gone = factory(), typed("AutoResolve")
    assert resources_in({"deployment": {"resources": [kept, gone | {"delete": True}]}}) == [kept]
    steps = [{"op": op, "urn": kept["urn"], "newState": kept} for op in ("create-replacement", "replace")]
    assert resources_in({"steps": [*steps, {"op": "delete", "urn": gone["urn"], "oldState": gone}]}) == [kept]


def test_the_pack_does_not_import_the_provider_sdk():
    code = "import sys, adfkit.platform.policy_pack.server; sys.exit('pulumi_azure_native' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
