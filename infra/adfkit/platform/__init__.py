"""Pulumi components, and the machinery behind them.

Each public name is imported on first use, since a dynamic provider's process starts here too.

Components, which a program creates:

- The factory: `factory`, `content`, `encryption`, `locks`
- Its vault and its rights: `vault`, `access`, `roles`, `azure_policy`
- Networks: `network`, `managed_network`
- Integration runtimes: `runtimes`, `self_hosted`, `runtime_link`
- Monitoring: `workspace`, `diagnostics`, `alerts`, `relay`, `workbook`
- A whole stack: `stack`, and `bootstrap` for what must exist before the first one
- `context`, which tells them where their resources go and what they are called

Machinery:

- `rest`, `steps` and `runtime_steps`: the dynamic providers, for what azure-native cannot do. Pulumi's state names
  these modules, and `content`, so they cannot move.
- `component` and `identity`: the components' base class, and managed identities for them
- `running`, `inventory` and `references`: what components know of one another, and resources given in place of ids
- `support`: request bodies, sign-in, waiting, role assignments and the relay's workflow
- `program`: the Pulumi program's entry point
- `gate` and `policy_pack`: apply the rules inside the program, and as a Pulumi policy pack
"""

import sys
from typing import TYPE_CHECKING

from adfkit.common.exports import lazy_exports

if TYPE_CHECKING:
    from adfkit.platform.access import DataAccess as DataAccess
    from adfkit.platform.access import VaultLink as VaultLink
    from adfkit.platform.alerts import Alerts as Alerts
    from adfkit.platform.alerts import Watched as Watched
    from adfkit.platform.azure_policy import AzurePolicy as AzurePolicy
    from adfkit.platform.content import FactoryContent as FactoryContent
    from adfkit.platform.context import Context as Context
    from adfkit.platform.diagnostics import Diagnostics as Diagnostics
    from adfkit.platform.factory import Factory as Factory
    from adfkit.platform.locks import delete_lock as delete_lock
    from adfkit.platform.managed_network import ManagedNetwork as ManagedNetwork
    from adfkit.platform.network import Network as Network
    from adfkit.platform.program import run as run
    from adfkit.platform.relay import Relay as Relay
    from adfkit.platform.roles import Roles as Roles
    from adfkit.platform.runtime_link import LinkedRuntime as LinkedRuntime
    from adfkit.platform.runtimes import AzureRuntime as AzureRuntime
    from adfkit.platform.runtimes import SsisRuntime as SsisRuntime
    from adfkit.platform.self_hosted import SelfHostedRuntime as SelfHostedRuntime
    from adfkit.platform.stack import Stack as Stack
    from adfkit.platform.vault import Vault as Vault
    from adfkit.platform.workbook import Workbook as Workbook
    from adfkit.platform.workspace import Workspace as Workspace
    from adfkit.settings.access import AccessSettings as AccessSettings
    from adfkit.settings.azure_policy import Footprint as Footprint
    from adfkit.settings.azure_policy import PolicySettings as PolicySettings
    from adfkit.settings.content import ContentSettings as ContentSettings
    from adfkit.settings.factory import FactorySettings as FactorySettings
    from adfkit.settings.factory import IdentitySettings as IdentitySettings
    from adfkit.settings.git import GitSettings as GitSettings
    from adfkit.settings.monitoring import AlertSettings as AlertSettings
    from adfkit.settings.monitoring import RelaySettings as RelaySettings
    from adfkit.settings.monitoring import WorkspaceSettings as WorkspaceSettings
    from adfkit.settings.naming import NamingSettings as NamingSettings
    from adfkit.settings.network import ManagedEndpointSettings as ManagedEndpointSettings
    from adfkit.settings.network import NetworkSettings as NetworkSettings
    from adfkit.settings.place import PlaceSettings as PlaceSettings
    from adfkit.settings.roles import load_roles as load_roles
    from adfkit.settings.runtimes import CatalogSettings as CatalogSettings
    from adfkit.settings.runtimes import CopyCompute as CopyCompute
    from adfkit.settings.runtimes import PipelineCompute as PipelineCompute
    from adfkit.settings.runtimes import RuntimeSettings as RuntimeSettings
    from adfkit.settings.runtimes import SsisSettings as SsisSettings
    from adfkit.settings.self_hosted import ImageSettings as ImageSettings
    from adfkit.settings.self_hosted import JavaSettings as JavaSettings
    from adfkit.settings.self_hosted import SelfHostedSettings as SelfHostedSettings
    from adfkit.settings.stack import StackSettings as StackSettings
    from adfkit.settings.vault import KeySettings as KeySettings
    from adfkit.settings.vault import VaultSettings as VaultSettings

_EXPORTS = {
    "platform.access": ("DataAccess", "VaultLink"),
    "platform.alerts": ("Alerts", "Watched"),
    "platform.azure_policy": ("AzurePolicy",),
    "platform.content": ("FactoryContent",),
    "platform.context": ("Context",),
    "platform.diagnostics": ("Diagnostics",),
    "platform.factory": ("Factory",),
    "platform.locks": ("delete_lock",),
    "platform.managed_network": ("ManagedNetwork",),
    "platform.network": ("Network",),
    "platform.program": ("run",),
    "platform.relay": ("Relay",),
    "platform.roles": ("Roles",),
    "platform.runtime_link": ("LinkedRuntime",),
    "platform.runtimes": ("AzureRuntime", "SsisRuntime"),
    "platform.self_hosted": ("SelfHostedRuntime",),
    "platform.stack": ("Stack",),
    "platform.vault": ("Vault",),
    "platform.workbook": ("Workbook",),
    "platform.workspace": ("Workspace",),
    "settings.access": ("AccessSettings",),
    "settings.azure_policy": ("Footprint", "PolicySettings"),
    "settings.content": ("ContentSettings",),
    "settings.factory": ("FactorySettings", "IdentitySettings"),
    "settings.git": ("GitSettings",),
    "settings.monitoring": ("AlertSettings", "RelaySettings", "WorkspaceSettings"),
    "settings.naming": ("NamingSettings",),
    "settings.network": ("ManagedEndpointSettings", "NetworkSettings"),
    "settings.place": ("PlaceSettings",),
    "settings.roles": ("load_roles",),
    "settings.runtimes": ("CatalogSettings", "CopyCompute", "PipelineCompute", "RuntimeSettings", "SsisSettings"),
    "settings.self_hosted": ("ImageSettings", "JavaSettings", "SelfHostedSettings"),
    "settings.stack": ("StackSettings",),
    "settings.vault": ("KeySettings", "VaultSettings"),
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.
    __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)

# Only a transformation sees a resource's inputs, so adfkit's is added at once.
if (_runtime := sys.modules.get("pulumi.runtime")) and _runtime.get_root_resource():
    from adfkit.platform import running

    running.program()
