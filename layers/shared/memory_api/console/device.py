"""The page on which a person approves a command-line program's login."""

from memory_api.account import device_login
from memory_api.account.device_login import Decision
from memory_api.console import approval, rendering, sign_in
from memory_api.errors import Conflict, NotFound
from memory_api.shown_names import shown_name
from memory_api.web.messages import Request, Response


def device(request: Request) -> Response:
    form = sign_in.submitted_form(request) if request.method == "POST" else None
    if not (code := dict(request.query()).get("code", "").strip()):
        return rendering.page("device_code", problem=None)
    try:
        login = device_login.waiting(code)
    except NotFound as unknown:
        return rendering.page("device_code", 404, problem=unknown.message)

    decision = device_login.decision_on(login)
    is_approval = form is not None and form["decision"] == "approve"
    if decision is None and form is not None and not is_approval:
        decision = device_login.decide(login, Decision())
    if decision is None:
        name = shown_name(login.client_name)
        answer = approval.ask(
            request, form, login.scopes, "device", name=name, code=login.user_code
        )
        if isinstance(answer, Response):
            return answer
        person = answer.person
        approved = Decision(person.key_id, person.owner, tuple(answer.scopes), person.key_hash)
        decision = device_login.decide(login, approved)
    elif (
        is_approval
        and form
        and decision.key_id
        and sign_in.approver(request, form).key_id != decision.key_id
    ):
        raise Conflict("Another key has approved this login. Run the login again.")
    if decision.key_id is None:
        return rendering.notice("Login denied", "To try again, run the login once more.")
    return rendering.notice(
        "Login approved", "You can close this page, and go back to the program."
    )
