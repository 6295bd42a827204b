"""Titan's client, over real connections to a stand-in for Bedrock."""

import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError, ReadTimeoutError

from memory_api.search.bedrock_model import DIMENSIONS, BedrockModel
from memory_api.search.models import TITAN
from tests.support.clocks import counting_waits


class Bedrock(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls.append((self.client_address, sent["inputText"]))
        self.server.script.pop(0)(self)

    def log_message(self, *_):
        pass

    def reply(self, status, body, headers=()):
        encoded = json.dumps(body).encode()
        self.send_response(status)
        for header in (("content-length", len(encoded)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(encoded)

    def answer(self):
        self.reply(200, {"embedding": [1] * DIMENSIONS})

    def throttle(self):
        headers = [("x-amzn-errortype", "ThrottlingException"), ("x-amz-retry-after", 5000)]
        self.reply(429, {"message": "Too many requests"}, headers)

    def deny(self):
        self.reply(403, {"message": "No"}, [("x-amzn-errortype", "AccessDeniedException")])

    def close(self):
        self.close_connection = True

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close()

    def stay_silent(self):
        # Until the client hangs up.
        self.rfile.read()
        self.close()


@pytest.fixture
def bedrock(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bedrock) as server:
        server.calls, server.script = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", url)
        yield server
        server.shutdown()


@pytest.fixture
def titan(bedrock):
    model = BedrockModel(TITAN)
    assert model._client.meta.endpoint_url.startswith("http://127.0.0.1:")
    yield model
    model._client.close()


@pytest.mark.parametrize("death", [Bedrock.close, Bedrock.reset, Bedrock.stay_silent])
def test_a_dead_kept_connection_is_replaced(bedrock, titan, death):
    bedrock.script += [Bedrock.answer, death, Bedrock.answer]
    titan.embed("first")
    assert titan.embed("second").shape == (DIMENSIONS,)
    (opened, _), (kept, lost), (new, sent_again) = bedrock.calls
    assert opened == kept != new
    assert lost == sent_again == "second"


def test_throttling_is_retried_soon_whatever_wait_is_asked_for(bedrock, titan):
    bedrock.script += [Bedrock.throttle, Bedrock.answer]
    with counting_waits() as waits:
        assert titan.embed("text").shape == (DIMENSIONS,)
    assert 0 < waits.seconds < 4
    assert len(bedrock.calls) == 2


@pytest.mark.parametrize(
    ("fault", "error", "calls"),
    [
        (Bedrock.throttle, ClientError, 2),
        (Bedrock.reset, ConnectionClosedError, 2),
        (Bedrock.stay_silent, ReadTimeoutError, 2),
        (Bedrock.deny, ClientError, 1),
    ],
)
def test_a_lasting_fault_is_given_up_within_seconds(bedrock, titan, fault, error, calls):
    bedrock.script += [fault] * 3
    with counting_waits() as waits, pytest.raises(error):
        titan.embed("text")
    assert waits.seconds < 5
    assert len(bedrock.calls) == calls
