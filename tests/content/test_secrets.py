import copy
import json

import pytest

from adfkit.content.model import FactoryObject, Kind, ObjectId
from adfkit.content.secrets import mask, mask_text, scan, scan_json, secret_values
from adfkit.content.source import load_source
from support.factories import expression, ref

S = "Zq7Planted9xW"
LONG = S + "aB3dE5fG7hJ9kL1mN3pQ5r=="


def settings(**members):
    return {"typeProperties": members}


def declared(name, value, kind="string"):
    return {"parameters": {name: {"type": kind, "defaultValue": value}}}


@pytest.mark.parametrize(
    "properties",
    [
        settings(password=S),
        settings(password=f"@{S}"),
        settings(servicePrincipalKey={"type": "SecureString", "value": S}),
        settings(anything={"type": "SecureString", "value": S}),
        settings(servicePrincipalCredential=S),
        settings(authentication={"type": "Basic", "password": S}),
        settings(connectionString=f"Server=s;User ID=u;Password={S};Encrypt=True"),
        settings(connectionString=f"Server=s;pwd = 'a;{S}''';Encrypt=True"),
        settings(connectionString=f"Driver=x;PWD={{a;{S}}};Uid=u"),
        settings(connectionString=f"Server=s;Password=a'b {S}"),
        settings(connectionString=f"Server=update.example.com;Application Name=data set loader;Password={S}"),
        settings(connectionString=f"Server=@{{linkedService().s}};Password={S}"),
        settings(connectionString={"type": "SecureString", "value": f"AccountName=a;AccountKey={LONG}"}),
        settings(connectionString=f"Endpoint=sb://x/;SharedAccessKeyName=Root;SharedAccessKey={LONG}"),
        settings(connectionString=f"mongodb://user:p@{S}@host:27017/db"),
        settings(connectionString=expression(f"@concat('Server=', item().s, ';Password={S}')")),
        settings(sasUri=f"https://a.blob.core.windows.net/?sv=2020&sig={S}%3D&se=2030"),
        settings(sasToken=f"sv=2020&sig={S}"),
        settings(url=f"https://f.azurewebsites.net/api/x?code={LONG}"),
        settings(url=expression(f"@concat('https://prod.logic.azure.com/x?sig={S}&a=', item())")),
        settings(url=f"https://api.example.com/v1?q=1&api_key={S}"),
        settings(url=f"https://hooks.slack.com/services/T0000/B0000/{S}"),
        settings(url=f"https://api.telegram.org/bot123456789:AAplainletters{S}/sendMessage"),
        settings(headers={"Authorization": f"Bearer {S}"}),
        settings(headers={"Ocp-Apim-Subscription-Key": expression(S)}),
        settings(headers={"Authorization": expression(f"@concat('Bearer ', '{LONG}')")}),
        settings(source={"additionalHeaders": f"Accept: x\nAuthorization: Basic {S}\n"}),
        settings(body=f"grant_type=client_credentials&client_secret={S}&scope=x"),
        settings(body=json.dumps({"user": "u", "password": S})),
        settings(body={"client_secret": S}),
        settings(scripts=[{"text": f"CREATE LOGIN x WITH PASSWORD = '{S}'"}]),
        settings(parameters=[{"name": "db_password", "type": "String", "value": S}]),
        settings(variableName="apiKey", value=S),
        declared("anything", S, "securestring"),
        declared("sqlPassword", S),
        declared("settings", {"apiKey": S}, "object"),
        {"globalParameters": {"STORAGE_KEY": {"type": "string", "value": S}}},
        {"pipelines": [{"parameters": {"accessToken": S}}]},
        {"description": f"try eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.{S}"},
    ],
    ids=json.dumps,
)
def test_a_literal_credential_is_certain_and_masked(properties):
    before = copy.deepcopy(properties)
    assert [secret.certain for secret in scan_json(properties)] == [True]
    assert "Planted" not in json.dumps(mask(properties)) + repr(scan_json(properties))
    assert any(S in value for value in secret_values([FactoryObject(ObjectId(Kind.PIPELINE, "P"), properties)]))
    assert properties == before


