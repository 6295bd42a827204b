"""The MCP endpoint, mostly through the official client."""

import asyncio
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from memory_api.api.tool_catalog import TOOLS
from memory_api.auth import scopes
from tests.support import oauth
from tests.support.browser import page  # noqa: F401
from tests.support.oauth import call_tool


@pytest.fixture
def person(service):
    person = service.new_key(*scopes.ALL)
    base = person.post("/v1/knowledge-bases", {"name": "Manuals"}).json()["knowledge_base_id"]
    person.post(
        f"/v1/knowledge-bases/{base}/items", {"title": "Kiln", "content": "Fire at cone 6."}
    )
    return person


async def use_every_tool(client, person):
    called = set()

    async def call(name, **arguments):
        called.add(name)
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result.content
        return result.structured_content or result.content[0].text

    async def recalled(name="recall", **filters):
        reply = await call(name, query="Which tea does Ana drink?", **filters)
        return [hit["content"] for hit in reply["results"]]

    memory = {
        "memory_id": (await call("remember", content="Ana drinks green tea", path="ana"))["id"]
    }
    assert await recalled() == ["Ana drinks green tea"]
    assert (
        "green tea" in (await call("recall_context", query="tea", max_tokens=100))["context_text"]
    )
    part = await call("read_memory", **memory, offset=4, limit=6)
    assert (part["content"], part["next_offset"]) == ("drinks", 10)
    assert (await call("explain_memory", **memory, query="tea"))["memory"]["source"] == "mcp"
    await call("update_memory", **memory, content="Ana drinks black tea")
    stale = memory | {"content": "Ana drinks no tea", "expected_version": 1}
    assert "has changed" in (await client.call_tool("update_memory", stale)).content[0].text
    newer = await call("remember", content="Ana quit", path="ana", supersedes=memory["memory_id"])
    history = await call("memory_history", memory_id=newer["id"])
    said = [version["content"] for version in history["versions"]]
    assert said == ["Ana quit", "Ana drinks black tea", "Ana drinks green tea"]
    assert (await call("memory_overview"))["status_counts"] == {"active": 1, "superseded": 1}
    await call("restore_memory", **memory)
    await call("forget", memory_id=newer["id"], mode="hard")
    await call("forget", **memory)
    assert await recalled() == []
    assert await recalled("search_memory", status="deleted") == ["Ana drinks black tea"]
    await call("restore_memory", **memory)
    assert await recalled("search_memory", path="a*") == ["Ana drinks black tea"]
    await call("forget", target=memory["memory_id"], mode="HARD")
    assert (await client.call_tool("restore_memory", memory)).is_error
    assert "cone 6" in json.dumps(
        await call("search_knowledge", query="How hot is the kiln fired?")
    )
    [source] = (await call("search", query="kiln"))["results"]
    assert (await call("fetch", id=source["id"])).items() >= source.items()
    todo = await call("create_memory_todo", content="Buy tea")
    await call("record_event", content="Opened the shop")
    await call("create_restart_snapshot", content="Half way")
    assert (await call("restore_restart_snapshot"))["open_reminders"][0]["id"] == todo["id"]
    await call("complete_memory_todo", todo_id=todo["id"])
    assert (await call("list_memory_todos"))["items"] == []
    assert (await call("get_timeline"))["items"][-1]["content"] == "Opened the shop"
    assert f"Owner ID: {person.owner}" in await call("get_mcp_identity")

    listed = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert called - listed.keys() == {"recall_context", "explain_memory", "search_memory"}
    assert called > listed.keys()
    destructive = {name for name, tool in listed.items() if tool.annotations.destructive_hint}
    assert destructive == {"update_memory", "forget"}
    assert listed["remember"].input_schema["required"] == ["content"]


