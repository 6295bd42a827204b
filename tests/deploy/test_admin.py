"""The admin function, as CloudFormation and `memory-api --stack` use it."""

import json
import time

import pytest
from click.testing import CliRunner
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from memory_api.web import endpoint
from memory_api_cli import deployed, outside_checks
from memory_api_cli.local import http
from memory_api_cli.main import main
from memory_api_cli.server.application import handler_of
from memory_api_cli.server.gateway import Gateway
from tests.deploy.deployment import is_protected, make_instance

STACK_NAME = "memory-api-prod"
LOG_GROUP = "functions"


@pytest.fixture
def deploy(new_stack, monkeypatch):
    """Sends what CloudFormation would, and returns the answer that it would get."""
    monkeypatch.setitem(handler_of("admin").__globals__, "DEPLOY_PAUSE_SECONDS", 0)
    answers = []

    async def bucket(scope, receive, send):
        request = Request(scope, receive)
        assert (request.method, request.headers["content-type"]) == ("PUT", "")
        assert scope["raw_path"] + b"?" + scope["query_string"] == b"/a%3Ab%7Cc?Signature=x%2By"
        answers.append(await request.json())
        await Response()(scope, receive, send)

    def deploy(request_type, **fields):
        ids = {"StackId": "stack", "RequestId": "request", "LogicalResourceId": "Migration"}
        signed = f"{url}/a%3Ab%7Cc?Signature=x%2By"
        new_stack.invoke_admin({"RequestType": request_type, "ResponseURL": signed} | ids | fields)
        answer = answers.pop()
        assert answer.items() >= ids.items()
        return answer

    with http.serving(bucket) as url:
        new_stack.become("admin")
        yield deploy


def test_a_first_deploy_leaves_a_database_that_the_functions_can_use(deploy, new_stack, user):
    assert deploy("Create")["Status"] == "SUCCESS"
    new_stack.become("reader")
    assert user.page()["memories"] == []

    memory = user.store()
    new_stack.operate("attach")
    with new_stack.connect("maintenance") as maintenance:
        rows = maintenance.execute("SELECT id FROM memory_api.relayer_rows()")
        assert rows.fetchall() == [(memory,)]


def test_an_update_keeps_its_id_and_a_deletion_keeps_the_data(deploy, service):
    made = deploy("Create")["PhysicalResourceId"]
    for request_type in ("Update", "Delete"):
        answer = deploy(request_type, PhysicalResourceId=made)
        assert (answer["Status"], answer["PhysicalResourceId"]) == ("SUCCESS", made)
    assert service.value("SELECT count(*) FROM memory_api.state") == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"ALLOWED_ORIGINS": "example.com"}, "ALLOWED_ORIGINS is not valid"),
        ({"STACK_SETTINGS": "CHAIN_GRACE_SEC=600"}, "cannot hold CHAIN_GRACE_SEC."),
        ({"STACK_SETTINGS": "CHAIN_GRACE_SECS=soon"}, "CHAIN_GRACE_SECS is not valid"),
        ({"DATABASE_URL": "{place}"}, "certificate verify failed"),
        ({"DATABASE_SECRET_ARN": "{token}"}, "DATABASE_SECRET_ARN names is not valid"),
        ({"DATABASE_READER_SECRET_ARN": "{token}-gone"}, "secret_ResourceNotFoundException"),
        ({"DATABASE_READER_SECRET_ARN": "{admin}"}, "must start with memory_api_reader"),
    ],
)
def test_a_failed_deploy_says_why_and_can_be_rolled_back(deploy, new_stack, changes, reason):
    names = {"place": new_stack.place} | new_stack.arns
    new_stack.become("admin", **{name: value.format(**names) for name, value in changes.items()})

    answer = deploy("Create")
    assert answer["Status"] == "FAILED"
    assert reason in answer["Reason"]
    assert reason in new_stack.service.logs[-1]["reason"]
    assert deploy("Delete", PhysicalResourceId=answer["PhysicalResourceId"])["Status"] == "SUCCESS"


