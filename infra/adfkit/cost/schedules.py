"""Read when a trigger fires."""

from __future__ import annotations

import re
from calendar import monthrange
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from adfkit.content.model import Json, JsonObject
from adfkit.content.shapes import as_list, as_object

HOUR, DAY, WEEK, MONTH = 60, 24 * 60, 7 * 24 * 60, 30 * 24 * 60
"""In minutes. A month has 30 days, as in Microsoft's pricing examples."""

_UNITS = {"minute": 1, "hour": HOUR, "day": DAY, "week": WEEK, "month": MONTH}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}
_CYCLE = 28 * 12
"""In months. Until 2100, the calendar repeats after that many."""
_EVENTS = {
    "BlobEventsTrigger": "on storage events",
    "BlobTrigger": "on storage events",
    "CustomEventsTrigger": "on custom events",
    "ChainingTrigger": "after other pipelines",
    "RerunTumblingWindowTrigger": "once for each window that it reruns",
}


@dataclass(frozen=True, slots=True)
class Schedule:
    """A trigger fires at each of `offsets`, in minutes, within every `period`."""

    sentence: str
    """Such as "every 2 hours" or "on storage events"."""
    period: float = MONTH
    offsets: tuple[int, ...] | None = None
    """None when the files do not say how often it fires."""
    ends: datetime | None = None
    starts: datetime | None = field(default=None, compare=False)
    average: float | None = None
    """Its runs in a month, if they depend on the calendar. The period and offsets then only come close to that."""

    @property
    def runs_per_month(self) -> float | None:
        if self.average is not None:
            return self.average
        return None if self.offsets is None else len(self.offsets) * MONTH / self.period


def evenly(runs_per_month: float) -> Schedule:
    """That many runs, the same time apart."""
    sentence = f"{runs_per_month:,g} times a month"
    return Schedule(sentence, MONTH / runs_per_month, (0,)) if runs_per_month else Schedule(sentence, offsets=())


def schedule_of(trigger: JsonObject) -> Schedule:
    """The schedule of a trigger with these properties."""
    type_, settings = str(trigger.get("type")), as_object(trigger.get("typeProperties"))
    if type_ in _EVENTS:
        return Schedule(_EVENTS[type_])
    recurrence = as_object(settings.get("recurrence")) if type_ == "ScheduleTrigger" else settings
    unit = str(recurrence.get("frequency")).lower()
    intervals = numbers([recurrence.get("interval", 1)], range(1, 1_000_000))
    if unit not in _UNITS or not intervals:
        return Schedule("on a schedule that cannot be read")

    ends, starts = _moment(recurrence.get("endTime")), _moment(recurrence.get("startTime"))
    start = starts or datetime(2001, 1, 1)  # A Monday, and the first of a month.
    detail = as_object(recurrence.get("schedule"))
    days, share, on = _days(unit, detail, start, intervals[0])
    times, at = times_of_day(unit, detail, start)
    if not starts:  # What the schedule leaves open is then not known.
        on = on if any(map(detail.get, ("weekDays", "monthDays", "monthlyOccurrences"))) else ""
        at = at if any(map(detail.get, ("hours", "minutes"))) else ""
    sentence = (f"every {unit}" if intervals == [1] else f"every {intervals[0]} {unit}s") + on + at
    if _UNITS[unit] >= DAY and (on or at):
        zone, own = str(recurrence.get("timeZone") or "UTC"), start.tzname()
        # Microsoft says that a start's Z overrides the zone. Whether it does so for listed hours too is not known.
        doubtful = own and detail.get("hours") and own != zone.upper()
        sentence += f" ({own}, as its start is written, or else {zone})" if doubtful else f" ({own or zone})"
    if re.search("[1-9]", delay := str(settings.get("delay"))):
        sentence += f", with a delay of {delay}"
    offsets = tuple(day * DAY + time for day in days for time in times)
    period = intervals[0] * _UNITS[unit]
    if share == 1:
        return Schedule(sentence, period, offsets, ends, starts)
    # Stretched by whole days, so that it still shares compute with other triggers at its times of day.
    stretched = round(period / share / DAY) * DAY
    return Schedule(sentence, stretched, offsets, ends, starts, len(offsets) * share * MONTH / period)


