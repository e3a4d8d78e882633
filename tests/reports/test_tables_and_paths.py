"""What the report says is read and written."""

import json
import re

import pytest

from adfkit.analysis import transfers
from support.factories import activity, copy_project, expression, pipeline, ref, write_factory
from support.reporting import GENERIC, call, document_in, load, starting, with_arguments

TABLE = {"table": {"type": "string"}}
PASSED = expression("@pipeline().parameters.table")


@pytest.fixture
def data(adfkit, tmp_path):
    def run(objects, *flags):
        done = adfkit("report", write_factory(tmp_path / "adf", GENERIC | objects), *flags)
        assert done.exit_code == 0, done.stderr
        return document_in("adfkit-report.html")["data"]

    return run


def names(data, verb="reads"):
    return sorted({place[0] for each in data["transfers"] for place in each[verb]})


def test_the_example_names_each_table_and_its_file(data, tmp_path):
    copy_project(tmp_path)
    pairs = [(each["reads"][0][0], each["writes"][0][0]) for each in data({})["transfers"] if each["writes"]]
    assert ("sales.customers", "raw/sales/customers/<day>.parquet") in pairs
    assert len(pairs) == 4


def test_arguments_come_from_triggers_callers_and_else_defaults(data):
    found = data(
        {
            "pipeline.Child": pipeline(load("Copy", PASSED), parameters={"table": {"defaultValue": "unused"}}),
            "pipeline.Parent": pipeline(call("Call", "Child", parameters={"Table": PASSED}), parameters=TABLE),
            "pipeline.Alone": pipeline(load("Copy", PASSED), parameters={"table": {"defaultValue": "usual"}}),
            "trigger.A": starting("Parent", table="orders"),
            "trigger.B": starting("Child", table="@concat('log_', trigger().startTime)"),
            "trigger.C": starting("Parent", table="@triggerBody().fileName"),
        }
    )
    assert names(found) == ["dbo.<table>", "dbo.log_<startTime>", "dbo.orders", "dbo.usual"]


def test_an_item_takes_only_its_own_branch_and_no_active_branch_is_lost(data):
    item = expression("@item().name")
    cases = [{"value": kind, "activities": [load(kind, item, folder=kind)]} for kind in ("full", "delta", "never")]
    switch = activity("How", "Switch", on=expression("@item().kind"), cases=cases)
    off = load("Off", "off") | {"state": "Inactive"}
    loop = activity("Each", "ForEach", items=expression("@pipeline().parameters.tables"), activities=[switch, off])
    tables = json.dumps([{"name": "a", "kind": "full"}, {"name": "b", "kind": "delta"}])
    objects = {"pipeline.P": pipeline(loop, parameters={"tables": {"type": "array"}})}
    found = data(objects | {"trigger.T": starting("P", tables=tables)})
    assert [(each["reads"][0][0], each["writes"][0][0]) for each in found["transfers"]] == [
        ("dbo.a", "raw/full"),
        ("dbo.b", "raw/delta"),
        ("dbo.<name>", "raw/never"),
    ]


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ({"sqlReaderQuery": "SELECT 'from me' FROM [s].[a] x JOIN s.b ON 1=1 -- from c"}, ["s.a", "s.b"]),
        ({"sqlReaderQuery": "WITH w AS (SELECT EXTRACT(YEAR FROM d) FROM t) SELECT * FROM w, f(1)"}, ["t"]),
        ({"sqlReaderQuery": expression("SELECT * FROM s.@{pipeline().parameters.x}")}, ["s.<x>"]),
        ({"sqlReaderQuery": "SELECT * FROM OPENJSON(x)"}, ["(a query)"]),
        ({"sqlReaderStoredProcedureName": "[s].[p]"}, ["(procedure s.p)"]),
    ],
)
def test_a_query_or_procedure_takes_the_place_of_the_datasets_table(data, source, read):
    lookup = activity("Look", "Lookup", dataset=with_arguments("Table", table="ignored"), source=source)
    assert names(data({"pipeline.P": pipeline(lookup)})) == read


def test_wildcards_and_deletions(data):
    settings = {"wildcardFolderPath": "old/*", "wildcardFileName": "*.csv"}
    delete = activity("Tidy", "Delete", dataset=with_arguments("File", folder="x"), storeSettings=settings)
    assert names(data({"pipeline.P": pipeline(delete)}), "deletes") == ["raw/old/*/*.csv"]


