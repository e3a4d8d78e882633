import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from adfkit.content.model import ObjectId
from adfkit.deploy import digests, operations
from adfkit.deploy.model import Situation
from adfkit.deploy.notes import Owed
from adfkit.deploy.outcome import Outcome
from adfkit.stack.options import Options
from adfkit.stack.release import Release
from support.deploying import capture, content, event_trigger, steps, trigger, wait, window

SOURCE = {"pipeline.PL_1": wait(), "pipeline.Other": wait(), "trigger.TR": trigger("PL_1")}
EDITED = SOURCE | {"pipeline.PL_1": wait(2), "pipeline.Other": wait(2)}
RESCHEDULED = SOURCE | {"trigger.TR": trigger("PL_1", interval=2)}
ALL, SELECTED = ["--stop-triggers", "all"], ["--stop-triggers", "selected"]
ONLY_OTHER = ["--include", "pipeline.Other"]


def touched(site):
    return sorted({each.split("/")[1] for each in site.writes if " triggers/" in each})


@pytest.mark.parametrize(
    ("flags", "paused"),
    [
        ([], []),
        (ALL, ["Old", "TR"]),
        ([*ALL, "--keep-trigger-state"], ["Old", "TR"]),
        ([*ALL, *ONLY_OTHER], ["Old", "TR"]),
        (SELECTED, ["TR"]),
        ([*SELECTED, *ONLY_OTHER], []),
        (ONLY_OTHER, []),
        (["--include", "pipeline.PL_1"], []),
        (["--prune", "--keep-trigger-state", "--exclude", "trigger.Old", *ALL], ["Old", "TR"]),
    ],
)
def test_a_pipeline_change_pauses_only_the_triggers_asked_for_and_all_run_again(site, flags, paused):
    site.deploy(SOURCE | {"trigger.Old": trigger("Other")})

    site.deploy(EDITED, *flags)

    assert touched(site) == paused
    assert site.running == ["Old", "TR"]
    count = len(paused)
    assert [each.rpartition("/")[2] for each in site.writes if each.startswith("POST")] == ["stop"] * count + [
        "start"
    ] * count
    assert all(each.startswith("PUT") for each in site.writes[count : len(site.writes) - count])


def test_with_nothing_to_write_nothing_is_paused(site):
    site.deploy(SOURCE)

    assert steps(site.publish(*ALL)) == site.writes == []


def test_a_changed_trigger_is_down_only_around_its_own_write(site):
    site.deploy(SOURCE | {"trigger.Same": trigger("PL_1")})
    more = {f"pipeline.New{n}": wait() for n in range(8)}

    site.deploy(EDITED | more | {"trigger.Same": trigger("PL_1"), "trigger.TR": trigger("PL_1", interval=2)})

    assert site.writes[-3:] == ["POST triggers/TR/stop", "PUT triggers/TR", "POST triggers/TR/start"]
    assert touched(site) == ["TR"]


@pytest.mark.parametrize(
    ("before", "source", "flags", "expected"),
    [
        (None, "Started", [], "create start"),
        (None, "Stopped", [], "create"),
        (None, None, [], "create"),
        (None, "Started", ["--keep-trigger-state"], "create"),
        (None, "Started", ONLY_OTHER, ""),
        (None, "Started", ["--exclude", "trigger.*"], ""),
        ("Started", "Stopped", [], "stop update"),
        ("Started", None, [], "stop update start"),
        ("Started", "Stopped", ["--keep-trigger-state"], "stop update start"),
        ("Stopped", "Started", [], "update start"),
        ("Stopped", "Started", ONLY_OTHER, ""),
        ("Stopped", "Started", ["--stop-triggers", "none"], "update"),
        ("Stopped", None, [], "update"),
    ],
)
def test_the_state_in_which_a_trigger_ends(site, before, source, flags, expected):
    pipelines = {"pipeline.PL_1": wait(), "pipeline.Other": wait()}
    site.deploy(pipelines | ({"trigger.TR": trigger("PL_1", before)} if before else {}))

    result = site.deploy(pipelines | {"trigger.TR": trigger("PL_1", source, interval=2)}, *flags)

    assert steps(result) == [f"{action} trigger.TR" for action in expected.split()]
    assert site.running == (["TR"] if "start" in expected else [])


def test_a_change_of_state_alone_writes_nothing(site):
    site.deploy(SOURCE)

    site.deploy(SOURCE | {"trigger.TR": trigger("PL_1", "Stopped")})
    assert site.writes == ["POST triggers/TR/stop"]
    site.deploy(SOURCE)
    assert site.writes == ["POST triggers/TR/start"]


def test_a_mistyped_state_does_not_stop_a_trigger(site):
    site.deploy(SOURCE)

    assert "Use Started or Stopped" in site.refuses(SOURCE | {"trigger.TR": trigger("PL_1", "Running!")})


