"""Storage and issuing, in the form that the SDK's handlers call. One is made for each request."""

import base64
import re
from contextlib import suppress
from urllib.parse import parse_qs, unquote

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl

from memory_api.auth import grants
from memory_api.auth.admission import mcp_resource
from memory_api.auth.grants import Held, Kind
from memory_api.auth.scopes import allowed_by, askable
from memory_api.oauth import clients
from memory_api.oauth.clients import Client
from memory_api.web.messages import Request

MOST_BODY_BYTES = 16 * 1024

_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, request: Request) -> None:
        self._request = request
        self._form = parse_qs(request.body(MOST_BODY_BYTES).decode(errors="replace"))
        self._held: dict[str, Held] = {}
        # Set once an authorization request has passed every check.
        self.asked: tuple[Client, AuthorizationParams] | None = None
        self.client: Client | None = None
        # The SDK would pass our own outage off as an error in the client's request.
        self.outage: Exception | None = None

    async def get_client(self, client_id: str) -> Client | None:
        presented = list(self._form.get("client_secret", []))
        with suppress(ValueError):
            basic = self._request.headers.get("authorization", "").removeprefix("Basic ")
            presented.append(unquote(base64.b64decode(basic).decode().partition(":")[2]))
        try:
            self.client = clients.find(client_id, presented)
            return self.client
        except Exception as failure:
            self.outage = failure
            raise

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        clients.register(client_info)

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        if not _S256_CHALLENGE.fullmatch(params.code_challenge):
            raise AuthorizeError("invalid_request", "code_challenge must be a SHA-256 in base64url")
        if params.resource and not self._is_ours(params.resource):
            raise AuthorizeError("invalid_target", self._wrong_resource)
        assert isinstance(client, Client)
        self.asked = (client, params)
        return "/oauth/consent"

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        if (held := self._find(authorization_code, "code")) is None:
            return None
        approval = held.approval
        return AuthorizationCode(
            code=authorization_code,
            scopes=held.scopes,
            expires_at=held.expires_at.timestamp(),
            client_id=approval.client_id,
            code_challenge=approval.code_challenge,
            redirect_uri=AnyUrl(approval.redirect_uri),
            # OAuth 2.1 lets a client leave it out here, since PKCE binds the code.
            redirect_uri_provided_explicitly="redirect_uri" in self._form,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return self._exchange(client, authorization_code.code, authorization_code.scopes)

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken | None:
        held = self._find(refresh_token, "refresh")
        if held is None:
            return None
        # The SDK compares spellings, so it is also given the request's own, where they are allowed.
        asked = " ".join(self._form.get("scope", ())).split()
        allowed = allowed_by(held.scopes)
        spellings = [name for name in asked if allowed.issuperset(askable(name))]
        return RefreshToken(
            token=refresh_token, client_id=held.approval.client_id, scopes=held.scopes + spellings
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        asked = askable(" ".join(scopes)) or self._held[refresh_token.token].scopes
        return self._exchange(client, refresh_token.token, asked)

    async def load_access_token(self, token: str) -> AccessToken | None:
        held = self._find(token, "access")
        if held is None:
            return None
        return AccessToken(token=token, client_id=held.approval.client_id, scopes=held.scopes)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        grants.end(self._request.audit_id, self._held[token.token])

    def _find(self, token: str, kind: Kind) -> Held | None:
        if held := grants.find(token, kind):
            self._held[token] = held
        return held

    def _exchange(
        self, client: OAuthClientInformationFull, token: str, scopes: list[str]
    ) -> OAuthToken:
        if not all(map(self._is_ours, self._form.get("resource", []))):
            raise TokenError("invalid_target", self._wrong_resource)
        issued = grants.exchange(self._request.audit_id, token, self._held[token], scopes)
        if issued is None:
            raise TokenError("invalid_grant", "This was used before, so its grant has been revoked")
        return OAuthToken(
            access_token=issued[0],
            refresh_token=issued[1] if "refresh_token" in client.grant_types else None,
            expires_in=int(grants.LIFE["access"].total_seconds()),
            scope=" ".join(scopes),
        )

    def _is_ours(self, resource: str) -> bool:
        return resource.strip().rstrip("/").lower() == mcp_resource(self._request)

    @property
    def _wrong_resource(self) -> str:
        return f"The only resource here is {mcp_resource(self._request)}"
