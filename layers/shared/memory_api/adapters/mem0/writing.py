"""mem0's calls that write. There is no LLM here, so `add` stores messages as they are."""

import ast
import math
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, TypeVar

import msgspec

from memory_api.adapters.mem0 import filters, reading
from memory_api.adapters.mem0.asked import Asked, known_options
from memory_api.adapters.mem0.filters import ENTITIES, Json, Tested
from memory_api.declarations import fields
from memory_api.errors import ApiError, BadRequest, NotFound, Unfinished
from memory_api.memories import forgetting, messages
from memory_api.memories.filters import exactly
from memory_api.memories.reading import get_memory
from memory_api.memories.writing import update_memory

MOST_IN_A_BATCH = 500
_TOOL_PARTS = ("tool_use", "tool_result", "tool-call", "tool-result")

T = TypeVar("T")


class _ForgetAll(Tested, forgetting.ForgetMatching):
    def tests_what_is_held(self) -> bool:
        return '$."metadata"' in (self.conditions or "")


def add(asked: Asked) -> Json:
    given = asked.only(
        "messages", "filters", "metadata", "timestamp", "expiration_date", "source", *ENTITIES
    )
    # The Python client's typed options put the ids under `filters`.
    nested = known_options(given.get("filters") or {}, ENTITIES)
    ids = {}
    for theirs, ours in ENTITIES.items():
        found = {filters.entity_id(theirs, at[theirs]) for at in (given, nested) if theirs in at}
        if len(found) > 1 or "*" in found:
            raise BadRequest(f"{theirs} must be one id, and not a wildcard")
        ids[ours] = found.pop() if found else None
    if asked.call.caller.user_id is None and not any(ids.values()):
        raise BadRequest(f"Give at least one of {', '.join(ENTITIES)}")

    listed, said_at = given.get("messages"), given.get("timestamp")
    when: Json = {} if said_at is None else {"created_at": filters.moment(said_at)}
    turns = [_turn(each) | when for each in (listed if isinstance(listed, list) else [listed])]
    # An assistant's call of a tool has no text.
    turns = [turn for turn in turns if turn["content"].strip()]
    if listed and not turns:
        return reading.added({})
    stored = asked.run(
        messages.add_messages,
        **ids,
        messages=turns,
        metadata=given.get("metadata"),
        source=given.get("source"),
        expires_at=_end_of(given.get("expiration_date")),
    )
    return reading.added(dict(zip(stored.ids, (turn["content"] for turn in turns), strict=True)))


def update(asked: Asked, memory_id: str) -> Json:
    given = asked.only("text", "metadata", "expiration_date")
    memory = asked.run(get_memory, memory_id=memory_id)
    # A batch that timed out is sent again, and must pass quickly over what it has done.
    if given == {"text": memory.content}:
        return reading.shown(memory)
    changes = {"content": given.get("text"), "metadata": given.get("metadata")}
    if "expiration_date" in given:
        changes["expires_at"] = _end_of(given["expiration_date"]) or "never"
    # To mem0, agent_id says whose memory it is. Our edit would clear it if another key made it.
    changes["agent_id"] = memory.agent_id
    return reading.shown(asked.run(update_memory, memory_id=memory_id, **changes))


def delete(asked: Asked, memory_id: str) -> Json:
    asked.only()
    asked.run(forgetting.forget_memory, memory_id=memory_id)
    return {"message": "Memory deleted successfully!"}


def delete_all(asked: Asked) -> Json:
    given = asked.only("filters", "metadata", *ENTITIES)
    values = {name: _object(name, given.pop(name)) for name in given.keys() - ENTITIES.keys()}
    parts = [each for each in (values.pop("filters", None), given | values) if each]
    if not filters.names_an_entity(parts):
        raise BadRequest(f"Name one of {', '.join(ENTITIES)}. * stands for any")
    _forget_all(asked, "soft_delete", filters.selection({"AND": parts}))
    return {"message": "Memories deleted successfully!"}


