import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adfkit.content.model import Content
from adfkit.deploy.diff import mismatches
from adfkit.deploy.model import Action, Situation
from adfkit.deploy.planner import plan
from adfkit.errors import InputError
from adfkit.reports import plan as report
from adfkit.stack.options import Options
from adfkit.stack.release import Release
from support.deploying import (
    calls,
    content,
    dataset,
    linked_service,
    parameters,
    reads,
    release,
    steps,
    trigger,
    wait,
    window,
)
from support.factories import activity, expression, pipeline, ref

CHAIN = {"linkedService.LS": linked_service(), "dataset.DS": dataset("LS"), "pipeline.P": reads("DS")}


def diff_of(before, after, name="pipeline.P"):
    return [each for change in plan(release({name: after}), content({name: before})).changes for each in change.diff]


def test_a_plan_after_a_publish_is_empty_and_one_edit_is_one_property(site):
    objects = CHAIN | {"pipeline.W": wait(1), "trigger.T": window("W"), "factory.dev": parameters(a="1")}
    site.deploy(objects)
    assert steps(site.plan("--fail-on-drift")) == []

    document = json.loads(site.source(objects | {"pipeline.W": wait(2)}).plan("--fail-on-drift", code=1).stdout)

    path = "activities['Pause'].typeProperties.waitTimeInSeconds"
    diff = [{"path": path, "before": 1, "after": 2, "activity": "Pause"}]
    assert (document["version"], site.writes) == (1, [])
    assert document["changes"] == [{"action": "update", "object": "pipeline.W", "diff": diff}]


def test_a_diff_names_the_innermost_activity_even_when_others_move():
    def loop(*inner):
        return pipeline(activity("Loop", "ForEach", activities=list(inner)))

    found = diff_of(loop(activity("B", x=1)), loop(activity("A"), activity("B", x=2)))

    assert [(each.path, each.activity) for each in found] == [
        ("activities['Loop'].typeProperties.activities['A']", "A"),
        ("activities['Loop'].typeProperties.activities['B'].typeProperties.x", "B"),
    ]


@pytest.mark.parametrize(
    ("before", "after", "paths"),
    [
        ({"a": 1}, {"a": True}, ["a"]),
        ({"a": [0, 0]}, {"a": [0, False]}, ["a[1]"]),
        ({"a": 1}, {"a": "1"}, ["a"]),
        ({"a": None}, {}, ["a"]),
        ({"a": 1, "b": 2}, {"b": 2.0, "a": 1}, []),
        ({"a": ["x", "z"]}, {"a": ["x", "y", "z"]}, ["a[1]"]),
        ({"a": [{"name": "x"}, {"name": "y"}]}, {"a": [{"name": "y"}, {"name": "x"}]}, ["a"]),
        ({"a-b": {"it's": 1}}, {"a-b": {"it's": 2}}, ["'a-b'.\"it's\""]),
        ({"lastPublishTime": "2025-01-01T00:00:00Z"}, {}, []),
    ],
)
def test_what_counts_as_a_difference(before, after, paths):
    assert [each.path for each in diff_of(before, after)] == paths


values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "a", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "x"]), inner),
    max_leaves=8,
)


@given(values, values)
def test_trees_differ_exactly_when_their_json_does(before, after):
    assert bool(mismatches(before, after)) == (json.dumps(before, sort_keys=True) != json.dumps(after, sort_keys=True))


@given(st.dictionaries(st.integers(0, 7), st.sets(st.integers(0, 7), max_size=3)), st.sets(st.integers(0, 7)))
def test_every_step_leaves_the_factory_without_a_dangling_reference(edges, kept):
    def factory(numbers, flipped):
        def needs(n):
            return [m for m in edges.get(n, ()) if m in numbers and (m > n if flipped else m < n)]

        return {
            f"pipeline.P{n}": pipeline(*(activity(f"A{m}", pipeline=ref("Pipeline", f"P{m}")) for m in needs(n)))
            for n in numbers
        }

    live, source = factory(range(8), False), factory(kept | {9}, True)

    for change in plan(release(source, prune=True, allow_mass_delete=True), content(live)).changes:
        live.pop(str(change.id), None)
        live |= {str(change.id): change.desired.properties} if change.desired else {}
        used = {a["typeProperties"]["pipeline"]["referenceName"] for p in live.values() for a in p["activities"]}
        assert {f"pipeline.{name}" for name in used} <= live.keys()

    assert live == source


