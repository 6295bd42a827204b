"""Whose data a request reaches. A scope says what may be done, never to whom."""

from memory_api.auth import scopes
from memory_api.auth.caller import Caller
from memory_api.errors import Forbidden, InsufficientScope
from memory_api_common.addresses import parse_address

CALLED = """
    SELECT address FROM memory_api.teams JOIN memory_api.team_members ON team = address
    WHERE lower(name) = lower(%s) AND member = %s
"""


def authorize(caller: Caller, scope: str, team_id: str | None = None) -> str:
    """The owner address whose data the caller may use with this scope. `team_id` only selects."""
    require_scope(caller, scope)
    team = team_named(caller, team_id)
    if team and not _role_allows(caller, team, scope):
        raise _no_team_access()
    return team or caller.owner


def overseen(caller: Caller, team_id: str | None) -> str:
    """The owner whose access the caller manages: itself, or a team of which it is an admin."""
    if (team := team_named(caller, team_id)) is None:
        return authorize(caller, scopes.MANAGE_KEYS)
    if _role(caller, team) != "admin":
        raise _no_team_access()
    return team


def require_standing(caller: Caller) -> None:
    """A user token is good for nothing once its key's holder has no role in its team."""
    if caller.user_id is not None and caller.team and not _role(caller, caller.team):
        raise _no_team_access()


def team_named(caller: Caller, team_id: str | None) -> str | None:
    if not (team_id and team_id.strip()):
        return caller.team
    # A name such as "cafe" could be a short address too.
    team = (None if is_an_id(team_id) else _team_called(caller, team_id)) or parse_address(team_id)
    if team is None:
        raise _no_team_access()
    is_bound = caller.team is not None or caller.user_id is not None
    if is_bound and team != caller.team:
        raise _no_team_access()
    return team


def standing(caller: Caller, team_id: str) -> tuple[str, str]:
    """A team in which the caller has a role, and that role."""
    if (team := team_named(caller, team_id)) and (role := _role(caller, team)):
        return team, role
    raise _no_team_access()


def is_an_id(text: str) -> bool:
    text = text.strip().lower()
    return parse_address(text) is not None and (text.startswith("0x") or len(text) == 64)


def may(caller: Caller, scope: str, team_id: str | None = None) -> bool:
    try:
        return bool(authorize(caller, scope, team_id))
    except Forbidden:
        return False


def readable_feed(caller: Caller, path_owner: str) -> str:
    """The owner that a read route's path names, if its feed is the caller's or its team's."""
    require_scope(caller, scopes.READ_METADATA)
    owner = parse_address(path_owner)
    if owner == caller.owner and caller.team is None:
        return caller.owner
    if owner and caller.team in (None, owner) and _role_allows(caller, owner, scopes.READ_METADATA):
        return owner
    raise Forbidden("owner mismatch", code="owner_mismatch")


def require_scope(caller: Caller, scope: str) -> None:
    if scope not in caller.scopes:
        raise InsufficientScope(scope)


def _role_allows(caller: Caller, team: str, scope: str) -> bool:
    return scope in scopes.ROLES.get(_role(caller, team), ())


def _role(caller: Caller, team: str) -> str:
    if caller.person is None:
        return ""
    # Loaded here, so that /agents starts without the PostgreSQL driver.
    from memory_api.db.connection import database

    [(role,)] = database().read("SELECT routines.active_role(%s, %s)", (team, caller.person))
    return str(role or "")


def _team_called(caller: Caller, name: str) -> str | None:
    from memory_api.db.connection import database

    found = database().read(CALLED, (name.strip(), caller.person))
    if len(found) > 1:
        message = "you are in several teams of that name. Give the team's id, from GET /v1/teams"
        raise Forbidden(message, code="tenant_forbidden")
    return str(found[0][0]) if found else None


def _no_team_access() -> Forbidden:
    return Forbidden("no active role in that team allows this", code="tenant_forbidden")
