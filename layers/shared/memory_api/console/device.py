"""The page on which a person approves a command-line program's login."""

from typing import Any

from memory_api.account import device_login, families
from memory_api.account.device_login import Decision
from memory_api.auth.caller import Caller
from memory_api.console import approval, rendering, sign_in
from memory_api.db.connection import database
from memory_api.errors import Conflict, NotFound
from memory_api.shown_names import shown_name
from memory_api.web.messages import Request, Response

_KEYS = f"{rendering.HOME}/keys"


def device(request: Request) -> Response:
    form = sign_in.submitted_form(request) if request.method == "POST" else None
    if not (code := dict(request.query()).get("code", "").strip()):
        return rendering.page("device_code", problem=None)
    try:
        login = device_login.waiting(code)
    except NotFound as unknown:
        return rendering.page("device_code", 404, problem=unknown.message)

    if form is not None and form["decision"] != "approve":
        if not device_login.deny(login):
            text = "The program has its key already. To end its access, revoke that key."
            return rendering.notice("Too late to deny", text, 409, way_on=(_KEYS, "Go to Keys"))
        return sign_in.show_again(request)
    if (decision := device_login.decision_on(login)) is None:
        shown: dict[str, Any] = {"name": shown_name(login.client_name), "code": login.user_code}
        answer = approval.ask(request, form, login.scopes, "device", _require_room, **shown)
        if isinstance(answer, Response):
            return answer
        person = answer.person
        approved = Decision(person.key_id, person.owner, tuple(answer.scopes), person.key_hash)
        decision = device_login.decide(login, approved)
    if form is not None:
        if decision.key_id not in (None, sign_in.approver(request, form).key_id):
            raise Conflict("Another key has approved this login. Run the login again.")
        # A double click drops the first reply, and its cookie.
        if decision.key_id and "set-cookie" not in request.reply_headers:
            sign_in.stay_signed_in(request, form)
        return sign_in.show_again(request)
    if decision.key_id is None:
        return rendering.notice("Login denied", "To try again, run the login once more.")
    text = "You can close this page, and go back to the program."
    return rendering.notice("Login approved", text)


def _require_room(person: Caller) -> None:
    with database().for_a_request() as connection:
        families.require_room(connection, person.owner)
