"""Making a team, and running it. A team's name works wherever its id does."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import AfterValidator

from memory_api.account import invitations, memberships
from memory_api.auth import scopes, spaces
from memory_api.auth.audit import Act, actor_of
from memory_api.auth.caller import Caller
from memory_api.config.settings import settings
from memory_api.db.connection import Connection, database
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import NO_SCOPE, changes_access, operation
from memory_api.declarations.requests import Input, about
from memory_api.errors import BadRequest, Conflict, Forbidden, InsufficientScope, NotFound
from memory_api_common.addresses import parse_address
from memory_api_common.replies.account import Ended
from memory_api_common.replies.teams import (
    Invitation,
    InvitingTeam,
    Member,
    Members,
    Role,
    Team,
    Teams,
)

MOST_MEMBERS = 1000

_INVITED_TO = f"""
    SELECT DISTINCT ON (name, team) team, name, role,
           coalesce((SELECT routines.emails_of(invited_by) LIMIT 1), invited_by)
    FROM memory_api.invitations JOIN memory_api.teams ON address = team
    WHERE invitee IN (SELECT routines.names_of(%(person)s)) AND expires_at > memory_api.clock()
      AND NOT EXISTS (
          SELECT FROM memory_api.team_members WHERE team = address AND member = %(person)s)
    ORDER BY name, team, expires_at DESC LIMIT {memberships.MOST_TEAMS}
"""
_MEMBERS = """
    SELECT member, (SELECT routines.emails_of(member) LIMIT 1), role, active
    FROM memory_api.team_members WHERE team = %s ORDER BY 2, 1
"""
_INVITATIONS = """
    SELECT invitee, role, routines.rfc3339(expires_at) FROM memory_api.invitations
    WHERE team = %s AND expires_at > memory_api.clock() ORDER BY invitee
"""
_IS_A_MEMBER = """
    SELECT FROM memory_api.team_members
    WHERE team = %s AND %s IN (SELECT routines.names_of(member))
