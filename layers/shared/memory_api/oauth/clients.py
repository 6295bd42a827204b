"""Registered clients, and the rules for their redirect URIs and scopes."""

import hmac
import re
from collections.abc import Iterable
from datetime import timedelta

import msgspec
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import InvalidScopeError, OAuthClientInformationFull
from pydantic import AnyUrl

from memory_api.auth import opaque_tokens, scopes
from memory_api.db.connection import database
from memory_api.errors import BadRequest
from memory_api.limits import budgets, limiter
from memory_api.oauth import documents
from memory_api.web.messages import Request

# Every scope that a tool needs, since a gateway may drop the header that asks for more later.
ADVERTISED = (scopes.READ, scopes.WRITE, scopes.RESTORE, scopes.HARD_DELETE, scopes.KNOWLEDGE_READ)
# Some clients keep their id for good, and a person may take weeks to get a key.
UNUSED_LIFE = timedelta(days=30)
DOCUMENT_LIFE = timedelta(minutes=10)
MOST_REDIRECT_URIS = 10
NO_SCOPES = (
    "The app did not say what it wants to do. In its settings for this server, set the OAuth scopes"
    f" to \u201c{' '.join(scopes.USUAL)}\u201d, or give it an API key in place of OAuth. Or ask"
    " whoever runs this server to verify the app."
)

_LOOPBACK_HOSTS = ("127.0.0.1", "[::1]", "localhost")
# What a browser or the system would run, read or send, and so is no app's own.
_NOT_AN_APPS_SCHEME = re.compile(
    r".*script|data|file|filesystem|blob|about|view-source|jar|mhtml|res|resource|content|intent"
    r"|android-app|(chrome|edge|brave|opera|vivaldi|moz|safari|ms|microsoft|x-safari|itms)(-.*)?"
    r"|devtools|search-ms|shell|http|s?ftps?|wss?|gopher|smb|nfs|afp|ldaps?|ssh|telnet|mailto|tel"
    r"|sms|web\+.*|.",
)
_REGISTER = """
    INSERT INTO memory_api.oauth_clients (id, metadata, secret_hash, purge_at, fetched_at)
    VALUES (%s, %s, %s, memory_api.clock() + %s, CASE WHEN %s THEN memory_api.clock() END)
    ON CONFLICT (id) DO UPDATE SET metadata = excluded.metadata, fetched_at = excluded.fetched_at
"""
_FIND = (
    "SELECT metadata, secret_hash, verified, approved FROM memory_api.oauth_clients WHERE id = %s"
)
_IS_FRESH = (
    "SELECT FROM memory_api.oauth_clients WHERE id = %s AND fetched_at > memory_api.clock() - %s"
)


class Client(OAuthClientInformationFull):
    verified: bool = False
    approved: bool = False

    def validate_scope(self, requested_scope: str | None) -> list[str]:
        """A client may ask for more than it registered, since it cannot register again for that."""
        usual = list(scopes.USUAL) if self.verified else []
        if asked := scopes.askable(requested_scope) or scopes.askable(self.scope) or usual:
            return asked
        raise InvalidScopeError(NO_SCOPES)

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        # A native app listens on whichever port is free (RFC 8252, 7.3).
        if redirect_uri is not None and is_loopback(redirect_uri):
            registered = map(_without_port, self.redirect_uris or ())
            if _without_port(redirect_uri) in registered:
                return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def register(client: OAuthClientInformationFull) -> None:
    uris = client.redirect_uris or []
    if not 1 <= len(uris) <= MOST_REDIRECT_URIS or not all(map(_is_safe, uris)):
        raise RegistrationError(
            "invalid_redirect_uri",
            f"Give 1 to {MOST_REDIRECT_URIS} redirect URIs, each HTTPS, on loopback or with an"
            " app's own scheme, and with no fragment or user name",
        )
    client.scope = " ".join(scopes.askable(client.scope)) or None
    secret_hash = client.client_secret and opaque_tokens.digest(client.client_secret)
    metadata = client.model_dump_json(exclude={"client_secret", "jwks"}, exclude_none=True)
    row = (client.client_id, metadata, secret_hash, UNUSED_LIFE, documents.is_url(client.client_id))
    with database().transaction() as connection:
        connection.execute(_REGISTER, row)


def read_document(request: Request, client_id: str) -> None:
    """Registers a client whose id is a URL. A sign-in reads it, and a refresh never does."""
    if client_id.isprintable() and database().read(_IS_FRESH, (client_id, DOCUMENT_LIFE)):
        return
    limiter.meter(request, [budgets.oauth_registration(request.client_address)])
    try:
        described = msgspec.json.decode(documents.fetch(client_id), type=dict)
        client = OAuthClientInformationFull.model_validate(described)
        methods = [client.token_endpoint_auth_method or "none"]
        methods += described.get("token_endpoint_auth_methods_supported") or []
        if client.client_id != client_id or client.client_secret or "none" not in methods:
            raise ValueError
        client.token_endpoint_auth_method = "none"
        register(client)
    except (ValueError, TypeError, RecursionError, RegistrationError):
        raise BadRequest(
            "The app's description must be JSON with its own URL as client_id, safe redirect_uris,"
            " and no secret.",
            reason="client_document",
        ) from None


def find(client_id: str, presented_secrets: Iterable[str] = ()) -> Client | None:
    """The SDK compares secrets as text, and we keep only a hash: so it is given the presented one
    if that is right, and otherwise one that nothing equals."""
    rows = database().read(_FIND, (client_id,)) if client_id.isprintable() else []
    if not rows:
        return None
    [(metadata, secret_hash, verified, approved)] = rows
    client = Client.model_validate_json(metadata)
    client.verified, client.approved = verified, approved
    if secret_hash:
        right = (
            s
            for s in presented_secrets
            if hmac.compare_digest(opaque_tokens.digest(s), secret_hash)
        )
        client.client_secret = next(right, opaque_tokens.new())
    return client


def is_loopback(uri: AnyUrl) -> bool:
    return uri.scheme in ("http", "https") and uri.host in _LOOPBACK_HOSTS


def _is_safe(uri: AnyUrl) -> bool:
    secure = is_loopback(uri) or not _NOT_AN_APPS_SCHEME.fullmatch(uri.scheme)
    return secure and uri.fragment is None and not uri.username and not uri.password


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return (uri.scheme, uri.username, uri.password, uri.host, uri.path, uri.query, uri.fragment)
