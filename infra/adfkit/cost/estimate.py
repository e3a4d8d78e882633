"""The least that a factory's runs cost in a month, by pipeline and by runtime."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from adfkit.analysis.factory import FactoryView
from adfkit.analysis.objects import ObjectView
from adfkit.analysis.pipeline import Pipeline
from adfkit.analysis.runtimes import Hosting
from adfkit.content.model import Kind, ObjectId
from adfkit.cost import timeline
from adfkit.cost.infrastructure import Infrastructure, infrastructure
from adfkit.cost.meters import Meter, Pool, Rate, literal_number
from adfkit.cost.schedules import Schedule, evenly, schedule_of
from adfkit.cost.settings import Assumptions, CostSettings
from adfkit.cost.usage import MOST, Assumed, Profiler
from adfkit.errors import did_you_mean

if TYPE_CHECKING:  # Without a stack, an estimate need not wait for its settings to load.
    from adfkit.settings.stack import StackSettings


@dataclass(frozen=True, slots=True)
class Charge:
    """A month's use of one meter on one runtime."""

    runtime: str
    meter: Meter
    quantity: float
    unit: str
    cost: float
    shared: bool = False
    """It is for compute that stays awake between activities, and so belongs to no pipeline."""
    price: float = 0
    """For one unit."""


@dataclass(frozen=True, slots=True)
class ActivityCost:
    name: str
    meters: tuple[Meter, ...]
    times: float
    """How often it runs in one run of its pipeline."""
    price: float
    """For one time, without the activities inside it and compute that is kept alive."""


@dataclass(frozen=True, slots=True)
class PipelineCost:
    name: str
    runs: float
    per_run: float
    """One run's own activities, without the pipelines that it calls."""
    monthly: float
    charges: list[Charge]
    starts: float
    """The runs that no other pipeline starts. Each start is billed as one more activity run."""
    charges_per_run: list[Charge]
    activities: list[ActivityCost]
    calls_per_run: float
    """What the pipelines that it calls, directly or not, add to one run."""

    @property
    def per_run_with_start(self) -> float:
        """The month's average, so that `runs` times this is `monthly`."""
        return self.monthly / self.runs if self.runs else self.per_run

    @property
    def monthly_with_calls(self) -> float:
        return self.monthly + self.runs * self.calls_per_run


@dataclass(frozen=True, slots=True)
class RuntimeCost:
    name: str
    hosting: Hosting
    monthly: float
    shared: float
    """The part of `monthly` that is in no pipeline's cost."""
    charges: list[Charge]


@dataclass(frozen=True, slots=True)
class TriggerRuns:
    name: str
    schedule: str
    runs: float
    """As counted."""
    remark: str = ""


@dataclass(frozen=True, slots=True)
class Estimate:
    """Pipelines and runtimes come dearest first. The runtimes add up to `total`."""

    total: float
    pipelines: list[PipelineCost]
    runtimes: list[RuntimeCost]
    triggers: list[TriggerRuns]
    assumed: list[Assumed]
    notes: list[str]
    settings: CostSettings
    infrastructure: Infrastructure | None = None
    """The stack's, if one was given. It is not in `total`."""

    @property
    def total_with_infrastructure(self) -> float:
        return self.total + (self.infrastructure.monthly if self.infrastructure else 0)

    @property
    def currency(self) -> str:
        return self.settings.prices.currency


