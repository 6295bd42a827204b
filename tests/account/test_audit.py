"""The audit trail. test_life.py checks its entries for memories against a model."""

import json

import pytest

from memory_api.auth import scopes
from tests.promises.sabotage import break_sql
from tests.support.oauth import ORIGIN, App
from tests.support.writer import Writer, ok


def trail(agent, **params):
    return ok(agent.get("/v1/audit", **params))["entries"]


def done_by(agent, reply):
    assert reply.status_code < 300, reply.text
    entries = trail(agent, id=reply.headers["x-xmemo-audit-id"])
    return {entry["action"]: entry["ids"] for entry in entries}


def test_a_replys_audit_id_finds_who_changed_what(agent):
    reply = agent.try_remember("Ana's secret", user_id="ana")
    [entry] = trail(agent, id=reply.headers["x-xmemo-audit-id"].upper())
    assert (entry["action"], entry["ids"], entry["count"]) == (
        "memory.create",
        [reply.json()["id"]],
        1,
    )
    assert entry["who"] == reply.json()["written_by"]
    assert "ana" not in json.dumps(trail(agent)).lower()


def test_each_change_to_knowledge_has_an_entry(agent):
    base = agent.new_base()
    item, other = (agent.new_item(base, "tea")["knowledge_item_id"] for _ in range(2))
    for method, path, body, expected in (
        ("PATCH", f"bases/{base}", {"name": "New"}, {"knowledge_base.edit": [base]}),
        ("PATCH", f"bases/{base}", {"name": "New"}, {}),
        ("PATCH", f"items/{item}", {"title": "New"}, {"knowledge_item.edit": [item]}),
        ("PATCH", f"items/{item}", {"title": "New"}, {}),
        ("DELETE", f"items/{item}", None, {"knowledge_item.erase": [item]}),
        (
            "DELETE",
            f"bases/{base}",
            None,
            {"knowledge_item.erase": [other], "knowledge_base.erase": [base]},
        ),
    ):
        assert done_by(agent, agent.request(method, f"/v1/knowledge-{path}", body)) == expected
    oldest = [entry["action"] for entry in trail(agent)][-4:]
    assert oldest == [*["knowledge_item.create"] * 2, "knowledge_base.create", "key.create"]


def test_each_change_to_keys_and_connections_has_an_entry(agent, service):
    service.configure(PUBLIC_URL=ORIGIN)
    child = ok(agent.post("/v1/keys", {"scopes": scopes.USUAL}), 201)
    app = App(service)
    app.revoke(app.tokens(agent.key)["access_token"])
    app.tokens(child["key"])
    ok(agent.post(f"/v1/keys/{child['id']}/replace"))
    app.tokens(agent.key)
    service.operate("remove_client", client_id=app.id)
    service.operate("set_budgets", key_id=child["id"], budgets={"default": 5})
    for _ in range(2):
        service.operate("revoke_key", key_id=child["id"])

    assert [(e["action"], e["ids"], e["who"].get("via")) for e in reversed(trail(agent))] == [
        ("key.create", [agent.key_id], "operator"),
        ("key.create", [child["id"]], None),
        ("connection.create", ["1"], "console"),
        ("connection.end", ["1"], None),
        ("connection.create", ["2"], "console"),
        ("key.replace", [child["id"]], None),
        ("connection.end", ["2"], None),
        ("connection.create", ["3"], "console"),
        ("connection.end", ["3"], "operator"),
        ("key.set_budgets", [child["id"]], "operator"),
        ("key.revoke", [child["id"]], "operator"),
    ]


def test_a_teams_trail_is_for_its_admins(agent, service):
    team = service.operate("create_team", name="t")["team_id"]
    admin = Writer.new(service, scopes.READ)
    for member, role in ((admin, "admin"), (agent, "editor"), (agent, "editor")):
        service.operate("set_member", team=team, member=member.owner, role=role)
    agent.remember("tea", team_id=team)

    assert [(e["action"], e["who"]["member"]) for e in trail(admin, team_id=team)] == [
        ("memory.create", agent.owner),
        ("member.make_editor", None),
        ("member.make_admin", None),
        ("team.create", None),
    ]
    bound = Writer.new(service, owner=agent.owner, team=team)
    refused = [agent.get("/v1/audit", team_id=team), bound.get("/v1/audit"), admin.get("/v1/audit")]
    assert [reply.status_code for reply in refused] == [403] * 3
    assert {entry["action"] for entry in trail(agent)} == {"key.create"}
    service.operate("set_member", team=team, member=admin.owner, role="admin", active=False)
    assert admin.get("/v1/audit", team_id=team).status_code == 403


def test_a_bulk_operation_is_one_entry(agent):
    agent.import_rows([{"content": f"fact {n}", "user_id": "ana"} for n in range(490)])
    ok(agent.forget_all(user_id="ana", mode="hard_delete", dry_run=True))
    ok(agent.forget_all(user_id="ana", mode="hard_delete"))
    assert [(e["action"], e["count"], len(e["ids"])) for e in trail(agent)[:-1]] == [
        ("memory.erase", 490, 100),
        ("import", 490, 100),
    ]


def test_a_change_whose_entry_cannot_be_written_is_not_made(agent, service):
    break_sql(service, "audit", "cardinality(changed)", "1 / (cardinality(changed) - 1)")
    assert agent.try_remember("tea").status_code == 500
    assert agent.post("/v1/keys", {"scopes": scopes.USUAL}).status_code == 500
    assert (agent.listed(), len(ok(agent.get("/v1/keys"))["keys"])) == ([], 1)


def test_pages_give_each_entry_once_and_entries_last_90_days(agent, service):
    old = agent.remember("first")
    service.pass_time(days=2)
    for n in range(3):
        old = agent.remember(f"next {n}", supersedes=old)
    paged, cursor = [], ""
    while cursor is not None:
        page = ok(agent.get("/v1/audit", limit=3, cursor=cursor))
        paged, cursor = paged + page["entries"], page["next_cursor"]
    assert (len(paged), paged) == (8, trail(agent))

    service.pass_time(days=89)
    assert service.operate("sweep")["AuditEntriesPurged"] == 2
    assert trail(agent) == paged[:6]


@pytest.mark.parametrize("wrong", [{"cursor": "x"}, {"cursor": "WzEsMiwzXQ"}, {"id": "7"}])
def test_a_wrong_cursor_or_id_is_a_422(agent, wrong):
    assert agent.get("/v1/audit", **wrong).status_code == 422
