"""`memory-api dev`, as a real process."""

import json
import os
import re
import shlex
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from nacl.signing import SigningKey

from memory_api.auth import account_cache
from memory_api_cli.local import servers
from tests.support.command import PROGRAM, dev, eventually, run
from tests.support.service import User

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"


def signed(client, account, path):
    key = SigningKey(bytes.fromhex(account["delegate_key"]))
    user = User(None, account["owner"], account["account_id"], key)
    return client.get(user.path(path), headers=user.sign(user.path(path)))


def pasted_curl(welcome):
    [line] = [line for line in welcome.splitlines() if "curl" in line]
    _, _, header, url = shlex.split(line)
    return httpx.get(url, headers=[header.split(": ")]).json()


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def assert_all_stop(stack):
    urls = (stack["url"], stack["admin_database_url"], stack["env"]["REDIS_URL"])
    eventually(lambda: not any(map(listening, urls)))


@pytest.mark.slow
def test_a_first_start_serves_demo_data_and_a_second_finds_it_again(tmp_path):
    state = tmp_path / "a folder"
    shell = os.environ | {
        "DATABASE_URL": "postgresql://127.0.0.1:1/production",
        "REDIS_URL": "redis://127.0.0.1:1",
        "READ_API_RATE_LIMIT_PER_MINUTE": "777",
    }
    with dev(state, env=shell) as (process, stack), httpx.Client(base_url=stack["url"]) as client:
        first_page = pasted_curl(process.welcome)["memories"]
        assert len(first_page) == 3
        assert stack.keys() == {"url", "admin_database_url", "env", "demo"}
        assert stack["demo"].keys() == {"owner", "account_id", "delegate_key", "api_key"}
        assert (state / "dev.json").stat().st_mode & 0o077 == 0

        response = signed(client, stack["demo"], "namespaces")
        assert response.headers["x-ratelimit-limit"] == "777"
        assert len(response.json()["namespaces"]) > 3
        assert sum(n["memory_count"] for n in response.json()["namespaces"]) > 2000
        assert len(signed(client, stack["demo"], "agents").json()["agents"]) == 3

        second = subprocess.run(
            [*PROGRAM, "dev", "--state-dir", state], capture_output=True, text=True
        )
        assert (second.returncode, "already running" in second.stderr) == (1, True)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert_all_stop(stack)
    assert not (state / "dev.json").exists()

    with dev(state) as (process, again):
        assert (pasted_curl(process.welcome)["memories"], again["demo"]) == (
            first_page,
            stack["demo"],
        )
        demo_key = {"x-api-key": again["demo"]["api_key"]}
        httpx.post(f"{again['url']}/v1/auth/token/revoke-self", headers=demo_key).raise_for_status()
        process.kill()
    assert_all_stop(again)

    with dev(state) as (_, third):
        new_key = {"x-api-key": third["demo"]["api_key"]}
        assert new_key != demo_key
        assert httpx.get(f"{third['url']}/v1/memories", headers=new_key).json()["total"] > 0