def test_data_flows_name_their_datasets_and_inline_sinks(data):
    script = [
        "parameters{ zone as string, day as string }",
        "source(format: 'table') ~> Rows",
        "Rows sink(format: 'delta', fileSystem: ($zone), folderPath: (concat('out/', $day))) ~> Lake",
    ]
    ends = {
        "sources": [{"name": "Rows", "dataset": ref("Dataset", "Table")}],
        "sinks": [{"name": "Lake", "linkedService": ref("LinkedService", "Lake")}],
    }
    flow = {"type": "MappingDataFlow", "typeProperties": ends | {"scriptLines": script}}
    given = {"datasetParameters": {"Rows": {"table": "orders"}}, "parameters": {"zone": "'gold'"}}
    run = activity("Run", "ExecuteDataFlow", dataflow=ref("DataFlow", "Used") | given)
    found = data({"pipeline.P": pipeline(run), "dataflow.Used": flow, "dataflow.Spare": flow})
    assert names(found) == ["dbo.<?>", "dbo.orders"]
    assert names(found, "writes") == ["<zone>/out/<day>", "gold/out/<day>"]


def test_calls_that_multiply_or_never_end_are_cut_short_and_said_to_be(data, monkeypatch):
    monkeypatch.setattr(transfers, "MOST_EACH", 5)
    again = [
        call(n, "P", parameters={"table": expression(f"@concat(pipeline().parameters.table, '{n}')")}) for n in "ab"
    ]
    loop = activity("Each", "ForEach", items=expression("@range(0, 99)"), activities=[load("L", "@string(item())")])
    objects = {"pipeline.P": pipeline(load("Copy", PASSED), *again, parameters=TABLE), "pipeline.Q": pipeline(loop)}
    found = data(objects | {"trigger.T": starting("P", table="t")})
    assert {"dbo.t", "dbo.tab", "dbo.<table>", "dbo.4", "dbo.<item>"} < set(names(found))
    assert (len(found["transfers"]), len(found["cutShort"])) == (12, 2)


def test_no_expression_can_disguise_a_secret(data, tmp_path, monkeypatch):
    secret = "Zq7PLANTED{}x9Kw41".format
    monkeypatch.setenv("PLANTED", secret(0))
    parameters = {
        "filled": {"type": "string", "defaultValue": ""},
        "anything": {"type": "SecureString", "defaultValue": secret(1)},
        "given": {"type": "SecureString"},
        "apiKey": {"type": "string"},
        "options": {"type": "object"},
        "address": {"type": "string", "defaultValue": f"Server=a;Password={secret(2)}"},
    }
    reads = [f"pipeline().parameters.{name}" for name in parameters]
    reads += ["pipeline().globalParameters.sasToken", "variables('password')", "pipeline().parameters.options.password"]
    copies = [
        load(f"C{n}", expression(f"@replace(toLower(string({read})), 'password', '')"), after={"Set": "Succeeded"})
        for n, read in enumerate(reads)
    ]
    keep = activity("Set", "SetVariable", variableName="password", value=secret(3))
    objects = {
        "pipeline.P": pipeline(keep, *copies, load("Plain", "north"), parameters=parameters),
        "trigger.T": starting("P", given=secret(4), apiKey=secret(5), options=json.dumps({"password": secret(6)})),
        "factory.F": {"globalParameters": {"sasToken": {"type": "string", "value": secret(7)}}},
    }
    (tmp_path / "adf/deployment").mkdir(parents=True)
    (tmp_path / "adf/deployment/config-dev.csv").write_text(
        "type,name,path,value\npipeline,P,$.properties.parameters.filled.defaultValue,$($Env:PLANTED)\n"
    )
    found = data(objects, "--stage", "dev")
    assert len(found["transfers"]) == len(reads) + 1
    assert "dbo.north" in names(found)
    assert re.findall(r"(?i)planted\d", (tmp_path / "adfkit-report.html").read_text(encoding="utf-8")) == []


def copying(source=None, sink=None):
    copy = load("Copy", "own")
    copy["typeProperties"] |= {"source": source or {}, "sink": sink or {}}
    return {"pipeline.P": pipeline(copy)}


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ({"sqlReaderQuery": "select * from s.a x with (nolock), s.b as y, f(1) order by c, d"}, ["s.a", "s.b"]),
        ({"sqlReaderQuery": "with k (a, b) as (select a, b from s.real) select * from k"}, ["s.real"]),
        ({"sqlReaderQuery": "delete from s.gone; select 1"}, ["(a query)"]),
        ({"sqlReaderQuery": "delete\nfrom s.gone; select 1"}, ["(a query)"]),
        ({"sqlReaderQuery": "select [valid from date] from[s].[a] join db..b on 1=1"}, ["db..b", "s.a"]),
        ({"storeSettings": {"fileListPath": "c/list.txt"}}, ["(the files listed in c/list.txt)"]),
    ],
)
def test_only_what_a_source_reads_is_named(data, source, read):
    assert names(data(copying(source))) == read


def test_a_procedure_takes_the_place_of_the_sinks_table_and_a_move_deletes_its_source(data):
    moved = {"storeSettings": {"deleteFilesAfterCompletion": True}}
    found = data(copying(moved, {"sqlWriterStoredProcedureName": "[dbo].[merge]"}))
    assert names(found, "writes") == ["(procedure dbo.merge)"]
    assert names(found, "deletes") == names(found) == ["dbo.own"]


