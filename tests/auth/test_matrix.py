"""Every credential, scope and team role, against every route that reaches an owner's data."""

import json
import re
import uuid

import pytest

from memory_api.api.rest import ROUTES
from memory_api.auth import scopes
from tests.support.command import run
from tests.support.oauth import ORIGIN, App

READ = {"memory:read", "read:memories"}
WRITE = {"memory:write", "write:memories"}
WILD = {"memory:*", "memory:admin", "admin", "*"}
VIEWER, EDITOR, ADMIN = {"viewer", "editor", "admin"}, {"editor", "admin"}, {"admin"}
QUERY, NOTE = {"query": "note"}, {"content": "a note", "path": "p"}
NOBODY = {"user_id": "nobody"}

# Route, request, the scopes that each allow it, and the team roles that do.
MATRIX = [
    ("POST /remember", NOTE, WRITE, EDITOR),
    ("POST /messages", {"messages": [{"role": "user", "content": "a"}]}, WRITE, EDITOR),
    ("GET /recall", QUERY, READ, VIEWER),
    ("GET /memories/search", QUERY, READ, VIEWER),
    ("POST /recall/context", QUERY, READ, VIEWER),
    ("POST /projects/{project_id}/context", {}, READ, VIEWER),
    ("GET /memories", {}, READ, VIEWER),
    ("GET /memories/{id}", {}, READ, VIEWER),
    ("GET /memories/{id}/explain", {}, READ, VIEWER),
    ("PATCH /memories/{id}", NOTE, {"memory:update"} | WRITE | WILD, EDITOR),
    ("PATCH /memories/{id}", {"status": "active"}, {"memory:restore"} | WILD, EDITOR),
    ("POST /memories/{id}/forget", {}, {"memory:delete", "delete:memories"} | WRITE | WILD, EDITOR),
    ("POST /memories/{id}/forget", {"mode": "redact"}, {"memory:redact"}, ADMIN),
    ("POST /memories/{id}/forget", {"mode": "hard_delete"}, {"memory:hard_delete"}, ADMIN),
    ("POST /memories/{id}/restore", {}, {"memory:restore"} | WILD, EDITOR),
    ("GET /memories/{id}/history", {}, READ, VIEWER),
    ("GET /memories/stats", {}, READ, VIEWER),
    ("POST /memories/export", {}, READ, VIEWER),
    # It needs two scopes, so no one scope allows it.
    ("POST /memories/import", {"jsonl": "{}"}, set(), EDITOR),
    ("POST /memories/forget", NOBODY, {"memory:delete", "delete:memories"} | WRITE | WILD, EDITOR),
    ("POST /memories/forget", NOBODY | {"mode": "redact"}, {"memory:redact"}, ADMIN),
    ("POST /memories/forget", NOBODY | {"mode": "hard_delete"}, {"memory:hard_delete"}, ADMIN),
    ("POST /memories/forget", {"metadata": {"a": 1}}, set(), EDITOR),
    ("POST /memories/{id}/forget", {"semantic_key": "a"}, set(), EDITOR),
    ("POST /memories/{id}/restore", {"metadata": {"a": 1}}, set(), EDITOR),
    ("POST /memories/export", {"include_knowledge": True}, set(), VIEWER),
    ("GET /knowledge-bases/{id}", {}, {"knowledge:read"}, VIEWER),
    ("GET /knowledge-bases/{id}/items", {}, {"knowledge:read"}, VIEWER),
    ("PATCH /knowledge-bases/{id}", {"name": "n"}, {"knowledge:write"}, EDITOR),
    ("DELETE /knowledge-bases/{id}", {}, {"knowledge:write"}, EDITOR),
    ("PATCH /knowledge-items/{id}", {"title": "t"}, {"knowledge:write"}, EDITOR),
    ("PUT /knowledge-items/{id}/content", {"canonical_content": "c"}, {"knowledge:write"}, EDITOR),
    ("DELETE /knowledge-items/{id}", {}, {"knowledge:write"}, EDITOR),
    ("POST /update_state", {"content": "c"}, WRITE, EDITOR),
    ("POST /timeline/events", {"content": "c"}, WRITE, EDITOR),
    ("POST /reminders", {"content": "c"}, WRITE, EDITOR),
    ("POST /restart/snapshot", {}, WRITE, EDITOR),
    ("POST /reminders/{id}/complete", {}, {"memory:update"} | WRITE | WILD, EDITOR),
    ("POST /restart/restore", {}, set(), EDITOR),
    (
        "POST /restart/restore",
        {"restore_state": False, "record_restore_event": False},
        READ,
        VIEWER,
    ),
    ("GET /timeline/events", {}, READ, VIEWER),
    ("GET /reminders", {}, READ, VIEWER),
    ("POST /memories/{id}/usage", {}, READ, VIEWER),
    ("POST /knowledge/search", QUERY, {"knowledge:read"}, VIEWER),
    ("GET /knowledge-bases", {}, {"knowledge:read"}, VIEWER),
    ("GET /knowledge-items/{id}", {}, {"knowledge:read"}, VIEWER),
    ("GET /knowledge-items/{id}/revisions/{revision_id}", {}, {"knowledge:read"}, VIEWER),
    ("POST /knowledge-bases", {"name": "n"}, {"knowledge:write"}, EDITOR),
    (
        "POST /knowledge-bases/{id}/items",
        {"title": "t", "content": "c"},
        {"knowledge:write"},
        EDITOR,
    ),
]
FEED = ("memories", "namespaces", "agents")
SANDBOX = {"POST /remember", "GET /recall", "GET /memories/search"}


