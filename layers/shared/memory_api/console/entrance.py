"""Getting into the console, with a typed credential or a one-time link. And getting out."""

import re
from urllib.parse import urlencode

from memory_api.auth import opaque_tokens
from memory_api.auth.admission import admit_reader, presented_token
from memory_api.console import cookies, forms, rendering, sessions, sign_in
from memory_api.console.rendering import HOME
from memory_api.console.sessions import Credential
from memory_api.errors import Forbidden, Unauthenticated
from memory_api.web.messages import Request, Response, json_response
from memory_api_common.addresses import parse_address

_OWN_PAGE = re.compile(
    r"/console(?:[/?][!-~]*)?|/(?:device|agents/bind|oauth/(?:authorize|consent))\?[!-~]*"
)
_DELEGATE_KEY = re.compile(r"(?:0x)?[0-9a-f]{64}|suiprivkey1\w+", re.IGNORECASE)
_DEAD_LINK = "That link was used already, or has expired. `memory-api console` makes a new one."


def sign_in_address(then: str) -> str:
    return f"{HOME}/sign-in" + ("" if then == HOME else f"?{urlencode({'then': then})}")


def own_page(then: str) -> str:
    return then if _OWN_PAGE.fullmatch(then) else HOME


def sign_out(request: Request) -> Response:
    """It takes no token, since an older tab's would be refused and leave the person signed in."""
    forms.read(request, sign_in.MOST_FORM_BYTES)
    sessions.end(request)
    # The forms in this browser's history, which may hold a key, end with their cookie.
    cookies.give(request, "form", opaque_tokens.new())
    return rendering.redirect(sign_in_address(HOME))


def by_credential(request: Request) -> Response:
    then = own_page(dict(request.query()).get("then", ""))
    if request.method == "GET":
        return sign_in.form_page(request, "sign_in", then=then)
    credential = sign_in.typed(sign_in.submitted_form(request)["credential"])
    try:
        if _DELEGATE_KEY.fullmatch(credential.token):
            raise Forbidden(
                "That looks like a delegate key or an address. A delegate key should stay on your"
                " machine: run `memory-api console` there."
            )
        sign_in.sign_in_with(request, credential)
    except Forbidden as refusal:
        request.log["reason"] = refusal.reason
        return sign_in.form_page(request, "sign_in", 403, problem=refusal.message, then=then)
    return rendering.redirect(then)


def make_link(request: Request) -> Response:
    """Takes any of the read API's credentials. A delegate key only signs the request."""
    caller = admit_reader(request)
    if (token := presented_token(request)) is not None:
        credential = Credential(token)
    else:
        assert caller.account is not None
        assert caller.nonce is not None
        credential = Credential("", bytes.fromhex(caller.nonce.signer), caller.account.id)
    url = sessions.new_link(request.origin, credential)
    return json_response({"url": url, "expires_in": sessions.LINK_SECONDS}, 201)


def by_link(request: Request) -> Response:
    query = dict(request.query())
    code = query.get("code", "").strip()
    session = sessions.current(request)
    try:
        if request.method == "POST":
            sign_in.submitted_form(request)
        elif offered := sessions.behind_link(code):
            # Someone else's link must not put a person into that someone's account unawares.
            owner = offered.identify(request).owner
            is_from_a_site = request.headers.get("sec-fetch-site", "none") != "none"
            if is_from_a_site or (session and session.caller.owner != owner):
                return sign_in.form_page(request, "enter", owner=owner)
        browser = cookies.read(request, "form") if request.method == "POST" else None
        if credential := sessions.use_link(code, browser):
            sign_in.sign_in_with(request, credential)
            team = parse_address(query.get("team", ""))
            return rendering.redirect(f"{HOME}?team={team}" if team else HOME)
    except Unauthenticated as refusal:
        request.log["reason"] = refusal.reason
    return rendering.notice(
        "That link no longer works",
        _DEAD_LINK,
        410,
        way_on=(HOME, "Go on to the console" if session else "Sign in"),
    )
