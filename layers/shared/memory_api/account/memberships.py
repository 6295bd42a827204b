"""The teams in which a person has a role."""

from typing import NamedTuple

from memory_api.auth.caller import Caller
from memory_api.db.connection import database

_TEAMS = """
    SELECT address, name, role FROM memory_api.team_members JOIN memory_api.teams ON address = team
    WHERE member = %s AND active AND team = coalesce(%s::text, team) ORDER BY name LIMIT 100
"""


class Membership(NamedTuple):
    team_id: str
    name: str
    role: str


def teams_of(caller: Caller) -> list[Membership]:
    if caller.person is None or caller.user_id is not None:
        return []
    return [Membership(*row) for row in database().read(_TEAMS, (caller.person, caller.team))]
