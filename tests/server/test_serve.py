"""`memory-api serve`, as a process."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memory_api.db.connection import NoRoom
from memory_api.db.shared import SharedDatabase
from memory_api_cli.server import databases
from tests.support.command import eventually, run
from tests.support.served import Served

USERS = "SELECT array_agg(usename::text) FROM pg_stat_activity WHERE datname = current_database()"
BLOCKED = (
    "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'memory_api.memories'::regclass"
)


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"DATABASE_URL": ""}, "Set DATABASE_URL"),
        ({"REDIS_URL": ""}, "Set REDIS_URL"),
        ({"DATABASE_URL": "postgresql://u:hunter2@[/x"}, "The database URL is not valid"),
        ({"REDIS_URL": "redis://:hunter2/x@127.0.0.1:1"}, "write / as %2F"),
        ({"MEMORY_OS_ENV": "Local"}, "Budgets are off"),
        ({"PUBLIC_URL": "http://memory.example.com"}, "must start with https://"),
        ({"PUBLIC_URL": "https://memory.example.com"}, "Set TRUSTED_PROXY_HOPS"),
        ({"OWNER_TOKEN_SERVICE_CREDENTIAL": "hunter2"}, "16 characters or more"),
        (
            {"OWNER_TOKEN_SECRET_ARN": "arn:aws:secretsmanager:a:123456789012:secret:a"},
            "for Lambda",
        ),
        ({"DATABASE_URL": "empty"}, "Run `memory-api migrate`"),
    ],
)
def test_it_refuses_to_start_and_names_the_fix(service, new_database, settings, fix):
    if "empty" in settings.values():
        settings = {"DATABASE_URL": new_database("template0")}
    service.configure(**{"PUBLIC_URL": "http://localhost"} | settings)
    result = run("serve", "--port", 0, "--metrics-port", 0)
    assert (result.exit_code, fix in result.stderr, "hunter2" in result.stderr) == (1, True, False)


@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_it_serves_under_its_roles_counts_and_ends_its_requests(service, user, tmp_path, workers):
    key = {"x-api-key": service.new_key("memory:write").key}
    user.store()
    with Served(tmp_path / "log", "--workers", workers) as server, ThreadPoolExecutor(1) as thread:

        def remember():
            return server.client.post("/v1/remember", json={"content": "tea"}, headers=key)

        for _ in range(5):
            page = server.client.get(user.path(), headers=user.sign(user.path())).json()
            assert len(page["memories"]) == 1
        assert remember().status_code == 201
        eventually(lambda: server.lines("maintenance") and server.lines("indexing"))
        kinds = {name.split("_")[2] for name in service.value(USERS) if name != "postgres"}
        assert kinds == {"reader", "writer", "maintenance"}
        metrics, route = server.metrics(), "GET /v1/owners/{owner}/memories"
        assert metrics[f'memory_api_request_seconds_count{{route="{route}",status="200"}}'] == 5
        assert metrics["memory_api_feed_broken"] == metrics["memory_api_sweep_failures_total"] == 0
        assert server.client.get("/metrics").status_code == 404

        with service.writer() as holder:
            holder.execute("LOCK memory_api.memories IN SHARE MODE")
            running = thread.submit(remember)
            eventually(lambda: service.value(BLOCKED))
            server.process.terminate()
        assert (running.result().status_code, server.process.wait(60)) == (201, 0)
    assert all(json.loads(line)["level"] == "INFO" for line in server.output.splitlines())


def test_with_no_agent_api_there_are_only_the_read_routes(service, user, tmp_path):
    service.configure(AGENT_API="false", TEMPORARY_AGENTS_ENABLED="true", EMBEDDING_MODEL="no/such")
    with Served(tmp_path / "log") as server:
        assert server.client.get(user.path(), headers=user.bearer()).status_code == 200
        for path in ("/v1/remember", "/v1/agents/register", "/mcp", "/mcp/", "/oauth/register"):
            assert server.client.post(path, json={}).status_code == 404
        assert server.client.get("/console").status_code == 404
        assert "/v1/remember" not in server.client.get("/openapi.json").json()["paths"]
        checked = run("check", "--url", server.url, "--database-url", service.database_url)
        assert (checked.exit_code, checked.stdout.count("AGENT_API is false")) == (0, 5)
        eventually(lambda: server.lines("maintenance"))
        assert not server.lines("indexing")
        assert not any("onnx" in each.path for each in server.processes()[0].memory_maps())


def test_a_login_that_may_not_make_roles_is_used_as_it_is(service):
    name = f"plain_{os.urandom(4).hex()}"
    service.db.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'pw'")
    url = make_conninfo(service.database_url, user=name)
    assert set(databases.role_urls(url).values()) == {url}
    assert service.logs[-1]["level"] == "WARNING"

    own = databases.role_urls(service.database_url)
    assert own == databases.role_urls(service.database_url), "a second server must agree"
    assert len({conninfo_to_dict(each)["password"] for each in own.values()} - {"pw"}) == 3


def test_threads_share_a_few_connections(service, monkeypatch):
    monkeypatch.setattr("memory_api.db.shared.FULL_SECONDS", 60)
    shared = SharedDatabase(lambda: service.database_url, 2)
    ask = "SELECT pg_backend_pid() FROM pg_sleep(0.01)"
    with ThreadPoolExecutor(12) as threads:
        assert len({row for [row] in threads.map(shared.read, [ask] * 24)}) == 2
    monkeypatch.setattr("memory_api.db.shared.FULL_SECONDS", 0.05)
    alone = SharedDatabase(lambda: service.database_url, 1)
    with alone.for_a_request(), ThreadPoolExecutor(1) as thread:
        assert alone.read("SELECT 1") == [(1,)]
        assert isinstance(thread.submit(alone.read, "SELECT 1").exception(), NoRoom)
    shared.close()
    alone.close()


def test_check_finds_the_default_model_as_the_server_does(
    service, model_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    service.configure(EMBEDDING_MODEL="")
    outcomes = {each["name"]: each["outcome"] for each in json.loads(run("check", "--json").stdout)}
    assert (outcomes["model"], outcomes["outside"]) == ("ok", "skipped")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_port_closes_when_the_parent_ends_though_a_request_is_unfinished(
    service, tmp_path, ending
):
    def is_refused():
        with socket.socket() as newcomer:
            return newcomer.connect_ex(("127.0.0.1", server.port)) != 0

    with (
        Served(tmp_path / "log", "--workers", "2") as server,
        socket.create_connection(("127.0.0.1", server.port)) as slow,
    ):
        slow.sendall(b"POST /v1/remember HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n")
        slow.sendall(b"expect: 100-continue\r\n\r\n")
        assert b" 100 " in slow.recv(100)
        getattr(server.process, ending)()
        eventually(is_refused, 20)
        slow.sendall(b"{}")
        assert b" 401 " in slow.recv(100)
