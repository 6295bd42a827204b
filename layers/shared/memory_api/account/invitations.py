"""Invitations, to a team or only to sign in. We send no email: the invitee finds it here."""

import re
from datetime import timedelta

from memory_api.db.connection import Connection
from memory_api_common.addresses import parse_address

LIFE = timedelta(days=14)

_EMAIL = re.compile(r"(?:[^<>]*<)?(?:mailto:)?([^\s@<>,;]+@[^\s@<>,;]+\.[^\s@<>,;]+)>?")
_PURGE = """
    DELETE FROM memory_api.invitations
    WHERE team IS NOT DISTINCT FROM %s AND expires_at <= memory_api.clock()
"""
_ADD = """
    INSERT INTO memory_api.invitations VALUES (%s, %s, %s, memory_api.clock() + %s, %s)
    ON CONFLICT (invitee, coalesce(team, ''))
    DO UPDATE SET role = excluded.role, expires_at = excluded.expires_at,
                  invited_by = excluded.invited_by
    RETURNING routines.rfc3339(expires_at)
"""


def invitee_named(text: str) -> str:
    """An email address as a mail program copies it, or a person's whole address."""
    text = text.strip().lower()
    if len(text) <= 320 and text.isprintable() and (email := _EMAIL.fullmatch(text)):
        return email[1]
    if len(text) >= 64 and (address := parse_address(text)):
        return address
    raise ValueError("Give one email address, or a person's owner address")


def add(
    connection: Connection, invitee: str, team: str | None, role: str | None, by: str | None
) -> str:
    """Gives its expiry. Inviting someone again replaces their invitation."""
    connection.execute(_PURGE, (team,))
    return str(connection.execute(_ADD, (invitee, team, role, LIFE, by)).fetchall()[0][0])
