"""Random writes, one at a time and at once, must do what the model in life.py does."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from itertools import permutations

import pytest

from memory_api.auth import scopes
from tests.memories.life import WORDS, Memory, Model, Who, random_write
from tests.promises.sabotage import break_sql
from tests.promises.verdict import Broken, caught
from tests.support.marks import seeds
from tests.support.writer import Writer, ok

ROUTES = {
    "remember": ("POST", "/v1/remember"),
    "patch": ("PATCH", "/v1/memories/{}"),
    "forget": ("POST", "/v1/memories/{}/forget"),
    "forget_all": ("POST", "/v1/memories/forget"),
    "restore": ("POST", "/v1/memories/{}/restore"),
}
STATUSES = ("active", "expired", "superseded", "deleted")


def audit_id(reply):
    return reply.headers["x-xmemo-audit-id"]


def name_of(person):
    return person and (person["key_id"], person.get("via"))


def as_modelled(row):
    known = {name: row[name] for name in Memory.__dataclass_fields__ if name in row}
    known |= {name: name_of(row[name]) for name in ("written_by", "deleted_by")}
    known["expires_at"] = row["expires_at"] and row["expires_at"][:19] + "Z"
    return known | {"redacted": row["redacted_at"] is not None, "earlier": ()}


class Life:
    """One owner's memories, beside the model of them."""

    def __init__(self, agent, seed):
        self.rng, self.model, self.story = random.Random(seed), Model(), []
        self.deleted_at, self.ids = {}, []
        self._begin_as(agent)

    def _begin_as(self, agent):
        self.agent, other = agent, agent.with_only(*scopes.ALL)
        asked = {"user_id": "ana", "scopes": [s for s in scopes.ALL if s.startswith("memory:")]}
        token = ok(agent.post("/v1/user-tokens", asked), 201)["token"]
        self.writers = {Who(each.key_id): each for each in (agent, other)}
        self.writers[Who(agent.key_id, "ana")] = replace(agent, key=token)
        self.feed, self.cursor, self.last_entry = {}, {}, None
        self._new_entries()

    def step(self, at_once=1):
        erased = [each for each in self.ids if each not in self.model.memories]
        ids = list(self.model.memories)[-6 if at_once == 1 else -3 :] + erased[-1:]
        ids += self.rng.sample(self.ids, min(1, len(self.ids)))
        writes = [random_write(self.rng, self.model, [*self.writers], ids) for _ in range(at_once)]
        with ThreadPoolExecutor(at_once) as threads:
            done = list(zip(writes, threads.map(self._send, writes), strict=True))
        self.story += [f"{write} -> {reply.status_code} {reply.text[:44]}" for write, reply in done]
        rows, entries = self._rows(), self._new_entries()

        # The trail orders the writes that changed something. The others may fall anywhere.
        trail, objections = list(dict.fromkeys(e["id"] for e in reversed(entries))), []
        for order in permutations(done):
            if [audit_id(reply) for _, reply in order if audit_id(reply) in trail] != trail:
                continue
            model, objection = self._explained(order, rows, entries)
            if not objection:
                break
            objections.append(objection)
        else:
            self._fail(f"no order of the last writes fits {objections[:3] or entries}")
        restored = {each for e in entries if e["action"] == "memory.restore" for each in e["ids"]}
        self.deleted_at = {k: at for k, at in self.deleted_at.items() if k not in restored}
        self.model = model
        self.ids += [each for each in model.memories if each not in self.ids]
        self._check_reads(rows)

    def move(self):
        """Export everything, and go on as another owner who has imported it."""
        old, lines = self._rows(), self.agent.exported()
        self._begin_as(Writer.new(self.agent.service))
        self.story.append("moved")
        self._expect("errors", self.agent.import_rows(lines).get("errors"), None)
        actions = [entry["action"] for entry in self._new_entries()]
        self._expect("the import's entries", actions, ["import"] if lines else [])
        rows = self._rows()
        by_birth = {row["created_at"]: row["id"] for row in rows.values()}
        new = {each: by_birth.get(row["created_at"]) for each, row in old.items()}
        moved = [
            replace(memory, id=new[memory.id], superseded_by=new.get(memory.superseded_by))
            for memory in self.model.memories.values()
        ]
        self.model = Model({memory.id: memory for memory in moved})
        self.ids = list(self.model.memories)
        self.deleted_at = {new[each]: at for each, at in self.deleted_at.items() if each in new}
        self._expect("what was imported", self._differences(self.model, rows), {})
        self._check_reads(rows)

    def _send(self, write):
        method, path = ROUTES[write.kind]
        return self.writers[write.who].request(method, path.format(write.id), write.body)

    def _explained(self, order, rows, entries):
        """The model after these writes, and why it cannot be what happened, if it cannot."""
        model = self.model
        for write, reply in order:
            body = reply.json()
            model, statuses, fields = model.after(write, body.get("id", "refused"))
            if reply.status_code not in statuses or fields != {k: body.get(k) for k in fields}:
                return model, f"{write} should give {statuses} {fields}, not {body}"
            own = [each for each in entries if each["id"] == audit_id(reply)]
            audited = [(e["action"], sorted(e["ids"]), name_of(e["who"])) for e in own]
            did = [(action, sorted(ids), write.who.name) for action, ids in model.did.items()]
            if sorted(audited) != sorted(did):
                return model, f"{write} should be audited as {did}, not {audited}"
        return model, self._differences(model, rows)

    def _differences(self, model, rows):
        if rows.keys() != model.memories.keys():
            return {"missing or extra": rows.keys() ^ model.memories.keys()}
        return {
            (memory.id, name): f"{found[name]}, not {value}"
            for memory in model.memories.values()
            for found in [as_modelled(rows[memory.id]) | {"status": rows[memory.id]["listed"]}]
            for name, value in (asdict(memory) | {"status": memory.status, "earlier": ()}).items()
            if found[name] != value
        }

    def _check_reads(self, rows):
        memories = self.model.memories.values()
        for memory in memories:
            at = rows[memory.id]["deleted_at"]
            first = self.deleted_at.setdefault(memory.id, at) if at else None
            self._expect("deleted_at", (bool(at), at), (bool(memory.deleted_by), first))
            self._check_by_id(memory, rows[memory.id])
        word, only = self.rng.choice(WORDS), self.rng.choice([{}, {"user_id": "ana"}])
        self._expect(
            f"recall of {word}",
            sorted(each["id"] for each in self.agent.results(word, limit=500, **only)),
            sorted(
                m.id
                for m in memories
                if (m.status, m.content) == ("active", word)
                if m.user_id == only.get("user_id", m.user_id)
            ),
        )
        live = {m.id: (m.bucket, len(m.content), m.status) for m in memories if m.is_live}
        self._expect("the feed", self._followed_feed(), live)

    def _check_by_id(self, memory, row):
        reply = self.agent.get(f"/v1/memories/{memory.id}")
        self._expect("reading by id", reply.status_code, 404 if memory.deleted_by else 200)
        if memory.deleted_by:
            return
        self._expect("the memory", reply.json() | {"listed": row["listed"]}, row)
        history = {}
        for each in self.agent.history(memory.id, limit=500):
            wording = each["content"], each["metadata"], name_of(each["written_by"])
            history.setdefault(each["id"], []).append(wording)
        self._expect(f"the history of {memory.id}", history, self.model.history(memory))
        self._expect("the head of a history", next(iter(history)), memory.id)

    def _rows(self):
        rows = [
            row | {"listed": status}
            for status in STATUSES
            for row in self.agent.listed(status=status, limit=500)
        ]
        everything = sorted(row["id"] for row in self.agent.listed(status="all", limit=500))
        self._expect("the lists by status", sorted(row["id"] for row in rows), everything)
        return {row["id"]: row for row in rows}

    def _new_entries(self):
        entries = ok(self.agent.get("/v1/audit", limit=30))["entries"]
        known = entries.index(self.last_entry) if self.last_entry else len(entries)
        self.last_entry = entries[0]
        return entries[:known]

    def _followed_feed(self):
        page = self.agent.feed(limit=500, **self.cursor)
        for each in page["memories"]:
            self.feed[each["memory_id"]] = each["namespace_id"], each["size"], each["status"]
        for each in page["deleted"]:
            self.feed.pop(each["memory_id"], None)
        self.cursor = {"updated_after": page["next_cursor"]} if page["next_cursor"] else {}
        return self.feed

    def _expect(self, what, found, expected):
        if found != expected:
            self._fail(f"{what}: {found}, not {expected}")

    def _fail(self, why):
        raise Broken("\n".join([f"Life: {why}, after", *self.story]))


