"""The two tools that ChatGPT's deep research needs, in the shapes that it fixes."""

from typing import Any

from memory_api.auth import scopes, spaces
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import within
from memory_api.declarations.operation import KEYS_AND_USERS, Operation, Tool, operation
from memory_api.declarations.requests import Input, about, validated
from memory_api.knowledge.items import get_item, get_revision
from memory_api.knowledge.searching import search_knowledge
from memory_api.memories.packing import excerpt
from memory_api.memories.reading import get_memory
from memory_api.memories.recall import recall
from memory_api.search import ranking

MOST_RESULTS, LONGEST_TITLE, LONGEST_PASSAGE = 10, 80, 600
# Before a knowledge item's id.
_DOCUMENT = "document:"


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
        for each in _run(access, recall, **asked).results
    ]
    if spaces.may(access.caller, scopes.KNOWLEDGE_READ):
        found += [
            (p.score, _source(access, _DOCUMENT + p.knowledge_item_id, p.title, p.content))
            for p in _run(access, search_knowledge, **asked).items
        ]
    found.sort(key=lambda each: -each[0])
    return {"results": [source for _, source in found[:MOST_RESULTS]]}


@operation(
    {},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[
        Tool("fetch", "Fetch a source", "Read a memory or a document that search found.", ["id"])
    ],
)
def fetch(access: Access, request: Fetch) -> dict[str, Any]:
    """The same, with the whole text."""
    name = request.id.strip().lower()
    if not name.startswith(_DOCUMENT):
        memory = _run(access, get_memory, memory_id=name)
        details = {"created_at": memory.created_at, "path": memory.path, "status": memory.status}
        return _source(access, memory.id, memory.content, memory.content) | {"metadata": details}
    wanted = {"knowledge_item_id": name.removeprefix(_DOCUMENT)}
    item = _run(access, get_item, **wanted)
    text = _run(access, get_revision, **wanted, revision_id=item.current_revision_id)
    return _source(access, name, item.title, text.canonical_content)


def _run(access: Access, called: Operation, **values: object) -> Any:
    return within(access, called, validated(called.request, values))


def _source(access: Access, name: str, title: str, text: str) -> dict[str, Any]:
    page = "knowledge/item" if name.startswith(_DOCUMENT) else "memory"
    url = f"{access.call.http.origin}/console/{page}?id={name.removeprefix(_DOCUMENT)}"
    return {"id": name, "title": " ".join(title[:LONGEST_TITLE].split()), "text": text, "url": url}
