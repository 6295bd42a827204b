"""Who may sign in through the OpenID provider, and as which person."""

from typing import NamedTuple

from memory_api.auth import api_keys, opaque_tokens, scopes
from memory_api.auth.audit import Act, actor_of, on_behalf_of
from memory_api.auth.caller import Caller
from memory_api.config.settings import settings
from memory_api.db.connection import Connection, database
from memory_api.errors import Conflict, Forbidden
from memory_api_common.addresses import random_address

# So that two first sign-ins at once make one person.
_ONE_AT_A_TIME = "SELECT pg_advisory_xact_lock(hashtextextended(%s || ' ' || %s, 0))"
# Disabling a person waits for this, and so finds the key that is being made.
_KNOWN = """
    SELECT person, key_hash, is_linked, disabled_at IS NOT NULL
    FROM memory_api.sign_ins JOIN memory_api.people ON address = person
    WHERE issuer = %s AND subject = %s FOR SHARE OF people
"""
_IS_VALID = "SELECT FROM routines.valid_api_keys() WHERE key_hash = %s"
_IS_INVITED = """
    SELECT FROM memory_api.invitations WHERE invitee = %s AND expires_at > memory_api.clock()
"""
_WAS_DISABLED = """
    SELECT FROM memory_api.sign_ins JOIN memory_api.people ON address = person
    WHERE email = %s AND disabled_at IS NOT NULL
"""
_KEEP = """
    INSERT INTO memory_api.sign_ins (issuer, subject, email, person, key_hash, is_linked)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (issuer, subject) DO UPDATE SET email = excluded.email, person = excluded.person,
        key_hash = excluded.key_hash, is_linked = excluded.is_linked
"""
_HAS_ANYTHING = """
    SELECT FROM memory_api.corpora WHERE owner = %(person)s AND bytes > 0
    UNION ALL SELECT FROM memory_api.team_members WHERE member = %(person)s
    UNION ALL SELECT FROM memory_api.oauth_grants WHERE person = %(person)s
    UNION ALL SELECT FROM routines.valid_api_keys() WHERE owner = %(person)s AND parent IS NOT NULL
"""
_END_KEY = "SELECT routines.revoke_key(id, %s, %s) FROM memory_api.api_keys WHERE key_hash = %s"
_EMAILS = "SELECT coalesce(email, '') FROM memory_api.sign_ins WHERE person = %s AND key_hash = %s"
_LINKS = """
    SELECT id, coalesce(email, 'an unverified address')
    FROM memory_api.sign_ins JOIN memory_api.api_keys USING (key_hash)
    WHERE person = %s AND is_linked
"""


class Identity(NamedTuple):
    issuer: str
    subject: str
    # None unless the provider has verified it.
    email: str | None


class _Known(NamedTuple):
    person: str
    key_hash: bytes
    is_linked: bool


def enter(audit_id: str, identity: Identity) -> bytes:
    """The hash of the key that their session acts with."""
    with database().transaction() as connection:
        known = _known(connection, identity)
        if known is None:
            _admit(connection, identity.email)
        if known is None or not connection.execute(_IS_VALID, (known.key_hash,)).rowcount:
            # A new key would give whoever linked a leaked or a weak one more than they had.
            if known and known.is_linked and _is_invited(connection, identity.email):
                known = None
            elif known and known.is_linked:
                raise Forbidden(
                    "The key that your sign-in was linked to has ended. Sign in with another key,"
                    " and link it on the Keys page."
                )
            person, key = known.person if known else random_address(), api_keys.new_key()
            act = on_behalf_of(audit_id, person, None)
            api_keys.store(connection, act, key, person, scopes.ALL, label="Sign-in")
            known = _Known(person, opaque_tokens.digest(key), is_linked=False)
        connection.execute(_KEEP, (*identity, *known))
    return known.key_hash


def link(audit_id: str, identity: Identity, holder: Caller) -> None:
    """From now on, this identity signs in with the holder's key."""
    act = Act(audit_id, actor_of(holder, via="console"))
    with database().transaction() as connection:
        known = _known(connection, identity)
        api_keys.hold(connection, holder.key_id, holder.key_hash)
        if known and known.key_hash == holder.key_hash:
            return
        if known and not known.is_linked:
            if connection.execute(_HAS_ANYTHING, {"person": known.person}).rowcount:
                raise Conflict(
                    "That sign-in has an account of its own, with memories, keys, assistants or"
                    " teams. Linking would cut you off from them, so nothing was changed."
                )
            connection.execute(_END_KEY, (*act.arguments(), known.key_hash))
        connection.execute(_KEEP, (*identity, holder.owner, holder.key_hash, True))
        act.record(connection, holder.owner, "key.link", [str(holder.key_id)])


def emails_of(caller: Caller) -> list[str]:
    """Of those who sign in with the caller's key. One that is not verified is empty."""
    return [email for (email,) in database().read(_EMAILS, (caller.owner, caller.key_hash))]


def links_of(person: str) -> list[tuple[str, str]]:
    """Each linked sign-in's key id and email."""
    return [(key_id, email) for key_id, email in database().read(_LINKS, (person,))]


def _known(connection: Connection, identity: Identity) -> _Known | None:
    connection.execute(_ONE_AT_A_TIME, identity[:2])
    found = connection.execute(_KNOWN, identity[:2]).fetchone()
    if found[3] if found else connection.execute(_WAS_DISABLED, (identity.email,)).rowcount:
        raise Forbidden("Your account is disabled. Ask whoever runs this server.")
    return _Known(*found[:3]) if found else None


def _is_invited(connection: Connection, email: str | None) -> bool:
    return bool(connection.execute(_IS_INVITED, (email,)).rowcount)


def _admit(connection: Connection, email: str | None) -> None:
    if email is None:
        raise Forbidden("Your sign-in provider did not give an email address that it has verified.")
    is_listed = not {"*", email.rpartition("@")[2]}.isdisjoint(settings().sign_in_domains)
    if not (is_listed or _is_invited(connection, email)):
        raise Forbidden("Your email address has not been invited. Ask whoever runs this server.")
