"""Every way in to an agent's operation, found from the catalog, and what to send through each."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlencode

from memory_api.adapters.xmemo import skill
from memory_api.api.catalog import OPERATIONS
from memory_api.api.tool_catalog import TOOLS
from memory_api.auth import scopes
from tests.support import oauth
from tests.support.writer import ok

DATA_SCOPES = [scope for scope in scopes.ALL if re.match("memory:|knowledge:", scope)]
# Operations that need no credential, and those that a user token must be refused.
PUBLIC = {
    "register", "start_login", "collect_key", "discover", "onboarding_status", "temporary_limits",
    "run_skill",
}  # fmt: skip
CLOSED = {
    "create_base", "update_base", "delete_base", "import_memories", "list_keys", "create_key",
    "revoke_key", "replace_key", "revoke_this_key", "list_connections", "disconnect", "list_audit",
    "create_user_token", "agent_status", "confirm_claim", "deny_claim", "add_expense",
    "create_webhook", "list_webhooks", "delete_webhook", "list_teams", "create_team",
    "list_members", "invite", "uninvite", "join_team", "decline_team", "set_role", "remove_member",
}  # fmt: skip


class Theirs(str):
    """Stands for an id or a name of whoever a request is aimed at."""


# What a required field is given. A query is also given where it is optional.
USUAL = {
    "memory_id": Theirs("todo"), "todo_id": Theirs("todo"), "knowledge_item_id": Theirs("item"),
    "revision_id": Theirs("revision"), "knowledge_base_id": Theirs("base"), "key_id": Theirs("key"),
    "user_id": Theirs("user"), "id": Theirs("todo"),
    "project_id": "plan", "connection_id": "1", "query": "quokka tea",
    "durable_query": "quokka tea", "content": "quokka tea", "canonical_content": "quokka tea",
    "path": "p", "name": "n", "title": "t", "jsonl": '{"content": "new"}',
    "scopes": ["memory:read"], "confirmation_token": "t", "webhook_id": "wh_" + "0" * 16,
    "url": "https://127.0.0.1/", "team": "t", "person": "0x1", "invitee": "a@example.com",
    "role": "viewer",
    "messages": [{"role": "user", "content": "quokka tea"}],
}  # fmt: skip
# Each is tried in turn, wherever its fields are taken.
VARIANTS = [
    {"memory_id": Theirs("deleted")}, {"memory_id": Theirs("superseded")},
    {"memory_id": Theirs("deleted"), "status": "active"}, {"supersedes": Theirs("todo")},
    {"memory_id": Theirs("ana's"), "supersedes": Theirs("todo")}, {"user_id": Theirs("user")},
    {"snapshot_id": Theirs("snapshot")}, {"knowledge_base_id": Theirs("base")},
    {"expected_current_revision_id": Theirs("revision")}, {"expected_version": 99},
    {"source_session_id": "chat"}, {"session_id": "chat"}, {"semantic_key": "drink"},
    {"idempotency_key": "once"}, {"dedupe": True}, {"content": "quokka tea, changed"},
    {"title": "changed"}, {"status": "all"}, {"status": "deleted"}, {"query": "*"},
    {"explain": True}, {"limit": 1}, {"item_status": "all"},
    {"group_by": "agent_id,user_id,session_id"},
    {"include_knowledge": True}, {"include_knowledge": True, "include_history": True},
    {"path": "p"}, {"mode": "redact"}, {"mode": "hard"}, {"mode": "hard_delete"},
    {"path": "p", "dry_run": True}, {"path": "p", "mode": "redact"},
    {"user_id": Theirs("user"), "mode": "hard_delete"},
]  # fmt: skip
# Fields that look like ids, and select nothing of a user's.
LABELS = {"team_id", "agent_id", "agent_instance_id", "target_session_id", "usage_tracking_id"}


class Answer(NamedTuple):
    status: int
    served: bool
    text: str

    @property
    def is_refusal(self):
        """Of the credential. A tool may give one as its result."""
        return self.status in (401, 403) or (self.status == 200 and not self.served)


@dataclass
class Door:
    surface: str
    name: str
    operation: str
    fields: dict
    reads: bool = False

    def __str__(self):
        return f"{self.surface} {self.name}"

    def attempts(self):
        wanted = (n for n, f in self.fields.items() if f.is_required() or n.endswith("query"))
        usual = {name: USUAL[name] for name in wanted if name in USUAL}
        fitting = (each for each in VARIANTS if each.keys() <= self.fields.keys())
        return [usual, *(usual | each for each in fitting if usual | each != usual)]

    def untried_ids(self):
        ids = {name for name in self.fields if re.search("_ids?$", name)}
        return ids.difference(LABELS, *self.attempts())

    def send(self, caller, values):
        if self.surface == "tool":
            reply = oauth.call_tool(caller.service, caller.key, self.name, **values)
            result = reply.json().get("result", {"isError": True})
            return Answer(reply.status_code, not result.get("isError"), reply.text)
        if self.surface == "skill":
            body = {"operation": self.name, "arguments": values}
            reply = caller.post("/v1/skill/operations", body)
        else:
            reply = self._by_route(caller, dict(values))
        return Answer(reply.status_code, reply.is_success, reply.text)

    def _by_route(self, caller, values):
        method, path = self.name.split()
        own = next((n for n in values if n in ("memory_id", "knowledge_item_id")), None)
        path = path.replace("{id}", f"{{{own or 'knowledge_base_id'}}}")
        path = "/v1" + re.sub(r"{(\w+)}", lambda name: values.pop(name[1]), path)
        if method in ("GET", "DELETE"):
            return caller.request(method, f"{path}?{urlencode(values)}")
        return caller.request(method, path, values)


def _doors():
    for _, operation in OPERATIONS:
        for route in operation.routes:
            yield "route", route, operation, operation.request
    for name, (tool, operation) in TOOLS.items():
        yield "tool", name, operation, tool.request or operation.request
    for name, command in skill._COMMANDS.items():
        yield "skill", name, command.operation, command.request or command.operation.request


def _reads(operation):
    return "idempotency_key" not in operation.request.model_fields


DOORS = [
    Door(surface, name, operation.perform.__name__, request.model_fields, _reads(operation))
    for surface, name, operation, request in _doors()
    if operation.perform.__name__ not in PUBLIC
] + [Door("skill", "doctor", "doctor", {})]
OPEN_DOORS = [door for door in DOORS if door.operation not in CLOSED]


def token_of(key, user="ana", **fields):
    asked = {"user_id": user, "scopes": DATA_SCOPES} | fields
    return replace(key, key=ok(key.post("/v1/user-tokens", asked), 201)["token"])


class Data:
    """Makes one user's things with the app's key. Every user's have the same labels."""

    def __init__(self, app, base, user, text):
        self.app, self.base, self.user, self.text = app, base, user, text
        self._of = {"user_id": user} if user else {}
        self._labels = self._of | {"session_id": "chat"}

    def new(self, kind):
        """An id, or for an item its two ids, by what they stand for."""
        if kind in ("item", "revision"):
            item = self.app.new_item(self.base, self.text, self.text, **self._of)
            return {"item": item["knowledge_item_id"], "revision": item["current_revision_id"]}
        if kind == "snapshot":
            self._post("update_state", content=self.text)
            self._post("timeline/events", content=self.text)
            return {kind: self._post("restart/snapshot", content=self.text)}
        if kind in ("todo", "ana's", "deleted", "superseded"):
            made = self._post("reminders", content=self.text)
            if kind == "deleted":
                ok(self.app.forget(made))
            if kind == "superseded":
                self._post("remember", content=self.text, path="p", supersedes=made)
            return {kind: made}
        return {"base": self.base, "key": self.app.key_id, "user": self.user or " "}

    def fill(self, but=None):
        for fields in ({"semantic_key": "drink"}, {"scope": "tenant:project:plan"}):
            self._post("remember", content=self.text, path="p", **fields)
        self._post("update_state", content=self.text, bucket="work")
        kinds = [
            k for k in ("todo", "deleted", "superseded", "item", "snapshot", "user") if k != but
        ]
        return {name: each for kind in kinds for name, each in self.new(kind).items()}

    def aimed(self, attempt, known=()):
        """The attempt with real ids: those that are known, and otherwise new ones of this user."""
        ids = dict(known)
        for value in attempt.values():
            if isinstance(value, Theirs) and value not in ids:
                ids |= self.new(value)
        return {name: ids[v] if isinstance(v, Theirs) else v for name, v in attempt.items()}

    def _post(self, route, **body):
        reply = self.app.post(f"/v1/{route}", body | self._labels)
        assert reply.is_success, reply.text
        return reply.json()["id"]
