"""The programs under examples/, through the real engine."""

import json
import shutil

import pytest
import yaml

from support.factories import REPOSITORY, pipeline, write_factory
from support.sandbox import open_project

pytestmark = [pytest.mark.engine, pytest.mark.extended]

ENDPOINTS = "Microsoft.DataFactory/factories/managedVirtualNetworks/managedPrivateEndpoints"


def example(name, tmp_path):
    return open_project(shutil.copytree(REPOSITORY / "examples" / name, tmp_path / name), copy=False)


def edit(project, old, new):
    program = project.root / "__main__.py"
    assert old in program.read_text()
    program.write_text(program.read_text().replace(old, new))


def needs_runtime(project, name):
    file = project.root / "adf" / "linkedService" / "LS_Lake.json"
    document = json.loads(file.read_text())
    document["properties"]["connectVia"] = {"referenceName": name, "type": "IntegrationRuntimeReference"}
    file.write_text(json.dumps(document))


def test_a_stack_with_its_own_lake_and_database(tmp_path, check_against_azure):
    with example("lake", tmp_path) as project:
        server, pack = project.server, shutil.copytree(REPOSITORY / "policies", project.root / "policies")
        second = 'sql.Database("hr", server_name=server.name, **place).id'
        edit(project, "execute=True)\n", f'execute=True)\nstack.factory.grant("hr", {second})\n')
        preview = project.pulumi("preview", "-s", "dev", "--policy-pack", pack).stdout
        planned = {name for _, name in project.changes("dev")}
        update = project.up("dev", "--policy-pack", pack).stdout
        for rule in ("identity-lacks-access", "private-target-unreachable"):
            assert rule not in preview + update

        state = project.pulumi("stack", "export", "-s", "dev").stdout
        made = {each["urn"].split("::", 3)[3] for each in json.loads(state)["deployment"]["resources"]}
        assert {name for name in made if not name.startswith("default")} == planned
        assert "adfkit0" not in state

        outputs, endpoints = project.outputs("dev"), server.resources(ENDPOINTS)
        assert sorted(each["properties"]["groupId"] for each in endpoints) == ["blob", "dfs", "sqlServer", "vault"]
        assert {each["properties"]["connectionState"]["status"] for each in endpoints} == {"Approved"}
        owned = " ".join(outputs["factories"]["main"]["owned"])
        assert all(each["name"] in owned for each in endpoints)
        assert sorted(each.rpartition("/")[2] for each in outputs["sql"]["main"]) == ["hr", "sales"]
        writes = [each.path for each in server.requests if each.method == "PUT"]
        last_grant = max(n for n, path in enumerate(writes) if "/storageAccounts/stsaleslake/" in path)
        assert last_grant < next(n for n, path in enumerate(writes) if path.endswith("/LS_Lake"))

        assert project.changes("dev") == []
        project.adfkit("publish", "--stack", "dev", "--yes")
        assert len(server.resources(ENDPOINTS)) == 4

        needs_runtime(project, "ir-late")
        late = 'from adfkit.platform import AzureRuntime\nAzureRuntime("ir-late", stack.factory)\n'
        edit(project, "place = ", late + "place = ")
        project.up("dev")
        assert "ir-late" in str(server.resources("Microsoft.DataFactory/factories/linkedservices"))

        edit(project, 'stack.factory.grant("lake", lake, level="write")', "")
        refused = project.up("dev", check=False)
        assert "Put it back in the program" in refused.stdout
        assert "Traceback" not in refused.stdout
        assert len(server.resources(ENDPOINTS)) == 4
        check_against_azure(project)


def test_a_reference_that_the_program_never_declares_stops_an_update_before_any_write(tmp_path):
    with example("lake", tmp_path) as project:
        shutil.copy(REPOSITORY / "__main__.py", project.root)
        needs_runtime(project, "ir-late")
        refused = project.up("dev", check=False).stdout
        assert "reference-missing" in refused
        assert "Traceback" not in refused
        assert [each.path for each in project.server.requests if each.method != "GET"] == []


