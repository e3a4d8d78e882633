"""The components as a user's own program meets them."""

import inspect
import json
import shutil
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path

import pulumi
import pulumi_azure_native as azure_native
import pytest
from pulumi_azure_native import databricks, datafactory, managedidentity, network, operationalinsights, storage

from adfkit import platform as adf
from adfkit.errors import InputError
from adfkit.platform import running
from adfkit.platform.rest import RestResource
from adfkit.settings.names import refusal
from support.factories import REPOSITORY
from support.stacks import MockAzure, outside, run_program, settings_of

PUBLIC = {name: getattr(adf, name) for name in dir(adf)}
COMPONENTS = [name for name, each in PUBLIC.items() if inspect.isclass(each) and issubclass(each, pulumi.Resource)] + [
    "Context",
    "Stack",
    "delete_lock",
]
PATHS = {
    "StorageAccount": "Microsoft.Storage/storageAccounts/real{}",
    "BlobContainer": "Microsoft.Storage/storageAccounts/reallake/blobServices/default/containers/{}",
    "Subnet": "Microsoft.Network/virtualNetworks/real/subnets/{}",
    "UserAssignedIdentity": "Microsoft.ManagedIdentity/userAssignedIdentities/real{}",
    "Workspace": "Microsoft.OperationalInsights/workspaces/real{}",
}
LAKE = outside("Microsoft.Storage/storageAccounts/reallake")
PLACE = adf.PlaceSettings(workload="sales", environment="dev", region="uksouth")
CONTENT = adf.ContentSettings(path="adf")
NAMING = adf.NamingSettings(pattern="{kind}-{workload}-{environment}-uks-001")
PATTERNED = adf.PlaceSettings(workload="sales", environment="dev", region="uksouth", naming=NAMING)


class Azure(MockAzure):
    def new_resource(self, args):
        resource_id, outputs = super().new_resource(args)
        path = PATHS.get(args.typ.rpartition(":")[2])
        return outside(path.format(args.name)) if path and not args.resource_id else resource_id, outputs


def lake():
    return storage.StorageAccount("lake", resource_group_name="rg", kind="StorageV2", sku={"name": "Standard_LRS"})


def subnet():
    return network.Subnet("own", resource_group_name="rg", virtual_network_name="real")


def build(program):
    built = run_program(lambda: program(adf.Context.create(PLACE)), azure=Azure())
    assert "adfkit0" not in str([(each.name, each.inputs) for each in built])
    return built


