import pytest

from tests.openapi import contract
from tests.openapi.world import World


@pytest.fixture
def world(service, model, monkeypatch):
    """Every exchange with it is held against the description."""
    send = service.send

    def checked(event):
        reply = send(event)
        key, path_values = contract.route_of(event)
        contract.check_reply(key, reply)
        if reply.is_success:
            contract.check_request(key, path_values, event)
        return reply

    monkeypatch.setattr(service, "send", checked)
    return World(service, monkeypatch)
