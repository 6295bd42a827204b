"""Teams and their members."""

from psycopg.rows import dict_row

from memory_api.account import memberships
from memory_api.admin.step import STATEMENT_SECONDS, OperatorError, Step
from memory_api.auth.audit import by_the_operator
from memory_api.db.connection import Connection, Database
from memory_api_common.addresses import parse_address

# An id comes before a name, and the operator's own team before those that people made.
_FIND = """
    SELECT address FROM memory_api.teams
    WHERE address = %(address)s OR lower(name) = lower(%(name)s)
    ORDER BY address = %(address)s DESC, is_the_operators DESC FETCH FIRST ROW WITH TIES
"""
_LIST = """
    SELECT address AS team_id, name, coalesce((
        SELECT json_agg(json_build_object('owner', member, 'role', role, 'active', active)
                        ORDER BY member)
        FROM memory_api.team_members WHERE team = address), '[]') AS members
    FROM memory_api.teams ORDER BY created_at
"""


def create_team(database: Database, name: str) -> Step:
    if not name.strip():
        raise OperatorError("A team needs a name.")
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        made = memberships.create(connection, by_the_operator(), name.strip())
        if made is None:
            raise OperatorError("There is already a team of that name.")
    return Step({"team_id": made})


def list_teams(database: Database) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        return Step({"teams": connection.cursor(row_factory=dict_row).execute(_LIST).fetchall()})


def set_member(database: Database, team: str, member: str, role: str, active: bool = True) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        refuse_a_team(connection, member)
        team = find_team(connection, team)
        memberships.set_role(connection, by_the_operator(), team, member, role, active=active)
    return Step()


def remove_member(database: Database, team: str, member: str) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        team = find_team(connection, team)
        if not memberships.remove(connection, by_the_operator(), team, member):
            raise OperatorError("That owner is not a member of the team.")
    return Step()


def find_team(connection: Connection, id_or_name: str) -> str:
    wanted = {"address": parse_address(id_or_name), "name": id_or_name.strip()}
    found = [str(address) for (address,) in connection.execute(_FIND, wanted)]
    if not found:
        raise OperatorError("There is no such team. `memory-api teams list` shows them.")
    if len(found) > 1:
        raise OperatorError(f"Several teams have that name. Give one of {', '.join(found)}.")
    return found[0]


def refuse_a_team(connection: Connection, address: str) -> None:
    """A key owned by a team's own address would reach its data with no role at all."""
    if connection.execute("SELECT FROM memory_api.teams WHERE address = %s", (address,)).rowcount:
        raise OperatorError("That address is a team's. Give a member's address instead.")
