"""Each feature through each interface, over HTTP, for one owner and for another ten times as large.

The texts are sentences of Python's own reference, drawn afresh for each run, so nothing can have
been tuned to them. A console's time includes the page that a form leads to.
"""

import json
import os
import random
import re
import statistics
import subprocess
import uuid
from functools import partial
from pydoc_data.topics import topics

import httpx
from websockets.sync.client import connect

from benchmarks import harness, mcp_calls
from memory_api.admin import run_to_end
from memory_api.auth import scopes
from memory_api.db.connection import database
from memory_api_cli.server.application import LambdaContext, handler_of
from memory_api_client import ApiKey, Client
from memory_api_client.langgraph import MemoryApiStore
from tests.support.command import PROGRAM

INTERFACES = ("REST", "MCP", "Client", "Command", "Console")
# Agents' memories. Each owner has five times as many Walrus memories, and a document for every 100.
SIZES = (500, 5000)
# A cell takes about this long, within these numbers of rounds.
CELL_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 0.5, 3, 15

_PROSE = " ".join(" ".join(topics.values()).split())
SENTENCES = sorted(set(re.findall(r"(?<=\. )[A-Z][^.]{30,160}\.", _PROSE)))


def text(sentences=1):
    return " ".join(random.sample(SENTENCES, sentences))


def question():
    return " ".join(text().split()[:7])


