"""Client ID metadata documents, from a server on loopback and with a stubbed resolver."""

import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from memory_api.oauth import documents
from memory_api.web import outbound
from tests.support.oauth import ORIGIN, REDIRECT, App


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        try:
            self.server.answer(self)
        except OSError:
            self.close_connection = True

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(service, monkeypatch, tmp_path):
    """It is app.example, and for these tests its loopback address counts as public."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("app.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    service.configure(PUBLIC_URL=ORIGIN, SSL_CERT_FILE=tmp_path / "ca.pem")
    monkeypatch.setattr(outbound, "resolve", lambda host, port: ["127.0.0.1"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.asked = f"https://app.example:{server.server_port}/client.json", []
        server.document = {
            "client_id": server.url,
            "client_name": "Notes",
            "redirect_uris": [REDIRECT],
        }
        server.answer = lambda handler: handler.reply(json.dumps(server.document).encode())
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def app(service, site, monkeypatch):
    monkeypatch.setattr(outbound, "is_public", lambda address: address == "127.0.0.1")
    app = App(service)
    app.id = site.url
    return app


def test_a_client_signs_in_by_its_document_and_refreshes_without_it(service, site, app):
    assert "come from <strong>app.example</strong>" in app.authorize().text
    tokens = app.tokens(service.new_key("memory:read", "memory:write").key)
    assert app.authorize(redirect_uri="https://other.example/").status_code == 400
    assert site.asked == ["/client.json"]

    site.document["redirect_uris"] = ["https://app.example/new"]
    service.pass_time(minutes=11)
    assert app.refresh(tokens["refresh_token"]).status_code == 200
    assert (len(site.asked), app.authorize().status_code, len(site.asked)) == (1, 400, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"client_id": "https://other.example/client.json"},
        {"client_secret": "s"},
        {"token_endpoint_auth_method": "client_secret_post"},
        {"redirect_uris": ["javascript:alert(1)"]},
        {"redirect_uris": None},
        {"client_name": "x" * 17_000},
    ],
    ids=lambda change: str(change)[:40],
)
def test_a_wrong_document_is_refused(site, app, change):
    site.document |= change
    assert (app.authorize().status_code, app.service.refusal) == (400, "client_document")


def test_a_redirect_is_not_followed(site, app):
    site.answer = lambda handler: handler.reply(b"", 302, location="/elsewhere")
    assert (app.authorize().status_code, site.asked) == (400, ["/client.json"])


def test_a_server_that_drips_is_given_up_on(site, app, monkeypatch):
    drips = []

    def drip(handler):
        while len(drips) < 600:
            drips.append(handler.wfile.write(b"H"))
            time.sleep(0.1)

    site.answer = drip
    monkeypatch.setattr(documents, "SECONDS", 0.5)
    assert app.authorize().status_code == 400
    assert len(drips) < 600


def test_another_hosts_certificate_and_an_unplain_url_are_refused(site, app):
    for old, new in [
        ("app.", "other."),
        ("https", "http"),
        ("//", "//user@"),
        ("/client", "/a/../client"),
        ("json", "json#x"),
        ("/client.json", ""),
    ]:
        assert app.authorize(client_id=site.url.replace(old, new)).status_code == 400, new
    assert site.asked == []


def test_a_name_that_leads_to_a_private_address_is_never_connected_to(service, site):
    assert App(service).authorize(client_id=site.url).status_code == 400
    assert site.asked == []


def test_only_global_addresses_are_public():
    private = """
        127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1
        ::1 fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1
    """
    assert list(filter(outbound.is_public, private.split())) == []
    assert all(map(outbound.is_public, ("93.184.216.34", "2606:2800:220:1::1")))