def test_what_is_live_decides_and_no_file_does(site):
    objects = {"pipeline.P": wait(), "pipeline.Other": wait()}
    site.deploy(objects)
    site.deploy({"pipeline.Other": wait()}, "--prune")
    assert steps(site.deploy(objects)) == ["create pipeline.P"]

    site.server.call("DELETE", site.path("pipeline.Other"))
    site.by_hand("pipeline.P", wait(9))

    assert steps(site.publish()) == ["create pipeline.Other", "update pipeline.P"]


def test_blanks_in_a_file_and_the_case_of_its_name_are_no_change(site):
    site.deploy({"pipeline.Load": wait()})
    site.source({"pipeline.LOAD": wait()})
    with (site.folder / "pipeline" / "LOAD.json").open("a") as file:
        file.write("\n")

    assert steps(site.publish("--prune")) == site.writes == []


def test_one_name_for_two_kinds_hides_no_dependency(site):
    site.deploy({"linkedService.X": linked_service(), "dataset.X": dataset("x"), "pipeline.X": reads("x")})

    assert site.writes == ["PUT linkedservices/X", "PUT datasets/X", "PUT pipelines/X"]


def test_unfamiliar_references_and_properties_reach_azure_unaltered(site):
    odd = pipeline(
        activity("A", "Widget", widget=ref("Widget", "w"), pipeline=ref("Pipeline", "Café au lait")),
        activity("B", dataset={"type": "DatasetReference", "referenceName": expression("@variables('x')")}),
        future={"n": None, "big": 2**60, "when": "2025-01-01T00:00:00.000+10:00"},
    )

    site.deploy({"pipeline.Odd": odd, "pipeline.Café au lait": wait()})

    assert site.writes == ["PUT pipelines/Café au lait", "PUT pipelines/Odd"]
    assert site.sent[-1] == {"properties": odd}


def test_a_reference_is_satisfied_by_the_live_factory_or_refused_before_any_write(site):
    objects = {"dataset.DS": dataset("LS_Common"), "pipeline.P": wait(), "trigger.T": trigger("P")}
    site.by_hand("linkedService.LS_Commons", linked_service())

    message = site.refuses(objects)
    assert "DS.json: dataset.DS refers to linkedService.LS_Common, which is neither" in message
    assert "Did you mean 'LS_Commons'?" in message

    site.by_hand("linkedService.ls_common", linked_service())
    assert "create dataset.DS" in steps(site.publish())


def test_a_selection_can_bring_what_it_needs(site):
    uses_parameter = reads("DS", description="@pipeline().globalParameters.a")
    objects = CHAIN | {"pipeline.P": uses_parameter, "pipeline.Other": wait(), "factory.dev": parameters(a="1")}
    assert "--with-dependencies" in site.refuses(objects, "--include", "pipeline.P")

    result = site.publish("--include", "pipeline.P", "--with-dependencies")

    assert steps(result) == ["create factory.dev", "create linkedService.LS", "create dataset.DS", "create pipeline.P"]


def test_every_refusal_comes_at_once(site):
    site.deploy({"pipeline.P": wait(), "trigger.W": window("P"), "integrationRuntime.ir-a": {"type": "SelfHosted"}})

    message = site.refuses(
        {
            "pipeline.A": calls("B"),
            "pipeline.B": calls("A"),
            "pipeline.C": calls("Nowhere"),
            "trigger.W": window("P", interval=2, frequency="Minute", startTime="2024-01-01T00:00:00Z"),
            "trigger.Empty": trigger("P") | {"pipelines": []},
            "integrationRuntime.ir-a": {"type": "Managed"},
        }
    )

    assert "pipeline.A -> pipeline.B -> pipeline.A" in message
    assert "pipeline.C refers to pipeline.Nowhere" in message
    assert all(f"trigger.W would change its {key}" in message for key in ("interval", "frequency", "startTime"))
    assert "trigger.Empty is meant to run, but has no pipeline" in message
    assert "from SelfHosted to Managed" in message