@pytest.fixture(autouse=True)
def unmetered(service):
    service.configure(MEMORY_OS_ENV="test", TEMPORARY_AGENTS_ENABLED="true", PUBLIC_URL=ORIGIN)


def outcome(service, headers_for, route, values, prefix="/v1", **extra):
    """ "in" if the request got as far as the data, which holds none of the ids in its path."""
    method, path = route.split()
    ids = {name: uuid.uuid4() for name in ("id", "project_id", "revision_id")}
    target, body = prefix + path.format(**ids), b""
    if method == "GET":
        target += "?" + "&".join(f"{name}={value}" for name, value in (values | extra).items())
    else:
        body = json.dumps(values | extra).encode()
    status = service.request(method, target, headers_for(target, method, body), body).status_code
    return "in" if status in (200, 201, 404) else status


def with_key(key):
    return lambda *_: {"x-api-key": key}


def test_the_matrix_names_every_data_route_and_scope():
    served = {key.replace(" /api/v1", " ") for key in ROUTES if " /api/v1/" in key}
    # These reach no one's memories, or as the skill's does only through another route.
    others = re.compile(
        "/(agents|audit|user-tokens|auth|keys|connections|webhooks|teams|skill|onboarding|me)\\b"
    )
    assert {key for key in served if not others.search(key)} == {route for route, *_ in MATRIX}
    assert set().union(*(allowing for _, _, allowing, _ in MATRIX)) | {
        "memories.read",
        "webhooks:manage",
        "keys:manage",
    } == set(scopes.ALLOWS)


def test_each_scope_allows_its_operations_and_no_others(service):
    for scope in scopes.ALLOWS:
        agent = service.new_key(scope)
        for route, values, allowing, _ in MATRIX:
            for prefix in ("/v1", "/api/v1"):
                got = outcome(service, with_key(agent.key), route, values, prefix)
                assert got == ("in" if scope in allowing else 403), (scope, route, values)
        for route in FEED:
            got = agent.get(f"/v1/owners/{agent.owner}/{route}").status_code
            assert got == (200 if scope in READ | {"memories.read"} else 403), (scope, route)


