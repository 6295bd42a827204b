"""The form that the pages share: it proves that it came from our page, and carries an API key."""

import hmac
import re
from urllib.parse import parse_qs

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from memory_api.auth import api_keys, opaque_tokens
from memory_api.auth.caller import Caller
from memory_api.console import rendering
from memory_api.errors import BadRequest, Forbidden, Unauthenticated
from memory_api.web.messages import Request, Response

MOST_FORM_BYTES = 8192

Form = dict[str, list[str]]


def form_page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    secret = _browser_secret(request) or opaque_tokens.new()
    values = {"problem": None, "lacking": None} | values
    response = rendering.page(template, status, form_token=_form_token(request, secret), **values)
    secure = "; Secure" if request.origin.startswith("https:") else ""
    response.headers["set-cookie"] = (
        f"{_cookie_name(request)}={secret}; Path=/; HttpOnly; SameSite=Lax{secure}"
    )
    return response


def submitted_form(request: Request) -> Form:
    """The form's fields, if this browser got the form from us, for this very request."""
    try:
        form = parse_qs(request.body(MOST_FORM_BYTES).decode(), max_num_fields=50)
    except ValueError:
        raise BadRequest("The form could not be read.") from None
    secret = _browser_secret(request)
    own_origins = (request.origin, f"http://{request.headers.get('host')}")
    if (
        secret is None
        or request.headers.get("origin", request.origin) not in own_origins
        or not hmac.compare_digest(
            form.get("form_token", [""])[0].encode(), _form_token(request, secret).encode()
        )
    ):
        raise Forbidden(
            "This form did not come from this site, or cookies are blocked. Open the link again.",
            reason="form_forged",
        )
    return form


def signed_in(request: Request, form: Form) -> Caller:
    try:
        caller = api_keys.identify(_key_in(request, form), afresh=True)
    except Unauthenticated as refusal:
        message = "That API key is not valid. It may be mistyped, expired or revoked."
        raise Forbidden(message, reason=refusal.reason) from None
    request.log.update(owner=caller.owner, key_id=caller.key_id)
    return caller


def sealed_key(request: Request, form: Form) -> str:
    """The form's key, for the next form to carry. Only this browser's cookie opens it."""
    return _box(request).encrypt(_key_in(request, form).encode()).hex()


def _key_in(request: Request, form: Form) -> str:
    if typed := form.get("api_key", [""])[0].strip():
        return typed
    try:
        return _box(request).decrypt(bytes.fromhex(form.get("sealed_key", [""])[0])).decode()
    except (CryptoError, ValueError):
        return ""


def _box(request: Request) -> SecretBox:
    return SecretBox(opaque_tokens.digest(f"sealing {_browser_secret(request)}"))


def _cookie_name(request: Request) -> str:
    # The prefix stops a sibling host, such as another API on execute-api, from planting one.
    return "__Host-form" if request.origin.startswith("https:") else "memory-api-form"


def _browser_secret(request: Request) -> str | None:
    pattern = rf"{_cookie_name(request)}=([A-Za-z0-9_-]{{43}})"
    matches = (
        re.fullmatch(pattern, cookie.strip()) for cookie in request.event.get("cookies") or ()
    )
    return next((match[1] for match in matches if match), None)


def _form_token(request: Request, secret: str) -> str:
    return hmac.digest(secret.encode(), ascii(request.query()).encode(), "sha256").hex()
