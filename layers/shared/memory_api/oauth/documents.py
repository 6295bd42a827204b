"""Fetches a client ID metadata document. Anyone can name its URL, so the fetch is fenced in."""

from urllib3.util import parse_url

from memory_api.errors import BadRequest
from memory_api.web import outbound

SECONDS = 3
MOST_BYTES = 16 * 1024
LONGEST_URL = 500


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

    try:
        headers = {"accept": "application/json"}
        reply = outbound.request(
            "GET", client_id, headers, seconds=SECONDS, most_bytes=MOST_BYTES + 1
        )
    except outbound.Failed:
        raise _refused("could not be fetched from a public address") from None
    if reply.status != 200:
        raise _refused(f"answered {reply.status}, and a redirect is never followed")
    if len(reply.body) > MOST_BYTES:
        raise _refused(f"is over {MOST_BYTES} bytes")
    return reply.body


def _refused(cause: str) -> BadRequest:
    return BadRequest(
        f"The app's description, at its client id, {cause}.", reason="client_document"
    )
