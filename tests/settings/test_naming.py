import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from adfkit.errors import InputError
from adfkit.sandbox.provider.paths import parameters
from adfkit.settings.names import ANY_SUBSCRIPTION, NO_SUBSCRIPTION, PLACEHOLDERS, could_be
from adfkit.settings.place import PlaceSettings
from adfkit.settings.stack import CONFIG_KEY, read_settings
from support.checking import found, write
from support.factories import REPOSITORY, pipeline, write_factory
from support.stacks import build, build_settings, settings_of

PATTERN = "{kind}-{workload}-{environment}-uks-001"
ELSEWHERE = "12345678-1234-4234-8234-123456789012"
NODES = {"selfHostedRuntimes": {"erp": {"nodes": 2}}, "publicAccess": False}
NOT_BY_PATTERN = {
    *("IntegrationRuntime", "LinkedService", "CredentialOperation", "ManagedPrivateEndpoint", "Key", "Secret"),
    *("PrivateZone", "VirtualNetworkLink", "PrivateDnsZoneGroup", "RoleAssignment", "Workbook", "Query"),
    *("ManagementLockByScope", "RoleDefinition"),
}


def planned(stack, subscription=NO_SUBSCRIPTION):
    names = stack.names(subscription)
    return {each.label: names.spell(each) for each in stack.named_resources(names)}


def created(built):
    typed = [each for each in built if each.type.startswith("azure-native:") and each.kind not in NOT_BY_PATTERN]
    names = {each.inputs[parameters(each.type)[-1]] for each in typed}
    names |= {each.inputs["customNetworkInterfaceName"] for each in built.all("PrivateEndpoint")}
    names |= {each.inputs["storageProfile"]["osDisk"]["name"] for each in built.all("VirtualMachine")}
    return names | {each["values"]["vaultName"] for each in built.result["factories"].values()}


def test_every_resource_of_the_example_is_named_by_the_pattern_and_was_checked_offline():
    document = yaml.safe_load((REPOSITORY / "examples" / "Pulumi.everything.yaml").read_text(encoding="utf-8"))
    settings = document["config"][CONFIG_KEY]
    settings["alerts"]["relay"]["webhook"] = {"secure": "https://hooks.example.com/x"}
    settings["factories"]["main"]["selfHostedRuntimes"]["ir-self-hosted"]["zones"] = []
    settings["naming"] = {"pattern": PATTERN, "overrides": {"vault": "{kind}{workload}{environment}001"}}
    stack = read_settings(settings, "everything")
    names = created(build_settings(stack))
    assert names == set(planned(stack).values())
    assert {each for each in names if not re.fullmatch(r"[a-z]+-sales(-.+)?-dev-uks-001", each)} == {
        "kvsalesdev001",
        "kvsalesfinancedev001",
    }


def test_names_never_change():
    """A change here would replace users' resources."""
    naming = {
        "pattern": "{kind}-{workload}-{environment}-{region}-{instance}-001",
        "overrides": {"vault": "{kind}{environment}{hash}"},
        "environments": {"prod": "prd"},
        "regions": {"UK South": "uks", "westeurope": "weu"},
    }
    factories = {"main": NODES | {"identities": {"loader": {}}}, "hr": NODES | {"region": "westeurope"}}
    factories["hr"] |= {"selfHostedRuntimes": {}}
    assert set(planned(settings_of("prod", naming=naming, factories=factories)).values()) >= {
        *("rg-sales-prd-uks-001", "adf-sales-prd-uks-001", "adf-sales-hr-prd-weu-001", "log-sales-prd-uks-001"),
        *("pep-sales-adf-prd-uks-001", "pep-sales-kv-prd-uks-001", "pep-sales-hr-adf-prd-uks-001"),
        *("vm-sales-erp-2-prd-uks-001", "osdisk-sales-erp-2-prd-uks-001", "snet-sales-nodes-prd-uks-001"),
        *("id-sales-loader-prd-uks-001", "kvprdqvmapb"),
    }


@st.composite
def patterns(draw):
    words = draw(st.permutations([f"{{{each}}}" for each in PLACEHOLDERS] + ["x"]))
    return draw(st.sampled_from(["-", ""])).join(words[: draw(st.integers(3, 6))])


@given(patterns())
def test_more_resources_rename_none_and_a_subscription_changes_only_the_hash(pattern):
    def stack(**factories):
        naming = {"pattern": pattern, "overrides": {"vault": "{hash}{kind}", "workspace": "{kind}-x"}}
        return settings_of("prod", naming=naming | {"pattern": pattern + "abc"}, factories=factories)

    one = stack(main=NODES)
    more = stack(aa=NODES, main=NODES | {"selfHostedRuntimes": {"aaa": {"nodes": 1}, "erp": {"nodes": 3}}})
    assert planned(one).items() < planned(more).items()
    marked = planned(more, ANY_SUBSCRIPTION)
    for label, name in planned(more, ELSEWHERE).items():
        assert could_be(name, marked[label])
        assert not could_be(f"{name}2", marked[label])


