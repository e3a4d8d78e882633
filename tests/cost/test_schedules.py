from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adfkit.cost import timeline
from adfkit.cost.schedules import MONTH, Schedule, schedule_of


def recurring(frequency, interval=1, **schedule):
    recurrence = {
        "frequency": frequency,
        "interval": interval,
        "startTime": "2026-01-06T04:30:00Z",
        "schedule": schedule,
    }
    return {"type": "ScheduleTrigger", "typeProperties": {"recurrence": recurrence}}


@pytest.mark.parametrize(
    ("trigger", "runs", "sentence"),
    [
        (recurring("Minute", 15), 2880, "every 15 minutes"),
        (recurring("hour", "2"), 360, "every 2 hours"),
        (recurring("Hour", minutes=[0, 30]), 1440, "every hour at :00 and :30"),
        (recurring("Day"), 30, "every day at 04:30 (UTC)"),
        (recurring("Day", 2, hours=[17, 5, 5]), 30, "every 2 days at 05:30 and 17:30 (UTC)"),
        (recurring("Day", minutes=[15]), 720, "every day at :15 of every hour (UTC)"),
        (recurring("Day", hours=[*range(9, 17)], minutes=[0]), 240, "every day, 8 times from 09:00 to 16:00 (UTC)"),
        (recurring("Week"), 30 / 7, "every week on Tuesday at 04:30 (UTC)"),
        (recurring("Week", weekDays=["friday", "Monday"]), 60 / 7, "every week on Monday and Friday at 04:30 (UTC)"),
        (recurring("Month", 3), 1 / 3, "every 3 months on day 6 at 04:30 (UTC)"),
        (recurring("Month", monthDays=[1, -1]), 2, "every month on the last day and day 1 at 04:30 (UTC)"),
        (
            recurring("Month", monthlyOccurrences=[{"day": "Friday", "occurrence": -2}, {"day": "Monday"}]),
            1 + 1461 / 48 / 7,
            "every month on the second last Friday and each Monday at 04:30 (UTC)",
        ),
        (
            {"type": "TumblingWindowTrigger", "typeProperties": {"frequency": "Hour", "interval": 24}},
            30,
            "every 24 hours",
        ),
        ({"type": "BlobEventsTrigger"}, None, "on storage events"),
        (recurring("Hour", 0), None, "on a schedule that cannot be read"),
        (recurring("[parameters('frequency')]"), None, "on a schedule that cannot be read"),
    ],
)
def test_a_trigger_gives_its_runs_and_a_sentence(trigger, runs, sentence):
    schedule = schedule_of(trigger)
    assert (schedule.runs_per_month, schedule.sentence) == (pytest.approx(runs), sentence)


@pytest.mark.parametrize(
    ("start", "schedule", "sentence"),
    [
        ("2026-01-06T04:30:00", {}, "every week on Tuesday at 04:30 (Tokyo Standard Time)"),
        ("2026-01-06T04:30:00Z", {}, "every week on Tuesday at 04:30 (UTC)"),
        ("2026-01-06T04:30:00+02:00", {}, "every week on Tuesday at 04:30 (UTC+02:00)"),
        (
            "2026-01-06T04:30:00Z",
            {"hours": [6]},
            "every week on Tuesday at 06:30 (UTC, as its start is written, or else Tokyo Standard Time)",
        ),
        (None, {}, "every week"),
        (None, {"hours": [6]}, "every week at 06:00 (Tokyo Standard Time)"),
    ],
)
def test_a_sentence_gives_only_the_day_time_and_zone_that_the_file_does(start, schedule, sentence):
    trigger = recurring("Week", **schedule)
    trigger["typeProperties"]["recurrence"] |= {"startTime": start, "timeZone": "Tokyo Standard Time"}
    assert schedule_of(trigger).sentence == sentence


