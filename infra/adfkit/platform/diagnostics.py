"""Send a factory's or a vault's logs and metrics to Log Analytics."""

from __future__ import annotations

from typing import Literal

import pulumi
from pulumi_azure_native import monitor

from adfkit.facts.resource_ids import type_in
from adfkit.platform.component import Component, makers, require
from adfkit.platform.context import Context
from adfkit.platform.diagnostic_steps import DIAGNOSTICS_API, DiagnosticsCheck, DiagnosticsMerge
from adfkit.platform.guarding import guard
from adfkit.platform.references import id_argument
from adfkit.platform.rest import RestResource
from adfkit.platform.running import ProgramError
from adfkit.settings.runtimes import present

_CATEGORIES = {
    # The Sandbox categories are debug runs: the trace of someone trying a pipeline that was never published.
    "factory": ("PipelineRuns", "ActivityRuns", "TriggerRuns", "SandboxPipelineRuns", "SandboxActivityRuns"),
    "vault": ("AuditEvent",),
}
_KINDS: dict[str, Literal["factory", "vault"]] = {
    "microsoft.datafactory/factories": "factory",
    "microsoft.keyvault/vaults": "vault",
}
_SSIS_CATEGORIES = ("SSISIntegrationRuntimeLogs", "SSISPackageEventMessages", "SSISPackageExecutableStatistics")
_WORKSPACE_ADVICE = "Give that workspace as workspace.existingId, or remove diagnosticSetting."
_TABLES_ADVICE = (
    "Alerts and queries read tables such as ADFPipelineRun. Switch the setting to resource-specific tables."
)


class Diagnostics(Component):
    """A diagnostic setting that sends a resource's logs and metrics to a workspace.

    Without `kind`, the id tells a factory from a vault. Without `ssis`, the logs of SSIS runtimes are left out.
    `setting_name` names a setting that someone else makes, which then gets the categories that it lacks.

    Example:
        Diagnostics("sales", context, resource_id=factory, workspace_id=Workspace("logs", context))
    """

    def __init__(
        self,
        name: str,
        context: Context,
        *,
        resource_id: pulumi.Resource | pulumi.Input[str],
        workspace_id: pulumi.Resource | pulumi.Input[str],
        kind: Literal["factory", "vault"] | None = None,
        ssis: bool = False,
        setting_name: str | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require("Diagnostics", context=(context, Context))
        if kind not in (None, *_CATEGORIES):
            raise ProgramError(f"Diagnostics: kind is {kind!r}. Use 'factory' or 'vault'.")
        resource_id = id_argument(resource_id, "Diagnostics: resource_id")
        if not (kind := kind or _KINDS.get(type_in(resource_id))):
            raise ProgramError("Diagnostics: resource_id: Pass a factory or a vault, or its id.")
        workspace_id = id_argument(
            workspace_id, "Diagnostics: workspace_id", "Microsoft.OperationalInsights/workspaces"
        )
        super().__init__("Diagnostics", name, context, opts, after=makers(resource_id, workspace_id))
        categories = _CATEGORIES[kind] + (_SSIS_CATEGORIES if ssis else ())
        own_name = context.names.of("diagnosticSetting")
        shared = (setting_name or own_name).lower() != own_name.lower()
        setting_id = f"{resource_id}/providers/Microsoft.Insights/diagnosticSettings/{setting_name or own_name}"
        # Without this, rows go to AzureDiagnostics and not to ADFPipelineRun. Other services do not echo it back.
        tables = "Dedicated" if kind == "factory" else None
        sends = present(
            workspaceId=workspace_id,
            logAnalyticsDestinationType=tables,
            logs=[{"category": category, "enabled": True} for category in categories],
            metrics=[{"category": "AllMetrics", "enabled": True}],
        )
        advice = f"Give its name as the {kind}'s diagnosticSetting"
        inputs = {"setting": setting_id, "sends": sends, "shared": shared, "advice": advice}
        checked = guard("Diagnostics", name, DiagnosticsCheck(), inputs, self.child())
        setting: pulumi.Resource
        if shared:
            expected = {"properties.workspaceId": (workspace_id, _WORKSPACE_ADVICE)}
            if tables:
                expected["properties.logAnalyticsDestinationType"] = tables, _TABLES_ADVICE
            setting = RestResource(
                name,
                kind="SharedDiagnosticSetting",
                resource_id=setting_id,
                api_version=DIAGNOSTICS_API,
                body={"properties": sends},
                takes_over=True,
                expected=expected,
                fixed={"properties.workspaceId": _WORKSPACE_ADVICE},
                step=DiagnosticsMerge(),
                opts=self.child(checked),
            )
        else:
            setting = monitor.DiagnosticSetting(
                name,
                name=own_name,
                resource_uri=resource_id,
                workspace_id=workspace_id,
                log_analytics_destination_type=tables,
                logs=[monitor.DiagnosticsLogSettingsArgs(**each) for each in sends["logs"]],
                metrics=[monitor.DiagnosticsMetricSettingsArgs(**each) for each in sends["metrics"]],
                opts=self.child(checked),
            )
        self._ready = [setting]
        self.register_outputs({})