@pytest.fixture
def check(adfkit):
    write("Pulumi.yaml", "name: sales\nruntime: python")
    write_factory("adf", {"pipeline.P": pipeline()})

    def run(naming, factory=None, workload="sales"):
        factory = {"content": {"path": "adf"}} | (factory or {})
        settings = {"workload": workload, "region": "uksouth", "naming": naming, "factory": factory}
        write("Pulumi.dev.yaml", yaml.safe_dump({"config": {CONFIG_KEY: settings}}, sort_keys=False))
        return adfkit("check", "--stack", "dev")

    return run


@pytest.mark.parametrize(
    ("pattern", "workload", "factory", "told"),
    [
        (PATTERN, "warehouses", {}, "the vault name 'kv-warehouses-dev-uks-001', of 25 characters"),
        ("{kind}_{workload}", "sales", {}, "the factory name 'adf_sales'"),
        ("1{kind}-{workload}", "sales", {}, "starting with a letter"),
        (
            PATTERN,
            "sales",
            {"identities": {"encryption": {}}, "customerManagedKey": {}},
            "Two resources would be called 'id-sales-encryption-dev-uks-001'",
        ),
    ],
)
def test_a_refused_name_is_reported_with_an_override_that_cures_it(check, pattern, workload, factory, told):
    done = check({"pattern": pattern}, factory, workload)
    assert done.exit_code == 2
    assert "Pulumi.dev.yaml:6: naming.pattern: " in done.stderr
    assert told in done.stderr
    overrides = dict(re.findall(r'such as (\w+): "(.+)"', done.stderr))
    assert check({"pattern": pattern, "overrides": overrides}, factory, workload).exit_code != 2


def test_a_name_at_the_limit_passes_and_only_what_the_stack_creates_is_checked(check):
    assert check({"pattern": PATTERN}, workload="warehouse").exit_code != 2
    assert check({"pattern": PATTERN}, {"vault": {"name": "kv-short"}}, "warehouses").exit_code != 2


@pytest.mark.parametrize(
    ("naming", "told"),
    [
        ({"pattern": "{kind}-{enviroment}"}, "Did you mean 'environment'?"),
        ({"pattern": "{kind}-{workload"}, "Use letters, digits"),
        ({"pattern": PATTERN, "overrides": {"kv": "x"}}, "Did you mean 'vault'?"),
        ({"pattern": PATTERN, "overrides": {"vault": "k"}}, ":8: naming.overrides.vault: Azure would refuse"),
        ({"overrides": {}}, "naming.pattern: This key is required."),
    ],
)
def test_wrong_naming_is_explained(check, naming, told):
    done = check(naming)
    assert (done.exit_code, told in done.stderr) == (2, True), done.stderr


def test_studios_files_fit_the_stack_offline_wherever_the_hash_is(check, adfkit):
    naming = {"pattern": "{hash}{kind}-{workload}"}
    names = planned(settings_of(naming=naming), ELSEWHERE)

    def rules(vault):
        service = {"type": "AzureKeyVault", "typeProperties": {"baseUrl": f"https://{vault}.vault.azure.net/"}}
        write("adf/linkedService/LS_KeyVault.json", json.dumps({"name": "LS_KeyVault", "properties": service}))
        return {rule for rule, level in found(adfkit, "--stack", "dev") if level == "error"}

    for name in (names["factory main"], "older"):
        properties = {"globalParameters": {"home": {"type": "string", "value": name}}}
        write(f"adf/factory/{name}.json", json.dumps({"name": name, "properties": properties}))
    check(naming)
    assert rules(names["vault main"]) == set()
    assert rules(names["vault main"].replace("sales", "other")) == {"owned-object-differs"}


def test_components_alone_get_short_parts_and_no_refused_name():
    names = PlaceSettings(
        workload="warehouses", environment="dev", region="uksouth", naming={"pattern": PATTERN}
    ).names()
    assert names.of("privateEndpoint", "dataFactory", names.of("factory")) == "pep-warehouses-adf-dev-uks-001"
    with pytest.raises(InputError, match="refuse the vault name"):
        names.of("vault")


def test_only_the_rename_of_a_deployed_resource_is_refused():
    def pin(**settings):
        return build(**settings).check("Environment group-environment")

    plain, named = pin(), pin(naming={"pattern": PATTERN})
    assert "turning it on would replace" in named.refusals(plain)[0]
    assert "Put it back" in plain.refusals(named)[0]
    assert pin(naming={"pattern": PATTERN, "overrides": {"machine": "vm{hash}"}}, factory=NODES).refusals(named) == []
    renamed = {"pattern": PATTERN, "overrides": {"vault": "kv-other"}}
    assert "kv-sales-dev-uks-001 with kv-other" in pin(naming=renamed | {"replace": ["alert"]}).refusals(named)[0]
    assert pin(naming=renamed | {"replace": ["vault"]}).refusals(named) == []


