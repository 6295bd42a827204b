"""The page behind a temporary agent's `bind_url`."""

from memory_api.account import claims
from memory_api.console import rendering, sessions, sign_in
from memory_api.errors import Forbidden
from memory_api.shown_names import shown_name
from memory_api.web.messages import Request, Response


def bind(request: Request) -> Response:
    sandbox = claims.by_code(dict(request.query()).get("code", ""))
    shown = {"name": shown_name(sandbox.client_name), "agent_id": sandbox.id}
    if request.method == "GET" and sandbox.status == "unclaimed":
        return sign_in.approval_page(request, "bind", **shown)
    if request.method == "GET":
        session = sessions.current(request, keys_only=True)
        if session and sandbox.confirmation_token and session.caller.key_id == sandbox.claimed_with:
            text = "Go back to your agent. Once it confirms, its memories move to your account."
            return rendering.notice("Claim sent", text)
        text = (
            "If you claimed it, go back to your agent. If you did not, tell it to deny the claim."
        )
        return rendering.notice("This agent has been claimed", text)

    form = sign_in.submitted_form(request)
    try:
        claims.claim(sandbox, sign_in.approver(request, form))
    except Forbidden as refusal:
        request.log["reason"] = refusal.reason
        return sign_in.approval_page(request, "bind", 403, problem=refusal.message, **shown)
    sign_in.stay_signed_in(request, form)
    return sign_in.show_again(request)
