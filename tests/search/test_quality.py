"""Floors just under the figures in docs/performance.md."""

from collections import Counter
from statistics import fmean

import pytest

from benchmarks import everyday
from benchmarks.calling_agent import conversations
from tests.support.writer import Writer

pytestmark = pytest.mark.usefixtures("model", "agent")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "floors"),
    [
        (everyday.PARTS[:2], {"first": 119, "top_five": 157, "empty": 40}),
        (everyday.PARTS[2:], {"first": 56, "top_five": 103, "updated": 29, "empty": 12}),
    ],
)
def test_everyday_questions_are_answered(service, parts, floors):
    def new_owner(memories):
        asker = Writer.new(service)
        for memory in memories:
            asker.remember(**memory)
        return asker.recall

    total = sum((everyday.judged(part, new_owner) for part in parts), Counter())
    assert {name: total[name] for name, floor in floors.items() if total[name] < floor} == {}


@pytest.mark.slow
@pytest.mark.parametrize(("with_sessions", "floor"), [(True, 0.77), (False, 0.71)])
def test_locomos_evidence_is_found(service, with_sessions, floor):
    if not (data := conversations()):
        pytest.skip("REFERENCE_DATA names no folder with locomo.json")
    shares = []
    for conversation in data:
        agent, turn_of = Writer.new(service), {}
        for turn in conversation["turns"]:
            sitting = turn["id"].partition(":")[0]
            session = {"session_id": sitting} if with_sessions else {}
            created_at = conversation["sittings"][sitting]
            turn_of[agent.remember(turn["text"], created_at=created_at, **session)] = turn["id"]
        for question in conversation["questions"]:
            found = {turn_of[m["id"]] for m in agent.results(question["question"], limit=10)}
            shares.append(len(found & set(question["evidence"])) / len(set(question["evidence"])))
    assert fmean(shares) >= floor
