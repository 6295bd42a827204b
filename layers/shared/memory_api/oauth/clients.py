"""Registered clients, and the rules for their redirect URIs and scopes."""

import hmac
from collections.abc import Iterable
from datetime import timedelta

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import InvalidScopeError, OAuthClientInformationFull
from pydantic import AnyUrl

from memory_api.auth import opaque_tokens, scopes
from memory_api.db.connection import database

# What each scope that a client may ask for lets it do, as the consent page says it.
MEANINGS = {
    scopes.READ: "Read and search your memories",
    scopes.WRITE: "Add and change memories, and delete them so that they can be restored",
    scopes.UPDATE: "Change memories",
    scopes.DELETE: "Delete memories so that they can be restored",
    scopes.RESTORE: "Restore deleted memories",
    scopes.REDACT: "Blank out a memory's text, which cannot be undone",
    scopes.HARD_DELETE: "Erase memories for good, which cannot be undone",
    scopes.KNOWLEDGE_READ: "Search your knowledge bases",
    scopes.KNOWLEDGE_WRITE: "Add to your knowledge bases",
}
# Every scope that a tool needs, since a gateway may drop the header that asks for more later.
ADVERTISED = (scopes.READ, scopes.WRITE, scopes.RESTORE, scopes.HARD_DELETE, scopes.KNOWLEDGE_READ)
VERIFIED_DEFAULT = (scopes.READ, scopes.WRITE)
UNUSED_LIFE = timedelta(days=1)
MOST_REDIRECT_URIS = 10
LOOPBACK_HOSTS = ("127.0.0.1", "[::1]", "localhost")

# Clients add these by habit. They grant nothing here.
_IGNORED_SCOPES = ("openid", "profile", "email", "offline_access")
_REGISTER = """
    INSERT INTO memory_api.oauth_clients (id, metadata, secret_hash, purge_at)
    VALUES (%s, %s, %s, memory_api.clock() + %s)
"""
_FIND = "SELECT metadata, secret_hash, verified FROM memory_api.oauth_clients WHERE id = %s"


class Client(OAuthClientInformationFull):
    verified: bool = False

    def validate_scope(self, requested_scope: str | None) -> list[str]:
        allowed = named_scopes(self.scope) or list(MEANINGS)
        asked = named_scopes(requested_scope)
        if not asked and self.verified:
            asked = [scope for scope in VERIFIED_DEFAULT if scope in allowed]
        if not asked:
            raise InvalidScopeError(f"Name the scopes that you need, from: {' '.join(allowed)}")
        if not set(asked) <= set(allowed):
            raise InvalidScopeError(f"This client may ask only for: {' '.join(allowed)}")
        return asked

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        # A native app listens on whichever port is free (RFC 8252, 7.3).
        if redirect_uri is not None and redirect_uri.host in LOOPBACK_HOSTS:
            registered = map(_without_port, self.redirect_uris or ())
            if _without_port(redirect_uri) in registered:
                return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def register(client: OAuthClientInformationFull) -> None:
    uris = client.redirect_uris or []
    if not 1 <= len(uris) <= MOST_REDIRECT_URIS or not all(map(_is_safe, uris)):
        raise RegistrationError(
            "invalid_redirect_uri",
            f"Give 1 to {MOST_REDIRECT_URIS} redirect URIs, each HTTPS or on loopback,"
            " with no fragment or user name",
        )
    if not set(named_scopes(client.scope)) <= MEANINGS.keys():
        raise RegistrationError("invalid_client_metadata", f"The scopes are: {' '.join(MEANINGS)}")
    secret_hash = client.client_secret and opaque_tokens.digest(client.client_secret)
    metadata = client.model_dump_json(exclude={"client_secret", "jwks"}, exclude_none=True)
    with database().for_a_request() as connection:
        connection.execute(_REGISTER, (client.client_id, metadata, secret_hash, UNUSED_LIFE))


def find(client_id: str, presented_secrets: Iterable[str] = ()) -> Client | None:
    """The SDK compares secrets as text, and we keep only a hash: so it is given the presented one
    if that is right, and otherwise one that nothing equals."""
    rows = database().read(_FIND, (client_id,)) if client_id.isprintable() else []
    if not rows:
        return None
    [(metadata, secret_hash, verified)] = rows
    client = Client.model_validate_json(metadata)
    client.verified = verified
    if secret_hash:
        right = (
            s
            for s in presented_secrets
            if hmac.compare_digest(opaque_tokens.digest(s), secret_hash)
        )
        client.client_secret = next(right, opaque_tokens.new())
    return client


def named_scopes(scope: str | None) -> list[str]:
    names = (scope or "").lower().split()
    standard = (scopes.ALIASES.get(name, name) for name in names if name not in _IGNORED_SCOPES)
    return list(dict.fromkeys(standard))


def _is_safe(uri: AnyUrl) -> bool:
    secure = uri.scheme == "https" or (uri.scheme == "http" and uri.host in LOOPBACK_HOSTS)
    return secure and uri.fragment is None and not uri.username and not uri.password


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return (uri.scheme, uri.username, uri.password, uri.host, uri.path, uri.query, uri.fragment)
