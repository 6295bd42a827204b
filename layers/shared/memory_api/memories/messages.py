"""Storing the turns of a conversation."""

import math
import uuid
from typing import Literal

import msgspec

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, changes_content
from memory_api.declarations.requests import Attributed, Input, Write, about, unprocessable
from memory_api.memories.commands import Columns, StoreMemory, StoreMessages
from memory_api.search import indexing
from memory_api_common.replies.memories import StoredMessages

MOST_MESSAGES = 200
MOST_BYTES = 1_048_576
# A request counts as one write for every so many messages. Only its last so many are embedded at
# once, and the rest in the background.
MESSAGES_IN_A_WRITE = 20


class Message(Input):
    role: fields.Role = about("Who said it.")
    content: fields.Content = about("The text, kept exactly. Its limit counts bytes of UTF-8.")
    name: fields.Name | None = about("The speaker's name. It is kept as `metadata.speaker`.", None)
    created_at: fields.Moment | None = about("Its original time, with an offset. Else now.", None)

    never_blank = frozenset({"content"})


class AddMessages(Write, Attributed):
    never_blank = frozenset({"user_id"})

    messages: list[Message] = about("In order.", min_length=1, max_length=MOST_MESSAGES)
    session_id: fields.Name | None = about(
        "The conversation. Its turns help to find each other.", None
    )
    user_id: fields.Name | None = about("The end user of your app whom they belong to.", None)
    metadata: fields.Metadata | None = about("Given to each of the messages.", None)
    path: fields.Path = about("Where they are filed.", "conversations")
    bucket: fields.Bucket = about("As for any memory. Its limit counts bytes.", "default")
    scope: fields.Label | None = about("As for any memory.", None)
    expires_at: fields.Moment | None = about("As for any memory.", None)

    def weight(self) -> int:
        return math.ceil(len(self.messages) / MESSAGES_IN_A_WRITE)


class _Stored(msgspec.Struct):
    first_id: uuid.UUID
    outcome: Literal["created", "replayed"]


@changes_content(
    {"POST /messages": "addMessages"},
    scope=scopes.WRITE,
    weight=AddMessages.weight,
    audience=KEYS_AND_USERS,
    status=201,
    example={"session_id": "chat-1", "messages": [{"role": "user", "content": "I like green tea"}]},
)
def add_messages(access: Access, request: AddMessages) -> StoredMessages:
    """Store a conversation's messages, all or none.

    Each becomes an `episodic` memory with its `role`, in order and repeats included. To retry
    safely, give an `idempotency_key`. It counts as one write for each 20 messages.
    """
    shared = request.model_dump(
        exclude={"messages", "team_id", "idempotency_key"}, exclude_none=True
    ) | {"memory_type": "episodic"}
    count = len(request.messages)
    size = sum(len(message.content.encode()) for message in request.messages)
    if size + count * len(msgspec.json.encode(request.metadata)) > MOST_BYTES:
        problem = f"The texts, each with the metadata, may have {MOST_BYTES} bytes in all"
        raise unprocessable({"loc": ["body", "messages"], "msg": problem, "type": "too_long"})

    memories = []
    for place, memory_id in enumerate(ids_from(uuid.uuid4(), count)):
        message = request.messages[place]
        columns: store.Json = shared | message.model_dump(exclude={"name"}, exclude_none=True)
        if message.name:
            columns["metadata"] = (request.metadata or {}) | {"speaker": message.name}
        indexed = indexing.memory(message.content, at_once=count - place <= MESSAGES_IN_A_WRITE)
        memories.append(StoreMemory(Columns(memory_id, **columns), indexed, False, 0, None, None))
    # With the key mixed in, the stored hash cannot confirm a guess at a message that is erased.
    asked = request.model_dump(exclude={"team_id"}, exclude_none=True)
    writing = access.writing(request.idempotency_key, asked, guesses_at=scopes.READ)
    stored = store.run(_Stored, "store_messages", access.owner, writing, StoreMessages(memories))
    return StoredMessages(ids_from(stored.first_id, count), stored.outcome)


def ids_from(first: uuid.UUID, count: int) -> list[str]:
    """The ids derive from the first, since an idempotency key records only that one."""
    return [str(uuid.uuid5(first, str(place)) if place else first) for place in range(count)]
