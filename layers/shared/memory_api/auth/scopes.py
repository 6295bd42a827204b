"""Scopes, what each implies, and which of them a team role lets a member use."""

from collections.abc import Iterable

READ_METADATA = "memories.read"
READ = "memory:read"
WRITE = "memory:write"
UPDATE = "memory:update"
DELETE = "memory:delete"
RESTORE = "memory:restore"
REDACT = "memory:redact"
HARD_DELETE = "memory:hard_delete"
KNOWLEDGE_READ = "knowledge:read"
KNOWLEDGE_WRITE = "knowledge:write"
MANAGE_KEYS = "keys:manage"
MANAGE_WEBHOOKS = "webhooks:manage"

# What an app may ask a person for.
ASKABLE = (
    READ,
    WRITE,
    UPDATE,
    DELETE,
    RESTORE,
    REDACT,
    HARD_DELETE,
    KNOWLEDGE_READ,
    KNOWLEDGE_WRITE,
)
USUAL = (READ, WRITE)
ALL = (*ASKABLE, MANAGE_KEYS, MANAGE_WEBHOOKS)

# Nothing implies what cannot be undone, or knowledge. XMemo's wildcards are as narrow as this.
ALLOWS: dict[str, tuple[str, ...]] = {
    **{scope: (scope,) for scope in (*ALL, READ_METADATA)},
    READ: (READ, READ_METADATA),
    WRITE: (WRITE, UPDATE, DELETE),
    **dict.fromkeys(("memory:*", "memory:admin", "admin", "*"), (UPDATE, DELETE, RESTORE)),
}
ALIASES = {"read:memories": READ, "write:memories": WRITE, "delete:memories": DELETE}
ALLOWS |= {alias: ALLOWS[scope] for alias, scope in ALIASES.items()}

_VIEWER = frozenset({READ_METADATA, READ, KNOWLEDGE_READ})
_EDITOR = _VIEWER | {WRITE, UPDATE, DELETE, RESTORE, KNOWLEDGE_WRITE}
_ADMIN = _EDITOR | {REDACT, HARD_DELETE, MANAGE_WEBHOOKS}
ROLES = {"viewer": _VIEWER, "editor": _EDITOR, "admin": _ADMIN}


def allowed_by(granted: Iterable[str]) -> frozenset[str]:
    return frozenset(scope for name in granted for scope in ALLOWS.get(name, ()))


def implied_by(held: Iterable[str]) -> frozenset[str]:
    """The scopes that come with these, and need no naming beside them."""
    return frozenset(scope for name in held for scope in ALLOWS[name] if scope != name)


def askable(named: str | None) -> list[str]:
    """The scopes that an app names, less those that we do not have, such as `openid`."""
    standard = (ALIASES.get(name, name) for name in (named or "").lower().split())
    return [scope for scope in dict.fromkeys(standard) if scope in ASKABLE]
