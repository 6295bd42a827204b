"""A TCP proxy on loopback that counts round trips, adds latency and misbehaves on request."""

import select
import socket
import struct
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

HOST = "127.0.0.1"


class Proxy:
    """Stands in front of the loopback server at `url`; clients use `self.url` instead.

    A round trip begins when a client speaks first, or speaks again after the server has. Each
    one takes `delay` seconds longer.
    """

    def __init__(self, url, delay=0.0):
        target = urlsplit(url)
        # Where new connections go. Changing it acts as a fail-over that moves a DNS name.
        self.server_port = target.port
        self._listener = socket.create_server((HOST, 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        self.url = url.replace(f"{target.hostname}:{target.port}", f"{HOST}:{self.port}")
        self.delay = delay
        self.round_trips = 0
        self.connections = 0
        # While set, new connections are accepted and then never answered.
        self.stalled = False
        self._lock = threading.Lock()
        self._links = set()
        self._sabotage = None
        self._closed = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def forget_connections(self):
        """Discard whatever the open connections carry, as a NAT does after a long silence."""
        for link in list(self._links):
            link.forgotten = True

    def stall(self):
        self.stalled = True
        self.forget_connections()

    def resume(self):
        self.stalled = False

    def reset_connections(self):
        for link in list(self._links):
            link.reset()

    def drop_reply(self, to=b"", keep_bytes=0, then="reset"):
        """Let the server act on the next request that contains `to`, and lose its reply.

        The client gets `keep_bytes` of the reply, and `then` a "reset" or "silence".
        """
        self._sabotage = (to, keep_bytes, then)

    @property
    def reply_dropped(self):
        return self._sabotage is None

    def close(self):
        self._closed = True
        # Closing a listener does not wake a thread that waits on it.
        socket.create_connection((HOST, self.port)).close()
        self._acceptor.join()
        self._listener.close()
        for link in list(self._links):
            link.reset()
            link.join()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._closed:
                client.close()
                return
            self.connections += 1
            link = _Link(self, client)
            self._links.add(link)
            link.start()

    def _note_request(self, data, begins_round_trip):
        """Gives what is to be done to the reply, if anything."""
        with self._lock:
            self.round_trips += begins_round_trip
            if self._sabotage and self._sabotage[0] in data:
                (_, *sabotage), self._sabotage = self._sabotage, None
                return sabotage
        return None


class _Link(threading.Thread):
    def __init__(self, proxy, client):
        super().__init__(daemon=True)
        self._proxy, self._client = proxy, client
        self.forgotten = proxy.stalled

    def reset(self):
        with suppress(OSError):
            self._client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._client.shutdown(socket.SHUT_RDWR)

    def run(self):
        with (
            suppress(OSError),
            self._client,
            socket.create_connection((HOST, self._proxy.server_port)) as server,
        ):
            for end in (self._client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay(self._client, server)
        self._proxy._links.discard(self)

    def _relay(self, client, server):
        ends, last_speaker, sabotage = [client, server], server, None
        while True:
            speaker = select.select(ends, [], [])[0][0]
            data = speaker.recv(1 << 18)
            if self.forgotten and speaker is server and not data:
                ends.remove(server)
            elif not data:
                return
            elif self.forgotten:
                continue
            elif speaker is client:
                begins_round_trip = last_speaker is server
                sabotage = sabotage or self._proxy._note_request(data, begins_round_trip)
                if begins_round_trip and self._proxy.delay:
                    time.sleep(self._proxy.delay)
                server.sendall(data)
            elif sabotage:
                keep_bytes, then = sabotage
                client.sendall(data[:keep_bytes])
                self.forgotten = True
                if then == "reset":
                    self.reset()
            else:
                client.sendall(data)
            last_speaker = speaker
