"""Packs what was recalled into text for a prompt, within a budget of items and tokens."""

from dataclasses import dataclass, field

from memory_api.auth import scopes
from memory_api.auth.caller import Caller
from memory_api.auth.spaces import authorize
from memory_api.content import ranking, recall
from memory_api.content.passages import passages
from memory_api.content.requests import ProjectContext, Question, RecallContext
from memory_api.content.store import Json

BYTES_PER_TOKEN = 3
# A quotation shorter than this says too little to be worth its place.
SHORTEST_EXCERPT = 24
ELLIPSIS = "\u2026"

_MEMORY_FIELDS = (
    "id", "memory_id", "path", "bucket", "scope", "memory_type", "importance", "agent_id",
    "created_at", "updated_at", "score", "similarity",
)  # fmt: skip


def tokens_in(text: str) -> int:
    """An estimate that needs no model's tokenizer: one for each Chinese character, for example."""
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


@dataclass
class Pack:
    max_items: int
    max_tokens: int
    items: list[Json] = field(default_factory=list)
    used_tokens: int = 0
    truncated: bool = False

    def add(
        self, candidates: list[Json], words: list[ranking.Word], share: float = 1
    ) -> list[Json]:
        """Takes those that fit in a share of what is left, best first, and returns them."""
        start = len(self.items)
        most_items = start + max(round((self.max_items - start) * share), 1)
        most_tokens = self.used_tokens + int((self.max_tokens - self.used_tokens) * share)
        for place, candidate in enumerate(candidates):
            if len(self.items) >= min(most_items, self.max_items):
                break
            item = _item(candidate)
            room = most_tokens - self.used_tokens
            if tokens_in(_line(item)) > room:
                self.truncated = True
                # One long memory must not crowd out all that follow it.
                if place + 1 < len(candidates):
                    room = max(room // 2, min(room, 100))
                room_in_bytes = (room - tokens_in(_line(item | {"content": ""}))) * BYTES_PER_TOKEN
                if room_in_bytes < SHORTEST_EXCERPT:
                    continue
                excerpt = _excerpt(candidate["content"], room_in_bytes, words)
                item |= {"content": excerpt, "truncated": True}
            self.items.append(item)
            self.used_tokens += tokens_in(_line(item))
        return self.items[start:]

    @property
    def budget(self) -> Json:
        return {
            "used_tokens": self.used_tokens,
            "max_tokens": self.max_tokens,
            "used_items": len(self.items),
            "max_items": self.max_items,
            "truncated": self.truncated,
        }


def recall_context(caller: Caller, request: RecallContext) -> Json:
    owner = authorize(caller, scopes.READ, request.team_id)
    if request.include_knowledge:
        authorize(caller, scopes.KNOWLEDGE_READ, request.team_id)
    # `limit` alone stands for `max_items`.
    given = request.max_items if "max_items" in request.model_fields_set else 1000
    most = min(request.limit, given) if request.limit else request.max_items
    found = recall.answer(owner, request, most)
    candidates = found.memories
    if request.include_knowledge and found.words:
        hits = ranking.rank_knowledge(owner, found.words, None, most, 0, request.threshold) or []
        candidates = sorted(candidates + hits, key=lambda each: each["score"], reverse=True)

    pack = Pack(most, request.max_tokens, truncated=found.truncated)
    items = pack.add(candidates, found.words)
    if request.time_order:
        memories = recall.in_asked_order([item for item in items if "id" in item], request)
        items = memories + [item for item in items if "id" not in item]
    return _text_and(items) | {"budget": pack.budget, "time_window": found.time_window}


def project_context(caller: Caller, request: ProjectContext) -> Json:
    """A project's memories that answer `durable_query`, and then its latest, in one budget."""
    owner = authorize(caller, scopes.READ, request.team_id)
    scope = f"tenant:project:{request.project_id}"
    pack = Pack(request.max_items, request.max_tokens)
    durable: list[Json] = []
    if request.durable_query:
        question = Question(query=request.durable_query, scope=scope)
        found = recall.answer(owner, question, request.max_items)
        durable = pack.add(found.memories, found.words, share=2 / 3)

    latest = Question(query="*", scope=scope, temporal_axis_mode="updated_at")
    taken = {item["id"] for item in durable}
    memories = recall.answer(owner, latest, request.max_items).memories
    recent = pack.add([memory for memory in memories if memory["id"] not in taken], [])
    # A client that cuts this reply to size keeps its start, so the answer comes first.
    return {
        "durable_context": _text_and(durable),
        "recent_memories": recent,
        "budget": pack.budget,
        "project_scope": {
            "project_id": request.project_id,
            "owner_id": caller.owner,
            "scope_key": scope,
            "team_id": None if owner == caller.owner else owner,
            "organization_id": None,
            "workspace_id": None,
        },
    }


def _item(candidate: Json) -> Json:
    if "citation" in candidate:
        return candidate | {"truncated": False}
    fields = {name: candidate[name] for name in _MEMORY_FIELDS}
    return fields | {"content": candidate["content"], "truncated": False}


def _line(item: Json) -> str:
    label = item["title"] if "citation" in item else f"{item['created_at'][:10]} {item['path']}"
    return f"- [{' '.join(label.split())}] {_indented(item['content'])}\n"


def _indented(content: str) -> str:
    """So that a memory's own lines cannot pass for other items."""
    return "\n  ".join(content.splitlines())


def _text_and(items: list[Json]) -> Json:
    return {"context_text": "".join(map(_line, items)).removesuffix("\n"), "items": items}


def _excerpt(content: str, most_bytes: int, words: list[ranking.Word]) -> str:
    """The piece of the text, on one line, that has most of the query's words."""
    text = " ".join(content.split())
    room = most_bytes - 2 * len(ELLIPSIS.encode())
    pieces = list(passages(text, max(room * len(text) // len(text.encode()), 1)))
    matches = [len(found) for found in ranking.matched(words, (piece for _, piece in pieces))]
    start, piece = pieces[matches.index(max(matches))]
    piece = piece.encode()[:room].decode(errors="ignore")
    return ELLIPSIS * (start > 0) + piece.strip() + ELLIPSIS * (start + len(piece) < len(text))
