"""What every credential resolves to. Routes know nothing else about authentication."""

from dataclasses import dataclass
from enum import Flag, auto

from memory_api.addresses import parse_address
from memory_api.chain.accounts import Account
from memory_api.errors import Forbidden
from memory_api.limits.limiter import Nonce

READ_METADATA = "memories.read"


class Surface(Flag):
    """A group of routes. A credential is no credential at all outside its own."""

    READ_API = auto()
    ACCOUNT = auto()
    REST = auto()
    SANDBOX = auto()
    MCP = auto()


@dataclass(frozen=True, slots=True)
class Caller:
    owner: str
    scopes: frozenset[str]
    surfaces: Surface
    budget_key: str
    account: Account | None = None
    # A signature's nonce, which is used up in the same step as the budget.
    nonce: Nonce | None = None

    def require_owner(self, address: str) -> str:
        """The owner whose feed a path names, if it is this caller's to read."""
        if parse_address(address) != self.owner:
            raise Forbidden("owner mismatch")
        return self.owner
