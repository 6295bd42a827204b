"""Clients that poll only when they are told to, with none of the product's client."""

import itertools
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook
from starlette.responses import Response
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from memory_api_cli.local import http
from memory_api_cli.server.gateway import Gateway
from tests.promises.verdict import require

CHANGED = '{"type":"changed"}'


@contextmanager
def pushing_server(service):
    with http.listen() as listener:
        address = f"ws{http.url_of(listener).removeprefix('http')}/v1/socket"
        service.configure(SOCKETS_URL=address, WEBHOOK_ALLOWED_NETWORKS="127.0.0.0/8")
        with http.serving(Gateway(notifier_url=service.database_url), listener) as url:
            yield url


class WebSocketApi:
    """Stands in for API Gateway's WebSocket API, and for Lambda's `Invoke`. It has no notifier."""

    def __init__(self):
        self._gateway = Gateway()
        self.sockets = self._gateway._sockets
        # The notifier takes an API's id from the start of its address.
        self.sockets.name = "127"
        self.calls = []

    async def __call__(self, scope, receive, send):
        if scope["type"] == "websocket":
            return await self._gateway(scope | {"path": "/v1/socket"}, receive, send)
        assert scope["type"] == "http"
        self.calls.append((scope["method"], scope["path"], dict(scope["headers"])))
        response = Response(status_code=202)
        if socket_id := scope["path"].partition("/default/@connections/")[2]:
            message = (await receive())["body"].decode() if scope["method"] == "POST" else None
            gone = Response("{}", 410, {"x-amzn-errortype": "GoneException"})
            response = Response() if self.sockets.send(socket_id, message) else gone
        return await response(scope, receive, send)


@contextmanager
def websocket_api(service):
    api = WebSocketApi()
    with http.serving(api) as url:
        service.configure(
            SOCKETS_URL=f"ws{url.removeprefix('http')}/default",
            WEBHOOK_ALLOWED_NETWORKS="127.0.0.0/8",
            AWS_ENDPOINT_URL_LAMBDA=url,
        )
        yield api


def open_socket(reply):
    assert reply.status_code == 200, reply.text
    return connect(reply.json()["url"], proxy=None, close_timeout=1)


def hears(socket, seconds=10):
    try:
        return socket.recv(seconds) == CHANGED
    except TimeoutError:
        return False


class Listener:
    """Keeps a copy. It polls after each signal until one poll works, and at no other time."""

    def __init__(self, user):
        self.user, self.memories, self.signals = user, {}, 0
        self._cursor = None
        self._told, self._stopping = threading.Event(), threading.Event()
        self._threads = [threading.Thread(target=job) for job in (self._listen, self._keep_up)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def check_told(self, truth, seconds=30):
        """`truth` gives each memory's id, and some of its fields."""

        def wrong():
            held, wanted = self.memories, truth()
            return [
                name
                for name in held.keys() | wanted.keys()
                if name not in wanted or not wanted[name].items() <= held.get(name, {}).items()
            ]

        deadline = time.monotonic() + seconds
        while wrong() and time.monotonic() < deadline:
            time.sleep(0.05)
        require(not wrong(), "Told", f"{type(self).__name__} has not heard of {wrong()[:5]}")

    def tell(self):
        self.signals += 1
        self._told.set()

    def _keep_up(self):
        while not self._stopping.is_set():
            if self._told.wait(0.05):
                self._told.clear()
                while not (self._poll() or self._stopping.wait(0.1)):
                    pass

    def _poll(self):
        memories, cursor = dict(self.memories), self._cursor
        for pages in itertools.count(1):
            reply = self.user.get(self.user.path(updated_after=cursor, limit=500))
            if reply.status_code != 200:
                return False
            page = reply.json()
            memories = {} if page["must_resync"] else memories
            memories |= {memory["memory_id"]: memory for memory in page["memories"]}
            for deletion in page["deleted"]:
                memories.pop(deletion["memory_id"], None)
            self.memories, self._cursor = dict(memories), (cursor := page["next_cursor"])
            if not (page["has_more"] or page["must_resync"]):
                # What changes during a longer walk falls to the next.
                return pages == 1 or self._poll()
        return None


class SocketListener(Listener):
    socket = None

    def drop(self):
        if self.socket:
            self.socket.close()

    def _listen(self):
        while not self._stopping.wait(0.05):
            reply = self.user.get(self.user.path("watch"))
            if reply.status_code != 200:
                continue
            with suppress(WebSocketException, OSError), open_socket(reply) as self.socket:
                self.tell()
                while not self._stopping.is_set():
                    if hears(self.socket, 0.05):
                        self.tell()


class Receiver(ThreadingHTTPServer):
    """`answer` gives each delivery's status, and any headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Delivery)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.deliveries = []
        self.answer = lambda headers, body: (204, {})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Delivery(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.deliveries.append((dict(self.headers), body))
        status, headers = self.server.answer(dict(self.headers), body)
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass


class WebhookListener(Listener):
    """As the standard advises, it ignores an id that it has seen."""

    def __init__(self, user, receiver):
        super().__init__(user)
        self._secret = user.service.operate("add_webhook", owner=user.owner, url=receiver.url)
        self._seen = set()
        # Called after a delivery is dealt with, and gives the status.
        self.answer = lambda: 204
        receiver.answer = self._receive

    def _receive(self, headers, body):
        Webhook(self._secret["secret"]).verify(body, headers)
        assert json.loads(body)["data"] == {"owner": self.user.owner}
        if headers["webhook-id"] not in self._seen:
            self._seen.add(headers["webhook-id"])
            self.tell()
        return self.answer(), {}

    def _listen(self):
        self.tell()
