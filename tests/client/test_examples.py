"""The examples, the signing vectors, and the code in the client's two pages."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import playwright
import pytest

from memory_api.auth import scopes
from memory_api_client import DelegateKey
from memory_api_common.addresses import address_of
from tests.client.copies import query

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
VECTORS = json.loads((EXAMPLES / "signing-vectors.json").read_bytes())
# Playwright brings a Node for every platform, so no other has to be installed.
NODE = Path(playwright.__file__).parent / "driver" / "node"


def blocks(language, name="client.md"):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", page, re.S)


@pytest.mark.parametrize("form", ["seed", "suiprivkey"])
@pytest.mark.parametrize("vector", VECTORS["requests"])
def test_the_library_signs_as_the_vectors_say(vector, form):
    key = DelegateKey(VECTORS[form], VECTORS["account_id"])
    request = vector["method"], vector["target"], vector["body"].encode()
    text, headers = key.sign(*request, timestamp=int(vector["timestamp"]), nonce=vector["nonce"])

    assert (text, headers["x-signature"]) == (vector["canonical_string"], vector["signature"])
    assert headers["x-public-key"] == VECTORS["public_key"]
    assert address_of(bytes.fromhex(key.public_key)) == VECTORS["sui_address"]


def test_the_javascript_example_signs_as_the_vectors_say():
    program = f"""
        import {{ signedHeaders }} from {json.dumps((EXAMPLES / "sign.mjs").as_uri())};
        const {{ seed, account_id, requests }} = {json.dumps(VECTORS)};
        for (const each of requests)
            console.log(signedHeaders(seed, account_id, each)["x-signature"]);
    """
    printed = subprocess.check_output([NODE, "--input-type=module", "-e", program], text=True)
    assert printed.split() == [vector["signature"] for vector in VECTORS["requests"]]


def test_the_page_quotes_the_vector_truly():
    page = (ROOT / "docs/sync.md").read_text(encoding="utf-8")
    for value in (VECTORS["seed"], VECTORS["public_key"], *VECTORS["requests"][-1].values()):
        assert value in page


def test_the_javascript_example_keeps_a_true_copy(env, service, user):
    def synced():
        command = [NODE, EXAMPLES / "sync.mjs", "copy.json"]
        subprocess.run(command, env=os.environ | env, check=True)
        memories = json.loads(Path("copy.json").read_bytes())["memories"]
        return {m["memory_id"]: (m["namespace_id"], m["blob_id"], m["size"]) for m in memories}

    user.store_many(501)
    assert synced() == user.rows()
    user.delete(min(user.rows()))
    user.store(max(user.rows()), namespace="moved")
    assert synced() == user.rows()
    user.delete(min(user.rows()))
    service.pass_time(days=31)
    service.db.execute("DELETE FROM memory_api.feed WHERE deleted")
    assert synced() == user.rows()


def test_the_javascript_example_takes_an_api_key_and_names_what_it_lacks(url, service, user):
    user.store("one")
    command, env = [NODE, EXAMPLES / "sync.mjs", "copy.json"], {"MEMORY_API_URL": url}
    refused = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "either MEMORY_API_KEY" in refused.stderr
    env["MEMORY_API_KEY"] = service.new_key("memory:read", owner=user.owner).key
    assert subprocess.check_output(command, env=env, text=True) == "1 memories\n"


def test_the_pages_python_and_sql_run(url, service, user, monkeypatch, capsys):
    user.store_many(3, "work")
    monkeypatch.setenv("MEMORY_API_URL", url)
    monkeypatch.setenv("MEMORY_API_KEY", service.new_key(*scopes.ALL, owner=user.owner).key)
    for block in blocks("python") + blocks("python", "moving.md"):
        exec(block, {})

    printed = capsys.readouterr().out
    for text in (
        "work 3",
        "6 bytes",
        "3 memories; go on",
        "Fridays",
        "Rollback",
        "drinks tea",
        "No named agent: 3",
    ):
        assert text in printed
    assert [query("first.db", block) for block in blocks("sql")] == [[("work", 3, 6)]]


@pytest.mark.parametrize("page", ["client.md", "api.md"])
def test_the_pages_commands_run(run, page):
    block = blocks("sh", page)[0]
    commands = [shlex.split(line, comments=True)[1:] for line in block.splitlines()]
    assert [run(*command).exit_code for command in commands] == [0] * 4