def test_a_hub_with_two_spokes_in_their_own_subscriptions(tmp_path, check_against_azure):
    with example("hub", tmp_path) as project:
        server = project.server
        accounts = yaml.safe_load((project.root / "Pulumi.dev.yaml").read_text())["config"]["hub:accounts"]
        server.members = {each["subscription"]: {each["client"]} for each in accounts.values()}
        edit(project, "use_oidc=True", 'client_secret="planted-secret"')
        project.pulumi("up", "--yes", "-s", "dev")

        factories = {each["name"].split("-")[1]: each for each in server.resources("Microsoft.DataFactory/factories")}
        assert {key: each["id"].split("/")[2] for key, each in factories.items()} == {
            key: each["subscription"] for key, each in accounts.items()
        }
        assert {each.path.split("/")[2] for each in server.requests if "/subscriptions/" in each.path} == {
            *server.members
        }
        assert [each.path for each in server.requests if each.status == 403] == []
        status = server.call("POST", f"{factories['hub']['id']}/integrationRuntimes/ir-nodes/getStatus")
        assert len(status["properties"]["typeProperties"]["links"]) == 2
        assert "planted-secret" not in project.pulumi("stack", "export", "-s", "dev").stdout
        assert project.changes("dev") == []

        edit(project, 'client_secret="planted-secret"', 'oidc_token="planted-token"')
        refused = project.pulumi("preview", "-s", "dev", check=False).stdout
        assert "oidc_token_file_path" in refused
        assert "Traceback" not in refused
        project.pulumi("destroy", "--yes", "--skip-preview", "-s", "dev")
        assert server.resources("Microsoft.DataFactory/factories") == []
        check_against_azure(project)


def test_a_provider_that_is_configured_from_an_unknown_output_is_refused(tmp_path):
    with example("hub", tmp_path) as project:
        group = 'azure_native.resources.ResourceGroup("first", location="uksouth")'
        edit(project, 'account["subscription"]', f'{group}.id.apply(lambda id: id.split("/")[2])')
        assert "is configured from an Output" in project.pulumi("preview", "-s", "dev", check=False).stdout


OWN_VAULT = """
from pulumi_azure_native import resources
from adfkit import platform as adf

context = adf.Context.create(adf.PlaceSettings(workload="sales", environment="dev", region="uksouth"))
properties = {"tenantId": context.tenant_id, "sku": {"family": "A", "name": "standard"}}
properties["enableRbacAuthorization"] = True
own = resources.Resource("own", api_version="2026-02-01", resource_provider_namespace="Microsoft.KeyVault",
    parent_resource_path="", resource_type="vaults", properties=properties, **context.placement)
factory = adf.Factory("sales", context, adf.FactorySettings(managed_network=True))
adf.VaultLink("sales", factory, adf.Vault("given", context, adf.VaultSettings(existing_id=own.id)))
"""


def test_a_first_preview_takes_a_vault_that_the_program_has_yet_to_create(tmp_path):
    with example("hub", tmp_path) as project:
        (project.root / "__main__.py").write_text(OWN_VAULT)
        project.pulumi("up", "--yes", "-s", "dev")
        (vault,) = project.server.resources("Microsoft.KeyVault/vaults")
        (service,) = project.server.resources("Microsoft.DataFactory/factories/linkedservices")
        assert service["properties"]["typeProperties"]["baseUrl"] == f"https://{vault['name']}.vault.azure.net/"


EARLY_COMPONENT = """
team = pulumi.ResourceOptions(parent=pulumi.ComponentResource("team:index:Product", "sales"))
stack = run()
datafactory.Pipeline("own", pipeline_name="Own", description="Ours", factory_name=stack.factory.name, opts=team,
    resource_group_name=stack.context.resource_group)
"""


