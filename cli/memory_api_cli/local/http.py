"""Runs an ASGI application on loopback, in a thread."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from memory_api_cli.local.servers import HOST
from memory_api_cli.server import listening


def listen(port: int = 0) -> socket.socket:
    return listening.listen(HOST, port)


def url_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


@contextmanager
def serving(app: ASGIApp, listener: socket.socket | None = None) -> Iterator[str]:
    """Serve until the block ends, and give the URL."""
    server = uvicorn.Server(listening.config(app, shutdown_seconds=3))
    with listener or listen() as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()
