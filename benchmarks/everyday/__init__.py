"""Everyday questions on 60 memories for each of ten made-up owners. All is model-labelled.

The harder ones are about changed facts, dates and negation, with more near misses. The weights were
chosen on the tuning files, and only the held-out files' totals were seen.
"""

import json
from collections import Counter
from pathlib import Path

from benchmarks.calling_agent import Agent
from benchmarks.harness import print_table, stack

PARTS = ("tuning", "held_out", "harder_tuning", "harder_held_out")


def read(part):
    return json.loads(Path(__file__).with_name(f"{part}.json").read_bytes())


def judged(part, new_owner):
    """`new_owner` stores some memories, and returns a function that recalls with parameters."""
    data, total = read(part), Counter()
    now = {"reference_time": data["now"]} if "now" in data else {}
    for owner in data["owners"]:
        recall = new_owner([{"content": m} if isinstance(m, str) else m for m in owner["memories"]])
        for each in owner["questions"]:
            right = [text in each["answers"] for text in recall(each["question"], limit=5, **now)]
            total.update(asked=1, first=any(right[:1]), top_five=any(right))
            if each.get("kind") == "changed":
                total.update(changed=1, updated=any(right))
        for question in owner["unrelated"]:
            total.update(unrelated=1, empty=not recall(question, limit=5, **now))
    return total


def new_owner(memories):
    agent = Agent()
    for memory in memories:
        agent.call("POST", "/v1/remember", memory | {"path": "notes"})
    return lambda query, **params: [
        hit["content"] for hit in agent.call("GET", "/v1/recall", query=query, **params)["results"]
    ]


def main():
    with stack():
        totals = {part: judged(part, new_owner) for part in PARTS}
    shares = [
        ("first", "asked"),
        ("top_five", "asked"),
        ("updated", "changed"),
        ("empty", "unrelated"),
    ]
    rows = [
        [part, *(f"{n[some]} of {n[whole]}" if n[whole] else "" for some, whole in shares)]
        for part, n in totals.items()
    ]
    header = [
        "Questions",
        "First",
        "Top five",
        "A changed fact's update",
        "Unrelated, given nothing",
    ]
    print_table("Everyday questions", header, rows)
