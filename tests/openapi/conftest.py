import pytest

from tests.openapi import contract
from tests.openapi.world import World


@pytest.fixture
def world(service, monkeypatch):
    """Every exchange with it is held against the description."""
    send = service.send

    def checked(event):
        reply = send(event)
        contract.check_reply(event["routeKey"], reply)
        if reply.is_success:
            contract.check_request(event["routeKey"], event)
        return reply

    monkeypatch.setattr(service, "send", checked)
    return World(service, monkeypatch)