def test_a_cycle_through_the_live_factory_is_refused(site):
    site.deploy({"pipeline.A": wait(), "pipeline.B": calls("A")})

    assert "cycle" in site.refuses({"pipeline.A": calls("B")})


def test_a_deactivated_activity_makes_no_cycle_and_needs_no_target(site):
    site.deploy(
        {
            "pipeline.A": calls("B", state="Inactive"),
            "pipeline.B": calls("A"),
            "pipeline.C": calls("Gone", state="Inactive"),
        }
    )

    assert site.names("pipeline") == ["A", "B", "C"]


def test_a_long_chain_needs_no_recursion():
    chain = {f"pipeline.P{n}": calls(f"P{n + 1}") for n in range(1500)} | {"pipeline.P1500": wait()}

    order = [change.id.name for change in plan(release(chain), content({})).changes]

    assert order == [f"P{n}" for n in range(1500, -1, -1)]


def test_what_the_stack_owns_is_present_but_never_written_or_deleted():
    source = content({"dataset.DS": dataset("Vault"), "integrationRuntime.ir": {"type": "SelfHosted"}})
    live = content({"integrationRuntime.ir": {"type": "Managed"}, "credential.id": {}})
    owned = frozenset(content({"linkedService.Vault": {}, "integrationRuntime.IR": {}, "credential.id": {}}))

    result = plan(Release(source, Options(prune=True, prune_excluded=True), Content.named(owned)), live)

    assert [(each.action, str(each.id)) for each in result.changes] == [(Action.CREATE, "dataset.DS")]
    assert [(str(each.id), each.reason) for each in result.kept] == [("integrationRuntime.ir", "owned by the stack")]


def test_against_another_source_a_missing_reference_is_only_a_warning():
    head, base = release({"dataset.DS": dataset("Shared")}), content({})

    assert "linkedService.Shared" in plan(head, base, Situation(offline=True)).warnings[0].message
    with pytest.raises(InputError):
        plan(head, base)


def test_a_wrong_folder_and_a_missing_factory_are_refused(site):
    assert "no factory objects" in site.refuses({})

    site.id += "-typo"
    assert "There is no factory" in site.refuses({"pipeline.P": wait()})


def test_a_digest_ties_a_publish_to_the_reviewed_plan(site):
    site.deploy({"pipeline.P": wait(1)})
    digest = json.loads(site.source({"pipeline.P": wait(2), "pipeline.Q": wait(1)}).plan().stdout)["digest"]

    assert "digest" in site.refuses({"pipeline.P": wait(2), "pipeline.Q": wait(3)}, "--digest", digest)
    site.deploy({"pipeline.P": wait(2), "pipeline.Q": wait(1)}, "--digest", digest)

    digest = json.loads(site.source({"pipeline.P": wait(3)}).plan().stdout)["digest"]
    site.by_hand("pipeline.P", wait(7))
    assert "digest" in site.refuses({"pipeline.P": wait(3)}, "--digest", digest)


@pytest.mark.parametrize(("answer", "code", "created"), [("y\n", 0, ["P"]), ("n\n", 2, []), ("", 2, [])])
def test_publish_shows_the_plan_and_asks(site, answer, code, created):
    result = site.source({"pipeline.P": wait()}).run("publish", site.folder, stdin=answer, code=code)

    assert "+ create pipeline.P" in result.stdout
    assert site.names("pipeline") == created


def test_the_text_of_a_plan(site):
    site.deploy({"pipeline.P": wait(1), "pipeline.Old": wait(), "pipeline.Theirs": wait(), "trigger.T": trigger("P")})
    site.source({"pipeline.P": wait(2), "pipeline.New": wait(), "trigger.T": trigger("P", interval=2)})

    site.run("plan", site.folder, "--prune", "--exclude", "*.Theirs", "-o", "plan.txt")

    assert Path("plan.txt").read_text().splitlines()[:-1] == [
        "+ create pipeline.New",
        "~ update pipeline.P",
        "    activities['Pause'].typeProperties.waitTimeInSeconds",
        "      - 1",
        "      + 2",
        "~ update trigger.T (stop, update, start)",
        "    typeProperties.recurrence.interval",
        "      - 1",
        "      + 2",
        "- delete pipeline.Old (not in the source)",
        "= left alone (excluded): pipeline.Theirs",
        "",
        "Plan: 1 to create, 2 to update, 1 to delete, 1 to stop, 1 to start; 0 unchanged.",
    ]


