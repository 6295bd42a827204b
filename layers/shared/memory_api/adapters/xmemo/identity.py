"""The tool by which XMemo's clients ask whose memories they use."""

import json

import msgspec

from memory_api.account.memberships import teams_of
from memory_api.auth import scopes
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, NO_SCOPE, Tool, operation
from memory_api.declarations.requests import Attributed


@operation(
    {},
    scope=NO_SCOPE,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "get_mcp_identity",
            "Who am I",
            "Show whose memories this connection uses, what it may do with them, and its teams with"
            " the team_id of each.",
            # Gemini refuses a tool that has no arguments at all.
            ["agent_id"],
        )
    ],
)
def identity(access: Access, request: Attributed) -> str:
    """XMemo's clients parse these lines."""
    caller = access.caller
    teams = msgspec.to_builtins(teams_of(caller))
    tenant = {
        "organization_id": caller.owner,
        "workspace_id": caller.team or caller.owner,
        "project_id": "default",
    }
    return (
        f"Owner ID: {caller.owner}\nAgent ID: {request.agent_id or caller.key_id}\n"
        f"Scopes: {', '.join(sorted(caller.scopes - {scopes.READ_METADATA}))}\n"
        f"Tenant: {json.dumps(tenant)}\nTeams: {json.dumps(teams, ensure_ascii=False)}"
    )