def _days(unit: str, detail: JsonObject, start: datetime, interval: int) -> tuple[list[int], float, str]:
    """The days on which it fires in its fullest period, from 0, the share of them in an average one, and the words."""
    if unit == "week":
        days = weekdays(as_list(detail.get("weekDays"))) or [start.weekday()]
        return days, 1, f" on {_listed(_DAYS[day] for day in days)}"
    if unit != "month":
        return [0], 1, ""
    dates = [each for each in numbers(detail.get("monthDays"), range(-31, 32)) if each]
    occurrences, words = [], []
    for entry in map(as_object, as_list(detail.get("monthlyOccurrences"))):
        for weekday in weekdays([entry.get("day")]):
            which = [each for each in numbers([entry.get("occurrence")], range(-5, 6)) if each]
            occurrences += [(weekday, each) for each in which or range(1, 6)]
            ordinal = f"the {_ORDINALS.get(which[0], f'{_ORDINALS.get(-which[0])} last')}" if which else "each"
            words.append(f"{ordinal} {_DAYS[weekday]}")
    for date in dates:
        words.append(f"day {date}" if date > 0 else "the last day" if date == -1 else f"day {-date} from the end")
    if not words:  # Whether a start on the 31st then skips the shorter months is not documented.
        return [start.day - 1], 1, f" on day {start.day}"
    return *_in_calendar(dates, occurrences, start, interval), f" on {_listed(words)}"


def _in_calendar(
    dates: list[int], occurrences: list[tuple[int, int]], start: datetime, interval: int
) -> tuple[list[int], float]:
    """A month that lacks a day is passed over, and a day that is named twice fires once."""

    def days_in(first_weekday: int, length: int) -> list[int]:
        month = range(length)
        picks = [(month, date) for date in dates]
        picks += [(month[(weekday - first_weekday) % 7 :: 7], which) for weekday, which in occurrences]
        return sorted({among[nth - 1 if nth > 0 else nth] for among, nth in picks if abs(nth) <= len(among)})

    first = (start.year - 2001) * 12 + start.month - 1
    visited = {(first + step * interval) % _CYCLE for step in range(_CYCLE)}
    months = Counter(monthrange(2001 + each // 12, each % 12 + 1) for each in visited)
    # Of equals, the one most like the estimate's own month: 30 days from a Monday.
    fullest = max((days_in(*each) for each in sorted(months, key=lambda each: (each[1] != 30, each))), key=len)
    total = sum(len(days_in(*each)) * count for each, count in months.items())
    return fullest, total / (len(visited) * len(fullest)) if fullest else 1


def times_of_day(unit: str, detail: JsonObject, start: datetime) -> tuple[list[int], str]:
    """The minutes of one day, or of one hour, at which it fires, and the words for them."""
    minutes, hours = numbers(detail.get("minutes"), range(60)), numbers(detail.get("hours"), range(24))
    if unit == "minute" or (unit == "hour" and not minutes):
        return [start.hour * HOUR + start.minute], ""
    past = _listed(f":{minute:02}" for minute in minutes)
    if unit == "hour":
        return minutes, f" at {past}"
    if minutes and not hours:  # The service then fires in every hour.
        return [hour * HOUR + minute for hour in range(24) for minute in minutes], f" at {past} of every hour"
    times = [hour * HOUR + minute for hour in hours or [start.hour] for minute in minutes or [start.minute]]
    clock = [f"{time // HOUR:02}:{time % HOUR:02}" for time in times]
    return times, f" at {_listed(clock)}" if len(clock) <= 4 else f", {len(clock)} times from {clock[0]} to {clock[-1]}"


def numbers(values: Json, allowed: range) -> list[int]:
    texts = (str(each).strip() for each in as_list(values))
    return sorted({int(text) for text in texts if re.fullmatch(r"-?[0-9]{1,9}", text) and int(text) in allowed})


def weekdays(names: list[Json]) -> list[int]:
    wanted = {str(name).capitalize() for name in names}
    return [number for number, name in enumerate(_DAYS) if name in wanted]


def _moment(text: Json) -> datetime | None:
    try:
        return datetime.fromisoformat(str(text))
    except ValueError:
        return None


def _listed(words: Iterable[str]) -> str:
    *most, last = [*words] or [""]
    return f"{', '.join(most)} and {last}" if most else last
