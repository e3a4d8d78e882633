"""`adfkit check` on a template that declares infrastructure. Expressions are written as Bicep compiles them."""

import json
import re
from pathlib import Path

import pytest

from support.checking import SECRET, findings, write

FACTORY, VAULT = "Microsoft.DataFactory/factories", "Microsoft.KeyVault/vaults"
FACTORY_ID = f"resourceId('{FACTORY}', parameters('name'))"
BIG = {
    "type": "Managed",
    "typeProperties": {"computeProperties": {"location": "AutoResolve", "dataFlowProperties": {"coreCount": 272}}},
}
ELSEWHERE = "Another template may supply it."


def resource(type_, name, properties=None, **more):
    return {"type": type_, "apiVersion": "2018-06-01", "name": name, "properties": properties or {}, **more}


def factory(name="adf-sales", **properties):
    return resource(FACTORY, name, properties, identity={"type": "SystemAssigned"})


def template(resources, **more):
    return {"resources": resources, **more} | ({"languageVersion": "2.0"} if isinstance(resources, dict) else {})


def module(name, inner, /, **arguments):
    given = {key: {"value": value} for key, value in arguments.items()}
    properties = {"expressionEvaluationOptions": {"scope": "inner"}, "parameters": given, "template": inner}
    return resource("Microsoft.Resources/deployments", name, properties)


def sql(password):
    settings = {"connectionString": f"[format('Server=a.database.windows.net;User ID=u;Password={{0}}', {password})]"}
    return resource(
        f"{FACTORY}/linkedservices", "adf-sales/Sql", {"type": "AzureSqlDatabase", "typeProperties": settings}
    )


@pytest.fixture
def check(adfkit):
    """The findings by rule."""

    def run(document, *flags, **values):
        write("main.json", json.dumps(document, indent=1))
        write("values.json", json.dumps({"parameters": {key: {"value": each} for key, each in values.items()}}))
        by_rule = {}
        for each in findings(adfkit, "main.json", "--parameters", "values.json", *flags):
            by_rule.setdefault(each["rule"], []).append(each)
        return by_rule

    return run


def errors(found):
    return {rule for rule, group in found.items() for each in group if each["level"] == "error"}


def test_a_public_factory_in_git_with_a_large_runtime(check):
    public = factory(publicNetworkAccess="Enabled", repoConfiguration={"repositoryName": "adf"})
    runtime = resource(f"{FACTORY}/integrationRuntimes", "[format('{0}/{1}', 'adf-sales', 'Big')]", BIG)
    found = check(template([public, runtime]))
    lines = Path("main.json").read_text().splitlines()
    for rule, type_ in {
        "factory-public-access": FACTORY,
        "non-dev-factory-has-git": FACTORY,
        "runtime-region-auto": runtime["type"],
        "runtime-too-many-cores": runtime["type"],
    }.items():
        [finding] = found[rule]
        assert finding["file"] == "main.json" and f'"{type_}"' in lines[finding["line"]]
        assert ELSEWHERE not in finding["message"]
    assert found["factory-no-diagnostics"][0]["message"].endswith(ELSEWHERE)
    assert not errors(found)


@pytest.mark.parametrize(("values", "reported"), [({"env": "dev"}, False), ({"env": "prod"}, True), ({}, True)])
def test_the_factorys_tag_gives_the_environment_and_any_doubt_is_prod(check, values, reported):
    tagged = factory(repoConfiguration={"repositoryName": "adf"}) | {"tags": {"environment": "[parameters('env')]"}}
    found = check(template([tagged], parameters={"env": {"type": "string"}}), **values)
    assert ("non-dev-factory-has-git" in found) is reported


def test_a_studio_export_is_content_alone(check):
    carrier = resource(FACTORY, "adf", {"globalParameters": {}})
    runtime = resource(f"{FACTORY}/integrationRuntimes", "adf/OnPrem", {"type": "SelfHosted"})
    assert not check(template([carrier, runtime], variables={"factoryId": "x"}))


