"""Every command, the policy pack and `pulumi up` select the same objects, and those that the manual promises."""

import json
import re
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from subprocess import CompletedProcess

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adfkit.content.model import Kind, ObjectId
from adfkit.platform.policy_pack.judge import Judge
from adfkit.rules.settings import load_rule_settings
from adfkit.sandbox.server import Server
from adfkit.settings.owned import owned_objects
from adfkit.stack.project import load_stack
from support.factories import activity, expression, pipeline, ref, write_factory
from support.git import commit_all
from support.reviews import review_stack
from support.stacks import GROUPS, build_settings

FACTORY = "adf-one"
RUNTIME = "integrationRuntime.ir-azure"
# Each may use those before it, of these kinds.
OBJECTS = ("linkedService.L1", "linkedService.L2", "dataset.D1", "dataset.D2", "pipeline.P1", "pipeline.P2")
OBJECTS += ("pipeline.P3", "trigger.T1", "trigger.T2")
MAY_USE = {"linkedService": (), "dataset": ("linkedService",), "pipeline": ("dataset", "pipeline")}
MAY_USE |= {"trigger": ("pipeline",)}
FILES = (["factory.a"], ["factory.a", "factory.b"], ["factory.a", f"factory.{FACTORY}"])
NAMES = (*OBJECTS, RUNTIME, "factory.a", "factory.b", f"factory.{FACTORY}")

# One rule for each object, since the pack names only the first few findings of a rule.
TEAM_RULES = "from adfkit.rules.model import Hit, rule\n" + "".join(
    f"""
@rule("seen-{number}", "warning", "object", advice="None.")
def seen_{number}(item, options):
    if str(item.id) == {name!r}:
        yield Hit("Seen <{name}>.")
"""
    for number, name in enumerate(NAMES)
)


def kind_of(name):
    return name.partition(".")[0]


def of_kind(names, *kinds):
    return {name for name in names if kind_of(name) in kinds}


@dataclass
class Case:
    uses: dict
    """Each object of the source, with those that it refers to."""
    readers: set
    """The pipelines that read a global parameter."""
    content: dict
    """The stack's `content` setting."""
    filters: list
    """The lines of its filter file."""


@st.composite
def cases(draw):
    uses = {name: [] for name in draw(st.sampled_from(FILES)) + draw(st.sampled_from([[], [RUNTIME]]))}
    for name in OBJECTS:
        if name.endswith("1") or draw(st.booleans()):
            earlier = sorted(of_kind(uses, *MAY_USE[kind_of(name)]))
            least, most = (0, 2) if kind_of(name) == "pipeline" else (1, 1)
            some = st.lists(st.sampled_from(earlier), min_size=least, max_size=most, unique=True) if earlier else None
            uses[name] = draw(some) if earlier else draw(st.sampled_from([[], [RUNTIME]]))
    patterns = st.sampled_from([*uses, "pipeline.*", "trigger.*", "dataset.*", "factory.*", "*1"])
    # Deleting what is in use is refused, which is another test's subject.
    unused = sorted(of_kind(uses, *MAY_USE).difference(*uses.values()))
    content = {
        "include": draw(st.lists(patterns, max_size=3)),
        "exclude": draw(st.lists(patterns, max_size=2)),
        "absent": draw(st.lists(st.sampled_from(unused), max_size=1)),
        "withDependencies": draw(st.booleans()),
        "globalParameters": draw(st.sampled_from([True, True, False])),
    }
    filters = draw(st.lists(st.tuples(st.sampled_from("+-"), patterns).map("".join), max_size=2))
    return Case(uses, draw(st.sets(st.sampled_from(sorted(of_kind(uses, "pipeline"))))), content, filters)


def reach(start, uses):
    found = set(start)
    while more := {each for name in found for each in uses.get(name, ()) if each in uses} - found:
        found |= more
    return found


