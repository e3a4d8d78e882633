"""Self-hosted runtimes: the components under mocks, and their steps against the sandbox's server."""

from itertools import pairwise

import pytest

from adfkit.errors import AdfkitError, InputError
from adfkit.platform import Factory, FactorySettings
from adfkit.platform.runtime_link import LinkedRuntime
from adfkit.platform.runtime_steps import JobLimit, Link, NodeInstall, NodeSlot, Password, Unlink
from adfkit.platform.self_hosted import SelfHostedRuntime
from adfkit.platform.support import patience
from adfkit.settings.names import guid
from adfkit.settings.self_hosted import SelfHostedSettings, runtime_properties, sharing_problems
from adfkit.settings.validation import validate
from support.components import PASSWORD, factory_in, make_context, run_alone

COMMAND = "NodeInstall"


SUBNET = f"{make_context().names.group_id}/providers/Microsoft.Network/virtualNetworks/hub/subnets/nodes"


def existing_factory(context):
    return Factory("sales", context, FactorySettings(existing_id=factory_in(context)))


def runtime(region="uksouth", subnet_id=SUBNET, **settings):
    context = make_context(region=region)
    settings = validate(SelfHostedSettings, settings | ({"subnetId": subnet_id} if subnet_id else {}))
    return run_alone(lambda: SelfHostedRuntime("ir", existing_factory(context), settings, runtime_name="OnPrem"))


@pytest.fixture(scope="module")
def four():
    return runtime(nodes=4, concurrentJobs=8)


def test_nodes_take_the_zones_in_turn(four):
    assert [each.inputs["zones"] for each in four.all("VirtualMachine")] == [["1"], ["2"], ["3"], ["1"]]
    assert not four.all("AvailabilitySet")


@pytest.mark.parametrize("settings", [{"region": "ukwest"}, {"zones": []}])
def test_without_zones_nodes_share_an_availability_set(settings):
    made = runtime(nodes=2, **settings)

    assert made.one("AvailabilitySet").inputs["sku"] == {"name": "Aligned"}
    assert list(made.one("AvailabilitySet").request.ignoreChanges) == ["virtualMachines"]
    assert [(each.inputs.get("zones"), each.inputs["availabilitySet"]) for each in made.all("VirtualMachine")] == [
        (None, {"id": "ir-id"})
    ] * 2


def test_each_node_has_a_name_of_its_own_that_windows_accepts(four):
    names = [each.inputs["osProfile"]["computerName"] for each in four.all("VirtualMachine")]

    assert [name.partition("-")[0] for name in names] == ["node1", "node2", "node3", "node4"]
    assert max(map(len, names)) <= 15
    assert [each.inputs["body"]["properties"]["parameters"][0]["value"] for each in four.all(COMMAND)] == names
    assert [each.inputs["path"].rpartition("/")[2] for each in four.all("NodeSlot")] == names


def test_nodes_join_one_after_another_and_a_failed_script_fails_the_update(four):
    commands, limits = four.all(COMMAND), four.all("JobLimit")

    assert commands[0].follows(four.one("IntegrationRuntime"))
    assert all(later.follows(earlier) for earlier, later in pairwise(commands))
    assert all(
        limit.follows(command) and limit.inputs["limit"] == 8 for limit, command in zip(limits, commands, strict=True)
    )
    for properties in (each.inputs["body"]["properties"] for each in commands):
        assert (properties["treatFailureAsDeploymentFailure"], properties["asyncExecution"]) == (True, False)


def test_the_image_is_not_from_the_deprecated_offer(four):
    image = four.one("VirtualMachine", "node1").inputs["storageProfile"]["imageReference"]

    assert (image["offer"], image["sku"]) == ("windowsserver2022", "2022-datacenter-azure-edition")


def test_nothing_but_the_nodes_own_port_is_open(four):
    rules = sorted(four.one("NetworkSecurityGroup").inputs["securityRules"], key=lambda rule: rule["priority"])

    assert [(rule["access"], rule["sourceAddressPrefix"], rule["destinationPortRange"]) for rule in rules] == [
        ("Allow", "VirtualNetwork", "8060"),
        ("Deny", "*", "*"),
    ]
    for interface in four.all("NetworkInterface"):
        assert interface.inputs["networkSecurityGroup"] == {"id": "ir-id"}
        assert "publicIPAddress" not in interface.inputs["ipConfigurations"][0]