@pytest.mark.parametrize("values", [{"name": "adf-sales"}, {}])
def test_resources_find_one_another_across_modules(check, values):
    logs = {"count": "[length(parameters('logs'))]", "name": "logs"}
    logs["input"] = {"category": "[parameters('logs')[copyIndex('logs')]]", "enabled": True}
    sends = {"copy": [logs], "metrics": [{"category": "AllMetrics", "enabled": True}], "workspaceId": "w"}
    scope = f"[format('{FACTORY}/{{0}}', last(split(parameters('id'), '/')))]"
    officer = (
        "[subscriptionResourceId('Microsoft.Authorization/roleDefinitions', '00482a5a-887f-4fb3-b363-3b7fe8e74483')]"
    )
    grant = {"roleDefinitionId": officer, "principalId": "[parameters('who')]", "principalType": "ServicePrincipal"}
    after = template(
        {
            "old": {"type": VAULT, "existing": True, "name": "kv-shared"},
            "sends": resource("Microsoft.Insights/diagnosticSettings", "logs", sends, scope=scope),
            "grant": resource("Microsoft.Authorization/roleAssignments", "[guid(parameters('id'))]", grant),
        },
        parameters={"id": {}, "who": {}, "logs": {"defaultValue": ["PipelineRuns", "ActivityRuns", "TriggerRuns"]}},
    )
    outputs = {
        "id": {"value": f"[{FACTORY_ID}]"},
        "who": {"value": "[reference('adf', '1', 'full').identity.principalId]"},
    }
    inner = template({"adf": factory("[parameters('name')]")}, parameters={"name": {}}, outputs=outputs)
    modules = {
        "after": module("a", after, **{key: f"[reference('first').outputs.{key}.value]" for key in outputs}),
        "first": module("[uniqueString(deployment().name)]", inner, name="[parameters('name')]"),
    }
    found = check(template(modules, parameters={"name": {"type": "string"}}), **values)
    assert {"diagnostics-legacy-table", "vault-access-too-broad"} <= found.keys()
    assert not {"factory-no-diagnostics", "vault-public-access"} & found.keys() and not errors(found)


def test_loops_conditions_and_lambdas_decide_what_is_judged(check):
    chosen = "[filter(parameters('all'), lambda('each', coalesce(tryGet(lambdaVariables('each'), 'on'), true())))]"
    name = "[format('adf/{0}', variables('chosen')[copyIndex()].name)]"
    runtimes = resource(f"{FACTORY}/integrationRuntimes", name, BIG, condition="[not(equals(copyIndex(), 1))]")
    runtimes["copy"] = {"name": "runtimes", "count": "[length(variables('chosen'))]"}
    absent = factory() | {"condition": "[not(empty(parameters('optional')))]"}
    parameters = {"all": {"type": "array"}, "optional": {"type": "object", "nullable": True}}
    given = [{"name": "One"}, {"name": "Off", "on": False}, {"name": "Two"}, {"name": "Three"}]
    found = check(template([runtimes, absent], parameters=parameters, variables={"chosen": chosen}), all=given)
    assert [each["object"].rpartition("/")[2] for each in found["runtime-too-many-cores"]] == ["One", "Three"]
    assert "factory-public-access" not in found


@pytest.mark.parametrize("stray", ["[lambda('a', 1)]", "[createArray(lambda('a', 1))]", "[json('1e400')]"])
def test_a_value_that_json_cannot_hold_crashes_no_rule(check, stray):
    loop = {"name": "Each", "type": "ForEach", "typeProperties": {"batchCount": stray, "items": stray}}
    found = check(template([factory(), resource(f"{FACTORY}/pipelines", "adf-sales/Load", {"activities": [loop]})]))
    assert "crashed" not in str(found)