class Owner:
    """One owner's data, and a way to reach it through each interface."""

    def __init__(self, stack, size):
        self.size, self.folder, url = size, stack.folder, stack.description["url"]
        address = stack.new_user().owner
        wanted = {"scopes": list(scopes.ALL), "owner": address}
        self.key = run_to_end(database(), "create_key", wanted)["key"]
        self.feed = f"/v1/owners/{address}"
        self.client = Client(url, ApiKey(self.key))
        self.content, self.knowledge = self.client.content, self.client.knowledge
        self.store = MemoryApiStore(self.client)
        self.http = httpx.Client(base_url=url, follow_redirects=True, timeout=60, trust_env=False)
        # As for a user, Python may keep bytecode, which the first round writes.
        self.env = {
            "MEMORY_API_URL": url,
            "MEMORY_API_KEY": self.key,
            "PYTHONPYCACHEPREFIX": os.fspath(stack.folder / "bytecode"),
        }

        harness.add_rows(stack.db, [address], 5 * size)
        self.client.transfer.load(
            {"content": text(), "path": str(n), "user_id": f"user {n % 20}", "bucket": str(n % 8)}
            for n in range(size)
        )
        self.ids = [memory.id for memory in self.content.list()]
        self.deleted = [self.unedited() for _ in range(len(INTERFACES) * MOST_ROUNDS)]
        for memory_id in self.deleted:
            self.content.forget(memory_id)
        self.base = self.knowledge.create_base("Reference").knowledge_base_id
        for _ in range(size // 100):
            self.knowledge.add(self.base, question(), text(20))
        self.imported_users, self.cursor, self.copy = [], None, None
        stack.publish()

        self.http.get(self.rest("POST", "/console/links")["url"])
        [self.form_token, *_] = re.findall(r'name="form_token" value="(\w+)"', self.page(""))

    def rest(self, method, path, /, **values):
        given = {name: value for name, value in values.items() if value is not None}
        where = {"params" if method == "GET" else "json": given}
        reply = self.http.request(method, path, headers={"x-api-key": self.key}, **where)
        return reply.raise_for_status().json()

    def tool(self, name, **arguments):
        headers, body = mcp_calls.tool_request(self.key, name, **arguments)
        result = self.http.post("/mcp", headers=headers, json=body).json()["result"]
        assert not result.get("isError"), result

    def command(self, *words):
        done = subprocess.run([*PROGRAM, *words], env=self.env, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr

    def page(self, path, **params):
        reply = self.http.get(f"/console{path}", params=params).raise_for_status()
        assert not reply.history, "not signed in"
        return reply.text

    def form(self, path, files=None, /, **fields):
        fields["form_token"] = self.form_token
        return self.http.post(f"/console{path}", data=fields, files=files).raise_for_status().text

    def unedited(self):
        return self.ids.pop()

    def new_file(self):
        return self.folder / uuid.uuid4().hex

    def rows(self):
        """A tenth as many memories again, of a user whom `erase` can then name."""
        self.imported_users.append(user := uuid.uuid4().hex)
        rows = (
            {"content": text(2), "path": str(n), "user_id": user} for n in range(self.size // 10)
        )
        return [json.dumps(row) for row in rows]

    def rows_file(self):
        (path := self.new_file().with_suffix(".jsonl")).write_text("\n".join(self.rows()))
        return path

    def close(self):
        self.client.close()
        self.http.close()


def follow(owner, cursor=None):
    page = {"has_more": True, "next_cursor": cursor}
    while page["has_more"]:
        after = page["next_cursor"]
        page = owner.rest("GET", f"{owner.feed}/memories", limit=500, updated_after=after)
    owner.cursor = page["next_cursor"]


def messages():
    return [{"role": role, "content": text()} for role in ("user", "assistant") * 2]


def open_socket(owner):
    connect(owner.rest("GET", f"{owner.feed}/watch")["url"], proxy=None).close()


def new_copy(owner):
    owner.copy = owner.new_file()
    return owner.copy


def through_pages(owner, route, **values):
    cursor = 0
    while cursor is not None:
        cursor = owner.rest("POST", route, cursor=cursor, limit=5000, **values)["next_cursor"]


def erase(owner):
    wanted = {"mode": "hard_delete", "user_id": owner.imported_users.pop()}
    while owner.rest("POST", "/v1/memories/forget", **wanted)["has_more"]:
        pass


def upload(owner):
    page = owner.form("/transfer", {"file": ("rows.jsonl", "\n".join(owner.rows()))})
    assert f"Imported {owner.size // 10:,}" in page, page


# Reads come first, and each write before what undoes it.
FEATURES = {
    "Recall": {
        "REST": lambda o: o.rest("GET", "/v1/recall", query=question()),
        "MCP": lambda o: o.tool("recall", query=question()),
        "Client": lambda o: o.content.recall(question()),
        "Console": lambda o: o.page("/memories", q=question()),
    },
    "Context for one user": {
        "REST": lambda o: o.rest("POST", "/v1/recall/context", query=question(), user_id="user 7"),
        "MCP": lambda o: o.tool("recall_context", query=question(), user_id="user 7"),
        "Client": lambda o: o.content.context(question(), user_id="user 7"),
    },
    "Search knowledge": {
        "REST": lambda o: o.rest("POST", "/v1/knowledge/search", query=question()),
        "MCP": lambda o: o.tool("search_knowledge", query=question()),
        "Client": lambda o: next(o.knowledge.search(question()), None),
        "Console": lambda o: o.page("/knowledge", q=question()),
    },
    "Read one memory": {
        "REST": lambda o: o.rest("GET", f"/v1/memories/{random.choice(o.ids)}"),
        "MCP": lambda o: o.tool("read_memory", memory_id=random.choice(o.ids)),
        "Client": lambda o: o.content.get(random.choice(o.ids)),
        "Command": lambda o: o.command("get", f"/v1/memories/{random.choice(o.ids)}"),
        "Console": lambda o: o.page("/memory", id=random.choice(o.ids)),
    },
    "Its history": {
        "REST": lambda o: o.rest("GET", f"/v1/memories/{random.choice(o.ids)}/history"),
        "MCP": lambda o: o.tool("memory_history", memory_id=random.choice(o.ids)),
        "Client": lambda o: list(o.content.history(random.choice(o.ids))),
    },
    "List a user's newest": {
        "REST": lambda o: o.rest("GET", "/v1/memories", user_id="user 7", limit=25),
        "MCP": lambda o: o.tool("search_memory", query="*", user_id="user 7", limit=25),
        "Client": lambda o: o.content.search("*", user_id="user 7", limit=25),
        "Console": lambda o: o.page("/memories", user="user 7"),
    },
    "Browse": {
        "REST": lambda o: o.rest("GET", f"{o.feed}/browse", order="expiring", limit=25),
        "Client": lambda o: list(o.client.browse("expiring", limit=25)),
        "Console": lambda o: o.page("/memories", show="expiring"),
    },
    "Summary": {
        "REST": lambda o: o.rest("GET", f"{o.feed}/summary"),
        "Client": lambda o: o.client.summary(),
        "Command": lambda o: o.command("summary"),
        "Console": lambda o: o.page(""),
    },
    "Count by user †": {
        "REST": lambda o: o.rest("GET", "/v1/memories/stats", group_by="user_id"),
        "MCP": lambda o: o.tool("memory_overview", group_by="user_id"),
        "Client": lambda o: o.content.stats("user_id"),
    },
    "List keys": {
        "REST": lambda o: o.rest("GET", "/v1/keys"),
        "Client": lambda o: o.client.account.keys(),
        "Command": lambda o: o.command("my-keys", "list"),
        "Console": lambda o: o.page("/keys"),
    },
    "List assistants": {
        "REST": lambda o: o.rest("GET", "/v1/connections"),
        "Client": lambda o: o.client.account.connections(),
        "Command": lambda o: o.command("connections", "list"),
        "Console": lambda o: o.page("/assistants"),
    },
    "List teams": {
        "REST": lambda o: o.rest("GET", "/v1/teams"),
        "Console": lambda o: o.page("/teams"),
    },
    "List webhooks": {
        "REST": lambda o: o.rest("GET", "/v1/webhooks"),
        "Client": lambda o: o.client.account.webhooks(),
        "Console": lambda o: o.page("/webhooks"),
    },
    "Read the audit trail": {
        "REST": lambda o: o.rest("GET", "/v1/audit"),
        "Client": lambda o: next(o.client.account.audit()),
        "Console": lambda o: o.page("/activity"),
    },
    "Make a user token": {
        "REST": lambda o: o.rest("POST", "/v1/user-tokens", user_id="user 7"),
        "Client": lambda o: o.client.account.create_user_token("user 7"),
    },
    "Open a socket": {"REST": open_socket},
    "Copy the feed †": {
        "REST": follow,
        "Client": lambda o: o.client.sync(new_copy(o)),
        "Command": lambda o: o.command("sync", new_copy(o)),
    },
    "Poll the feed": {
        "REST": lambda o: follow(o, o.cursor),
        "Client": lambda o: o.client.sync(o.copy),
        "Command": lambda o: o.command("sync", o.copy),
    },
    "Export the texts †": {
        "REST": lambda o: through_pages(
            o, "/v1/memories/export", include_history=True, include_knowledge=True
        ),
        "Client": lambda o: list(o.client.transfer.dump()),
        "Command": lambda o: o.command("export", "--content"),
        "Console": lambda o: o.page("/export"),
    },
    "Remember": {
        "REST": lambda o: o.rest("POST", "/v1/remember", content=text(2), path="notes"),
        "MCP": lambda o: o.tool("remember", content=text(2), path="notes"),
        "Client": lambda o: o.content.remember(text(2), "notes"),
    },
    "Add four messages": {
        "REST": lambda o: o.rest("POST", "/v1/messages", messages=messages(), user_id="user 7"),
        "Client": lambda o: o.content.add_messages(messages(), user_id="user 7"),
    },
    "mem0's search": {
        "REST": lambda o: o.rest(
            "POST", "/mem0/v3/memories/search/", query=question(), filters={"user_id": "user 7"}
        ),
    },
    "LangGraph's put": {"Client": lambda o: o.store.put(("a",), question(), {"text": text()})},
    "LangGraph's search": {"Client": lambda o: o.store.search(("a",), query=question())},
    "Edit": {
        "REST": lambda o: o.rest("PATCH", f"/v1/memories/{o.unedited()}", content=text()),
        "MCP": lambda o: o.tool("update_memory", memory_id=o.unedited(), content=text()),
        "Client": lambda o: o.content.update(o.unedited(), content=text()),
        "Console": lambda o: o.form(
            f"/memory/edit?id={o.unedited()}", content=text(), path="a", bucket="b", version=1
        ),
    },
    "Forget": {
        "REST": lambda o: o.rest("POST", f"/v1/memories/{o.unedited()}/forget"),
        "MCP": lambda o: o.tool("forget", memory_id=o.unedited()),
        "Client": lambda o: o.content.forget(o.unedited()),
        "Console": lambda o: o.form(f"/memory/delete?id={o.unedited()}"),
    },
    "Restore": {
        "REST": lambda o: o.rest("POST", f"/v1/memories/{o.deleted.pop()}/restore"),
        "MCP": lambda o: o.tool("restore_memory", memory_id=o.deleted.pop()),
        "Client": lambda o: o.content.restore(o.deleted.pop()),
        "Console": lambda o: o.form(f"/memory/restore?id={o.deleted.pop()}"),
    },
    "Add a document": {
        "REST": lambda o: o.rest(
            "POST", f"/v1/knowledge-bases/{o.base}/items", title="A", content=text(5)
        ),
        "Client": lambda o: o.knowledge.add(o.base, "A", text(5)),
        "Console": lambda o: o.form(
            f"/knowledge/base/add?id={o.base}", title="A", content=text(5), status="published"
        ),
    },
    "Record an event": {
        "REST": lambda o: o.rest("POST", "/v1/timeline/events", content=text()),
        "MCP": lambda o: o.tool("record_event", content=text()),
    },
    "Read the timeline": {
        "REST": lambda o: o.rest("GET", "/v1/timeline/events"),
        "MCP": lambda o: o.tool("get_timeline"),
    },
    "Add a reminder": {
        "REST": lambda o: o.rest("POST", "/v1/reminders", content=text()),
        "MCP": lambda o: o.tool("create_memory_todo", content=text()),
    },
    "List reminders": {
        "REST": lambda o: o.rest("GET", "/v1/reminders"),
        "MCP": lambda o: o.tool("list_memory_todos"),
    },
    "Save a restart point": {
        "REST": lambda o: o.rest("POST", "/v1/restart/snapshot", content=text()),
        "MCP": lambda o: o.tool("create_restart_snapshot", content=text()),
    },
    "Restart from it": {
        "REST": lambda o: o.rest("POST", "/v1/restart/restore"),
        "MCP": lambda o: o.tool("restore_restart_snapshot"),
    },
    "Import a tenth more †": {
        "REST": lambda o: through_pages(o, "/v1/memories/import", jsonl="\n".join(o.rows())),
        "Client": lambda o: o.client.transfer.load(o.rows()),
        "Command": lambda o: o.command("import", o.rows_file()),
        "Console": upload,
    },
    "Erase that tenth †": {
        "REST": erase,
        "Client": lambda o: o.content.forget_matching(
            "hard_delete", user_id=o.imported_users.pop()
        ),
        "Command": lambda o: o.command("erase", "--user", o.imported_users.pop(), "--yes"),
    },
}


def cell(work, owners, most_rounds):
    """The owners take turns, after one to warm up, so that the machine's noise falls on both."""

    def one_round():
        return [1000 * harness.seconds(partial(work, owner)) for owner in owners]

    fit = int(1000 * CELL_SECONDS / sum(one_round()))
    rounds = [one_round() for _ in range(min(max(fit, FEWEST_ROUNDS), most_rounds))]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return " → ".join(f"{ms:,.{int(ms < 10)}f}" for ms in medians)


def row(feature, ways, owners):
    # More rounds of a bulk job would change the owners' sizes, or run out of users to erase.
    rounds = FEWEST_ROUNDS if "†" in feature else MOST_ROUNDS
    return feature, *(cell(ways[way], owners, rounds) if way in ways else "" for way in INTERFACES)


def main():
    with harness.stack() as stack:
        owners = [Owner(stack, size) for size in SIZES]
        while stack.db.execute("SELECT FROM memory_api.unindexed LIMIT 1").fetchall():
            handler_of("indexer")({}, LambdaContext("indexer", 120))
        stack.settle()
        rows = [row(feature, ways, owners) for feature, ways in FEATURES.items()]
        for owner in owners:
            owner.close()
    small, large = (f"{6 * size:,}" for size in SIZES)
    title = f"Each interface: median ms with {small} → {large} memories († the job grows too)"
    harness.print_table(title, ("Feature", *INTERFACES), rows)


if __name__ == "__main__":
    main()
