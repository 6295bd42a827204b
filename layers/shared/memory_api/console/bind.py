"""The page behind a temporary agent's `bind_url`."""

from memory_api.account import claims
from memory_api.auth.caller import Caller
from memory_api.console import approval, rendering, sessions, sign_in
from memory_api.shown_names import shown_name
from memory_api.web.messages import Request, Response


def bind(request: Request) -> Response:
    sandbox = claims.by_code(dict(request.query()).get("code", ""))
    form = sign_in.submitted_form(request) if request.method == "POST" else None

    def claim(person: Caller, _: list[str]) -> Response:
        claims.claim(sandbox, person)
        return approval.show_again(request)

    if form is not None or sandbox.status == "unclaimed":
        name = shown_name(sandbox.client_name)
        return approval.ask(request, form, "bind", [], claim, name=name, agent_id=sandbox.id)
    session = sessions.current(request, keys_only=True)
    if session and sandbox.confirmation_token and session.caller.key_id == sandbox.claimed_with:
        text = "Go back to your agent. Once it confirms, its memories move to your account."
        return rendering.notice("Claim sent", text)
    text = "If you claimed it, go back to your agent. If you did not, tell it to deny the claim."
    return rendering.notice("This agent has been claimed", text)
