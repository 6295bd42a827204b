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
# The lock makes `people disable` wait, so that it also revokes a key that this sign-in is making.
_KNOWN = """
    SELECT person, key_hash, is_linked, disabled_at IS NOT NULL
           AND (issuer, subject) IN (SELECT issuer, subject FROM routines.own_sign_ins(person))
    FROM memory_api.sign_ins JOIN memory_api.people ON address = person
    WHERE issuer = %s AND subject = %s FOR SHARE OF people
"""
_IS_VALID = "SELECT FROM routines.valid_api_keys() WHERE key_hash = %s"
_IS_INVITED = """
    SELECT FROM memory_api.invitations WHERE invitee = %s AND expires_at > memory_api.clock()
"""
_WAS_DISABLED = """
    SELECT FROM memory_api.sign_ins JOIN memory_api.people ON address = person
    WHERE email = %s AND disabled_at IS NOT NULL AND email IN (SELECT routines.emails_of(person))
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
_EMAILS = "SELECT email FROM routines.own_sign_ins(%s) WHERE key_hash = %s"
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
            known = _with_new_key(connection, audit_id, random_address())
        elif not connection.execute(_IS_VALID, (known.key_hash,)).rowcount:
            person = _person_after_key(connection, known, identity.email)
            known = _with_new_key(connection, audit_id, person)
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


def email_of(caller: Caller) -> str | None:
    """Of the one sign-in that acts with the caller's key, if it speaks for the key's owner."""
    emails = database().read(_EMAILS, (caller.owner, caller.key_hash))
    return emails[0][0] if len(emails) == 1 else None


def links_of(person: str) -> list[tuple[str, str]]:
    """Each linked sign-in's key id and email."""
    return [(key_id, email) for key_id, email in database().read(_LINKS, (person,))]


def _known(connection: Connection, identity: Identity) -> _Known | None:
    connection.execute(_ONE_AT_A_TIME, identity[:2])
    found = connection.execute(_KNOWN, identity[:2]).fetchone()
    if found[3] if found else connection.execute(_WAS_DISABLED, (identity.email,)).rowcount:
        raise Forbidden("Your account is disabled. Ask whoever runs this server.")
    return _Known(*found[:3]) if found else None


def _person_after_key(connection: Connection, known: _Known, email: str | None) -> str:
    """Who a sign-in is once its key has ended."""
    if not known.is_linked:
        return known.person
    # Never that key's owner, or someone who had linked a stolen or a lesser key would get it all.
    if _is_invited(connection, email):
        return random_address()
    raise Forbidden(
        "The key that your sign-in was linked to has ended. Sign in with another key, and link it"
        " on the Keys page."
    )


def _with_new_key(connection: Connection, audit_id: str, person: str) -> _Known:
    key, act = api_keys.new_key(), on_behalf_of(audit_id, person, None)
    api_keys.store(connection, act, key, person, scopes.ALL, label="Sign-in")
    return _Known(person, opaque_tokens.digest(key), is_linked=False)


def _is_invited(connection: Connection, email: str | None) -> bool:
    return bool(connection.execute(_IS_INVITED, (email,)).rowcount)


def _admit(connection: Connection, email: str | None) -> None:
    if email is None:
        raise Forbidden("Your sign-in provider did not give an email address that it has verified.")
    is_listed = not {"*", email.rpartition("@")[2]}.isdisjoint(settings().sign_in_domains)
    if not (is_listed or _is_invited(connection, email)):
        raise Forbidden("Your email address has not been invited. Ask whoever runs this server.")
