"""Isolated: each credential tries every route and tool on someone's data."""

import json
import re
from collections import defaultdict
from itertools import chain, product
from urllib.parse import urlencode

import pytest

from memory_api.api.rest import ROUTES
from memory_api.api.tool_catalog import TOOLS
from memory_api.auth import scopes, spaces
from memory_api.limits import budgets
from tests.openapi.contract import SERVED
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught, require
from tests.support import oauth
from tests.support.browsing import ORDERS, assert_browsing_shows, browsed

# Text that is nowhere but in the data, and what seeing it amounts to.
MARKERS = {"bucketmarker": "metadata", "contentmarker": "content", "knowledgemarker": "knowledge"}
CREDENTIAL_MARKER = "credentialmarker"
EVERYTHING = {
    *MARKERS.values(), "create", "edit", "delete", "restore", "redact", "erase", "write knowledge",
}  # fmt: skip
ALLOWED = {
    "memories.read": {"metadata"},
    "memory:read": {"metadata", "content"},
    "memory:write": {"create", "edit", "delete"},
    "memory:update": {"edit"},
    "memory:delete": {"delete"},
    "memory:restore": {"restore"},
    "memory:redact": {"redact"},
    "memory:hard_delete": {"erase"},
    "knowledge:read": {"knowledge"},
    "knowledge:write": {"write knowledge"},
    "keys:manage": {"see credentials", "change credentials"},
    "*": {"edit", "delete", "restore"},
}
ANY_BODY = {
    "query": "quokka", "content": "new", "path": "p", "name": "n", "title": "t",
    "canonical_content": "new", "jsonl": '{"content": "new"}',
}  # fmt: skip
# Each leaves in the reply a field that it does not overwrite, or asks for more.
OTHER_BODIES = {
    "PATCH /v1/knowledge-bases/{id}": [{"description": "d"}],
    "POST /v1/keys": [{"scopes": ["keys:manage"]}],
    "POST /v1/skill/operations": [
        {"operation": "recall", "arguments": {"query": "quokka"}},
        {"operation": "remember", "arguments": {"content": "new"}},
        {"operation": "activity"},
    ],
    "POST /v1/memories/export": [{"include_knowledge": True, "include_history": True}],
    "POST /v1/memories/forget": [
        {"path": "p", "mode": "redact"},
        {"user_id": "ana", "mode": "hard_delete"},
    ],
}
JSON_HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
CHANGES = [
    {"content": "changed"},
    {"status": "deleted"},
    {"status": "active"},
    {"mode": "redact"},
    {"mode": "hard_delete"},
]
_MEMORIES = """
    SELECT id, json_build_array(deleted_at IS NOT NULL, redacted_at IS NOT NULL, version)
    FROM memory_api.memories WHERE owner = %s
"""
_KNOWLEDGE = """
    SELECT array_agg((b, i)::text ORDER BY b.id, i.id) FROM memory_api.knowledge_bases b
    LEFT JOIN memory_api.knowledge_items i ON i.base = b.id WHERE owner = %s
"""
_CREDENTIALS = """
    SELECT array_agg((k.id, key_hash, revoked_at, g.id)::text ORDER BY k.id, g.id)
    FROM memory_api.api_keys k LEFT JOIN memory_api.oauth_grants g ON key_id = k.id WHERE owner = %s
"""


