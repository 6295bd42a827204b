"""What every credential resolves to. Routes know nothing else about authentication."""

from enum import Flag, auto

import msgspec

from memory_api.chain.accounts import Account
from memory_api.limits.budgets import Policy
from memory_api.limits.nonces import Nonce


class Surface(Flag):
    """A group of routes. A credential works only on its own."""

    READ_API = auto()
    # What SDKs ask about a signer's account.
    ACCOUNT = auto()
    REST = auto()
    MCP = auto()


class Caller(msgspec.Struct, frozen=True):
    owner: str
    # With everything that they imply.
    scopes: frozenset[str]
    surfaces: Surface
    budget_key: str
    account: Account | None = None
    # A signature's nonce, which is used up in the same step as the budget.
    nonce: Nonce | None = None
    # Who is acting. Roles in teams are a person's. A signature and a temporary agent have none.
    person: str | None = None
    # The API key behind the credential.
    key_id: str | None = None
    # A caller bound to a team reaches that team's data and nothing else.
    team: str | None = None
    # For an OAuth token: its app.
    oauth_client_id: str | None = None
    oauth_client_name: str = ""
    # For an OAuth token: what its key has, and the person could still approve.
    approvable: frozenset[str] = frozenset()
    # For a user token: the one end user whose data it reaches.
    user_id: str | None = None
    is_temporary: bool = False
    # The budgets that are not the usual ones.
    budgets: dict[Policy, int] = {}
    # For an API key: which of its secrets was presented.
    key_hash: bytes | None = None
