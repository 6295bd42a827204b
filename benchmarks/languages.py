"""One owner's 60 facts in six languages, with the model that EMBEDDING_MODEL names.

Half are asked for in their own language and half in another. All is model-written and
model-labelled.
"""

import json
import os
from pathlib import Path

from benchmarks.calling_agent import Agent
from benchmarks.harness import print_table, stack
from memory_api.config.settings import DEFAULT_MODEL, settings

# A stack replaces the environment's settings, so run this benchmark alone to choose these.
CHOSEN = {
    name: os.environ[name]
    for name in ("EMBEDDING_MODEL", "EMBEDDING_LEAST_SIMILARITY")
    if name in os.environ
}


def share(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}"


def main():
    data = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    facts = data["facts"]
    with stack(**CHOSEN):
        agent = Agent()
        for fact in facts:
            agent.call("POST", "/v1/remember", {"content": fact["text"], "path": "notes"})

        def top_five(question):
            reply = agent.call("GET", "/v1/recall", query=question, limit=5)
            if reply["meaning"] == "failed":
                raise RuntimeError("The model failed, so these would be the figures of words alone")
            return [hit["content"] for hit in reply["results"]]

        found = {fact["text"]: top_five(fact["question"]) for fact in facts}
        empty = [not top_five(each["question"]) for each in data["unrelated"]]
        least = settings().embedding_least_similarity
    groups = {
        "In the fact's language": [f["text"] for f in facts if f["asked_in"] == f["language"]],
        "In another language": [f["text"] for f in facts if f["asked_in"] != f["language"]],
        "All": list(found),
    }
    rows = [
        (
            name,
            share([found[text][:1] == [text] for text in texts]),
            share([text in found[text] for text in texts]),
            share(empty) if name == "All" else "",
        )
        for name, texts in groups.items()
    ]
    header = ["Questions", "Right first", "Right in the top five", "Unrelated, and given nothing"]
    model = CHOSEN.get("EMBEDDING_MODEL", DEFAULT_MODEL)
    print_table(f"Six languages: {model}, least similarity {least}", header, rows)
