import json
import time

import pytest
import urllib3
from moto.core import enable_iam_authentication
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from memory_api.auth import owner_tokens
from memory_api.config import secrets, secrets_manager
from memory_api.config.settings import SettingsError, load, settings
from memory_api.db.connection import database
from memory_api_cli.local import http
from memory_api_cli.local.servers import free_port
from tests.deploy.deployment import KINDS
from tests.support.service import SERVICE_CREDENTIAL, TOKEN_SECRET

ARN = "arn:aws:secretsmanager:us-east-1:123456789012:secret:a-AbCdEf"
NEW_SECRET = "the second token secret, also long enough"


def drop_connections(service):
    database().close()
    service.redis.client_kill_filter(_type="normal", skipme=True)


def mint(user, credential=SERVICE_CREDENTIAL):
    body = json.dumps({"owner": user.owner}).encode()
    headers = {"x-service-credential": credential, "content-type": "application/json"}
    return user.service.request("POST", "/v1/owner-tokens", headers, body)


def test_a_cold_signed_read_makes_two_calls_and_a_warm_one_none(stack, user):
    memory = user.store()
    stack.become("reader")

    assert user.walk().ids == [memory]
    assert user.walk().ids == [memory]
    assert (
        secrets_manager.provider()
        .http.connection_from_url(settings().secrets_manager_url)
        .num_requests
        == 2
    )