SCALARS = st.none() | st.integers(-40, 70) | st.sampled_from(["Monday", "7", "x", 1.5, True])
OCCURRENCES = st.fixed_dictionaries({"day": SCALARS, "occurrence": SCALARS})


@given(
    st.sampled_from(["Minute", "Hour", "Day", "Week", "Month"]),
    SCALARS,
    st.dictionaries(
        st.sampled_from(["minutes", "hours", "weekDays", "monthDays", "monthlyOccurrences"]),
        SCALARS | st.lists(SCALARS | OCCURRENCES, max_size=4),
    ),
)
def test_any_recurrence_is_read_without_a_crash(frequency, interval, detail):
    schedule = schedule_of(recurring(frequency, interval, **detail))
    assert "None" not in schedule.sentence
    assert bool(timeline.starts(schedule)) == bool(schedule.runs_per_month)


@given(st.sets(st.integers(0, 119), min_size=1, max_size=4), st.integers(0, 300), st.integers(1, 130))
def test_busy_time_agrees_with_counting_minute_by_minute(offsets, delay, length):
    busy = timeline.busy(timeline.starts(Schedule("", 120, tuple(offsets))), [(delay, delay + length)])
    minutes = {(offset + delay + minute) % 120 for offset in offsets for minute in range(length)}
    assert timeline.hours_per_month(busy) == pytest.approx(len(minutes) * MONTH / 120 / 60)


def fires(day, month_days, occurrences):
    ahead = (day.replace(day=28) + timedelta(4)).replace(day=1) - day
    weeks = (None, (day.day + 6) // 7, -((ahead.days + 6) // 7))
    on_weekday = any(name == f"{day:%A}" and which in weeks for name, which in occurrences)
    return on_weekday or day.day in month_days or -ahead.days in month_days


@pytest.mark.parametrize("interval", [1, 2, 3, 7, 12])
@pytest.mark.parametrize(
    ("month_days", "occurrences"),
    [
        *(([day], []) for day in (1, 28, 29, 30, 31, -1, -28, -29, -30, -31)),
        *(([], [("Friday", which)]) for which in (1, 4, 5, -1, -5, None)),
        ([31, -1], []),
        ([1, 31], []),
        ([28, 29, 30, 31, -1], []),
        ([], [("Friday", 4), ("Friday", -1)]),
        ([], [("Friday", None), ("Friday", 1)]),
        ([1], [("Monday", 1)]),
    ],
)
def test_a_monthly_schedule_agrees_with_counting_day_by_day(month_days, occurrences, interval):
    years = 28
    days = (date(2026, 1, 1) + timedelta(each) for each in range(years * 1461 // 4))
    active = (day for day in days if ((day.year - 2026) * 12 + day.month - 1) % interval == 0)
    runs = 2 * sum(fires(day, month_days, occurrences) for day in active)
    entries = [{"day": name, "occurrence": which} for name, which in occurrences]
    trigger = recurring("Month", interval, hours=[6, 18], monthDays=month_days, monthlyOccurrences=entries)
    assert schedule_of(trigger).runs_per_month == pytest.approx(runs / years / 12)


@pytest.mark.parametrize(("month_days", "in_seven_months"), [([31], 4), ([1, 31], 11), ([1, -1], 14), ([31, -1], 7)])
def test_shared_compute_wakes_only_in_the_months_that_have_the_day(month_days, in_seven_months):
    starts = timeline.starts(schedule_of(recurring("Month", monthDays=month_days)))
    assert starts.bit_count() == in_seven_months
    assert starts & timeline.starts(schedule_of(recurring("Day"))) == starts


def test_a_day_that_never_comes_costs_nothing():
    trigger = recurring("Month", 12, monthDays=[31])
    trigger["typeProperties"]["recurrence"]["startTime"] = "2026-04-01T00:00:00Z"
    schedule = schedule_of(trigger)
    assert (schedule.runs_per_month, timeline.starts(schedule)) == (0, 0)
