"""Packs what was recalled into text for a prompt, within a budget of items and tokens."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec

from memory_api.search import ranking
from memory_api.search.passages import passages, sections
from memory_api_common.replies.knowledge import Passage
from memory_api_common.replies.memories import ContextBudget, ContextItem, Match

BYTES_PER_TOKEN = 3
# A quotation shorter than this says too little to be worth its place.
SHORTEST_EXCERPT = 24
ELLIPSIS = "\u2026"


def tokens_in(text: str) -> int:
    """An estimate that needs no model's tokenizer: one for each Chinese character, for example."""
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


@dataclass
class Pack:
    max_items: int
    max_tokens: int
    # For the memories' dates.
    zone: str | None = None
    items: list[ContextItem] = field(default_factory=list)
    used_tokens: int = 0
    truncated: bool = False

    def add(
        self, candidates: Sequence[Match | Passage], words: list[ranking.Word], share: float = 1
    ) -> list[ContextItem]:
        """Takes those that fit in a share of what is left, best first, and returns them."""
        start = len(self.items)
        most_items = start + max(round((self.max_items - start) * share), 1)
        most_tokens = self.used_tokens + int((self.max_tokens - self.used_tokens) * share)
        for place, candidate in enumerate(candidates):
            if len(self.items) >= min(most_items, self.max_items):
                break
            item = _item(candidate)
            room = most_tokens - self.used_tokens
            if tokens_in(_line(item, self.zone)) > room:
                self.truncated = item.truncated = True
                # One long memory must not crowd out all that follow it.
                if place + 1 < len(candidates):
                    room = max(room // 2, min(room, 100))
                item.content = ""
                room_in_bytes = (room - tokens_in(_line(item, self.zone))) * BYTES_PER_TOKEN
                if room_in_bytes < SHORTEST_EXCERPT:
                    continue
                item.content = excerpt(candidate, room_in_bytes, words)
            self.items.append(item)
            self.used_tokens += tokens_in(_line(item, self.zone))
        return self.items[start:]

    @property
    def budget(self) -> ContextBudget:
        return ContextBudget(
            self.used_tokens, self.max_tokens, len(self.items), self.max_items, self.truncated
        )


def text_of(items: list[ContextItem], zone: str | None = None) -> str:
    return "".join(_line(item, zone) for item in items).removesuffix("\n")


def _item(candidate: Match | Passage) -> ContextItem:
    values = msgspec.structs.asdict(candidate)
    shown = {name: values[name] for name in ContextItem.__struct_fields__ if name in values}
    return ContextItem(**shown, truncated=False)


def _date(moment: str, zone: str | None) -> str:
    # A time near the calendar's ends may have no date in another zone.
    with suppress(OverflowError):
        if zone:
            return datetime.fromisoformat(moment).astimezone(ZoneInfo(zone)).date().isoformat()
    return moment[:10]


def _line(item: ContextItem, zone: str | None) -> str:
    label = item.title or f"{_date(str(item.created_at), zone)} {item.path}"
    label += f" > {item.heading}" * bool(item.heading) + f", said by {item.role}" * bool(item.role)
    return f"- [{' '.join(label.split())}] {_indented(item.content)}\n"


def _indented(content: str) -> str:
    """So that a memory's own lines cannot pass for other items."""
    return "\n  ".join(content.splitlines())


def excerpt(candidate: Match | Passage, most_bytes: int, words: list[ranking.Word]) -> str:
    """The piece, on one line, that has most of the query's words, or else its meaning."""
    nearest = getattr(candidate, "passage_offset", 0) or 0
    room = most_bytes - 2 * len(ELLIPSIS.encode())
    pieces = []
    for section in sections(candidate.content):
        text = " ".join(section.text.split())
        for start, piece in passages(text, max(room * len(text) // max(len(text.encode()), 1), 1)):
            # Its offset in the memory, estimated since white space has been collapsed.
            place = section.start + start * len(section.text) // len(text)
            pieces.append((place, piece, section.heading))
    found = ranking.matched(words, (f"{heading} {piece}" for _, piece, heading in pieces))
    ranks = [
        (-len(each), abs(piece[0] - nearest)) for each, piece in zip(found, pieces, strict=True)
    ]
    best = ranks.index(min(ranks))
    whole = pieces[best][1]
    piece = whole.encode()[:room].decode(errors="ignore")
    has_more = best < len(pieces) - 1 or piece != whole
    return ELLIPSIS * (best > 0) + piece.strip() + ELLIPSIS * has_more
