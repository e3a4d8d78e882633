"""A self-hosted integration runtime, and the Windows VMs that are its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pulumi
from pulumi_azure_native import compute, datafactory, network

from adfkit.content.model import Kind, ObjectId
from adfkit.facts.resource_ids import group_in, name_in, subscription_in
from adfkit.platform.component import Component, require
from adfkit.platform.factory import Factory
from adfkit.platform.factory_base import require_factory
from adfkit.platform.inventory import runtime_called
from adfkit.platform.rest import RestResource, StepResource
from adfkit.platform.running import ProgramError
from adfkit.platform.runtime_steps import (
    SCRIPT_VERSION,
    JobLimit,
    NodeInstall,
    NodeSlot,
    Password,
    RuntimeKey,
    key_name,
)
from adfkit.settings.runtimes import present
from adfkit.settings.self_hosted import ImageSettings, SelfHostedSettings

ADMINISTRATOR = "adfkit"
NODE_PORT = "8060"
# The 2022 images of the offer WindowsServer were deprecated in June 2026.
DEFAULT_IMAGE = "MicrosoftWindowsServer:windowsserver2022:2022-datacenter-azure-edition:latest"
_PATCHING = "osProfile.windowsConfiguration.patchSettings"


class _RuntimeKey(StepResource, module="adfkit", name="RuntimeKey"):
    reply: pulumi.Output[dict[str, Any]]


class _Password(StepResource, module="adfkit", name="Password"):
    password: pulumi.Output[str]


class _NodeSlot(StepResource, module="adfkit", name="NodeSlot"):
    pass


class _NodeInstall(StepResource, module="adfkit", name="NodeInstall"):
    pass


class _JobLimit(StepResource, module="adfkit", name="JobLimit"):
    pass


class SelfHostedRuntime(Component):
    """A self-hosted integration runtime, with Windows VMs as its nodes.

    Without `settings` it has no VMs, and `auth_key` registers your own. VMs go in the settings' subnet, or else in
    the factory's `network`. Without `runtime_name`, its name in the factory is `name`.

    Example:
        SelfHostedRuntime("ir-nodes", factory, SelfHostedSettings(nodes=2, subnet_id=subnet))
    """

    auth_key: pulumi.Output[str] | None = None
    """The key with which to register your own machines, as a secret. Only for a runtime without VMs from the stack."""

    def __init__(
        self,
        name: str,
        factory: Factory,
        settings: SelfHostedSettings | None = None,
        *,
        runtime_name: str | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require_factory("SelfHostedRuntime", factory)
        require("SelfHostedRuntime", settings=(settings, SelfHostedSettings | None))
        runtime_name = runtime_called("SelfHostedRuntime", name, runtime_name)
        settings, context, factory_id = settings or SelfHostedSettings(), factory.context, factory._id
        if settings.shared_from:
            raise ProgramError(f"{runtime_name} is shared from another factory. Create it as a LinkedRuntime.")
        if settings.needs_subnet and factory._network is None:
            raise ProgramError(
                f"The nodes of {runtime_name} need a subnet with outbound access. Set subnet_id in the settings, "
                "or give the factory network=Network(...)."
            )
        if settings.nodes and settings.subnet_id:
            context.require_own_subscription(settings.subnet_id, "VMs")
        super().__init__("SelfHostedRuntime", name, context, opts, after=factory._ready)
        factory._inventory.add(self, owns=ObjectId(Kind.INTEGRATION_RUNTIME, runtime_name))
        self._id = f"{factory_id}/integrationRuntimes/{runtime_name}"
        self._prefix, self._context, self._settings = name, context, settings
        self._parts = (runtime_name, name_in(factory_id))
        # Azure refuses to delete a runtime that content refers to.
        runtime = self._runtime(self.child(*factory._ready, deleted_with=factory._anchor))
        rotation = settings.key_rotation
        keys = _RuntimeKey(
            RuntimeKey(),
            f"{name}-keys",
            {"runtimeId": self._id, "keyRotation": rotation, "shown": not settings.nodes},
            self.child(runtime, aliases=[pulumi.Alias(type_="pulumi-python:dynamic/adfkit:RestAction")]),
            secret_outputs=["reply"],
        )
        self._ready = [runtime, keys]
        if settings.nodes:
            own = factory._network if settings.needs_subnet else None
            self._add_nodes(own.node_subnet_id if own else settings.subnet_id)
        else:
            self.auth_key = pulumi.Output.secret(keys.reply[key_name(rotation)])
        self._stands_for(self._id, self._ready)
        self.register_outputs({})

    def _runtime(self, opts: pulumi.ResourceOptions) -> pulumi.Resource:
        (runtime_name, factory_name), description = self._parts, self._settings.description
        if subscription_in(self._id).lower() == self._context.names.subscription_id.lower():
            return datafactory.IntegrationRuntime(
                self._prefix,
                resource_group_name=group_in(self._id),
                factory_name=factory_name,
                integration_runtime_name=runtime_name,
                properties=datafactory.SelfHostedIntegrationRuntimeArgs(type="SelfHosted", description=description),
                opts=opts,
            )
        # The provider's class takes no subscription, and would look for the factory in the provider's own.
        return RestResource(
            self._prefix,
            kind="IntegrationRuntime",
            resource_id=self._id,
            body={"properties": present(type="SelfHosted", description=description)},
            takes_over=True,
            expected={"name": (False, "It exists already. Leave it out of the settings, or choose another name.")},
            opts=opts,
        )

    def _add_nodes(self, subnet_id: pulumi.Input[str] | None) -> None:
        context, zones = self._context, self._settings.zones_in(self._context.region)
        security_group = self._security_group()
        availability_set = None if zones else self._availability_set()
        for number in range(1, self._settings.nodes + 1):
            interface = network.NetworkInterface(
                f"{self._prefix}-node{number}",
                network_interface_name=context.names.of("networkInterface", number, *self._parts),
                network_security_group=network.NetworkSecurityGroupArgs(id=security_group.id),
                ip_configurations=[
                    network.NetworkInterfaceIPConfigurationArgs(
                        name="private", private_ip_allocation_method="Dynamic", subnet=network.SubnetArgs(id=subnet_id)
                    )
                ],
                opts=self.child(**context.renaming("networkInterface")),
                **context.placement,
            )
            zone = zones[(number - 1) % len(zones)] if zones else None
            # Each machine waits for the node before it. Nodes must join one by one, and a resize then leaves some up.
            machine = self._machine(number, interface, zone, availability_set, list(self._ready))
            self._ready.append(self._register(number, machine))

    def _security_group(self) -> network.NetworkSecurityGroup:
        rules = (
            ("nodes", 100, "Allow", "Tcp", "VirtualNetwork", NODE_PORT),
            ("everything-else", 4096, "Deny", "*", "*", "*"),  # Azure's default lets the whole network in, RDP too.
        )
        return network.NetworkSecurityGroup(
            self._prefix,
            network_security_group_name=self._context.names.of("securityGroup", *self._parts),
            security_rules=[
                network.SecurityRuleArgs(
                    name=name,
                    priority=priority,
                    direction="Inbound",
                    access=access,
                    protocol=protocol,
                    source_address_prefix=source,
                    source_port_range="*",
                    destination_address_prefix="*",
                    destination_port_range=port,
                )
                for name, priority, access, protocol, source, port in rules
            ],
            opts=self.child(**self._context.renaming("securityGroup")),
            **self._context.placement,
        )

    def _availability_set(self) -> compute.AvailabilitySet:
        return compute.AvailabilitySet(
            self._prefix,
            availability_set_name=self._context.names.of("availabilitySet", *self._parts),
            sku=compute.SkuArgs(name="Aligned"),  # For managed disks.
            platform_fault_domain_count=2,
            platform_update_domain_count=4,
            # Azure fills it in, which a refresh takes for drift.
            opts=self.child(ignore_changes=["virtualMachines"], **self._context.renaming("availabilitySet")),
            **self._context.placement,
        )

    def _node_name(self, number: int) -> str:
        """Studio and the alerts show this. Its 15 characters have room for the number and the digest alone."""
        return f"node{number}-{self._context.names.of('computer', *self._parts).rpartition('-')[2]}"

    def _machine_name(self, number: int) -> str:
        return self._context.names.of("machine", number, *self._parts)

    def _machine(
        self,
        number: int,
        interface: network.NetworkInterface,
        zone: str | None,
        availability_set: compute.AvailabilitySet | None,
        after: Sequence[pulumi.Resource],
    ) -> compute.VirtualMachine:
        name = f"{self._prefix}-node{number}"
        secret = _Password(Password(), name, {}, self.child(), secret_outputs=["password"])
        image = self._settings.image or ImageSettings(urn=DEFAULT_IMAGE)
        # A landing zone's policies set these, for its monitoring agent and for Update Manager.
        ignored = ["identity", f"{_PATCHING}.assessmentMode"]
        if not (self._settings.patch_mode or self._settings.image):  # Another image might refuse the mode that is kept.
            ignored.append(f"{_PATCHING}.patchMode")
        replacing = ["zones", "availabilitySet", "storageProfile.imageReference", "plan"]
        # Azure cannot change these on a running VM. Only on request, since a refresh can alter an id's letter case.
        for kind, path in (("disk", "storageProfile.osDisk.name"), ("networkInterface", "networkProfile")):
            if self._context.names.may_replace(kind):
                replacing.append(path)
        return compute.VirtualMachine(
            name,
            vm_name=self._machine_name(number),
            zones=[zone] if zone else None,
            availability_set=compute.SubResourceArgs(id=availability_set.id) if availability_set else None,
            hardware_profile=compute.HardwareProfileArgs(vm_size=self._settings.size),
            network_profile=compute.NetworkProfileArgs(
                network_interfaces=[compute.NetworkInterfaceReferenceArgs(id=interface.id)]
            ),
            os_profile=compute.OSProfileArgs(
                computer_name=self._node_name(number),
                admin_username=ADMINISTRATOR,
                admin_password=pulumi.Output.secret(secret.password),
                windows_configuration=compute.WindowsConfigurationArgs(
                    provision_vm_agent=True,
                    enable_automatic_updates=True,
                    patch_settings=compute.PatchSettingsArgs(patch_mode=self._settings.patch_mode or "AutomaticByOS"),
                ),
            ),
            storage_profile=compute.StorageProfileArgs(
                image_reference=_reference(image),
                os_disk=compute.OSDiskArgs(
                    name=self._context.names.by_pattern("disk", number, *self._parts),
                    create_option="FromImage",
                    delete_option="Delete",
                    managed_disk=compute.ManagedDiskParametersArgs(storage_account_type="StandardSSD_LRS"),
                ),
            ),
            plan=_plan(image.plan) if image.plan else None,
            security_profile=_trusted_launch() if image.trusted_launch else None,
            diagnostics_profile=compute.DiagnosticsProfileArgs(
                boot_diagnostics=compute.BootDiagnosticsArgs(enabled=True)
            ),
            opts=self.child(
                *after,
                replace_on_changes=replacing,
                ignore_changes=ignored,
                delete_before_replace=True,
                additional_secret_outputs=["osProfile"],
            ),
            **self._context.placement,
        )

    def _register(self, number: int, machine: compute.VirtualMachine) -> pulumi.Resource:
        name, node_name = f"{self._prefix}-node{number}", self._node_name(number)
        node = {"path": f"{self._id}/nodes/{node_name}", "machine": machine.vm_id}
        slot = _NodeSlot(NodeSlot(), name, node, self.child(self._ready[0], machine))
        parameters: dict[str, str | None] = {"NodeName": node_name, "Port": NODE_PORT}
        if java := self._settings.java:
            parameters |= {"JavaUri": java.url, "JavaSha256": java.sha256}
        properties = {
            "parameters": [{"name": key, "value": value} for key, value in parameters.items() if value],
            "asyncExecution": False,
            "timeoutInSeconds": 55 * 60,  # The client waits for an hour.
            "treatFailureAsDeploymentFailure": True,
        }
        install = {
            "resourceId": f"{self._context.names.id('machine', self._machine_name(number))}/runCommands/install-node",
            "body": {"location": self._context.region, "properties": properties},
            "runtimeId": self._id,
            "scriptVersion": SCRIPT_VERSION,
            "keyRotation": self._settings.key_rotation,
            "machine": machine.vm_id,
            "size": self._settings.size,  # After a resize, the next machine then waits until this one has connected.
        }
        command = _NodeInstall(NodeInstall(), name, install, self.child(slot))
        if limit := self._settings.concurrent_jobs:
            return _JobLimit(JobLimit(), name, node | {"limit": limit}, self.child(command))
        return command


def _reference(image: ImageSettings) -> compute.ImageReferenceArgs:
    if image.urn is None:
        return compute.ImageReferenceArgs(id=image.id)
    publisher, offer, sku, version = image.urn.split(":")
    return compute.ImageReferenceArgs(publisher=publisher, offer=offer, sku=sku, version=version)


def _plan(plan: str) -> compute.PlanArgs:
    publisher, product, name = plan.split(":")
    return compute.PlanArgs(publisher=publisher, product=product, name=name)


def _trusted_launch() -> compute.SecurityProfileArgs:
    return compute.SecurityProfileArgs(
        security_type="TrustedLaunch",
        uefi_settings=compute.UefiSettingsArgs(secure_boot_enabled=True, v_tpm_enabled=True),
    )