def estimate(
    factory: FactoryView,
    settings: CostSettings | None = None,
    *,
    left_out: Container[ObjectId] = (),
    borrowed: Container[ObjectId] = (),
    today: date | None = None,
    stack: StackSettings | None = None,
) -> Estimate:
    """Price a month of successful runs.

    What is `left_out` of the release is not priced, but for a pipeline that the release's own objects start.
    `borrowed` objects are those of whichever stack has them, because none was named.
    With a `stack`, its infrastructure is priced too.
    """
    settings = settings or CostSettings()
    triggers, started = [], []
    for trigger in (each for each in factory.of_kind(Kind.TRIGGER) if each.id not in left_out):
        counted, row = _trigger(trigger, settings.assumptions, today or date.today())
        triggers.append(row)
        # A chaining trigger also refers to the pipelines that it waits for.
        own = [each for each in trigger.references if each.path[0] in ("pipeline", "pipelines")]
        targets = (factory.get(reference.target) for reference in own)
        started += [(each, counted) for each in targets if isinstance(each, Pipeline)]

    triggered = {pipeline for pipeline, _ in started}
    order = _callees_first(
        factory, [each for each in factory.pipelines if each.id not in left_out or each in triggered]
    )
    profiler = Profiler(factory, settings)
    for pipeline in order:
        profiler.profile(pipeline)
    for name, given in settings.assumptions.pipelines.items():
        if isinstance(by_hand := factory.get(ObjectId(Kind.PIPELINE, name)), Pipeline) and by_hand in profiler.usage:
            started.append((by_hand, evenly(given.runs_per_month)))

    starts: dict[Pipeline, float] = defaultdict(float)
    for pipeline, schedule in started:
        starts[pipeline] += schedule.runs_per_month or 0
    runs = defaultdict(float, starts)
    pipelines = []
    used: dict[Rate, float] = defaultdict(float)
    for pipeline in reversed(order):
        usage = profiler.usage[pipeline]
        for callee, count in usage.calls.items():
            runs[callee] = min(runs[callee] + runs[pipeline] * count, MOST)
        own_use = defaultdict(float, {billed: each * runs[pipeline] for billed, each in usage.quantities.items()})
        own_use[profiler.orchestration] += starts[pipeline]  # Starting a pipeline counts as an activity run.
        for billed, quantity in own_use.items():
            used[billed] += quantity
        charges = _charges(own_use)
        once = _charges(usage.quantities)
        activities = [ActivityCost(x.activity, x.meters, times, x.price) for x, times in usage.activities.items()]
        pipelines.append(
            PipelineCost(
                name=pipeline.name,
                runs=runs[pipeline],
                per_run=_sum(once),
                monthly=_sum(charges),
                charges=charges,
                starts=starts[pipeline],
                charges_per_run=once,
                activities=sorted(activities, key=lambda each: -each.times * each.price),
                calls_per_run=sum(count * profiler.usage[callee].cost for callee, count in usage.calls.items()),
            )
        )

    nodes = dict(_nodes(factory, profiler))
    runtimes = _by_runtime(used, _shared(started, profiler) | nodes)
    elsewhere = {billed.runtime.id for billed in nodes}.union(factory.owned if stack else ())
    return Estimate(
        total=sum(each.monthly for each in runtimes),
        pipelines=sorted(pipelines, key=lambda each: (-each.monthly, -each.per_run, each.name.lower())),
        runtimes=runtimes,
        triggers=sorted(triggers, key=lambda each: (-each.runs, each.name.lower())),
        assumed=profiler.assumed,
        notes=[
            *_unpublished(order, left_out),
            *_uncounted(factory, left_out),
            *_doubts(factory, used, borrowed),
            *_billed_by_time(factory, elsewhere, left_out),
            *_without_a_price(settings.assumptions, elsewhere),
            *_unmatched(factory, settings.assumptions),
        ],
        settings=settings,
        infrastructure=infrastructure(stack, settings) if stack else None,
    )


def _callees_first(factory: FactoryView, roots: Iterable[Pipeline]) -> list[Pipeline]:
    """Depth first and without recursion, since a chain of calls can be long. A cycle is cut where it closes."""
    seen: set[Pipeline] = set()
    order: list[Pipeline] = []
    stack: list[tuple[Pipeline | None, Iterator[Pipeline]]]
    stack = [(None, iter(sorted(roots, key=lambda each: not factory.calls.triggers(each))))]
    while stack:
        if (callee := next(stack[-1][1], None)) is None:
            order += filter(None, [stack.pop()[0]])
        elif callee not in seen:
            seen.add(callee)
            stack.append((callee, iter(factory.calls.callees(callee))))
    return order


def _trigger(trigger: ObjectView, assumptions: Assumptions, today: date) -> tuple[Schedule, TriggerRuns]:
    schedule = schedule_of(trigger.properties)
    given = next((runs for name, runs in assumptions.triggers.items() if name.lower() == trigger.id.key), None)
    stopped = str(trigger.properties.get("runtimeState")).lower() in ("stopped", "disabled")
    if given is not None:
        counted, remark = evenly(given), "from your settings"
    elif stopped and not assumptions.count_stopped_triggers:
        counted, remark = evenly(0), "stopped"
    elif schedule.ends and schedule.ends.date() < today:
        counted, remark = evenly(0), "ended"
    elif schedule.offsets is None:
        counted, remark = evenly(assumptions.event_runs_per_month), "assumed"
    elif schedule.starts and schedule.starts.date() > today:
        counted, remark = schedule, f"not before {schedule.starts.date()}"  # A review must price it all the same.
    else:
        counted, remark = schedule, f"until {schedule.ends.date()}" if schedule.ends else ""
    return counted, TriggerRuns(trigger.name, schedule.sentence, counted.runs_per_month or 0, remark)


def _shared(started: list[tuple[Pipeline, Schedule]], profiler: Profiler) -> dict[Rate, float]:
    """A month's use of the compute that stays awake. Runs that are close together share it."""
    spans: dict[tuple[Pool, Schedule], list[timeline.Span]] = defaultdict(list)
    for pipeline, schedule in started:
        for pool, own in profiler.usage[pipeline].spans.items():
            spans[pool, schedule] += own
    busy: dict[Pool, int] = defaultdict(int)
    for (pool, schedule), together in spans.items():
        busy[pool] |= timeline.busy(timeline.starts(schedule), timeline.merged(together))
    used: dict[Rate, float] = defaultdict(float)
    for pool, minutes in busy.items():
        awake = timeline.lasting(minutes, pool.time_to_live + 1)
        used[pool.rate] += pool.size * timeline.hours_per_month(awake & ~minutes if pool.idle_only else awake)
    return used