async def connect_and_use(url, person, mode, **http_options):
    async with (
        httpx2.AsyncClient(timeout=60, **http_options) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        await use_every_tool(client, person)
        return client.protocol_version


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_a_headless_client_of_either_generation_calls_every_tool(url, person, mode, version):
    headers = {"authorization": f"Bearer {person.key}"}
    assert asyncio.run(connect_and_use(url, person, mode, headers=headers)) == version


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "host"), [("auto", "localhost"), ("legacy", "127.0.0.1")])
def test_the_official_client_signs_in_through_a_browser(service, url, person, page, mode, host):  # noqa: F811
    service.configure(PUBLIC_URL=url)
    url = url.replace("127.0.0.1", host)
    links = SimpleQueue()

    async def open_url(address):
        links.put(address)

    auth = BrowserAuth("Desk assistant", open_url=open_url)
    with ThreadPoolExecutor(1) as pool:
        session = asyncio.wait_for(connect_and_use(url, person, mode, auth=auth), 45)
        assistant = pool.submit(asyncio.run, session)
        assistant.add_done_callback(lambda _: links.put(None))
        page.set_viewport_size({"width": 320, "height": 640})
        # It signs in to read and write, and again each time that a tool needs more.
        for earlier, link in enumerate(iter(links.get, None)):
            page.goto(link)
            assert page.inner_text("h1") == "Let Desk assistant use your memories?"
            assert page.evaluate("document.documentElement.scrollWidth") == 320
            for box in page.get_by_role("checkbox").all():
                box.check()
            # After the first time, the browser is signed in.
            if not earlier:
                page.get_by_label("Your API key").fill("mistyped")
                page.get_by_role("button", name="Approve").click()
                expect(page.get_by_role("alert")).to_be_in_viewport()
                expect(page.get_by_label("Your API key")).to_be_focused()
                page.get_by_label("Your API key").fill(person.key)
            page.get_by_role("button", name="Approve").click()
        assistant.result()


def test_tools_are_charged_to_the_same_budgets_as_rest(service, person):
    service.redis.flushall()
    service.configure(MEMORY_OS_RATE_LIMIT_MEMORY_WRITE=2)
    person.post("/v1/remember", {"content": "a", "path": "p"})
    # NaN is not JSON, but the SDK reads it, so it must not hide which tool is called.
    statuses = [
        call_tool(
            service, person.key, "remember", content="b", path="p", other=float("nan")
        ).status_code
        for _ in range(2)
    ]
    assert statuses == [200, 429]
    assert (
        call_tool(service, person.key, "recall", query="b").headers["x-ratelimit-policy"]
        == "memory_search"
    )


def test_a_models_mistake_comes_back_as_a_result_that_it_can_read(service, person):
    for name, arguments, text in [
        ("remember", {"path": "p"}, "content: Field required"),
        ("read_memory", {"memory_id": str(uuid.uuid4())}, "memory not found"),
        ("forget", {"target": "the one about tea"}, "invalid_memory_id"),
        ("recall", {"query": "x", "team_id": "0x1"}, "no active role"),
    ]:
        result = call_tool(service, person.key, name, **arguments).json()["result"]
        assert (result["isError"], text in result["content"][0]["text"]) == (True, True), result
    assert call_tool(service, person.key, "no_such_tool").json()["error"]["code"] == -32602


def test_a_long_memory_is_cut_in_results_and_whole_in_reads(service, person):
    memory_id = person.post("/v1/remember", {"content": "tea " * 2000, "path": "p"}).json()["id"]
    [hit] = call_tool(service, person.key, "recall", query="tea").json()["result"][
        "structuredContent"
    ]["results"]
    read = call_tool(service, person.key, "read_memory", memory_id=memory_id).json()["result"]
    assert (len(hit["content"]), hit["truncated"]) == (pytest.approx(2000, abs=20), True)
    assert len(read["structuredContent"]["content"]) == 8000


def test_a_failure_of_ours_is_a_500_that_logs_no_content(service, person, caplog):
    service.db.execute("ALTER TABLE memory_api.memories ADD CHECK (false)")
    response = call_tool(service, person.key, "remember", content="my diagnosis", path="p")
    assert response.status_code == 500
    assert "diagnosis" not in response.text + json.dumps(service.logs) + caplog.text


def test_a_page_on_another_origin_is_refused_unless_it_is_allowed(service, person):
    origin = {"origin": "https://chat.example"}
    assert call_tool(service, person.key, "get_mcp_identity", origin).status_code == 403
    service.configure(ALLOWED_ORIGINS="https://chat.example")
    assert call_tool(service, person.key, "get_mcp_identity", origin).status_code == 200


def test_nothing_streams_and_junk_is_a_4xx(service, person):
    headers = {"x-api-key": person.key, "content-type": "application/json"}
    headers["accept"] = "application/json, text/event-stream"
    assert service.get("/mcp", headers).status_code == 405
    for body in (
        b"",
        b"[]",
        b"7",
        b"\xff",
        b"[" * 9999,
        b'{"method": "tools/call", "params": {"name": []}}',
    ):
        assert service.request("POST", "/mcp", headers, body).is_client_error, body[:20]

    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    listen = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "subscriptions/listen",
        "params": {"_meta": meta, "notifications": {}},
    }
    headers |= {"mcp-protocol-version": "2026-07-28", "mcp-method": "subscriptions/listen"}
    assert (
        service.request("POST", "/mcp", headers, json.dumps(listen).encode()).json()["error"][
            "code"
        ]
        == -32601
    )


