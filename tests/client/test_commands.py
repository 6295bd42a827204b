"""`sync`, `export`, `get` and `summary`, over HTTP."""

import csv
import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from nacl.signing import SigningKey, VerifyKey

from memory_api_cli.commands import export
from memory_api_cli.spreadsheet import write_csv
from memory_api_client import following
from tests.chain.test_chain import OUTAGES
from tests.client.copies import held, query
from tests.support.service import SERVICE_CREDENTIAL

NO_KEY = {"MEMWAL_PRIVATE_KEY": None, "MEMWAL_ACCOUNT_ID": None}


@contextmanager
def started(env, *arguments):
    command = [sys.executable, "-m", "memory_api_cli", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def local_stack(url, service, user):
    demo = {
        "account_id": user.account_id,
        "delegate_key": bytes(user.key).hex(),
        "api_key": service.new_key("memory:read", owner=user.owner).key,
    }
    description = Path(".dev/dev.json")
    description.parent.mkdir()
    description.write_text(json.dumps({"url": url, "demo": demo}))
    return description


def test_sync_says_what_it_did(run, user):
    user.store_many(2)
    assert "copy.db is up to date: 2 memories (2 received" in run("sync", "copy.db").stdout
    user.delete(min(user.rows()))
    assert json.loads(run("sync", "copy.db", "--json").stdout) == {
        "owner": user.owner,
        "memories": 1,
        "received": 0,
        "deleted": 1,
        "resynced": False,
    }
    assert "'Default' has no memories" in run("sync", "b.db", "--namespace", "Default").stderr


def test_progress_shows_on_a_terminal_and_only_there(run, user):
    user.store_many(501)
    assert "501/501" in run("sync", "a.db", TTY_COMPATIBLE="1", TERM="xterm").stderr
    assert run("sync", "b.db", TTY_COMPATIBLE="0").stderr == ""


def test_a_killed_sync_loses_nothing(run, env, user, service):
    user.store_many(3000)
    # The budget holds the command mid-walk, however fast the machine is.
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=4)
    with started(env, "sync", "copy.db") as process:
        assert "trying again in 60 s" in process.stderr.readline()
    assert len(held("copy.db")) == 1500

    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1000)
    assert json.loads(run("sync", "copy.db", "--json").stdout)["received"] == 1500
    assert held("copy.db") == user.rows()


def test_watch_follows_changes_until_it_is_stopped(env, user):
    with started(env, "sync", "copy.db", "--watch", "--interval", "0.05", "--json") as process:
        assert json.loads(process.stdout.readline())["memories"] == 0
        stored = user.store()
        assert json.loads(process.stdout.readline())["received"] == 1
        user.delete(stored)
        assert json.loads(process.stdout.readline())["deleted"] == 1
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert query("copy.db", "PRAGMA integrity_check") == [("ok",)]


def test_watch_outlasts_an_outage_but_not_a_revocation(run, service, user, sleeps, monkeypatch):
    def revoke():
        service.ledger.revoke_key(user.account_id, user.public_key)
        service.redis.flushall()
        service.configure()

    between_polls = [
        lambda: service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1),
        lambda: user.store() and service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1000),
        revoke,
    ]
    clock = type("Clock", (), {"sleep": lambda seconds: seconds == 77 and between_polls.pop(0)()})
    monkeypatch.setattr("memory_api_client.waiting.time", clock)
    service.configure(SOCKETS_URL="ws://127.0.0.1:1")
    monkeypatch.setattr(following.random, "uniform", lambda *_: 600)
    result = run("sync", "copy.db", "--watch", "--interval", "77")

    assert "Still watching" in result.stderr
    assert (result.exit_code, held("copy.db")) == (3, user.rows())


def test_the_exit_code_tells_the_kind_of_failure(run, service, user):
    Path("notes.txt").write_text("mine")
    for code, cause, result in (
        (1, "limit must be positive", run("get", "memories?limit=0")),
        (2, "No credential is set", run("summary", **NO_KEY)),
        (2, "needs MEMWAL_ACCOUNT_ID", run("summary", MEMWAL_ACCOUNT_ID=None)),
        (2, "Keep only one", run("summary", MEMORY_API_KEY="key")),
        (2, "Name one", run("summary", **NO_KEY, MEMORY_API_SERVICE_CREDENTIAL="secret")),
        (2, "URL must look like", run("summary", "--url", "localhost")),
        (2, "not valid Unicode", run("summary", "--namespace", "\udcff")),
        (2, "not valid Unicode", run("sync", "a.db", "--namespace", "\udcff")),
        (2, "seconds above 0", run("sync", "a.db", "--watch", "--interval", "nan")),
        (2, "not a folder", run("export", "-o", "missing/all.csv")),
        (2, "--url", run("get", "http://127.0.0.1:1/version")),
        (3, "not that owner's", run("export", "--owner", "0x1")),
        (5, "not a sync file", run("sync", "notes.txt")),
        (5, "too long", run("sync", "a" * 253)),
        (5, "no folder", run("sync", "missing/a.db")),
    ):
        assert (result.exit_code, cause in result.stderr) == (code, True), result.stderr
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1)
    assert run("get", "agents").exit_code == 4