def _nodes(factory: FactoryView, profiler: Profiler) -> Iterator[tuple[Rate, float]]:
    for name, given in profiler.assumptions.runtimes.items():
        view = factory.get(ObjectId(Kind.INTEGRATION_RUNTIME, name))
        if view and given.node_hour_price is not None:
            runtime = profiler.placement.runtime(view.id)
            count = (literal_number(runtime.compute.get("numberOfNodes")) or 1) if given.nodes is None else given.nodes
            yield Rate(runtime, Meter.NODES, "node-hours", given.node_hour_price), count * given.hours_per_month


def _charges(used: Mapping[Rate, float], shared: bool = False) -> list[Charge]:
    return [
        Charge(
            billed.runtime.id.name, billed.meter, quantity, billed.unit, quantity * billed.price, shared, billed.price
        )
        for billed, quantity in used.items()
        if quantity
    ]


def _sum(charges: Iterable[Charge]) -> float:
    return sum(charge.cost for charge in charges)


def _by_runtime(own: Mapping[Rate, float], shared: Mapping[Rate, float]) -> list[RuntimeCost]:
    everything = sorted(_charges(own) + _charges(shared, shared=True), key=lambda charge: -charge.cost)
    rows = []
    for runtime in dict.fromkeys(billed.runtime for billed in (*own, *shared)):
        if charges := [charge for charge in everything if charge.runtime == runtime.id.name]:
            awake = _sum(charge for charge in charges if charge.shared)
            rows.append(RuntimeCost(runtime.id.name, runtime.hosting, _sum(charges), awake, charges))
    return sorted(rows, key=lambda each: (-each.monthly, each.name.lower()))


def _unpublished(priced: Iterable[Pipeline], left_out: Container[ObjectId]) -> Iterator[str]:
    for object_id in sorted(each.id for each in priced if each.id in left_out):
        yield f"{object_id} is not published, but what is published starts it. It is priced as its file stands."


def _uncounted(factory: FactoryView, left_out: Container[ObjectId]) -> Iterator[str]:
    for object_id in sorted(each.id for each in factory.of_kind(Kind.TRIGGER) if each.id in left_out):
        yield f"{object_id} is not published, so any runs that it starts are not counted."


def _doubts(factory: FactoryView, used: Iterable[Rate], borrowed: Container[ObjectId]) -> Iterator[str]:
    for name in sorted({billed.runtime.id.name for billed in used if not billed.runtime.defined}):
        yield f"Runtime {name!r} is not in the source, so it is priced as a plain Azure runtime. Give --stack."
    for name in sorted({billed.runtime.id.name for billed in used if billed.runtime.id in borrowed}):
        yield f"Runtime {name!r} is priced as one of the stacks declares it, and they may differ. Give --stack."


def _billed_by_time(factory: FactoryView, priced: Container[ObjectId], left_out: Container[ObjectId]) -> Iterator[str]:
    published = (each for each in factory.content if each not in left_out)
    for object_id in dict.fromkeys(each for each in (*published, *factory.owned) if each not in priced):
        view = factory.get(object_id)
        if object_id.kind is Kind.CHANGE_DATA_CAPTURE:
            yield f"{object_id} is billed for every hour that it runs, which is not included."
        elif object_id.kind is Kind.MANAGED_PRIVATE_ENDPOINT:
            yield f"{object_id} is billed for every hour that it exists, which is not included."
        elif view and object_id.kind is Kind.INTEGRATION_RUNTIME and "ssisProperties" in view.type_properties:
            yield f"{object_id} is billed for every hour that its SSIS nodes run. Price them in assumptions.runtimes."


def _without_a_price(assumptions: Assumptions, priced: Container[ObjectId]) -> Iterator[str]:
    for name, given in assumptions.runtimes.items():
        if given.node_hour_price is None and ObjectId(Kind.INTEGRATION_RUNTIME, name) not in priced:
            yield f"The nodes of {name!r} are not priced. Give their nodeHourPrice, or the --stack that creates them."


def _unmatched(factory: FactoryView, assumptions: Assumptions) -> Iterator[str]:
    """Not errors: the same settings also price the base branch, which may lack an object."""

    def absent(what: str, names: Iterable[str], present: Iterable[str]) -> Iterator[str]:
        known = {name.lower(): name for name in present}
        for name in names:
            if name.lower() not in known:
                near = did_you_mean(name, known.values())
                yield f"The assumption for {what} {name!r} matches nothing. {near}".strip()

    yield from absent("trigger", assumptions.triggers, (each.name for each in factory.of_kind(Kind.TRIGGER)))
    yield from absent("pipeline", assumptions.pipelines, (each.name for each in factory.pipelines))
    runtimes = (each.name for each in (*factory.content, *factory.owned) if each.kind is Kind.INTEGRATION_RUNTIME)
    yield from absent("runtime", assumptions.runtimes, runtimes)
    types = (activity.type for pipeline in factory.pipelines for activity in pipeline.activities)
    yield from absent("type", assumptions.minutes_by_type, types)
    for name, given in assumptions.pipelines.items():
        if isinstance(pipeline := factory.get(ObjectId(Kind.PIPELINE, name)), Pipeline):
            yield from absent("activity", given.activities, (each.name for each in pipeline.activities))