def test_every_tool_but_identity_needs_a_scope(service):
    key = service.new_key("memories.read").key
    arguments = {"query": "q", "content": "c", "path": "p", "memory_id": str(uuid.uuid4())}
    arguments["todo_id"] = arguments["id"] = arguments["memory_id"]
    unlisted = {
        "update_state": ["content"],
        "search_memory": ["query"],
        "recall_context": ["query"],
        "explain_memory": ["memory_id"],
        "forget_memory": ["memory_id"],
        "redact_memory": ["memory_id"],
    }
    for name, (tool, _) in TOOLS.items():
        given = {k: v for k, v in arguments.items() if k in unlisted.get(name, tool.arguments)}
        [said] = call_tool(service, key, name, **given).json()["result"]["content"]
        assert said["text"].endswith("scope required") == (
            name not in ("get_mcp_identity", "add_expense")
        ), name


def listed_for(service, token):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
    headers = {"content-type": "application/json", "authorization": f"Bearer {token}"}
    tools = service.request("POST", "/mcp", headers, body).json()["result"]["tools"]
    return {tool["name"] for tool in tools}


def test_only_tools_that_could_be_used_are_listed(service, person):
    service.configure(PUBLIC_URL=oauth.ORIGIN)
    reader = service.new_key("memory:read").key
    reading = listed_for(service, reader)
    assert reading == {
        "recall", "search", "fetch", "read_memory", "memory_history", "memory_overview",
        "list_memory_todos", "get_timeline", "get_mcp_identity",
    }  # fmt: skip

    app = oauth.App(service)
    for key, expected in ((reader, reading), (person.key, listed_for(service, person.key))):
        assert listed_for(service, app.tokens(key, scope="memory:read")["access_token"]) == expected


def test_a_client_may_keep_the_list_for_itself(url, person):
    async def listing():
        async with (
            httpx2.AsyncClient(headers={"authorization": f"Bearer {person.key}"}) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            return await client.list_tools()

    listed = asyncio.run(listing())
    assert (listed.ttl_ms, listed.cache_scope) == (3_600_000, "private")


def test_deep_research_gets_sources_in_its_own_shape_and_within_the_scopes(service, person):
    def result(key, name, **arguments):
        [content] = call_tool(service, key, name, **arguments).json()["result"]["content"]
        return content["text"]

    text = "The kiln is in the shed. " + "It was dear. " * 200
    made = person.post("/v1/remember", {"content": text}).json()["id"]
    sources = json.loads(result(person.key, "search", query="kiln"))["results"]
    assert [each.keys() for each in sources] == [{"id", "title", "text", "url"}] * 2
    assert json.loads(result(person.key, "fetch", id=made))["text"] == text

    reader = service.new_key("memory:read", owner=person.owner).key
    [document] = {each["id"] for each in sources} - {made}
    assert document not in result(reader, "search", query="kiln")
    assert result(reader, "fetch", id=document) == "knowledge:read scope required"


def test_a_long_source_is_fetched_whole_in_parts(service, person):
    def result(name, **arguments):
        return call_tool(service, person.key, name, **arguments).json()["result"][
            "structuredContent"
        ]

    text = "It was a dull day.\n\n" * 3000 + "The heron came."
    [base] = person.get("/v1/knowledge-bases").json()["items"]
    person.post(
        f"/v1/knowledge-bases/{base['knowledge_base_id']}/items", {"title": "Log", "content": text}
    )
    found = result("fetch", id=result("search", query="heron")["results"][0]["id"])
    assert "heron" in found["text"]
    assert "".join(result("fetch", id=each)["text"] for each in found["metadata"]["parts"]) == text


def test_remember_takes_a_semantic_key_as_its_route_does(service, person):
    for content in ("Tea", "Coffee", "Coffee"):
        reply = call_tool(service, person.key, "remember", content=content, semantic_key="drink")
    assert reply.json()["result"]["structuredContent"]["version"] == 2


@pytest.mark.parametrize("path", ["/mcp", "/mcp/", "/v1/recall"])
def test_an_assistants_page_may_call_mcp_and_nothing_else(service, path):
    for origin in ("https://claude.ai", "https://other.example"):
        for method in ("OPTIONS", "POST"):
            headers = service.request(method, path, {"origin": origin}).headers
            is_allowed = headers.get("access-control-allow-origin") == origin
            assert is_allowed == ("claude" in origin and "mcp" in path)
