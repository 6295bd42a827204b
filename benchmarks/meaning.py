"""A whole recall, beside its embedding alone, a recall by words, and an exact search."""

import argparse
import json
import random
from functools import partial
from itertools import cycle
from statistics import fmean
from unittest.mock import patch

import numpy as np

from benchmarks.agents import Conversations
from benchmarks.calling_agent import Agent, conversations, handle
from benchmarks.harness import medians, print_table, seconds, stack
from memory_api.db.connection import database
from memory_api.search import background, meaning, models

SIZES = (1000, 10_000)
QUESTIONS = 200


def fill(agent, texts, users=lambda n: f"user {n % 1000}"):
    """Returns how many the background indexer embeds in a second."""
    for start in range(0, len(texts), 1000):
        rows = enumerate(texts[start : start + 1000], start)
        lines = (json.dumps({"content": text, "user_id": users(n)}) for n, text in rows)
        body, cursor = {"jsonl": "\n".join(lines), "limit": 1000}, 0
        while cursor is not None:
            page = agent.call("POST", "/v1/memories/import", body | {"cursor": cursor})
            cursor = page["next_cursor"]
    return len(texts) / seconds(lambda: background.index_waiting(database(), 1e6))


def share_of_exact(db, agent, questions):
    """Of the ten nearest of all stored vectors, how many a recall weighs. Ties count as equal."""
    rows = db.execute(
        "SELECT vector FROM memory_api.vectors JOIN memory_api.corpora ON id = corpus"
        " WHERE owner = %s",
        (agent.owner,),
    )
    stored = np.array([np.frombuffer(vector, np.int8) for (vector,) in rows], np.float32)
    stored /= np.linalg.norm(stored, axis=1, keepdims=True)
    shares, compared = [], meaning.Meaning.compared

    def watched(meant, pieces):
        likeness = compared(meant, pieces)
        tenth = np.partition(stored @ meant.vector, -10)[-10] - 1e-6
        shares.append(min(sum(each.cosine >= tenth for each in likeness.values()), 10) / 10)
        return likeness

    with patch.object(meaning.Meaning, "compared", watched):
        for question in questions:
            agent.call("GET", "/v1/recall", query=question, limit=10)
    return fmean(shares)


def measured(local, source, size):
    agent = Agent()
    rate = fill(agent, [source.memory() for _ in range(size)])
    local.settle()
    asked = [source.questions["Recall"]() for _ in range(2 * QUESTIONS)]

    def each_of(calls):
        return partial(next, cycle(list(calls)))

    def recalls(**options):
        events = (agent.event("GET", "/v1/recall", query=each, **options) for each in asked)
        return each_of(partial(handle, event) for event in events)

    bodies = ({"content": source.memory(), "path": "chat"} for _ in asked)
    both, embedding, words, filtered = medians(
        [
            recalls(),
            each_of(partial(models.model().embed, each) for each in asked),
            recalls(match="words"),
            recalls(user_id="user 7"),
        ],
        QUESTIONS,
    )
    share = share_of_exact(local.db, agent, asked[:QUESTIONS])
    writes = each_of(partial(handle, agent.event("POST", "/v1/remember", body)) for body in bodies)
    [remember] = medians([writes], 100)
    ratios = (both / embedding, both / words)
    return f"{size:,}", both, embedding, words, *ratios, f"{share:.1%}", filtered, remember, rate


def main(sizes=SIZES):
    if not (data := conversations()):
        print("Meaning: skipped, since REFERENCE_DATA names no folder with locomo.json")
        return
    source = Conversations(random.Random(3), data)
    with stack() as local:
        rows = [measured(local, source, size) for size in sizes]
    header = [
        "Memories", "Recall, ms", "Its embedding", "By words", "To the embedding", "To words",
        "Of the exact top ten", "With `user_id`, ms", "Remember, ms", "Embedded a second",
    ]  # fmt: skip
    print_table("Recall by words and meaning", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    main(parser.parse_args().sizes)
