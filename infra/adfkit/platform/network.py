"""The virtual network that holds self-hosted nodes and private endpoints."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

import pulumi
from pulumi_azure_native import network, privatedns

from adfkit.facts.clouds import cloud_of
from adfkit.facts.resource_ids import name_in, parent_of
from adfkit.platform.component import Component, makers, require
from adfkit.platform.context import Context
from adfkit.platform.guarding import guard
from adfkit.platform.references import id_argument, known, resolve_inputs
from adfkit.platform.running import ProgramError
from adfkit.platform.runtime_steps import EndpointPlace
from adfkit.settings.names import guid
from adfkit.settings.network import ENDPOINT_MEMBERS, NetworkSettings
from adfkit.settings.stand_ins import readable

_MAX_ZONE_TAGS = 15
_ZONE_TAG = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
"""Private DNS silently drops other names, which would then be drift for ever."""


class Network(Component):
    """A virtual network for self-hosted nodes and private endpoints, with its NAT gateway and private DNS zones.

    Each part is created when it is first needed, unless `settings` supply it. Without `settings`, the range is
    10.60.0.0/24.

    Example:
        network = Network("network", context, NetworkSettings(endpoint_subnet_id=subnet))
        Factory("private", context, FactorySettings(public_access=False), key="private", network=network)
    """

    def __init__(
        self,
        name: str,
        context: Context,
        settings: NetworkSettings | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require("Network", context=(context, Context), settings=(settings, NetworkSettings | None))
        super().__init__("Network", name, context, opts)
        self._prefix, self._context, self._settings = name, context, settings or NetworkSettings()
        for subnet_id in filter(None, (self._settings.endpoint_subnet_id, self._settings.node_subnet_id)):
            context.require_own_subscription(subnet_id, "private endpoints and VMs")
        self._subnets: list[network.Subnet] = []
        self._zones: dict[str, tuple[pulumi.Input[str], list[pulumi.Resource]]] = {}
        self._portal_wanted = self._settings.portal_endpoint
        self.register_outputs({})

    @property
    def id(self) -> pulumi.Output[str]:  # type: ignore[override]
        """The virtual network's id."""
        return known(*self._identity())

    @property
    def name(self) -> pulumi.Output[str]:  # type: ignore[override]
        network_id, ready = self._identity()
        return known(name_in(network_id), ready)

    def _identity(self) -> tuple[str, list[pulumi.Resource]]:
        if supplied := self._settings.endpoint_subnet_id or self._settings.node_subnet_id:
            return parent_of(supplied), []
        return self._context.names.id("network", self._context.names.of("network")), [self._virtual_network]

    @cached_property
    def node_subnet_id(self) -> pulumi.Output[str]:
        """A subnet with no way in from the internet, and a way out through NAT."""
        if self._settings.node_subnet_id:
            return known(self._settings.node_subnet_id, [])
        names = self._context.names
        address = network.PublicIPAddress(
            f"{self._prefix}-nat",
            public_ip_address_name=names.of("publicAddress"),
            sku=network.PublicIPAddressSkuArgs(name="Standard"),
            public_ip_allocation_method="Static",
            **self._context.placement,
            # Azure fills it in, which a refresh takes for drift.
            opts=self.child(ignore_changes=["natGateway"], **self._context.renaming("publicAddress")),
        )
        gateway = network.NatGateway(
            f"{self._prefix}-nat",
            nat_gateway_name=names.of("natGateway"),
            sku=network.NatGatewaySkuArgs(name="Standard"),
            public_ip_addresses=[network.SubResourceArgs(id=address.id)],
            **self._context.placement,
            opts=self.child(**self._context.renaming("natGateway")),
        )
        return self._subnet("nodes", nat_gateway=network.SubResourceArgs(id=gateway.id))

    @cached_property
    def endpoint_subnet_id(self) -> pulumi.Output[str]:
        supplied = self._settings.endpoint_subnet_id
        return known(supplied, []) if supplied else self._subnet("endpoints")

    def connect_factory(
        self, name: str, factory_id: str, opts: pulumi.ResourceOptions, *, key: str = ""
    ) -> list[pulumi.Resource]:
        """As `connect`. The first factory also gets Studio's endpoint, if the settings ask for one."""
        groups = ["dataFactory", "portal"] if self._portal_wanted else ["dataFactory"]
        self._portal_wanted = False
        route: list[pulumi.Resource] = []
        for group in groups:
            after = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(depends_on=list(route)))
            route += self.connect(f"{name}-{group}", factory_id, group, after, key=key)
        return route

    def connect(
        self,
        name: str,
        target: pulumi.Resource | pulumi.Input[str],
        group: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        key: str = "",
    ) -> list[pulumi.Resource]:
        """Give a target a private endpoint and its DNS record. Its name resolves once the result exists.

        `key` is its entry in the settings' `endpoint_addresses`. Without one, Azure chooses the address.
        """
        target_id = id_argument(target, "Network.connect: target")
        zones = cloud_of(self._context.region).dns_zones
        if self._settings.dns and group not in zones:
            raise ProgramError(
                f"Network.connect: there is no DNS zone for the group {group!r}, only for {', '.join(zones)}. "
                "Declare azure-native's PrivateEndpoint yourself, in network.endpoint_subnet_id."
            )
        ours = pulumi.ResourceOptions(
            depends_on=makers(target_id), provider=self._context.provider, transformations=[resolve_inputs]
        )
        opts = pulumi.ResourceOptions.merge(ours, opts or self.child())
        address, own_group = self._settings.address_of(key, group), self._settings.endpoint_resource_group
        place = {
            "resourceGroup": own_group and own_group.lower(),
            "spelling": own_group,
            "address": address,
            "mayReplace": self._settings.replace_endpoints,
        }
        checked = guard("EndpointPlace", name, EndpointPlace(), place, opts)
        # Deleting the old endpoint last would take the new one's DNS record with it.
        opts = pulumi.ResourceOptions.merge(
            opts, pulumi.ResourceOptions(depends_on=[checked], delete_before_replace=True)
        )
        resource_group = own_group or self._context.resource_group
        placement: dict[str, Any] = self._context.placement | {"resource_group_name": resource_group}
        replacing = ["ipConfigurations"]
        if self._context.names.may_replace("endpointInterface"):  # It is named only as the endpoint is created.
            replacing.append("customNetworkInterfaceName")
        endpoint = network.PrivateEndpoint(
            name,
            private_endpoint_name=self._context.names.of("privateEndpoint", group, readable(name_in(target_id))),
            custom_network_interface_name=self._context.names.by_pattern(
                "endpointInterface", group, readable(name_in(target_id))
            ),
            subnet=network.SubnetArgs(id=self.endpoint_subnet_id),
            private_link_service_connections=[
                network.PrivateLinkServiceConnectionArgs(
                    name=group, private_link_service_id=target_id, group_ids=[group]
                )
            ],
            ip_configurations=[_fixed(group, address)] if address else None,
            **placement,
            opts=pulumi.ResourceOptions.merge(
                opts,
                # Azure empties the list of DNS records to write once a zone group writes them.
                pulumi.ResourceOptions(replace_on_changes=replacing, ignore_changes=["customDnsConfigs"]),
            ),
        )
        if not self._settings.dns:
            return [endpoint]
        zone_id, links = self._zone(group)
        records = network.PrivateDnsZoneGroup(
            name,
            resource_group_name=resource_group,
            private_endpoint_name=endpoint.name,
            private_dns_zone_group_name="default",
            private_dns_zone_configs=[network.PrivateDnsZoneConfigArgs(name=group, private_dns_zone_id=zone_id)],
            opts=opts,
        )
        return [endpoint, records, *links]

    @cached_property
    def _virtual_network(self) -> network.VirtualNetwork:
        # Without `subnets`, the provider keeps those that are resources of their own.
        return network.VirtualNetwork(
            self._prefix,
            virtual_network_name=self._context.names.of("network"),
            address_space=network.AddressSpaceArgs(address_prefixes=[self._settings.address_space]),
            **self._context.placement,
            # A landing zone's policies set these. Never add subnets or peerings, which the provider keeps by itself.
            opts=self.child(ignore_changes=["ddosProtectionPlan", "enableDdosProtection", "dhcpOptions"]),
        )

    @cached_property
    def _security_group(self) -> network.NetworkSecurityGroup:
        """Azure's default rules let in nothing from outside the network."""
        return network.NetworkSecurityGroup(
            self._prefix,
            network_security_group_name=self._context.names.of("securityGroup"),
            **self._context.placement,
            opts=self.child(**self._context.renaming("securityGroup")),
        )

    def _subnet(self, purpose: str, **more: Any) -> pulumi.Output[str]:
        if self._settings.supplied:
            raise ProgramError(f"The network's settings supply one subnet, so they must supply that for {purpose} too.")
        subnet = network.Subnet(
            f"{self._prefix}-{purpose}",
            resource_group_name=self._context.resource_group,
            virtual_network_name=self._virtual_network.name,
            subnet_name=self._context.names.by_pattern("subnet", purpose) or purpose,
            address_prefix=str(self._settings.range_of(purpose)),
            default_outbound_access=False,
            network_security_group=network.NetworkSecurityGroupArgs(id=self._security_group.id),
            **more,
            # A network takes one change at a time. A landing zone's policy may route the subnet through a firewall.
            opts=self.child(*self._subnets, ignore_changes=["routeTable"]),
        )
        self._subnets.append(subnet)
        return subnet.id

    def _zone(self, group: str) -> tuple[pulumi.Input[str], list[pulumi.Resource]]:
        if supplied := {str(key): value for key, value in self._settings.dns_zone_ids.items()}.get(group):
            return supplied, []
        if group not in self._zones:
            kept = [(name, value) for name, value in self._context.tags.items() if _ZONE_TAG.fullmatch(name)]
            tags = dict(kept[:_MAX_ZONE_TAGS])
            placement: dict[str, Any] = self._context.placement | {"location": "global", "tags": tags}
            zone = privatedns.PrivateZone(
                f"{self._prefix}-{group}",
                private_zone_name=cloud_of(self._context.region).dns_zones[group],
                **placement,
                opts=self.child(),
            )
            links: list[pulumi.Resource] = [
                privatedns.VirtualNetworkLink(
                    f"{self._prefix}-{group}-{key}",
                    virtual_network_link_name=key,
                    private_zone_name=zone.name,
                    virtual_network=privatedns.SubResourceArgs(id=network_id),
                    registration_enabled=False,
                    # Else the network could no longer find other people's vaults and factories that have endpoints.
                    resolution_policy="NxDomainRedirect",
                    **placement,
                    opts=self.child(),
                )
                for key, network_id in self._network_ids().items()
            ]
            self._zones[group] = zone.id, links
        return self._zones[group]

    def _network_ids(self) -> dict[str, pulumi.Input[str]]:
        if not self._settings.supplied:
            return {"network": self._virtual_network.id}
        subnets = filter(None, (self._settings.endpoint_subnet_id, self._settings.node_subnet_id))
        return {f"network-{guid(each)[:8]}": each for each in map(parent_of, subnets)}


def _fixed(group: str, address: str) -> network.PrivateEndpointIPConfigurationArgs:
    return network.PrivateEndpointIPConfigurationArgs(
        name=group, group_id=group, member_name=ENDPOINT_MEMBERS[group], private_ip_address=address
    )
