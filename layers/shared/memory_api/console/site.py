"""The console's routes. The gateway sends everything under /console here."""

from collections.abc import Callable

from memory_api.auth.admission import by_address
from memory_api.console import (
    access,
    activity,
    cookies,
    entrance,
    exports,
    imports,
    knowledge,
    many_memories,
    memory,
    memory_list,
    overview,
    rendering,
    repeats,
    sessions,
    teams,
    webhooks,
)
from memory_api.console.error_pages import console_error
from memory_api.console.rendering import HOME
from memory_api.console.visit import Visit
from memory_api.errors import ApiError, NotFound, Unauthenticated
from memory_api.web.endpoint import Route
from memory_api.web.error_replies import walrus_error
from memory_api.web.messages import Request, Response

LINKS = "POST /console/links"


OPEN: dict[str, Route] = {
    "GET /": lambda _: rendering.redirect(HOME),
    f"GET /console/{rendering.SCRIPT}": by_address(rendering.script),
    "GET /console/sign-in": by_address(entrance.by_credential),
    "POST /console/sign-in": by_address(entrance.by_credential),
    "GET /console/enter": by_address(entrance.by_link),
    "POST /console/enter": by_address(entrance.by_link),
    "POST /console/sign-out": by_address(entrance.sign_out),
    LINKS: entrance.make_link,
}
SIGNED_IN: dict[str, Callable[[Visit], Response]] = {
    "GET /console": overview.show,
    "GET /console/memories": memory_list.show,
    "GET /console/memories/confirm": many_memories.confirm,
    "POST /console/memories/change": many_memories.change,
    "GET /console/memory": memory.show,
    "POST /console/memory/edit": memory.edit,
    "POST /console/memory/delete": memory.delete,
    "POST /console/memory/restore": memory.restore,
    "POST /console/memory/erase": memory.erase,
    "GET /console/knowledge": knowledge.show_bases,
    "POST /console/knowledge": knowledge.create_base,
    "GET /console/knowledge/base": knowledge.show_base,
    "POST /console/knowledge/base/edit": knowledge.edit_base,
    "POST /console/knowledge/base/erase": knowledge.erase_base,
    "POST /console/knowledge/base/add": knowledge.create_item,
    "GET /console/knowledge/item": knowledge.show_item,
    "POST /console/knowledge/item/edit": knowledge.edit_item,
    "POST /console/knowledge/item/erase": knowledge.erase_item,
    "GET /console/transfer": imports.show,
    "POST /console/transfer": imports.upload,
    "GET /console/export": exports.download,
    "GET /console/assistants": access.show_assistants,
    "POST /console/assistants/disconnect": access.disconnect,
    "GET /console/keys": access.show_keys,
    "POST /console/keys": access.create_key,
    "POST /console/keys/revoke": access.revoke_key,
    "POST /console/keys/replace": access.replace_key,
    "GET /console/teams": teams.show,
    "POST /console/teams": teams.create,
    "POST /console/teams/answer": teams.answer,
    "GET /console/members": teams.show_members,
    "POST /console/members/invite": teams.invite,
    "POST /console/members/uninvite": teams.uninvite,
    "POST /console/members/role": teams.set_role,
    "POST /console/members/remove": teams.remove,
    "GET /console/webhooks": webhooks.show,
    "POST /console/webhooks": webhooks.create,
    "POST /console/webhooks/delete": webhooks.delete,
    "GET /console/activity": activity.show,
}


def serve(request: Request) -> Response:
    key = _key(request)
    if key not in OPEN and key not in SIGNED_IN:
        raise NotFound("There is no such page.")
    request.log["route"] = key
    if key in OPEN:
        return OPEN[key](request)
    secret = cookies.read(request, "session")
    # Before the credential is checked, since the first sending may have replaced it.
    if secret and request.method == "POST" and SIGNED_IN[key] is not imports.upload:
        return repeats.once(request, secret, lambda: _signed_in(request, key))
    return _signed_in(request, key)


def _signed_in(request: Request, key: str) -> Response:
    if session := sessions.current(request):
        return SIGNED_IN[key](Visit(request, session))
    if request.method == "POST":
        # Not a redirect, since the error's page gives back what was typed.
        raise Unauthenticated("session_ended")
    if "hx-request" in request.headers:
        return Response(headers={"hx-refresh": "true"})
    here = request.path + (request.query_string and f"?{request.query_string}")
    return rendering.redirect(entrance.sign_in_address(here))


def error_reply(error: ApiError, request: Request) -> Response:
    return (walrus_error if _key(request) == LINKS else console_error)(error, request)


def _key(request: Request) -> str:
    return f"{request.method} {request.path.rstrip('/') or '/'}"