def test_the_password_travels_as_a_secret_and_the_key_is_no_output(four):
    assert four.one("VirtualMachine", "node1").inputs["osProfile"]["adminPassword"] == PASSWORD
    assert list(four.one("Password", "node1").request.additionalSecretOutputs) == ["password"]
    assert four.result.auth_key is None


def test_a_runtime_without_machines_only_fetches_its_key():
    made = runtime(subnet_id=None)

    assert {each.kind for each in made if each.request.custom and each.name.startswith("ir")} == {
        "IntegrationRuntime",
        "RuntimeKey",
    }
    assert made.one("RuntimeKey").inputs["runtimeId"].endswith("/integrationRuntimes/OnPrem")
    assert made.result.auth_key is not None


def test_nodes_need_a_subnet():
    with pytest.raises(InputError, match="need a subnet"):
        runtime(subnet_id=None, nodes=1)


def test_a_link_follows_a_grant_on_the_shared_runtime_alone():
    context = make_context()
    source = f"{factory_in(context, 'adf-hub')}/integrationRuntimes/OnPrem"
    settings = SelfHostedSettings(shared_from=source)
    made = run_alone(lambda: LinkedRuntime("link", existing_factory(context), settings, runtime_name="Shared"))

    access = made.one("RoleAssignment")
    assert (access.inputs["scope"], access.inputs["principalId"], access.inputs["principalType"]) == (
        source,
        guid("sales-principal"),
        "ServicePrincipal",
    )
    assert made.one("RuntimeLink").follows(access)
    assert made.one("RuntimeLink").follows(made.one("RuntimeUnlink"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": 5}, "nodes: 5 is not accepted. Use 0 to 4."),
        ({"nodes": 1, "zones": [4]}, "zones[0]"),
        ({"concurrentJobs": 8}, "concurrentJobs: This applies to VMs"),
        ({"nodes": 1, "sharedFrom": "hub.OnPrem"}, "Remove nodes or sharedFrom"),
        ({"sharedFrom": "OnPrem"}, "FACTORY.RUNTIME"),
    ],
)
def test_wrong_settings_are_explained(settings, message):
    with pytest.raises(InputError) as raised:
        validate(SelfHostedSettings, settings)

    assert message in str(raised.value)


def test_sharing_that_azure_would_refuse_is_found_offline():
    def shared(source):
        return SelfHostedSettings(shared_from=source)

    found = sharing_problems(
        {
            "hub": {"OnPrem": SelfHostedSettings(nodes=1), "Own": shared("hub.OnPrem")},
            "a": {"Good": shared("hub.OnPrem"), "Twice": shared("hub.OnPrem"), "Typo": shared("hub.OnPerm")},
            "b": {"Chained": shared("a.Good")},
        }
    )

    expected = {"Own": "with itself", "Twice": "Good already links", "Typo": "'hub.OnPrem'", "Chained": "itself a link"}
    found = {name: text for (_, name), text in found}
    assert found.keys() == expected.keys()
    assert all(expected[name] in text for name, text in found.items())


@pytest.fixture
def source(server, factory_id, monkeypatch):
    monkeypatch.setattr(patience, "PAUSE_SECONDS", 0)
    server.put(runtime_id := f"{factory_id}/integrationRuntimes/OnPrem", {"properties": {"type": "SelfHosted"}})
    return runtime_id


def test_a_password_is_random_and_outlives_an_update(server):
    first, second = (Password().create({}).outs for _ in range(2))

    assert first["password"] != second["password"]
    assert (
        Password().update("id", first, {"connection": {"environment": "public"}}).outs["password"] == first["password"]
    )


def test_a_slot_frees_its_node_for_a_new_machine_and_when_it_is_removed(server, source):
    inputs = {"path": f"{source}/nodes/one", "machine": "first"}
    state = NodeSlot().create(inputs).outs
    server.register_node(source, "one")
    server.register_node(source, "two")

    state = NodeSlot().update("id", state, inputs | {"machine": "second"}).outs
    assert server.get(inputs["path"]) is None

    server.register_node(source, "one")
    NodeSlot().delete("id", state)
    NodeSlot().delete("id", state)
    assert server.get(inputs["path"]) is None
    assert server.get(f"{source}/nodes/two")


@pytest.fixture
def install(server, source, four):
    """The first node's install, for a machine and a runtime that exist."""
    machine = f"{source.partition('/providers')[0]}/providers/Microsoft.Compute/virtualMachines/vm"
    server.put(machine, {"location": "uksouth"})
    body = four.one(COMMAND, "node1").inputs["body"]
    return {"resourceId": f"{machine}/runCommands/install-node", "body": body, "runtimeId": source, "machine": "first"}