"""
_UNINVITE = "DELETE FROM memory_api.invitations WHERE team = %s AND invitee = %s"
_LOCK = "SELECT FROM memory_api.teams WHERE address = %s FOR NO KEY UPDATE"
_LOCK_PERSON = "SELECT FROM memory_api.people WHERE address = %s FOR NO KEY UPDATE"
_ROLES = "SELECT member, role, active FROM memory_api.team_members WHERE team = %s"

_Role = Annotated[Role, fields.AnyCase]
_Invitee = Annotated[str, AfterValidator(invitations.invitee_named)]


class OneTeam(Input):
    team: fields.Name = about("The team's id or its name.")


class OneMember(OneTeam):
    person: fields.Name = about("The member's `person`.")


@operation({"GET /teams": "listTeams"}, scope=NO_SCOPE)
def list_teams(access: Access, request: Input) -> Teams:
    """List your teams, and those that you are invited to.

    A key that is bound to a team lists only that one.
    """
    return Teams(memberships.teams_of(access.caller), invitations_of(access.caller))


class CreateTeam(Input):
    name: fields.Name = about("No other team of yours may have it, in any letter case.")


@changes_access(
    {"POST /teams": "createTeam"},
    scope=scopes.MANAGE_KEYS,
    budget="memory_write",
    status=201,
    errors=[BadRequest, Conflict],
    example={"name": "Research"},
)
def create_team(access: Access, request: CreateTeam) -> Team:
    """Make a team, with you as its admin.

    A person may be in 100 teams.
    """
    if spaces.is_an_id(request.name) or "/" in request.name or not request.name.strip("."):
        raise BadRequest("a team's name cannot be an address or only dots, or hold a slash")
    _require_room_for_a_team(access)
    with database().transaction() as connection:
        connection.execute(_LOCK_PERSON, (access.caller.owner,))
        if connection.execute(spaces.CALLED, (request.name, access.caller.owner)).rowcount:
            raise Conflict("you are in a team of that name already", code="name_taken")
        team = memberships.create(connection, access.act, request.name)
        assert team is not None
        memberships.set_role(connection, access.act, team, access.caller.owner, "admin")
    return Team(team, request.name, "admin")


@operation({"GET /teams/{team}/members": "listMembers"}, scope=NO_SCOPE)
def list_members(access: Access, request: OneTeam) -> Members:
    """List a team's members.

    It needs a role in the team.
    """
    team, role = spaces.standing(access.caller, request.team)
    invited = database().read(_INVITATIONS, (team,)) if role == "admin" else []
    members = database().read(_MEMBERS, (team,))
    return Members([Member(*row) for row in members], [Invitation(*row) for row in invited])


class Invite(OneTeam):
    invitee: _Invitee = about(
        "The `owner_id` of someone who has a key, or an email if the server has a sign-in provider."
    )
    role: _Role = about("What they will be. This key must have all of that role's scopes.")


@changes_access(
    {"POST /teams/{team}/invitations": "invite"},
    scope=scopes.MANAGE_KEYS,
    budget="memory_write",
    status=201,
    errors=[BadRequest, Conflict],
    example={"invitee": "ana@example.com", "role": "editor"},
)
def invite(access: Access, request: Invite) -> Invitation:
    """Invite someone to a team.

    For 14 days, they may sign in and join it. No email is sent. It needs the admin's role.
    """
    _require_scopes_of(access, request.role)
    with _changing(access, request) as (connection, act, team):
        if connection.execute(_IS_A_MEMBER, (team, request.invitee)).rowcount:
            raise Conflict("that person is a member already")
        if "@" in request.invitee and not settings().oidc_issuer:
            raise BadRequest(
                "no one signs in by email on this server. Invite them by their owner address,"
                " which their Teams page shows"
            )
        expires_at = invitations.add(
            connection, request.invitee, team, request.role, access.caller.person
        )
        size = sum(connection.execute(each, (team,)).rowcount for each in (_ROLES, _INVITATIONS))
        if size > MOST_MEMBERS:
            message = f"a team may have {MOST_MEMBERS:,} members and invitations"
            raise Forbidden(message, code="quota_exceeded")
        act.record(connection, team, f"member.invite_{request.role}", [request.invitee])
    return Invitation(request.invitee, request.role, expires_at)


class Uninvite(OneTeam):
    invitee: _Invitee = about("As the list of members gives it.", examples=["ana@example.com"])


@changes_access(
    {"DELETE /teams/{team}/invitations": "uninvite"}, scope=scopes.MANAGE_KEYS, errors=[NotFound]
)
def uninvite(access: Access, request: Uninvite) -> Ended:
    """Take back an invitation.

    It needs the admin's role.
    """
    with _changing(access, request) as (connection, act, team):
        if not connection.execute(_UNINVITE, (team, request.invitee)).rowcount:
            raise NotFound("invitation not found")
        act.record(connection, team, "member.uninvite", [request.invitee])
    return Ended(request.invitee)


@changes_access(
    {"POST /teams/{team}/join": "joinTeam"}, scope=scopes.MANAGE_KEYS, errors=[NotFound, Conflict]
)
def join_team(access: Access, request: OneTeam) -> Team:
    """Accept an invitation.

    Your keys and assistants then reach the team, as far as their scopes and your role allow.
    """
    _require_room_for_a_team(access)
    team_id, person = _invitation(access, request).team_id, access.caller.owner
    with database().transaction() as connection:
        connection.execute(_LOCK, (team_id,))
        offered = connection.execute(_INVITED_TO, {"person": person})
        if not (team := next((Team(*row[:3]) for row in offered if row[0] == team_id), None)):
            raise NotFound("invitation not found")
        memberships.set_role(connection, _act_in(access, team_id), team_id, person, team.role)
    return team


@changes_access(
    {"POST /teams/{team}/decline": "declineTeam"},
    scope=scopes.MANAGE_KEYS,
    errors=[NotFound, Conflict],
)
def decline_team(access: Access, request: OneTeam) -> Ended:
    """Decline an invitation.

    The team's admins see that in its audit trail.
    """
    team = _invitation(access, request).team_id
    with database().transaction() as connection:
        memberships.uninvite(connection, team, access.caller.owner)
        _act_in(access, team).record(connection, team, "member.decline", [access.caller.owner])
    return Ended(team)


class SetRole(OneMember):
    role: _Role = about("This key must have all of that role's scopes.")


@changes_access(
    {"PATCH /teams/{team}/members/{person}": "setRole"},
    scope=scopes.MANAGE_KEYS,
    errors=[NotFound, Conflict],
    example={"role": "viewer"},
)
def set_role(access: Access, request: SetRole) -> Member:
    """Change a member's role.

    It needs the admin's role, and applies at once. A team must keep an admin.
    """
    _require_scopes_of(access, request.role)
    with _changing(access, request) as (connection, act, team):
        person, active = _member(connection, team, request.person, request.role)
        memberships.set_role(connection, act, team, person, request.role, active=active)
    return Member(*next(row for row in database().read(_MEMBERS, (team,)) if row[0] == person))


@changes_access(
    {"DELETE /teams/{team}/members/{person}": "removeMember"},
    scope=scopes.MANAGE_KEYS,
    errors=[NotFound, Conflict],
)
def remove_member(access: Access, request: OneMember) -> Ended:
    """Remove a member, or leave.

    Removing someone else needs the admin's role. What they wrote stays. A team must keep an admin.
    """
    is_leaving = parse_address(request.person) == access.caller.person
    with _changing(access, request, by_any_member=is_leaving) as (connection, act, team):
        person, active = _member(connection, team, request.person, None)
        # Otherwise an admin could undo a suspension, by removing them and inviting them again.
        if not active:
            raise Conflict("only the operator can remove a member who is suspended")
        memberships.remove(connection, act, team, person)
    return Ended(person)


@contextmanager
def _changing(
    access: Access, request: OneTeam, *, by_any_member: bool = False
) -> Iterator[tuple[Connection, Act, str]]:
    """One change at a time, so that two admins cannot remove each other."""
    team, _ = spaces.standing(access.caller, request.team)
    with database().transaction() as connection:
        connection.execute(_LOCK, (team,))
        roles = connection.execute(_ROLES, (team,)).fetchall()
        if not (by_any_member or (access.caller.person, "admin", True) in roles):
            raise Forbidden("only an admin of the team may do that", code="tenant_forbidden")
        yield connection, _act_in(access, team), team


def _member(connection: Connection, team: str, named: str, role: Role | None) -> tuple[str, bool]:
    """Their address, and whether they are active, if they may be given this role or removed."""
    person, rows = parse_address(named), connection.execute(_ROLES, (team,)).fetchall()
    admins = [member for member, held, active in rows if held == "admin" and active]
    if admins == [person] and role != "admin":
        raise Conflict("a team needs an admin. Make someone else one first", code="last_admin")
    for member, _, active in rows:
        if member == person:
            return member, active
    raise NotFound("member not found")


def _act_in(access: Access, team: str) -> Act:
    return access.act._replace(actor=actor_of(access.caller, team, access.call.via))


def invitations_of(caller: Caller) -> list[InvitingTeam]:
    if caller.team:
        return []
    with database().for_a_request() as connection:
        offered = connection.execute(_INVITED_TO, {"person": caller.owner})
        return [InvitingTeam(*row) for row in offered]


def _invitation(access: Access, request: OneTeam) -> Team:
    offered, named = invitations_of(access.caller), request.team
    found = [each for each in offered if each.team_id == parse_address(named)]
    found = found or [each for each in offered if each.name.lower() == named.lower()]
    if len(found) > 1:
        raise Conflict("several teams of that name have invited you. Give the team's id")
    if not found:
        raise NotFound("invitation not found")
    return found[0]


def _require_scopes_of(access: Access, role: Role) -> None:
    """Otherwise a weak key's holder could give that role to a second account of their own."""
    if lacking := sorted(scopes.ROLES[role] - access.caller.scopes - {scopes.MANAGE_WEBHOOKS}):
        raise InsufficientScope(lacking[-1])


def _require_room_for_a_team(access: Access) -> None:
    if len(memberships.teams_of(access.caller)) >= memberships.MOST_TEAMS:
        message = f"a person may be in {memberships.MOST_TEAMS} teams. Leave one"
        raise Forbidden(message, code="quota_exceeded")
