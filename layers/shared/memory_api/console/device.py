"""The page on which a person approves a command-line program's login."""

from memory_api.account import device_login
from memory_api.auth.caller import Caller
from memory_api.console import approval, rendering, sign_in
from memory_api.errors import NotFound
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
        return approval.show_again(request)

    def approve(person: Caller, granted: list[str]) -> Response:
        device_login.approve(login, person, granted)
        return approval.show_again(request)

    if form is not None or (decision := device_login.decision_on(login)) is None:
        name, code = shown_name(login.client_name), login.user_code
        return approval.ask(request, form, "device", login.scopes, approve, name=name, code=code)
    if decision.key_id is None:
        return rendering.notice("Login denied", "To try again, run the login once more.")
    text = "You can close this page, and go back to the program."
    return rendering.notice("Login approved", text)