def test_a_secret_is_asked_for_with_the_signature_of_the_functions_role(
    resources, aws, monkeypatch
):
    iam, arn = aws.client("iam"), resources.arns["token"]
    role = iam.create_role(RoleName="function", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    allowed = {"Effect": "Allow", "Action": "secretsmanager:GetSecretValue", "Resource": "*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    iam.put_role_policy(RoleName="function", PolicyName="read", PolicyDocument=policy)
    given = aws.client("sts").assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
    right = {
        "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
        "AWS_SESSION_TOKEN": given["SessionToken"],
    }
    with enable_iam_authentication():
        resources.service.configure(**right)
        assert secrets_manager.read(arn).text == TOKEN_SECRET
        for name in right:
            resources.service.configure(**right | {name: "wrong"})
            with pytest.raises(secrets_manager.SecretUnavailable):
                secrets_manager.read(arn)


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [
        ([(503, "down"), (200, '{"SecretString": " a ", "CreatedDate": 1.5E9}')], ("a", 1.5e9)),
        ([(400, '{"__type": "ThrottlingException"}'), (200, '{"SecretString": "a"}')], ("a", 0)),
        ([(500, "{}")] * 2, "secret_500"),
        ([(400, '{"__type": "aws#AccessDeniedException"}')] * 2, "secret_AccessDeniedException"),
        ([(200, '{"SecretBinary": "YQ==", "CreatedDate": 1}')], "secret_is_binary"),
        ([(200, "<html>")], "secret_DecodeError"),
    ],
)
def test_each_kind_of_reply_gives_the_secret_or_a_reason(service, replies, outcome):
    waiting = list(replies)

    def answer(_):
        status, body = waiting.pop(0)
        return Response(body, status, {"retry-after": "3600"})

    with http.serving(Starlette(routes=[Route("/", answer, methods=["POST"])])) as url:
        service.configure(SECRETS_MANAGER_URL=url)
        try:
            found = secrets_manager.read(ARN)
        except secrets_manager.SecretUnavailable as error:
            found = error.reason
    assert (found, waiting) == (outcome, [])


def test_a_running_function_survives_the_rotation_of_its_database_password(stack, user, service):
    stack.become("reader")
    assert user.get().status_code == 200
    login = json.loads(stack.text("reader")) | {"password": "second"}

    stack.put("reader", login)
    secrets_manager.provider().known.clear()
    drop_connections(service)
    assert user.get().status_code == 200, "the server is one password behind"

    service.db.execute(f"ALTER ROLE {login['username']} PASSWORD 'third'")
    stack.put("reader", login | {"password": "third"})
    drop_connections(service)
    assert user.get().status_code == 200, "the function is one password behind"


def test_a_running_function_survives_the_rotation_of_the_cache_password(stack, user, service):
    stack.put("cache", {"password": "second"})
    stack.become("reader")
    assert user.get().status_code == 200, "the server is one password behind"

    service.redis.config_set("requirepass", "second")
    try:
        drop_connections(service)
        assert user.get().status_code == 200, "the function is one password behind"
    finally:
        service.redis.config_set("requirepass", "cache-pw")


def test_rotating_the_database_ends_the_old_passwords(stack, user, tls_postgres):
    before = {kind: stack.text(kind) for kind in KINDS}
    stack.operate("rotate", secret="database")

    for kind in KINDS:
        assert stack.text(kind) != before[kind]
        stack.connect(kind).close()
        for text in (before[kind], stack.text(kind)):
            assert json.loads(text)["password"] not in tls_postgres.log.read_text()
    stack.become("reader", DATABASE_SECRET_ARN=stack.put("old", before["reader"]))
    assert user.get().status_code == 500


def test_a_token_outlives_a_rotation_but_the_old_secret_does_not(stack, user, service, wait):
    stack.become("reader", OWNER_TOKEN_TTL_SECS=900)
    old = {"authorization": f"Bearer {mint(user).json()['token']}"}
    forged = user.bearer(expires_at=int(time.time()) + 86_400)
    stack.put("token", NEW_SECRET)
    probe = user.path("_token_probe")

    wait(800)
    assert service.get(probe, old).status_code == 200
    assert service.get(probe, user.bearer(secret=NEW_SECRET)).status_code == 200
    wait(200)
    assert service.get(probe, forged).status_code == 401


def test_no_token_is_signed_with_a_secret_that_another_function_may_not_know(stack, user, wait):
    stack.put("token", NEW_SECRET)
    stack.become("reader")
    assert secrets.owner_token_secrets() == [TOKEN_SECRET.encode(), NEW_SECRET.encode()]

    wait(secrets_manager.REFRESH_SECONDS + 1)
    assert secrets.owner_token_secrets() == [NEW_SECRET.encode(), TOKEN_SECRET.encode()]


def test_rotating_twice_ends_a_leaked_secret(stack, user, service, wait):
    stack.become("admin")
    assert owner_tokens.verify(user.token())
    for _ in range(2):
        stack.invoke_admin({"operation": "rotate", "arguments": {"secret": "owner-tokens"}})

    wait(secrets_manager.REFRESH_SECONDS)
    assert service.get(user.path(), user.bearer()).status_code == 401
    assert service.get(user.path(), user.bearer(secret=stack.text("token"))).status_code == 200


def test_a_console_has_an_hour_to_take_up_its_new_credential(stack, user, wait):
    stack.operate("rotate", secret="service-credential")
    new = stack.text("credential").encode()

    wait(3500)
    assert secrets.service_credentials() == [new, SERVICE_CREDENTIAL.encode()]
    wait(200)
    assert secrets.service_credentials() == [new]


def test_an_outage_of_secrets_manager_is_ridden_out_for_an_hour(stack, user, service, wait):
    stack.become("reader")
    probe = user.path("_token_probe")
    assert service.get(probe, user.bearer()).status_code == 200
    secrets_manager.provider().http = urllib3.ProxyManager(f"http://127.0.0.1:{free_port()}")

    wait(3500)
    assert service.get(probe, user.bearer()).status_code == 200
    wait(200)
    assert service.get(probe, user.bearer()).status_code == 503
    assert service.refusal == "secret_MaxRetryError"
    assert service.logs[-1]["FailClosedRefusals"] == 1


@pytest.mark.parametrize(
    ("secret", "value"),
    [("reader", "hunter2"), ("reader", '{"pass": "hunter2"}'), ("token", "hunter2")],
)
def test_a_malformed_secret_is_named_and_never_quoted(stack, user, service, secret, value):
    stack.put(secret, value)
    stack.become("reader")

    assert service.get(user.path(), user.bearer()).status_code == 500
    assert "_SECRET_ARN names" in service.refusal
    assert "hunter2" not in json.dumps(service.logs)


def test_a_sui_providers_url_and_header_come_from_a_secret(stack, user, service, url):
    """The plain URL here leads to a server that is no chain."""
    arn = stack.put("sui", {"url": service.chain.url, "header": "x-api-key: k"})
    stack.become("reader", SUI_GRAPHQL_SECRET_ARN=arn, SUI_GRAPHQL_URL=url)

    assert user.get().status_code == 200
    assert secrets.chain_headers() == {"x-api-key": "k"}


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"DATABASE_SECRET_ARN": "ReaderSecret"}, "DATABASE_SECRET_ARN"),
        ({"DATABASE_SECRET_ARN": ARN}, "DATABASE_URL"),
        ({"REDIS_SECRET_ARN": ARN, "REDIS_URL": "redis://:pw@localhost"}, "REDIS_URL"),
        ({"SUI_GRAPHQL_SECRET_ARN": ARN}, "SUI_NETWORK"),
    ],
)
def test_a_secret_setting_that_cannot_work_stops_start_up(variables, named):
    with pytest.raises(SettingsError, match=named):
        load(variables)
