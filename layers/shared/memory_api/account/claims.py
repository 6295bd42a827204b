"""Claiming a temporary agent: a person signs in, the agent confirms, and its memories move."""

import hmac
from functools import partial

from memory_api.auth import api_keys, opaque_tokens, sandboxes, scopes
from memory_api.auth.audit import on_behalf_of
from memory_api.auth.caller import Caller
from memory_api.auth.sandboxes import Sandbox
from memory_api.db import store
from memory_api.db.connection import Connection, database
from memory_api.errors import Conflict, Forbidden, NotFound

_AGENT_SCOPES = (scopes.READ, scopes.WRITE)
_SET_STATUS = """
    UPDATE memory_api.sandboxes SET status = %s, claimed_with = %s, confirmation_token = %s
    WHERE id = %s
"""
_HAS_CHILD = "SELECT FROM memory_api.api_keys WHERE parent = %s AND label = %s"
_LOCK_KEY = "SELECT FROM memory_api.api_keys WHERE id = %s FOR SHARE"
_CLAIMANT = "SELECT owner, expires_at FROM routines.valid_api_keys() WHERE id = %s"


def by_code(claim_code: str) -> Sandbox:
    digest = opaque_tokens.digest(claim_code.strip())
    rows = database().read(f"{sandboxes.LIVE} AND claim_code_hash = %s", (digest,))
    if not rows:
        raise NotFound("This link is not valid, or its agent has expired. Ask it for a new one.")
    return Sandbox(*rows[0])


def claim(sandbox: Sandbox, claimant: Caller) -> None:
    if claimant.team or not claimant.scopes.issuperset(_AGENT_SCOPES):
        raise Forbidden("Use a personal key that has both memory:read and memory:write.")
    with database().transaction() as connection:
        api_keys.hold(connection, claimant.key_id, claimant.key_hash)
        sandbox = _locked(connection, sandbox)
        if sandbox.status != "unclaimed":
            # The same person may send their form again. Once the agent has collected its key,
            # `claimed_with` is cleared, and that key's parent shows who claimed it.
            if claimant.key_id == sandbox.claimed_with or (
                sandbox.claimed_with is None
                and connection.execute(_HAS_CHILD, (claimant.key_id, sandbox.client_name)).rowcount
            ):
                return
            raise Conflict(
                "Another key has claimed this agent. If it is not yours, have the agent deny it."
            )
        pending = ("pending_bind_confirmation", claimant.key_id, opaque_tokens.new(), sandbox.id)
        connection.execute(_SET_STATUS, pending)


def confirm(audit_id: str, sandbox: Sandbox, confirmation_token: str) -> None:
    move = partial(_confirm, audit_id, sandbox, confirmation_token)
    store.in_turn(sandbox.owner, move, store.PATIENT_SECONDS, is_long_write=True)


def _confirm(
    audit_id: str, sandbox: Sandbox, confirmation_token: str, connection: Connection
) -> None:
    with connection.transaction():
        sandbox = _locked(connection, sandbox)
        if sandbox.confirmation_token is None:
            raise _no_claim()
        presented = opaque_tokens.digest(confirmation_token)
        if not hmac.compare_digest(presented, opaque_tokens.digest(sandbox.confirmation_token)):
            raise Forbidden("the confirmation token is wrong", code="invalid_confirmation_token")
        claimant = connection.execute(_CLAIMANT, (sandbox.claimed_with,)).fetchone()
        if claimant is None:
            raise Conflict("the claimant's key has ended, so the claim can only be denied")
        # The status first: it waits for the sandbox's writes in flight, and stops later ones.
        connection.execute(_SET_STATUS, ("claimed", sandbox.claimed_with, None, sandbox.id))
        act = on_behalf_of(audit_id, claimant[0], sandbox.claimed_with)
        moving = (sandbox.owner, claimant[0], *act.arguments())
        connection.execute("SELECT routines.move_content(%s, %s, %s, %s)", moving)


def deny(sandbox: Sandbox) -> None:
    with database().transaction() as connection:
        if _locked(connection, sandbox).confirmation_token is None:
            raise _no_claim()
        connection.execute(_SET_STATUS, ("unclaimed", None, None, sandbox.id))


def collect_key(audit_id: str, sandbox: Sandbox) -> str | None:
    """A claimed agent's own API key, given once. It ends with the key that claimed the agent."""
    with database().transaction() as connection:
        # Replacing a key locks it and then its sandboxes. Another order here could deadlock.
        connection.execute(_LOCK_KEY, (sandbox.claimed_with,))
        parent = _locked(connection, sandbox).claimed_with
        claimant = connection.execute(_CLAIMANT, (parent,)).fetchone()
        if claimant is None:
            return None
        owner, expires_at = claimant
        key = api_keys.new_key()
        api_keys.store(
            connection,
            on_behalf_of(audit_id, owner, parent),
            key,
            owner,
            _AGENT_SCOPES,
            label=sandbox.client_name,
            expires_at=expires_at,
            parent=parent,
        )
        connection.execute(_SET_STATUS, ("claimed", None, None, sandbox.id))
    return key


def _locked(connection: Connection, sandbox: Sandbox) -> Sandbox:
    row = connection.execute(f"{sandboxes.LIVE} AND id = %s FOR UPDATE", (sandbox.id,)).fetchone()
    if row is None:
        raise NotFound("This agent has expired.")
    return Sandbox(*row)


def _no_claim() -> Conflict:
    return Conflict("no claim on this agent is waiting", code="no_pending_claim")
