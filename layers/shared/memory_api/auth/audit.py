"""Who made a change, and its entry in the audit trail."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from psycopg.types.json import Jsonb

from memory_api.auth.caller import Caller
from memory_api.db.connection import Connection

# Replies show it as a `Writer`.
Actor = dict[str, str | None]


class Act(NamedTuple):
    audit_id: str
    actor: Actor

    def arguments(self) -> tuple[str, Jsonb]:
        """The last two arguments of any SQL routine that writes its own audit entries."""
        return self.audit_id, Jsonb(self.actor)

    def record(self, connection: Connection, owner: str, action: str, ids: Sequence[str]) -> None:
        """Call it in the change's own transaction."""
        statement = "SELECT routines.audit(%s, %s, %s, %s, %s)"
        connection.execute(statement, (owner, *self.arguments(), action, list(ids)))


def actor_of(caller: Caller, owner: str | None = None, via: str | None = None) -> Actor:
    """`owner` is whose data is changed, if not the caller's own. It never names an end user."""
    via = "user_token" if caller.user_id is not None else via
    actor: Actor = {
        "key_id": caller.key_id,
        "oauth_client_id": caller.oauth_client_id,
        "member": None if owner in (None, caller.owner) else caller.person,
    }
    return actor | {name: each for name, each in (("person", caller.person), ("via", via)) if each}


def on_behalf_of(audit_id: str, person: str, key_id: str | None, app: str | None = None) -> Act:
    """For what follows from something that a person approved earlier."""
    actor = {"key_id": key_id, "oauth_client_id": app, "member": None, "person": person}
    return Act(audit_id, actor)


def by_the_operator() -> Act:
    actor = {"key_id": None, "oauth_client_id": None, "member": None, "via": "operator"}
    return Act(str(uuid.uuid4()), actor)
