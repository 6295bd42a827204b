"""Everything around the read routes: owner tokens, what SDKs ask first, docs, unknown paths."""

from datetime import UTC, datetime

import msgspec

from memory_api.auth import minting, owner_tokens
from memory_api.auth.admission import admit_reader, presented_token
from memory_api.auth.caller import Surface
from memory_api.auth.scopes import READ_METADATA
from memory_api.chain.deployment import deployment
from memory_api.config import provenance
from memory_api.config.settings import settings
from memory_api.feed.health import check_stores
from memory_api.feed.query import checked_namespace
from memory_api.feed.reading import namespace_totals
from memory_api.web import cors
from memory_api.web.endpoint import by_route, endpoint, not_found
from memory_api.web.json_body import json_body
from memory_api.web.messages import Request, Response, json_response
from memory_api_common import VERSION
from memory_api_common.addresses import parse_address

COMPATIBILITY = {
    "relayerVersion": VERSION,
    "apiVersion": "1.0.0",
    # The SDKs compare these with constants of their own, not with their package versions.
    "minSupportedSdk": {"typescript": "0.0.4", "python": "0.1.0", "mcp": "0.0.1"},
    "featureFlags": {"auth.accountBoundNonce": True, "runtime.versionEndpoint": True},
    "deprecations": [],
}


class StatsRequest(msgspec.Struct):
    namespace: str = "default"


def about() -> dict[str, object]:
    return {**COMPATIBILITY, "build": provenance.build()}


def version(request: Request) -> Response:
    return json_response(about())


def health(request: Request) -> Response:
    checks = {name: "ok" if works else "down" for name, works in check_stores().items()}
    status = "unavailable" if "down" in checks.values() else "ok"
    body = {"status": status, "version": VERSION, "checks": checks, **about()}
    return json_response(body, 200 if status == "ok" else 503)


def stats(request: Request) -> Response:
    caller = admit_reader(request, surface=Surface.ACCOUNT)
    namespace = checked_namespace(json_body(request, StatsRequest).namespace)
    count, size = namespace_totals(caller.owner, namespace)
    return json_response(
        {
            "memory_count": count,
            "storage_bytes": size,
            "namespace": namespace,
            "owner": caller.owner,
        }
    )


def whoami(request: Request) -> Response:
    caller = admit_reader(request, surface=Surface.ACCOUNT)
    where = deployment()
    return json_response(
        {
            "account_id": caller.account and caller.account.id,
            "owner": caller.owner,
            "package_id": where and where.package_id,
        }
    )


def mint_owner_token(request: Request) -> Response:
    token, claims = minting.mint_for(request)
    expires_at = datetime.fromtimestamp(claims.expires_at, UTC)
    return json_response(
        {"token": token, "expires_at": expires_at, "permissions": claims.permissions}
    )


def token_probe(request: Request) -> Response:
    """Checks the token alone: no budget, database or chain."""
    token = presented_token(request) if "authorization" in request.headers else None
    claims = owner_tokens.verify(token or "")
    owner = parse_address(request.path_parameter("owner"))
    if owner != claims.owner_address or READ_METADATA not in claims.permissions:
        return Response(status=403)
    return json_response({"ok": True, "owner": owner, "permissions": claims.permissions})


def api_description(request: Request) -> Response:
    # Loaded here and in `api_docs`, so that an SDK's first call does not wait for it.
    from memory_api.api.openapi import routes

    return routes.description(request)


def api_docs(request: Request) -> Response:
    from memory_api.api.openapi import routes

    return routes.page(request)


def anything_else(request: Request) -> Response:
    if request.method == "OPTIONS":
        return cors.preflight(request)
    if request.method == "HEAD" and request.path in ("/health", "/ready"):
        return Response(status=health(request).status)
    if request.path == "/mcp/" and settings().agent_api:
        # In case the gateway does not take this for the MCP function's greedy route.
        return Response(status=308, headers={"location": f"{request.origin}/mcp"})
    if request.path == "/docs/":
        return Response(status=308, headers={"location": "/docs"})
    return not_found(request)


handler = endpoint(
    by_route(
        {
            "GET /version": version,
            "GET /health": health,
            "GET /ready": health,
            "POST /api/stats": stats,
            "GET /api/whoami": whoami,
            "POST /v1/owner-tokens": mint_owner_token,
            "GET /v1/owners/{owner}/_token_probe": token_probe,
            "GET /openapi.json": api_description,
            "GET /docs": api_docs,
        },
        anything_else,
    )
)
