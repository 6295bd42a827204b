"""Whether those who can reach the relayer could reach us: pages in a browser, and consoles."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import httpx

from memory_api_cli.comparison.sides import Side
from memory_api_client import ServiceCredential
from memory_api_common.blocking import finish

# What the SDKs and consoles send to the read routes, and what they read of a reply.
SENT_HEADERS = (
    "authorization",
    "content-type",
    "x-account-id",
    "x-nonce",
    "x-public-key",
    "x-request-id",
    "x-signature",
    "x-timestamp",
)
READ_HEADERS = ("retry-after", "x-auth-error")
# No one lists this origin, so a server that allows it allows all. No request is sent to it.
ANY_ORIGIN = "https://any-origin.invalid"

_CALL = "call the API"

Outcome = Literal["ok", "skipped", "failed"]


class Check(NamedTuple):
    name: str
    outcome: Outcome
    detail: str


def check_access(relayer: Side, here: Side, origins: Sequence[str]) -> Iterator[Check]:
    wildcard = _check_origin(relayer, here, ANY_ORIGIN)
    if wildcard.outcome != "skipped":
        yield wildcard
    elif not origins:
        yield Check("cors", "skipped", "Name the origins of your web pages with --origin.")
    for origin in origins:
        yield _check_origin(relayer, here, origin)
    if isinstance(relayer.client.connection.credential, ServiceCredential):
        yield _check_tokens(relayer, here)


def _check_origin(relayer: Side, here: Side, origin: str) -> Check:
    before, after = _abilities(relayer, origin), _abilities(here, origin)
    page, setting = f"A page on {origin}", origin
    if origin == ANY_ORIGIN:
        page, setting = "A page on any origin", "*"
    if lost := [ability for ability in before if ability not in after]:
        if _CALL in lost:
            fix = f"Add {setting} to the stack's AllowedOrigins."
            return Check("cors", "failed", f"{page} can call the relayer, but not this API. {fix}")
        fix = "Check that no proxy changes the Access-Control headers."
        return Check("cors", "failed", f"{page} could no longer {', '.join(lost)}. {fix}")
    if not after:
        outcome: Outcome = "skipped" if origin == ANY_ORIGIN else "failed"
        return Check("cors", outcome, f"{page} can call neither server. Check its spelling.")
    return Check("cors", "ok", f"{page} can call this API.")


def _abilities(side: Side, origin: str) -> list[str]:
    """What a browser would let a page do, judged by a preflight and by the request after it."""
    connection = side.client.connection
    with side.blamed():
        path = finish(side.client.feed.path("namespaces"))
        request = connection.build("OPTIONS", path)
        request.headers["origin"] = origin
        request.headers["access-control-request-method"] = "GET"
        request.headers["access-control-request-headers"] = ",".join(SENT_HEADERS)
        preflight = finish(connection.exchange(request))
        if not (preflight.is_success and _allows(preflight, origin)):
            return []
        request = connection.build("GET", path, query={"limit": 1})
        request.headers["origin"] = origin
        reply = finish(connection.send(request))
    if not _allows(reply, origin):
        return []
    return [
        _CALL,
        *(f"send {name}" for name in _granted(preflight, "allow-headers", SENT_HEADERS)),
        *(f"read {name}" for name in _granted(reply, "expose-headers", READ_HEADERS)),
    ]


def _allows(response: httpx.Response, origin: str) -> bool:
    return response.headers.get("access-control-allow-origin") in (origin, "*")


def _granted(response: httpx.Response, grant: str, wanted: Sequence[str]) -> list[str]:
    listed = response.headers.get_list(f"access-control-{grant}", split_commas=True)
    names = {name.lower() for name in listed}
    # Browsers do not take `*` to cover Authorization.
    return [name for name in wanted if name in names or ("*" in names and name != "authorization")]


def _check_tokens(relayer: Side, here: Side) -> Check:
    """Each side mints its own tokens for the comparison, which would hide a different secret."""
    theirs, ours = relayer.client.connection, here.client.connection
    request = ours.build("GET", finish(here.client.feed.path("_token_probe")))
    with relayer.blamed():
        request.headers.update(finish(theirs.credential.headers(request, theirs)))
    with here.blamed():
        reply = finish(ours.exchange(request))
        if reply.status_code != 401:
            ours.checked(reply)
            return Check("owner tokens", "ok", "This API accepts the relayer's tokens.")
    fix = "Give the stack the relayer's OWNER_TOKEN_SECRET, in OwnerTokenSecretArn."
    return Check("owner tokens", "failed", f"This API refuses the relayer's tokens. {fix}")