def test_the_readmes_commands_and_the_printed_links_work(tmp_path):
    [script] = re.findall(r"(?s)```sh\nsource .venv/bin/activate\n(.*?)```", README.read_text())
    with dev(tmp_path / ".dev") as (process, stack), httpx.Client(follow_redirects=True) as browser:
        ran = subprocess.run(
            ["bash", "-euc", script.replace("http://127.0.0.1:8000", stack["url"])],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stderr
        remembered = re.search(r'{"id":"([^"]+)"', ran.stdout)[1]
        assert "Ana drinks green tea" in ran.stdout.partition('"results"')[2]
        with closing(sqlite3.connect(tmp_path / "memories.db")) as copy:
            assert (remembered,) in copy.execute("SELECT memory_id FROM memories")

        console, mcp, docs = re.findall(r"(?m)^  (http\S+)$", process.welcome)
        assert "travel-planner" in browser.get(console).text
        assert "Prefers an aisle seat" in browser.get(f"{stack['url']}/console/memories").text
        assert browser.get(docs).status_code == 200
        assert browser.post(mcp, json={}).status_code == 401


def test_a_bad_database_url_is_not_quoted(tmp_path):
    command = [*PROGRAM, "dev", "--port", "0", "--state-dir", tmp_path]
    url = "postgresql://ana:hunter2%zz@127.0.0.1/name"
    said = subprocess.run([*command, "--database-url", url], capture_output=True, text=True).stderr
    assert ("URL is not valid" in said, "hunter2" in said) == (True, False)


def test_accounts_and_keys_are_managed_from_the_command_line(tmp_path):
    def chain(*words):
        result = run("chain", *words, "--state-dir", tmp_path)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout or "null")

    with (
        dev(tmp_path, "--empty") as (process, stack),
        httpx.Client(base_url=stack["url"]) as client,
    ):
        assert pasted_curl(process.welcome)["memories"] == []
        kept, closed = chain("add-account"), chain("add-account")
        added = kept | chain("add-key", kept["owner"].upper(), "--label", "laptop")
        chain("revoke-key", kept["account_id"], "0x" + kept["public_key"])
        chain("deactivate", closed["account_id"])

        statuses = [signed(client, who, "agents").status_code for who in (added, kept, closed)]
        assert statuses == [200, 401, 401]
        assert [account["active"] for account in chain("list")] == [True, True, False]
        assert "no account" in run("chain", "deactivate", "0x1", "--state-dir", tmp_path).stderr
    assert_all_stop(stack)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can signal a thread by its id")
def test_it_stops_whichever_thread_receives_the_signal(tmp_path):
    with dev(tmp_path, "--empty") as (process, stack):
        threads = {int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()}
        httpx.get(f"{stack['url']}/health").raise_for_status()
        os.kill(min(threads - {process.pid}), signal.SIGTERM)
        assert process.wait(30) == 0
    assert_all_stop(stack)


@pytest.mark.slow
def test_a_bad_setting_or_a_busy_port_stops_start_up_with_its_name(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])
        for options, env, named in [
            (["--port", "0"], {"OWNER_TOKEN_TTL_SECS": "soon"}, "OWNER_TOKEN_TTL_SECS"),
            (["--port", port], {}, f"port {port}"),
        ]:
            command = [*PROGRAM, "dev", "--state-dir", tmp_path, *options]
            result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
            assert (result.returncode, named in result.stderr) == (1, True), result.stderr
            assert "Traceback" not in result.stderr


def test_a_missing_server_comes_with_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(servers, "_POSTGRES_FOLDERS", ())
    for find in (servers.postgres_folder, servers.redis_program):
        with pytest.raises(servers.ServerError, match=r"(?s)apt-get install.*brew install"):
            find()


def test_the_gateway_keeps_connections_alive_and_serves_them_side_by_side(
    service, url, monkeypatch
):
    with httpx.Client(base_url=url, timeout=60) as client:
        streams = {client.get("/version").extensions["network_stream"] for _ in range(3)}
        assert len(streams) == 1

        # Each waits on the chain, so all can reach it only if they run at the same time.
        users = [service.new_user() for _ in range(4)]
        monkeypatch.setattr(account_cache, "CHAIN_SECONDS", 120)
        service.chain.may_reply.clear()
        with ThreadPoolExecutor(4) as pool:
            replies = [pool.submit(client.get, u.path(), headers=u.sign(u.path())) for u in users]
            eventually(lambda: len(service.chain.requests) == 4)
            assert not any(reply.done() for reply in replies)
            service.chain.may_reply.set()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, source):
    def uv(*words):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *words], check=True, cwd=tmp_path)

    if source == "wheel":
        uv("build", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    uv("venv", "--python", sys.executable, "env")
    uv("pip", "install", "--python", "env", "--constraint", ROOT / "requirements/dev.txt", package)

    with dev(tmp_path / "state", program=[tmp_path / "env/bin/memory-api"], cwd=tmp_path) as (
        process,
        _,
    ):
        assert len(pasted_curl(process.welcome)["memories"]) == 3