def test_what_cannot_be_evaluated_is_named_and_is_no_error(check, adfkit):
    vault = resource(VAULT, "kv-sales", {"enablePurgeProtection": "[parameters('protect')]"})
    linked = resource("Microsoft.Resources/deployments", "other", {"templateLink": {"uri": "https://example.com/t"}})
    dataset = {
        "type": "FileShare",
        "linkedServiceName": {"referenceName": "Elsewhere", "type": "LinkedServiceReference"},
    }
    others = [resource("Microsoft.Web/sites", "site"), resource(f"{FACTORY}/datasets", "adf/D", dataset)]
    document = template([vault, linked, *others], parameters={"protect": {"type": "bool"}})
    found = check(document)
    assert found["vault-no-purge-protection"][0]["message"].startswith("Not judged")
    assert found["reference-missing"][0]["message"].endswith(ELSEWHERE)
    assert "deployment-not-readable" in found and not errors(found)
    named = " ".join(json.loads(adfkit("check", "main.json", "--format", "json").stdout)["notJudged"])
    assert "(protect)" in named and "(Microsoft.Web/sites)" in named

    adfkit("check", "main.json", "--write-baseline")
    assert check(document, protect=False).keys() == {"vault-no-purge-protection"}


def test_exemptions_baselines_and_single_rules(check, adfkit):
    exemption = {"rule": "factory-public-access", "object": "*.adf-sales", "reason": "It has no nodes."}
    write("policies/rules.yaml", json.dumps({"exemptions": [exemption]}))
    assert check(template([factory()]), "--rule", "factory-no-diagnostics").keys() == {"factory-no-diagnostics"}
    assert "factory-public-access" not in check(template([factory()]))
    adfkit("check", "main.json", "--write-baseline")
    found = check(template([factory("adf-new"), factory()]))
    assert {each["object"] for group in found.values() for each in group} == {f"{FACTORY}.adf-new"}


@pytest.mark.parametrize("format", ["text", "json", "sarif", "markdown"])
def test_a_secure_value_never_shows(check, adfkit, format):
    names = ["[parameters('key')]", "[toUpper(parameters('key'))]", "[parameters('login').key]"]
    parameters = {"key": {"type": "securestring"}, "login": {"$ref": "#/definitions/login"}}
    definitions = {"login": {"type": "object", "properties": {"key": {"type": "securestring"}}}}
    resources = [*(resource(VAULT, each) for each in names), sql("parameters('key')")]
    found = check(
        template(resources, parameters=parameters, definitions=definitions), key=SECRET, login={"key": SECRET}
    )
    assert errors(found) <= {"config-inline-secret"}
    shown = adfkit("check", "main.json", "--parameters", "values.json", "--all", "--format", format).stdout
    assert "vault-public-access" in shown and not re.search(re.escape(SECRET), shown, re.IGNORECASE)


def test_a_literal_for_a_modules_secure_parameter_is_a_leak(check):
    inner = template([sql("parameters('key')")], parameters={"key": {"type": "securestring"}})
    found = check(template([factory(), module("m", inner, key=SECRET)]))
    assert errors(found) == {"resource-inline-secret"} and SECRET not in json.dumps(found)


def test_loops_within_loops_are_refused(adfkit, monkeypatch):
    monkeypatch.setattr("adfkit.estate.unknowns._MOST_STEPS", 5000)
    inner = template([factory()])
    for _ in range(4):
        inner = template([module("m", inner) | {"copy": {"name": "m", "count": 800}}])
    write("main.json", json.dumps(inner))
    result = adfkit("check", "main.json")
    assert result.exit_code == 2 and "limit" in result.stderr


def test_capitalised_keys_do_not_make_a_template_an_export(check):
    def capitalised(body):
        return {key[0].upper() + key[1:]: value for key, value in body.items()}

    public = capitalised(factory(publicNetworkAccess="Enabled"))
    inner = module("inner", capitalised(template([public])))
    inner["properties"] = capitalised(inner["properties"])
    expected = check(template([factory(publicNetworkAccess="Enabled")])).keys()
    assert expected
    assert check(template([public])).keys() == check(template([capitalised(inner)])).keys() == expected


MACHINE, SECURE = "Microsoft.Compute/virtualMachines", {"type": "securestring"}


def vault_secret(value):
    return template([resource(f"{VAULT}/secrets", "kv/sql", {"value": value})])


def machine(value):
    return template([resource(MACHINE, "vm", {"osProfile": {"adminPassword": value}})])


def app_setting(value):
    settings = [{"name": "SQL_PASSWORD", "value": value}]
    return template([resource("Microsoft.Web/sites", "app", {"siteConfig": {"appSettings": settings}})])


