"""A model of a memory's life, as the documentation tells it, and random writes to try on it."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

PAST, FUTURE = "2020-01-01T00:00:00Z", "2090-01-01T00:00:00Z"
REDACTED = "[redacted]"
WORDS = ("tea", "coffee", "milk")
# Equal in both, for `dedupe` to take one memory for another.
SAME_COPY = ("content", "path", "bucket", "user_id", "expires_at")
EDITABLE = ("content", "path", "bucket", "importance", "metadata", "expires_at")


class Who(NamedTuple):
    key_id: str
    only_user: str | None = None

    @property
    def name(self):
        return self.key_id, "user_token" if self.only_user else None


class Write(NamedTuple):
    who: Who
    kind: str
    id: str | None
    body: dict


class Refused(Exception):
    """Its arguments are the statuses that would be fair."""


@dataclass
class Memory:
    id: str
    content: str = ""
    path: str = "a"
    bucket: str = "default"
    user_id: str | None = None
    importance: float | None = None
    metadata: dict = field(default_factory=dict)
    expires_at: str | None = None
    semantic_key: str | None = None
    source: str | None = None
    agent_id: str | None = None
    written_by: tuple | None = None
    deleted_by: tuple | None = None
    superseded_by: str | None = None
    redacted: bool = False
    version: int = 0
    # Its earlier versions, newest first.
    earlier: tuple = ()

    @property
    def status(self):
        if self.deleted_by or self.superseded_by:
            return "deleted" if self.deleted_by else "superseded"
        return "expired" if self.expires_at == PAST else "active"

    @property
    def is_live(self):
        return not (self.deleted_by or self.superseded_by)

    @property
    def wording(self):
        return self.content, self.metadata, self.written_by


@dataclass
class Model:
    memories: dict = field(default_factory=dict)
    # Each idempotency key's write, and what that answered.
    answered: dict = field(default_factory=dict)
    # What the last write did: an action of the audit trail, and its ids.
    did: dict = field(default_factory=dict)

    def after(self, write, new_id):
        """The next state, the statuses that the reply may have, and fields that it must have."""
        new = deepcopy(replace(self, did={}))
        try:
            status, reply = new._perform(write, new_id)
        except Refused as refusal:
            return replace(self, did={}), refusal.args, {}
        for changed in set().union(*new.did.values()) & new.memories.keys():
            new.memories[changed].version += 1
        return new, (status,), reply

    def history(self, memory):
        shown = (each for each in self._with_superseded(memory) if not each.deleted_by)
        return {each.id: [each.wording, *each.earlier] for each in shown}

    def _perform(self, write, new_id):
        who, kind, memory_id, body = write
        key = body.get("idempotency_key")
        if key in self.answered:
            return self._replay(write, *self.answered[key])
        if who.only_user:
            if body.get("user_id", who.only_user) != who.only_user:
                raise Refused(403)
            body = body | {"user_id": who.only_user}
        status, reply = getattr(self, f"_{kind}")(who, memory_id or new_id, body)
        if key:
            self.answered[key] = write, dict(reply)
        return status, reply

    def _replay(self, write, first, reply):
        memory = self.memories.get(reply.get("id"))
        if write != first or not memory:
            raise Refused(409)
        return 200, {"id": memory.id, "outcome": "replayed", "content": memory.content}

    def _remember(self, who, new_id, body):
        old = body.get("supersedes") and self._find(who, body["supersedes"], {}, deleted_too=True)
        given = {name: body[name] for name in (*SAME_COPY, "semantic_key") if name in body}
        wanted = Memory(new_id, **given)
        if old:
            wanted.user_id = wanted.user_id or old.user_id
        memory = self._holder_of_key(wanted, but=old)
        if old and body.get("dedupe"):
            # A retry finds that its copy has superseded the old one, even if that is now deleted.
            copies = self._alike(wanted, SAME_COPY, but=None)
            if old.superseded_by in [copy.id for copy in copies]:
                old, new_id = None, old.superseded_by
        if old and old.deleted_by:
            raise Refused(404)
        if memory:
            # The new value does not inherit the old one's expiry.
            body = {"expires_at": "never"} | body
        elif body.get("dedupe"):
            memory = self._copy_of(wanted, but=old, preferred=new_id)
            if memory:
                body = body | {"metadata": memory.metadata | body.get("metadata", {})}
        if memory:
            self._edit(who, memory, body)
        else:
            memory = self.memories[new_id] = wanted
            memory.importance, memory.metadata = body.get("importance"), body.get("metadata", {})
            memory.written_by, memory.source = who.name, body.get("source")
            memory.agent_id = body.get("agent_id")
            self._note("create", memory)
        outcome = "created" if memory is wanted else "updated" if self.did else "unchanged"
        if old:
            self._supersede(old, memory)
        return 201 if memory is wanted else 200, {"id": memory.id, "outcome": outcome}

    def _patch(self, who, memory_id, body):
        status = body.get("status")
        memory = self._find(who, memory_id, body, deleted_too=status == "active")
        while status == "active" and not memory.is_live:
            self._bring_back(memory)
        if body.keys() & {*EDITABLE, "supersedes"} and not memory.is_live:
            raise Refused(404, 409)
        if "metadata" in body and body.get("merge_metadata", True):
            body = body | {"metadata": memory.metadata | body["metadata"]}
        self._edit(who, memory, body)
        if status == "deleted":
            self._forget_one(who, memory, {})
        if "supersedes" in body:
            old = self.memories.get(body["supersedes"])
            if not old or who.only_user not in (None, old.user_id):
                raise Refused(404, 409)
            self._supersede(old, memory)
        if memory.is_live and self._holder_of_key(memory, but=memory):
            raise Refused(409)
        return 200, {"id": memory.id}

    def _restore(self, who, memory_id, body):
        if memory_id in self.memories and self.memories[memory_id].is_live:
            raise Refused(404)
        memory = self._find(who, memory_id, body, deleted_too=True)
        self._bring_back(memory)
        if memory.is_live and self._holder_of_key(memory, but=memory):
            raise Refused(409)
        return 200, {"id": memory.id}

    def _forget(self, who, memory_id, body):
        is_final = body.get("mode", "soft_delete") != "soft_delete"
        self._forget_one(who, self._find(who, memory_id, body, deleted_too=is_final), body)
        return 200, {"id": memory_id}

    def _forget_all(self, who, _, body):
        filters = body.keys() & {"user_id", "path", "bucket", "status"}
        matches = [
            memory
            for memory in self.memories.values()
            if all(getattr(memory, name) == body[name] for name in filters)
        ]
        for memory in () if body.get("dry_run") else matches:
            self._forget_one(who, memory, body)
        return 200, {"has_more": False}

    def _forget_one(self, who, memory, body):
        mode = body.get("mode", "soft_delete")
        if mode == "soft_delete":
            if not memory.deleted_by:
                memory.deleted_by = who.name
                self._note("delete", memory)
            return
        for each in self._with_superseded(memory):
            if mode == "hard_delete":
                if self.memories.pop(each.id, None):
                    self._note("erase", each)
                continue
            before = replace(each)
            if each.content != REDACTED:
                each.content, each.written_by = REDACTED, who.name
            each.metadata, each.semantic_key = {}, None
            each.earlier, each.redacted = (), True
            if each != before:
                self._note("redact", each)
                for _, reply in self.answered.values():
                    if reply.get("id") == each.id:
                        reply.clear()

    def _edit(self, who, memory, body):
        before = replace(memory)
        for name in body.keys() & EDITABLE:
            setattr(memory, name, None if body[name] == "never" else body[name])
        if memory.content != before.content:
            # An app and its end user are different writers. Two keys of one app are not.
            if memory.written_by[1] != who.name[1]:
                memory.source = memory.agent_id = None
            memory.written_by = who.name
            memory.source = body.get("source", memory.source)
            memory.agent_id = body.get("agent_id", memory.agent_id)
        if memory != before:
            memory.earlier = (before.wording, *memory.earlier)
            self._note("edit", memory)

    def _bring_back(self, memory):
        if memory.deleted_by:
            memory.deleted_by = None
        else:
            memory.superseded_by = None
        self._note("restore", memory)

    def _supersede(self, old, new):
        if old is new or not (old.is_live and new.is_live):
            raise Refused(404, 409)
        if old.user_id != new.user_id:
            raise Refused(409)
        old.superseded_by = new.id
        self._note("supersede", old)

    def _find(self, who, memory_id, body, deleted_too=False):
        memory = self.memories.get(memory_id)
        if not memory or who.only_user not in (None, memory.user_id):
            raise Refused(404)
        if memory.deleted_by and not deleted_too:
            raise Refused(404)
        if body.get("expected_version", memory.version) != memory.version:
            raise Refused(409)
        return memory

    def _alike(self, wanted, names, but):
        return [
            memory
            for memory in self.memories.values()
            if memory.is_live and memory is not but
            if all(getattr(memory, name) == getattr(wanted, name) for name in names)
        ]

    def _holder_of_key(self, wanted, but):
        holders = self._alike(wanted, ("semantic_key", "bucket", "user_id"), but)
        return holders[0] if wanted.semantic_key and holders else None

    def _copy_of(self, wanted, but, preferred):
        """Of several copies, any will do."""
        copies = self._alike(wanted, SAME_COPY, but)
        return max(copies, key=lambda copy: copy.id == preferred, default=None)

    def _with_superseded(self, memory):
        older = [each for each in self.memories.values() if each.superseded_by == memory.id]
        return [memory, *(each for one in older for each in self._with_superseded(one))]

    def _note(self, action, memory):
        self.did.setdefault(f"memory.{action}", set()).add(memory.id)


def random_write(rng, model, people, ids):
    """Values are few, so that writes meet. `ids` may include memories that are gone."""

    def some(chance, **choices):
        return {name: rng.choice(of) for name, of in choices.items() if rng.random() < chance}

    who, target = rng.choice(people), rng.choice(ids) if ids else None
    version = model.memories[target].version if target in model.memories else 1
    guard = some(0.2, expected_version=[version, version, version + 1])
    mode = some(0.5, mode=["soft_delete", "redact", "hard_delete"])
    fields = some(0.3, metadata=[{"a": 1}, {"a": 2}, {"b": {"c": 1}}], source=["chat", "mail"])
    fields |= some(0.15, importance=[0.25, 0.75], bucket=["default", "work"], agent_id="xy")
    weights = {"remember": 8, "replay": 1, "patch": 7, "forget": 3, "forget_all": 1, "restore": 3}
    [kind] = rng.choices(list(weights), list(weights.values())) if ids else ["remember"]

    if kind == "replay" and model.answered:
        first, _ = rng.choice(list(model.answered.values()))
        return first._replace(body=first.body | some(0.2, content=["juice"]))
    if kind in ("remember", "replay"):
        body = fields | some(1, content=WORDS, path="aaab") | some(0.1, expires_at=[PAST, FUTURE])
        body |= some(0.7, user_id=["ana", "ana", "ben"])
        body |= rng.choice([{}, {"dedupe": True}, some(1, semantic_key="kkl")])
        body |= some(0.3, idempotency_key=[f"once-{rng.random()}"])
        return Write(who, "remember", None, body | (some(0.35, supersedes=ids) if ids else {}))
    if kind == "patch":
        body = fields | some(0.3, content=WORDS) | some(0.2, status=["active", "deleted"])
        body |= some(0.15, path="ab", expires_at=[PAST, FUTURE, "never"], supersedes=ids)
        if not body.keys() - {"source", "agent_id"}:
            body |= some(1, content=WORDS)
        if "metadata" in body:
            body |= some(0.5, merge_metadata=[False])
        return Write(who, kind, target, body | guard)
    if kind == "forget_all":
        body = rng.choice([some(1, user_id=["ana", "ben"]), some(1, path="ab"), {"bucket": "work"}])
        body |= some(0.4, status=["active", "deleted", "superseded", "expired"])
        return Write(who, kind, None, body | mode | some(0.1, dry_run=[True]))
    return Write(who, kind, target, guard | (mode if kind == "forget" else {}))
