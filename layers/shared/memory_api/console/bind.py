"""The page behind a temporary agent's `bind_url`."""

from memory_api.auth import claims
from memory_api.console import rendering, sign_in
from memory_api.errors import Forbidden
from memory_api.web.messages import Request, Response


def bind(request: Request) -> Response:
    sandbox = claims.claimable(dict(request.query()).get("code", ""))
    shown = {"name": rendering.shown_name(sandbox.client_name), "agent_id": sandbox.id}
    if request.method == "GET":
        return sign_in.form_page(request, "bind", problem=None, **shown)

    form = sign_in.submitted_form(request)
    try:
        claims.claim(sandbox, sign_in.signed_in(request, form))
    except Forbidden as refusal:
        request.log["reason"] = refusal.reason
        return sign_in.form_page(request, "bind", 403, problem=refusal.message, **shown)
    text = "Go back to your agent. Once it confirms, its memories move to your account."
    return rendering.page("notice", title="Claim sent", text=text)