@pytest.mark.parametrize(
    "properties",
    [
        declared("password", "sql-Planted-password"),
        declared("clientSecret", "PlantedAppSecret"),
        declared("password", 4711),
        settings(command="tool.exe export --all-tables --password=Planted1-word --quiet"),
        settings(password=expression("@concat('Planted', '1')")),
        settings(connectionString={"type": "SecureString", "value": "Server=Planted;Database=d"}),
    ],
    ids=json.dumps,
)
def test_what_may_be_a_name_is_only_suspicious_but_still_masked(properties):
    assert [secret.certain for secret in scan_json(properties)] == [False]
    assert "***" in json.dumps(mask(properties)) and "Planted" not in json.dumps(mask(properties))


@pytest.mark.parametrize(
    "properties",
    [
        settings(password={"type": "AzureKeyVaultSecret", "store": ref("LinkedService", "Vault"), "secretName": S}),
        settings(password={"type": "SecureString", "value": "**********"}),
        settings(password={"type": "SecureString", "value": "@{linkedService().password}"}),
        settings(password=expression("@activity('Get secret').output.value")),
        *(settings(password=each) for each in ("", "<password>", "#{Password}#", "$(Password)", "${Env:PW}", "__PW__")),
        settings(connectionString="Server=s;Password=@{linkedService().p};Persist Security Info=False"),
        settings(connectionString=expression("@concat('Server=s;Password=', pipeline().parameters.p, ';')")),
        settings(connectionString="Endpoint=sb://x/;SharedAccessKeyName=Root"),
        settings(servicePrincipalCredentialType="ServicePrincipalKey", tokenEndpoint="https://login/token"),
        settings(sasUri="https://a.blob.core.windows.net/public/file.parquet"),
        *(settings(sasUri=each) for each in ("fakeSasUri1", "The SAS URI goes here.", "example-sas-uri")),
        settings(sasUri={"type": "SecureString", "value": "sample text"}),
        settings(url="https://api.example.com:8443/@me?code=US&key=name&sig=@{item().sig}"),
        settings(url="abfss://raw@lake.dfs.core.windows.net/a"),
        settings(url="https://host:@{item().port}/a"),
        settings(headers={"Authorization": "Bearer @{activity('Token').output.access_token}"}),
        settings(headers={"Authorization": expression("@concat('Bearer ', variables('token'))")}),
        settings(body='{"password": "@{variables(\'p\')}", "grant_type": "password"}'),
        settings(body=expression("@concat('client_id=x&client_secret=', activity('S').output.value)")),
        settings(query="UPDATE users SET password = hashed WHERE name = 'a'; SELECT pwd = old FROM t"),
        settings(translator={"columnMappings": {"Password": "Password1"}}),
        settings(paginationRules={"Headers.Token": "$.next1"}),
        settings(variableName="token", value=expression("@activity('Token').output.token")),
        declared("secretName", "db-password-2"),
        declared("partitionKey", S),
        settings(ports=[1433], token=[8080], writeBatchSize=10000),
        declared("continuationToken", S),
        declared("passwordSecret", "https://kv.vault.azure.net/secrets/db"),
        {"description": "Uses Basic authentication; the password: see the vault."},
    ],
    ids=json.dumps,
)
def test_what_holds_no_credential_is_left_alone(properties):
    assert scan_json(properties) == []
    assert mask(properties) == properties


def test_the_rest_of_a_connection_string_stays_readable():
    assert mask(settings(connectionString=f"Server=s;Password={S};A=1", encryptedCredential="blob")) == settings(
        connectionString="Server=s;Password=***;A=1", encryptedCredential="***"
    )


def test_known_values_are_masked_however_they_are_escaped():
    known = ['p"ä ss/1', "42"]
    assert mask_text('p"ä ss/1 p\\"\\u00e4 ss/1 p%22%C3%A4%20ss%2F1 42 1420', known) == "*** *** *** *** 1420"
    assert mask({"port": 42, 'p"ä ss/1': ['xp"ä ss/1y']}, known) == {"port": "***", "***": ["x***y"]}


def test_public_factories_raise_no_false_alarm(corpus):
    names = ("cosmotech", "procfwk", "yesg", "yesg-arm", "go-fast", "parking-sensors", "adftools-sample")
    assert [secret for name in names for item in load_source(corpus / name).values() for secret in scan(item)] == []
