"""The audit trail, in words."""

from memory_api.account import audit_trail
from memory_api.auth import scopes
from memory_api.console.visit import Visit
from memory_api.console.writers import Writers
from memory_api.web.messages import Response
from memory_api_common.replies.account import AuditEntry

ON_A_PAGE = 50

_THINGS = {
    "knowledge_base": "knowledge base", "knowledge_item": "document", "connection": "assistant",
}  # fmt: skip
_VERBS = {
    "create": "Added", "edit": "Edited", "supersede": "Replaced", "delete": "Deleted",
    "restore": "Restored", "redact": "Blanked out", "erase": "Erased", "claim": "Claimed",
    "replace": "Gave a new secret to", "revoke": "Revoked", "set_budgets": "Set the budgets of",
    "link": "Linked a sign-in to", "end": "Disconnected", "suspend": "Suspended",
    "remove": "Removed", "uninvite": "Took back the invitation of", "disable": "Disabled",
    "enable": "Enabled",
}  # fmt: skip


def show(visit: Visit) -> Response:
    may_read = visit.team.role == "admin" if visit.team else visit.can(scopes.MANAGE_KEYS)
    cursor = visit.query.get("cursor")
    trail = may_read and visit.run(audit_trail.list_audit, limit=ON_A_PAGE, cursor=cursor)
    writers = Writers(visit)
    return visit.page("activity", trail=trail, writers=writers, told=lambda e: _told(e, writers))


def _told(entry: AuditEntry, writers: Writers) -> str:
    thing, _, verb = entry.action.partition(".")
    if thing == "import":
        return f"Imported {entry.count:,} {'record' if entry.count == 1 else 'records'}"
    if thing == "member":
        who, (change, _, role) = writers.of_person(entry.ids[0]), verb.partition("_")
        return {
            "make": f"Gave {who} the {role}'s role",
            "invite": f"Invited {who} as {role}",
            "decline": "Declined an invitation",
        }.get(change, f"{_VERBS.get(verb, verb)} {who}")
    name = _THINGS.get(thing, thing)
    names = name if entry.count == 1 else "memories" if name == "memory" else f"{name}s"
    return f"{_VERBS.get(verb, verb.capitalize())} {entry.count:,} {names}"
