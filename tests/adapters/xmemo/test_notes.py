"""Working state, events, reminders and snapshots, and the skill's route to them."""

import pytest

from memory_api.adapters.xmemo import state
from memory_api.auth import scopes
from tests.support.writer import Writer, ok


def skill(agent, operation, **arguments):
    return agent.post("/v1/skill/operations", {"operation": operation, "arguments": arguments})


def result(agent, operation, **arguments):
    reply = ok(skill(agent, operation, **arguments))
    assert reply["ok"]
    return reply["result"]


def test_a_state_is_one_memory_that_lapses_and_a_late_retry_does_not_undo_a_newer_one(
    agent, service
):
    first = {
        "current_task": "Write",
        "next_action": "Send",
        "ttl_seconds": 60,
        "idempotency_key": "k",
    }
    saved = ok(agent.post("/v1/update_state", first))
    assert agent.memory(saved["id"])["content"] == "Current task: Write\nNext action: Send"
    ok(agent.post("/v1/update_state", {"content": "Review", "ttl_seconds": 60}))
    ok(agent.post("/v1/update_state", first))

    [memory] = agent.listed()
    assert (memory["content"], memory["path"], memory["memory_type"]) == (
        "Review",
        "state/active_task",
        "working",
    )
    service.pass_time(seconds=61)
    assert result(agent, "state-restore") is None
    assert agent.post("/v1/update_state", {"content": " "}).status_code == 422


def test_a_snapshot_gives_the_work_as_it_stood_and_copies_no_text(agent):
    place = {"bucket": "work", "scope": "hermes/default"}

    def post(path, **fields):
        response = agent.post(f"/v1{path}", place | fields)
        assert response.is_success, response.text
        return response.json()

    assert post("/restart/restore") == {"restored": False}
    state = post("/update_state", content="Drafting")
    post("/timeline/events", content="Outline agreed", event_type="decision")
    post("/reminders", content="Ask Bo", due_at="Friday")
    snapshot = post("/restart/snapshot", session_id="one")
    post("/update_state", content="Lost the thread")
    post("/timeline/events", content="Later")

    preview = {"restore_state": False, "record_restore_event": False}
    seen = ok(
        agent.with_only(scopes.READ).post(
            "/v1/restart/restore", {"snapshot_id": snapshot["id"]} | preview
        )
    )
    assert (seen["state"], [e["content"] for e in seen["timeline"]]) == (
        "Drafting",
        ["Outline agreed"],
    )
    assert [(r["content"], r["due_at"]) for r in seen["open_reminders"]] == [("Ask Bo", "Friday")]
    assert agent.with_only(scopes.READ).post("/v1/restart/restore", {}).status_code == 403
    assert not post("/restart/restore", source_session_id="two")["restored"]

    assert post("/restart/restore", source_session_id="one")["id"] == snapshot["id"]
    assert agent.memory(state["id"])["content"] == "Drafting"
    assert ok(agent.get("/v1/timeline/events", limit=1))["items"][0]["event_type"] == "restore"
    ok(agent.forget(state["id"], mode="hard_delete"))
    assert "Drafting" not in str(post("/restart/restore", **preview)) + "".join(agent.exported())


def test_only_a_reminder_can_be_completed_and_only_by_its_owner(agent, service):
    reminder = ok(agent.post("/v1/reminders", {"content": "Call Ana", "user_id": "bo"}), 201)["id"]
    for caller, memory_id, body in [
        (agent, agent.remember("A fact"), {}),
        (Writer.new(service), reminder, {}),
        (agent, reminder, {"user_id": "cy"}),
    ]:
        assert caller.post(f"/v1/reminders/{memory_id}/complete", body).status_code == 404
    for _ in range(2):
        ok(
            agent.post(
                f"/v1/reminders/{reminder}/complete", {"bucket": "%", "note": "She said yes"}
            )
        )

    assert ok(agent.get("/v1/reminders"))["items"] == []
    assert [
        each["id"] for each in ok(agent.get("/v1/reminders", item_status="completed"))["items"]
    ] == [reminder]
    assert agent.memory(reminder)["metadata"] == {"note": "She said yes"}


