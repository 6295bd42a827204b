"""The people who have keys or sign in."""

from psycopg.rows import dict_row

from memory_api.account import invitations, memberships
from memory_api.admin.step import STATEMENT_SECONDS, OperatorError, Step
from memory_api.auth.audit import by_the_operator
from memory_api.db.connection import Connection, Database

_LIST = """
    SELECT address AS person, disabled_at IS NOT NULL AS disabled,
           ARRAY(SELECT routines.emails_of(address)) AS emails
    FROM memory_api.people ORDER BY created_at
"""
_FIND = """
    SELECT address FROM memory_api.people WHERE address = %(name)s
    UNION SELECT person FROM memory_api.sign_ins
    WHERE email = %(name)s AND email IN (SELECT routines.emails_of(person))
"""
_SET_DISABLED = """
    UPDATE memory_api.people SET disabled_at = CASE WHEN %(disabled)s THEN now() END
    WHERE address = %(person)s AND (disabled_at IS NULL) = %(disabled)s
"""
_REVOKE_ALL = """
    SELECT routines.revoke_key(id, %s, %s) FROM memory_api.api_keys
    WHERE owner = %s AND parent IS NULL AND revoked_at IS NULL
"""
_UNINVITE = """
    DELETE FROM memory_api.invitations
    WHERE invitee IN (SELECT routines.names_of(%(name)s)) OR invited_by = %(name)s
"""
# Sign-ins with this email that do not count as a person's own, being linked through a limited key.
_UNLINK = """
    DELETE FROM memory_api.sign_ins
    WHERE email = %(name)s AND email NOT IN (SELECT routines.emails_of(person))
"""
_ROLES = "SELECT team, role FROM memory_api.team_members WHERE member = %s"
_IS_DISABLED = "SELECT disabled_at IS NOT NULL FROM memory_api.people WHERE address = %s FOR SHARE"


def list_people(database: Database) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        return Step({"people": connection.cursor(row_factory=dict_row).execute(_LIST).fetchall()})


def invite_person(database: Database, email: str) -> Step:
    if "@" not in (invitee := _named(email)):
        raise OperatorError("Give an email address.")
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        return Step({"expires_at": invitations.add(connection, invitee, None, None, None)})


def set_disabled(database: Database, person: str, disabled: bool) -> Step:
    """Their keys are revoked, so enabling them again brings back nothing that may have leaked."""
    act, name = by_the_operator(), _named(person)
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        found = [address for (address,) in connection.execute(_FIND, {"name": name})]
        ways_in = (_UNINVITE, _UNLINK) if disabled else ()
        ended = sum(connection.execute(each, {"name": name}).rowcount for each in ways_in)
        if not (found or ended):
            raise OperatorError("There is no such person. `memory-api people list` shows them.")
        if len(found) > 1:
            raise OperatorError(f"Several people have that email. Give one of {', '.join(found)}.")
        for address in found:
            if connection.execute(
                _SET_DISABLED, {"person": address, "disabled": disabled}
            ).rowcount:
                action = "person.disable" if disabled else "person.enable"
                act.record(connection, address, action, [address])
            if disabled:
                connection.execute(_UNINVITE, {"name": address})
                # Suspend their roles, so that no team relies on an admin who cannot act.
                for team, role in connection.execute(_ROLES, (address,)).fetchall():
                    memberships.set_role(connection, act, team, address, role, active=False)
                connection.execute(_REVOKE_ALL, (*act.arguments(), address))
    return Step()


def refuse_the_disabled(connection: Connection, address: str) -> None:
    if connection.execute(_IS_DISABLED, (address,)).fetchone() == (True,):
        raise OperatorError("That person is disabled. Run `memory-api people enable` first.")


def _named(text: str) -> str:
    try:
        return invitations.invitee_named(text)
    except ValueError as error:
        raise OperatorError(f"{error}.") from None