@pytest.mark.slow
def test_deletion_protection_follows_the_environment_and_outlasts_a_delete(deploy, aws):
    instance = make_instance(aws)

    def protected_after(request_type, now, before=None, name=instance):
        old = {"OldResourceProperties": {"Instance": name, "Protected": before}} if before else {}
        new = {"ResourceProperties": {"Instance": name, "Protected": now}}
        answer = deploy(request_type, ResourceType="Custom::Protection", **new, **old)
        return answer["Reason"] or is_protected(aws, instance)

    assert protected_after("Create", "false") is False
    assert protected_after("Update", "true", before="false") is True
    assert protected_after("Delete", "true") is True
    assert protected_after("Update", "false", before="false") is True, "an operator's choice stays"
    assert protected_after("Update", "false", before="true") is False
    assert "DBInstanceNotFound" in protected_after("Create", "true", name="another")


def test_a_result_that_lambda_would_drop_is_refused_in_words(stack, monkeypatch):
    stack.operate("create_key", scopes=["memory:read"])
    monkeypatch.setattr(endpoint, "MOST_REPLY_BYTES", 1100)
    assert "Ask for less" in stack.invoke_admin({"operation": "list_keys"})["error"]


def test_an_unexpected_failure_is_logged_without_its_text(stack, service):
    reply = stack.invoke_admin({"operation": "resync", "arguments": {"hunter2": 1}})
    assert service.logs[-1]["lambda_request_id"] in reply["error"]
    assert service.logs[-1]["error"]["type"] == "builtins.TypeError"
    assert "hunter2" not in json.dumps([reply, service.logs])


class Cloud:
    """moto has the stack and its log. It cannot run a function, so Lambda's API is served here."""

    def __init__(self, stack, aws):
        self.stack, self.logs = stack, aws.client("logs")
        self.concurrency = 1000
        self.crashes = False
        # What Lambda answers before the function is awake.
        self.refusals = []
        self.edit_header = lambda name: name
        self.rewrite = lambda query: query
        self.gateway = Gateway()

    async def lambda_api(self, scope, receive, send):
        request = Request(scope, receive)
        if "account-settings" in request.url.path:
            response = JSONResponse({"AccountLimit": {"ConcurrentExecutions": self.concurrency}})
        elif self.refusals:
            status, code = self.refusals.pop(0)
            response = JSONResponse({"message": "Not now"}, status, {"x-amzn-errortype": code})
        elif self.crashes:
            error = {"x-amz-function-error": "Unhandled"}
            response = JSONResponse({"errorMessage": "Task timed out"}, headers=error)
        else:
            assert "/functions/the-admin/" in request.url.path
            event = await request.json()
            response = JSONResponse(await run_in_threadpool(self.stack.invoke_admin, event))
        await response(scope, receive, send)

    async def api(self, scope, receive, send):
        scope["query_string"] = self.rewrite(scope["query_string"])

        async def edited(message):
            if "headers" in message:
                message["headers"] = [(self.edit_header(n), v) for n, v in message["headers"]]
            await send(message)

        await self.gateway(scope, receive, edited)
        line = {
            "timestamp": int(time.time() * 1000),
            "message": json.dumps(self.stack.service.logs[-1]),
        }
        self.logs.put_log_events(logGroupName=LOG_GROUP, logStreamName="one", logEvents=[line])

    def run(self, *arguments, stack=STACK_NAME):
        return CliRunner().invoke(main, [*arguments, "--stack", stack], catch_exceptions=False)

    def failures(self):
        result = self.run("check", "--json")
        failed = {f["name"]: f for f in json.loads(result.stdout) if f["outcome"] == "failed"}
        assert result.exit_code == bool(failed)
        return {name: f"{found['detail']} Fix: {found['fix']}" for name, found in failed.items()}


@pytest.fixture
def parameters():
    return {"Environment": "dev", "RequestsPerSecond": "100"}