def test_an_install_uses_the_current_key_and_keeps_it_out_of_the_state(server, source, install):
    state = NodeInstall().create(install).outs
    server.call("POST", f"{source}/regenerateAuthKey", {"keyName": "authKey1"})
    state = NodeInstall().update("id", state, install | {"machine": "second"}).outs

    assert server.get(f"{source}/nodes/{install['body']['properties']['parameters'][0]['value']}")
    assert "IR@" not in repr({**state, "body": None})
    assert state["body"] == install["body"]


def test_a_failed_install_is_really_run_again(server, install):
    server.inject(400, method="PUT", path="runCommands", code="VMExtensionProvisioningError", after=True)
    with pytest.raises(AdfkitError, match=r"tries again.*VMExtensionProvisioningError"):
        NodeInstall().create(install)

    server.requests.clear()
    NodeInstall().create(install)
    assert [each.method for each in server.requests if "runCommands" in each.path] == ["GET", "DELETE", "PUT"]


def test_a_job_limit_is_set_and_a_refresh_sees_it_drift(server, source):
    node = f"{source}/nodes/one"
    server.register_node(source, "one")
    state = JobLimit().create({"path": node, "limit": 8.0}).outs
    assert server.get(node)["concurrentJobsLimit"] == 8

    server.call("PATCH", node, {"concurrentJobsLimit": 2})
    assert JobLimit().diff("id", JobLimit().read("id", state).outs, {"path": node, "limit": 8.0}).changes
    with pytest.raises(AdfkitError, match="can run 56 jobs, not 99"):
        JobLimit().create({"path": node, "limit": 99})
    with pytest.raises(AdfkitError, match="is not registered"):
        JobLimit().create({"path": f"{source}/nodes/two", "limit": 8})


@pytest.fixture
def link(server, source):
    """Gives the inputs of a link from another factory, whose identity holds a role on the source."""
    consumer = server.create_factory("adf-consumer")
    server.put(consumer, {"location": "uksouth", "identity": {"type": "SystemAssigned"}})
    role = "/providers/Microsoft.Authorization/roleDefinitions/b24988ac-6180-42a0-ab88-20f7382dd24c"
    principal = {"principalId": server.get(consumer)["identity"]["principalId"], "principalType": "ServicePrincipal"}
    assignment = f"{source}/providers/Microsoft.Authorization/roleAssignments/11111111-1111-4111-8111-111111111111"
    server.put(assignment, {"properties": principal | {"roleDefinitionId": role}})
    body = {"properties": runtime_properties(SelfHostedSettings(), source)}
    return lambda name="Shared": {
        "resourceId": f"{consumer}/integrationRuntimes/{name}",
        "sourceId": source,
        "body": body,
    }


def links(server, source):
    return [
        each["name"] for each in server.call("POST", f"{source}/getStatus")["properties"]["typeProperties"]["links"]
    ]


def test_linking_a_runtime_that_has_no_node_says_what_to_do(link):
    with pytest.raises(AdfkitError, match="until it has a node"):
        Link().create(link())


def test_linking_waits_for_the_role_to_spread(server, source, link):
    server.register_node(source, "one")
    refusal = server.inject(400, method="PUT", times=3, code="UnauthorizedIntegrationRuntimeAccess")

    Link().create(link())

    assert (refusal.hits, links(server, source)) == (3, ["Shared"])


def test_a_link_never_overwrites_another_runtime(server, source, link):
    server.register_node(source, "one")
    server.put(link()["resourceId"], {"properties": {"type": "SelfHosted", "description": "Theirs"}})

    with pytest.raises(AdfkitError, match="is not a link"):
        Link().create(link())
    assert server.get(link()["resourceId"])["properties"]["description"] == "Theirs"


def test_renaming_a_link_keeps_the_new_one_and_removing_it_frees_the_source(server, source, link):
    server.register_node(source, "one")
    old, new = Link().create(link()).outs, Link().create(link("Renamed")).outs

    Link().delete("id", old)
    assert links(server, source) == ["Renamed"]

    Link().delete("id", new)
    assert (links(server, source), Link().read("id", new).id) == ([], "")


def test_a_link_that_went_with_its_factory_is_removed_at_the_source(server, source, link):
    server.register_node(source, "one")
    Link().create(link())

    Unlink().delete("id", {"path": source, "factoryName": "adf-other"})
    assert links(server, source) == ["Shared"]

    Unlink().delete("id", {"path": source, "factoryName": "ADF-Consumer"})
    assert links(server, source) == []