@pytest.mark.parametrize(
    "given", [{"factory": {"name": "ours"}}, {"factory": {"vault": {"name": "ours"}}}, {"resourceGroup": "ours"}]
)
def test_a_setting_that_overrides_the_pattern_is_a_rename_too(given):
    def pin(**settings):
        return build(naming={"pattern": PATTERN}, **settings).check("Environment group-environment")

    named, own = pin(), pin(**given)
    assert "-sales-dev-uks-001 with ours" in own.refusals(named)[0]
    assert "would replace ours with" in named.refusals(own)[0]
    assert own.refusals(own) == pin(factory={"name": "adf-sales-dev-uks-001"}).refusals(named) == []


@pytest.mark.parametrize("kind", ["network", "subnet"])
def test_the_nodes_network_is_renamed_only_without_them_or_with_its_group(kind):
    def pin(*kinds, factory=NODES):
        naming = {"pattern": PATTERN, "overrides": dict.fromkeys(kinds, "new-{kind}"), "replace": list(kinds)}
        return build(naming=naming, factory=factory).check("Environment group-environment")

    assert "Deploy `nodes: 0`" in pin(kind).refusals(pin())[0]
    assert pin(kind).refusals(pin(factory={"publicAccess": False})) == []
    assert pin(kind, "resourceGroup").refusals(pin()) == []


@pytest.mark.engine
@pytest.mark.extended
def test_what_is_named_only_at_creation_replaces_its_holder(project):
    project.edit_stack("uat", workload="sales", region="uksouth", naming={"pattern": PATTERN}, factory=NODES)
    project.up("uat")
    in_use = ["securityGroup", "natGateway", "publicAddress"]
    for kinds in (["disk", "endpointInterface"], ["disk", "endpointInterface", "networkInterface", *in_use]):
        overrides = dict.fromkeys(kinds, "new-{kind}")
        project.edit_stack("uat", naming={"pattern": PATTERN, "overrides": overrides, "replace": kinds})
        project.server.requests.clear()
        project.up("uat")
        deleted = {each.path.split("/")[-2] for each in project.server.requests if each.method == "DELETE"}
        assert deleted >= {"virtualMachines", "privateEndpoints" if len(kinds) == 2 else "networkInterfaces"}


@pytest.mark.engine
@pytest.mark.extended
def test_pulumi_deploys_the_names_and_refuses_to_turn_naming_on_later(project):
    def writes():
        return [each.path for each in project.server.requests if each.method in ("PUT", "PATCH", "DELETE")]

    project.edit_stack("uat", workload="sales", region="uksouth", naming={"pattern": PATTERN}, factory=NODES)
    project.up("uat")
    ids = {each.id.rpartition("/")[2] for each in project.server.cloud.store.all()}
    assert {f"{each}-uat-uks-001" for each in ("rg-sales", "kv-sales", "pep-sales-adf", "vm-sales-erp-1")} <= ids
    assert project.changes("uat") == []

    project.up("dev")
    before = writes()
    project.edit_stack("dev", naming={"pattern": PATTERN})
    for command in (("preview",), ("up", "--yes", "--skip-preview")):
        done = project.pulumi(*command, "-s", "dev", check=False)
        assert done.returncode
        assert "turning it on would replace" in done.stdout + done.stderr
    assert writes() == before


@pytest.mark.engine
@pytest.mark.extended
def test_resources_are_renamed_once_their_kinds_are_listed(project):
    project.up("dev")
    kinds = ["diagnosticSetting", "factory", "resourceGroup", "vault", "workspace"]
    project.edit_stack("dev", naming={"pattern": PATTERN, "replace": kinds})
    project.up("dev")
    (factory,) = project.server.resources("Microsoft.DataFactory/factories")
    assert factory["name"] == "adf-sales-dev-uks-001"
    assert project.server.resources("Microsoft.DataFactory/factories/pipelines")
    assert project.changes("dev") == []


@pytest.mark.parametrize(
    ("key", "first", "second"), [("regions", "UK South", "uksouth"), ("environments", "Dev", "dev")]
)
def test_two_spellings_cannot_have_different_codes(key, first, second):
    naming = {"pattern": "{kind}-{environment}-{region}"}
    with pytest.raises(InputError, match=f"naming.{key}: '{first}' and '{second}' are the same"):
        settings_of(naming=naming | {key: {first: "a", second: "b"}})
    assert "-a" in settings_of(naming=naming | {key: {first: "a", second: "a"}}).names().resource_group
