"""What `sam build` makes, run with nothing from the checkout on its path."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl

import httpx
import pytest
from nacl.signing import SigningKey
from starlette.requests import Request
from starlette.responses import Response

from memory_api.auth import scopes
from memory_api.config import provenance
from memory_api.console import rendering, site
from memory_api_cli.local import http, servers
from memory_api_cli.local.chain import LOCAL_IDS
from memory_api_cli.server.events import http_event
from tests.deploy.cloudformation import Stack
from tests.deploy.deployment import is_protected, make_instance
from tests.deploy.lambda_runtime import Function
from tests.deploy.samples import SAMPLE_OWNER, sample, succeeded
from tests.deploy.tools import LAMBDA_PYTHON, ROOT, SAM_PYTHON, make, sparse_model
from tests.support.command import dev
from tests.support.service import User
from tests.upgrade import releases

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

NO_SUCH_STACK = (
    "<ErrorResponse><Error><Code>ValidationError</Code>"
    "<Message>Stack with id {StackName} does not exist</Message></Error></ErrorResponse>"
)
ELF_ARM64 = 183
MOST_UNZIPPED_BYTES = 250 * 1024 * 1024


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64") / "build"
    make("build", "runtime", f"BUILD_DIR={folder}")
    return folder


@pytest.fixture(scope="module")
def host_build(build, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the layers' binaries are for Linux")
    if platform.machine() == "aarch64":
        return build
    folder = tmp_path_factory.mktemp("x86_64") / "build"
    make("build", f"BUILD_DIR={folder}", LAYER_ARCHITECTURE="x86_64")
    return folder


def test_the_layers_hold_arm64_binaries_bytecode_and_our_whole_package(build):
    files = [path for path in build.glob("*Layer/python/**/*") if path.is_file()]
    binaries = [path for path in files if re.search(r"\.so(\.|$)", path.name)]
    assert len(binaries) > 5
    for binary in binaries:
        with binary.open("rb") as file:
            assert file.read(20)[18] == ELF_ARM64, binary
    for source in (path for path in files if path.suffix == ".py"):
        bytecode = source.with_name("__pycache__") / f"{source.stem}.cpython-313.pyc"
        assert bytecode.read_bytes()[4] == 0b01, "it must be used whatever the source's date"
    assert sum(path.stat().st_size for path in files) < MOST_UNZIPPED_BYTES * 0.9

    ours = ROOT / "layers/shared"
    for path in ours.rglob("*.*"):
        assert (
            path.suffix == ".pyc"
            or (build / "SharedLayer/python" / path.relative_to(ours)).exists()
        )
    assert (build / "McpLayer/python/mcp").exists()
    assert not (build / "SharedLayer/python/mcp").exists()


def test_a_function_that_is_too_large_for_lambda_fails_the_build(tmp_path):
    """It fits without the shared and MCP layers, so the check must have found those too."""
    model = sparse_model(tmp_path / "mine", 120 * 1024 * 1024)
    with pytest.raises(AssertionError, match=r"McpServerFunction takes\s.*Lambda\s+allows\s+250"):
        make("build", f"BUILD_DIR={tmp_path}/build", EMBEDDING_MODEL=str(model))


def test_a_deploy_rehearsed_with_the_templates_settings(
    host_build, transformed, new_stack, service, user, authority, aws, tmp_path
):
    """Local servers stand for the stack's resources. All else is the template's and the build's."""
    releases.environment_of(releases.RELEASES[-1], tmp_path / "release")
    resources = Stack(transformed["root"], transformed["nested"], {}).resources()
    arns = new_stack.arns
    stand_ins = {
        "<Database.Instance.MasterUserSecret.SecretArn>": arns["admin"],
        "<Identity.ReaderSecret>": arns["reader"],
        "<Identity.WriterSecret>": arns["writer"],
        "<Identity.MaintenanceSecret>": arns["maintenance"],
        "<Identity.TokenSecret>": arns["token"],
        "<Identity.Credential>": arns["credential"],
        "<Cache.Secret>": arns["cache"],
    }
    local = {
        "DATABASE_URL": new_stack.database_url,
        "REDIS_URL": new_stack.redis_url,
        "SUI_NETWORK": "localnet",
        "SUI_GRAPHQL_URL": service.chain.url,
        "SSL_CERT_FILE": str(authority.path),
        "SOCKETS_URL": "ws://127.0.0.1:1/default",
        "SECRETS_MANAGER_URL": os.environ["AWS_ENDPOINT_URL"],
        **LOCAL_IDS,
        **{name: value for name, value in os.environ.items() if name.startswith("AWS_")},
    }
    code = {
        name: resource["Properties"]["Code"]["S3Key"].removeprefix("functions/")
        for name, resource in resources.items()
        if resource["Type"] == "AWS::Lambda::Function"
    }

    @cache
    def function(name, **changes):
        properties = resources[name]["Properties"]
        declared = properties["Environment"]["Variables"]
        variables = {key: stand_ins.get(value, value) for key, value in declared.items()} | local
        variables |= changes
        layers = [host_build / re.search(r"\w+Layer", layer)[0] for layer in properties["Layers"]]
        # Half way through an update, a function has its new settings and its old code.
        old = tmp_path / "release/functions" / code[name]
        folder, log = old if old.exists() else host_build / name, tmp_path / f"{name}.log"
        started = Function(LAMBDA_PYTHON, folder, properties["Handler"], layers, variables, log)
        return running.enter_context(closing(started))

    def operate(operation, **arguments):
        while arguments is not None:
            step = function("AdminFunction").invoke(
                {"operation": operation, "arguments": arguments}
            )["step"]
            arguments = step["resume"]
        return step["result"]

    with ExitStack() as running:
        bucket = running.enter_context(http.serving(Response()))
        ids = dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id")
        create = {"RequestType": "Create", "ResponseURL": bucket} | ids
        answer = function("AdminFunction", STACK_SETTINGS="CHAIN_GRACE_SEC=1").invoke(create)
        assert (answer["Status"], "CHAIN_GRACE_SEC." in answer["Reason"]) == ("FAILED", True)
        answer = function("AdminFunction").invoke(create)
        assert answer["Status"] == "SUCCESS", answer

        instance = make_instance(aws)
        wanted = {"ResourceProperties": {"Instance": instance, "Protected": "true"}}
        protect = {"RequestType": "Create", "ResourceType": "Custom::Protection"} | wanted
        answer = function("AdminFunction").invoke(protect | {"ResponseURL": bucket} | ids)
        assert is_protected(aws, instance), answer

        memory = user.store()
        operate("attach")
        signed = http_event("GET", user.path(), user.sign(user.path()).items())
        reply = function("MemoriesFunction").invoke(signed)
        assert [found["memory_id"] for found in json.loads(reply["body"])["memories"]] == [memory]
        assert function("MemoriesFunction").invoke(signed)["statusCode"] == 401
        request_id = reply["headers"]["x-request-id"]

        key = operate("create_key", scopes=list(scopes.ALL), owner=SAMPLE_OWNER)["key"]
        for name, folder in code.items():
            reply = function(name).invoke(sample(folder, key))
            assert succeeded(folder, reply), (reply, function(name).log.read_text())
        for name in ("DataPlaneFunction", "McpServerFunction"):
            assert "embedding failed" not in function(name).log.read_text()
        body = json.dumps({"content": "Has a greyhound", "path": "p"}).encode()
        data_plane, headers = function("DataPlaneFunction"), [("x-api-key", key)]
        data_plane.invoke(http_event("POST", "/v1/remember", headers, body))
        assert (
            "greyhound"
            in data_plane.invoke(http_event("GET", "/v1/recall?query=dog", headers))["body"]
        )
        for path in ("/openapi.json", "/docs"):
            assert function("AccessFunction").invoke(http_event("GET", path))["statusCode"] == 200

        version = function("AccessFunction").invoke(http_event("GET", "/version"))
        assert json.loads(version["body"])["build"] == provenance.build()

        console = function("ConsoleFunction")
        assert "htmx" in console.invoke(http_event("GET", f"/console/{rendering.SCRIPT}"))["body"]
        link = json.loads(console.invoke(http_event("POST", "/console/links", headers))["body"])
        opened = console.invoke(
            http_event("GET", "/console" + link["url"].partition("/console")[2])
        )
        cookie = [("cookie", opened["headers"]["set-cookie"].partition(";")[0])]
        for route in (route for route in site.SIGNED_IN if route.count("/") <= 2):
            if route.startswith("GET") and route not in (
                "GET /console/memory",
                "GET /console/members",
            ):
                page = console.invoke(http_event("GET", route.removeprefix("GET "), cookie))
                assert page["statusCode"] == 200, route
        page = console.invoke(http_event("GET", "/console/memories", cookie))["body"]
        assert "greyhound" in page
        assert "<style>" in page
        refused = function("McpServerFunction").invoke(http_event("GET", "/oauth/authorize"))
        assert (refused["statusCode"], refused["headers"]["content-type"][:9]) == (400, "text/html")

    logs = "".join(log.read_text() for log in tmp_path.glob("*Function.log"))
    assert all(json.loads(line) for line in logs.splitlines())
    assert request_id in logs
    for secret in (key, new_stack.text("token"), json.loads(new_stack.text("reader"))["password"]):
        assert secret not in logs


