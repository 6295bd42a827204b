"""Chromium, on another origin, signs with a WebCrypto key that it cannot export."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import Error
from starlette.responses import HTMLResponse

from memory_api.web import cors
from memory_api_cli.local import http
from tests.support.browser import page  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def fetch(service, user, url, page):  # noqa: F811
    html = Path(__file__).with_name("signing_page.html").read_text()
    with http.serving(HTMLResponse(html)) as origin:
        service.configure(ALLOWED_ORIGINS=origin, READ_API_RATE_LIMIT_PER_MINUTE=2)
        page.goto(origin)
        service.ledger.add_key(user.account_id, bytes.fromhex(page.evaluate("publicKey()")), "tab")
        yield lambda target, account_id=user.account_id: page.evaluate(
            "asked => signedGet(asked)", [url, target, account_id]
        )


def test_a_script_walks_pages_and_reads_the_headers_of_a_429(user, fetch):
    user.store_many(30)

    first = json.loads(fetch(user.path(limit=20))["body"])
    second = json.loads(fetch(user.path(updated_after=first["next_cursor"]))["body"])
    refused = fetch(user.path())

    ids = [memory["memory_id"] for memory in first["memories"] + second["memories"]]
    assert sorted(ids) == sorted(user.rows())
    assert refused["status"] == 429
    assert json.loads(refused["body"])["layer"] == "read_delegate_key"
    expected = {"retry-after": "60", "x-ratelimit-limit": "2", "x-ratelimit-remaining": "0"}
    assert expected.items() <= refused["headers"].items()


def test_a_script_can_tell_a_refusal_from_an_outage(service, user, fetch):
    assert fetch(user.path(), "0x1")["status"] == 401

    service.chain.fail()
    assert fetch(user.path())["headers"]["x-auth-error"] == "AUTH_UPSTREAM_UNAVAILABLE"


def test_an_origin_that_is_not_listed_reads_nothing(service, user, fetch):
    service.configure(ALLOWED_ORIGINS="https://elsewhere.test")

    with pytest.raises(Error, match="Failed to fetch"):
        fetch(user.path())


def test_the_browser_does_hide_a_header_that_is_not_exposed(user, fetch, monkeypatch):
    monkeypatch.setattr(cors, "EXPOSED_HEADERS", ("date",))

    assert "x-ratelimit-limit" not in fetch(user.path())["headers"]