def test_prune_spares_an_object_in_a_component_that_precedes_the_stack(tmp_path):
    with example("lake", tmp_path) as project:
        edit(project, "import sql", "import datafactory, sql")
        edit(project, "stack = run()\n", EARLY_COMPONENT)
        project.up("dev")
        project.up("dev", "--refresh")
        assert "Own" in [each["name"] for each in project.server.resources("Microsoft.DataFactory/factories/pipelines")]
        assert "pipeline.Own" in project.outputs("dev")["factories"]["main"]["owned"]


def test_a_preview_names_a_changed_secret_without_showing_it(tmp_path):
    with example("components", tmp_path) as project:
        edit(project, "adf.VaultLink(", 'vault.secret("key", "key", "planted-old")\nadf.VaultLink(')
        project.up("dev")
        edit(project, "planted-old", "planted-new")
        shown = project.pulumi("preview", "--json", "-s", "dev").stdout
        (step,) = [each for each in json.loads(shown)["steps"] if each["op"] == "update"]
        assert list(step["detailedDiff"]) == ["body.properties.value"] and "planted" not in shown
        project.up("dev")
        assert "planted-new" in project.pulumi("stack", "export", "-s", "dev", "--show-secrets").stdout
        assert project.changes("dev") == []


NAMED_PARTS = """
network = adf.ManagedNetwork("first", factory)
runtime = adf.SsisRuntime("first", factory, runtime_name="ir-ssis")
service = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg/providers/Microsoft.Network"
network.connect(adf.ManagedEndpointSettings(
    target_id=f"{service}/privateLinkServices/erp", fqdns=["old.example.com"], approve=False))
adf.VaultLink("""
FAILS_LATE = "pulumi.Output.all(runtime.id).apply(lambda _: 1 / 0)\n"


def test_a_renamed_component_keeps_what_it_has_in_azure(tmp_path):
    def deleted():
        found = [each.path.rpartition("/")[2] for each in project.server.requests if each.method == "DELETE"]
        project.server.requests.clear()
        return found

    with example("components", tmp_path) as project:
        edit(project, "adf.VaultLink(", NAMED_PARTS)
        project.up("dev")
        edit(project, '"first"', '"second"')
        project.up("dev")
        assert deleted() == []

        # An update that fails leaves both names in the state.
        edit(project, '"second"', '"third"')
        edit(project, "pulumi.export(", FAILS_LATE + "pulumi.export(")
        assert project.up("dev", check=False).returncode
        assert "SsisIntegrationRuntime::third" in project.pulumi("stack", "export", "-s", "dev").stdout
        edit(project, FAILS_LATE, "")
        project.up("dev")
        assert deleted() == []

        project.up("dev", "--replace", "**:SsisIntegrationRuntime::third")
        assert deleted() == []

        edit(project, "old.example.com", "new.example.com")
        project.up("dev")
        (endpoint,) = deleted()
        assert "new.example.com" in str(project.server.resources(ENDPOINTS))
        project.pulumi("destroy", "--yes", "--skip-preview", "-s", "dev")
        assert endpoint in deleted()


LATER_TAG = """
def add_owner(args):
    if args.type_.startswith("azure-native:") and "tags" in args.props:
        tags = {**args.props["tags"], "owner": "data"}
        return pulumi.ResourceTransformResult({**args.props, "tags": tags}, args.opts)

pulumi.runtime.register_resource_transform(add_owner)
"""


def test_components_alone_under_a_company_s_pack(tmp_path, check_against_azure):
    with example("components", tmp_path) as project:
        server, pack = project.server, ("--policy-pack", "company-pack")

        def live():
            kinds = ("Microsoft.DataFactory/factories", "Microsoft.KeyVault/vaults")
            return [each for kind in kinds for each in server.resources(kind)]

        def tags(name):
            return [each["tags"].get(name) for each in live()]

        project.up("dev", *pack)
        assert tags("costCentre") == ["4711", "4711"]

        edit(project, "pulumi.runtime.register_stack_transformation(add_cost_centre)", LATER_TAG)
        project.up("dev", *pack)
        assert (tags("costCentre"), tags("owner")) == ([None, None], ["data", "data"])
        assert project.changes("dev") == []

        before = live()
        edit(project, "public_access=False", "public_access=True, private_endpoint=True")
        edit(project, ', allowed_addresses=["203.0.113.7"]', "")
        preview = project.pulumi("preview", "-s", "dev", *pack, check=False)
        assert preview.returncode
        assert "A factory must not be public." in preview.stdout
        assert "A vault must have a firewall." in preview.stdout
        update = project.up("dev", *pack, "--continue-on-error", check=False)
        assert update.returncode
        assert "[mandatory]" in update.stdout
        assert live() == before
        check_against_azure(project)