def delete_entity(asked: Asked, kind: str, name: str) -> Json:
    asked.only()
    if (field := ENTITIES.get(f"{kind.lower()}_id")) is None:
        raise BadRequest("An entity is a user, an agent, a run or an app")
    # Here a name such as * is only a name.
    name = filters.entity_id(kind, name)
    _forget_all(asked, "hard_delete", {field: exactly(name) if field == "scope" else name})
    return {"message": "Entity deleted successfully!"}


def batch_update(asked: Asked) -> Json:
    return {"message": f"Successfully updated {len(_each(asked, update))} memories"}


def batch_delete(asked: Asked) -> Json:
    return {"message": f"Successfully deleted {sum(_each(asked, _delete_if_there))} memories"}


def _delete_if_there(asked: Asked, memory_id: str) -> bool:
    """So that a batch that stopped part of the way can be sent again."""
    try:
        return bool(delete(asked, memory_id))
    except NotFound:
        return False


def _each(asked: Asked, change: Callable[[Asked, str], T]) -> list[T]:
    items = asked.only("memories").get("memories")
    if not isinstance(items, list) or not 0 < len(items) <= MOST_IN_A_BATCH:
        raise BadRequest(f"memories must be a list of 1 to {MOST_IN_A_BATCH}")
    if not all(isinstance(each, dict) and "memory_id" in each for each in items):
        raise BadRequest("Each of memories needs a memory_id")
    asked.call.pay("memory_write")
    asked.call.pay_for_weight("memory_write", math.ceil(len(items) / messages.MESSAGES_IN_A_WRITE))
    stops_at = time.monotonic() + forgetting.FORGETTING_SECONDS
    done: list[T] = []
    for item in items:
        try:
            if time.monotonic() > stops_at:
                raise Unfinished("The time for one request is up")
            options = {name: value for name, value in item.items() if name != "memory_id"}
            done.append(change(Asked(asked.call, options), str(item["memory_id"])))
        except ApiError as error:
            error.message += f". Only the first {len(done)} of the batch were done"
            raise
    return done


def _forget_all(asked: Asked, mode: str, wanted: Json) -> None:
    stops_at = time.monotonic() + forgetting.FORGETTING_SECONDS
    while asked.run(forgetting.forget_matching, _ForgetAll, mode=mode, **wanted).has_more:
        if time.monotonic() > stops_at:
            raise Unfinished("Only some of these memories are deleted. Send the request again")


def _turn(message: Any) -> Json:
    message = {"role": "user", "content": message} if isinstance(message, str) else message
    if not isinstance(message, dict):
        raise BadRequest("messages must be a list of objects, each with a role and content")
    if lost := [name for name in ("metadata", "created_at", "timestamp") if message.get(name)]:
        raise BadRequest(f"A message's own {lost[0]} cannot be kept", code="not_supported")
    content = message.get("content") or ""
    texts: list[Any] = [
        part.get("text") if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content])
        if not (isinstance(part, dict) and part.get("type") in _TOOL_PARTS)
    ]
    if not all(isinstance(text, str) for text in texts):
        raise BadRequest("Only text can be stored, and no picture or file", code="not_supported")
    return {"role": message.get("role"), "name": message.get("name"), "content": "\n".join(texts)}


def _end_of(last_day: object) -> datetime | None:
    """A memory lasts through its expiration date."""
    if last_day is None:
        return None
    return filters.moment(last_day) + timedelta(days=filters.is_a_day(last_day))


def _object(name: str, value: Any) -> Json:
    """The Python client puts an object into the query as Python writes it."""
    for parse in (fields.from_json_text, ast.literal_eval):
        try:
            parsed = fields.storable_json(parse(value))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            continue
        if parsed and isinstance(parsed, dict) and all(isinstance(key, str) for key in parsed):
            return dict(msgspec.json.decode(msgspec.json.encode(parsed)))
    raise BadRequest(f"{name} must be a JSON object, and not an empty one")
