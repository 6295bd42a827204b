"""Remember, get and recall by words, in turns with the plainest way of doing the same.

Ours is the whole handler: key, budget, validation, database, reply and log line. The others are
only statements, on an open connection, unprepared as ours must be behind RDS Proxy.
"""

import argparse
import random
import re
from functools import partial
from itertools import accumulate, cycle

import redis

from benchmarks.calling_agent import Agent, conversations, handle
from benchmarks.harness import medians, print_table, stack
from tests.support.writer import store_at_once

PLAIN_TABLE = """
    CREATE TABLE plain (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(), owner text NOT NULL, content text NOT NULL,
        words tsvector GENERATED ALWAYS AS (to_tsvector('english', content)) STORED);
    CREATE INDEX ON plain USING gin (words)
"""
_SEARCH = """
    SELECT id, content FROM plain, CAST({} AS tsquery) AS query
    WHERE owner = %s AND words @@ query ORDER BY ts_rank(words, query) DESC LIMIT 10
"""
ALL_WORDS = _SEARCH.format("plainto_tsquery('english', %s)")
ANY_WORD = _SEARCH.format("replace(plainto_tsquery('english', %s)::text, '&', '|')")

_BARE_TABLE = """
    CREATE TABLE bare (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), owner text, content text)
"""
_BARE_INSERT = "INSERT INTO bare (owner, content) VALUES (%s, %s) RETURNING id"
_BARE_SELECT = "SELECT * FROM bare WHERE id = %s AND owner = %s"


ROUNDS = 1000
QUESTIONS = 200


class MadeUpText:
    """Words that follow Zipf's law. The commonest is in a fifth of memories, as in LoCoMo."""

    name = "made-up text"

    def __init__(self, chance):
        self._chance = chance
        syllables = [first + second for first in "bdfgklmnprtvz" for second in "aiou"]
        self._words = ["".join(chance.choices(syllables, k=4)) for _ in range(50_000)]
        self._weights = list(accumulate(1 / (10 + rank) for rank in range(len(self._words))))
        self.questions = {
            "Recall": lambda: " ".join(self._some_words(3, 8)),
            "Recall, rare words only": lambda: " ".join(chance.sample(self._words[100:2000], 5)),
        }

    def memory(self):
        return " ".join(self._some_words(5, 30))

    def _some_words(self, fewest, most):
        count = self._chance.randint(fewest, most)
        return self._chance.choices(self._words, cum_weights=self._weights, k=count)


class Conversations:
    """LoCoMo's sentences, shuffled into as many new turns as are needed, and its questions."""

    name = "LoCoMo's sentences"

    def __init__(self, chance, data):
        self._chance = chance
        turns = [turn["text"].partition(": ") for each in data for turn in each["turns"]]
        self._speakers = [speaker for speaker, _, _ in turns]
        self._sentences = [s for _, _, text in turns for s in re.split(r"(?<=[.!?]) ", text)]
        questions = [asked["question"] for each in data for asked in each["questions"]]
        self.questions = {"Recall": partial(chance.choice, questions)}

    def memory(self):
        said = self._chance.choices(self._sentences, k=self._chance.randint(1, 5))
        return f"{self._chance.choice(self._speakers)}: {' '.join(said)}"


def labels(number):
    """As an app with 1,000 users and three agents might give them."""
    return {
        "user_id": f"user {number % 1000}",
        "session_id": f"session {number // 20}",
        "agent_id": f"agent {number % 3}",
        "source": "chat" if number % 50 else "import",
        "semantic_key": f"fact {number // 1000}" if number % 10 == 0 else None,
        "metadata": {"topic": number % 200, "reviewed": number % 2 == 0},
    }


FILTERS = [
    {},
    {"user_id": "user 7"},
    {"session_id": "session 7"},
    {"agent_id": "agent 1"},
    {"source": "import"},
    {"semantic_key": "fact 7"},
    {"metadata": '{"topic": 7}'},
    {"metadata": '{"reviewed": true}'},
    {"user_id": "no one"},
]


