"""Picks the request's credential, checks it, and charges its budget."""

from memory_api.auth import owner_tokens, signatures
from memory_api.auth.caller import Caller, Surface
from memory_api.errors import NonceUnchecked, RedisDown, Unauthenticated
from memory_api.limits import budgets, limiter
from memory_api.web.endpoint import Route
from memory_api.web.messages import Request, Response


def admit_reader(request: Request, weight: int = 1, surface: Surface = Surface.READ_API) -> Caller:
    """Authenticate a request and charge it to the read budget."""
    token = presented_token(request)
    try:
        caller = (
            signatures.identify(request) if token is None else _identify(request, token, surface)
        )
        request.log["owner"] = caller.owner
        limiter.meter(request, [budgets.read_api(caller.budget_key)], weight, caller.nonce)
    except RedisDown as outage:
        if token is None:
            raise NonceUnchecked(outage.reason) from None
        raise
    return caller


def identify_agent(request: Request, surface: Surface = Surface.REST) -> Caller:
    """Only who it is. `invoke` decides what it may do, and charges it."""
    token = presented_token(request)
    if token is None:
        raise Unauthenticated("credential_missing")
    caller = _identify(request, token, surface)
    request.log.update(owner=caller.owner, key_id=caller.key_id)
    return caller


def by_address(route: Route) -> Route:
    """For routes that anyone may call: the budget is the caller's IP address's."""

    def metered(request: Request) -> Response:
        limiter.meter(request, [budgets.sign_in(request.client_address)])
        return route(request)

    return metered


def mcp_resource(request: Request) -> str:
    """The audience of OAuth tokens."""
    return f"{request.origin}/mcp"


def presented_token(request: Request) -> str | None:
    """Any Authorization header rules the other credentials out, and X-API-Key rules out signing."""
    authorization = request.headers.get("authorization")
    if authorization is None:
        return request.headers.get("x-api-key")
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("authorization_scheme_not_bearer")
    return token.strip()


def _identify(request: Request, token: str, surface: Surface) -> Caller:
    # The kinds that live in PostgreSQL load its driver only when one is presented.
    match token[:4]:
        case "mos_" if surface != Surface.ACCOUNT:
            from memory_api.auth import api_keys

            return api_keys.identify(token)
        case "mou_" if surface in Surface.REST | Surface.MCP:
            from memory_api.auth import user_tokens

            return user_tokens.identify(token)
        case "mot_" if surface == Surface.REST:
            from memory_api.auth import sandboxes

            return sandboxes.identify(token)
        case "moa_" if surface == Surface.MCP:
            from memory_api.auth import grants

            return grants.identify(token, mcp_resource(request))
        case _ if surface == Surface.READ_API:
            return owner_tokens.identify(token)
    raise Unauthenticated("credential_not_for_this_route")