def test_the_skills_commands(agent, service):
    memory_id = result(agent, "remember", content="Ana drinks tea", path="", json=True)
    for command in ("recall", "search"):
        [hit] = result(agent, command, query="tea", limit="5", compact=True)
        assert (hit["id"], hit["path"], hit["content"]) == (memory_id, "notes", "Ana drinks tea")

    result(agent, "state-save", key="plan", content="Step two")
    assert result(agent, "state-restore", state_key="plan") == {
        "state_key": "plan",
        "content": "Step two",
    }
    first, second = (result(agent, "todo-add", content=text) for text in "ab")
    result(agent, "todo-done", id=first)
    assert [(t["id"], t["status"]) for t in result(agent, "todo-list")] == [
        (second, "open"),
        (first, "done"),
    ]
    assert [t["id"] for t in result(agent, "todo-list", status="open")] == [second]
    assert result(agent, "overview")["memories_active"] == 4
    assert result(agent, "activity", limit="1")["activity"][0]["ref_id"] == first

    assert scopes.READ in result(agent, "doctor")["scopes"]
    anonymous = service.request("POST", "/api/v1/skill/operations", {}, b'{"operation": "doctor"}')
    assert ok(anonymous)["result"] == {"auth_valid": False, "scopes": []}


def test_the_skill_is_refused_in_its_own_shape_and_under_the_same_rules(agent, service):
    reader = agent.with_only(scopes.READ)
    for response, status, code in [
        (skill(reader, "remember", content="x"), 403, "insufficient_scope"),
        (skill(agent.with_only(scopes.WRITE), "state-restore"), 403, "insufficient_scope"),
        (skill(agent, "recall", query="x", user="ana"), 422, "validation_error"),
        (skill(agent, "dance"), 422, "validation_error"),
        (skill(agent, "expense-add", item="tea", amount="3"), 404, "not_supported"),
        (skill(Writer(service, "", None, None), "todo-list"), 401, "invalid_token"),
    ]:
        assert (ok(response, status)["ok"], response.json()["error"]["code"]) == (False, code)
    assert skill(reader, "recall", query="x").headers["x-ratelimit-policy"] in (
        "memory_search",
        "default",
    )


@pytest.mark.parametrize(
    ("route", "feature"),
    [
        ("POST /api/v1/documents", "documents"),
        ("PUT /api/v1/knowledge-items/1/content/from-document", "documents"),
        ("GET /v1/memories/1/relationships", "relationships"),
        ("POST /api/v1/me/dream/runs", "dream runs"),
        ("GET /v1/skills", "cloud skills"),
    ],
)
def test_what_is_not_ours_says_so(agent, route, feature):
    assert f"does not support XMemo's {feature}" in ok(agent.request(*route.split()), 404)["detail"]


def test_what_xmemos_setup_and_doctor_read(agent, service):
    service.configure(PUBLIC_URL="https://memory.example")
    found = ok(service.get("/.well-known/memory-os.json"))
    assert (found["service"], found["urls"]["mcp"]) == ("memory-os", "https://memory.example/mcp")
    doctor = ok(service.get("/.well-known/agent-discovery.json"))
    assert doctor["security"] == {"no_remote_code_execution": True, "token_in_discovery": False}
    assert doctor["auth"]["token_in_discovery"] is False
    assert ok(service.get("/v1/onboarding/status"))["ready"]
    assert ok(service.get("/ready"))["status"] == "ok"
    assert ok(agent.get("/api/v1/me/dream/settings"))["enabled"] is False


def test_a_restore_keeps_to_its_own_user_and_leaves_a_lasting_state_lasting(agent):
    result(agent, "state-save", content="No one's")
    result(agent, "state-save", content="Ana's", user_id="ana")
    ok(
        agent.post("/v1/restart/snapshot", {"bucket": "work", "path": "a", "metadata": {"b": 1}}),
        201,
    )
    result(agent, "state-save", content="Changed")

    assert (
        ok(agent.post("/v1/restart/restore", {"target_session_id": "two"}))["state"] == "No one's"
    )
    states = agent.listed(path_prefix="state/")
    assert {(m["user_id"], m["content"], m["expires_at"]) for m in states} == {
        (None, "No one's", None), ("ana", "Ana's", None)
    }  # fmt: skip