@pytest.fixture
def cloud(stack, aws, monkeypatch, parameters):
    cloud = Cloud(stack, aws)
    with http.serving(cloud.lambda_api) as lambda_url, http.serving(cloud.api) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", lambda_url)
        stack.service.configure(PUBLIC_URL=url)
        outputs = {"ApiUrl": url, "AdminFunctionName": "the-admin", "FunctionLogGroup": LOG_GROUP}
        group = {"Type": "AWS::Logs::LogGroup", "Properties": {"LogGroupName": LOG_GROUP}}
        template = {
            "Parameters": {name: {"Type": "String"} for name in parameters},
            "Resources": {"Logs": group},
            "Outputs": {name: {"Value": value} for name, value in outputs.items()},
        }
        aws.client("cloudformation").create_stack(
            StackName=STACK_NAME,
            TemplateBody=json.dumps(template),
            Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
        )
        cloud.logs.create_log_stream(logGroupName=LOG_GROUP, logStreamName="one")
        yield cloud
        aws.client("cloudformation").delete_stack(StackName=STACK_NAME)


def test_operator_commands_work_on_a_stack_and_log_no_key(cloud, service, user):
    key = cloud.run(
        "keys", "create", "--scope", "memory:read", "--owner", user.owner
    ).stdout.strip()
    key_id, _, secret = key.partition(":")

    assert service.get(user.path(), {"x-api-key": key}).status_code == 200
    assert key_id in cloud.run("keys", "list").stdout
    for command in (["migrate"], ["verify"], ["sweep"], ["resync"], ["rotate", "Database"]):
        assert cloud.run(*command).exit_code == 0, command
    assert secret not in json.dumps(service.logs)


def test_what_goes_wrong_on_a_stack_is_told_in_one_message(cloud):
    assert "no key with that id" in cloud.run("keys", "revoke", "mos_0").stderr
    assert "does not exist" in cloud.run("migrate", stack="another").stderr
    assert "only one of" in cloud.run("migrate", "--state-dir", "x").stderr
    cloud.crashes = True
    assert "Task timed out" in cloud.run("migrate").stderr


def test_a_command_waits_for_a_sleeping_admin_function_and_runs_once(cloud, service, monkeypatch):
    monkeypatch.setattr(deployed, "WAKING_PAUSE_SECONDS", 0)
    asleep = [
        (502, "ResourceNotReadyException"),
        (502, "ENINotReadyException"),
        (409, "ResourceConflictException"),
        (409, "CodeArtifactUserPendingException"),
    ]
    create = ("keys", "create", "--scope", "memory:read")

    cloud.refusals = asleep * 2
    result = cloud.run(*create)
    assert (result.exit_code, result.stderr.count("Waiting for Lambda")) == (0, 1)
    cloud.refusals = [(500, "ServiceException")]
    assert cloud.run(*create).exit_code == 1, "that call may have run"
    monkeypatch.setattr(deployed, "WAKING_SECONDS", 0)
    cloud.refusals = asleep
    assert "did not wake" in cloud.run(*create).stderr
    assert service.value("SELECT count(*) FROM memory_api.api_keys") == 1


def test_check_finds_renamed_headers_a_wrong_public_url_and_a_missing_model(cloud, service):
    renamed = (b"www-authenticate", b"content-security-policy")
    cloud.edit_header = lambda name: b"x-amzn-remapped-" + name if name in renamed else name
    service.configure(EMBEDDING_MODEL="someone/not-built")
    failures = cloud.failures()
    assert failures.keys() == {"console", "model"}, "assistants can use the well-known document"
    assert "no Content-Security-Policy" in failures["console"]
    assert "EmbeddingModel parameter" in failures["model"]

    cloud.edit_header = lambda name: name.replace(b"authenticate", b"dropped")
    assert "has no WWW-Authenticate" in cloud.failures()["MCP sign-in"]

    cloud.edit_header = lambda name: name
    service.configure(EMBEDDING_MODEL="none", PUBLIC_URL="https://memory.example.com")
    assert "sends assistants to https://memory.example.com/" in cloud.failures()["MCP sign-in"]


def test_check_passes_a_sound_stack(cloud, model):
    result = cloud.run("check")
    assert result.exit_code == 0, result.stdout
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"}