@pytest.mark.parametrize("role", ["viewer", "editor", "admin", "suspended", "removed"])
def test_a_team_request_needs_both_the_scope_and_an_active_role(service, role):
    def teams(*words):
        result = run("teams", *words, "--database-url", service.database_url)
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    team = teams("create", "Research")
    personal = service.new_key(*scopes.ALL)
    bound = service.new_key(*scopes.ALL, owner=personal.owner, team=team)
    unscoped = service.new_key("memories.read", owner=personal.owner)
    flags = {"suspended": ["admin", "--suspended"], "removed": ["admin"]}.get(role, [role.upper()])
    teams("add-member", "research", personal.owner, "--role", *flags)
    if role == "removed":
        teams("remove-member", team, personal.owner)
    assert (personal.owner in teams("list")) == (role != "removed")

    for route, values, _, roles in MATRIX:
        expected = "in" if role in roles else 403
        assert outcome(service, with_key(personal.key), route, values, team_id=team) == expected, (
            route
        )
        assert outcome(service, with_key(bound.key), route, values) == expected, route
        assert outcome(service, with_key(unscoped.key), route, values, team_id=team) == 403, route
    for agent in (personal, bound):
        for route in FEED:
            assert agent.get(f"/v1/owners/{team}/{route}").status_code == (
                200 if role in VIEWER else 403
            )


def test_a_teams_key_reaches_nothing_but_its_team(service, user):
    team, other = (service.operate("create_team", name=name)["team_id"] for name in "ab")
    for each in (team, other):
        service.operate("set_member", team=each, member=user.owner, role="admin")
    personal = service.new_key(*scopes.ALL, owner=user.owner)
    bound = service.new_key(*scopes.ALL, owner=user.owner, team=team)
    mine = personal.post("/v1/remember", NOTE).json()["id"]
    ours = bound.post("/v1/remember", NOTE).json()["id"]

    assert [hit["id"] for hit in bound.get("/v1/recall", **QUERY).json()["results"]] == [ours]
    assert [
        m["memory_id"] for m in bound.get(f"/v1/owners/{team}/memories").json()["memories"]
    ] == [ours]
    assert bound.get(f"/v1/memories/{mine}").status_code == 404
    for elsewhere in (other, user.owner):
        assert bound.get(f"/v1/owners/{elsewhere}/memories").status_code == 403
        for route, values, *_ in MATRIX:
            assert outcome(service, with_key(bound.key), route, values, team_id=elsewhere) == 403
    # A member's signature is not an API key, and a personal address is not a team.
    assert user.get(f"/v1/owners/{team}/memories").status_code == 403
    assert service.new_key(*scopes.ALL).get("/v1/memories", team_id=user.owner).status_code == 403


def test_other_credentials_stay_on_their_own_surfaces(service, user):
    person = service.new_key(*scopes.ALL, owner=user.owner)
    access_token = App(service).tokens(person.key)["access_token"]
    temporary = service.request("POST", "/v1/agents/register").json()["temporary_token"]
    attribution = {
        "x-memory-os-agent-id": person.key_id,
        "x-memory-os-agent-instance-id": user.owner,
    }
    outsiders = [
        user.sign,
        lambda *_: user.bearer(),
        with_key(access_token),
        lambda *_: attribution,
    ]

    for route, values, *_ in MATRIX:
        for headers_for in outsiders:
            assert outcome(service, headers_for, route, values) == 401, route
        assert outcome(service, with_key(temporary), route, values) == (
            "in" if route in SANDBOX else 403
        )
    for headers_for in (*outsiders[:2], with_key(temporary)):
        assert outcome(service, headers_for, "POST /mcp", {}, prefix="") == 401
    for token in (access_token, temporary):
        for route in FEED:
            assert service.get(user.path(route), {"x-api-key": token}).status_code == 401
    assert person.get("/api/whoami").status_code == 401
    assert person.get("/v1/agents/status").status_code == 401
    unused = service.new_key(*scopes.ALL)
    assert unused.get("/v1/agents/status").status_code == 401
    assert unused.get("/v1/memories").status_code == 200
