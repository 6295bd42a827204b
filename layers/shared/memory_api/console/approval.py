"""The form on which a person lets a program in: OAuth's consent, device login, and a claim."""

from collections.abc import Callable, Sequence
from urllib.parse import urlencode

from memory_api.auth import opaque_tokens, scopes
from memory_api.auth.caller import Caller
from memory_api.auth.spaces import may
from memory_api.console import cookies, rendering, sessions, sign_in
from memory_api.console.forms import Form
from memory_api.db import redis_store
from memory_api.errors import Forbidden
from memory_api.web.messages import Request, Response

MEANINGS = {
    scopes.READ: "Read and search your memories",
    scopes.WRITE: "Add, change and delete memories",
    scopes.UPDATE: "Change memories",
    scopes.DELETE: "Delete memories",
    scopes.RESTORE: "Restore deleted memories",
    scopes.REDACT: "Blank out a memory's text for good",
    scopes.HARD_DELETE: "Erase memories for good",
    scopes.KNOWLEDGE_READ: "Read and search your knowledge bases",
    scopes.KNOWLEDGE_WRITE: "Add to your knowledge bases, change them and erase them for good",
}
_NEVER_TICKED_IN_ADVANCE = (scopes.REDACT, scopes.HARD_DELETE, scopes.KNOWLEDGE_WRITE)
# From a form's redirect until the browser has followed it.
_TICKS_SECONDS = 60


def ask(
    request: Request,
    form: Form | None,
    template: str,
    asked: Sequence[str],
    approve: Callable[[Caller, list[str]], Response],
    **shown: object,
) -> Response:
    """The page, or once its form is sent and accepted, what `approve` gives."""
    # A scope that another brings with it gets no box, since unticking that could do nothing.
    boxes = [scope for scope in asked if scope not in scopes.implied_by(asked)]
    if form is None:
        return _page(request, template, boxes, _ticks_sent_back(request), **shown)
    ticked = [scope for scope in boxes if scope in form.all("scope")]
    typed = sign_in.typed(form["api_key"])
    try:
        person = _key_holder(request, typed) if typed.token else _signed_in(request, form)
        possible = [scope for scope in ticked if may(person, scope)]
        if boxes and not possible:
            raise Forbidden("Tick at least one thing that this key is allowed to do.")
        reply = approve(person, ticked) if possible == ticked else _send_back(request, ticked)
    except Forbidden as refusal:
        request.log["reason"] = refusal.reason
        return _page(request, template, boxes, ticked, problem=refusal.message, **shown)
    # Reloading any other reply sends the key again, which would sign in whoever came by later.
    if typed.token and reply.status == 303:
        sessions.start(request, typed)
    return reply


def show_again(request: Request) -> Response:
    """So that the browser keeps no form, and no key, to send again on a reload."""
    return rendering.redirect(f"{request.path}?{urlencode(request.query())}")


def _page(
    request: Request, template: str, boxes: list[str], ticked: list[str] | None, **shown: object
) -> Response:
    """It asks for a key only if the browser is not signed in with one."""
    session, is_refusal = sessions.current(request, keys_only=True), "problem" in shown
    lacking = []
    if ticked is None:
        ticked = [scope for scope in boxes if scope not in _NEVER_TICKED_IN_ADVANCE]
    elif session and not is_refusal:
        lacking = [scope for scope in ticked if not may(session.caller, scope)]
    shown |= {
        "session": session,
        "scopes": [(s, MEANINGS[s], s in ticked and s not in lacking) for s in boxes],
        "lacking": [MEANINGS[scope] for scope in lacking],
    }
    return sign_in.form_page(request, template, 403 if is_refusal else 200, **shown)


def _key_holder(request: Request, typed: sessions.Credential) -> Caller:
    if not typed.is_api_key:
        raise Forbidden("That is not an API key. A key begins with mos_.")
    return sign_in.checked(request, typed)


def _signed_in(request: Request, form: Form) -> Caller:
    session = sessions.current(request, keys_only=True)
    # Another tab may have signed in as someone else since the page was shown.
    if session is None or session.caller.key_id != form["signed_in_with"]:
        raise Forbidden("You are no longer signed in with that key.", reason="session_ended")
    return session.caller


def _send_back(request: Request, ticked: list[str]) -> Response:
    """To the page, which then says what the key lacks. If the ticks went in its address, an app
    could tick its own boxes."""
    redis_store.command("SET", _ticks_name(request), " ".join(ticked), "EX", _TICKS_SECONDS)
    return show_again(request)


def _ticks_sent_back(request: Request) -> list[str] | None:
    kept = redis_store.command("GETDEL", _ticks_name(request))
    return kept.decode().split() if kept else None


def _ticks_name(request: Request) -> str:
    """For this page in this browser."""
    page = ascii((cookies.read(request, "form"), request.query()))
    return f"console:ticked:{opaque_tokens.digest(page).hex()}"