def live(agent, seed, steps=60, at_once=1):
    life = Life(agent, seed)
    for step in range(steps):
        life.step(at_once)
        if step == steps * 2 // 3:
            life.move()


def live_often(service, **options):
    for seed in range(20):
        live(Writer.new(service), seed, **options)


@pytest.mark.parametrize("seed", seeds(1, 40))
def test_any_sequence_of_writes_does_what_the_model_does(agent, seed):
    live(agent, seed)


@pytest.mark.parametrize("seed", seeds(1, 15))
def test_simultaneous_writes_do_what_some_serial_order_does(agent, seed):
    live(agent, seed, steps=25, at_once=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routine", "old", "new"),
    [
        ("restored", "m.superseded_by IS NULL OR NOT routines.is_deleted(m)", "true"),
        ("edited", "columns->>'content' <> m.content", "true"),
        ("forgetting_steps", "WHEN 'delete' THEN wanted", "WHEN how.move THEN wanted"),
        ("remember", "old.metadata || coalesce", "coalesce"),
        ("remember", "WHERE outcome = 'updated'", ""),
    ],
    ids=["restore", "authorship", "chain", "dedupe", "audit"],
)
def test_the_model_catches_a_broken_rule(agent, service, routine, old, new):
    break_sql(service, routine, old, new)

    with caught("Life"):
        live_often(service)