def test_no_name_is_made_up_from_a_secure_parameter_and_no_default_query_is_shown(data):
    declared = {"part": {"type": "securestring"}, "query": {"type": "string", "defaultValue": "select salary"}}
    copy = load("Copy", expression("@base64(pipeline().parameters.part)"))
    assert names(data({"pipeline.P": pipeline(copy, parameters=declared)})) == ["dbo.<part>"]
    assert "salary" not in json.dumps(document_in("adfkit-report.html"))


@pytest.mark.parametrize(
    ("sql", "reads", "writes", "deletes"),
    [
        ("INSERT INTO s.t (a) SELECT a FROM s.a; SELECT 1", "s.a", "s.t", ""),
        ("MERGE s.t t USING s.a a ON 1=1 WHEN MATCHED THEN UPDATE SET x=1 WHEN MATCHED THEN DELETE;", "s.a", "s.t", ""),
        ("UPDATE t SET x=1 FROM s.t AS t", "s.t", "s.t", ""),
        ("DELETE t FROM s.t t JOIN s.a a ON 1=1", "s.a s.t", "", "s.t"),
        ("TRUNCATE TABLE s.t; DROP TABLE IF EXISTS s.u; DELETE FROM s.v; SELECT 1 FROM s.a", "s.a", "", "s.t s.u s.v"),
        ("SELECT [update date], 'into x' INTO #t FROM s.a FOR UPDATE NOWAIT; SELECT * FROM #t", "s.a", "", ""),
    ],
)
def test_a_lookup_that_changes_tables_names_them(data, sql, reads, writes, deletes):
    lookup = activity("Look", "Lookup", dataset=with_arguments("Table", table="x"), source={"sqlReaderQuery": sql})
    found = data({"pipeline.P": pipeline(lookup)})
    assert [" ".join(names(found, verb)) for verb in ("reads", "writes", "deletes")] == [reads, writes, deletes]


def test_a_pre_copy_script_deletes_and_a_cosmos_query_reads_its_container(data):
    cosmos = GENERIC["dataset.Table"] | {"typeProperties": {"collectionName": "orders"}}
    objects = copying({"query": "SELECT * FROM c"}, {"preCopyScript": "TRUNCATE TABLE [s].[t]"})
    found = data(objects | {"dataset.Table": cosmos})
    assert (names(found), names(found, "deletes")) == (["orders"], ["s.t"])


@pytest.mark.parametrize(
    ("source", "sink", "writes", "deletes"),
    [
        ("moveFiles: ['in','old']", "partitionFileNames:['one.csv']", ["raw/old", "raw/out/one.csv"], ["raw/in"]),
        ("purgeFiles: true", "filePattern:'part[n].csv'", ["raw/out/part[n].csv"], ["raw/in"]),
        ("purgeFiles: false", "", ["raw/out"], []),
        ("fileList: true, purgeFiles: true", "", ["raw/out"], ["(the files listed in raw/in)"]),
    ],
)
def test_a_data_flow_names_its_files_and_those_that_it_moves_or_deletes(data, source, sink, writes, deletes):
    settings = {
        "sources": [{"name": "In", "dataset": with_arguments("File", folder="in")}],
        "sinks": [{"name": "Out", "dataset": with_arguments("File", folder="out")}],
        "scriptLines": [f"source({source}) ~> In", f"In sink({sink}) ~> Out"],
    }
    found = data({"dataflow.F": {"type": "MappingDataFlow", "typeProperties": settings}})
    assert (names(found, "writes"), names(found, "deletes")) == (writes, deletes)


def test_no_nested_query_or_header_and_no_query_string_is_shown(data):
    tables = [{"name": "orders", "query": "select hidden", "headers": {"X-Tenant": "hidden"}}]
    urls = ["https://example.com/v1?appid=hidden", expression("@concat('https://example.com/v2?appid=', 'hidden')")]
    calls = [activity(f"Get {at}", "WebActivity", url=url, method="GET") for at, url in enumerate(urls)]
    objects = {"pipeline.P": pipeline(*calls, parameters={"tables": {"type": "array", "defaultValue": tables}})}
    data(objects | {"trigger.T": starting("P", tables=json.dumps(tables))})
    shown = json.dumps(document_in("adfkit-report.html")["objects"])
    assert ("hidden" in shown, shown.count("orders"), shown.count("example.com/v")) == (False, 2, 2)


def test_a_secret_address_is_masked_before_its_query_string_is_cut(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "https://example.com/hidden?v=1")
    stage = tmp_path / "config-prod.csv"
    stage.write_text("type,name,path,value\npipeline,P,activities[0].typeProperties.url,$($Env:HOOK_SECRET)\n")
    data({"pipeline.P": pipeline(activity("Call", "WebActivity", url="x"))}, "--stage", stage)
    shown = json.dumps(document_in("adfkit-report.html"))
    assert ("hidden" in shown, '["Address", "***"]' in shown) == (False, True)
