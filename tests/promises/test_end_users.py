"""Isolated: a user token reaches one end user's data, and nothing that other users store changes
its results."""

import json
import re
import uuid

import pytest

from memory_api.api.rest import ROUTES
from memory_api.declarations.access import Access
from tests.console.visitor import Visitor
from tests.openapi.contract import SERVED
from tests.promises.doors import CLOSED, DOORS, OPEN_DOORS, Data, Theirs, token_of
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught, require
from tests.support import oauth
from tests.support.marks import slow
from tests.support.writer import Writer, ok

MARKER = "othersmarker"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What differs between two owners who do the same: times, addresses, keys and cursors.
INCIDENTAL = r'\d{4}-\d\d-\d\d[T ][\d:.]+|0x[0-9a-f]{64}|mos_\w+|(?<=cursor)[\\":]+(?!null)[\w=-]+'
_NOT_ANAS = """
    WITH theirs AS (
        SELECT * FROM memory_api.memories WHERE owner = %(owner)s AND user_id IS DISTINCT FROM 'ana'
    )
    SELECT m::text FROM theirs m
    UNION ALL SELECT b::text FROM memory_api.knowledge_bases b WHERE owner = %(owner)s
    UNION ALL SELECT i::text FROM memory_api.knowledge_items i
    JOIN memory_api.knowledge_bases b ON b.id = i.base
    WHERE owner = %(owner)s AND user_id IS DISTINCT FROM 'ana'
    UNION ALL SELECT (id, key_hash, revoked_at)::text FROM memory_api.api_keys
    UNION ALL SELECT id::text FROM memory_api.oauth_grants
"""


@pytest.fixture(autouse=True)
def unmetered(service):
    service.configure(MEMORY_OS_RATE_LIMIT_ENABLED="false", PUBLIC_URL=oauth.ORIGIN)


class App:
    """An owner with ana's data and a handbook that has no user."""

    def __init__(self, service):
        self.key = Writer.new(service)
        self.base, self.token = self.key.new_base(), token_of(self.key)
        self.ana = Data(self.key, self.base, "ana", "quokka tea with lemon")
        self.handbook = Data(self.key, self.base, None, "a handbook of tea").new("item")
        self.anas_ids = self.ana.fill()
        self.ids = {
            aim: {kind: str(uuid.uuid4()) for kind in self.anas_ids}
            | {"base": self.base, "key": self.key.key_id, "user": user}
            for aim, user in (("ben", "ben"), ("nobody", " "))
        }
        self.ids["nobody"] |= self.handbook

    def add_others(self, rounds=1):
        ben = token_of(self.key, "ben")
        for writer in (ben, self.key):
            writer.remember("quokka tea", "p", idempotency_key="once")
        for n in range(rounds):
            text = f"quokka {'tea ' * n}{MARKER}"
            self.ids["ben"] |= Data(self.key, self.base, "ben", text).fill()
            # Knowledge with no user is ana's to read, so no more of it is added.
            nobody = Data(self.key, self.base, None, text)
            self.ids["nobody"] |= nobody.fill(but="item")

    def others_rows(self):
        return set(self.key.service.db.execute(_NOT_ANAS, {"owner": self.key.owner}))


def comparable(answer):
    """Its text, with ids numbered in the order that they appear."""
    ids = {}
    text = re.sub(UUID, lambda found: f"id{ids.setdefault(found[0], len(ids))}", answer.text)
    return answer.status, re.sub(INCIDENTAL, "", text)


def difference(one, other):
    one, other = str(one), str(other)
    at = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), 0)
    return [each[max(0, at - 80) : at + 80] for each in (one, other)]


def check_isolated(service, doors):
    """Ana does the same in two apps. In one she is alone, so the others' ids are absent there."""
    alone, crowded = App(service), App(service)
    crowded.add_others()
    before, faults = crowded.others_rows(), {}
    for door in doors:
        served = False
        for attempt in door.attempts():
            aimed = any(isinstance(value, Theirs) for value in attempt.values())
            for aim in ("ben", "nobody", "ana") if aimed else ("ana",):
                quiet, answer = (
                    door.send(app.token, app.ana.aimed(attempt, app.ids.get(aim, {})))
                    for app in (alone, crowded)
                )
                what = f"{door} {attempt} at {aim}"
                assert answer.status < 500, (what, service.logs[-1])
                require(MARKER not in answer.text, "Isolated", f"{what} shows {answer.text}")
                require(crowded.others_rows() == before, "Isolated", f"{what} changes others' data")
                if comparable(quiet) != comparable(answer):
                    faults.setdefault(
                        str(door), (what, difference(*map(comparable, (quiet, answer))))
                    )
                served |= answer.served
        if door.operation in CLOSED:
            require(not served, "Isolated", f"{door} is open to a user token")
        else:
            assert served, f"no attempt gets through {door}: {answer.text}"
    require(not faults, "Isolated", json.dumps(list(faults.values()), indent=1))


