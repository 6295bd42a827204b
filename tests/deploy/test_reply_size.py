"""Lambda drops a reply of over 6 MiB. No request here accepts gzip unless it says so."""

import base64
import gzip
import json
import random

import pytest

from memory_api.api.tool_catalog import TOOLS
from memory_api.auth import scopes
from memory_api.declarations.fields import MOST_CONTENT_BYTES
from memory_api.web.endpoint import endpoint
from memory_api.web.error_replies import xmemo_error
from memory_api.web.messages import Response
from memory_api_cli.server.events import http_event
from memory_api_cli.server.gateway import invoke

LIMIT = 6 * 1024 * 1024
# Ordinary text, and what grows most when it is escaped twice, or once.
FILLERS = {"emoji": "\U0001f375", "quotes": '"', "controls": "\x01"}


def size(reply):
    """As Lambda's runtime for Python 3.13 writes it."""
    return len(json.dumps(reply, ensure_ascii=False).encode())


def answer(body, headers=(), **own):
    handler = endpoint(lambda request: Response(body, headers=own), xmemo_error)
    reply = handler(http_event("GET", "/", headers), None)
    assert size(reply) <= LIMIT
    return reply


def test_the_largest_reply_passes_and_a_larger_one_is_refused_in_words(service):
    assert answer("a" * (LIMIT - 2000))["statusCode"] == 200
    for body in ("a" * (LIMIT - 100), "é" * (LIMIT // 2), '"' * (LIMIT * 3 // 4)):
        reply = answer(body)
        assert (reply["statusCode"], reply["headers"]["x-error-code"]) == (500, "reply_too_large")
        assert "Ask for less" in reply["body"]
        assert (service.logs[-1]["status"], service.refusal) == (500, "reply_too_large")


def test_a_body_that_escapes_would_push_over_goes_in_base64(service):
    body = '"\x01' * 2_000_000
    reply = answer(body)
    assert reply["isBase64Encoded"]
    assert "content-encoding" not in reply["headers"]
    assert base64.b64decode(reply["body"]).decode() == body


def test_a_gzipped_reply_is_measured_as_it_is_sent(service):
    accepts = [("accept-encoding", "gzip")]
    reply = answer("a" * 2 * LIMIT, accepts)
    assert gzip.decompress(base64.b64decode(reply["body"])) == b"a" * 2 * LIMIT
    noise = base64.b64encode(random.Random(0).randbytes(LIMIT * 4 // 5)).decode()
    assert answer(noise, accepts)["headers"]["x-error-code"] == "reply_too_large"


def test_a_replys_own_cookie_and_caching_pass(service):
    own = {"set-cookie": "a=b; HttpOnly", "cache-control": "max-age=60"}
    for body in ("short", '"' * 4_000_000):
        assert answer(body, **own)["headers"].items() >= own.items()


@pytest.fixture
def agent(service):
    service.configure(MEMORY_OS_RATE_LIMIT_ENABLED="false")
    return service.new_key(*scopes.ALL)


def call(agent, method, target, value=None):
    headers = [("x-api-key", agent.key), ("content-type", "application/json")]
    body = json.dumps(value, ensure_ascii=False).encode() if value else b""
    reply = invoke(http_event(method, target, headers, body))
    assert size(reply) <= LIMIT
    assert reply["statusCode"] < 300, (target, reply["body"][:300])
    return json.loads(
        base64.b64decode(reply["body"]) if reply["isBase64Encoded"] else reply["body"]
    )


def test_an_mcp_reply_that_echoes_a_huge_id_is_refused(agent):
    ping = {"jsonrpc": "2.0", "id": '"' * 2_900_000, "method": "ping"}
    assert agent.post("/mcp", ping).headers["x-error-code"] == "reply_too_large"


@pytest.mark.slow
@pytest.mark.parametrize("filler", FILLERS.values(), ids=FILLERS)
def test_the_largest_data_is_paged_or_trimmed_on_every_route(agent, filler):
    def text(number, most=MOST_CONTENT_BYTES):
        return f"tea {number} " + filler * ((most - 20) // len(filler.encode()))

    count, metadata = 13, {"note": filler * 10_000}
    made = [
        call(agent, "POST", "/v1/remember", {"content": text(n), "path": "p", "metadata": metadata})
        for n in range(count)
    ]
    memory = f"/v1/memories/{made[0]['id']}"
    base = call(agent, "POST", "/v1/knowledge-bases", {"name": "Manuals"})["knowledge_base_id"]
    for n in range(count):
        call(agent, "PATCH", memory, {"content": text(count + n)})
        call(agent, "POST", "/v1/timeline/events", {"content": text(n)})
        call(agent, "POST", "/v1/reminders", {"content": text(n)})
        document = {"title": "Tea", "content": f"tea {n} " + filler * 499_990}
        item = call(agent, "POST", f"/v1/knowledge-bases/{base}/items", document)
    call(agent, "POST", "/v1/update_state", {"content": text(0)})
    call(agent, "POST", "/v1/restart/snapshot", {"content": text(0, 200_000)})

    def walked(key, ask):
        pages = [ask(None)]
        while pages[-1]["next_cursor"]:
            pages.append(ask(pages[-1]["next_cursor"]))
        assert len(pages) > 1
        return [page[key] for page in pages]

    def listing(target):
        return lambda cursor: call(agent, "GET", target + (f"&cursor={cursor}" if cursor else ""))

    def export(cursor):
        everything = {"include_history": True, "include_knowledge": True, "limit": 5000}
        return call(agent, "POST", "/v1/memories/export", everything | {"cursor": cursor or 0})

    assert sum(map(len, walked("memories", listing("/v1/memories?limit=500&path=p")))) == count
    assert sum(map(len, walked("versions", listing(f"{memory}/history?limit=500")))) == count + 1
    assert "".join(walked("jsonl", export)).count("\n") == 5 * count + 3
    assert call(agent, "GET", "/v1/recall?query=tea&limit=5000&explain=true")["truncated"]
    revision = f"{item['knowledge_item_id']}/revisions/{item['current_revision_id']}"
    for target in (
        memory,
        f"{memory}/explain?query=tea",
        f"/v1/knowledge-items/{revision}",
        f"/v1/knowledge-bases/{base}/items?limit=100",
        "/v1/timeline/events?limit=500",
        "/v1/reminders?limit=500",
    ):
        call(agent, "GET", target)
    context = {"query": "tea", "max_items": 1000, "max_tokens": 100_000, "include_knowledge": True}
    call(agent, "POST", "/v1/recall/context", context)
    call(agent, "POST", "/v1/knowledge/search", {"query": "tea", "limit": 100})

    given = {
        "query": "tea",
        "id": made[0]["id"],
        "memory_id": made[0]["id"],
        "limit": 100,
        "max_tokens": 100_000,
    }
    for name, (tool, _) in TOOLS.items():
        if (tool.effect == "reads" and tool.is_listed) or name == "restore_restart_snapshot":
            arguments = {key: given[key] for key in tool.arguments if key in given}
            params = {"name": name, "arguments": arguments}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            result = call(agent, "POST", "/mcp", message)["result"]
            assert not result.get("isError"), (name, result)
            assert len(result["content"][0]["text"]) <= 25_000, name

    restored = call(agent, "POST", "/v1/restart/restore", {"restore_state": True})
    assert restored["state"] == text(0)
    assert len(restored["timeline"]) < count
