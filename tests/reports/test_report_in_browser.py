"""The page in headless Chromium, opened from a file."""

import json
import random
import re
from itertools import pairwise
from urllib.parse import quote

import pytest

from adfkit.rules.model import Finding, Level
from support.factories import activity, copy_project, pipeline, ref, write_factory
from support.reporting import AWKWARD, GENERIC, SALES, call, dataset, load, starting, trigger, write_awkward_factory

pytestmark = [pytest.mark.crosscheck, pytest.mark.xdist_group("browser")]

# Visits each address. Gives those where boxes overlap or stick out of their diagram, and the most boxes in a lineage.
SURVEY = """async (addresses) => {
  const faults = [];
  let most = 0;
  for (const address of addresses) {
    await new Promise((done) => { addEventListener("hashchange", done, {once: true}); location.hash = address; });
    for (const drawing of document.querySelectorAll(".canvas > svg")) {
      const frame = drawing.getBoundingClientRect();
      const boxes = [...drawing.querySelectorAll(".node > rect")].map((each) => each.getBoundingClientRect());
      if (drawing.ariaLabel.startsWith("Lineage")) most = Math.max(most, boxes.length);
      const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      const inside = (a) => a.x >= frame.x && a.y >= frame.y && a.right <= frame.right && a.bottom <= frame.bottom;
      if (boxes.some((a, at) => !inside(a) || boxes.slice(0, at).some((b) => meet(a, b)))) faults.push(address);
    }
  }
  return {faults, most};
}"""

# Tabs and cells that must be scrolled sideways to be read, and diagrams that open with no box in view.
OUT_OF_VIEW = """() => {
  const fits = (each) => each.getBoundingClientRect().left >= 0 && each.getBoundingClientRect().right <= innerWidth;
  const blank = [...document.querySelectorAll(".canvas")].filter((each) => !fits(each.querySelector(".node")));
  const cut = [...document.querySelectorAll("#pages a, td")].filter((each) => !fits(each));
  return [...blank.filter((each) => !each.querySelector(".chosen")), ...cut].map((each) => each.textContent);
}"""
VIEW = """() => [
  scrollY,
  document.querySelector("#search").value,
  document.querySelectorAll("details[open]").length,
  [...document.querySelectorAll(".canvas > svg")].map((each) => each.getAttribute("viewBox")),
]"""


@pytest.fixture
def open_report(adfkit, browser, tmp_path):
    """Any script error, policy violation or request for something else fails the test."""
    file, troubles = tmp_path / "the repört.html", []
    with browser.new_context(viewport={"width": 1440, "height": 900}, offline=True) as context:
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or troubles.append(request.url))

        def open_(source, *steps, flags=()):
            done = adfkit("report", source, "-o", file, *flags)
            assert done.exit_code == 0, done.stderr
            page.goto(file.as_uri() + address(*steps))
            return page

        open_.troubles = troubles
        yield open_
    assert troubles == []


@pytest.fixture
def sales(tmp_path):
    return write_factory(tmp_path / "sales", SALES)


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect


def address(*steps):
    return "#/" + "/".join(quote(step, safe="") for step in steps)


def boxes(page, diagram):
    return page.locator(f"svg[aria-label^={diagram}] .node")


def labels(page, diagram):
    return boxes(page, diagram).evaluate_all("(all) => all.map((each) => each.ariaLabel)")


def survey(page, step=1):
    objects = json.loads(page.locator("#document").text_content())["objects"][::step]
    return page.evaluate(SURVEY, [address("object", f"{each['kind']}.{each['name']}") for each in objects])


