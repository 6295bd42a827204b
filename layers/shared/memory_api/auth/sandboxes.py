"""Temporary agents: a small space with no sign-in, which a person can later claim."""

from datetime import timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from memory_api.auth import opaque_tokens, scopes, screening
from memory_api.auth.caller import Caller, Surface
from memory_api.db.connection import database
from memory_api.errors import ConfirmationRequired, Unauthenticated
from memory_api_common.addresses import random_address

Status = Literal["unclaimed", "pending_bind_confirmation", "claimed"]

TOKEN_PREFIX = "mot_"
MOST_MEMORIES = 100
# Anyone can fill a sandbox, and a claim must be able to move all of it in one request.
MOST_CONTENT_BYTES = 16 * 1024
MOST_JSON_BYTES = 4 * 1024
EARLIER_VERSIONS_KEPT = 1
IDLE_LIFE = timedelta(days=14)
LONGEST_LIFE = timedelta(days=30)

_SCOPES = frozenset({scopes.READ, scopes.WRITE})
_REGISTER = """
    INSERT INTO memory_api.sandboxes (
        owner, token_hash, claim_code_hash, client_name, created_at, expires_at)
    VALUES (%s, %s, %s, %s, memory_api.clock(), memory_api.clock() + %s) RETURNING id
"""
LIVE = """
    SELECT id, owner, client_name, status, confirmation_token, claimed_with
    FROM memory_api.sandboxes WHERE expires_at > memory_api.clock()
"""
_KEEP_ALIVE = """
    UPDATE memory_api.sandboxes SET expires_at = least(memory_api.clock() + %s, created_at + %s)
    WHERE owner = %s RETURNING id
"""


class Registration(NamedTuple):
    agent_id: UUID
    token: str
    claim_code: str


class Sandbox(NamedTuple):
    id: UUID
    owner: str
    client_name: str
    status: Status
    confirmation_token: str | None
    claimed_with: str | None


def register(client_name: str) -> Registration:
    token, claim_code = opaque_tokens.new(TOKEN_PREFIX), opaque_tokens.new()
    hashes = (opaque_tokens.digest(token), opaque_tokens.digest(claim_code))
    owner = random_address()
    with database().transaction() as connection:
        [(agent_id,)] = connection.execute(_REGISTER, (owner, *hashes, client_name, IDLE_LIFE))
    return Registration(agent_id, token, claim_code)


def by_token(token: str) -> Sandbox:
    if not token.startswith(TOKEN_PREFIX):
        # Screening would note it as unknown, and refuse a good API key on its own routes too.
        raise Unauthenticated("credential_not_for_this_route")
    digest = opaque_tokens.digest(token)
    rows = screening.look_up(
        digest, lambda: database().read(f"{LIVE} AND token_hash = %s", (digest,))
    )
    if not rows:
        raise Unauthenticated("sandbox_unknown_or_expired")
    return Sandbox(*rows[0])


def identify(token: str) -> Caller:
    """Not cached: a claim must stop the agent's next call."""
    sandbox = by_token(token)
    if sandbox.confirmation_token:
        raise ConfirmationRequired(sandbox.confirmation_token)
    if sandbox.status == "claimed":
        raise Unauthenticated("sandbox_claimed")
    return caller_of(sandbox)


def caller_of(sandbox: Sandbox) -> Caller:
    return Caller(sandbox.owner, _SCOPES, Surface.REST, str(sandbox.id), is_temporary=True)


def keep_alive(owner: str) -> None:
    database().read(_KEEP_ALIVE, (IDLE_LIFE, LONGEST_LIFE, owner))
