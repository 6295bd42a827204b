"""An agent whose calls are expected to succeed."""

import json
import uuid
from collections import Counter
from urllib.parse import urlencode

import msgspec

from memory_api.auth import scopes
from memory_api.auth.audit import by_the_operator
from memory_api.db.commands import Writing
from memory_api.memories.commands import Columns, StoreMemory
from memory_api.search import indexing
from tests.support.service import Agent


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def problems(response):
    """Where a 422 says that the request is wrong."""
    return [tuple(problem["loc"]) for problem in ok(response, 422)["detail"]]


class Writer(Agent):
    @classmethod
    def new(cls, service, *granted, **options):
        return cls(**vars(service.new_key(*(granted or scopes.ALL), **options)))

    def with_only(self, *granted):
        return self.new(self.service, *granted, owner=self.owner)

    def try_remember(self, content, path="notes", headers=None, **fields):
        body = {"content": content, "path": path, **fields}
        return self.request("POST", "/v1/remember", body, headers)

    def remember(self, content, path="notes", **fields):
        return ok(self.try_remember(content, path, **fields), 201)["id"]

    def results(self, query, **params):
        return ok(self.get(f"/v1/recall?{urlencode(dict(params, query=query))}"))["results"]

    def recall(self, query, **params):
        return [memory["content"] for memory in self.results(query, **params)]

    def memory(self, memory_id):
        return ok(self.get(f"/v1/memories/{memory_id}"))

    def patch(self, memory_id, **fields):
        return self.request("PATCH", f"/v1/memories/{memory_id}", fields)

    def forget(self, memory_id, **fields):
        return self.post(f"/v1/memories/{memory_id}/forget", fields)

    def restore(self, memory_id, **fields):
        return self.post(f"/v1/memories/{memory_id}/restore", fields)

    def context(self, query, **fields):
        return ok(self.post("/v1/recall/context", {"query": query, **fields}))

    def feed(self, **params):
        return ok(self.get(f"/v1/owners/{self.owner}/memories", **params))

    def history(self, memory_id, **params):
        return ok(self.get(f"/v1/memories/{memory_id}/history", **params))["versions"]

    def listed(self, **params):
        return ok(self.get("/v1/memories", **params))["memories"]

    def forget_all(self, **fields):
        return self.post("/v1/memories/forget", fields)

    def new_base(self, name="Handbook", **fields):
        return ok(self.post("/v1/knowledge-bases", {"name": name, **fields}), 201)[
            "knowledge_base_id"
        ]

    def new_item(self, base, content, title="A title", **fields):
        body = {"title": title, "content": content, **fields}
        return ok(self.post(f"/v1/knowledge-bases/{base}/items", body), 201)

    def found_items(self, query):
        return [
            hit["content"]
            for hit in ok(self.post("/v1/knowledge/search", {"query": query}))["items"]
        ]

    def try_import(self, rows, **fields):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        return self.post("/v1/memories/import", {"jsonl": "\n".join(lines), **fields})

    def import_rows(self, rows, **fields):
        """The counts and errors of all of its pages."""
        total, cursor = Counter(), 0
        errors = []
        while cursor is not None:
            page = ok(self.try_import(rows, cursor=cursor, **fields))
            cursor = page.pop("next_cursor")
            errors += [(bad["line"], bad["message"]) for bad in page.pop("errors")]
            total.update(page)
        return dict(+total) | ({"errors": errors} if errors else {})

    def exported(self, **fields):
        text, cursor = "", 0
        while cursor is not None:
            body = {"include_history": True, "include_knowledge": True, "cursor": cursor} | fields
            page = ok(self.post("/v1/memories/export", body))
            text, cursor = text + page["jsonl"], page["next_cursor"]
        return text.split("\n")[:-1]


def assert_index_exact(service):
    """The index and the totals are what the rows that are stored add up to."""
    wrong = service.db.execute("""
        WITH items AS (
            SELECT i.*, c.id AS corpus FROM memory_api.knowledge_items i
            JOIN memory_api.knowledge_bases b ON b.id = i.base
            JOIN memory_api.corpora c ON (c.owner, c.kind) = (b.owner, 'knowledge')
        ), texts AS (
            SELECT corpus, number, terms, length, routines.memory_cost(m) AS cost
            FROM memory_api.memories m
            UNION ALL
            SELECT corpus, p.number, terms, length, 100 * routines.term_count(terms)
            FROM memory_api.passages p JOIN items ON items.id = p.item
        ), costs AS (
            SELECT corpus, cost FROM texts
            UNION ALL SELECT corpus, octet_length(fields::text) FROM memory_api.memory_versions
            UNION ALL SELECT corpus, 1000 + 2 * octet_length(content)
                + routines.vectors_cost(content)
                + routines.labels_cost(concat(title, user_id, source, agent_id, agent_instance_id))
            FROM items
            UNION ALL SELECT c.id, routines.base_cost(b) FROM memory_api.knowledge_bases b
            JOIN memory_api.corpora c ON (c.owner, c.kind) = (b.owner, 'knowledge')
        ), expected AS (
            SELECT corpus, number, string_to_table(terms, ' ') FROM texts
        ), held AS (
            SELECT corpus, document, term FROM memory_api.postings
        )
        (TABLE expected EXCEPT ALL TABLE held) UNION ALL (TABLE held EXCEPT ALL TABLE expected)
        UNION ALL
        SELECT corpus, document, 'vector' FROM memory_api.vectors
        WHERE (corpus, document) NOT IN (SELECT corpus, number FROM texts)
        UNION ALL
        SELECT id, documents, 'totals' FROM memory_api.corpora c
        WHERE (documents, total_length) <> (
                  SELECT count(*), coalesce(sum(length), 0) FROM texts WHERE corpus = c.id)
           OR bytes <> (SELECT coalesce(sum(cost), 0) FROM costs WHERE corpus = c.id)
           OR bytes <> routines.recounted_bytes(c)
    """).fetchall()
    assert wrong == []


def store_at_once(connection, owner, memories):
    """Through the routine that /v1/remember calls, in one transaction."""
    writing = Writing(str(uuid.uuid4()), by_the_operator().actor, None, False, None, None, None)
    commands = [
        StoreMemory(Columns(**each), indexing.memory(each["content"]), False, 0, None, None)
        for each in memories
    ]
    connection.execute(
        "SELECT count(routines.remember(%s, w, command))"
        " FROM jsonb_populate_record(NULL::routines.writing, %s) w,"
        " jsonb_populate_recordset(NULL::routines.store_memory, %s) command",
        (owner, *(msgspec.json.encode(each).decode() for each in (writing, commands))),
    )