def test_awkward_text_is_shown_as_it_is_and_can_be_found_and_linked_to(open_report, expect, tmp_path):
    page = open_report(write_awkward_factory(tmp_path / "adf"))
    for text in AWKWARD:
        page.fill("#search", f"pipeline.{text}")
        page.press("#search", "Enter")
        expect(page.locator("h1")).to_have_text(text)
        expect(page.locator(".description")).to_have_text(text)
        expect(page.locator(".tag")).to_have_text(text)
        expect(page.locator(".case")).to_have_text(f"Case {text}")
        boxes(page, "Activities").first.click()
        page.reload()
        expect(page.locator(".panel h3")).to_have_text(text)
    for name in ("Overview", "Objects", "Data", "Schedules", "Findings", "Cost", "Policy"):
        page.locator("#pages").get_by_text(name).click()
        expect(page.locator("#pages [aria-current]")).to_have_text(name)
        assert page.evaluate("[window.injected, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_the_policy_lets_no_other_script_or_style_in(open_report, sales, tmp_path):
    page = open_report(sales)
    (file,) = tmp_path.glob("*.html")
    extra = "<script>window.injected = 1</script><style>h1 {display: none}</style>"
    file.write_text(file.read_text(encoding="utf-8").replace("<body>", f"<body>{extra}"), encoding="utf-8")
    page.reload()
    assert page.evaluate("window.injected") is None
    assert page.locator("h1").is_visible()
    assert ["Content Security Policy" in each for each in open_report.troubles] == [True, True]
    open_report.troubles.clear()


@pytest.mark.parametrize(
    ("words", "found"), [("CAFE orders", ["Main"]), ("finance", ["Main"]), ("sales", ["Load", "Main"]), ("nothing", [])]
)
def test_search_reads_descriptions_annotations_and_folders(open_report, expect, sales, words, found):
    page = open_report(sales)
    page.fill("#search", words)
    expect(page.locator("#tree a")).to_have_text(found)


def test_lineage_holds_what_leads_to_an_object_and_what_it_uses(open_report, expect, sales):
    page = open_report(sales, "object", "dataset.orders")
    assert {each.split(",")[0] for each in labels(page, "Lineage")} == {"Nightly", "Main", "Load", "Orders", "Shop"}
    page.get_by_role("button", name="1 step").click()
    assert {each.split(",")[0] for each in labels(page, "Lineage")} == {"Load", "Orders", "Shop"}
    page.get_by_role("link", name="Load, Pipeline").click()
    expect(page.locator("h1")).to_have_text("Load")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Orders")


def test_activities_lie_in_their_containers_with_their_conditions(open_report, sales):
    page = open_report(sales, "object", "pipeline.Main")
    assert set(page.locator("[aria-label^=Activities] .label").all_text_contents()) == {
        "completed",
        "failed or skipped",
    }
    assert page.locator(".case").all_text_contents() == ["Case 1", "Default"]
    assert "Old, Execute Pipeline · inactive" in labels(page, "Activities")
    for _ in ("one way", "the other"):
        nested = [*page.locator(".container").all(), page.locator(".branch").first, page.get_by_label("Two, Wait")]
        frames = [each.bounding_box() for each in nested]
        assert len(frames) == 4
        for outer, inner in pairwise(frames):
            for start, size in (("x", "width"), ("y", "height")):
                assert outer[start] < inner[start] < inner[start] + inner[size] < outer[start] + outer[size]
        page.get_by_label("Turn the diagram").last.click()


def test_crowds_are_summed_up_and_still_within_reach(open_report, expect, tmp_path):
    objects = {f"dataset.D{n}": dataset("Lake") for n in range(300)} | {"linkedService.Lake": {"type": "AzureBlobFS"}}
    fan = [activity(f"W{n}", after={"First": "Failed"}) for n in range(30)]
    objects["pipeline.Fan"] = pipeline(activity("First"), *fan)
    page = open_report(write_factory(tmp_path / "adf", objects), "object", "linkedService.Lake")
    page.get_by_label("291 more").click()
    expect(page.locator(".usedBy a")).to_have_count(300)
    page.get_by_role("searchbox").fill("fan")
    page.keyboard.press("Enter")
    expect(boxes(page, "Activities")).to_have_count(32)
    assert "30 activities in parallel, The arrows hold for each of them" in labels(page, "Activities")
    expect(page.locator(".edge.failed")).to_have_count(1)


def test_boxes_never_overlap_in_tangled_or_cyclic_graphs(open_report, tmp_path):
    draw = random.Random(1)
    objects = {"trigger.T": trigger("P0")}
    for number, size in enumerate([1, 2, 5, 8, 13, 21, 40, 120]):
        names = [f"A{n} " + "long " * draw.randrange(9) for n in range(size)]
        activities = [
            call(
                name, f"P{draw.randrange(9)}", after={draw.choice([*names, "No"]): draw.choice(["Failed", "Succeeded"])}
            )
            for name in names
        ]
        objects[f"pipeline.P{number}"] = pipeline(*activities)
    assert survey(open_report(write_factory(tmp_path / "adf", objects)))["faults"] == []


@pytest.mark.parametrize(("name", "step"), [("procfwk", 1), ("cosmotech", 7)])
def test_the_pages_of_a_public_factory_are_readable(open_report, corpus, name, step):
    seen = survey(open_report(corpus / name), step)
    assert seen["faults"] == []
    assert 10 < seen["most"] <= 24


def test_the_keyboard_reaches_an_activity_and_leaves_it(open_report, expect, sales):
    page = open_report(sales)
    page.keyboard.type("/pipeline.main")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("main")).to_be_focused()
    for _ in range(40):
        if page.evaluate("document.activeElement.ariaLabel") != "Give up, Fail":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".panel")).to_contain_text("Load: failed or skipped")
    page.keyboard.press("Escape")
    expect(page.locator(".panel")).to_be_hidden()
    expect(page.get_by_label("Give up, Fail")).to_be_focused()