@pytest.mark.parametrize(
    ("parameters", "fix"),
    [
        (
            outside_checks.DEV_VALUES | {"Environment": "prod", "DatabaseClass": "db.m7g.large"},
            "--parameter-overrides RequestsPerSecond=auto BackupDays=auto,",
        ),
        (outside_checks.DEV_VALUES | {"Environment": "prod", "RequestsPerSecond": "auto"}, None),
        (outside_checks.DEV_VALUES | {"Environment": "auto"}, "RequestsPerSecond=auto"),
    ],
)
def test_check_finds_production_held_to_devs_throttle(cloud, fix):
    found = cloud.failures().get("throttle")
    assert fix in found if fix else found is None


def test_check_passes_a_stack_with_no_chain(cloud, stack):
    stack.become("admin", SUI_NETWORK="", SUI_GRAPHQL_URL="")
    assert cloud.failures() == {}


def test_check_names_the_fix_for_each_fault_outside_and_in_the_stores(cloud, service):
    cloud.concurrency = 10
    cloud.rewrite = lambda query: query.replace(b"%2f", b"%2F")
    service.db.execute("ALTER TABLE vector_entries DISABLE TRIGGER memory_api_update")
    service.redis.config_set("maxmemory-policy", "volatile-lru", "maxmemory", "1gb")
    try:
        failures = cloud.failures()
    finally:
        service.redis.config_set("maxmemory-policy", "noeviction", "maxmemory", "0")

    assert failures.keys() == {"concurrency", "health", "signed query", "relayer", "cache"}
    assert "Service Quotas" in failures["concurrency"]
    assert "changed on its way" in failures["signed query"]
    assert "memory-api attach" in failures["relayer"]
    assert "noeviction" in failures["cache"]


def test_check_finds_a_database_that_is_not_or_cannot_be_verified(cloud, stack):
    stack.become("admin", DATABASE_URL=f"{stack.place}?sslmode=require")
    assert "not verified" in cloud.failures()["database"]
    stack.become("admin", DATABASE_URL=stack.place)
    assert "sslrootcert" in cloud.failures()["database"]


def test_check_finds_a_role_that_cannot_log_in(cloud, stack):
    stack.put("writer", json.loads(stack.text("writer")) | {"password": "not the server's"})
    assert "rotate database" in cloud.failures()["database roles"]
    cloud.run("rotate", "database")
    assert cloud.failures() == {}


def test_check_finds_a_url_that_leads_elsewhere(cloud, monkeypatch):
    monkeypatch.setattr(outside_checks, "LOG_SECONDS", 0)
    with http.serving(Response(status_code=403)) as elsewhere:
        result = cloud.run("check", "--url", elsewhere)
    assert result.exit_code == 1
    assert "no mapping key" in result.stdout


def probe_says(**fields):
    return lambda answer, name, _: {"data": answer["data"] | fields} if name == "Probe" else answer


@pytest.mark.parametrize(
    ("settings", "tamper", "told"),
    [
        ({}, lambda *_: Response(status_code=403), "Correct the key"),
        ({}, lambda *_: Response(status_code=429), "another Sui GraphQL provider"),
        ({}, probe_says(checkpoint={"timestamp": "2020-01-01T00:00:00Z"}), "stale"),
        ({}, probe_says(account={"repr": "0x1::account::MemWalAccount"}), "first version, 0x1"),
        ({}, probe_says(serviceConfig={"maxPageSize": 20}), "allows 50"),
        ({"SUI_NETWORK": "testnet"}, None, "not on testnet"),
        ({"MEMWAL_PACKAGE_ID": "0x1"}, None, "MEMWAL_PACKAGE_ID names no package"),
        ({"MEMWAL_REGISTRY_ID": "0x1"}, None, "MEMWAL_REGISTRY_ID is not the registry"),
        ({"WALRUS_STAKING_ID": "0x1"}, None, "WALRUS_STAKING_ID names no object"),
    ],
)
def test_check_names_what_is_wrong_with_the_chain(service, settings, tamper, told):
    service.configure(**settings)
    service.chain.tamper = tamper
    last = service.operate("check")["findings"][-1]
    assert last["outcome"] == "failed"
    assert told in f"{last['detail']} {last['fix']}"
