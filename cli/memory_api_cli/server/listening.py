"""The HTTP server's settings, and the limits on slow clients that uvicorn lacks."""

import asyncio
import resource
import socket
from contextlib import suppress
from typing import Any

import httptools
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# A client that passes one of these is cut off.
HEAD_SECONDS, MOST_HEAD_BYTES = 10, 128 * 1024
# Well over the gateway's limit, so that a body which is a little too large gets its 413.
BODY_SECONDS, MOST_REQUEST_BYTES = 60, 64 * 1024 * 1024
UNREAD_REPLY_SECONDS = 60
# Longer than a load balancer keeps an idle connection, so that it never uses one as we close it.
IDLE_SECONDS = 120
# Up to half may be WebSockets.
MOST_CONNECTIONS = 20_000
# The longest that a request may take.
SHUTDOWN_SECONDS = 30


def listen(host: str, port: int) -> socket.socket:
    # Many systems start a process with room for only 1,024 connections.
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(most, 65_536)), most))
    is_six = ":" in host
    try:
        listener = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if is_six else socket.AF_INET,
            dualstack_ipv6=is_six,
        )
    except OSError as error:
        raise OSError(f"Cannot listen on port {port}: {error.strerror}") from None
    # Each connection inherits these. Without TCP_NODELAY, a body waits for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if option := getattr(socket, "TCP_USER_TIMEOUT", None):
        listener.setsockopt(socket.IPPROTO_TCP, option, UNREAD_REPLY_SECONDS * 1000)
    return listener


def config(
    app: Any, *, factory: bool = False, workers: int = 1, shutdown_seconds: int = SHUTDOWN_SECONDS
) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        http=ImpatientProtocol,
        lifespan="auto",
        ws="websockets-sansio",
        ws_max_size=1024,
        ws_per_message_deflate=False,
        log_config=None,
        access_log=False,
        server_header=False,
        # The handlers decide how far to trust X-Forwarded-For.
        proxy_headers=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=shutdown_seconds,
        factory=factory,
        workers=workers,
    )


class ImpatientProtocol(HttpToolsProtocol):
    """Cuts off a request that is too slow or too large. One that comes whole needs no timer."""

    _timer: asyncio.TimerHandle | None = None
    _is_in_body = _is_whole = False
    # Received since the last head or body ended.
    _bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(HEAD_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_part()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._is_whole = False
        self._bytes += len(data)
        self._unset_keepalive_if_required()
        self._parse(data)
        if self._bytes > (MOST_REQUEST_BYTES if self._is_in_body else MOST_HEAD_BYTES):
            self.transport.abort()
        elif not (self._is_whole or self._timer):
            seconds = BODY_SECONDS if self._is_in_body else HEAD_SECONDS
            self._timer = self.loop.call_later(seconds, self.transport.abort)

    def _parse(self, data: bytes) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if self._should_upgrade() and self.parser.get_method() == b"GET":
                    self._next_part()
                    self._is_whole, self.scope["method"] = True, "GET"
                    self.handle_websocket_upgrade()
                    return
                # The parser skips the body of a request that offers another protocol, as Java's
                # client does. So it is read again without the offer.
                method = self.parser.get_method()
                if method == b"CONNECT":
                    break
                lines = [b"%s %s HTTP/1.1" % (method, self.url)]
                lines += [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                break
        self.send_400_response("Invalid HTTP request received.")

    def on_header(self, name: bytes, value: bytes) -> None:
        # Trailers are not read, so they are not kept.
        if not self._is_in_body:
            super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._next_part()
        self._is_in_body, self._is_whole = True, False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._next_part()
        self._is_in_body, self._is_whole = False, True
        super().on_message_complete()

    def _next_part(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._bytes = None, 0
