"""A company's estate: where endpoints go, what nodes run, and when their keys and their script change."""

import hashlib
import re
from importlib.resources import files

import pytest

from adfkit.errors import InputError
from adfkit.platform import runtime_steps, self_hosted
from adfkit.sandbox.provider.sdk import input_problems
from support.stacks import MockAzure, build, outside, settings_of

GALLERY = outside("Microsoft.Compute/galleries/company/images/windows")
MANAGED = outside("Microsoft.Compute/images/windows")
SUBNET = outside("Microsoft.Network/virtualNetworks/hub/subnets/endpoints")
ADDRESSES = {"dataFactory": "10.60.0.132", "portal": "10.60.0.133", "vault": "10.60.0.254"}
SCRIPT = (files("adfkit.platform") / "scripts" / "install-node.ps1").read_text("utf-8")


def private(**network):
    return build(factory={"publicAccess": False}, network=network)


def hosted(**runtime):
    return build(factory={"selfHostedRuntimes": {"ir-a": runtime}})


def refused(**settings):
    with pytest.raises(InputError) as raised:
        settings_of(**settings)
    return str(raised.value)


def test_endpoints_take_their_group_and_addresses_and_the_rest_stays():
    built = private(portalEndpoint=True, endpointResourceGroup="rg-endpoints", endpointAddresses={"main": ADDRESSES})
    endpoints = built.all("PrivateEndpoint")

    fixed = [each for endpoint in endpoints for each in endpoint.inputs["ipConfigurations"]]
    assert sorted((each["groupId"], each["memberName"], each["privateIPAddress"]) for each in fixed) == [
        ("dataFactory", "dataFactory", "10.60.0.132"),
        ("portal", "portal", "10.60.0.133"),
        ("vault", "default", "10.60.0.254"),
    ]
    moved = {each.kind for each in built if each.inputs.get("resourceGroupName") == "rg-endpoints"}
    assert moved == {"PrivateEndpoint", "PrivateDnsZoneGroup"}
    for each in endpoints:
        assert input_problems(each.type, each.inputs) == []
        assert each.follows(built.check(f"EndpointPlace {each.name}"))


@pytest.mark.parametrize(
    ("addresses", "message"),
    [
        ({"main": {"vault": "10.60.0.20"}}, "outside the endpoints' subnet, 10.60.0.128/25. Use 10.60.0.132 to"),
        *(({"main": {"vault": f"10.60.0.{last}"}}, "reserved by Azure") for last in (128, 131, 255)),
        ({"main": {"vault": "10.60.0.140", "dataFactory": "10.60.0.140"}}, "main.vault has 10.60.0.140 already"),
        ({"main": {"vault": "10.60.0.140/32"}}, "Use one IPv4 address"),
        ({"main": {"portal": "10.60.0.140"}}, "has no portal endpoint"),
        ({"sales": {"vault": "10.60.0.140"}}, "no factory 'sales'. Use main."),
    ],
)
def test_an_address_that_cannot_work_is_refused(addresses, message):
    assert message in refused(factory={"publicAccess": False}, network={"endpointAddresses": addresses})


def test_a_supplied_subnet_has_a_range_of_its_own():
    built = private(endpointSubnetId=SUBNET, endpointAddresses={"main": {"vault": "172.20.1.9"}})
    assert built.one("PrivateEndpoint", "vault").inputs["ipConfigurations"][0]["privateIPAddress"] == "172.20.1.9"
    assert "ipConfigurations" not in built.one("PrivateEndpoint", "dataFactory").inputs


@pytest.mark.parametrize(
    "change", [{"endpointResourceGroup": "rg-endpoints"}, {"endpointAddresses": {"main": {"vault": "10.60.0.140"}}}]
)
def test_an_endpoint_moves_only_on_purpose(change):
    plain, moved, allowed = (
        private(**each).check("EndpointPlace main-vault") for each in ({}, change, change | {"replaceEndpoints": True})
    )
    for before, after in ((plain, moved), (moved, plain)):
        assert "nodes are cut off" in after.refusals(before)[0]
    assert moved.refusals() == allowed.refusals(plain) == moved.refusals(allowed) == []


