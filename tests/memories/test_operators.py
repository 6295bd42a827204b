"""Metadata operators and wildcards in labels."""

import json
import operator
import random

import pytest

from tests.support.writer import ok, problems

VALUES = [0, 1, 2.5, -3, "a", "b", 'q"\\ $@é', True, False, None, ["a"], ["a", 1], {"k": 1}, [], {}]
SCALARS = [value for value in VALUES if not isinstance(value, list | dict)]
ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
KEYS = ("x", "$ref", 'odd "key".$')
MISSING = object()


def kind(value):
    return float if type(value) is int else type(value)


def contains(held, wanted):
    if kind(held) != kind(wanted):
        return False
    if isinstance(wanted, dict):
        return all(contains(held.get(key, MISSING), each) for key, each in wanted.items())
    if isinstance(wanted, list):
        return all(any(contains(one, each) for one in held) for each in wanted)
    return held == wanted


def random_filter(chance, depth=2):
    """A filter, and a function that says what a user would expect of it."""
    if depth and chance.random() < 0.4:
        logic = chance.choice(["AND", "OR", "NOT"])
        parts, tests = zip(*(random_filter(chance, depth - 1) for _ in range(2)), strict=True)
        combine = {"AND": all, "OR": any, "NOT": lambda results: not any(results)}[logic]
        spelled = chance.choice([logic, logic.lower(), f"${logic.lower()}"])
        return {spelled: list(parts)}, lambda metadata: combine(test(metadata) for test in tests)
    key, name = chance.choice(KEYS), chance.choice([None, "eq", "ne", "in", "nin", *ORDERS])
    operand = chance.choice([1, 2.5, -3, "a"] if name in ORDERS else VALUES)
    if name in ("in", "nin"):
        operand = chance.sample(SCALARS, chance.randrange(name == "nin", 3))

    def test(metadata):
        held = metadata.get(key, MISSING)
        each = held if isinstance(held, list) else [held]
        if name in ORDERS:
            return any(kind(one) == kind(operand) and ORDERS[name](one, operand) for one in each)
        if name in ("in", "nin"):
            return any(contains(one, wanted) for one in each for wanted in operand) == (
                name == "in"
            )
        return contains(held, operand) != (name == "ne")

    return {key: {chance.choice(["", "$"]) + name: operand} if name else operand}, test


def test_random_filters_select_what_they_say(agent):
    chance = random.Random(0)
    stored = [
        {key: chance.choice(VALUES) for key in KEYS if chance.random() < 0.8} for _ in range(60)
    ]
    agent.import_rows([{"content": str(n), "metadata": each} for n, each in enumerate(stored)])
    for _ in range(250):
        given, test = random_filter(chance)
        found = {memory["content"] for memory in agent.listed(metadata=json.dumps(given))}
        assert found == {str(n) for n, each in enumerate(stored) if test(each)}, given


def test_operators_work_wherever_a_filter_does(agent):
    for priority in (1, 3, 5):
        agent.remember(f"tea {priority}", metadata={"task": {"priority": priority}, "by": "ana"})
    wanted = {"by": "ana", "task": {"priority": {"gte": 2, "$lt": 5}}}
    assert agent.recall("tea", metadata=json.dumps(wanted)) == ["tea 3"]
    assert len(agent.exported(metadata=wanted)) == 1
    assert ok(agent.forget_all(metadata={"task": {"priority": {"GT": 1}}}))["count"] == 2
    assert agent.recall("tea") == ["tea 1"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"a": {"$regex": "x"}},
        {"a": {"icontains": "x"}},
        {"a": {"gte": 1, "other": 2}},
        {"a": {"gte": [1]}},
        {"a": {"gte": True}},
        {"a": {"in": "x"}},
        {"a": {"in": list(range(201))}},
        {"$where": "x"},
        {"a": {">=": 3}},
        {"NOT": {"a": {"greater_than": 3}}},
        {"a": {"OR": [{"lt": 2}, {"gt": 4}]}},
        {"a": {"nin": []}},
        {"OR": []},
        {"AND": [{}]},
        {"NOT": "x"},
    ],
)
def test_an_operator_that_we_do_not_have_is_refused(agent, wrong):
    assert problems(agent.forget_all(metadata=wrong)) == [("body", "metadata")]


@pytest.mark.parametrize("label", ["path", "bucket", "scope"])
def test_a_label_takes_a_prefix_and_an_escaped_wildcard(agent, label):
    for value in ("proj/a", "proj/b", "project", "100%", "100 things"):
        agent.remember(value, **{label: value})
    for wanted, expected in {
        "proj/*": {"proj/a", "proj/b"},
        "proj%": {"proj/a", "proj/b", "project"},
        "100\\%": {"100%"},
        "proj": set(),
    }.items():
        assert set(agent.recall("*", **{label: wanted})) == expected
