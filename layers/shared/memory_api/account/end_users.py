"""Giving one of an app's end users a credential that reaches only their own data."""

from memory_api.auth import scopes, spaces, user_tokens
from memory_api.auth.admission import presented_token
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import NO_SCOPE, changes_access
from memory_api.declarations.requests import InSpace, about, unprocessable
from memory_api_common.replies.account import UserToken

LONGEST_LIFE_SECONDS = 30 * 86_400


class CreateUserToken(InSpace):
    # A blank `user_id` is reported as blank, and not as missing.
    never_blank = frozenset({"user_id"})

    user_id: fields.Name = about("The end user, as memories' `user_id` names them.")
    scopes: list[fields.Scope] | None = about(
        "Only scopes that this key has. By default, `memory:read` and `memory:write`, or whichever"
        " of them it has.",
        None,
        min_length=1,
        max_length=30,
    )
    expires_in: int = about("In seconds.", 3600, ge=1, le=LONGEST_LIFE_SECONDS)


@changes_access(
    {"POST /user-tokens": "createUserToken"},
    scope=NO_SCOPE,
    budget="user_tokens",
    status=201,
    example={"user_id": "ana"},
)
def create_user_token(access: Access, request: CreateUserToken) -> UserToken:
    """Make a token for one end user.

    It works as this key does, over REST and MCP, for that user's memories and knowledge alone. It
    also reads knowledge that has no user. It has budgets of its own, and ends with this key.
    """
    caller = access.caller
    usual = [scope for scope in scopes.USUAL if spaces.may(caller, scope, request.team_id)]
    granted = list(dict.fromkeys(request.scopes or usual or scopes.USUAL))
    if beyond := sorted(user_tokens.NEVER_GIVEN.intersection(granted)):
        message = f"{beyond[0]} covers the whole owner, so a user token cannot have it"
        raise unprocessable({"loc": ["body", "scopes"], "msg": message, "type": "scope"})
    for scope in sorted(scopes.allowed_by(granted), reverse=True):
        spaces.authorize(caller, scope, request.team_id)
    team = spaces.team_named(caller, request.team_id)
    key = presented_token(access.call.http) or ""
    token, end = user_tokens.mint(key, request.user_id, granted, team, request.expires_in)
    return UserToken(token, end.isoformat().replace("+00:00", "Z"), granted)
