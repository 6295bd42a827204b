"""The credentials, as OpenAPI's security schemes."""

from memory_api.api.openapi.declaration import Json
from memory_api.console.approval import MEANINGS


def _in_header(name: str, description: str) -> Json:
    return {"type": "apiKey", "in": "header", "name": name, "description": description}


def _http(scheme: str, description: str) -> Json:
    return {"type": "http", "scheme": scheme, "description": description}


_SIGNATURE = {
    "Signature": _in_header("x-signature", "Ed25519, in hex, over the introduction's text."),
    "SignatureKey": _in_header("x-public-key", "The delegate key's 32 bytes, in hex."),
    "SignatureTime": _in_header("x-timestamp", "Unix seconds, within 300 of the server's."),
    "SignatureNonce": _in_header("x-nonce", "A UUID, new for each request and each retry."),
    "SignatureAccount": _in_header(
        "x-account-id",
        "The id of the account that lists the key. Without it, sign an empty text in its place:"
        " the key's cached account is then tried, and then the operator's `MEMWAL_ACCOUNT_ID`.",
    ),
}
_CODE_FLOW = {
    "authorizationUrl": "/oauth/authorize",
    "tokenUrl": "/oauth/token",
    "refreshUrl": "/oauth/token",
    "scopes": MEANINGS,
}
SCHEMES = {
    "ApiKey": _in_header("X-API-Key", "An API key, which starts with `mos_`."),
    "ApiKeyAsBearer": _http("bearer", "The same key, as a bearer token."),
    "OwnerToken": _http("bearer", "From `POST /v1/owner-tokens`."),
    "UserToken": _http("bearer", "From `POST /v1/user-tokens`. `X-API-Key` takes it too."),
    "TemporaryToken": _http("bearer", "It starts with `mot_`. `X-API-Key` takes it too."),
    "ServiceCredential": _in_header(
        "x-service-credential", "A console's secret. It belongs on a server, not in a browser."
    ),
    **_SIGNATURE,
    "OAuth": {
        "type": "oauth2",
        "description": "OAuth 2.1 with PKCE. Its tokens work only on `/mcp`.",
        "flows": {"authorizationCode": _CODE_FLOW},
    },
    "OAuthClient": _http("basic", "The id and secret of a client that uses `client_secret_basic`."),
}
SIGNED: Json = {name: [] for name in _SIGNATURE}


def any_reader(*scopes: str) -> list[Json]:
    return [SIGNED, *({name: list(scopes)} for name in ("OwnerToken", "ApiKey", "ApiKeyAsBearer"))]
