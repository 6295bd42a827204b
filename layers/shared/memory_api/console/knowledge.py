"""Knowledge bases, and their documents."""

from typing import Any

from memory_api.auth import scopes
from memory_api.console.visit import Visit
from memory_api.knowledge import bases, items, searching
from memory_api.web.messages import Response
from memory_api_common.replies.knowledge import KnowledgeItem

ON_A_PAGE = 50


def show_bases(visit: Visit) -> Response:
    query, cursor = visit.query.get("q"), visit.query.get("cursor")
    if not visit.can(scopes.KNOWLEDGE_READ):
        found = None
    elif query:
        found = visit.run(searching.search_knowledge, query=query, cursor=cursor)
    else:
        found = visit.run(bases.list_bases, limit=ON_A_PAGE, cursor=cursor)
    return visit.page("knowledge", found=found, query=query)


def create_base(visit: Visit) -> Response:
    form = visit.form
    made = visit.run(bases.create_base, name=form["name"], description=form["description"])
    return visit.redirect("knowledge/base", id=made.knowledge_base_id)


def show_base(visit: Visit) -> Response:
    base, cursor = {"knowledge_base_id": visit.query.get("id")}, visit.query.get("cursor")
    return visit.page(
        "knowledge_base",
        base=visit.run(bases.get_base, **base),
        listed=visit.run(items.list_items, **base, limit=ON_A_PAGE, cursor=cursor),
    )


def edit_base(visit: Visit) -> Response:
    base_id, form = visit.query.get("id"), visit.form
    given = {"name": form["name"], "description": form["description"].strip()}
    visit.run(bases.update_base, knowledge_base_id=base_id, **given)
    return visit.redirect("knowledge/base", id=base_id, done="saved")


def erase_base(visit: Visit) -> Response:
    base_id = visit.query.get("id")
    if visit.run(bases.delete_base, knowledge_base_id=base_id).has_more:
        return visit.redirect("knowledge/base", id=base_id, done="partly_erased")
    return visit.redirect("knowledge", done="erased")


def create_item(visit: Visit) -> Response:
    given = {name: visit.form[name] for name in ("title", "content", "status")}
    made = visit.run(items.create_item, knowledge_base_id=visit.query.get("id"), **given)
    return visit.redirect("knowledge/item", id=made.knowledge_item_id, done="saved")


def show_item(visit: Visit) -> Response:
    item, text = _item(visit)
    base = visit.run(bases.get_base, knowledge_base_id=item.knowledge_base_id)
    return visit.page("knowledge_item", item=item, text=text, base=base)


def edit_item(visit: Visit) -> Response:
    item, text = _item(visit)
    if changed := visit.form.changes(title=item.title, content=text, status=item.status):
        target = {"knowledge_item_id": item.knowledge_item_id}
        visit.run(items.update_item, **target, expected_version=visit.form["version"], **changed)
    return visit.redirect("knowledge/item", id=item.knowledge_item_id, done="saved")


def erase_item(visit: Visit) -> Response:
    item = visit.run(items.get_item, knowledge_item_id=visit.query.get("id"))
    visit.run(
        items.delete_item,
        knowledge_item_id=item.knowledge_item_id,
        expected_version=visit.query.get("version"),
    )
    return visit.redirect("knowledge/base", id=item.knowledge_base_id, done="erased")


def _item(visit: Visit) -> tuple[KnowledgeItem, str]:
    target: dict[str, Any] = {"knowledge_item_id": visit.query.get("id")}
    item = visit.run(items.get_item, **target)
    revision = visit.run(items.get_revision, **target, revision_id=item.current_revision_id)
    return item, revision.canonical_content