def output(value):
    return template([factory()], outputs={"sqlPassword": {"type": "string", "value": value}})


def argument(value):
    return template([factory(), module("m", template([], parameters={"login": SECURE}), login=value)])


def linked_argument(value):
    properties = {"templateLink": {"uri": "https://example.com/t"}, "parameters": {"password": {"value": value}}}
    return template([factory(), resource("Microsoft.Resources/deployments", "m", properties)])


def default(value):
    parameters = {"login": {"$ref": "#/definitions/login", "defaultValue": value}}
    return template([factory()], parameters=parameters, definitions={"login": SECURE})


def variable(value):
    return template([factory()], variables={"sqlPassword": value})


def named_value(value):
    return template([resource("Microsoft.ApiManagement/service/namedValues", "a/b", {"secret": True, "value": value})])


PLACES = [vault_secret, machine, app_setting, output, argument, linked_argument, default, variable, named_value]


def leaks(found):
    return [each for rule in ("resource-inline-secret", "config-inline-secret") for each in found.get(rule, [])]


def in_module(inner):
    return template([module("outer", inner)])


def in_shared_scope(inner):
    shared = {key: inner.pop(key) for key in ("parameters", "variables", "definitions") if key in inner}
    return template([resource("Microsoft.Resources/deployments", "outer", {"template": inner})], **shared)


@pytest.mark.parametrize("nest", [dict, in_module, in_shared_scope])
@pytest.mark.parametrize("place", PLACES)
def test_a_literal_secret_is_an_error_at_its_line(check, place, nest):
    [leak] = leaks(check(nest(place(SECRET))))
    assert leak["level"] == "error" and SECRET in Path("main.json").read_text().splitlines()[leak["line"] - 1]


@pytest.mark.parametrize("place", [vault_secret, machine, output, argument])
@pytest.mark.parametrize(
    "value",
    [
        "[variables('x')]",
        "[parameters('y')]",
        f"[concat('{SECRET[:9]}', '{SECRET[9:]}')]",
        f"[format('Server={{0}};Password={SECRET}', reference('sql').host)]",
    ],
)
def test_a_literal_is_followed_through_expressions(check, place, value):
    document = place(value) | {"variables": {"x": SECRET}, "parameters": {"y": {"defaultValue": SECRET}}}
    assert [each["level"] for each in leaks(check(document))] == ["error"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "value",
    [
        "",
        "<password>",
        "#{SqlPassword}#",
        "[parameters('secure')]",
        "[parameters('open')]",
        "[newGuid()]",
        "[subscription().tenantId]",
        "[resourceId('Microsoft.Sql/servers', 'sql1')]",
        "[concat('P4', toUpper(take(uniqueString(resourceGroup().id), 8)), '!')]",
        "[format('AccountName=st1;AccountKey={0}', listKeys('st1', '2023-01-01').keys[0].value)]",
        "@Microsoft.KeyVault(VaultName=kv1;SecretName=sql1)",
    ],
)
def test_what_a_deployment_supplies_is_no_leak(check, place, value):
    document = place(value)
    document["parameters"] = document.get("parameters", {}) | {"secure": SECURE, "open": {"type": "string"}}
    assert not leaks(check(document))


def test_a_module_may_be_given_a_made_up_password(check):
    inner = machine("[parameters('x')]") | {"parameters": {"x": {"type": "string"}}}
    assert not leaks(check(template([module("m", inner, x="[guid('a')]")])))


@pytest.mark.parametrize("declaration", [SECURE, {"type": "string"}])
def test_a_password_from_the_environment_is_no_leak(check, monkeypatch, declaration):
    monkeypatch.setenv("VM_PASSWORD", SECRET)
    assert not leaks(check(machine("[parameters('x')]") | {"parameters": {"x": declaration}}, x="${Env:VM_PASSWORD}"))


@pytest.mark.parametrize("nest", [dict, in_module])
def test_a_secure_default_is_reported_once(check, nest):
    document = machine("[parameters('x')]") | {"parameters": {"x": SECURE | {"defaultValue": SECRET}}}
    assert [each["level"] for each in leaks(check(nest(document)))] == ["error"]


