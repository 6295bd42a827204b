"""The two tools that ChatGPT's deep research needs, in the shapes that it fixes."""

from typing import Any

from memory_api.auth import scopes, spaces
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import within
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, operation
from memory_api.declarations.requests import Input, about
from memory_api.errors import NotFound
from memory_api.knowledge.items import get_item, get_revision
from memory_api.knowledge.searching import search_knowledge
from memory_api.memories.packing import excerpt
from memory_api.memories.reading import get_memory
from memory_api.memories.recall import recall
from memory_api.search import ranking

MOST_RESULTS, LONGEST_TITLE, LONGEST_PASSAGE = 10, 80, 600
# Before a knowledge item's id.
_DOCUMENT = "document:"
# A longer text is fetched in parts, as `ID#2` and so on, to stay within a result's limit.
PART_CHARACTERS = 16_000


class Search(Input):
    query: fields.Query = about("A question or a few keywords.")


class Fetch(Input):
    id: str = about("An id that search gave.")


@operation(
    {},
    scope=scopes.READ,
    budget="memory_search",
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "search",
            "Search memories and documents",
            "Search the user's memories and reference documents together, for sources to cite. Pass"
            " a result's id to fetch for its whole text. To filter memories, use recall.",
            ["query"],
        )
    ],
)
def search(access: Access, request: Search) -> dict[str, Any]:
    """Each result has an id, a title and a URL."""
    asked = {"query": request.query, "limit": MOST_RESULTS}
    words = ranking.query_of(request.query, by_meaning=False).words
    found = [
        (each.score, _source(access, each.id, each.content, excerpt(each, LONGEST_PASSAGE, words)))
        for each in within(access, recall, asked).results
    ]
    if spaces.may(access.caller, scopes.KNOWLEDGE_READ):
        for hit in within(access, search_knowledge, asked).items:
            name = _part_id(_DOCUMENT + hit.knowledge_item_id, hit.citation.offset)
            found.append((hit.score, _source(access, name, hit.title, hit.content)))
    found.sort(key=lambda each: -each[0])
    return {"results": [source for _, source in found[:MOST_RESULTS]]}


@operation(
    {},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "fetch",
            "Fetch a source",
            "Read a memory or a document that search found. A long one comes in parts.",
            ["id"],
        )
    ],
)
def fetch(access: Access, request: Fetch) -> dict[str, Any]:
    """The same, with the whole text or one part of it."""
    name, _, part = request.id.strip().lower().partition("#")
    details: dict[str, object] = {}
    if name.startswith(_DOCUMENT):
        wanted = {"knowledge_item_id": name.removeprefix(_DOCUMENT)}
        item = within(access, get_item, wanted)
        revision = within(access, get_revision, wanted | {"revision_id": item.current_revision_id})
        title, text = item.title, revision.canonical_content
    else:
        memory = within(access, get_memory, {"memory_id": name})
        title = text = memory.content
        details = {"created_at": memory.created_at, "path": memory.path, "status": memory.status}
    starts = {_part_id(name, at): at for at in range(0, len(text) or 1, PART_CHARACTERS)}
    name += f"#{part}" if part not in ("", "1") else ""
    if name not in starts:
        raise NotFound("part not found")
    details |= {"parts": list(starts)} if len(starts) > 1 else {}
    text = text[starts[name] : starts[name] + PART_CHARACTERS]
    return _source(access, name, title, text) | ({"metadata": details} if details else {})


def _part_id(name: str, offset: int) -> str:
    return f"{name}#{offset // PART_CHARACTERS + 1}".removesuffix("#1")


def _source(access: Access, name: str, title: str, text: str) -> dict[str, Any]:
    page = "knowledge/item" if name.startswith(_DOCUMENT) else "memory"
    record = name.removeprefix(_DOCUMENT).partition("#")[0]
    url = f"{access.call.http.origin}/console/{page}?id={record}"
    return {"id": name, "title": " ".join(title[:LONGEST_TITLE].split()), "text": text, "url": url}
