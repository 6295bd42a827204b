"""The form that takes a credential, which the console and the approval pages share."""

import re
from urllib.parse import urlencode

from memory_api.auth import opaque_tokens
from memory_api.auth.caller import Caller
from memory_api.config.settings import settings
from memory_api.console import cookies, forms, rendering, sessions
from memory_api.console.forms import Form
from memory_api.console.sessions import Credential
from memory_api.errors import Forbidden, Unauthenticated
from memory_api.web.messages import Request, Response

MOST_FORM_BYTES = 8192
BY_PROVIDER = "/oauth/sign-in"

# What people copy along with a credential.
_WRAPPING = re.compile(r"""^[\s"']*(?:bearer\s+)?|[\s"']*$""", re.IGNORECASE)


def form_page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    token = _form_token(request, browser_secret(request))
    then = values.pop("then", None) or f"{request.path}?{urlencode(request.query())}"
    usual = {"problem": None, "form_token": token, "by_provider": None}
    if settings().oidc_issuer:
        usual["by_provider"] = f"{BY_PROVIDER}?{urlencode({'then': then})}"
    return rendering.page(template, status, **usual | values)


def browser_secret(request: Request) -> str:
    if (secret := cookies.read(request, "form")) is None:
        cookies.give(request, "form", secret := opaque_tokens.new())
    return secret


def submitted_form(request: Request) -> Form:
    """The form's fields, if this browser got the form from us, for this very request."""
    form, secret = forms.read(request, MOST_FORM_BYTES), cookies.read(request, "form")
    form.require_token(secret and _form_token(request, secret))
    return form


def typed(text: str) -> Credential:
    return Credential(_WRAPPING.sub("", text))


def sign_in_with(request: Request, credential: Credential) -> None:
    checked(request, credential)
    sessions.start(request, credential)


def checked(request: Request, credential: Credential) -> Caller:
    try:
        return credential.identify(request)
    except Unauthenticated as refusal:
        kind = "API key" if credential.is_api_key else "credential"
        message = f"That {kind} is not valid. It may be mistyped, expired or revoked."
        raise Forbidden(message, reason=refusal.reason) from None


def _form_token(request: Request, secret: str) -> str:
    return forms.token(secret, ascii(request.query()))
