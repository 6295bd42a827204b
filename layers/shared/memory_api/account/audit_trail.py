"""Reading who changed what."""

from datetime import UTC, datetime
from typing import Annotated
from uuid import UUID

import msgspec

from memory_api.auth import scopes
from memory_api.db.connection import database
from memory_api.declarations.access import Access
from memory_api.declarations.operation import operation
from memory_api.declarations.requests import InSpace, about, unprocessable
from memory_api_common import base64url
from memory_api_common.replies.account import AuditEntry, AuditTrail

_ENTRIES = """
    SELECT json_build_object('id', id, 'time', routines.rfc3339(happened_at), 'who', actor,
                             'action', action, 'ids', ids, 'count', count)::text
    FROM memory_api.audit WHERE owner = %s AND (%s::uuid IS NULL OR id = %s)
      AND happened_at <= %s AND (happened_at, id, action) < (%s, %s, %s)
    ORDER BY happened_at DESC, id DESC, action DESC LIMIT %s
"""
# The last entry's time, id and action.
_Place = tuple[
    Annotated[datetime, msgspec.Meta(tz=True)],
    UUID,
    Annotated[str, msgspec.Meta(pattern=r"^[\w.]*$")],
]
_BEFORE_ALL = (datetime.max.replace(tzinfo=UTC), UUID(int=0), "")


class ListAudit(InSpace):
    id: UUID | None = about("Only the changes of the request with this `X-XMemo-Audit-ID`.", None)
    limit: int = about("The most entries.", 100, ge=1, le=500)
    cursor: str | None = about("The last reply's `next_cursor`.", None)


@operation({"GET /audit": "listAudit"}, scope=scopes.MANAGE_KEYS, admits_team_admins=True)
def list_audit(access: Access, request: ListAudit) -> AuditTrail:
    """List the last 90 days' changes, newest first.

    It covers memories, knowledge, keys, connections and teams. An entry holds no text, and no end
    user's id. A team's trail needs its admin's role, in place of the scope below.
    """
    after = _place(request.cursor) if request.cursor else _BEFORE_ALL
    wanted = (access.owner, request.id, request.id, after[0], *after, request.limit + 1)
    rows = database().read(_ENTRIES, wanted)
    entries = [msgspec.json.decode(text, type=AuditEntry) for (text,) in rows[: request.limit]]
    if len(rows) <= request.limit:
        return AuditTrail(entries, None)
    last = entries[-1]
    return AuditTrail(
        entries, base64url.encode(msgspec.json.encode((last.time, last.id, last.action)))
    )


def _place(cursor: str) -> _Place:
    try:
        time, entry_id, action = msgspec.json.decode(base64url.decode(cursor.strip()), type=_Place)
        return time.astimezone(UTC), entry_id, action
    except (ValueError, OverflowError, RecursionError):
        message = "This is not a cursor of the audit trail"
        problem = {"loc": ["query", "cursor"], "msg": message, "type": "invalid_cursor"}
        raise unprocessable(problem) from None