def test_a_snapshot_keeps_its_state_through_any_number_of_edits_until_it_lapses(agent, service):
    def save(text):
        return agent.post("/v1/update_state", {"content": text, "ttl_seconds": 0}).json()["id"]

    def restored(caller):
        return ok(caller.post("/v1/restart/restore", {"restore_state": False})).get("state")

    state = save("Drafting")
    ok(agent.post("/v1/restart/snapshot", {}), 201)
    for step in range(52):
        save(f"Step {step}")
    moved = Writer.new(service)
    moved.import_rows(agent.exported())

    assert restored(agent) == restored(moved) == "Drafting"
    assert len(agent.history(state)) == 52

    service.pass_time(days=8)
    save("Done")
    assert len(agent.history(state)) == 51


def test_an_ordinary_note_is_no_to_do_event_state_or_snapshot(agent):
    paths = ("reminders/research.md", "timeline/2020.md", "state/active_task", "snapshots/a.md")
    note, *_ = [agent.remember("A note", path) for path in paths]
    assert ok(agent.get("/v1/reminders", item_status="all"))["items"] == []
    assert ok(agent.get("/v1/timeline/events"))["items"] == []
    assert result(agent, "state-restore") is None
    assert ok(agent.post("/v1/restart/restore")) == {"restored": False}
    assert agent.post(f"/v1/reminders/{note}/complete").status_code == 404


@pytest.mark.usefixtures("model")
def test_recall_leaves_out_records_that_only_keep_track_of_snapshots(agent):
    ok(agent.post("/v1/restart/snapshot"), 201)
    ok(agent.post("/v1/restart/restore"))
    event = {"content": "Restored the database from a snapshot", "event_type": "restore"}
    ok(agent.post("/v1/timeline/events", event), 201)
    for query in ("restored snapshot", "*"):
        assert agent.recall(query) == [event["content"]]
    assert len(ok(agent.get("/v1/timeline/events"))["items"]) == 2


def test_a_restore_with_no_user_leaves_users_snapshots_and_states_alone(agent):
    ana = {"user_id": "ana"}
    ok(agent.post("/v1/update_state", {"content": "Earlier", **ana}))
    ok(agent.post("/v1/restart/snapshot", ana), 201)
    ok(agent.post("/v1/update_state", {"content": "Later", **ana}))
    assert ok(agent.post("/v1/restart/restore")) == {"restored": False}
    assert result(agent, "state-restore") is None
    assert result(agent, "state-restore", **ana)["content"] == "Later"


@pytest.mark.parametrize("own", [{}, {"scope": "atlas*"}, {"bucket": "work%"}, {"user_id": "ana"}])
def test_a_restore_gives_only_the_to_dos_and_events_of_its_own_project_and_user(agent, own):
    others = [{"scope": "atlas 2"}, {"bucket": "work 2"}, {"user_id": "ben"}]
    for labels in (own, *others):
        for path in ("reminders", "timeline/events"):
            ok(agent.post(f"/v1/{path}", {"content": str(labels), **labels}), 201)
    snapshot = ok(agent.post("/v1/restart/snapshot", own), 201)
    restored = ok(agent.post("/v1/restart/restore", {"snapshot_id": snapshot["id"]}))
    listed = restored["open_reminders"] + restored["timeline"]
    assert [each["content"] for each in listed] == [str(own)] * 2


def test_a_retried_restore_does_not_undo_what_was_saved_since(agent):
    ok(agent.post("/v1/update_state", {"content": "Earlier"}))
    ok(agent.post("/v1/restart/snapshot"), 201)
    ok(agent.post("/v1/restart/restore", {"idempotency_key": "k"}))
    ok(agent.post("/v1/update_state", {"content": "Later"}))
    ok(agent.post("/v1/restart/restore", {"idempotency_key": "k"}))
    assert result(agent, "state-restore")["content"] == "Later"


def test_a_restore_says_when_it_shortens_a_list(agent, monkeypatch):
    for number in range(3):
        ok(agent.post("/v1/timeline/events", {"content": f"{number} {'long ' * 400}"}), 201)
    ok(agent.post("/v1/restart/snapshot", {}), 201)
    assert "truncated" not in ok(agent.post("/v1/restart/restore", {}))

    monkeypatch.setattr(state, "MOST_RESTORED_BYTES", 7000)
    restored = ok(agent.post("/v1/restart/restore", {}))
    assert (len(restored["timeline"]), restored["truncated"]) == (1, True)
