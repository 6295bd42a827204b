"""The door: picks the request's credential, checks it, and charges its budget."""

from memory_api.auth import owner_tokens, signatures
from memory_api.auth.caller import Caller, Surface
from memory_api.errors import NonceUnchecked, RedisDown, Unauthenticated
from memory_api.limits import budgets, limiter
from memory_api.web.messages import Request


def admit_reader(request: Request, weight: int = 1, surface: Surface = Surface.READ_API) -> Caller:
    """Authenticate a request and charge it to the read budget."""
    token = bearer_token(request)
    try:
        caller = signatures.identify(request) if token is None else owner_tokens.identify(token)
        if surface not in caller.surfaces:
            raise Unauthenticated("credential_not_for_this_route")
        request.log["owner"] = caller.owner
        limiter.meter(request, [budgets.read_api(caller.budget_key)], weight, caller.nonce)
    except RedisDown as outage:
        if token is None:
            raise NonceUnchecked(outage.reason) from None
        raise
    return caller


def bearer_token(request: Request) -> str | None:
    """None only without an Authorization header, since any such header rules out the rest."""
    authorization = request.headers.get("authorization")
    if authorization is None:
        return None
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("authorization_scheme_not_bearer")
    return token.strip()
