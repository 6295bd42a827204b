import os

import httpx
import pytest
from click.testing import CliRunner

from memory_api_cli.main import main
from memory_api_client import Client, DelegateKey, waiting
from tests.client.relayer import Relayer

NOWHERE = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("MEMORY_API_", "MEMWAL_PRIVATE_KEY")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


class Wire(httpx.BaseTransport):
    """Leads to the real handlers. `before` may answer a request itself, or act as it passes."""

    def __init__(self, service):
        self.service = service
        self.requests = []
        self.before = None

    def handle_request(self, request):
        self.requests.append((request.url, dict(request.headers)))
        return (self.before and self.before(request)) or self.deliver(request)

    def deliver(self, request):
        headers = dict(request.headers) | {"accept-encoding": "identity"}
        target = request.url.raw_path.decode()
        return self.service.request(request.method, target, headers, request.content)

    def count(self, route):
        return sum(url.path.endswith(route) for url, _ in self.requests)

    def on_request(self, route, number, action):
        """Act once, before the route's `number`th request from now."""
        due = self.count(route) + number
        self.before = lambda request: (
            action() if request.url.path.endswith(route) and self.count(route) == due else None
        )


@pytest.fixture
def wire(service):
    return Wire(service)


@pytest.fixture
def connect(wire, user):
    """Makes clients of the real handlers, by default with the user's delegate key."""

    def connect(credential=None, url=NOWHERE, **options):
        credential = credential or DelegateKey(bytes(user.key).hex(), user.account_id)
        return Client(url, credential, transport=wire, **options)

    return connect


@pytest.fixture
def relayer():
    return Relayer()


@pytest.fixture(autouse=True)
def sleeps(monkeypatch):
    """The client's pauses, which take no time."""
    taken = []
    nap = type("Clock", (), {"sleep": staticmethod(taken.append)})
    monkeypatch.setattr(waiting, "time", nap)
    return taken


@pytest.fixture
def env(url, user):
    return {
        "MEMORY_API_URL": url,
        "MEMWAL_PRIVATE_KEY": bytes(user.key).hex(),
        "MEMWAL_ACCOUNT_ID": user.account_id,
    }


@pytest.fixture
def run(env, monkeypatch):
    """Runs the command in this process, against the service over HTTP."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments, **changes):
        return CliRunner().invoke(main, arguments, env=env | changes, catch_exceptions=False)

    return run
