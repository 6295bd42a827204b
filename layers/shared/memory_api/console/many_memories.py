"""Deleting, restoring or erasing the memories that are ticked, or all that match a filter."""

import time
from datetime import date
from typing import Any

from memory_api.auth import scopes
from memory_api.console import rendering
from memory_api.console.selection import Selection
from memory_api.console.visit import Visit
from memory_api.errors import BadRequest, Conflict, NotFound
from memory_api.memories import forgetting, reading
from memory_api.web.messages import Response
from memory_api_common.replies.memories import Forgotten

_MODES = {"delete": "soft_delete", "erase": "hard_delete"}


def confirm(visit: Visit) -> Response:
    action, ticked = visit.query.get("action", ""), visit.all("memory")
    if ticked:
        _require_one_of(action, *_MODES, "restore")
        found, about, state = Forgotten(len(ticked), 0, False), ["The ones that you ticked"], ""
    else:
        found, about = _forget_matching(visit, dry_run=True), Selection(visit).described()
        state = _state(visit, found)
    return visit.page(
        "confirm", action=action, ticked=ticked, found=found, about=about, state=state
    )


def change(visit: Visit) -> Response:
    action = visit.query.get("action", "")
    if ticked := visit.form.all("memory"):
        _require_one_of(action, *_MODES, "restore")
        done = sum(_change_one(visit, action, each) for each in ticked)
        return _back(visit, action, done, is_whole=done == len(ticked))

    if visit.form["state"] != _state(visit, _forget_matching(visit, dry_run=True)):
        raise Conflict("Other memories match now than when you were asked, so nothing was changed.")
    done, stops_at = 0, time.monotonic() + forgetting.FORGETTING_SECONDS
    while True:
        batch = _forget_matching(visit, dry_run=False)
        done += batch.count
        if not batch.has_more or time.monotonic() > stops_at:
            return _back(visit, action, done, is_whole=not batch.has_more)


def _state(visit: Visit, found: Forgotten) -> str:
    """It differs once any memory has joined those that match, even if another has left."""
    selection, newest = Selection(visit), []
    if visit.can(scopes.READ):
        order = {"temporal_axis_mode": "split_filter_created_order_updated", "limit": 1}
        wanted = {"status": selection.status, **selection.labels()}
        newest = visit.run(reading.list_memories, **order, **wanted).memories
    return f"{found.count} {found.knowledge_count} {[each.updated_at for each in newest]}"


def _change_one(visit: Visit, action: str, ticked: str) -> bool:
    memory_id, _, version = ticked.partition(":")
    shown = {"memory_id": memory_id, "expected_version": version}
    try:
        if action == "restore":
            visit.run(forgetting.restore_memory, **shown)
        else:
            visit.run(forgetting.forget_memory, mode=_MODES[action], **shown)
    except Conflict:
        return False
    except NotFound:
        # It may have gone with the memory that replaced it.
        return action == "erase"
    return True


def _forget_matching(visit: Visit, *, dry_run: bool) -> Any:
    selection, action = Selection(visit), visit.query.get("action", "")
    _require_one_of(action, *_MODES)
    if "ticked" in visit.query or not selection.is_taken_whole:
        raise BadRequest("Tick some memories, or choose a filter.")
    # The API insists on a filter, lest a program lose one. Here, the person is shown the count.
    labels = selection.labels() or {"since": str(date.min)}
    asked = {"mode": _MODES[action], "status": selection.status, "dry_run": dry_run}
    return visit.run(forgetting.forget_matching, **asked, **labels)


def _require_one_of(action: str, *known: str) -> None:
    if action not in known:
        raise BadRequest("That cannot be done to these memories.")


def _back(visit: Visit, action: str, count: int, *, is_whole: bool) -> Response:
    done = f"{action}_many" if is_whole else f"{action}_some"
    return rendering.redirect(visit.list_link(done=done, count=str(count)))
