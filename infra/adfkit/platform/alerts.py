"""Alerts on failed and long runs and on runtime health, and the action groups that pass them on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import pulumi
from pulumi_azure_native import monitor

from adfkit.platform.component import Component, makers, require
from adfkit.platform.context import Context
from adfkit.platform.references import id_argument
from adfkit.settings.monitoring import AlertSettings
from adfkit.settings.names import guid

if TYPE_CHECKING:
    from adfkit.platform.relay import Relay


@dataclass(frozen=True)
class Watched:
    """A factory to alert on.

    Without `runtimes` there is no alert on self-hosted nodes, and without `ssis` none on SSIS runtimes or packages.

    Example:
        Watched(factory.id, factory.region, runtimes={"ir-nodes": 2})
    """

    id: pulumi.Input[str]
    region: str
    runtimes: Mapping[str, int] = field(default_factory=dict)
    """The self-hosted runtimes that it owns, each with the number of VMs that the stack creates for it."""
    ssis: bool = False


class _Metric(NamedTuple):
    key: str
    description: str
    metric: str
    dimensions: Mapping[str, str]
    severity: int = 1
    aggregation: str = "Total"
    operator: str = "GreaterThan"
    threshold: float = 0
    window: str = "PT5M"


class _Search(NamedTuple):
    key: str
    description: str
    query: str
    dimensions: tuple[str, ...]
    severity: int


_EACH_NAME, _EACH_RUNTIME = {"Name": "*"}, {"IntegrationRuntimeName": "*"}
_EACH_NODE = {**_EACH_RUNTIME, "NodeName": "*"}
_PIPELINE_FAILED = _Metric("pipeline-failed", "A pipeline failed.", "PipelineFailedRuns", _EACH_NAME)
_RUNS = (
    _PIPELINE_FAILED,
    _Metric("trigger-failed", "A trigger failed to start a run.", "TriggerFailedRuns", _EACH_NAME),
    _Metric("pipeline-late", "A pipeline passed its elapsed time limit.", "PipelineElapsedTimeRuns", _EACH_NAME, 2),
)
_SSIS = (
    _Metric("ssis-start-failed", "An SSIS runtime did not start.", "SSISIntegrationRuntimeStartFailed", _EACH_RUNTIME),
    _Metric("ssis-package-failed", "An SSIS package failed.", "SSISPackageExecutionFailed", _EACH_RUNTIME),
)
_LOAD = tuple(
    _Metric(key, description, f"IntegrationRuntime{metric}", dimensions, 2, "Average", operator, threshold, "PT30M")
    for key, description, metric, dimensions, operator, threshold in (
        ("jobs-queued", "Jobs are waiting for a runtime.", "QueueLength", _EACH_RUNTIME, "GreaterThan", 1),
        ("node-cpu", "A node's processors are saturated.", "CpuPercentage", _EACH_NODE, "GreaterThan", 95),
        ("node-memory", "A node has under 1 GB of free memory.", "AvailableMemory", _EACH_NODE, "LessThan", 1e9),
    )
)

# A table appears with its first row, and Azure disables an alert whose query fails for a week. So each table is
# joined to an empty one with the columns that are read.
_COLUMNS = {
    "ADFPipelineRun": ("PipelineName", "RunId", "Status", "ErrorMessage"),
    "ADFActivityRun": ("ActivityName", "PipelineRunId", "Status"),
    "ADFSSISIntegrationRuntimeLogs": ("IntegrationRuntimeName", "OperationName", "ResultType"),
}


def _with_empty_tables(query: str) -> str:
    for table, names in _COLUMNS.items():
        columns = ", ".join(f"{each}: string" for each in names)
        query = query.replace(table, f"union isfuzzy=true {table}, (datatable(TimeGenerated: datetime, {columns})[])")
    return query


# A metric names no run, activity or error, so the relay gets those from the logs. The half hour allows for logs that
# arrive late. Neither query returns a time column, which Azure would cut down to the alert's window.
_FAILED_RUNS = """\
ADFPipelineRun
| where TimeGenerated > ago(30m) and Status == "Failed"
| summarize arg_max(TimeGenerated, PipelineName, ErrorMessage) by RunId
| join kind=leftouter (
    ADFActivityRun
    | where Status == "Failed"
    | summarize arg_min(TimeGenerated, ActivityName) by PipelineRunId
) on $left.RunId == $right.PipelineRunId
| project Pipeline = PipelineName, RunId, Activity = coalesce(ActivityName, "unknown"),
    Error = coalesce(substring(ErrorMessage, 0, 500), "unknown")
