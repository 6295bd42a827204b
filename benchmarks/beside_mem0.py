"""Our search and add through /mem0, beside mem0's open-source `Memory` with `infer=False`.

Both embed with the same model, in this process. mem0 stores in its default, a local Qdrant, unless
MEM0_DATABASE_URL names a PostgreSQL database that has pgvector.
"""

import argparse
import logging
import os
import random
import uuid
from functools import cache, partial
from itertools import cycle
from statistics import fmean
from unittest.mock import patch

import psycopg

from benchmarks import meaning, recall_quality
from benchmarks.agents import Conversations
from benchmarks.calling_agent import Agent, conversations, handle
from benchmarks.harness import medians, print_table, stack
from memory_api.search import models

SIZES = (1000, 100_000)
USER = {"user_id": "ana"}
URL = os.environ.get("MEM0_DATABASE_URL")


def new_memory(folder):
    os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=str(folder))
    logging.getLogger("mem0").setLevel(logging.ERROR)
    from mem0 import Memory

    name = f"bench_{uuid.uuid4().hex}"
    store = {"collection_name": name, "embedding_model_dims": len(models.model().embed("a"))}
    store |= {"connection_string": URL, "hnsw": True} if URL else {"path": str(folder / name)}
    # Neither is ever called.
    unused = {"api_key": "none", "openai_base_url": "http://127.0.0.1:1"}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector" if URL else "qdrant", "config": store},
            "llm": {"provider": "openai", "config": unused},
            "embedder": {"provider": "openai", "config": unused},
            "history_db_path": str(folder / f"{name}.db"),
        }
    )
    memory.embedding_model.embed = lambda text, *_, **__: models.model().embed(text).tolist()
    return memory


def fill_mem0(memory, texts):
    """Straight into its store, as `add` would leave it. The vector index is built afterwards."""
    memory.add(texts[0], **USER, infer=False)
    store, rest = memory.vector_store, texts[1:]
    if URL:
        with psycopg.connect(URL) as db:
            db.execute(f"DROP INDEX {store.collection_name}_hnsw_idx")
    for part in (rest[start : start + 1000] for start in range(0, len(rest), 1000)):
        store.insert(
            vectors=[memory.embedding_model.embed(text) for text in part],
            ids=[str(uuid.uuid4()) for _ in part],
            payloads=[USER | {"data": text, "text_lemmatized": text} for text in part],
        )
    if URL:
        with psycopg.connect(URL, autocommit=True) as db:
            db.execute("SET maintenance_work_mem = '1GB'")
            db.execute(
                f"CREATE INDEX ON {store.collection_name} USING hnsw (vector vector_cosine_ops)"
            )
            db.execute("VACUUM ANALYZE")


def speeds(local, source, size):
    agent, memory, model = Agent(), new_memory(local.folder), models.model()
    texts = [source.memory() for _ in range(size)]
    asked = [source.questions["Recall"]() for _ in range(125)]
    said = [source.memory() for _ in range(125)]
    remembered = patch.object(model, "embed", cache(model.embed))
    with remembered:
        meaning.fill(agent, texts, users=lambda _: USER["user_id"])
        fill_mem0(memory, texts)
        for text in asked + said:
            model.embed(text)
    local.settle()
    share = meaning.share_of_exact(local.db, agent, asked)

    def ours(route, body):
        return partial(handle, agent.event("POST", f"/mem0/v3/memories/{route}/", body))

    contenders = [
        [partial(memory.search, each, filters=USER, top_k=10) for each in asked],
        [ours("search", {"query": each, "filters": USER, "top_k": 10}) for each in asked],
        [partial(memory.add, each, **USER, infer=False) for each in said],
        [ours("add", {"messages": each, **USER}) for each in said],
    ]
    whole = medians([partial(next, cycle(calls)) for calls in contenders], 100)
    with remembered:
        bare = medians([partial(next, cycle(calls)) for calls in contenders], 100)
    for work, at, exact in (("Search", 0, f"{share:.1%}"), ("Add", 2, "")):
        both = [(times[at], times[at + 1], times[at] / times[at + 1]) for times in (whole, bare)]
        yield work, f"{size:,}", *both[0], *both[1], exact


def shares(local, conversation):
    agent, memory, theirs, ours = Agent(), new_memory(local.folder), {}, {}
    for turn in conversation["turns"]:
        theirs[memory.add(turn["text"], **USER, infer=False)["results"][0]["id"]] = turn["id"]
        added = agent.call("POST", "/mem0/v3/memories/add/", {"messages": turn["text"], **USER})
        ours[added["event_id"]] = turn["id"]

    def our_search(query, **options):
        return agent.call("POST", "/mem0/v3/memories/search/", {"query": query, **options})

    def top_ten(search, question):
        return [hit["id"] for hit in search(question, filters=USER, top_k=10)["results"]]

    return [
        list(recall_quality.shares(conversation, turn_of, partial(top_ten, search)))
        for turn_of, search in ((theirs, memory.search), (ours, our_search))
    ]


def main(sizes=SIZES):
    if not (data := conversations()):
        print("Beside mem0: skipped, since REFERENCE_DATA names no folder with locomo.json")
        return
    source, store = Conversations(random.Random(3), data), "pgvector" if URL else "a local Qdrant"
    with stack() as local:
        rows = [row for size in sizes for row in speeds(local, source, size)]
        header = [
            "Work",
            "Memories",
            "mem0, ms",
            "Ours",
            "Ratio",
            "No embedding: mem0",
            "Ours",
            "Ratio",
            "Of the exact top ten",
        ]
        print_table(f"Beside mem0 on {store}", header, rows)
        sides = zip(*(shares(local, each) for each in data), strict=True)
        means = [f"{fmean(share for each in side for share in each):.3f}" for side in sides]
    print_table("Recall@10 on LoCoMo", ["mem0", "Ours"], [means])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    main(parser.parse_args().sizes)
