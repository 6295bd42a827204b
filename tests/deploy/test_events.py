import json

import pytest

from memory_api.auth import scopes
from memory_api_cli import state
from memory_api_cli.server.application import LambdaContext, handler_of, routes
from tests.deploy.samples import FUNCTIONS, SAMPLE_KEY, SAMPLE_OWNER, sample, succeeded
from tests.deploy.tools import ROOT
from tests.support.command import run


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_functions_sample_works_once_it_holds_a_key(service, function):
    def invoke(event):
        return handler_of(function)(event, LambdaContext(function))

    event = sample(function)
    if "routeKey" in event:
        assert routes()[event["routeKey"]] == function
    if SAMPLE_KEY in json.dumps(event):
        assert invoke(event)["statusCode"] == 401

    reply = invoke(sample(function, service.new_key(*scopes.ALL, owner=SAMPLE_OWNER).key))
    assert succeeded(function, reply), reply


def test_the_event_command_prints_an_event_that_is_accepted(service, user, tmp_path):
    demo = {
        "owner": user.owner,
        "account_id": user.account_id,
        "delegate_key": bytes(user.key).hex(),
        "api_key": service.new_key("memory:write", owner=user.owner).key,
    }
    state.write_private(tmp_path / state.DESCRIPTION, {"demo": demo})

    def event(*arguments):
        return json.loads(run("event", *arguments, "--state-dir", tmp_path).stdout)

    assert service.send(event("v1/remember", "-d", '{"content": "Hi", "path": "a"}')).is_success
    assert service.send(event("/api/stats", "-d", "{}")).json()["memory_count"] == 1
    signed = event()
    assert len(service.send(signed).json()["memories"]) == 1
    assert service.send(signed).status_code == 401


@pytest.mark.parametrize("layer", ["layer", "mcp", "model"])
def test_the_layers_ship_the_versions_that_are_tested(layer):
    def pins(name):
        lines = (ROOT / f"requirements/{name}.txt").read_text().splitlines()
        return {line.partition(" ;")[0] for line in lines}

    assert pins(layer) <= pins("dev"), "run `make lock-deploy`"