@pytest.mark.parametrize("name", COMPONENTS)
def test_each_component_has_an_example_that_runs(name, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    example = textwrap.dedent(inspect.getdoc(PUBLIC[name]).partition("Example:\n")[2])
    assert name in example or name == "Stack"

    def program():
        names = PUBLIC | {"pulumi": pulumi, "azure_native": azure_native, "storage": storage, "Path": Path}
        if name == "Stack":
            names["run"] = lambda: adf.Stack(settings_of(), REPOSITORY)
        else:
            context = adf.Context.create(PLACE)
            names |= {"context": context, "factory": adf.Factory("sales", context), "account": lake()}
            names |= {"vault": adf.Vault("sales", context), "subnet": subnet()}
            names |= dict.fromkeys(["subscription_id", "group_id"], "33333333-3333-3333-3333-333333333333")
        exec(example, names)

    assert "adfkit0" not in str([each.inputs for each in run_program(program, azure=Azure())])


def test_importing_the_package_loads_no_slow_library():
    code = "import sys, adfkit.platform; print({'pydantic', 'pulumi', 'pulumi_azure_native'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_factorys_name_makes_what_takes_it_wait():
    def program(context):
        factory = adf.Factory("sales", context)
        properties = {"type": "AzureKeyVault", "base_url": adf.Vault("secrets", context).uri}
        datafactory.LinkedService("own", factory_name=factory.name, resource_group_name="rg", properties=properties)

    built = build(program)
    assert built.one("LinkedService").follows(built.one("FactoryConfiguration"))
    assert built.one("LinkedService").follows(built.one("RestResource", "secrets-configuration"))


@pytest.mark.parametrize("form", [lambda it: it, lambda it: it.id, lambda it: it.id.apply(str), lambda it: LAKE])
def test_a_grant_is_the_same_whichever_way_its_target_is_given(form):
    def granting(form):
        settings = adf.FactorySettings(managed_network=True)
        return build(lambda context: adf.Factory("sales", context, settings).grant("lake", form(lake()), level="write"))

    built, plain = granting(form), granting(lambda _: LAKE)
    assert built.one("RoleAssignment").inputs == plain.one("RoleAssignment").inputs
    assert built.one("RoleAssignment").name == plain.one("RoleAssignment").name
    assert [each.inputs["targetId"] for each in built.all("EndpointApproval")] == [LAKE, LAKE]


def test_two_containers_share_the_endpoints_of_their_account():
    def program(context):
        factory, account = adf.Factory("sales", context, adf.FactorySettings(managed_network=True)), lake()
        for name in ("raw", "curated"):
            factory.grant(name, storage.BlobContainer(name, resource_group_name="rg", account_name=account.name))

    built = build(program)
    assert sorted(each.inputs["scope"].rpartition("/")[2] for each in built.all("RoleAssignment")) == ["curated", "raw"]
    assert [each.inputs["targetId"] for each in built.all("EndpointApproval")] == [LAKE, LAKE]


def test_subnets_workspaces_and_identities_can_be_resources():
    def program(context):
        identity = managedidentity.UserAssignedIdentity("loader", resource_group_name="rg")
        logs = operationalinsights.Workspace("logs", resource_group_name="rg")
        identities = {"loader": adf.IdentitySettings(existing_id=identity)}
        settings = adf.FactorySettings(public_access=False, identities=identities)
        own = adf.Network("network", context, adf.NetworkSettings(endpoint_subnet_id=subnet().id))
        adf.Diagnostics(
            "logs", context, resource_id=adf.Factory("f", context, settings, network=own), workspace_id=logs
        )

    built = build(program)
    assert built.one("PrivateEndpoint").follows(built.one("Subnet"))
    assert built.one("VirtualNetworkLink").inputs["virtualNetwork"]["id"].endswith("/virtualNetworks/real")
    assert built.one("DiagnosticSetting").inputs["workspaceId"].endswith("/reallogs")
    (attached,) = built.one("FactoryConfiguration").inputs["body"]["identity"]["userAssignedIdentities"]
    assert attached.endswith("/realloader")


def test_a_private_vault_closes_after_an_endpoint_that_is_declared_later():
    def program(context):
        private = adf.VaultSettings(public_access=False)
        vault = adf.Vault("secrets", context, private, network=adf.Network("network", context))
        adf.Factory("sales", context, adf.FactorySettings(managed_network=True)).grant("secrets", vault)

    built = build(program)
    assert built.one("RestResource", "secrets-configuration").follows(built.one("EndpointApproval"))


def test_content_and_locks_wait_for_what_is_granted_after_the_stack():
    def program():
        factory = {
            "managedNetwork": True,
            "locks": ["factory"],
            "content": {"path": "adf"},
            "runtimes": {"ir-azure": {}},
        }
        stack = adf.Stack(settings_of(factory=factory), REPOSITORY)
        outputs = stack.outputs()
        stack.factory.grant("lake", lake().id)  # This runs Pulumi's event loop before the grant exists.
        return outputs

    built = run_program(program, azure=Azure())
    granted = [built.one("RoleAssignment", "lake"), built.one("EndpointApproval", "lake-dfs")]
    for last in (built.one("FactoryContent"), built.one("ManagementLockByScope")):
        assert all(last.follows(each) for each in granted)
    for owned in (built.one("FactoryContent").inputs["owned"], built.result["factories"]["main"]["owned"]):
        assert "lake-dfs" in " ".join(owned)


def test_a_publish_leaves_alone_the_programs_own_typed_objects():
    def program():
        stack = adf.Stack(settings_of(factory={"content": {"path": "adf"}, "runtimes": {"ir-azure": {}}}), REPOSITORY)
        for name, factory in (("LS_Own", stack.factory.name), ("LS_Elsewhere", "another-factory")):
            datafactory.LinkedService(
                name, linked_service_name=name, factory_name=factory, resource_group_name="rg", properties={}
            )
        return stack.outputs()

    built = run_program(program)
    for owned in (built.one("FactoryContent").inputs["owned"], built.result["factories"]["main"]["owned"]):
        assert "linkedService.LS_Own" in owned
        assert "linkedService.LS_Elsewhere" not in owned


def typed_service(factory, name, **options):
    return datafactory.LinkedService(
        "own", linked_service_name=name, factory_name=factory, resource_group_name="rg", properties={}, **options
    )


@pytest.fixture
def source(tmp_path, monkeypatch):
    """The folder `adf` of an empty project."""
    shutil.copytree(REPOSITORY / "roles", tmp_path / "roles")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "adf"


def source_that_needs(folder, service):
    reference = {"referenceName": service, "type": "LinkedServiceReference"}
    table = {"type": "AzureSqlTable", "linkedServiceName": reference, "typeProperties": {"table": "orders"}}
    (folder / "dataset").mkdir(parents=True)
    (folder / "dataset" / "Orders.json").write_text(json.dumps({"name": "Orders", "properties": table}))
    return folder.name


@pytest.mark.parametrize("form", [str, pulumi.Output.from_input], ids=["text", "output"])
def test_content_may_refer_to_what_the_program_declares_after_the_stack(source, form):
    def program():
        settings = settings_of(factory={"content": {"path": source_that_needs(source, "LS_Own"), "prune": True}})
        stack = adf.Stack(settings, source.parent)
        typed_service(stack.factory.name.apply(str), form("LS_Own"))

    built = run_program(program)
    assert built.one("FactoryContent").follows(built.one("LinkedService", "own"))
    assert "linkedService.LS_Own" in built.one("FactoryContent").inputs["owned"]


def test_a_typed_object_is_seen_inside_a_team_s_own_component(source):
    def program(context):
        inside = pulumi.ResourceOptions(parent=pulumi.ComponentResource("team:index:Product", "sales"))
        factory = adf.Factory("sales", context, opts=inside)
        adf.FactoryContent("content", adf.ContentSettings(path=source_that_needs(source, "LS_A")), factory_id=factory)
        typed_service(factory.name, "LS_Own", opts=inside)

    assert "linkedService.LS_Own" in build(program).one("FactoryContent").inputs["owned"]


@pytest.mark.parametrize("form", [None, str, pulumi.Output.from_input], ids=["factory", "id", "output"])
def test_prune_spares_typed_objects_wherever_they_are_declared(source, form):
    def program(context):
        factory_id = outside("Microsoft.DataFactory/factories/adf-shared")
        inside = pulumi.ResourceOptions(parent=pulumi.ComponentResource("team:index:Product", "sales"))
        place = {"factory_name": "adf-shared", "resource_group_name": "rg"}
        datafactory.Pipeline("early", pipeline_name="Early", **place)
        given = adf.FactorySettings(existing_id=factory_id)
        target = form(factory_id) if form else adf.Factory("sales", context, given)
        settings = adf.ContentSettings(path=source_that_needs(source, "LS_A"), prune=True)
        adf.FactoryContent("content", settings, factory_id=target, owned=["dataset.Theirs"])
        typed_service("adf-shared", "LS_Own", opts=inside)
        capture = {"policy": {}, "source_connections_info": [], "target_connections_info": []}
        datafactory.ChangeDataCapture("capture", change_data_capture_name="Capture", **capture, **place)

    owned = build(program).one("FactoryContent").inputs["owned"]
    assert set(owned) == {"pipeline.Early", "linkedService.LS_Own", "adfcdc.Capture", "dataset.Theirs"}


def test_only_a_rest_resource_that_creates_an_object_of_this_factory_is_owned(source):
    def program(context):
        factory = adf.Factory("sales", context)
        adf.FactoryContent("content", adf.ContentSettings(path=source_that_needs(source, "LS_Own")), factory_id=factory)
        for name, path in {"own": "linkedServices/LS_Own", "parameters": "globalParameters/default"}.items():
            RestResource(name, resource_id=pulumi.Output.concat(factory.id, "/", path), body={})
        RestResource("patch", resource_id=pulumi.Output.concat(factory.id, "/datasets/Orders"), body={}, initial=None)
        RestResource("other", resource_id=outside("Microsoft.DataFactory/factories/other/pipelines/P"), body={})

    built = build(program)
    assert built.one("FactoryContent").inputs["owned"] == ["linkedService.LS_Own"]
    assert built.one("FactoryContent").follows(built.one("RestResource", "own"))


def test_a_rest_resource_is_owned_at_the_earlier_api_version_too(source):
    def program(context):
        factory, path = adf.Factory("sales", context), source_that_needs(source, "LS_A")
        adf.FactoryContent("content", adf.ContentSettings(path=path, prune=True), factory_id=factory)
        own = pulumi.Output.concat(factory.id, "/pipelines/Own/")
        RestResource("own", resource_id=own, body={}, api_version="2017-09-01-preview")

    assert build(program).one("FactoryContent").inputs["owned"] == ["pipeline.Own"]


@pytest.mark.parametrize(
    "declare",
    [
        lambda late: RestResource("own", resource_id=late(outside("Microsoft.DataFactory/factories/a/b/c")), body={}),
        lambda late: datafactory.Pipeline("own", factory_name=late("a"), resource_group_name="rg", pipeline_name="c"),
    ],
)
def test_only_prune_refuses_an_object_whose_name_waits_for_the_publish(source, monkeypatch, declare):
    def program(prune, context):
        settings = adf.ContentSettings(path=path, prune=prune)
        content = adf.FactoryContent("content", settings, factory_id=adf.Factory("sales", context))
        declare(lambda text: content.id.apply(lambda _: text))

    path = source_that_needs(source, "LS_A")
    monkeypatch.setattr(running, "STALL_SECONDS", 0.5)
    assert build(partial(program, False)).all("FactoryContent")
    with pytest.raises(InputError, match="own: The program must wait here"):
        build(partial(program, True))


def test_an_inline_program_owns_its_early_objects_and_none_of_an_earlier_program(source):
    factory_id, kept = outside("Microsoft.DataFactory/factories/adf-shared"), []
    settings = adf.ContentSettings(path=source_that_needs(source, "LS_A"), prune=True)

    class Real(MockAzure):
        def new_resource(self, args):
            return f"{factory_id}/pipelines/{args.name}", super().new_resource(args)[1]

    def program(name):
        kept.append(datafactory.Pipeline(name, factory_name="adf-shared", resource_group_name="rg"))
        kept.append(datafactory.Pipeline.get("Read", f"{factory_id}/pipelines/Read"))
        adf.FactoryContent("content", settings, factory_id=factory_id)

    for name in ("First", "Second"):
        built = run_program(partial(program, name), azure=Real())
        assert built.one("FactoryContent").inputs["owned"] == [f"pipeline.{name}"]


def test_prune_refuses_a_typed_object_that_the_provider_names(source):
    def program(context):
        factory, path = adf.Factory("sales", context), source_that_needs(source, "LS_A")
        adf.FactoryContent("content", adf.ContentSettings(path=path, prune=True), factory_id=factory)
        typed_service(factory.name, None)

    with pytest.raises(InputError, match=r"would delete 'own'.*linked_service_name="):
        build(program)


def test_an_endpoint_in_the_content_has_a_mirror(source):
    folder = source / "managedVirtualNetwork" / "default" / "managedPrivateEndpoint"
    folder.mkdir(parents=True)
    properties = {"privateLinkResourceId": LAKE, "groupId": "dfs"}
    (folder / "lake.json").write_text(json.dumps({"name": "lake", "properties": properties}))

    def program(context):
        factory = adf.Factory("sales", context, adf.FactorySettings(managed_network=True))
        adf.FactoryContent("content", adf.ContentSettings(path="adf"), factory_id=factory)

    (mirror,) = [each for each in build(program) if each.kind == "ManagedPrivateEndpoint"]
    assert (mirror.inputs["managedPrivateEndpointName"], mirror.inputs["properties"]) == ("lake", properties)


@pytest.mark.parametrize("component", [adf.Factory, adf.Vault])
@pytest.mark.parametrize("key", ["", "財務", "x" * 80])
def test_a_key_gives_a_name_of_its_own_that_azure_takes_or_is_refused(component, key):
    def name(place, **given):
        return run_program(lambda: component("sales", adf.Context.create(place), **given)).result._id.split("/")[-1]

    assert refusal(component.__name__.lower(), name(PLACE, key=key)) == ""
    assert name(PLACE, key=key) != name(PLACE)
    with pytest.raises(InputError, match="Azure would refuse" if key.startswith("x") else f"'sales': the key {key!r}"):
        name(PATTERNED, key=key)


def test_an_unknown_factory_key_names_the_stack_s_keys():
    with pytest.raises(InputError, match=r"no factory with the key 'finance'\. Its keys are main"):
        run_program(lambda: adf.Stack(settings_of(), REPOSITORY).factories["finance"])


def test_a_databricks_workspace_can_be_granted():
    def program(context):
        workspace = databricks.Workspace("bricks", resource_group_name="rg", managed_resource_group_id="/managed")
        adf.Factory("sales", context, adf.FactorySettings(managed_network=True)).grant(
            "bricks", workspace, level="write"
        )

    class Bricks(Azure):
        def new_resource(self, args):
            found, outputs = super().new_resource(args)
            return outside("Microsoft.Databricks/workspaces/real") if args.name == "bricks" else found, outputs

    built = run_program(lambda: program(adf.Context.create(PLACE)), azure=Bricks())
    assert built.one("RoleAssignment").inputs["scope"].endswith("/Microsoft.Databricks/workspaces/real")
    assert built.one("EndpointApproval").inputs["request"]["groupId"] == "databricks_ui_api"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda c, f: f.grant("x", subnet()), r"grant\('x'\): target: Use the resource id of a storage account"),
        (lambda c, f: f.grant("x", 5), "target: "),
        (lambda c, f: f.grant("x", LAKE, level="admin"), "level: Use 'read' or 'write'"),
        (lambda c, f: f.grant("x", LAKE, identity="loader"), "'loader' is not among"),
        (lambda c, f: [f.grant(name, LAKE) for name in "ab"], "same target"),
        (lambda c, f: [f.grant("x", LAKE + end) for end in "ab"], "another is called 'sales-grant-x'"),
        (lambda c, f: f.grant("x", f.name), r"grant\('x'\): target: "),
        (lambda c, f: adf.Vault("v", c, adf.FactorySettings()), r"`settings` is FactorySettings. Pass VaultSettings"),
        (lambda c, f: adf.Vault("v", f), "`context` is Factory"),
        (lambda c, f: adf.SelfHostedRuntime("nodes", c), "`factory` is Context"),
        (lambda c, f: adf.AzureRuntime("a b", f), "runtime_name"),
        (lambda c, f: adf.FactorySettings(name=f.name), "name: Only an id can be a resource or an Output"),
        (lambda c, f: adf.RuntimeSettings(core_cont=8), "core_cont: Unknown argument.*core_count"),
        (lambda c, f: adf.SelfHostedSettings(nodes=9), "nodes: 9 is not accepted. Use 0 to 4"),
        (lambda c, f: adf.PlaceSettings(workload="a", region="uksouth"), "environment: This argument is required"),
        (lambda c, f: adf.Context.create(PLACE), "its own name="),
        (lambda c, f: adf.FactoryContent("c", adf.ContentSettings(path="nope"), factory_id=f), "no such folder"),
        (lambda c, f: adf.FactoryContent("c", CONTENT, factory_id=f.name), "factory_id: Pass a resource of the type"),
        (lambda c, f: adf.FactoryContent("c", CONTENT, factory_id=f, owned="pipeline.Load"), "Pass a list like"),
        (lambda c, f: adf.FactoryContent("c", CONTENT, factory_id=f, values=["a"]), "`values` is list"),
        (lambda c, f: adf.FactoryContent("c", CONTENT, factory_id=f, opts={}), "`opts` is dict"),
        (lambda c, f: adf.Vault("v", c).secret("key", "api_key", "x"), "refuses the secret_name 'api_key'"),
        (lambda c, f: adf.Vault("v", c).secret("key", "key", None), "`value` is NoneType"),
        (lambda c, f: [adf.VaultLink(n, f, adf.Vault(n, c, key=n)) for n in "ab"], "LS_KeyVault already"),
        (lambda c, f: adf.delete_lock("lock", scope=f, after=f), "`after` is Factory. Pass a list"),
        (lambda c, f: adf.Roles("r", c, [], {"Data Factory Contributer": []}, factory_ids={}), "Did you mean"),
        (lambda c, f: adf.Roles("r", c, [], {"Data Factory Reader": "abc"}, factory_ids={}), "is str. Pass a list"),
        (lambda c, f: adf.Roles("r", c, [], {"Data Factory Reader": [f.id]}, factory_ids={}), "is an Output"),
        (lambda c, f: adf.Roles("r", c, ["Data Factory Reader"], {}, factory_ids={}), "is str. Pass what load_roles"),
        (lambda c, f: adf.Diagnostics("d", c, resource_id=LAKE, workspace_id=adf.Workspace("w", c)), "or a vault"),
        (lambda c, f: adf.Stack(settings_of(), "."), r"`project` is str. Pass Path"),
        (lambda c, f: adf.Factory("", c, key="other"), "`name` is empty"),
        (lambda c, f: adf.Factory("second", c), "'sales' creates adf-sales-dev.* already. Pass another key="),
        (lambda c, f: [adf.Vault(name, c) for name in "ab"], "'a' creates kv-.* already"),
        (lambda c, f: [adf.AzureRuntime(name, f, runtime_name="ir-a") for name in "ab"], "ir-a already"),
        (lambda c, f: adf.Network("n", c).connect("lake", LAKE, "blob"), "no DNS zone for the group 'blob'"),
        (lambda c, f: adf.VaultLink("v", f, type("Vault", (), {})()), "`vault` is not adfkit's Vault"),
        (lambda c, f: adf.Vault("v", adf.Context.create(PATTERNED, "named"), key="finance"), "refuse the vault name"),
        (
            lambda c, f: adf.Vault("v", c, opts=pulumi.ResourceOptions(provider=azure_native.Provider("other"))),
            "Context.create",
        ),
    ],
)
def test_a_wrong_argument_is_named_without_a_traceback(mistake, message):
    with pytest.raises(InputError, match=message) as caught:
        build(lambda context: mistake(context, adf.Factory("sales", context)))
    assert isinstance(caught.value, pulumi.RunError)


