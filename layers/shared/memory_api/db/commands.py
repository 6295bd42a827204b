"""What Python passes to the routines behind agents' operations."""

import re
from functools import cache
from uuid import UUID

import msgspec


class Command(msgspec.Struct, frozen=True):
    """In SQL it is the type of the same name and fields, in its package's `routines/types.sql`."""

    @classmethod
    @cache
    def sql_type(cls) -> str:
        return "routines." + re.sub("(?<=.)(?=[A-Z])", "_", cls.__name__).lower()


class Writing(Command, frozen=True):
    """What every write is given, beside its own command."""

    audit_id: str
    actor: dict[str, str | None]
    # The end user whom the caller is confined to.
    only_user: str | None
    # If so, the outcome must not confirm the caller's guess at what is stored.
    cannot_read: bool
    # The bytes that the owner may store. None lets a full space make this change.
    quota: int | None
    key_hash: str | None
    request_hash: str | None


class ById(Command, frozen=True):
    id: UUID
    only_user: str | None
