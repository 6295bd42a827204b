import json

import pytest

from tests.support.writer import ok, problems


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


def test_a_422_lists_every_wrong_field_and_repeats_no_value(agent):
    response = agent.post("/v1/remember", {"importance": 7, "memory_type": "secret"})
    detail = ok(response, 422)["detail"]
    assert {problem["loc"][1]: problem["type"] for problem in detail} == {
        "content": "missing",
        "memory_type": "literal_error",
        "importance": "less_than_equal",
    }
    assert all(problem.keys() == {"loc", "msg", "type"} for problem in detail)
    assert "secret" not in response.text


def test_a_bad_field_is_named_and_stores_nothing(agent):
    wrong = {
        "content": ["", " \n", "a\0b", 7, "é" * 262_145],
        "path": ["a\0", "p" * 513, "%", ["a"]],
        "bucket": ["%", "b" * 257],
        "importance": [-0.1, "NaN", "high"],
        "metadata": [[], {"a": "\0"}, {"\0": 1}, nested(33), {"a": "x" * 65_536}],
        "provenance": [["\0"], [1e300] * 300],
        "expires_at": ["soon", 1700000000, "2030-01-01T00:00:00", "2030-02-30T00:00:00Z"],
        "semantic_key": ["\0"],
    }
    for name, values in wrong.items():
        for value in values:
            body = {"content": "tea", "path": "notes", name: value}
            assert problems(agent.post("/v1/remember", body)) == [("body", name)], value
    too_long = agent.try_remember("tea", headers={"x-memory-os-agent-id": "a" * 257})
    assert problems(too_long) == [("header", "x-memory-os-agent-id")]
    assert agent.recall("*") == []


def test_a_body_that_is_not_a_json_object_is_a_422(agent):
    for body in (
        b"{",
        b"[]",
        b'{"content": "\xff", "path": "p"}',
        b'{"content": "\\ud800", "path": "p"}',
        b'{"content": "c", "path": "p", "importance": NaN}',
        b'{"content": "c", "path": "p", "metadata": {"n": 1e999}}',
        b'{"metadata": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    ):
        assert problems(agent.post("/v1/remember", body)) == [("body",)]


def test_values_at_the_limits_are_kept(agent):
    wide = "".join(chr(0x20000 + n * 79 % 40_000) for n in range(512))
    fields = {"scope": wide[:256], "bucket": wide[:63] + "end", "metadata": nested(32)}
    memory = agent.memory(agent.remember("x" * 524_288, wide, importance=1e-300, **fields))
    assert memory.items() >= fields.items()
    assert agent.feed()["memories"][0]["namespace_id"] == fields["bucket"]
    for expires_at in ("9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"):
        agent.remember(f"expires {expires_at[:4]}", expires_at=expires_at)
    assert agent.recall("expires") == ["expires 9999"]


def test_input_as_people_type_it_is_taken(agent):
    body = {"content": "tea", "path": " notes ", "memory_type": " Working", "importance": "0.5"}
    with_mark = b"\xef\xbb\xbf" + json.dumps(body | {"scope": "", "team_id": ""}).encode()
    as_curl_sends = {"content-type": "application/x-www-form-urlencoded"}
    memory = ok(agent.request("POST", "/v1/remember", with_mark, as_curl_sends), 201)
    assert (memory["path"], memory["memory_type"], memory["scope"]) == ("notes", "working", None)
    plus_unescaped = agent.get("/v1/recall?query=tea&since=2020-01-01t00:00:00+02:00&limit=")
    assert len(ok(plus_unescaped)["results"]) == 1


def test_a_bad_parameter_is_named(agent):
    for name, value in (
        ("query", " "),
        ("query", "q" * 32_769),
        ("limit", 0),
        ("limit", 5001),
        ("threshold", "nan"),
        ("bucket", "\0"),
        ("status", "archived"),
        ("since", "last tuesday"),
        ("owner_timezone", "Mars/Olympus"),
        ("owner_timezone", "America"),
    ):
        response = agent.get("/v1/recall", **{"query": "tea", name: value})
        assert problems(response) == [("query", name)]
    assert problems(agent.get("/v1/recall?query=a&bucket=x&bucket=y")) == [("query", "bucket")]


@pytest.mark.parametrize(
    "target",
    [
        "/v1/recall?query=a&query_mode=activity_log&since=2020-01-01",
        "/v1/recall?query=a&since=2021-01-01&until=2020-01-01T00:00:00Z",
        "/v1/recall?query=a&path_prefix=notes",
        "/v1/memories?threshold=0.5",
        "/v1/memories?query=tea",
        "/v1/memories?path=a&path_prefix=b",
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused(agent, target):
    assert [place for place, *_ in problems(agent.get(target))] == ["query"]


def test_an_id_that_is_no_uuid_is_a_400(agent):
    for response in (agent.get("/v1/memories/x"), agent.patch("%00"), agent.forget("1")):
        assert ok(response, 400) == {"detail": "invalid_memory_id"}


def test_a_users_id_may_be_a_number(agent):
    agent.remember("Hers", user_id=17)
    agent.remember("His", user_id="170")
    assert [(each["content"], each["user_id"]) for each in agent.listed(user_id=17)] == [
        ("Hers", "17")
    ]
    assert problems(agent.try_remember("x", user_id=True)) == [("body", "user_id")]
