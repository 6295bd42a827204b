"""What a slow, huge or disguised request can do to a server."""

import socket
import time
from urllib.parse import urlsplit

import httpx
import pytest

from memory_api_cli.server import gateway, listening

VERSION = b"GET /version HTTP/1.1\r\nhost: x\r\n\r\n"
POST = b"POST /v1/remember HTTP/1.1\r\nhost: x\r\ncontent-length: 5000\r\n\r\n"


def is_cut_off(url, first, again):
    """Whether the server ends a connection on which `again` is sent over and over."""
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 10) as client:
        client.sendall(first)
        client.setblocking(False)
        for _ in range(60):
            time.sleep(0.05)
            try:
                client.send(again)
                if not client.recv(1_000_000):
                    return True
            except BlockingIOError:
                pass
            except ConnectionError:
                return True
    return False


@pytest.mark.parametrize(
    ("first", "again"),
    [(b"", b""), (b"GET /", b"a"), (VERSION + b"GET /", b"a"), (VERSION, b"\r\n"), (POST, b" ")],
)
def test_a_client_that_never_finishes_a_request_is_cut_off(url, monkeypatch, first, again):
    monkeypatch.setattr(listening, "HEAD_SECONDS", 0.3)
    monkeypatch.setattr(listening, "BODY_SECONDS", 0.3)
    assert is_cut_off(url, first, again)


def test_an_idle_connection_is_kept_and_an_endless_header_is_not(url, monkeypatch):
    assert is_cut_off(url, b"GET / HTTP/1.1\r\nx: ", b"a" * 20_000)
    monkeypatch.setattr(listening, "HEAD_SECONDS", 1)
    assert not is_cut_off(url, VERSION, b"")


def test_bodies_are_limited_each_and_together(url, logs, monkeypatch):
    def status(size):
        reply = httpx.post(f"{url}/v1/remember", content=b" " * size)
        assert reply.headers["x-request-id"] == list(logs)[-1]["request_id"]
        assert ("retry-after" in reply.headers) == (reply.status_code == 503)
        return reply.status_code

    assert [status(gateway.MOST_BODY_BYTES + more) for more in (0, 1)] == [401, 413]
    monkeypatch.setattr(gateway, "MOST_HELD_BYTES", 200_000)
    assert [status(size) for size in (300_000, 150_000, 150_000)] == [503, 401, 401]
    assert [line["status"] for line in logs] == [401, 413, 503, 401, 401]


def test_a_request_that_offers_another_protocol_keeps_its_body(url, agent):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AA"}
    with httpx.Client(base_url=url, headers=offer | {"x-api-key": agent.key}) as client:
        for text in ("tea", "coffee " * 50_000):
            assert client.post("/v1/remember", json={"content": text}).json()["content"] == text
    assert is_cut_off(url, b"CONNECT x:1 HTTP/1.1\r\n\r\n", b"")


@pytest.mark.parametrize(
    ("hops", "forwarded", "caller"),
    [
        (0, "203.0.113.9", "127.0.0.1"),
        (1, "198.51.100.1, 203.0.113.9", "203.0.113.9"),
        (1, "198.51.100.1, 127.0.0.1", "127.0.0.1"),
        (2, "198.51.100.1, 203.0.113.9, 10.0.0.1", "203.0.113.9"),
    ],
)
def test_a_caller_cannot_choose_its_address_behind_a_proxy(service, url, hops, forwarded, caller):
    service.configure(TRUSTED_PROXY_HOPS=hops)
    httpx.get(f"{url}/docs", headers={"x-forwarded-for": forwarded})
    [budget] = service.redis.keys("*docs*")
    assert caller in budget.decode()
