"""A tool's result goes into a model's context, so it is short, and has a limit."""

from typing import Any

import msgspec

from memory_api.db.store import Json

MOST_CHARACTERS = 25_000
LONGEST_METADATA = 1000
LONGEST_LISTED_TEXT = 2000
MORE = (
    "Cut to fit. For the rest, narrow the search, or use recall with a path and a period."
    " read_memory gives a memory's whole text."
)

# What a field is unless it is shown.
_USUAL = {
    "bucket": "default", "status": "active", "memory_type": "semantic", "meaning": "used",
    "truncated": False, "metadata": {},
}  # fmt: skip
_NOT_FOR_A_MODEL = ("agent_instance_id", "similarity")
_USERS_OWN = ("metadata", "provenance", "group_by")


def fitted(answer: Json) -> tuple[Json, str]:
    """The result, and the same as text."""
    result = _compact(answer, is_listed=False)
    if '"truncated":true' in _text(result):
        result.setdefault("more", MORE)
    while len(text := _text(result)) > MOST_CHARACTERS:
        _cut_largest(result, len(text) - MOST_CHARACTERS)
        # It would skip what was cut.
        result.pop("next_cursor", None)
        result |= {"truncated": True, "more": MORE}
    return result, text


def _compact(value: Any, *, is_listed: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_compact(each, is_listed=True) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {
        name: each
        if name in _USERS_OWN or name.endswith("_counts")
        else _compact(each, is_listed=is_listed)
        for name, each in value.items()
        if each is not None and name not in _NOT_FOR_A_MODEL and each != _USUAL.get(name)
    }
    for name, same in (("memory_id", "id"), ("updated_at", "created_at")):
        if kept.get(name) == kept.get(same):
            kept.pop(name, None)
    if is_listed:
        if len(kept.get("content", "")) > LONGEST_LISTED_TEXT:
            kept |= {"content": kept["content"][:LONGEST_LISTED_TEXT], "truncated": True}
        for name in ("written_by", "deleted_by", "provenance", "source"):
            kept.pop(name, None)
        if len(_text(kept.get("metadata"))) > LONGEST_METADATA:
            kept["metadata"] = "Too long for a list. Try read_memory."
    if "score" in kept:
        kept["score"] = round(kept["score"], 2)
    return kept


def _cut_largest(holder: Json, excess: int) -> None:
    name = max(holder, key=lambda each: len(_text(holder[each])))
    value = holder[name]
    if isinstance(value, list) and len(value) > 1:
        while len(value) > 1 and excess > 0:
            excess -= len(_text(value.pop())) + 1
    elif isinstance(value, str) and len(value) > 1:
        holder[name] = value[: max(len(value) - excess, len(value) // 2)]
    elif name not in _USERS_OWN and isinstance(inner := _only(value), dict) and inner:
        _cut_largest(inner, excess)
    else:
        del holder[name]


def _only(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else value


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()