def script(folder, name, text):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def test_sam_local_serves_the_dev_stack_through_sams_gateway(host_build, tmp_path, monkeypatch):
    """Only Docker is missing: a second loopback address stands for its bridge."""
    bridge, port = "127.0.0.2", servers.free_port()
    script(tmp_path, "docker", f"echo {bridge}")
    script(tmp_path, "sam", f'exec "{SAM_PYTHON}" "{ROOT}/tests/deploy/sam_gateway.py" "$@"')
    env = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "BUILD": str(host_build),
        "LAMBDA_PYTHON": str(LAMBDA_PYTHON),
        "BRIDGE": bridge,
        # SAM prefers the shell to the template, and must not get the chance.
        "DATABASE_SECRET_ARN": "arn:aws:secretsmanager:us-east-1:123456789012:secret:prod-AbCdEf",
    }
    options = ["--state-dir", tmp_path / "dev", "--port", str(port), "start-api"]
    command = [sys.executable, ROOT / "scripts/sam_local.py", *options]
    with ExitStack() as running:
        monkeypatch.setenv("READ_API_RATE_LIMIT_PER_MINUTE", "77")
        _, stack = running.enter_context(dev(tmp_path / "dev"))
        sam = running.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
        running.callback(sam.terminate)
        assert sam.stdout.readline() == b"ready\n"
        api = running.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120))
        demo = stack["demo"]
        key = SigningKey(bytes.fromhex(demo["delegate_key"]))
        user = User(None, demo["owner"], demo["account_id"], key)

        target = user.path(limit=20) + "&other=a%3Ab+c"
        headers = user.sign(target)
        first, second = (api.get(target, headers=h) for h in (headers, user.sign(target)))
        assert (first.status_code, second.status_code) == (200, 200)
        assert first.json()["memories"]
        assert first.headers["x-ratelimit-limit"] == "77"
        assert first.headers["content-encoding"] == "gzip"
        assert first.headers["x-request-id"] != second.headers["x-request-id"]
        replay = api.get(target, headers=headers)
        assert (replay.status_code, replay.content) == (401, b"")

        body = '{"namespace": "é"}'.encode()
        headers = user.sign("/api/stats", "POST", body) | {"content-type": "application/json"}
        assert api.post("/api/stats", content=body, headers=headers).json()["namespace"] == "é"
        assert api.get("/no/such/path").json() == {"error": "not found"}

        agent = {"authorization": f"Bearer {demo['api_key']}"}
        made = api.post("/api/v1/remember", json={"content": "Hi", "path": "a"}, headers=agent)
        assert api.get(f"/v1/memories/{made.json()['id']}", headers=agent).status_code == 200
        assert api.get("/v1/memories/search?query=Hi", headers=agent).status_code == 200
        mcp = sample("mcp_server", demo["api_key"])
        mcp["headers"].pop("host")
        assert api.post("/mcp", content=mcp["body"], headers=mcp["headers"]).json()["result"][
            "tools"
        ]