def test_each_credential_is_read_from_the_environment(run, service, user):
    stored = user.store()
    for variables in (
        {"MEMORY_API_KEY": service.new_key("memory:read", owner=user.owner).key},
        {"MEMORY_API_OWNER_TOKEN": user.token()},
        {"MEMORY_API_SERVICE_CREDENTIAL": SERVICE_CREDENTIAL, "MEMORY_API_OWNER": user.owner},
    ):
        assert json.loads(run("export", **NO_KEY, **variables).stdout)["memory_id"] == stored


def test_the_demo_account_is_the_default(run, user, local_stack):
    for path in ("/api/whoami", "/v1/auth/token/validate"):
        assert user.owner in run("get", path, **NO_KEY, MEMORY_API_URL=None).stdout
    named = run("get", "agents", "--state-dir", ".dev", **NO_KEY, MEMORY_API_URL="not a URL")
    assert named.exit_code == 0


def test_the_demo_account_is_never_sent_to_another_url(run, url, local_stack, logs):
    local_stack.write_text(local_stack.read_text().replace(url, "http://127.0.0.1:1"))
    logs.clear()
    for arguments in (["sync", "a.db"], ["get", "/v1/auth/token/validate"]):
        assert run(*arguments, **NO_KEY).exit_code == 2
        assert run(*arguments, "--url", url, "--state-dir", ".dev", **NO_KEY).exit_code == 2
    assert logs == []


def test_export_writes_the_apis_objects_as_json_lines(run, user):
    user.store_many(501, "work")
    user.store(namespace="família\n")
    lines = run("export").stdout_bytes.splitlines()
    assert [json.loads(line) for line in lines] == user.walk(limit=500).all("memories")
    assert len(run("export", "--namespace", "work").stdout_bytes.splitlines()) == 501


def test_export_writes_csv_for_a_spreadsheet(run, user):
    user.store("a", namespace='=1+1,"família"', importance=-1)
    assert run("export", "-o", "ALL.CSV").exit_code == 0
    saved = Path("ALL.CSV").read_bytes()
    [row] = csv.DictReader(io.StringIO(saved.decode("utf-8-sig")))

    assert set(row) == set(user.page()["memories"][0])
    assert (row["namespace_id"], row["importance"]) == ('\'=1+1,"família"', "-1.0")
    assert saved == b"\xef\xbb\xbf" + run("export", "--format", "CSV").stdout_bytes


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_whatever_the_spreadsheet_splits_at(separator):
    texts = [
        f"{lead}{sign}1" for lead in ("", " ", "\t", "\r", "a;", 'a;"', "a\n") for sign in "=+-@"
    ]
    output = io.StringIO(newline="")
    write_csv(output, ["id", "text"], [["plain-id", text] for text in texts])
    output.seek(0)
    cells = [cell for row in csv.reader(output, delimiter=separator) for cell in row]

    assert len(cells) > len(texts)
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_a_failed_export_leaves_the_last_one_alone(run, service, user, sleeps):
    user.store_many(501)
    Path("all.jsonl").write_text("yesterday's")
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=2)
    assert run("export", "-o", "all.jsonl").exit_code == 4
    assert Path("all.jsonl").read_text() == "yesterday's"


