"""`invoke`, the only way into an operation for a credential, on every surface."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from memory_api.auth import api_keys, sandboxes, spaces
from memory_api.auth.caller import Caller, Surface
from memory_api.declarations.access import Access, Call
from memory_api.declarations.operation import Audience, Operation, Tool
from memory_api.declarations.requests import Input, validated
from memory_api.errors import Forbidden

# As many as one reply can hold. Many more would not fit in a line of the log.
MOST_IDS_LOGGED = 5000

_ID_FIELDS = ("id", "knowledge_item_id", "knowledge_base_id")


def invoke(call: Call, operation: Operation, read_request: Callable[[], Input]) -> Any:
    """The request is read only once it is paid for, so a malformed one is not free."""
    caller = call.caller
    _admit(caller, operation)
    call.pay(operation.budget)
    if operation.checks_key_afresh and caller.key_hash:
        api_keys.by_digest(caller.key_hash, afresh=True)
    request = _confined(caller, read_request())
    if operation.weight:
        call.pay_for_weight(operation.budget, operation.weight(request))
    owner = _space(caller, operation, request)
    if owner != caller.owner:
        call.http.log["team"] = owner

    reply = operation.perform(Access(call, owner), request)
    note_returned(call, _ids_in(reply))
    if caller.is_temporary:
        sandboxes.keep_alive(owner)
    return reply


def within(
    access: Access,
    operation: Operation,
    values: Mapping[str, Any],
    shape: type[Input] | None = None,
    lent: str | None = None,
) -> Any:
    """For an adapter's operation, which is made of others. A scope that is `lent` lets it look
    something up that it does not show to the caller."""
    call, request = access.call, validated(shape or operation.request, values)
    if lent:
        caller = msgspec.structs.replace(call.caller, scopes=call.caller.scopes | {lent})
        call = dataclasses.replace(call, caller=caller)
    if access.owner != call.caller.owner:
        request = request.model_copy(update={"team_id": access.owner})
    return invoke(call, operation, lambda: request)


def may_call(caller: Caller, tool: Tool, operation: Operation) -> bool:
    """Whether it could, perhaps once the person has approved more."""
    try:
        _admit(caller, operation)
    except Forbidden:
        return False
    needed = filter(None, (*operation.usual_scopes, tool.second_scope))
    return (caller.scopes | caller.approvable).issuperset(needed)


def note_returned(call: Call, ids: list[str]) -> None:
    if ids:
        noted = list(dict.fromkeys([*call.http.log.get("ids", ()), *ids]))
        call.http.log["ids"] = noted[:MOST_IDS_LOGGED]
        if len(noted) > MOST_IDS_LOGGED:
            call.http.log["has_more_ids"] = True


def _admit(caller: Caller, operation: Operation) -> None:
    if caller.is_temporary:
        if Audience.TEMPORARY_AGENTS not in operation.audience:
            raise Forbidden("a temporary agent may only remember, recall and search")
    elif caller.user_id is not None:
        if Audience.USER_TOKENS not in operation.audience:
            raise Forbidden("a user token may not do this", code="user_forbidden")
    elif not (
        caller.surfaces & (Surface.REST | Surface.MCP) and operation.audience & Audience.KEYS
    ):
        raise Forbidden("This needs an API key. You signed in with one that reads metadata.")


def _confined(caller: Caller, request: Input) -> Input:
    if caller.user_id is None or "user_id" not in type(request).model_fields:
        return request
    if getattr(request, "user_id") not in (None, caller.user_id):  # noqa: B009
        message = "this token is for one user, and not the one named. Leave user_id out"
        raise Forbidden(message, code="user_forbidden")
    return request.model_copy(update={"user_id": caller.user_id})


def _space(caller: Caller, operation: Operation, request: Input) -> str:
    """The owner whose data the request may use."""
    team_id = getattr(request, "team_id", None)
    if operation.admits_team_admins:
        return spaces.overseen(caller, team_id)
    owner = caller.owner
    needed = (operation.scopes_for and operation.scopes_for(request)) or operation.usual_scopes
    if not needed:
        spaces.require_standing(caller)
    for scope in needed:
        owner = spaces.authorize(caller, scope, team_id)
    return owner


def _ids_in(value: object) -> list[str]:
    if isinstance(value, list):
        return [each for item in value for each in _ids_in(item)]
    if not isinstance(value, msgspec.Struct):
        return []
    own = next(filter(None, (getattr(value, name, None) for name in _ID_FIELDS)), None)
    if own:
        return [own, *_ids_in(getattr(value, "similar", None))]
    return _ids_in(list(msgspec.structs.astuple(value)))
