"""The local chain refuses what Sui refuses, and takes what is just within each limit."""

import json

import pytest
import urllib3

from memory_api_cli.local.chain import LOCAL_IDS

REFUSED = ["GRAPHQL_VALIDATION_FAILED"]


@pytest.fixture
def errors(service):
    def ask(selections, fragments="", parameters="", **variables):
        query = f"query Limits{parameters} {{{selections}}} {fragments}"
        body = json.dumps({"query": query, "variables": variables}, ensure_ascii=False).encode()
        reply = urllib3.request("POST", service.chain.url, body=body).json()
        ask.bytes_sent = len(body)
        return [error["extensions"]["code"] for error in reply.get("errors", [])]

    return ask


def aliased(count, field):
    return " ".join(f"a{n}:{field}" for n in range(count))


def keys(count):
    return ",".join(['{address:"0x1"}'] * count)


@pytest.mark.parametrize(
    ("field", "nodes", "fragments"),
    [
        ("checkpoint{timestamp}", 2, ""),
        ("checkpoint{...{timestamp}}", 3, ""),
        ("checkpoint{...F}", 3, "fragment F on Checkpoint{timestamp}"),
    ],
)
def test_fields_and_each_use_of_a_fragment_count_towards_300_nodes(errors, field, nodes, fragments):
    full = aliased(300 // nodes, field)
    assert errors(full, fragments) == []
    assert errors(f"{full} chainIdentifier", fragments) == REFUSED


def test_a_fragment_is_a_level_of_the_20(errors):
    def nested(levels):
        return "...{" * (levels - 3) + "checkpoint{...F}" + "}" * (levels - 3)

    assert errors(nested(20), "fragment F on Checkpoint{timestamp}") == []
    assert errors(nested(21), "fragment F on Checkpoint{timestamp}") == REFUSED


def test_the_whole_body_counts_towards_5000_bytes(errors):
    def with_type(name):
        return errors("type(type:$name){repr}", parameters="($name:String!)", name=name)

    with_type("é")
    room = 5000 - errors.bytes_sent
    assert with_type("é" + "x" * room) == []
    assert with_type("é" + "x" * (room + 1)) == REFUSED


@pytest.mark.parametrize(
    "field", ['address(address:"0x1"){objects', 'object(address:"0x1"){dynamicFields']
)
def test_a_page_holds_50(errors, field):
    page = field + "(first:$size){nodes{__typename}}}"
    assert errors(page, parameters="($size:Int)", size=50) == []
    assert errors(page, parameters="($size:Int)", size=51) == REFUSED


def test_a_multi_get_takes_200_keys(errors):
    assert errors(f"multiGetObjects(keys:[{keys(200)}]){{version}}") == []
    assert errors(f"multiGetObjects(keys:[{keys(201)}]){{version}}") == REFUSED


def test_full_lists_count_towards_a_million_output_nodes(errors):
    def with_fields(count):
        page = f"dynamicFields(first:50){{nodes{{name{{...{{{aliased(count, 'json')}}}}}}}}}"
        return errors(f"multiGetObjects(keys:[{keys(200)}]){{{page}}}")

    # 1 + 200 * (3 + 50 * (2 + fields))
    assert with_fields(97) == []
    assert with_fields(98) == REFUSED


def test_a_request_fetches_21_pages(errors):
    staking = LOCAL_IDS["WALRUS_STAKING_ID"]
    one = f'object(address:"{staking}"){{dynamicFields{{nodes{{__typename}}}}}}'

    def with_pages(count):
        others = aliased(count - 1, "objects{nodes{address}}")
        return errors(f'{one} address(address:"0x1"){{{others}}}')

    assert with_pages(21) == []
    assert with_pages(22) == ["RESOURCE_EXHAUSTED"]