def test_an_export_that_fills_the_disk_leaves_the_last_one_alone(run, user, monkeypatch):
    def fill_the_disk(memories, file, *_):
        file.write(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    user.store()
    Path("exports").mkdir()
    Path("exports/all.jsonl").write_text("yesterday's")
    monkeypatch.setattr(export, "_write", fill_the_disk)
    result = run("export", "-o", "exports/all.jsonl")
    assert (result.exit_code, "No space left" in result.stderr) == (1, True)
    assert [path.read_text() for path in Path("exports").iterdir()] == ["yesterday's"]


def test_an_export_keeps_the_files_permissions_and_links(run, user):
    user.store("m")
    Path("private.jsonl").touch(0o600)
    Path("latest.jsonl").symlink_to("private.jsonl")
    assert run("export", "-o", "latest.jsonl").exit_code == 0
    assert json.loads(Path("private.jsonl").read_text())["memory_id"] == "m"
    assert Path("private.jsonl").stat().st_mode & 0o777 == 0o600
    assert run("export", "-o", os.devnull).exit_code == 0


def test_csv_keeps_a_blob_id_that_begins_with_a_hyphen_exact(run, user):
    user.store(blob_id="-" + "a_1" * 14)
    [row] = csv.DictReader(io.StringIO(run("export", "--format", "csv").stdout))
    assert row["blob_id"] == "-" + "a_1" * 14


def test_summary_takes_a_namespace_with_an_empty_name(run, user):
    user.store(namespace="")
    assert json.loads(run("summary", "--json").stdout)["namespaces"][0]["name"] == ""
    assert run("summary").exit_code == 0


def test_export_does_not_overwrite_a_sync_file(run, user):
    user.store()
    run("sync", "copy.db")
    before = Path("copy.db").read_bytes()
    assert (run("export", "-o", "copy.db").exit_code, Path("copy.db").read_bytes()) == (2, before)


def test_get_sends_a_hash_sign_as_text(run, user):
    user.store(namespace="C# tips")
    assert len(json.loads(run("get", "memories?namespace=C# tips").stdout)["memories"]) == 1


def test_get_takes_every_form_of_a_path(run, user):
    user.store(namespace="a é")
    for start in ("", " /", "/v1/owners/{owner}/", "v1/owners/:owner/", user.path("")):
        reply = json.loads(run("get", f"{start}memories?namespace=a é", "--json").stdout)
        assert (reply["status"], len(reply["body"]["memories"])) == (200, 1)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_explain_gives_the_signed_string_and_a_curl_command_that_works(run, user):
    path = "namespaces?limit=1&x=[1]'$(exit)"
    reply = json.loads(run("get", path, "--explain", "--json").stdout)
    signature = reply["curl"].partition("x-signature: ")[2][:128]
    VerifyKey(user.public_key).verify(reply["canonical_string"].encode(), bytes.fromhex(signature))
    assert json.loads(subprocess.check_output(reply["curl"], shell=True)) == reply["body"]

    token = {"MEMORY_API_OWNER_TOKEN": user.token()}
    shown = run("get", path, "--explain", **NO_KEY, **token)
    curl = shown.stderr[shown.stderr.index("curl --") :]
    assert token["MEMORY_API_OWNER_TOKEN"] not in shown.output
    assert (
        json.loads(subprocess.check_output(curl, shell=True, env=os.environ | token))
        == reply["body"]
    )


def test_summary_needs_no_chain_with_an_api_key(run, service, user):
    user.store(agent_id=user.public_key.hex())
    key = service.new_key("memory:read", owner=user.owner).key
    service.chain.tamper = OUTAGES["not JSON"]
    result = run("summary", "--json", **NO_KEY, MEMORY_API_KEY=key)
    assert json.loads(result.stdout)["total"]["memories"] == 1


def test_a_command_that_needs_an_api_key_says_so(run):
    for group in ("my-keys", "connections"):
        result = run(group, "list")
        assert (result.exit_code, "Only an API key" in result.stderr) == (2, True)


def test_summary_totals_each_namespace_and_names_each_agent(run, service, user):
    service.ledger.add_key(user.account_id, bytes(SigningKey.generate().verify_key), "idle")
    for size, expires_at in ((1000, "2001-01-01Z"), (200, "2998-01-02Z"), (300, "2999-01-01Z")):
        mine = {"agent_id": user.public_key.hex(), "expires_at": expires_at}
        user.store(namespace="work", blob_size_bytes=size, **mine)
    for agent_id in ("hermes", "ab" * 32, None):
        user.store(namespace="[red]\x1b[2J:smile:", agent_id=agent_id)
    result = json.loads(run("summary", "--json").stdout)
    work = result["namespaces"][1]

    assert [work[name] for name in ("name", "memories", "size", "expired", "next_expiry")] == [
        "work", 3, 1500, 1, "2998-01-02T00:00:00Z"
    ]  # fmt: skip
    assert [(agent["label"], agent["memories"]) for agent in result["agents"]] == [
        ("cli", 3), (None, 1), (None, 1), ("hermes", 1), ("idle", 0)
    ]  # fmt: skip
    shown = " ".join(run("summary", COLUMNS="100").stdout.split())
    for text in (
        "work 3 1.5 kB 1 2998-01-02",
        r"[red]\x1b[2J:smile: 3",
        "cli 3",
        "(unknown key 0x",
    ):
        assert text in shown
