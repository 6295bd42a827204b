"""Fetches a client ID metadata document. Anyone can name its URL, so the fetch is fenced in."""

import ipaddress
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from typing import cast

from urllib3.connection import HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from memory_api.errors import BadRequest

SECONDS = 3
MOST_BYTES = 16 * 1024
LONGEST_URL = 500
# These look global, but carry an IPv4 address that may not be.
_TRANSLATED = tuple(map(ipaddress.ip_network, ("64:ff9b::/96", "2002::/16", "::/96")))


def is_url(client_id: str) -> bool:
    return client_id.startswith("https://")


def fetch(client_id: str) -> bytes:
    """Raises a `BadRequest` that says what is wrong."""
    try:
        url = parse_url(client_id)
    except ValueError:
        raise _refused("is not a valid URL") from None
    is_plain = url.url == client_id and len(client_id) <= LONGEST_URL and not url.auth
    if not is_plain or not url.host or url.fragment is not None or url.path in (None, "/"):
        raise _refused("must be a plain HTTPS URL with a path")

    opened: list[socket.socket] = []
    # A socket's timeout is for each read, and none covers a name's look-up.
    worker = ThreadPoolExecutor(1)
    try:
        job = worker.submit(
            _get, url.host, url.port or 443, url.request_uri, opened, time.monotonic() + SECONDS
        )
        return job.result(SECONDS)
    except (OSError, HTTPException, HTTPError, ValueError):
        # The same words for every cause, so that a caller learns nothing of our network.
        raise _refused("could not be fetched from a public address") from None
    finally:
        worker.shutdown(wait=False)
        for each in opened:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    is_translated = any(parsed in network for network in _TRANSLATED)
    return parsed.is_global and not parsed.is_multicast and not is_translated


def resolve(host: str, port: int) -> list[str]:
    """IPv4 first, since the functions may have no IPv6."""
    found = sorted(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda e: e[0])
    return [str(entry[4][0]) for entry in found]


def _get(host: str, port: int, target: str, opened: list[socket.socket], deadline: float) -> bytes:
    addresses = resolve(host.strip("[]"), port)
    if time.monotonic() > deadline or not addresses or not all(map(is_public, addresses)):
        raise OSError("not a public address")
    # To the address that was checked: a second look-up could give another.
    connection = HTTPSConnection(
        addresses[0], port, timeout=SECONDS, server_hostname=host.strip("[]")
    )
    with closing(connection):
        connection.connect()
        opened.append(cast("socket.socket", connection.sock))
        if time.monotonic() > deadline:
            raise TimeoutError
        headers = {"host": host if port == 443 else f"{host}:{port}", "accept": "application/json"}
        connection.request("GET", target, headers=headers, preload_content=False)
        with closing(connection.getresponse()) as reply:
            if reply.status != 200:
                raise _refused(f"answered {reply.status}, and a redirect is never followed")
            if len(body := reply.read(MOST_BYTES + 1, decode_content=False)) > MOST_BYTES:
                raise _refused(f"is over {MOST_BYTES} bytes")
            return body


def _refused(cause: str) -> BadRequest:
    return BadRequest(
        f"The app's description, at its client id, {cause}.", reason="client_document"
    )