def check_unmoved(service):
    """Ana's reads are the same, to the last digit, once others have stored much that is alike."""
    app = App(service)
    for text in ("tea", "a quokka drinks green tea", "lemon cake", "quokka quokka"):
        Data(app.key, app.base, "ana", text).fill()
    reads = [
        (door, app.ana.aimed(attempt, app.anas_ids))
        for door in OPEN_DOORS
        if door.reads
        for attempt in door.attempts()
    ]
    service.index_waiting()
    before = [door.send(app.token, values) for door, values in reads]
    app.add_others(rounds=3)
    service.index_waiting()
    faults = {
        str(door): (values, difference(first, again))
        for (door, values), first in zip(reads, before, strict=True)
        if (again := door.send(app.token, values)) != first
    }
    require(not faults, "Isolated", json.dumps(faults, indent=1))


def test_every_id_that_an_operation_takes_is_tried():
    assert {str(door): door.untried_ids() for door in OPEN_DOORS if door.untried_ids()} == {}


@pytest.mark.parametrize("surface", ["route", "tool", *slow("skill")])
def test_a_token_neither_sees_nor_changes_nor_detects_what_is_not_its_users(service, surface):
    check_isolated(service, [door for door in DOORS if door.surface == surface])


@pytest.mark.slow
def test_a_token_is_as_isolated_when_searches_use_meaning(service, model):
    check_isolated(service, DOORS)


def test_the_skills_overview_does_not_fail_on_another_grouping(service):
    call = {"operation": "overview", "arguments": {"group_by": "user_id"}}

    assert App(service).token.post("/v1/skill/operations", call).status_code in (200, 422)


def test_what_others_store_changes_no_result_by_words(service):
    check_unmoved(service)


@pytest.mark.slow
def test_what_others_store_changes_no_result_by_meaning(service, model):
    check_unmoved(service)


def test_a_token_reads_knowledge_that_has_no_user(service):
    app = App(service)

    assert app.token.found_items("handbook") == ["a handbook of tea"]
    path = "/v1/knowledge-items/{item}/revisions/{revision}".format(**app.handbook)
    assert ok(app.token.get(path))["canonical_content"] == "a handbook of tea"


def test_a_token_cannot_use_the_read_api(service):
    app = App(service)
    routes = [each for each in SERVED if each not in ROUTES and re.search(" /(v1|api)/", each)]
    assert len(routes) >= 9

    for method, path in map(str.split, routes):
        target = path.format(owner=app.key.owner, id=app.anas_ids["todo"])
        for header in ({"x-api-key": app.token.key}, {"authorization": f"Bearer {app.token.key}"}):
            body = json.dumps({"owner": app.key.owner}).encode() if method == "POST" else b""
            assert service.request(method, target, header, body).status_code in (401, 403), target


def test_a_token_cannot_sign_in_or_approve_anything(service):
    key = Writer.new(service)
    token, visitor = token_of(key), Visitor(service)

    visitor.sign_in(token.key)
    assert not visitor.is_signed_in
    assert token.post("/console/links").status_code in (401, 403)

    consent = oauth.submit(service, oauth.App(service).authorize(), api_key=token.key)
    assert "code=" not in consent.headers.get("location", "")

    login = ok(token.post("/v1/auth/device/start", {}))
    path = f"/device?code={login['user_code']}"
    oauth.submit(service, service.get(path), path, api_key=token.key)
    collected = token.post("/v1/auth/device/token", {"device_code": login["device_code"]})
    assert "access_token" not in collected.json()
    assert [each["id"] for each in ok(key.get("/v1/keys"))["keys"]] == [key.key_id]
    assert ok(key.get("/v1/connections"))["connections"] == []


def test_a_token_has_no_scope_that_it_was_not_given_or_that_its_key_lacks(service):
    key = Writer.new(service, "memory:read", "memory:write")

    assert token_of(key, scopes=["memory:read"]).try_remember("tea").status_code == 403
    asked = {"user_id": "ana", "scopes": ["memory:hard_delete"]}
    assert key.post("/v1/user-tokens", asked).status_code == 403


def test_a_token_stays_in_the_space_that_it_was_made_for(service):
    key = Writer.new(service)
    team = service.operate("create_team", name="ours")["team_id"]
    service.operate("set_member", team=team, member=key.owner, role="admin")
    key.remember("personal", user_id="ana")
    key.remember("shared", user_id="ana", team_id=team)

    assert token_of(key, team_id=team).recall("*") == ["shared"]
    assert token_of(key).recall("*") == ["personal"]
    assert token_of(key).get("/v1/recall", query="*", team_id=team).status_code == 403


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routine", "old", "new"),
    [
        ("find_memory", "w.only_user IS NULL OR", "true OR"),
        (
            "find_memory",
            "memory.user_id = w.only_user",
            "(memory.user_id = w.only_user) IS NOT FALSE",
        ),
        ("readable_item", "(i.user_id = only_user) IS NOT FALSE", "true"),
    ],
    ids=["another user's memory", "a memory with no user", "another user's knowledge"],
)
def test_the_checker_catches_a_lookup_that_forgets_the_user(service, routine, old, new):
    break_sql(service, routine, old, new)

    with caught("Isolated"):
        check_isolated(service, DOORS)


@pytest.mark.slow
def test_the_checker_catches_idempotency_keys_that_users_share(service, monkeypatch):
    break_python(monkeypatch, Access.writing, "key, self.only_user)", "key, 0)")

    with caught("Isolated"):
        check_isolated(service, DOORS)


@pytest.mark.slow
def test_the_checker_catches_scores_that_count_everyones_words(service):
    break_sql(service, "memories_of_user", "wanted IS NOT NULL", "false")

    with caught("Isolated"):
        check_unmoved(service)
