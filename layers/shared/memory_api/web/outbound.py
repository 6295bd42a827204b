"""A request to an address that a caller chose. It must not reach our own network, or hold us up."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from typing import NamedTuple, TypeVar, cast

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError
from urllib3.util import Url, parse_url

from memory_api.process import once_per_process

T = TypeVar("T")
Networks = Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network]

CONNECT_SECONDS = 5
# These look global, but carry an IPv4 address that may not be.
_TRANSLATED = tuple(map(ipaddress.ip_network, ("64:ff9b::/96", "2002::/16", "::/96")))


class Failed(Exception):
    """Its text follows "the receiver", and tells nothing of our network."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def request(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    *,
    seconds: float,
    most_bytes: int = 0,
    allowed: Networks = (),
) -> Reply:
    """It follows no redirect, and reads only `most_bytes` of the reply's body."""
    parsed, deadline = parse_url(url), time.monotonic() + seconds
    opened: list[socket.socket] = []

    def exchange() -> Reply:
        with closing(_connected(parsed, allowed, deadline)) as connection:
            opened.append(cast("socket.socket", connection.sock))
            if time.monotonic() > deadline:
                raise TimeoutError
            connection.timeout = seconds
            sent = {"host": str(parsed.netloc), **headers}
            connection.request(method, parsed.request_uri, body, sent, preload_content=False)
            with closing(connection.getresponse()) as reply:
                content = reply.read(most_bytes, decode_content=False) if most_bytes else b""
                return Reply(reply.status, reply.headers, content)

    try:
        return _within(seconds, exchange)
    finally:
        for each in opened:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def check_address(url: str, seconds: float, allowed: Networks = ()) -> None:
    """Fails as `request` would for this URL's address, and sends nothing to it."""
    _within(seconds, lambda: _addresses(parse_url(url), allowed))


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    is_translated = any(parsed in network for network in _TRANSLATED)
    return parsed.is_global and not parsed.is_multicast and not is_translated


def resolve(host: str, port: int) -> list[str]:
    """IPv4 first, since the functions may have no IPv6."""
    found = sorted(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda e: e[0])
    return [str(entry[4][0]) for entry in found]


def _within(seconds: float, work: Callable[[], T]) -> T:
    # A socket's timeout is for each read, and none covers a name's look-up.
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(work).result(seconds)
    except TimeoutError:
        raise Failed(f"gave no answer in {seconds:g} seconds") from None
    except ssl.SSLCertVerificationError:
        raise Failed("has no valid certificate for its name") from None
    except (OSError, HTTPException, HTTPError, ValueError):
        raise Failed("refused the connection, or broke it off") from None
    finally:
        worker.shutdown(wait=False)


def _addresses(url: Url, allowed: Networks) -> list[str]:
    def may_be_used(address: str) -> bool:
        is_listed = any(ipaddress.ip_address(address) in network for network in allowed)
        return is_listed or (url.scheme == "https" and is_public(address))

    # A name that we cannot find fails as a private one does.
    with suppress(OSError, ValueError):
        addresses = resolve(str(url.host).strip("[]"), _port(url))
        if addresses and all(map(may_be_used, addresses)):
            return addresses
    raise Failed("is not at a public address that takes HTTPS")


def _connected(url: Url, allowed: Networks, deadline: float) -> HTTPConnection:
    # To an address that was checked: a second look-up could give another.
    *others, last = _addresses(url, allowed)
    for address in others:
        with suppress(ConnectTimeoutError):
            return _connected_to(address, url, deadline)
    return _connected_to(last, url, deadline)


def _connected_to(address: str, url: Url, deadline: float) -> HTTPConnection:
    if (seconds := min(CONNECT_SECONDS, deadline - time.monotonic())) <= 0:
        raise TimeoutError
    connection = HTTPConnection(address, _port(url), timeout=seconds)
    if url.scheme == "https":
        name = str(url.host).strip("[]")
        connection = HTTPSConnection(
            address, _port(url), timeout=seconds, server_hostname=name, ssl_context=_tls()
        )
    connection.connect()
    return connection


def _port(url: Url) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


# Loading the root certificates takes longer than a request.
_tls = once_per_process(ssl.create_default_context)
