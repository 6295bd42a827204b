"""Teams and their members, as both a team's admins and the operator change them."""

from memory_api.auth.audit import Act
from memory_api.auth.caller import Caller
from memory_api.db.connection import Connection, database
from memory_api_common.addresses import random_address
from memory_api_common.replies.teams import Team

MOST_TEAMS = 100

_TEAMS = f"""
    SELECT address, name, role FROM memory_api.team_members JOIN memory_api.teams ON address = team
    WHERE member = %s AND active AND team = coalesce(%s::text, team)
    ORDER BY name LIMIT {MOST_TEAMS}
"""
_CREATE = """
    INSERT INTO memory_api.teams (address, name, is_the_operators) VALUES (%s, %s, %s)
    ON CONFLICT DO NOTHING RETURNING address
"""
_SET_MEMBER = """
    INSERT INTO memory_api.team_members AS old VALUES (%s, %s, %s, %s)
    ON CONFLICT (team, member) DO UPDATE SET role = excluded.role, active = excluded.active
    WHERE (old.role, old.active) <> (excluded.role, excluded.active)
"""
_REMOVE_MEMBER = "DELETE FROM memory_api.team_members WHERE team = %s AND member = %s"
# Any change of role ends older invitations, which could otherwise be accepted to undo it.
_UNINVITE = """
    DELETE FROM memory_api.invitations WHERE team = %s AND invitee IN (SELECT routines.names_of(%s))
"""


def teams_of(caller: Caller) -> list[Team]:
    if caller.person is None or caller.user_id is not None:
        return []
    return [Team(*row) for row in database().read(_TEAMS, (caller.person, caller.team))]


def create(connection: Connection, act: Act, name: str) -> str | None:
    """None if the operator is making it, and has given another team that name."""
    team = (random_address(), name, act.actor.get("via") == "operator")
    if made := connection.execute(_CREATE, team).fetchone():
        act.record(connection, made[0], "team.create", made)
    return made[0] if made else None


def set_role(
    connection: Connection, act: Act, team: str, member: str, role: str, *, active: bool = True
) -> None:
    uninvite(connection, team, member)
    if connection.execute(_SET_MEMBER, (team, member, role, active)).rowcount:
        act.record(
            connection, team, f"member.make_{role}" if active else "member.suspend", [member]
        )


def remove(connection: Connection, act: Act, team: str, member: str) -> bool:
    uninvite(connection, team, member)
    if was_one := bool(connection.execute(_REMOVE_MEMBER, (team, member)).rowcount):
        act.record(connection, team, "member.remove", [member])
    return was_one


def uninvite(connection: Connection, team: str, person: str) -> None:
    connection.execute(_UNINVITE, (team, person))
