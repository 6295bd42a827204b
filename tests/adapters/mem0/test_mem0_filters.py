"""Random nested filters, against what mem0's documentation says that they mean."""

import operator
from random import Random

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from memory_api.adapters.mem0 import routes

IDS = ("user_id", "agent_id", "run_id", "app_id")
NAMES, DAYS = ("a", "b", "a%"), ("2024-01-01", "2024-01-02", "2024-01-03")
TESTS = {
    "eq": operator.eq, "ne": operator.ne, "in": lambda a, b: a in b, "nin": lambda a, b: a not in b,
    "gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le,
}  # fmt: skip


def random_test(rng, values):
    name = rng.choice([*TESTS, "plain", "plain", "plain"])
    operand = rng.sample(values, 2) if name in ("in", "nin") else rng.choice(values)
    return operand if name == "plain" else {name: operand}


def random_filter(rng, depth):
    def condition():
        kind = rng.choice((*IDS, "created_at", "metadata", *["AND", "OR", "NOT"] * depth))
        if kind.isupper():
            return kind, [random_filter(rng, depth - 1) for _ in range(rng.randint(1, 3))]
        if kind == "created_at":
            return kind, random_test(rng, DAYS)
        test = random_test(rng, NAMES if kind in IDS else (1, 2, 3))
        test = rng.choice(["*", {"eq": "*"}, {"ne": "*"}]) if rng.random() < 0.25 else test
        return kind, test if kind in IDS else {"n": test}

    return dict(condition() for _ in range(rng.randint(1, 2)))


def passes(row, filters):
    def holds(name, wanted):
        if name.isupper():
            found = [passes(row, part) for part in wanted]
            return {"AND": all(found), "OR": any(found), "NOT": not any(found)}[name]
        if name == "metadata":
            return passes(row[name], wanted)
        if wanted in ("*", {"eq": "*"}, {"ne": "*"}):
            return (name in row) != (wanted == {"ne": "*"})
        tests = wanted if isinstance(wanted, dict) else {"eq": wanted}
        if name not in row:
            return tests.keys() <= {"ne", "nin"}
        return all(TESTS[test](row.get(name), operand) for test, operand in tests.items())

    return all(holds(*each) for each in filters.items())


def test_lists_searches_and_deletes_select_what_the_filter_means(agent):
    rng, rows = Random(0), {}
    for _ in range(40):
        row = {name: rng.choice(NAMES) for name in rng.sample(IDS, rng.randint(1, 4))}
        row["metadata"], day = rng.choice([{}, {"n": 1}, {"n": 2}, {"n": 3}]), rng.choice(DAYS)
        said = {"messages": "tea", "timestamp": day + rng.choice(["", "T12:00", "T23:59:59.9"])}
        made = agent.post("/mem0/v3/memories/add/", row | said)
        rows[made.json()["event_id"]] = row | {"created_at": day}

    sizes = set()
    for turn in range(120):
        filters = {"AND": [random_filter(rng, 2), {"OR": [{name: "*"} for name in IDS]}]}
        expected = {name for name, row in rows.items() if passes(row, filters)}
        sizes.add(len(expected))
        for route, more in (("", {}), ("search/", {"query": "tea", "top_k": 99})):
            reply = agent.post(f"/mem0/v3/memories/{route}", {"filters": filters} | more).json()
            assert {each["id"] for each in reply["results"]} == expected, filters
        if turn > 60 and len(expected) < 6:
            assert agent.request("DELETE", "/mem0/v1/memories/", {"filters": filters}).is_success
            rows = {name: row for name, row in rows.items() if name not in expected}
    assert len(sizes) > 10


FIELDS = st.sampled_from([
    *IDS, "AND", "OR", "NOT", "filters", "metadata", "messages", "memories", "memory_id", "query",
    "content", "role", "text", "in", "gte", "created_at", "timestamp", "expiration_date", "page",
    "page_size", "top_k", "end_date", "memory_ids", "reference_date",
])  # fmt: skip
SCALARS = st.sampled_from(
    [None, True, 0, -1, 10**30, 1e300, "", "*", "a\0", "a", "9999-12-31", "{1: {2}}"]
)
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=2) | st.dictionaries(FIELDS, v, max_size=2)
)


@settings(max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))
@given(route=st.sampled_from(list(routes.ROUTES)), body=st.dictionaries(FIELDS, VALUES, max_size=2))
@example(route="DELETE /v1/memories", body={"filters": {"user_id": "a"}, "user_id": "a\0"})
def test_no_request_is_a_500(service, agent, route, body):
    method, path = route.format(
        id="7d9f3c1e-52b8-4a06-9e41-c08a6b2d5f73", type="user", name="a"
    ).split()
    usual = {
        "add": {"messages": "x", "user_id": "a"},
        "search": {"query": "x", "filters": {"user_id": "a"}},
        "memories": {"filters": {"user_id": "a"}},
    }.get(path.rpartition("/")[2], {})
    for sent in (usual | body, usual | {"filters": {"user_id": "a"} | body}):
        assert agent.request(method, f"/mem0{path}/", sent).status_code < 500, service.logs[-1]