def expected(case, include=(), exclude=()):
    """The model. A command's `include` replaces the stack's, and its `exclude` adds to it."""

    def matching(patterns):
        return {name for name in case.uses if any(fnmatchcase(name, each) for each in patterns)}

    plus, minus = ([line[1:] for line in case.filters if line[0] == sign] for sign in "+-")
    includes, excluded = [*(include or case.content["include"]), *plus], matching([*case.content["exclude"], *exclude])
    barred = excluded | matching(case.content["absent"]) | {RUNTIME}
    chosen = (matching(includes) if includes else case.uses.keys()) - matching(minus) - barred
    if case.content["withDependencies"]:
        allowed = chosen | (case.uses.keys() - barred - matching(minus))
        chosen = reach(chosen, {name: case.uses[name] for name in allowed})
        if chosen & case.readers:
            chosen |= of_kind(allowed, "factory")
    if not case.content["globalParameters"]:
        return chosen - of_kind(chosen, "factory")
    return chosen - {"factory.a"} if f"factory.{FACTORY}" in chosen else chosen


def properties_of(name, case, version):
    kind, used = kind_of(name), [each.split(".") for each in case.uses[name]]
    if kind == "factory":
        return {"globalParameters": {"origin": {"type": "string", "value": f"{version} {name}"}}}
    if kind == "linkedService":
        body = {"type": "AzureBlobFS", "typeProperties": {"url": "https://lake.dfs.core.windows.net"}}
        body |= {"connectVia": ref("IntegrationRuntime", "ir-azure")} if used else {}
    elif kind == "dataset":
        location = {"type": "AzureBlobFSLocation", "fileSystem": "raw"}
        body = {"type": "Binary", "linkedServiceName": ref("LinkedService", used[0][1])}
        body |= {"typeProperties": {"location": location}}
    elif kind == "trigger":
        recurrence = {"frequency": "Day", "interval": 1, "startTime": "2027-01-01T00:00:00Z", "timeZone": "UTC"}
        body = {"type": "ScheduleTrigger", "typeProperties": {"recurrence": recurrence}}
        body |= {"pipelines": [{"pipelineReference": ref("Pipeline", used[0][1])}]}
    else:
        seconds = expression("@length(pipeline().globalParameters.origin)") if name in case.readers else 1
        body = pipeline(activity("Wait", waitTimeInSeconds=seconds), *(using(*each) for each in used))
    return body | {"description": version}


def using(kind, name):
    if kind == "dataset":
        return activity(name, "GetMetadata", dataset=ref("Dataset", name), fieldList=["exists"])
    return activity(name, "ExecutePipeline", pipeline=ref("Pipeline", name), waitOnCompletion=True)