def test_the_endpoints_group_keeps_its_letter_case():
    before, after = (private(endpointResourceGroup=each).check("EndpointPlace main-vault") for each in ("Rg-A", "rg-a"))
    assert "Keep network.endpointResourceGroup: Rg-A." in after.refusals(before)[0]
    assert before.refusals(before) == []


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ({"id": GALLERY}, {"id": GALLERY}),
        ({"id": f"{GALLERY}/versions/1.2.3"}, {"id": f"{GALLERY}/versions/1.2.3"}),
        ({"id": MANAGED, "trustedLaunch": False}, {"id": MANAGED}),
        ({"urn": "a:b:c:latest", "plan": "a:b:c"}, {"publisher": "a", "offer": "b", "sku": "c", "version": "latest"}),
    ],
)
def test_nodes_use_the_companys_image(image, reference):
    machine = hosted(nodes=1, image=image).one("VirtualMachine")
    inputs = machine.inputs

    assert (inputs["storageProfile"]["imageReference"], input_problems(machine.type, inputs)) == (reference, [])
    assert ("securityProfile" in inputs) == image.get("trustedLaunch", True)
    assert inputs.get("plan") == ({"publisher": "a", "product": "b", "name": "c"} if "plan" in image else None)
    assert inputs["osProfile"]["windowsConfiguration"]["patchSettings"]["patchMode"] == "AutomaticByOS"


@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        ({"nodes": 1, "image": {"id": MANAGED}}, "trustedLaunch: false"),
        ({"nodes": 1, "image": {"id": GALLERY, "urn": "a:b:c:d"}}, "either id or urn"),
        ({"nodes": 1, "image": {"id": SUBNET}}, "the id of a gallery's image"),
        ({"nodes": 1, "image": {"urn": "a:b:c"}}, "PUBLISHER:OFFER:SKU:VERSION"),
        ({"nodes": 1, "java": {"url": "http://mirror.invalid/jdk.msi"}}, "an https address"),
        ({"nodes": 1, "java": {"url": "https://mirror.invalid/jdk.msi?sig=1"}}, "no query"),
        ({"nodes": 1, "java": None}, "Write {} after this key"),
        ({"java": {}}, "applies to VMs"),
        (
            {"sharedFrom": outside("Microsoft.DataFactory/factories/a/integrationRuntimes/b"), "keyRotation": 1},
            "no key",
        ),
    ],
)
def test_wrong_settings_of_a_runtime_are_explained(runtime, message):
    assert message in refused(factory={"selfHostedRuntimes": {"ir-a": runtime}})


def test_outputs_give_each_runtimes_id():
    factory = build(factory={"selfHostedRuntimes": {"ir-a": {}}, "runtimes": {"ir-b": {}}}).result["factories"]["main"]
    assert factory["runtimeIds"] == {name: f"{factory['id']}/integrationRuntimes/{name}" for name in ("ir-a", "ir-b")}


def create_runtime(server, built):
    server.assume(built.result["factories"]["main"]["id"])
    server.put(runtime := built.one("RuntimeKey").inputs["runtimeId"], {"properties": {"type": "SelfHosted"}})
    return lambda: server.call("POST", f"{runtime}/listAuthKeys")


def test_only_a_rise_regenerates_a_key_and_never_the_one_in_use(server, monkeypatch):
    answer = MockAzure.new_resource

    def with_both_keys(self, args):
        id_, outputs = answer(self, args)
        return id_, outputs | {"reply": {"authKey1": "first", "authKey2": "second"}}

    monkeypatch.setattr(MockAzure, "new_resource", with_both_keys)
    built = {rotation: hosted(keyRotation=rotation) for rotation in (2, 3, 4)}
    two, three, four = (each.one("RuntimeKey") for each in built.values())
    assert [each.result["runtimeKeys"]["main.ir-a"] for each in built.values()] == ["first", "second", "first"]
    keys = create_runtime(server, built[2])
    first = keys()

    state = two.refresh(two.create())
    assert (three.refusals(two), three.changes(state), two.changes(state), keys()) == ([], True, False, first)
    state = three.update(state)
    second = keys()
    assert (second["authKey1"] == first["authKey1"], second["authKey2"] == first["authKey2"]) == (True, False)
    assert state["reply"] == {"authKey2": second["authKey2"]}
    state = three.update(state | {"shown": False})  # Another change, at the same rotation.
    assert keys() == second
    assert four.update(state)["reply"]["authKey1"] == keys()["authKey1"] != first["authKey1"]
    assert "Keep 2, or set 3" in four.refusals(two)[0]
    assert "Keep 3, or set 4" in two.refusals(three)[0]


