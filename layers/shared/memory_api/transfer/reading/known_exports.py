"""Other programs' exports, each known by the names in its rows, and what each row becomes."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import Struct

from memory_api.transfer.reading.rows import Row

Json = dict[str, Any]

_HEADING = re.compile(r"#+ .*|\*+[^*\n]+\*+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Account(Struct):
    """OpenMemory's user. Its memories have `id` as their `user_id`."""

    user_id: str
    id: str | None = None


class _Entity(Struct, rename="camel"):
    """This and `_Relation` are the reference MCP memory server's."""

    name: str
    observations: list[str]
    entity_type: str = ""

    def rows(self) -> Iterator[Row]:
        about = {"path": "entities", "entity": self.name, "entity_type": self.entity_type}
        for fact in self.observations or [self.entity_type]:
            yield Row("", {"content": f"{self.name}: {fact}".removesuffix(": "), **about})


class _Relation(Struct, rename={"start": "from", "end": "to", "kind": "relationType"}):
    start: str
    end: str
    kind: str

    def rows(self) -> Iterator[Row]:
        content = f"{self.start} {self.kind.replace('_', ' ')} {self.end}"
        yield Row("", {"content": content, "path": "relations", **msgspec.to_builtins(self)})


class _ChatGptContent(Struct):
    # A picture is an object, and so is a spoken part, which has `text`.
    parts: list[str | Json | None] | None = None


class _ChatGptMessage(Struct):
    author: Json
    content: _ChatGptContent | None = None
    create_time: float | str | None = None
    recipient: str | None = None
    metadata: Json | None = None


class _ChatGptNode(Struct):
    message: _ChatGptMessage | None = None
    parent: str | None = None


class _ChatGptConversation(Struct):
    mapping: dict[str, _ChatGptNode]
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: float | str | None = None

    def rows(self) -> Iterator[Row]:
        """An edit or a retry starts a branch. Only the one that was last shown is taken."""
        others, shown = dict(self.mapping), []
        name = self.current_node if self.current_node in others else next(reversed(others), None)
        while name and (node := others.pop(name, None)):
            shown.append((name, node.message))
            name = node.parent
        for _ in (node for node in others.values() if node.message):
            yield Row("", {}, passed_over="messages that were edited or retried")
        for name, message in reversed(shown):
            if message is None:
                continue
            is_hidden = (message.metadata or {}).get("is_visually_hidden_from_conversation")
            parts = (message.content and message.content.parts) or []
            text = "" if is_hidden or message.recipient not in (None, "all") else _joined(parts)
            said_at, role = message.create_time or self.create_time, message.author.get("role")
            chat = self.conversation_id or self.id
            yield _message("chatgpt", chat, self.title, name, role, text, said_at)


class _ClaudeMessage(Struct):
    sender: str
    uuid: str | None = None
    text: str | None = None
    content: list[Json] = []
    created_at: str | None = None
    attachments: list[Any] = []


class _ClaudeConversation(Struct):
    chat_messages: list[_ClaudeMessage]
    uuid: str | None = None
    name: str | None = None
    created_at: str | None = None

    def rows(self) -> Iterator[Row]:
        for each in self.chat_messages:
            # `text` also has its thinking, and placeholders for its tools.
            said = [part for part in each.content if part.get("type") == "text"]
            text = _joined(said) if each.content else each.text or ""
            role, said_at = each.sender.replace("human", "user"), each.created_at or self.created_at
            yield _message("claude", self.uuid, self.name, each.uuid, role, text, said_at)
            yield from (Row("", {}, passed_over="attachments") for _ in each.attachments)


class _ClaudeMemories(Struct):
    conversations_memory: str | None = None
    project_memories: dict[str, str] | None = None

    def rows(self) -> Iterator[Row]:
        """Each is a page of paragraphs, under headings."""
        pages = [(None, self.conversations_memory), *(self.project_memories or {}).items()]
        for project, page in pages:
            heading = ""
            about = {"path": "memories", "source": "claude", "scope": project}
            paragraphs = filter(None, map(str.strip, re.split(r"\n\s*\n", page or "")))
            for paragraph, following in pairwise((*paragraphs, "# The end")):
                if _HEADING.fullmatch(paragraph):
                    heading = f"{paragraph.strip('#*: ')}: "
                    # With nothing under it, it may be a fact in bold.
                    if _HEADING.fullmatch(following):
                        yield Row("", {"content": heading.removesuffix(": "), **about})
                else:
                    yield Row("", {"content": heading + paragraph, **about})


_SHAPES: dict[tuple[str, ...], Callable[..., Any]] = {
    ("name", "observations"): _Entity,
    ("from", "to", "relationType"): _Relation,
    ("mapping", "title"): _ChatGptConversation,
    ("chat_messages",): _ClaudeConversation,
    ("conversations_memory",): _ClaudeMemories,
    ("project_memories",): _ClaudeMemories,
}


def reader_of(row: Mapping[str, object]) -> Any:
    if "content" in row:
        return None
    return next((shape for has, shape in _SHAPES.items() if all(n in row for n in has)), None)


def rows(place: str, row: Json, account: Account | None) -> Iterator[Row]:
    """Raises a ValueError if it has an export's names, and not its values."""
    if shape := reader_of(row):
        for each in msgspec.convert(row, shape).rows():
            yield each._replace(place=place)
        return
    identity = None
    if {"id", "state", "app_id"} <= row.keys():
        identity = ("openmemory", row["id"])
    # Only a UUID, since any two files may number their rows alike.
    elif "memory" in row and _UUID.fullmatch(str(row.get("id"))):
        identity = ("mem0", row["id"])
    if isinstance(user := row.get("user"), dict) and "user_id" in user:
        account = msgspec.convert(row.pop("user"), Account)
        row.pop("user_id", None)
    if account and row.get("user_id") in (None, account.id):
        row["user_id"] = account.user_id
    yield Row(place, row, identity=identity)


def _joined(parts: list[Any]) -> str:
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n\n".join(text for text in texts if isinstance(text, str)).strip()


def _message(
    source: str, chat: object, title: object, name: object, role: object, text: str, said_at: object
) -> Row:
    if role not in ("user", "assistant") or not text.strip():
        return Row("", {}, passed_over="messages that are hidden, a tool's or not text")
    said = {"content": text, "role": role, "created_at": said_at, "memory_type": "episodic"}
    about = {"path": "conversations", "source": source, "session_id": chat, "title": title}
    return Row("", said | about, identity=chat and name and (source, chat, name))
