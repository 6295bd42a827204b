"""Which differences between the relayer's answers and ours are faults, and which are meant."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

Listing = Literal["namespaces", "memories", "agents"]
# An object of the read API, or None where a side does not list it.
Item = dict[str, Any] | None

INTENDED = {
    "agents_memory": "written here by agents, so the relayer never had them",
    "expiry": "with another expiry: we read ours from the chain, and the relayer's drifts",
    "empty_namespace": "listed by one side only, and holding none of the relayer's memories",
}
_EXPIRY = ("end_epoch", "expires_at", "status")


class Verdict(NamedTuple):
    # The fields that differ and should not. An item that one side lacks has only "listed".
    faults: tuple[str, ...] = ()
    # A key of INTENDED.
    intended: str | None = None


def is_agents_memory(blob_id: str) -> bool:
    """Only the relayer's memories are stored on Walrus."""
    return not blob_id


def judge(listing: Listing, relayers: Item, ours: Item) -> Verdict:
    if relayers is None or ours is None:
        return _on_one_side(listing, relayers, ours)
    # Each side gives out its own `updated_at`, to order its own feed, so the two may differ.
    fields = [name for name in ours if name != "updated_at" and ours[name] != relayers[name]]
    fields = [name for name in fields if not _same_instant(name, relayers, ours)]
    if listing == "memories" and _has_our_expiry(fields, ours):
        return Verdict(tuple(name for name in fields if name not in _EXPIRY), "expiry")
    return Verdict(tuple(fields))


def _on_one_side(listing: Listing, relayers: Item, ours: Item) -> Verdict:
    item = relayers or ours
    if item is None:
        return Verdict()
    if listing == "memories" and ours and is_agents_memory(ours["blob_id"]):
        return Verdict(intended="agents_memory")
    if listing == "namespaces" and item["memory_count"] == item["storage_used"] == 0:
        return Verdict(intended="empty_namespace")
    return Verdict(("listed",))


def _has_our_expiry(fields: list[str], ours: dict[str, Any]) -> bool:
    """Our sweep replaces an epoch and its date together, and never with nothing."""
    if "end_epoch" in fields:
        return ours["end_epoch"] is not None and ours["expires_at"] is not None
    return "expires_at" in fields and ours["expires_at"] is not None


def _same_instant(name: str, relayers: dict[str, Any], ours: dict[str, Any]) -> bool:
    if not name.endswith("_at"):
        return False
    try:
        return datetime.fromisoformat(relayers[name]) == datetime.fromisoformat(ours[name])
    except (TypeError, ValueError):
        return False