"""
_LONG_RUNS = """\
ADFPipelineRun
| summarize Started = min(TimeGenerated), Ended = countif(Status in ("Succeeded", "Failed", "Cancelled"))
    by Pipeline = PipelineName, RunId
| where Ended == 0 and Started < ago({minutes}m)
| project Pipeline, RunId
"""
_SSIS_LEFT_RUNNING = """\
ADFSSISIntegrationRuntimeLogs
| where ResultType == "Succeeded" and (OperationName startswith "Start" or OperationName startswith "Stop")
| summarize arg_max(TimeGenerated, OperationName) by Runtime = IntegrationRuntimeName
| where OperationName startswith "Start" and TimeGenerated < ago({minutes}m)
| project Runtime
"""


def _metrics(factory: Watched) -> Iterator[_Metric]:
    yield from _RUNS + (_SSIS if factory.ssis else ()) + (_LOAD if factory.runtimes else ())
    for runtime, nodes in factory.runtimes.items():
        yield _Metric(
            f"node-down-{runtime}",
            "A self-hosted node is offline.",
            "IntegrationRuntimeAvailableNodeNumber",
            {"IntegrationRuntimeName": runtime},
            aggregation="Average",
            operator="LessThan",
            threshold=max(nodes, 1) - 0.5,  # Down for half the window, so that a restart for updates stays quiet.
            window="PT15M",
        )


class Alerts(Component):
    """Alerts on the failed and late runs of some factories, and on their runtimes.

    Without `relay`, they go only to the emails and action groups in `settings`.

    Example:
        watched = {"sales": Watched(factory.id, factory.region)}
        Alerts("alerts", context, AlertSettings(emails=["data@example.com"]), factories=watched)
    """

    def __init__(
        self,
        name: str,
        context: Context,
        settings: AlertSettings,
        *,
        factories: Mapping[str, Watched],
        relay: Relay | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require(
            "Alerts",
            context=(context, Context),
            settings=(settings, AlertSettings),
            factories=(factories, dict),
            relay=(relay, Component | None),
        )
        for watched in factories.values():
            require("Alerts", factories=(watched, Watched))
        ids = {
            key: id_argument(each.id, "Alerts: factories", "Microsoft.DataFactory/factories")
            for key, each in factories.items()
        }
        for each in ids.values():
            context.require_own_subscription(each, "its alerts")
        factories = {key: replace(each, id=ids[key]) for key, each in factories.items()}
        super().__init__("Alerts", name, context, opts, after=makers(*ids.values()))
        self._context = context
        people: list[pulumi.Input[str]] = list({each.lower(): each for each in settings.action_group_ids}.values())
        relayed: list[pulumi.Input[str]] = []
        if settings.emails:
            people.append(self._group(name, "mail", emails=settings.emails))
        if relay:
            relayed.append(self._group(name, "relay", relay=relay))
        minutes = settings.long_run_minutes
        slow = f"A pipeline has been running for over {minutes} minutes."
        long_runs = _Search("long-run", slow, _LONG_RUNS.format(minutes=minutes), ("Pipeline", "RunId"), 2)
        failures = _Search(
            "run-failed", "A pipeline failed.", _FAILED_RUNS, ("Pipeline", "RunId", "Activity", "Error"), 1
        )
        billing = f"An SSIS runtime has been running, and billed, for over {minutes} minutes."
        left_running = _Search("ssis-running", billing, _SSIS_LEFT_RUNNING.format(minutes=minutes), ("Runtime",), 2)
        for key, factory in factories.items():
            for metric in _metrics(factory):
                # The relay hears of a failure from the logs, so it gets the metric only if nobody else does.
                groups = (people or relayed) if metric is _PIPELINE_FAILED else people + relayed
                self._metric_alert(f"{name}-{key}", key, factory, metric, groups)
            self._log_alert(f"{name}-{key}", key, factory, long_runs, people + relayed)
            if factory.ssis:
                self._log_alert(f"{name}-{key}", key, factory, left_running, people + relayed)
            if relayed:
                self._log_alert(f"{name}-{key}", key, factory, failures, relayed)
        self.register_outputs({})

    def _group(
        self, name: str, key: str, *, emails: list[str] | None = None, relay: Relay | None = None
    ) -> pulumi.Output[str]:
        names = self._context.names
        return monitor.ActionGroup(
            f"{name}-{key}",
            action_group_name=names.of("actionGroup", key),
            group_short_name=f"adf-{names.environment}"[:12],
            resource_group_name=self._context.resource_group,
            location="global",
            tags=self._context.tags,
            enabled=True,
            email_receivers=[
                monitor.MicrosoftCommonEmailReceiverArgs(
                    name=guid(address), email_address=address, use_common_alert_schema=True
                )
                for address in sorted({each.lower() for each in emails or ()})
            ],
            # The workflow's own address is unsigned, and calls to it fail silently.
            logic_app_receivers=[
                monitor.LogicAppReceiverArgs(
                    name="relay", resource_id=relay.id, callback_url=relay.url, use_common_alert_schema=True
                )
            ]
            if relay
            else [],
            opts=self.child(additional_secret_outputs=["logicAppReceivers"]),
        ).id

    def _metric_alert(
        self, name: str, key: str, factory: Watched, alert: _Metric, groups: list[pulumi.Input[str]]
    ) -> None:
        criterion = monitor.MetricCriteriaArgs(
            criterion_type="StaticThresholdCriterion",
            name=alert.metric,
            metric_name=alert.metric,
            metric_namespace="Microsoft.DataFactory/factories",
            time_aggregation=alert.aggregation,
            operator=alert.operator,
            threshold=alert.threshold,
            # One alert per pipeline or node, so that the first to fire does not hide the next.
            dimensions=[
                monitor.MetricDimensionArgs(name=dimension, operator="Include", values=[value])
                for dimension, value in alert.dimensions.items()
            ],
        )
        monitor.MetricAlert(
            f"{name}-{alert.key}",
            rule_name=self._context.names.of("alert", key, alert.key),
            resource_group_name=self._context.resource_group,
            location="global",
            tags=self._context.tags,
            description=alert.description,
            scopes=[factory.id],
            enabled=True,
            auto_mitigate=True,
            severity=alert.severity,
            evaluation_frequency="PT1M" if alert.window == "PT5M" else "PT5M",
            window_size=alert.window,
            criteria=monitor.MetricAlertSingleResourceMultipleMetricCriteriaArgs(
                odata_type="Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria", all_of=[criterion]
            ),
            actions=[monitor.MetricAlertActionArgs(action_group_id=group) for group in groups],
            opts=self.child(),
        )

    def _log_alert(
        self, name: str, key: str, factory: Watched, alert: _Search, groups: list[pulumi.Input[str]]
    ) -> None:
        condition = monitor.ConditionArgs(
            query=_with_empty_tables(alert.query),
            time_aggregation="Count",
            operator="GreaterThan",
            threshold=0,
            dimensions=[
                monitor.DimensionArgs(name=each, operator="Include", values=["*"]) for each in alert.dimensions
            ],
            failing_periods=monitor.ConditionFailingPeriodsArgs(),
        )
        monitor.ScheduledQueryRule(
            f"{name}-{alert.key}",
            rule_name=self._context.names.of("alert", key, alert.key),
            resource_group_name=self._context.resource_group,
            location=factory.region,
            tags=self._context.tags,
            kind="LogAlert",
            description=alert.description,
            scopes=[factory.id],  # Not the workspace: other stacks' factories may write to it too.
            enabled=True,
            auto_mitigate=True,  # Each run then fires once, however many evaluations see it.
            severity=alert.severity,
            evaluation_frequency="PT5M",
            window_size="PT5M",
            override_query_time_range="P2D",
            skip_query_validation=True,  # The tables appear with their first rows.
            criteria=monitor.ScheduledQueryRuleCriteriaArgs(all_of=[condition]),
            actions=monitor.ActionsArgs(action_groups=groups),
            opts=self.child(),
        )