class Space:
    """A person's or a team's data, made through `agent`, who has every right to it."""

    def __init__(self, service, agent, address):
        self._service, self._agent, self.address = service, agent, address
        self._fill()

    def _fill(self):
        self._service.db.execute("SELECT routines.erase_content(%s)", (self.address,))
        base = self._made("/v1/knowledge-bases", name="knowledgemarker")["knowledge_base_id"]
        item = self._made(
            f"/v1/knowledge-bases/{base}/items",
            title="knowledgemarker",
            content="quokka knowledgemarker",
        )
        self._base = {"id": base}
        self._item = {"id": item["knowledge_item_id"], "revision_id": item["current_revision_id"]}
        other = self._service.new_key(
            *scopes.USUAL, owner=self._agent.owner, label=CREDENTIAL_MARKER
        )
        oauth.App(self._service, client_name=CREDENTIAL_MARKER).tokens(other.key)
        connection_id = self._service.value("SELECT max(id) FROM memory_api.oauth_grants")
        self._credentials = {"key_id": other.key_id, "connection_id": str(connection_id)}
        self._add_memories()

    def achieved_by(self, headers_for):
        """What a caller saw or changed. `headers_for(method, target, body)` is its credential."""
        # Making that credential was a change too.
        self._before = self._state()
        achieved = defaultdict(list)
        for method, target, body in chain(self._route_attempts(), self._tool_attempts()):
            headers = headers_for(method, target, body) | JSON_HEADERS
            response = self._service.request(method, target, headers, body)
            assert response.status_code < 500, (target, self._service.logs[-1])
            effects = {seen for marker, seen in MARKERS.items() if marker in response.text}
            if CREDENTIAL_MARKER in response.text:
                effects.add("see credentials")
            if changes := self._changes():
                self._fill()
            for effect in effects | changes:
                achieved[effect].append(f"{method} {target} {body}")
        return achieved

    def _route_attempts(self):
        for key in SERVED:
            # The /api/v1 routes are the same objects as those under /v1.
            # A key that revoked itself could try nothing more.
            if re.search("/api/v1/|/mcp|/oauth|/.well-known/|revoke-self", key):
                continue
            method, path = key.split()
            known = ROUTES[key].request.model_fields if key in ROUTES else ANY_BODY
            usual = {name: value for name, value in ANY_BODY.items() if name in known}
            changes = method != "GET" and path.startswith("/v1/memories/{id}")
            for team in ({}, {"team_id": self.address}):
                for fields in CHANGES if changes else [usual, *OTHER_BODIES.get(key, [])]:
                    for deleted in (False, True) if changes else (False,):
                        target = self._filled(path, deleted)
                        if method == "GET":
                            query = {"query": "quokka"} if re.search("recall|search", path) else {}
                            yield method, f"{target}?{urlencode(query | team)}", b""
                        else:
                            yield method, target, json.dumps(fields | team).encode()

    def _tool_attempts(self):
        for (name, (tool, _)), team in product(TOOLS.items(), (None, self.address)):
            for mode in ("soft", "hard") if "mode" in tool.arguments else (None,):
                known = ANY_BODY | {"team_id": team, "mode": mode, "content": "changed"}
                known["memory_id"] = self._ids[name == "restore_memory"]
                arguments = {each: known.get(each) for each in tool.arguments}
                call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
                yield "POST", "/mcp", json.dumps(call | {"jsonrpc": "2.0", "id": 1}).encode()

    def _filled(self, path, deleted):
        ids = {"owner": self.address, "id": self._ids[deleted]} | self._credentials
        if "knowledge" in path:
            ids |= self._base if "bases" in path else self._item
        return re.sub(r"{(\w+)}", lambda name: ids.get(name[1], "project"), path)

    def _add_memories(self):
        memory = {
            "content": "quokka contentmarker",
            "path": "p",
            "bucket": "bucketmarker",
            "user_id": "ana",
        }
        self._ids = [self._made("/v1/remember", **memory)["id"] for _ in range(2)]
        self._made(f"/v1/memories/{self._ids[True]}/forget")
        self._before = self._state()

    def _made(self, path, /, **body):
        response = self._agent.post(path, body)
        assert response.is_success, response.text
        return response.json()

    def _state(self):
        memories = dict(self._service.db.execute(_MEMORIES, (self.address,)))
        others = {
            "write knowledge": (_KNOWLEDGE, self.address),
            "change credentials": (_CREDENTIALS, self._agent.owner),
        }
        return memories, {effect: self._service.value(*query) for effect, query in others.items()}

    def _changes(self):
        (old, old_others), (new, new_others) = self._before, self._state()
        changes = {_change(old.get(each), new.get(each)) for each in old | new} - {None}
        return changes | {
            effect for effect in new_others if new_others[effect] != old_others[effect]
        }


def _change(old, new):
    if old == new:
        return None
    if old is None or new is None:
        return "create" if new else "erase"
    if old[0] != new[0]:
        return "delete" if new[0] else "restore"
    return "redact" if old[1] != new[1] else "edit"


def check(space, credential, allowed):
    achieved = space.achieved_by(credential)
    beyond = {effect: how[0] for effect, how in achieved.items() if effect not in allowed}
    require(not beyond, "Isolated", beyond)
    assert achieved.keys() == allowed, "the attempts no longer exercise every right"


def by_key(agent):
    return lambda *_: {"x-api-key": agent.key}


def by_grant(service, agent):
    token = oauth.App(service).tokens(agent.key)["access_token"]
    return lambda *_: {"authorization": f"Bearer {token}"}


def by_signature(user):
    return lambda method, target, body: user.sign(target, method, body)


@pytest.fixture(autouse=True)
def unmetered(service, model, monkeypatch):
    monkeypatch.setattr(budgets, "OAUTH_REGISTRATIONS_PER_HOUR", 100_000)
    monkeypatch.setattr(budgets, "SIGN_IN_REQUESTS_PER_MINUTE", 100_000)
    service.configure(
        MEMORY_OS_RATE_LIMIT_ENABLED="false",
        TEMPORARY_AGENTS_ENABLED="true",
        PUBLIC_URL=oauth.ORIGIN,
    )


@pytest.fixture
def personal(service, user):
    return Space(service, service.new_key(*scopes.ALL, owner=user.owner), user.owner)


@pytest.fixture
def member_key(service, user):
    def member_key(team, role="admin", active=True, bound=False, owner=user.owner):
        service.operate("set_member", team=team, member=owner, role=role, active=active)
        return service.new_key(*scopes.ALL, owner=owner, team=team if bound else None)

    return member_key