def test_diagnostics_of_a_vault_need_no_kind():
    def program(context):
        vault = adf.Vault("secrets", context)
        adf.Diagnostics("logs", context, resource_id=vault, workspace_id=adf.Workspace("logs", context))

    assert [each["category"] for each in build(program).one("DiagnosticSetting").inputs["logs"]] == ["AuditEvent"]


def test_roles_load_from_a_folder_that_is_given_as_text():
    assert adf.load_roles(str(REPOSITORY / "roles")) == adf.load_roles(REPOSITORY / "roles") != []


def test_an_oidc_token_stays_out_of_the_steps_inputs(monkeypatch):
    monkeypatch.setenv("ARM_OIDC_TOKEN", "planted-token")

    def program():
        provider = azure_native.Provider("own", use_oidc=True, oidc_token="planted-token", environment="usgovernment")
        adf.Factory("sales", adf.Context.create(PLACE, opts=pulumi.ResourceOptions(provider=provider)))

    connection = run_program(program).one("FactoryConfiguration").inputs["connection"]
    assert (connection["useOidc"], connection["environment"]) == ("true", "usgovernment")
    assert "planted" not in str(connection)


@pytest.mark.parametrize("name", ["lake", "hub"])
def test_the_manual_shows_each_example_as_it_is(name):
    code = (REPOSITORY / "examples" / name / "__main__.py").read_text(encoding="utf-8").split("\n\n", 1)[1]
    assert code in (REPOSITORY / "docs" / "components.md").read_text(encoding="utf-8")
