"""What real assistants are reported to send, replayed. None of them is run."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.api import mcp_results, mcp_tools
from memory_api.auth import api_keys, scopes
from tests.support.oauth import ORIGIN, App, call_tool, query_of, submit
from tests.support.writer import Writer, ok

CURSOR = [
    "cursor://anysphere.cursor-mcp/oauth/callback",
    "https://www.cursor.com/agents/mcp/oauth/callback",
    "http://localhost:8787/callback",
]
# What each registers, and the headers of its calls.
ASSISTANTS = {
    "Claude": (
        {"redirect_uris": ["https://claude.ai/api/mcp/auth_callback"], "scope": "claudeai"},
        {"origin": "https://claude.ai"},
    ),
    "Claude Code": ({"redirect_uris": ["http://localhost:54545/callback"]}, {}),
    "ChatGPT": (
        {"redirect_uris": ["https://chatgpt.com/connector_platform_oauth_redirect"]},
        {"origin": "https://chatgpt.com"},
    ),
    "Cursor": ({"redirect_uris": CURSOR}, {"accept": ""}),
    "VS Code": (
        {
            "redirect_uris": ["vscode://xmemo.xmemo-vscode/auth-callback"],
            "application_type": "native",
        },
        {},
    ),
}


@pytest.fixture(autouse=True)
def public_url(service):
    service.configure(PUBLIC_URL=ORIGIN, TEMPORARY_AGENTS_ENABLED="true")


@pytest.fixture
def person(service):
    return Writer.new(service, *scopes.ALL)


def result_of(service, token, name, **arguments):
    return call_tool(service, token, name, **arguments).json()["result"]


def grants(service):
    return service.value("SELECT count(*) FROM memory_api.oauth_grants")


def ticked(page):
    return re.findall(r'name="scope" value="([^"]+)" checked', page.text)


@pytest.mark.parametrize("name", ASSISTANTS)
def test_an_assistant_connects_a_week_later_and_stays_connected(service, person, name):
    registration, headers = ASSISTANTS[name]
    challenge = call_tool(service, None, "recall", headers).headers["www-authenticate"]
    app = App(service, client_name=name, **registration)
    service.pass_time(days=8)
    service.operate("sweep")

    page = app.authorize(scope=re.search(r'scope="([^"]+)"', challenge)[1] + " claudeai")
    approved = submit(service, page, api_key=person.key)
    assert approved.headers["location"].startswith(registration["redirect_uris"][0] + "?code=")
    tokens = app.redeem(query_of(approved)["code"]).json()
    service.pass_time(hours=1)
    with ThreadPoolExecutor(4) as threads:
        pairs = [ok(each) for each in threads.map(app.refresh, [tokens["refresh_token"]] * 4)]

    service.pass_time(minutes=9)
    for pair in [*pairs, ok(app.refresh(tokens["refresh_token"]))]:
        reply = call_tool(
            service, pair["access_token"], "remember", headers, content="tea", path="p"
        )
        assert not reply.json()["result"].get("isError")
    assert len(person.listed()) == 1
    ok(app.refresh(pairs[0]["refresh_token"]))


def test_a_slash_after_mcp_is_served_and_nothing_below_it(service, person):
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}).encode()
    headers = {"x-api-key": person.key, "content-type": "application/json"}
    assert service.request("POST", "/mcp/", headers, ping).json()["result"] == {}
    assert service.request("POST", "/mcp/other", headers, ping).status_code == 404


def test_any_page_may_read_discovery_and_none_the_consent_page(service):
    page = {"origin": "http://localhost:6274", "access-control-request-method": "GET"}
    for method in ("GET", "OPTIONS"):
        reply = service.request(method, "/.well-known/oauth-authorization-server", page)
        assert reply.headers["access-control-allow-origin"] == "*"
    assert "mcp-protocol-version" in reply.headers["access-control-allow-headers"]
    assert "access-control-allow-origin" not in service.get(App(service).target(), page).headers


def test_registered_scopes_count_and_a_step_up_goes_beyond_them(service, person):
    app = App(service, scope="claudeai memory:read")
    assert app.registered["scope"] == "memory:read"
    token = app.tokens(person.key, scope=None)["access_token"]

    challenge = call_tool(service, token, "remember", content="x", path="p").headers[
        "www-authenticate"
    ]
    token = app.tokens(person.key, scope=re.search(r'scope="([^"]+)"$', challenge)[1])[
        "access_token"
    ]

    assert result_of(service, token, "remember", content="x", path="p")["structuredContent"]["id"]


def test_with_no_scope_named_anywhere_the_page_says_what_to_do(service, person):
    app = App(service, scope="claudeai")
    app.tokens(person.key)
    page = app.authorize(scope="openid")
    assert (page.status_code, "set the OAuth scopes" in page.text) == (400, True)


def test_each_box_means_what_it_says_and_nothing_final_is_ticked_in_advance(service):
    page = App(service).authorize(scope=" ".join(scopes.ALL))
    boxes = re.findall(r'name="scope" value="([^"]+)"', page.text)
    assert set(scopes.ALL) - set(boxes) == {
        scopes.UPDATE,
        scopes.DELETE,
        scopes.MANAGE_KEYS,
        scopes.MANAGE_WEBHOOKS,
    }
    assert ticked(page) == [scopes.READ, scopes.WRITE, scopes.RESTORE, scopes.KNOWLEDGE_READ]


def test_what_the_key_cannot_give_is_said_before_the_grant(service):
    app, key = App(service), service.new_key(*scopes.USUAL).key
    warned = submit(service, app.authorize(scope="memory:read memory:restore"), api_key=key)
    assert (warned.status_code, grants(service), ticked(warned)) == (200, 0, [scopes.READ])
    assert "<li>Restore deleted memories</li>" in warned.text
    assert key not in warned.text

    key_id = re.search(r'name="signed_in_with" value="(\w+)"', warned.text)[1]
    assert submit(service, app.authorize(), signed_in_with=key_id).status_code == 403
    code = query_of(submit(service, warned))["code"]
    assert app.redeem(code).json()["scope"] == scopes.READ


def test_a_form_that_is_sent_again_makes_no_second_grant_and_no_failure(service, person):
    app = App(service)
    page = app.authorize()
    with ThreadPoolExecutor(2) as threads:
        clicks = list(threads.map(lambda _: submit(service, page, api_key=person.key), "12"))
    token = ok(app.redeem(query_of(clicks[1])["code"]))["access_token"]

    back = submit(service, page, api_key=person.key)

    assert (back.status_code, "Already connected" in back.text, grants(service)) == (200, True, 1)
    assert call_tool(service, token, "get_mcp_identity").status_code == 200
    submit(service, page, decision="deny")
    assert grants(service) == 0


def test_a_claim_that_is_sent_again_or_reloaded_is_no_failure(service, person):
    made = service.request("POST", "/v1/agents/register").json()
    path, own = made["bind_url"].removeprefix(ORIGIN), {"x-api-key": made["temporary_token"]}
    page = service.get(path)

    def statuses():
        keys = (person.key, service.new_key(*scopes.ALL).key)
        return [submit(service, page, path, api_key=key).status_code for key in keys]

    assert statuses() == statuses() == [200, 409]
    assert service.get(path).status_code == 200
    token = json.dumps(
        {"confirmation_token": service.get("/v1/agents/status", own).json()["confirmation_token"]}
    )
    ok(service.request("POST", "/v1/agents/bind/confirm-current-user", own, token.encode()))
    assert "formal_token" in service.get("/v1/agents/status", own).json()
    assert statuses() == [200, 409]


def test_every_error_page_gives_a_next_step(service):
    for target in ("/oauth/authorize", "/agents/bind?code=x"):
        assert "start connecting again" in service.get(target).text


def test_the_tool_list_is_short_and_its_schemas_are_plain(person):
    listed = mcp_tools.listing(api_keys.identify(person.key))
    assert len(listed) <= 19
    for tool in listed:
        assert tool.description
        assert tool.input_schema["properties"]
        assert set(tool.input_schema["required"]) <= tool.input_schema["properties"].keys()
        for schema in tool.input_schema["properties"].values():
            assert schema["type"] in ("string", "integer", "number", "boolean"), tool.name
            assert schema.keys().isdisjoint({"format", "anyOf", "const", "default", "pattern"})


def test_a_retried_remember_stores_one_copy_even_for_a_key_that_cannot_read(service, person):
    old = person.remember("old")
    for key in (person.key, person.with_only(scopes.WRITE).key):
        for fields in (
            {"content": f"by {key[:20]}"},
            {"content": f"newer {key[:20]}", "supersedes": old},
        ):
            first, second = (result_of(service, key, "remember", path="p", **fields) for _ in "12")
            assert first["structuredContent"]["id"] == second["structuredContent"]["id"]
        old = first["structuredContent"]["id"]
    assert len(person.listed(status="all")) == 5


def test_a_result_is_compact(service, person):
    person.remember("Ana drinks green tea")
    result = result_of(service, person.key, "recall", query="tea")
    [hit] = result["structuredContent"]["results"]
    assert hit.keys() == {"id", "content", "path", "version", "created_at", "score"}
    assert len(result["content"][0]["text"]) < 200


def test_no_result_is_over_the_limit_and_a_cut_one_says_how_to_get_more(service, person):
    text, metadata = 'tea "\x01 ' * 40_000, {"a": "a" * 60_000}
    memory_id = person.remember(text, metadata=metadata, provenance=metadata)
    for n in range(12):
        ok(person.patch(memory_id, content=f"{n} {text}"))
        person.remember(f"{n} {text[:3000]}")
        ok(person.post("/v1/reminders", {"content": text}), 201)

    for name, arguments in [
        ("recall", {"query": "tea", "limit": 100}),
        ("recall_context", {"query": "tea", "max_tokens": 100_000}),
        ("explain_memory", {"memory_id": memory_id}),
        ("memory_history", {"memory_id": memory_id}),
        ("list_memory_todos", {}),
    ]:
        result = result_of(service, person.key, name, **arguments)
        assert 5000 < len(result["content"][0]["text"]) <= mcp_results.MOST_CHARACTERS, name
        assert "read_memory" in result["structuredContent"]["more"], name

    read, offset = "", 0
    while offset is not None:
        part = result_of(service, person.key, "read_memory", memory_id=memory_id, offset=offset)
        assert len(part["content"][0]["text"]) <= mcp_results.MOST_CHARACTERS
        read, offset = (
            read + part["structuredContent"]["content"],
            part["structuredContent"].get("next_offset"),
        )
    assert read == f"11 {text}"


def test_half_an_emoji_is_a_tool_error_that_names_it(service, person):
    result = result_of(service, person.key, "remember", content="great \ud83d", path="p")
    assert (result["isError"], person.listed()) == (True, [])
    assert "'content' holds half of an emoji" in result["content"][0]["text"]
    assert not result_of(service, person.key, "remember", content="\U0001f600", path="p").get(
        "isError"
    )


def test_an_assistant_lists_its_teams(service, person):
    teams = [
        service.operate("create_team", name=name)["team_id"] for name in ("Ours", "Left", "Theirs")
    ]
    service.operate("set_member", team=teams[0], member=person.owner, role="editor")
    service.operate("set_member", team=teams[1], member=person.owner, role="admin", active=False)
    said = result_of(service, person.key, "get_mcp_identity")["content"][0]["text"]
    assert json.loads(said.partition("Teams: ")[2]) == [
        {"team_id": teams[0], "name": "Ours", "role": "editor"}
    ]


def test_the_bridges_other_tool_names_work_unlisted(service, person):
    first, second = person.remember("one"), person.remember("two")
    result_of(service, person.key, "forget_memory", memory_id=first)
    result_of(service, person.key, "redact_memory", memory_id=second)
    assert [memory["content"] for memory in person.listed()] == ["[redacted]"]
    assert (
        result_of(service, person.key, "memory_overview")["structuredContent"]["total_count"] == 2
    )
    refused = result_of(service, person.key, "add_expense", item="tea", amount=3)
    assert "does not support XMemo's ledger" in refused["content"][0]["text"]