@pytest.mark.parametrize(
    ("document", "levels"),
    [
        (vault_secret("https://st1.dfs.core.windows.net"), []),
        (vault_secret("sql1.database.windows.net"), []),
        (vault_secret("Server=sql1;Database=sales"), []),
        (vault_secret("sqladmin"), ["warning"]),
        (vault_secret("72f988bf-86f1-41af-91ab-2d7cd011db47"), ["warning"]),
        (vault_secret("a1B2c3D4e5F6g7H8i9J0kw=="), ["error"]),
        (machine("Summer-2026"), ["error"]),
        (argument("localAdmin"), ["warning"]),
        (
            in_module(template([factory()], parameters={"adminUsername": SECURE | {"defaultValue": "ops1"}})),
            ["warning"],
        ),
        (in_module(template([factory()], parameters={"password": SECURE | {"defaultValue": "Summer"}})), ["error"]),
    ],
)
def test_vaults_and_secure_parameters_hold_more_than_secrets(check, document, levels):
    assert [each["level"] for each in leaks(check(document))] == levels


@pytest.mark.parametrize("nest", [dict, in_module, in_shared_scope])
@pytest.mark.parametrize("off", [{"condition": False}, {"copy": {"name": "each", "count": 0}}])
@pytest.mark.parametrize("place", [vault_secret, machine, app_setting, linked_argument])
def test_a_resource_that_is_not_deployed_is_read_for_secrets_alone(check, place, off, nest):
    def found(value):
        document = place(value) | {"parameters": {"x": SECURE}}
        document["resources"][-1] |= off | {"tags": {"n": "[string(copyIndex())]"}}
        return check(nest(document))

    assert not leaks(sound := found("[parameters('x')]"))
    [leak] = leaks(leaking := found(SECRET))
    assert leak["level"] == "error" and SECRET in Path("main.json").read_text().splitlines()[leak["line"] - 1]
    assert leaking.keys() - sound.keys() == {"resource-inline-secret"}


@pytest.mark.parametrize("nest", [dict, in_module])
@pytest.mark.parametrize(
    ("value", "levels"),
    [
        ({"sql": SECRET}, ["error"]),
        ({"sql": {"password": SECRET}}, ["error"]),
        ({"list": [{"name": "sql1", "value": SECRET}]}, ["error"]),
        ({"commandToExecute": "powershell -File Setup2.ps1", "account": "stsales01"}, []),
        ({}, []),
    ],
)
def test_a_secure_object_is_read_member_by_member(check, nest, value, levels):
    secure = {"type": "secureObject"}
    as_default = template([factory()], parameters={"all": secure | {"defaultValue": value}})
    as_argument = template([factory(), module("m", template([], parameters={"all": secure}), all=value)])
    for document in (as_default, as_argument):
        assert [each["level"] for each in leaks(check(nest(document)))] == levels


def test_a_baselined_secret_does_not_hide_the_next(check, adfkit):
    document = output(SECRET)
    check(document)
    adfkit("check", "main.json", "--write-baseline")
    document["outputs"]["apiKey"] = {"type": "string", "value": SECRET[::-1]}
    [leak] = leaks(check(document))
    assert "outputs.apiKey" in leak["message"]


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github", "junit", "markdown"])
@pytest.mark.parametrize("place", PLACES)
def test_a_literal_secret_never_shows(adfkit, place, format):
    document = place(SECRET)
    document["resources"].append(resource(VAULT, SECRET))
    write("main.json", json.dumps(document))
    result = adfkit("check", "main.json", "--all", "--format", format)
    assert result.exit_code == 1 and "resource-inline-secret" in result.stdout
    assert SECRET.lower() not in (result.stdout + result.stderr).lower()