def test_without_stops_a_running_trigger_cannot_change(site):
    site.deploy(SOURCE)

    assert "trigger.TR is running" in site.refuses(RESCHEDULED, "--stop-triggers", "none")


def test_an_unchanged_schedule_outside_utc_is_left_alone(site):
    def local(start):
        return trigger(
            "PL_1", parameters={"day": "@trigger().startTime"}, timeZone="Tokyo Standard Time", startTime=start
        )

    site.deploy(SOURCE | {"trigger.TR": local("2025-01-01T08:00:00Z")})

    assert steps(site.deploy(SOURCE | {"trigger.TR": local("2025-01-01T08:00:00.000")})) == site.writes == []


def test_a_utc_schedule_without_its_z_is_refused_before_the_stop(site):
    site.deploy(SOURCE)

    message = site.refuses(SOURCE | {"trigger.TR": trigger("PL_1", startTime="2025-01-01T00:00:00")})

    assert "End its startTime with Z" in message


@pytest.mark.parametrize("flags", [[], ALL])
@pytest.mark.parametrize("refused", ["pipelines/PL_1", "triggers/TR"])
def test_after_a_refused_write_what_was_running_runs_again(site, flags, refused):
    site.deploy(SOURCE)
    site.server.inject(400, method="PUT", path=refused)

    result = site.deploy(EDITED | {"trigger.TR": trigger("PL_1", "Stopped", interval=2)}, *flags, code=1)

    assert site.running == ["TR"]
    assert json.loads(result.stdout)["leftStopped"] == []


@pytest.mark.parametrize("type", ["BlobEventsTrigger", "CustomEventsTrigger"])
def test_event_subscriptions_are_awaited(site, type):
    site.server.cloud.pending_polls = 3
    site.deploy(SOURCE | {"trigger.TR": event_trigger("PL_1", "/a/", type)})

    site.deploy(SOURCE | {"trigger.TR": event_trigger("PL_1", "/b/", type)})

    actions = [each.rpartition("/")[2] for each in site.writes]
    assert actions == ["unsubscribeFromEvents", "stop", "TR", "subscribeToEvents", "start"]
    assert site.running == ["TR"]


def test_a_subscription_that_never_settles_fails_the_run(site, monkeypatch):
    site.server.cloud.pending_polls = 10**9
    monkeypatch.setattr(operations, "PATIENCE_SECONDS", 0)

    result = site.deploy(SOURCE | {"trigger.TR": event_trigger("PL_1")}, code=1)

    assert "subscription was still not Enabled" in result.stderr


def test_passing_failures_are_retried_and_a_lasting_one_is_listed(site):
    def triggers(interval):
        return SOURCE | {f"trigger.{name}": trigger("PL_1", interval=interval) for name in ("A", "B", "C", "D")}

    site.deploy(triggers(1))
    site.server.inject(500, path="A/start")
    site.server.inject(409, path="B/stop", message="A concurrent operation is under way.")
    site.server.inject(400, path="C/start", times=3, message="Resource cannot be updated during provisioning")
    site.server.inject(400, path="D/start", times=None)

    result = site.deploy(triggers(2), code=1)

    assert site.running == ["A", "B", "C", "TR"]
    assert json.loads(result.stdout)["leftStopped"] == ["trigger.D"]
    assert "Left stopped: trigger.D." in result.stderr


def test_a_trigger_that_will_not_start_as_changed_runs_as_it_was(site):
    site.deploy(SOURCE)
    site.server.inject(400, path="TR/start", times=2, message="The recurrence is invalid.")

    result = site.deploy(RESCHEDULED, code=1)

    assert site.running == ["TR"]
    assert site.live("trigger.TR")["typeProperties"]["recurrence"]["interval"] == 1
    assert "earlier definition was put back. BadRequest: The recurrence is invalid." in result.stderr


def test_a_trigger_that_someone_paused_after_planning_is_not_started(site):
    site.deploy(SOURCE)
    site.when("GET triggers/TR", lambda: site.switch("trigger.TR", "stop"))

    site.deploy(RESCHEDULED, code=1)

    assert site.writes == site.running == []


def test_tumbling_windows_start_after_and_go_before_those_they_depend_on(site):
    site.deploy(SOURCE | {"trigger.A": window("PL_1", after="B"), "trigger.B": window("PL_1")})
    assert site.writes.index("POST triggers/B/start") < site.writes.index("PUT triggers/A")

    site.deploy(SOURCE, "--prune")
    assert site.writes == ["POST triggers/A/stop", "DELETE triggers/A", "POST triggers/B/stop", "DELETE triggers/B"]


