"""A form that is sent twice acts once. A double click drops a reply, so both get it."""

import time
from collections.abc import Callable

from memory_api.auth import opaque_tokens
from memory_api.console import forms, rendering, sessions
from memory_api.db import redis_store
from memory_api.web.messages import Request, Response

# A reply may hold a new key. It is sealed as the session's credential is.
REPLY_SECONDS = 30
WAITING_SECONDS, POLL_SECONDS = 20, 0.05


def once(request: Request, secret: str, act: Callable[[], Response]) -> Response:
    """Each page's forms have a random field, so only a repeat has the same body."""
    if not (sessions.exists(secret) and forms.read(request)["once"]):
        return act()
    sent = ascii((secret, request.path, request.query_string, request.body(forms.MOST_BYTES)))
    name = opaque_tokens.digest(sent).hex()
    state, kept = f"console:sent:{name}", f"console:reply:{name}"
    ends_at = time.monotonic() + WAITING_SECONDS
    while (was := redis_store.command("SET", state, "running", "NX", "GET", "EX", 60)) is not None:
        if was == b"done" or time.monotonic() > ends_at:
            if sealed := redis_store.command("GET", kept):
                return sessions.unseal(secret, sealed, Response)
            way_on = (forms.last_page(request) or rendering.HOME, "Open the page again")
            return rendering.notice(
                "That form was sent already", "It was not acted on again.", way_on=way_on
            )
        time.sleep(POLL_SECONDS)
    try:
        reply = act()
    except Exception:
        redis_store.command("DEL", state)
        raise
    redis_store.command("SET", kept, sessions.seal(secret, reply), "EX", REPLY_SECONDS)
    redis_store.command("SET", state, "done", "EX", sessions.LONGEST_SECONDS)
    return reply