@pytest.mark.slow
def test_the_model_catches_writes_that_do_not_take_turns(service):
    service.configure(MEMORY_OS_RATE_LIMIT_ENABLED="false")
    break_sql(service, "change_memory", "routines.begin_write(address, w)", "NULL::text")
    break_sql(
        service,
        "change_memory",
        "new := routines.revise",
        "PERFORM pg_sleep(0.02); new := routines.revise",
    )

    with caught("Life"):
        live_often(service, steps=25, at_once=4)


def test_redacting_again_leaves_the_writer_of_the_same_text(agent):
    memory = agent.remember("tea")
    agent.forget(memory, mode="redact")
    writer = ok(agent.patch(memory, importance=0.5))["written_by"]

    agent.with_only(*scopes.ALL).forget(memory, mode="redact")
    assert agent.memory(memory)["written_by"] == writer


def test_a_patch_that_only_changes_the_status_is_not_audited_as_an_edit(agent):
    agent.patch(agent.remember("tea"), content="tea", status="deleted")

    actions = [entry["action"] for entry in ok(agent.get("/v1/audit"))["entries"]]
    assert actions == ["memory.delete", "memory.create", "key.create"]


@pytest.mark.parametrize("other", [{"user_id": "ben"}, {"bucket": "work"}])
def test_only_an_exact_copy_counts_as_a_retry_of_superseding(agent, other):
    old = agent.remember("tea", user_id="ana")
    new = agent.memory(agent.remember("coffee", supersedes=old))

    reply = agent.try_remember("coffee", supersedes=old, dedupe=True, metadata={"a": 1}, **other)
    assert (reply.status_code, agent.memory(new["id"])) == (409, new)


def test_a_retry_of_superseding_succeeds_after_the_old_memory_is_deleted(agent):
    old = agent.remember("tea")
    new = agent.remember("coffee", supersedes=old)
    agent.forget(old)

    assert ok(agent.try_remember("coffee", supersedes=old, dedupe=True))["id"] == new
    assert agent.try_remember("milk", supersedes=old, dedupe=True).status_code == 404


def test_a_memory_may_move_to_where_it_supersedes_the_holder_of_its_key(agent):
    old = agent.remember("tea", semantic_key="drink", bucket="work")
    new = agent.remember("coffee", semantic_key="drink")

    ok(agent.patch(new, bucket="work", supersedes=old))
    assert agent.recall("*", bucket="work") == ["coffee"]