def write_stack(root, **factory):
    stack = {"workload": "sales", "region": "uksouth", "factory": {"name": FACTORY, "runtimes": {"ir-azure": {}}}}
    stack["factory"] |= factory
    (root / "stacks" / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": {"adfkit:settings": stack}}))


@pytest.fixture
def root(tmp_path):
    """A project whose main branch publishes nothing."""
    for folder in ("stacks", "policies"):
        (tmp_path / folder).mkdir()
    (tmp_path / "Pulumi.yaml").write_text("name: adfkit\nruntime: python\nstackConfigDir: stacks\n")
    (tmp_path / "policies" / "rules.yaml").write_text("teamRules: [team.py]\n")
    (tmp_path / "policies" / "team.py").write_text(TEAM_RULES)
    write_stack(tmp_path)
    commit_all(tmp_path)
    return tmp_path


def write_case(root, case):
    """Returns the stack's settings."""
    (root / "filter.txt").write_text("\n".join(case.filters))
    write_stack(root, content={"path": "adf", **case.content} | ({"filterFile": "filter.txt"} if case.filters else {}))
    stack = load_stack("dev", root)
    runtime = owned_objects(stack, stack.factory(None))[ObjectId.parse(RUNTIME)].properties
    shutil.rmtree(root / "adf", ignore_errors=True)
    objects = {name: runtime if name == RUNTIME else properties_of(name, case, "new") for name in case.uses}
    write_factory(root / "adf", objects)
    return stack


def address(factory_id, name):
    return f"{factory_id}/{Kind(kind_of(name)).collection}/{name.partition('.')[2]}"


@contextmanager
def deployed(case, stack, monkeypatch):
    """A factory that has an old version of every object, as the stack's. Yields a way to ask which are new."""
    factory_id = f"{GROUPS}/rg/providers/Microsoft.DataFactory/factories/{FACTORY}"
    owned = owned_objects(stack, stack.factory(None))
    values = {"environment": "dev", "factoryName": FACTORY, "subscriptionId": GROUPS.split("/")[2]}
    outputs = {"factories": {"main": {"id": factory_id, "values": values, "owned": list(map(str, owned))}}}
    monkeypatch.setattr("adfkit.stack.target.pulumi_json", lambda word, *_, **__: outputs if word == "stack" else {})
    names = [name for name in OBJECTS if name in case.uses]
    with Server() as server:
        monkeypatch.setenv("ADFKIT_ENDPOINT", server.endpoint)
        server.assume(factory_id)
        server.put(factory_id, {"location": "uksouth", "properties": properties_of("factory.a", case, "old")})
        server.put(address(factory_id, RUNTIME), {"properties": owned[ObjectId.parse(RUNTIME)].properties})
        for name in names:
            server.put(address(factory_id, name), {"properties": properties_of(name, case, "old")})

        def renewed():
            live = {name: server.get(address(factory_id, name)) for name in names}
            version, file = server.get(factory_id)["properties"]["globalParameters"]["origin"]["value"].split()
            found = {name for name, body in live.items() if body and body["properties"]["description"] == "new"}
            return found | ({file} if version == "new" else set())

        yield renewed


def seen_in(text):
    return set(re.findall(r"Seen <(.+?)>", str(text)))


def succeeded(done):
    assert done.exit_code == 0, done.output
    return done.stdout


def offline_views(adfkit, root, *flags):
    succeeded(adfkit("report", "--stack=dev", *flags))
    page = (root / "adfkit-report.html").read_text(encoding="utf-8")
    report = json.loads(re.search(r'<script id="document"[^>]*>(.*?)</script>', page)[1])
    ours = [each for each in report["objects"] if not each.get("origin")]
    return {
        "check": seen_in(succeeded(adfkit("check", "--stack=dev", "--format=json", *flags))),
        "report's findings": seen_in(report["findings"]),
        "report's objects": {f"{each['kind']}.{each['name']}" for each in ours},
    }


def live_views(adfkit, renewed, *flags):
    steps = json.loads(succeeded(adfkit("plan", "--stack=dev", "--format=json", *flags)))["changes"]
    succeeded(adfkit("publish", "--stack=dev", "--yes", *flags))
    return {"plan": {each["object"] for each in steps if each["action"] != "delete"}, "publish": renewed()}


@contextmanager
def no_infrastructure(*_):
    yield lambda *_, **__: CompletedProcess([], 0, '{"steps": []}', "")


def pulumi_views(stack, root):
    content = build_settings(stack, root).one("FactoryContent")
    judge = Judge(load_rule_settings(root / "policies" / "rules.yaml", "dev"), "dev", root)
    judge.before_write(content.urn, content.type, content.inputs)
    review = review_stack("dev", root, base="main", rehearsal=no_infrastructure)
    return {
        "pulumi up": set(content.inputs["objects"]),
        "policy pack": seen_in([each.message for each in judge.content_findings]),
        "review's changes": {str(each.id) for each in review.factories[0].plan.changes},
        "review's findings": seen_in([each.message for each in review.new_findings]),
    }


def is_ambiguous(chosen):
    return {"factory.a", "factory.b"} <= chosen


ONE_PIPELINE = Case(
    {"factory.a": [], "pipeline.P1": [], "pipeline.P2": [], "trigger.T1": ["pipeline.P2"]},
    {"pipeline.P1"},
    {"include": ["pipeline.P1"], "exclude": [], "absent": [], "withDependencies": True, "globalParameters": True},
    [],
)


@settings(max_examples=25)
@given(case=cases())
@example(case=ONE_PIPELINE)
def test_every_command_selects_the_same_objects(root, adfkit, monkeypatch, case):
    stack, chosen = write_case(root, case), expected(case)
    with deployed(case, stack, monkeypatch) as renewed:
        if is_ambiguous(chosen):
            refused = adfkit("publish", "--stack=dev", "--yes")
            assert (refused.exit_code, renewed()) == (2, set())
            assert "hold different global parameters" in refused.output
            assert adfkit("check", "--stack=dev").exit_code == 1
            return
        views = offline_views(adfkit, root) | live_views(adfkit, renewed) | pulumi_views(stack, root)
    assert views == dict.fromkeys(views, chosen)

    # A pipeline that is left out still runs, and is billed, when the release starts it.
    cost = json.loads(succeeded(adfkit("cost", "--stack=dev", "--format=json")))
    assert {each["object"] for each in cost["triggers"]} == of_kind(chosen, "trigger")
    assert {each["object"] for each in cost["pipelines"]} == of_kind(reach(chosen, case.uses), "pipeline")


@settings(max_examples=15)
@given(case=cases(), data=st.data())
def test_include_and_exclude_flags_mean_the_same_to_every_command(root, adfkit, monkeypatch, case, data):
    patterns = st.lists(st.sampled_from([*case.uses, "pipeline.*"]), max_size=2)
    include, exclude = data.draw(patterns), [*data.draw(patterns), "factory.b"]
    flags = [*(f"--include={each}" for each in include), *(f"--exclude={each}" for each in exclude)]
    stack, chosen = write_case(root, case), expected(case, include, exclude)
    with deployed(case, stack, monkeypatch) as renewed:
        views = live_views(adfkit, renewed, *flags)
    if chosen:  # `check` and `report` refuse flags that leave them nothing.
        views |= offline_views(adfkit, root, *flags)
    assert views == dict.fromkeys(views, chosen)


@pytest.mark.engine
def test_a_password_in_a_global_parameter_that_comes_as_a_dependency_stops_everything(project):
    password = "Pl4nted-s3cret-value"
    project.edit_stack("dev", factory={})
    project.up("dev")
    shutil.rmtree(project.root / "adf")
    wait = activity("Wait", waitTimeInSeconds=expression("@length(pipeline().globalParameters.dbPassword)"))
    parameters = {"globalParameters": {"dbPassword": {"type": "string", "value": password}}}
    write_factory(
        project.root / "adf", {"pipeline.P": pipeline(wait), "pipeline.Q": pipeline(), "factory.f": parameters}
    )
    content = {"path": "adf", "include": ["pipeline.P"], "withDependencies": True}
    project.edit_stack("dev", factory={"content": content})
    project.server.requests.clear()

    check = project.adfkit("check", "--stack=dev", "--format=json", check=False)
    (error,) = [each for each in json.loads(check.stdout)["findings"] if each["level"] == "error"]
    assert (check.returncode, error["object"]) == (1, "factory.f")

    plan = project.adfkit("plan", "--stack=dev")
    listed, _, refusals = plan.stdout.partition("`adfkit publish` would refuse this plan:")
    assert set(re.findall(r"(?:pipeline|factory)\.\w\b", listed)) == {"pipeline.P", "factory.f"}
    publish = project.adfkit("publish", "--stack=dev", "--yes", check=False)
    up = project.up("dev", check=False)
    assert (publish.returncode, bool(up.returncode)) == (2, True)
    for text in (refusals, publish.stderr, up.stdout + up.stderr):
        assert f"{error['rule']}: factory.f" in text

    assert [each.path for each in project.server.requests if each.method != "GET"] == []
    assert [each.args for each in (check, plan, publish, up) if password in each.stdout + each.stderr] == []

    commit_all(project.root)
    (factory,) = review_stack("dev", project.root, base="main", rehearsal=no_infrastructure).factories
    assert not factory.plan.changes
