"""The stored webhooks, for an owner's key and for an operator."""

import base64
import secrets

import msgspec
from urllib3.util import parse_url

from memory_api.auth.audit import Act
from memory_api.config.settings import settings
from memory_api.db.connection import Connection
from memory_api.errors import BadRequest, Conflict, NotFound
from memory_api.push.delivery import KEY_ENDED
from memory_api.web import outbound
from memory_api_common.replies.webhooks import NewWebhook, Webhook

MOST_WEBHOOKS = 10
LONGEST_URL = 2000
LOOK_UP_SECONDS = 3

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('memory_api.watchers'), hashtext(%s))"
_ADD = """
    INSERT INTO memory_api.watchers (id, gateway, owner, created_at, key_hash, url, secret)
    VALUES (%s, 'webhooks', %s, memory_api.clock(), %s, %s, %s)
"""
_LIST = """
    SELECT json_build_object(
        'id', id, 'owner', owner, 'url', url, 'created_at', routines.rfc3339(created_at),
        'status', status, 'last_delivery_at', routines.rfc3339(told_at),
        'last_error', CASE WHEN has_ended THEN %(ended)s ELSE last_error END,
        'last_error_at', routines.rfc3339(last_error_at),
        'next_attempt_at', CASE status WHEN 'retrying' THEN routines.rfc3339(not_before) END)::text
    FROM memory_api.watchers, LATERAL (
        SELECT key_hash IS NOT NULL AND NOT is_disabled AND NOT EXISTS (
            SELECT FROM routines.valid_api_keys() key WHERE key.key_hash = watchers.key_hash)
    ) AS key (has_ended), LATERAL (
        SELECT CASE WHEN is_disabled OR has_ended THEN 'disabled'
                    WHEN failures > 0 THEN 'retrying' ELSE 'active' END) AS now (status)
    WHERE url IS NOT NULL AND (%(owner)s::text IS NULL OR owner = %(owner)s) ORDER BY created_at
"""
_REMOVE = """
    DELETE FROM memory_api.watchers
    WHERE id = %s AND url IS NOT NULL AND owner = coalesce(%s::text, owner) RETURNING owner
"""


def checked_url(text: str) -> str:
    """Its one spelling. Each delivery checks the address again."""
    try:
        url = parse_url(text.strip())
    except ValueError:
        url = parse_url("")
    if url.scheme not in ("http", "https") or not url.host or url.port == 0:
        raise BadRequest("url must look like https://example.com/hooks/memory")
    if url.auth or len(url.url) > LONGEST_URL:
        raise BadRequest(f"url must have no login, and at most {LONGEST_URL} characters")
    try:
        outbound.check_address(url.url, LOOK_UP_SECONDS, settings().webhook_networks)
    except outbound.Failed as failure:
        advice = "The operator can allow other networks, in WEBHOOK_ALLOWED_NETWORKS"
        raise BadRequest(f"The receiver {failure}. {advice}", code="address_refused") from None
    return url._replace(fragment=None, path=url.path or "/").url


def add(
    connection: Connection, act: Act, owner: str, url: str, key_hash: bytes | None
) -> NewWebhook:
    """In a transaction. It takes the place of a disabled one with the same URL."""
    connection.execute(_LOCK, (owner,))
    existing = listed(connection, owner)
    if same := next((each for each in existing if each.url == url), None):
        if same.status != "disabled":
            raise Conflict(f"{same.id} already has that URL. Delete it to get a new secret")
        remove(connection, act, same.id, owner)
    elif len(existing) >= MOST_WEBHOOKS:
        raise Conflict(f"An owner can have {MOST_WEBHOOKS} webhooks. Delete one first")
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    made = NewWebhook(f"wh_{secrets.token_hex(8)}", url, secret)
    connection.execute(_ADD, (made.id, owner, key_hash, url, secret))
    act.record(connection, owner, "webhook.create", [made.id])
    return made


def listed(connection: Connection, owner: str | None) -> list[Webhook]:
    rows = connection.execute(_LIST, {"owner": owner, "ended": KEY_ENDED})
    return [msgspec.json.decode(text, type=Webhook) for (text,) in rows]


def remove(connection: Connection, act: Act, webhook_id: str, owner: str | None) -> None:
    if (removed := connection.execute(_REMOVE, (webhook_id, owner)).fetchone()) is None:
        raise NotFound("webhook not found")
    act.record(connection, removed[0], "webhook.delete", [webhook_id])
