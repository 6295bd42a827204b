"""Everyday questions on 60 memories for each of six made-up owners. All is model-labelled.

The thresholds were chosen on tuning.json, and only held_out.json's totals were seen.
"""

import json
from collections import Counter
from pathlib import Path

from benchmarks.calling_agent import Agent
from benchmarks.harness import print_table, stack

PARTS = ("tuning", "held_out")
MATCHES = ("both", "words")


def owners(part):
    return json.loads(Path(__file__).with_name(f"{part}.json").read_bytes())["owners"]


def judged(owner, top_five):
    """`top_five` gives a question's best five texts."""
    asked, unrelated = owner["questions"], owner["unrelated"]
    return Counter(
        asked=len(asked),
        right=sum(
            not set(top_five(each["question"])).isdisjoint(each["answers"]) for each in asked
        ),
        unrelated=len(unrelated),
        empty=sum(not top_five(question) for question in unrelated),
    )


def main():
    totals = {(part, match): Counter() for part in PARTS for match in MATCHES}
    with stack():
        for part in PARTS:
            for owner in owners(part):
                agent = Agent()
                for text in owner["memories"]:
                    agent.call("POST", "/v1/remember", {"content": text, "path": "notes"})
                for match in MATCHES:

                    def top_five(question, agent=agent, match=match):
                        reply = agent.call(
                            "GET", "/v1/recall", query=question, limit=5, match=match
                        )
                        return [hit["content"] for hit in reply["results"]]

                    totals[part, match] += judged(owner, top_five)
    rows = [
        (part, f"`{match}`", f"{n['right']} of {n['asked']}", f"{n['empty']} of {n['unrelated']}")
        for (part, match), n in totals.items()
    ]
    header = ["Questions", "`match`", "Right in the top five", "Unrelated, and given nothing"]
    print_table("Everyday questions", header, rows)
