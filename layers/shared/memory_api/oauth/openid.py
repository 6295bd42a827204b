"""Signing a person in through the operator's OpenID provider, with a code, PKCE and a nonce."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session
from joserfc.errors import JoseError

from memory_api.account import sign_ins
from memory_api.auth import opaque_tokens
from memory_api.auth.caller import Caller
from memory_api.config import secrets
from memory_api.config.settings import settings
from memory_api.console import cookies, entrance, forms, rendering, sessions, sign_in
from memory_api.db import redis_store
from memory_api.errors import BadRequest, Forbidden, NotFound, Unavailable
from memory_api.web.messages import Request, Response

CALLBACK = "/oauth/signed-in"
LIFE_SECONDS = 900
PROVIDER_SECONDS = 3


class _Client(OAuth2Mixin, OpenIDMixin, BaseApp):
    client_cls = OAuth2Session


class _Attempt(msgspec.Struct):
    nonce: str
    code_verifier: str
    then: str
    # The key that it is to be linked to.
    key_id: str | None


def start(request: Request) -> Response:
    query = dict(request.query())
    key_id = _holder(request, query["link"]).key_id if "link" in query else None
    with _provider() as provider:
        made = provider.create_authorization_url(request.origin + CALLBACK)
    then = entrance.own_page(query.get("then", ""))
    attempt = _Attempt(made["nonce"], made["code_verifier"], then, key_id)
    name = _name(sign_in.browser_secret(request), made["state"])
    redis_store.command("SET", name, msgspec.json.encode(attempt), "EX", LIFE_SECONDS)
    return rendering.redirect(made["url"])


def finish(request: Request) -> Response:
    query = dict(request.query())
    name = _name(cookies.read(request, "form") or "", query.get("state", ""))
    if not (stored := redis_store.command("GETDEL", name)):
        raise BadRequest("That sign-in is over, or began in another browser.")
    attempt = msgspec.json.decode(stored, type=_Attempt)
    if "code" not in query:
        raise Forbidden("Your sign-in provider did not sign you in.")
    identity = _identity(request, query["code"], attempt)
    if attempt.key_id is None:
        key_hash = sign_ins.enter(request.audit_id, identity)
        sessions.start(request, sessions.Credential(key_hash=key_hash))
        return rendering.redirect(attempt.then)
    session = sessions.current(request, keys_only=True)
    if session is None or session.caller.key_id != attempt.key_id:
        raise Forbidden("You are no longer signed in with the key that was to be linked.")
    sign_ins.link(request.audit_id, identity, session.caller)
    return rendering.redirect(f"{rendering.HOME}/keys?done=linked")


def _holder(request: Request, token: str) -> Caller:
    """The token keeps another site from starting a link."""
    session = sessions.current(request, keys_only=True)
    if session is None or not forms.is_token(token, forms.token(session.secret, "link")):
        raise Forbidden("That link is out of date. Open the Keys page again.")
    if session.caller.team:
        raise Forbidden("A team's key cannot be linked to a sign-in.")
    return session.caller


def _identity(request: Request, code: str, attempt: _Attempt) -> sign_ins.Identity:
    with _provider() as provider:
        token = provider.fetch_access_token(
            request.origin + CALLBACK, code=code, code_verifier=attempt.code_verifier
        )
        claims = token["userinfo"] = provider.parse_id_token(token, attempt.nonce)
        if claims is None:
            raise ValueError("no ID token")
        # With a code, a provider need not put these in the ID token.
        about = claims if "email_verified" in claims else provider.userinfo(token=token)
    email = str(about.get("email") or "").strip().lower()
    # Cognito gives it as text.
    is_verified = about.get("email_verified") in (True, "true") and email.isprintable()
    return sign_ins.Identity(
        claims["iss"], str(claims["sub"]), email if is_verified and email else None
    )


@contextmanager
def _provider() -> Iterator[Any]:
    if (issuer := settings().oidc_issuer) is None:
        raise NotFound("This server has no sign-in provider. Sign in with a key.")
    client = _Client(
        FrameworkIntegration("oidc"),
        client_id=settings().oidc_client_id,
        client_secret=secrets.oidc_client_secret(),
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email",
            "code_challenge_method": "S256",
            "default_timeout": PROVIDER_SECONDS,
        },
    )
    try:
        yield client
    except (AuthlibBaseError, JoseError) as error:
        message = "Your sign-in provider's answer was refused. If it goes on, tell the operator."
        raise Forbidden(message, reason=f"oidc_{str(error.error)[:40]}") from None
    except (OSError, ValueError, LookupError, RuntimeError) as error:
        raise Unavailable("No provider", reason=f"oidc_{type(error).__name__}") from None


def _name(browser_secret: str, state: str) -> str:
    """Only the browser that began a sign-in can find it."""
    return f"console:openid:{opaque_tokens.digest(ascii((browser_secret, state))).hex()}"