def test_a_long_value_is_shown_where_it_changes_and_stays_on_its_line():
    before, after = ({"pipeline.P": {"q": f"{'x ' * 400}{word} \x1b[2J ##vso[task.x]"}} for word in ("old", "new"))

    text = report.text(plan(release(after), content(before)))

    assert "x old" in text and "x new" in text
    assert "\x1b" not in text and "##vso[" not in text and len(text) < 400


@pytest.mark.parametrize("budget", [400, 2000, 20_000])
def test_markdown_keeps_to_its_budget_and_shows_deletions_first(budget):
    live = {f"pipeline.P{n}": wait(1) for n in range(300)}
    source = {name: wait(2) for name in live}

    text = report.markdown(plan(release(source, prune=True), content(live | {"pipeline.Z": wait()})), budget)

    assert len(text) <= budget
    assert text.splitlines()[2].startswith("- **delete** `pipeline.Z`")
    assert "Not shown" in text


def test_markdown_keeps_names_and_values_as_text():
    before, after = (pipeline(activity("</summary><img>", x=value)) for value in ("a", "```\n# Title"))

    text = report.markdown(plan(release({"pipeline.P": after}), content({"pipeline.P": before})))

    assert "<img>" not in text.partition("````diff")[0]
    assert '+ "```\\n# Title"\n````' in text


def test_global_parameters_that_the_source_lacks_stay_without_pruning(site):
    site.deploy({"factory.dev": parameters(ours="a", theirs="1")})

    same = json.loads(site.source({"factory.dev": parameters(ours="a")}).plan("--fail-on-drift").stdout)
    assert [each["object"] for each in same["kept"]] == ["factory.dev.globalParameters.theirs"]
    site.deploy({"factory.dev": parameters(ours="b", added="c")})
    assert site.live("factory.dev") == parameters(ours="b", added="c", theirs="1")["globalParameters"]

    site.rollback()
    assert site.live("factory.dev") == parameters(ours="a", theirs="1")["globalParameters"]


def test_a_global_parameter_is_not_removed_while_a_pipeline_reads_it(site):
    reader = pipeline(activity("Pause", waitTimeInSeconds=expression("@pipeline().globalParameters.THEIRS")))
    site.deploy({"factory.dev": parameters(ours="a", theirs="1", unused="c"), "pipeline.Other": reader})

    assert steps(site.deploy({"pipeline.P": wait()})) == ["create pipeline.P"]
    message = site.refuses({"factory.dev": parameters(ours="a"), "pipeline.Other": reader}, "--prune")
    result = site.deploy({"factory.dev": parameters(ours="a", theirs="1"), "pipeline.Other": reader}, "--prune")

    assert "'theirs' would be removed, but is read by pipeline.Other." in message and "unused" not in message
    assert "will be removed: unused." in result.stderr


def test_the_empty_blocks_that_studio_adds_are_no_change_but_an_empty_value_is():
    plain = pipeline(activity("Call", "WebActivity", body={}))
    spelt_out = pipeline(activity("Call", "WebActivity", body={}, headers={}), policy={"elapsedTimeMetric": {}})
    other_body = pipeline(activity("Call", "WebActivity", body={"headers": {}}))

    def changes(before, after):
        return plan(release({"pipeline.P": after}), content({"pipeline.P": before})).changes

    assert not changes(plain, spelt_out) and not changes(spelt_out, plain)
    assert changes(plain, other_body)


def test_the_file_of_a_started_ssis_runtime_is_neither_written_nor_pruned(site):
    ssis = {"type": "Managed", "typeProperties": {"ssisProperties": {"edition": "Standard"}}}
    site.deploy({"integrationRuntime.ssis": ssis, "pipeline.P": wait()})
    site.switch("integrationRuntime.ssis", "start")
    site.publish()

    described = {"integrationRuntime.ssis": ssis | {"description": "New"}, "pipeline.P": wait(2)}
    assert "is a started SSIS runtime" in site.refuses(described)
    assert "is a started SSIS runtime" in site.refuses({"pipeline.P": wait(2)}, "--prune")
