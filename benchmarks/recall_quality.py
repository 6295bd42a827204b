"""Recall@10 through /v1/recall on LoCoMo, beside PostgreSQL's own text search.

Recall@10 is the share of a question's evidence among its top ten results, averaged over questions.
Each conversation is one owner, and each turn one memory, with its sitting's date.
"""

from functools import partial
from statistics import fmean

from benchmarks.agents import ALL_WORDS, ANY_WORD, PLAIN_TABLE
from benchmarks.calling_agent import Agent, conversations
from benchmarks.harness import print_table, stack

# The parameters are chosen on these, and checked on the others.
TUNED_ON = 2


def shares(conversation, turn_of, top_ten):
    """`turn_of` maps a memory's id to its turn, and `top_ten` a question to memories' ids."""
    for question in conversation["questions"]:
        evidence = set(question["evidence"])
        found = {turn_of[memory_id] for memory_id in top_ten(question["question"])}
        yield len(evidence & found) / len(evidence)


def through_recall(conversation, agent, with_sessions=False):
    """Returns the shares by words and meaning, and by words alone."""
    turn_of = {}
    for turn in conversation["turns"]:
        # A turn's id is its sitting and its place there, such as D3:12.
        sitting = turn["id"].partition(":")[0]
        session = {"session_id": sitting} if with_sessions else {}
        dated = {"content": turn["text"], "created_at": conversation["sittings"][sitting]}
        body = dated | session | {"path": "chat"}
        turn_of[agent.call("POST", "/v1/remember", body)["id"]] = turn["id"]

    def top_ten(match, question):
        results = agent.call("GET", "/v1/recall", query=question, limit=10, match=match)["results"]
        return [memory["id"] for memory in results]

    return [list(shares(conversation, turn_of, partial(top_ten, m))) for m in ("both", "words")]


def through_postgres(conversation, connection, search):
    owner, turn_of = conversation["conversation"], {}
    connection.execute("TRUNCATE plain")
    for turn in conversation["turns"]:
        [(memory_id,)] = connection.execute(
            "INSERT INTO plain (owner, content) VALUES (%s, %s) RETURNING id", (owner, turn["text"])
        )
        turn_of[memory_id] = turn["id"]

    def top_ten(question):
        return [row[0] for row in connection.execute(search, (question, owner))]

    return list(shares(conversation, turn_of, top_ten))


def main():
    data = conversations()
    if data is None:
        print("Recall quality: skipped, since REFERENCE_DATA names no folder with locomo.json")
        return
    with stack() as local:
        connection = local.db
        connection.execute(PLAIN_TABLE)
        both, words = zip(*(through_recall(each, Agent()) for each in data), strict=True)
        systems = {
            "With `session_id`": [through_recall(each, Agent(), True)[0] for each in data],
            "Without it": both,
            "`match=words`": words,
            "Any word, by ts_rank": [through_postgres(each, connection, ANY_WORD) for each in data],
            "All words, by ts_rank": [
                through_postgres(each, connection, ALL_WORDS) for each in data
            ],
        }
    questions = sum(len(each["questions"]) for each in data)
    rows = []
    for name, results in systems.items():
        parts = (results, results[:TUNED_ON], results[TUNED_ON:])
        means = (fmean(share for each in part for share in each) for part in parts)
        rows.append([name, *(f"{mean:.3f}" for mean in means)])
    print_table(
        f"Recall@10 on {questions} questions in {len(data)} conversations",
        ["Search", "All", f"First {TUNED_ON} conversations", "The others"],
        rows,
    )


if __name__ == "__main__":
    main()