def filtered(agent, source):
    """Yields a row for each filter."""

    def calls(path, parameters):
        return lambda: partial(handle, agent.event("GET", path, limit=10, **parameters()))

    for only in FILTERS:
        recall = calls(
            "/v1/recall", lambda only=only: only | {"query": source.questions["Recall"]()}
        )
        times = medians([recall, calls("/v1/memories", only.copy)], 50)
        matching = agent.call("GET", "/v1/memories", **only)["total"]
        yield " ".join(f"`{name}`" for name in only) or "None", f"{matching:,}", *times


def load(connection, owner, texts):
    """Through the routine that /v1/remember calls, many to a transaction."""
    for start in range(0, len(texts), 200):
        memories = [
            {"content": text, "path": "chat", "bucket": "default"} | labels(number)
            for number, text in enumerate(texts[start : start + 200], start)
        ]
        store_at_once(connection, owner, memories)
    connection.execute(f"{PLAIN_TABLE}; {_BARE_TABLE}")
    for table in ("plain", "bare"):
        connection.execute(
            f"INSERT INTO {table} (owner, content) SELECT %s, unnest(%s::text[])", (owner, texts)
        )


def compare(db, cache, agent, source, chance):
    """Yields the table's rows."""

    def ours(events):
        queue = cycle(events)
        return lambda: partial(handle, next(queue))

    def theirs(statement, parameters, *, metered=True):
        def call(values):
            if metered:
                cache.incr("budget")
            db.execute(statement, values).fetchall()

        queue = cycle(parameters)
        return lambda: partial(call, next(queue))

    def row(name, our_time, other, their_time):
        ratio = our_time / their_time
        verdict = f"{ratio:.1f} times as long" if ratio > 1 else f"{1 / ratio:.1f} times as fast"
        return name, our_time, other, their_time, verdict

    # Twice the rounds, so that no input comes again after the warm-up.
    for name, question in source.questions.items():
        asked = [question() for _ in range(2 * QUESTIONS)]
        recall = ours([agent.event("GET", "/v1/recall", query=each, limit=10) for each in asked])
        search = theirs(ANY_WORD, [(each, agent.owner) for each in asked], metered=False)
        our_time, their_time = medians([recall, search], QUESTIONS)
        yield row(name, our_time, "Any word, by `ts_rank`", their_time)

    our_ids, their_ids = (
        chance.choices(db.execute(f"SELECT id FROM {table}").fetchall(), k=2 * ROUNDS)
        for table in ("memory_api.memories", "bare")
    )
    get = ours([agent.event("GET", f"/v1/memories/{each}") for (each,) in our_ids])
    select = theirs(_BARE_SELECT, [(each, agent.owner) for (each,) in their_ids])
    our_time, their_time = medians([get, select], ROUNDS)
    yield row("Get", our_time, "Bare select and a Redis call", their_time)

    texts = [source.memory() for _ in range(2 * ROUNDS)]
    bodies = [{"content": text, "path": "chat"} for text in texts]
    remember = ours([agent.event("POST", "/v1/remember", body) for body in bodies])
    insert = theirs(_BARE_INSERT, [(agent.owner, text) for text in texts])
    our_time, their_time = medians([remember, insert], ROUNDS)
    yield row("Remember", our_time, "Bare insert and a Redis call", their_time)


def main(memories=100_000):
    chance, data = random.Random(1), conversations()
    for source in (MadeUpText(chance), *([Conversations(chance, data)] if data else [])):
        with (
            stack(EMBEDDING_MODEL="none") as local,
            redis.Redis.from_url(local.env["REDIS_URL"]) as cache,
        ):
            agent = Agent()
            load(local.db, agent.owner, [source.memory() for _ in range(memories)])
            local.settle()
            print_table(
                f"An agent with {memories:,} memories of {source.name}",
                ["Operation", "Ours, ms", "Beside", "Its ms", "Ours is"],
                list(compare(local.db, cache, agent, source, chance)),
            )
            header = ["Filter", "Memories that match", "Recall, ms", "List with its total, ms"]
            print_table("The same, with a filter", header, list(filtered(agent, source)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    main(parser.parse_args().memories)
