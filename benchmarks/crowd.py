"""What an owner's other 1,000,000 memories cost one of its users, and the owner's own lists."""

import sys
from functools import partial
from itertools import count, cycle

from benchmarks import everyday
from benchmarks.calling_agent import Agent, handle
from benchmarks.harness import medians, print_table, stack
from memory_api.db.connection import database
from memory_api.feed import outbox

SIZE = 1_000_000
# Copies of the owner's first memories, with their index entries and vectors. A tenth have no
# user, and one in a thousand is deleted.
_COPY = """
    WITH first AS (
        SELECT m.*, row_number() OVER () - 1 AS place FROM memory_api.memories m
        WHERE owner = %(owner)s AND path = 'first'
    ), planned AS MATERIALIZED (
        SELECT nextval('memory_api.memories_number_seq') AS new, n, first.*
        FROM generate_series(%(start)s::integer, %(end)s) n JOIN first ON place = n %% %(kinds)s
    ), copied AS (
        INSERT INTO memory_api.memories (
            number, id, owner, corpus, version, created_at, updated_at, deleted_at, path, bucket,
            user_id, memory_type, metadata, content, length, terms) OVERRIDING SYSTEM VALUE
        SELECT new, gen_random_uuid(), owner, corpus, 1, clock_timestamp(), now(),
               CASE WHEN n %% 1000 = 1 THEN now() END, 'copies', 'bucket ' || n %% 5,
               CASE WHEN n %% 10 > 0 THEN 'user ' || n / 30 END, memory_type, metadata, content,
               length, terms
        FROM planned
    ), words AS (
        INSERT INTO memory_api.postings
        SELECT new, corpus, 1, length, string_to_table(terms, ' ') FROM planned
    ), meanings AS (
        INSERT INTO memory_api.vectors SELECT new, v.corpus, start, model, signs, vector
        FROM planned JOIN memory_api.vectors v ON (v.corpus, document) = (planned.corpus, number)
    )
    SELECT routines.add_to_totals(min(corpus), count(*), sum(length), 0, NULL) FROM planned
"""


def owner_with(local, texts, others):
    agent = Agent()
    for text in texts:
        agent.call("POST", "/v1/remember", {"content": text, "path": "first", "user_id": "first"})
    for start in range(0, others, 50_000):
        end = min(start + 50_000, others) - 1
        local.db.execute(
            _COPY, {"owner": agent.owner, "start": start, "end": end, "kinds": len(texts)}
        )
    for text in texts[:30]:
        agent.call("POST", "/v1/remember", {"content": text, "path": "notes", "user_id": "ana"})
    return agent


def main(size=SIZE):
    owners = everyday.read("tuning")["owners"]
    texts = [text for owner in owners for text in owner["memories"]]
    questions = [each["question"] for each in owners[0]["questions"]]
    numbers = count()
    ana, new = {"user_id": "ana"}, cycle(texts)

    def recall(agent, asked=cycle(questions)):  # noqa: B008
        return agent.event("GET", "/v1/recall", query=next(asked), **ana)

    def remember(agent):
        body = {"content": f"{next(new)} {next(numbers)}", "path": "notes"}
        return agent.event("POST", "/v1/remember", body)

    def listing(**only):
        return lambda agent: agent.event("GET", "/v1/memories", limit=20, **only)

    with stack() as local:
        alone, small, large = (
            Agent(),
            owner_with(local, texts, 1000),
            owner_with(local, texts, size),
        )
        for text in texts[:30]:
            alone.call("POST", "/v1/remember", {"content": text, "path": "notes"} | ana)
        outbox.publish_all(database(), float("inf"))
        local.settle()
        work = {
            "One user's recall": (alone, recall),
            "One user's export": (
                alone,
                lambda agent: agent.event("POST", "/v1/memories/export", ana),
            ),
            "A list's first page": (small, listing()),
            "The same, by bucket": (small, listing(bucket="bucket 3")),
            "The same, of deleted ones": (small, listing(status="deleted")),
            "`remember` with no user": (small, remember),
        }
        rows = []
        for name, (beside, event) in work.items():
            calls = [lambda a=agent, e=event: partial(handle, e(a)) for agent in (beside, large)]
            few, many = medians(calls, 100)
            rows.append(
                [
                    name,
                    "That user alone" if beside is alone else "1,000 memories",
                    few,
                    many,
                    many / few,
                ]
            )
    header = ["Work", "Beside", "Its ms", f"Among {size:,}, ms", "Ratio"]
    print_table("In a crowd", header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