def test_change_data_capture_is_stopped_for_its_write_and_keeps_its_state(site):
    site.deploy({"adfcdc.C": capture(15)})
    site.switch("adfcdc.C", "start")
    assert steps(site.plan()) == []

    site.deploy({"adfcdc.C": capture(30)})
    assert site.writes == ["POST adfcdcs/C/stop", "PUT adfcdcs/C", "POST adfcdcs/C/start"]

    site.deploy({"pipeline.P": wait()}, "--prune")
    assert [each for each in site.writes if "adfcdcs" in each] == ["POST adfcdcs/C/stop", "DELETE adfcdcs/C"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("flags", "moment"), [([], "PUT triggers/TR"), (ALL, "PUT pipelines/PL_1")])
def test_an_interruption_ends_with_the_triggers_running(site, monkeypatch, number, flags, moment):
    site.deploy(SOURCE | {"pipeline.Gone": wait()})
    handled, install = threading.Event(), signal.signal

    def watched(each, handler):
        wrap = getattr(handler, "__name__", "") == "handler"
        return install(each, (lambda *arguments: (handler(*arguments), handled.set())) if wrap else handler)

    monkeypatch.setattr(signal, "signal", watched)
    site.when(moment, lambda: (signal.raise_signal(number), handled.wait(30)))

    result = site.deploy(EDITED | {"trigger.TR": trigger("PL_1", interval=2)}, "--prune", *flags, code=1)

    assert "Please wait" in result.stderr and "Interrupted" in result.stderr
    assert site.running == ["TR"]
    assert "Gone" in site.names("pipeline")


@pytest.mark.parametrize("state", ["Started", None])
def test_after_a_kill_a_fresh_machine_starts_what_was_running(site, state):
    site.deploy(SOURCE)
    site.source(SOURCE | {"trigger.TR": trigger("PL_1", state, interval=2)})
    site.when("PUT triggers/TR", lambda: (process.kill(), process.wait()))
    command = [sys.executable, "-m", "adfkit", "publish", site.folder, "--factory-id", site.id, "--yes"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert process.wait() != 0 and site.running == []
    while site.live("trigger.TR")["typeProperties"]["recurrence"]["interval"] != 2:
        pass  # The write that was under way still lands.
    assert not list(Path(".adfkit").glob("factories/*/stopped"))
    shutil.rmtree(".adfkit")
    site.let_a_minute_pass()

    result = site.publish()

    assert site.running == ["TR"] and site.records == {}
    assert "Taking over from" in result.stderr
    if state is None:
        site.switch("trigger.TR", "stop")  # A later stop is someone's decision, and is respected.
        assert steps(site.publish()) == []


@pytest.mark.parametrize("edited", [False, True])
def test_an_event_trigger_that_a_kill_left_unsubscribed_is_subscribed_again(site, edited):
    source = {"pipeline.P": wait(), "trigger.E": event_trigger("P")}
    site.deploy(source)
    site.note(stopped=["trigger.E"], age=62)
    site.switch("trigger.E", "unsubscribeFromEvents")
    if edited:  # Its own change is then held back by a failure.
        site.server.inject(400, method="PUT", path="pipelines/P")
        source = {"pipeline.P": wait(2), "trigger.E": event_trigger("P", "/other/")}

    site.deploy(source, code=int(edited))

    assert site.writes[-2:] == ["POST triggers/E/subscribeToEvents", "POST triggers/E/start"]
    assert edited or steps(site.plan()) == []


def test_subscriptions_that_fail_do_not_hold_back_other_changes(site, monkeypatch):
    monkeypatch.setattr("adfkit.deploy.schedule.WORKERS", 1)
    monkeypatch.setattr("adfkit.deploy.operations.PATIENCE_SECONDS", -1)
    site.server.cloud.pending_polls = 5

    result = site.deploy({"pipeline.P": wait()} | {f"trigger.E{n}": event_trigger("P") for n in range(10)}, code=1)

    assert len(site.names("trigger")) == 10 and "did not run" not in result.stderr


def test_a_refresh_shows_what_a_kill_left_stopped_even_without_a_state_in_the_source():
    source = content({"pipeline.P": wait(), "trigger.T": trigger("P", None)})
    published = digests.record(Release(source), source, Outcome())
    after_kill = Situation(Owed(frozenset([ObjectId.parse("trigger.T")])))

    assert digests.observed(published, source, Options(), [], Situation()) == digests.source_digests(Release(source))
    assert digests.observed(published, source, Options(), [], after_kill)["trigger.T"] == "left stopped in the factory"


@pytest.mark.parametrize(
    ("change", "told"),
    [({"state": "${Env:STATE}"}, "has the runtimeState"), ({"startTime": "${Env:START}"}, "would not start")],
)
def test_a_token_that_nothing_fills_in_does_not_stop_a_trigger(site, change, told):
    site.deploy({"pipeline.P": wait(), "trigger.T": trigger("P")})
    assert told in site.refuses({"pipeline.P": wait(), "trigger.T": trigger("P", **change)})
    assert site.running == ["T"]