def test_the_stacks_nodes_are_given_the_new_key_which_stays_out_of_the_state(server, monkeypatch):
    before, after = hosted(nodes=1), hosted(nodes=1, keyRotation=1)
    keys, install = create_runtime(server, before), after.one("NodeInstall")
    server.put(install.inputs["resourceId"].rsplit("/", 2)[0], {"location": "uksouth"})
    key_state, state = before.one("RuntimeKey").create(), before.one("NodeInstall").create()

    assert install.follows(after.one("RuntimeKey"))
    assert "IR@" not in repr([after.one("RuntimeKey").update(key_state), install.update(state)])
    first, second = (
        each.body["properties"] for each in server.requests if each.method == "PUT" and "runCommands" in each.path
    )
    assert (first["source"]["script"], first["protectedParameters"][0]["value"]) == (SCRIPT, keys()["authKey1"])
    assert second["protectedParameters"][0]["value"] == keys()["authKey2"]
    assert second["parameters"] == [*first["parameters"], {"name": "Rotated", "value": "yes"}]


def test_the_installer_runs_again_for_a_setting_or_a_version_and_not_for_the_scripts_text(monkeypatch):
    install = hosted(nodes=1).one("NodeInstall")
    stored = {key: value for key, value in install.inputs.items() if key not in ("scriptVersion", "keyRotation")}
    stored["body"]["properties"]["source"] = {"script": "# As an earlier release stored it."}
    stored["inputKeys"] = sorted(stored)

    assert "dmgcmd" not in repr(install.inputs)
    assert install.changes(stored) == (runtime_steps.SCRIPT_VERSION != 1)
    state = install.inputs | {"inputKeys": sorted(install.inputs)}
    with_java = hosted(nodes=1, java={"sha256": "a" * 64}).one("NodeInstall")
    assert (install.changes(state), with_java.changes(state), with_java.changes(stored)) == (False, True, True)
    for parameter in with_java.inputs["body"]["properties"]["parameters"]:
        assert f"] ${parameter['name']}" in SCRIPT
    monkeypatch.setattr(self_hosted, "SCRIPT_VERSION", runtime_steps.SCRIPT_VERSION + 1)
    newer = hosted(nodes=1).one("NodeInstall")
    assert (newer.changes(state), newer.changes(stored)) == (True, True)


def code_digest(script):
    """Of all but comments, messages and spacing."""
    text = r"""'[^']*'|"(?:`.|[^"`])*\""""
    tokens = rf"(throw|Write-Output|Invoke-Patiently) +(?:{text})|({text})|#.*"
    code = re.sub(tokens, lambda found: found[1] or found[2] or "", script)
    return hashlib.sha256(" ".join(code.split()).encode()).hexdigest()[:16]


def test_the_scripts_code_changes_only_with_its_version():
    """After a change to the code, raise SCRIPT_VERSION and add a line. Every node then runs the script again."""
    digests = {1: "8b9d16e4e13d974a"}

    assert code_digest(SCRIPT) == digests[runtime_steps.SCRIPT_VERSION]
    for words in ("Safe to run again", "is connected.", "Give -AuthKey", "Enabling remote access"):
        assert words in SCRIPT
        assert code_digest(SCRIPT.replace(words, "Reworded")) == code_digest(SCRIPT)
    for code in ("-EnableRemoteAccess", "3010)", "linkid=839822"):
        assert code_digest(SCRIPT.replace(code, "other")) != code_digest(SCRIPT)