def test_an_unknown_address_says_so(open_report, expect, sales):
    expect(open_report(sales, "object", "pipeline.Renamed").locator("h1")).to_have_text("Not found")


def test_it_follows_the_systems_theme_until_it_is_switched(open_report, expect, sales):
    page = open_report(sales)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("header")).to_have_css("background-color", "rgb(26, 32, 42)")
    page.click("#theme")
    expect(page.locator("header")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_policy_review_says_what_was_not_evaluated_and_prints_light(open_report, expect, tmp_path):
    page = open_report(copy_project(tmp_path) / "adf", "policy")
    expect(page.locator(".notice")).to_contain_text("Infrastructure rules were not evaluated in full for dev, test,")
    cells = page.locator(".matrix tr", has_text="factory-public-access").locator("td:not(:first-child)")
    expect(cells).to_have_text(["off", "off", "not evaluatedlevel warning"])
    expect(page.locator("tr", has_text="Data Factory Reader")).to_contain_text("22222222-2222")
    expect(page.locator("h2").first).to_have_text("Failed, undecided or exempted rules")
    page.click("#theme")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins.
    expect(page.locator("aside")).to_be_hidden()
    expect(page.locator("body")).to_have_css("color", "rgb(27, 35, 48)")
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def visit(page, *steps):
    page.evaluate(
        "(to) => new Promise((done) => { addEventListener('hashchange', done, {once: true}); location.hash = to; })",
        address(*steps),
    )


def test_a_reader_of_the_example_finds_a_table_and_can_use_any_screen(open_report, expect, tmp_path):
    page = open_report(copy_project(tmp_path) / "adf")
    page.fill("#search", "orders")
    page.locator("#tree a", has_text="PL_Copy_Tables").click()
    expect(page.locator("tr", has_text="sales.orders")).to_contain_text("raw/sales/orders/<day>.parquet")
    page.get_by_label("Copy table, Copy").click()
    expect(page.locator(".panel")).to_contain_text("sales.customers")
    expect(page.locator(".panel")).to_contain_text("tableName: @item()")
    visit(page, "object", "trigger.TR_Daily")
    expect(page.locator("main dl")).to_contain_text("day: @formatDateTime(")
    expect(page.locator("section", has_text="Tables and paths").locator("tbody tr")).to_have_count(4)
    visit(page, "data")
    page.get_by_label("Filter tables and paths").fill("rates")
    expect(page.locator("main tbody tr")).to_have_count(1)

    pages = [(each,) for each in ("", "objects", "data", "schedules", "findings", "cost", "policy")]
    for width in (360, 1024):
        page.set_viewport_size({"width": width, "height": 740})
        for steps in (*pages, ("object", "pipeline.PL_Daily_Load")):
            visit(page, *steps)
            assert page.evaluate(OUT_OF_VIEW) == [], (width, steps)


def test_back_and_reload_return_to_the_same_view_and_tab_follows_the_flow(open_report, expect, tmp_path):
    names = [f"Step {n}" for n in range(12)]
    steps = [load(name, name, after={before: "Succeeded"}) for before, name in pairwise(names)]
    objects = GENERIC | {"pipeline.P": pipeline(*reversed(steps), activity(names[0]))}
    page = open_report(write_factory(tmp_path / "adf", objects), "object", "pipeline.P")
    boxes(page, "Activities").first.focus()
    for name in names:
        assert page.evaluate("document.activeElement.ariaLabel").startswith(f"{name},")
        page.keyboard.press("Tab")

    page.fill("#search", "step")
    page.get_by_text("1 more", exact=True).click()
    page.get_by_role("button", name="1 step").click()
    page.get_by_label("Turn the diagram").first.click()
    link = page.locator(".uses a").first
    link.scroll_into_view_if_needed()
    view = page.evaluate(VIEW)
    assert view[0] > 500
    link.click()
    expect(page.locator("h1")).not_to_have_text("P")
    assert page.evaluate("scrollY") == 0
    page.fill("#search", "")
    for move in (page.go_back, page.reload):
        move()
        expect(page.locator("h1")).to_have_text("P")
        assert page.evaluate(VIEW) == view

    page.get_by_label("Step 3, Copy").click()
    expect(page.locator(".panel .finding").first).to_contain_text(re.compile(r"Fix: .+pipeline/P\.json:\d+"))


def test_it_states_no_falsehood(adfkit, open_report, expect, tmp_path):
    def timed(**times):
        timed = trigger("Main")
        timed["typeProperties"]["recurrence"] |= times
        return timed

    switch = activity("Choose", "Switch", cases=[{"value": "none", "activities": []}])
    objects = {
        "trigger.Ended": timed(startTime="2019-01-01T00:00:00Z", endTime="2020-01-01T00:00:00Z"),
        "trigger.Later": timed(startTime="2999-01-01T00:00:00Z"),
        "trigger.Off": starting("Main") | {"runtimeState": "Stopped"},
        "pipeline.Main": pipeline(switch, *(call(f"C{n}", f"P{n}") for n in range(20))),
    }
    for n in range(20):
        objects |= {f"pipeline.P{n}": pipeline(call("Next", f"Q{n}")), f"pipeline.Q{n}": pipeline(activity("Rest"))}
    source = write_factory(tmp_path / "adf", objects)
    assert adfkit("check", source, "--write-baseline").exit_code == 0
    page = open_report(source)
    expect(page.locator(".when")).to_contain_text(["Ended on 2020-01-01", "Not before 2999-01-01", "Stopped"])
    expect(page.get_by_text("The baseline accepts findings at")).to_be_visible()
    visit(page, "object", "pipeline.Main")
    expect(page.locator("main dl").first).to_contain_text(", if Later fired")
    expect(page.locator(".case", has_text="Case none")).to_be_visible()
    page.get_by_role("button", name="End to end").click()
    drawn = [each.split(",")[0] for each in labels(page, "Lineage")]
    assert sum(int(each.split()[0]) if each.endswith("more") else 1 for each in drawn) == len(objects)
    visit(page, "policy")
    expect(page.locator(".environments")).to_contain_text("Places in the baseline")
    expect(page.locator(".matrix tr", has_text="data-flow-argument-invalid")).to_contain_text("not applicable")

    open_report(source, flags=["--include", "pipeline.Main"]).reload()
    expect(page.locator(".when")).to_have_text("Outside the selection: Ended, Later, Off")
    visit(page, "schedules")
    expect(page.locator("main .note")).to_have_text("The selection leaves out 3 triggers.")


def test_a_clean_source_does_not_hide_a_stack_that_fails_or_cannot_be_read(open_report, expect, tmp_path):
    with (copy_project(tmp_path) / "adf/deployment/config-prod.csv").open("a") as rows:
        rows.write("dataset,DS_Gone,description,x\n")
    (tmp_path / "stacks/Pulumi.test.yaml").write_text("config: {}")
    page = open_report(tmp_path / "adf")
    notices = ["Stack test could not be checked in full.", "Stack prod has 1 error not counted here."]
    expect(page.locator(".notice")).to_have_text(notices)
    expect(page.locator(".tile.passed")).to_have_count(0)
    visit(page, "findings")
    expect(page.locator(".notice")).to_have_text(notices)


def test_what_a_stack_does_not_publish_is_neither_denied_nor_passed(open_report, expect, tmp_path):
    shared = copy_project(tmp_path) / "stacks/shared.yaml"
    settings = shared.read_text()
    shared.write_text(settings + '    exclude: ["trigger.*"]\n')
    page = open_report(tmp_path / "adf", flags=["--stack", "prod"])
    expect(page.locator(".when").first).to_have_text("Outside the selection: TR_Daily")
    visit(page, "schedules")
    expect(page.locator("main .note")).to_have_text("The selection leaves out 1 trigger.")
    visit(page, "cost")
    expect(page.locator("main")).to_contain_text("trigger.TR_Daily is not published")

    shared.write_text(settings.partition("  content:")[0])
    open_report(tmp_path / "adf", "data", flags=["--include", "dataset.*"]).reload()
    expect(page.locator("main")).to_contain_text("outside the selection is not listed")
    visit(page, "policy")
    expect(page.locator(".environments h3 .badge")).to_have_text(["Nothing to check"] * 3)


def test_entry_points_hold_every_trigger_and_failed_errors_come_first(open_report, expect, tmp_path):
    def window(**more):
        settings = {"frequency": "Hour", "interval": 1, "startTime": "2020-01-01T00:00:00Z", **more}
        target = {"pipelineReference": ref("Pipeline", "Main")}
        return {"type": "TumblingWindowTrigger", "pipeline": target, "typeProperties": settings}

    objects = {
        "trigger.First": window(),
        "trigger.Second": window(delay="06:00:00", dependsOn=[{"referenceTrigger": ref("Trigger", "First")}]),
        "pipeline.Main": pipeline(call("Off", "Spare") | {"state": "Inactive"}, call("Lost", "Nowhere")),
        "pipeline.Spare": pipeline(activity("Rest")),
    }
    page = open_report(write_factory(tmp_path / "adf", objects))
    expect(page.locator("tr:has(.when) .object")).to_have_text(["Second", "First", "Spare"])
    expect(page.locator(".when").first).to_contain_text("Every hour, with a delay of 06:00:00, if it is started")
    visit(page, "policy")
    levels = page.locator(".matrix").first.locator(".badge").evaluate_all("(all) => all.map((x) => x.classList[1])")
    assert levels == sorted(levels)
    assert set(levels) == {"error", "warning"}


def test_what_a_preview_finds_in_the_infrastructure_is_among_the_findings(open_report, expect, tmp_path, monkeypatch):
    def previewed(environment, project):
        finding = Finding("factory-public-access", Level.ERROR, "factories.main", "It is public.", "Close it.")
        environment.audit.findings.append(finding)
        environment.previewed = True

    monkeypatch.setattr("adfkit.checking.environments._read_preview", previewed)
    page = open_report(copy_project(tmp_path) / "adf", flags=["--preview"])
    page.get_by_role("link", name="1 Error").click()
    expect(page.locator("tr", has_text="It is public.")).to_contain_text("In dev, test, prod")


def test_a_phone_shows_what_a_stack_costs_and_why(adfkit, open_report, expect, tmp_path):
    page = open_report(copy_project(tmp_path) / "adf")
    assert adfkit("report", "--stack", "prod", "-o", tmp_path / "the repört.html").exit_code == 0
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    in_view = "[...document.querySelectorAll('td.number')].every((x) => x.getBoundingClientRect().right <= innerWidth)"
    page.get_by_role("link", name="USD a month, at least").click()
    expect(page.locator("tr", has_text="Windows VM")).to_contain_text(re.compile(r"1,440 hours.*0\.376.*541\.44"))
    assert page.evaluate(in_view)
    page.locator("main").get_by_role("link", name="PL_Daily_Load").click()
    expect(page.locator("main")).to_contain_text(re.compile(r"With the pipelines that it calls\s*4\.24 USD a month"))
    expect(page.locator("tr", has_text="start of the pipeline")).to_contain_text("30 runs")
    assert page.evaluate(in_view)