ROLES = """from pathlib import Path
adf.Roles("roles", context, adf.load_roles(Path("roles"), {}), {}, factory_ids={"main": factory})
"""
LATER_POLICIES = """
def no_endpoints(args, report):
    if args.resource_type == "azure-native:datafactory:ManagedPrivateEndpoint":
        report(f"No endpoint to a {args.props['properties']['groupId']}.")

def no_roles(args, report):
    if args.resource_type == "azure-native:authorization:RoleDefinition":
        report(f"No role with {len(args.props['permissions'])} block of permissions.")

PolicyPack("later", [ResourceValidationPolicy(f.__name__, "Later.", f) for f in (no_endpoints, no_roles)],
    EnforcementLevel.MANDATORY)
"""


def test_a_policy_that_is_newer_than_the_resources(tmp_path):
    with example("components", tmp_path) as project:
        pack, private = ("--policy-pack", "company-pack"), "public_access=False"
        shutil.copytree(REPOSITORY / "roles", project.root / "roles")
        edit(project, "pulumi.export(", ROLES + "pulumi.export(")
        edit(project, private, "public_access=True")
        project.up("dev")
        edit(project, "public_access=True", private)
        project.up("dev")
        project.pulumi("refresh", "--yes", "--skip-preview", "-s", "dev")
        project.pulumi("preview", "-s", "dev", *pack)

        file = project.root / "company-pack" / "__main__.py"
        file.write_text(file.read_text().partition("\n")[0] + LATER_POLICIES)
        refused = project.pulumi("preview", "-s", "dev", *pack, check=False).stdout
        assert "No endpoint to a vault." in refused
        assert "No role with 1 block" in refused


SHARED_FACTORY = """
import pulumi
from pulumi_azure_native import datafactory, resources

group = resources.ResourceGroup("group", resource_group_name="rg-own", location="uksouth")
factory = datafactory.Factory("factory", factory_name="adf-own", resource_group_name=group.name, location="uksouth")
place = {"factory_name": factory.name, "resource_group_name": group.name, "description": "Ours"}
team = pulumi.ResourceOptions(parent=pulumi.ComponentResource("team:index:Product", "sales"))
own = [datafactory.Pipeline("early", pipeline_name="Early", **place)]

from adfkit import platform as adf
from adfkit.platform.rest import RestResource

own.append(datafactory.Pipeline("inside", pipeline_name="Inside", opts=team, **place))
body = {"properties": {"activities": []}}
own.append(RestResource("rest", resource_id=factory.id.apply(lambda id: f"{id}/pipelines/Rest"), body=body))
settings, last = adf.ContentSettings(path="own", prune=True), pulumi.ResourceOptions(depends_on=own)
adf.FactoryContent("content", settings, factory_id=factory.id, opts=last)
"""


def test_prune_spares_what_precedes_the_import_and_a_rest_resource(tmp_path):
    with example("components", tmp_path) as project:
        (project.root / "__main__.py").write_text(SHARED_FACTORY)
        write_factory(project.root / "own", {"pipeline.Source": pipeline()})
        project.pulumi("up", "--yes", "-s", "dev")
        live = project.server.resources("Microsoft.DataFactory/factories/pipelines")
        assert sorted(each["name"] for each in live) == ["Early", "Inside", "Rest", "Source"]
        assert project.changes("dev") == []
