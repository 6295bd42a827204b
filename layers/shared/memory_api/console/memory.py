"""One memory: its text and history, or a Walrus memory's metadata, and what can be done to it."""

from contextlib import suppress

import msgspec

from memory_api.auth import scopes
from memory_api.console import rendering
from memory_api.console.visit import Visit
from memory_api.console.writers import Writers
from memory_api.errors import BadRequest, NotFound
from memory_api.feed import browsing
from memory_api.memories import forgetting, history, reading, writing
from memory_api.web.messages import Response
from memory_api_common.replies.memories import Memory

VERSIONS_ON_A_PAGE = 20


def _with_text(visit: Visit, memory_id: str) -> Memory | None:
    """None for a Walrus memory, and for a credential that reads only metadata."""
    if visit.can(scopes.READ):
        with suppress(NotFound, BadRequest):
            found: Memory = visit.run(reading.get_memory, memory_id=memory_id)
            return found
    return None


def show(visit: Visit) -> Response:
    memory_id, writers = visit.query.get("id", ""), Writers(visit)
    if memory := _with_text(visit, memory_id):
        cursor = visit.query.get("cursor")
        past = visit.run(
            history.get_history, memory_id=memory_id, limit=VERSIONS_ON_A_PAGE, cursor=cursor
        )
        # The first version is the memory as it is.
        earlier = past.versions[0 if cursor else 1 :]
        return visit.page(
            "memory", memory=memory, earlier=earlier, more=past.next_cursor, writers=writers
        )
    try:
        stored = msgspec.json.decode(browsing.one_memory(visit.feed_owner, memory_id))
    except NotFound:
        raise NotFound("There is no such memory. Look for it in Memories, under Deleted.") from None
    return visit.page("metadata", stored=stored, writers=writers)


def edit(visit: Visit) -> Response:
    memory_id, form = visit.query.get("id"), visit.form
    old = visit.run(reading.get_memory, memory_id=memory_id)
    changed = form.changes(content=old.content, path=old.path, bucket=old.bucket)
    if changed:
        visit.run(
            writing.update_memory, memory_id=memory_id, expected_version=form["version"], **changed
        )
    return visit.redirect("memory", id=memory_id, done="saved", back=visit.back)


def delete(visit: Visit) -> Response:
    visit.run(forgetting.forget_memory, **_as_shown(visit))
    return rendering.redirect(visit.list_link(done="deleted", undo=visit.query["id"]))


def restore(visit: Visit) -> Response:
    visit.run(forgetting.restore_memory, **_as_shown(visit))
    return rendering.redirect(visit.list_link(done="restored"))


def erase(visit: Visit) -> Response:
    visit.run(forgetting.forget_memory, **_as_shown(visit), mode="hard_delete")
    return rendering.redirect(visit.list_link(done="erased"))


def _as_shown(visit: Visit) -> dict[str, str | None]:
    """So that a stale page cannot destroy what the memory has since become."""
    return {"memory_id": visit.query.get("id"), "expected_version": visit.query.get("version")}