def test_a_guided_deploy_takes_every_default_and_uploads_every_part(build, aws, tmp_path):
    """As far as the change set, which moto cannot make: it ignores SAM's transform."""
    bucket = {
        "Resources": {"Bucket": {"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "sam"}}},
        "Outputs": {"SourceBucket": {"Value": "sam"}},
    }
    aws.client("cloudformation").create_stack(
        StackName="aws-sam-cli-managed-default",
        TemplateBody=json.dumps(bucket),
        Tags=[{"Key": "ManagedStackSource", "Value": "AwsSamCli"}],
    )
    asked = []

    async def cloudformation(scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        if b"aws-sam-cli-managed-default" in body:
            async with httpx.AsyncClient() as client:
                reply = await client.post(moto, content=body, headers=request.headers.items())
            return await Response(reply.content)(scope, receive, send)
        asked.append(dict(parse_qsl(body.decode(), keep_blank_values=True)))
        return await Response(NO_SUCH_STACK.format(**asked[-1]), 400)(scope, receive, send)

    moto = os.environ["AWS_ENDPOINT_URL"]
    config = shutil.copy(ROOT / "samconfig.toml", build)
    with http.serving(cloudformation) as url:
        env = {"AWS_ENDPOINT_URL_CLOUDFORMATION": url, "__SAM_CLI_APP_DIR": SAM_PYTHON.parents[1]}
        command = [SAM_PYTHON.with_name("sam"), "deploy", "--guided"]
        run = subprocess.run(
            command, cwd=build, env=os.environ | env, input=b"\n" * 100, capture_output=True
        )

    assert b"no authentication" not in run.stdout
    changes = [request for request in asked if request["Action"] == "CreateChangeSet"]
    assert len(changes) == 1, run.stderr.decode()[-2000:]
    assert {"CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"} <= set(changes[0].values())
    key = "memory-api-dev/" + changes[0]["TemplateURL"].rpartition("/")[2]
    uploaded = aws.client("s3").get_object(Bucket="sam", Key=key)["Body"].read().decode()
    places = re.findall(r"^ +(?:CodeUri|ContentUri|Location): (\S+)", uploaded, re.MULTILINE)
    assert len(places) > 15
    assert all(place.startswith(("s3://", "http")) for place in places)
    assert "prod" in tomllib.loads(Path(config).read_text())