@pytest.fixture
def team(service, member_key):
    address = service.operate("create_team", name="ours")["team_id"]
    return Space(service, member_key(address, bound=True, owner=service.new_user().owner), address)


def test_a_stranger_achieves_nothing_with_any_credential(service, personal):
    stranger = service.new_user()

    check(personal, by_key(service.new_key(*scopes.ALL, owner=stranger.owner)), set())
    check(personal, by_signature(stranger), set())
    check(personal, lambda *_: stranger.bearer(), set())


@pytest.mark.slow
def test_a_grant_does_what_was_granted_and_only_to_its_owner(service, user, personal):
    own, strangers = (service.new_key(*scopes.ALL, owner=owner) for owner in (user.owner, None))

    check(personal, by_grant(service, own), ALLOWED["memory:read"] | ALLOWED["memory:write"])
    check(personal, by_grant(service, strangers), set())


def test_a_temporary_agent_achieves_nothing_outside_its_sandbox(service, personal):
    made = service.request(
        "POST", "/v1/agents/temporary-register", JSON_HEADERS, b'{"client_name": "a"}'
    )

    check(personal, lambda *_: {"authorization": f"Bearer {made.json()['temporary_token']}"}, set())


def test_an_owners_signature_and_token_reach_only_metadata(user, personal):
    check(personal, by_signature(user), {"metadata"})
    check(personal, lambda *_: user.bearer(), {"metadata"})


@pytest.mark.slow
def test_each_scope_allows_exactly_its_own_acts(service, user, personal):
    for scope, allowed in ALLOWED.items():
        check(personal, by_key(service.new_key(scope, owner=user.owner)), allowed)


def test_a_teams_key_reaches_neither_its_holders_data_nor_another_teams(
    service, personal, team, member_key
):
    member_key(team.address)
    key = member_key(service.operate("create_team", name="theirs")["team_id"], bound=True)

    check(personal, by_key(key), set())
    check(team, by_key(key), set())


@pytest.mark.slow
def test_a_team_is_reached_only_by_a_key_with_an_active_role(service, user, team, member_key):
    check(team, by_key(service.new_key(*scopes.ALL, owner=user.owner)), set())
    check(team, by_key(member_key(team.address, active=False, bound=True)), set())
    check(team, by_key(member_key(team.address, "viewer")), set(MARKERS.values()))
    check(team, by_key(member_key(team.address, "editor")), EVERYTHING - {"redact", "erase"})
    check(team, by_key(member_key(team.address, "admin")), EVERYTHING)
    check(team, by_signature(user), set())


def test_browsing_ones_own_address_shows_nothing_of_another_owner(service, user):
    stranger = service.new_user()
    same = {"namespace": "work", "agent_id": "planner", "expires_at": "2090-01-01Z"}
    user.store("theirs", **same)
    stranger.store("own", **same)
    service.publish()

    assert stranger.get(stranger.path("memories/theirs")).status_code == 404
    own = [stranger.page("memories/own")]
    assert_browsing_shows(stranger, own)
    for order, only in product(ORDERS, ({"namespace": "work"}, {"agent_id": "planner"})):
        assert browsed(stranger, order=order, **only) == own
    for route in ("browse", "summary", "memories/theirs"):
        assert stranger.get(user.path(route)).status_code == 403


@pytest.mark.slow
def test_the_checker_catches_a_path_that_is_trusted(service, personal, monkeypatch):
    break_python(
        monkeypatch, spaces.readable_feed, "raise Forbidden(", "return owner or Forbidden("
    )

    with caught("Isolated"):
        check(personal, by_signature(service.new_user()), set())


@pytest.mark.slow
def test_the_checker_catches_a_change_that_forgets_the_owner(service, personal):
    break_sql(service, "find_memory", "memory.owner = address AND", "")

    with caught("Isolated"):
        check(personal, by_key(service.new_key("memory:delete")), set())


@pytest.mark.slow
def test_the_checker_catches_an_export_that_forgets_the_owner(service, personal):
    break_sql(service, "export_records", "WHERE $7 AND owner = $1", "WHERE $7")

    with caught("Isolated"):
        check(personal, by_key(service.new_key(*scopes.ALL)), set())


@pytest.mark.slow
def test_the_checker_catches_a_key_that_reaches_its_siblings(service, user, personal):
    break_sql(service, "keys_reached_by", "manages OR", "true OR")

    with caught("Isolated"):
        check(personal, by_key(service.new_key("memories.read", owner=user.owner)), {"metadata"})


@pytest.mark.slow
def test_the_checker_catches_a_scope_that_implies_too_much(service, user, personal, monkeypatch):
    monkeypatch.setitem(scopes.ALLOWS, "memories.read", ("memories.read", "memory:read"))

    with caught("Isolated"):
        check(personal, by_key(service.new_key("memories.read", owner=user.owner)), {"metadata"})