@pytest.mark.parametrize("place", [vault_secret, argument])
@pytest.mark.parametrize(
    "value",
    [
        "stsales01prod",
        "0923-164208-a1b2c3d4",
        "contoso.com",
        "ops@contoso.com",
        "CORP\\svc_adf",
        "10.0.0.4",
        "SQL01.corp.contoso.com",
        "tcp:sql1.database.windows.net,1433",
        "jdbc:sqlserver://sql1.database.windows.net:1433;database=sales",
        "https://adb-123.4.azuredatabricks.net",
        "/sql/1.0/warehouses/a1b234c567d8e9fa",
        "\\\\files01\\share",
        '{"retries": 1}',
    ],
)
def test_a_name_or_an_address_is_no_error(check, place, value):
    assert "error" not in [each["level"] for each in leaks(check(place(value)))]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "value",
    [
        "PrivateSettingsRef:Admin",
        "ssh-rsa AAAAB3Nza1 ops",
        "/providers/Microsoft.Authorization/a/1",
        "@body('a').value",
    ],
)
def test_a_reference_or_a_public_key_is_no_leak(check, place, value):
    assert not leaks(check(place(value)))


@pytest.mark.parametrize(
    "script",
    [
        '$text = "Server=$server;Password=PW;"',
        "sqlcmd -Q \"CREATE USER a WITH PASSWORD = 'PW'\"",
        'curl "https://st1.blob.core.windows.net/a?sv=1&sig=PW"',
        'curl -d "client_id=$ID&client_secret=PW&scope=a" "$URL"',
    ],
)
def test_a_variable_of_a_script_is_no_error(check, script):
    def levels(value):
        properties = {"scriptContent": script.replace("PW", value)}
        document = template([resource("Microsoft.Resources/deploymentScripts", "s", properties)])
        return [each["level"] for each in leaks(check(document))]

    assert all("error" not in levels(each) for each in ("$pw", "$Env:PW", "$($keys[0].Value)"))
    assert levels(SECRET) == levels("$3cr3tW0rd") == ["error"]


def test_a_name_in_a_vault_is_not_masked_elsewhere(check):
    document = vault_secret("stsales01prod")
    document["resources"] += [factory(), sql("'<password>'") | {"name": "adf-sales/ls_stsales01prod"}]
    assert "***" not in json.dumps(check(document))


@pytest.mark.parametrize(
    "declared",
    [
        resource(f"{VAULT}/secrets", "kv/sql-password", {"value": "hunter2x"}),
        resource(f"{VAULT}/secrets", "[format('{0}/{1}', parameters('vault'), 'maps-key')]", {"value": "0f3a9c1d27"}),
        resource(f"{VAULT}/secrets", "kv/hash", {"value": "0f3a9c1d27b8e4f6" * 2}),
        resource(f"{VAULT}/secrets", "kv/db", {"value": f"postgres://ops:{SECRET}@db1.example.com/a"}),
        resource("Microsoft.Synapse/workspaces", "w", {"sqlAdministratorLoginPassword": "Summer-2026"}),
        resource("Microsoft.App/containerApps", "a", {"configuration": {"secrets": [{"name": "db", "value": SECRET}]}}),
        resource("Microsoft.App/jobs", "a", {"environmentVariables": [{"name": "DB", "secureValue": SECRET}]}),
    ],
)
def test_a_place_for_secrets_makes_an_error(check, declared):
    document = template([factory(), declared], parameters={"vault": {"type": "string"}})
    assert [each["level"] for each in leaks(check(document))] == ["error"]


@pytest.mark.parametrize("place", [vault_secret, machine, output, argument])
@pytest.mark.parametrize("branches", [f"'{SECRET}', parameters('given')", f"'', '{SECRET}'"])
def test_a_fallback_password_is_a_leak(check, place, branches):
    document = place(f"[if(empty(parameters('given')), {branches})]") | {"parameters": {"given": SECURE}}
    assert [each["level"] for each in leaks(check(document))] == ["error"]


@pytest.mark.parametrize("key", [SECRET, f"https://ops:{SECRET[::-1]}@example.com/"])
def test_a_secret_in_a_key_reaches_neither_a_path_nor_the_baseline(check, adfkit, key):
    found = check(template([factory()], variables={"logins": {key: {"password": SECRET}}}))
    adfkit("check", "main.json", "--write-baseline")
    shown = json.dumps(found) + Path("policies/baseline.json").read_text()
    assert leaks(found) and key.lower() not in shown.lower()
