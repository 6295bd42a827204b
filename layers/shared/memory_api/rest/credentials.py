"""Routes about the caller's own credential: checking a key, and being a temporary agent."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

from memory_api.auth import claims, sandboxes
from memory_api.auth.admission import admit_agent, charge_agent, presented_token
from memory_api.auth.caller import Surface
from memory_api.auth.sandboxes import Sandbox
from memory_api.content import fields
from memory_api.content.requests import OperationRequest
from memory_api.errors import Forbidden
from memory_api.limits import budgets, limiter
from memory_api.rest import inputs
from memory_api.settings import settings
from memory_api.web.endpoint import Route
from memory_api.web.messages import Request, Response, json_response


class RegistrationMetadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    registration_reason: Annotated[Literal["unattended", "declined"], fields.AnyCase] | None = None


class Register(OperationRequest):
    selects = False

    client_name: fields.Name = "an unnamed agent"
    metadata: RegistrationMetadata | None = None


class ConfirmClaim(OperationRequest):
    selects = False

    confirmation_token: fields.Name


def validate_token(request: Request) -> Response:
    caller = admit_agent(request)
    return json_response(
        {
            "status": "valid",
            "scopes": sorted(caller.scopes),
            "setup_state": "ready",
            "owner_id": caller.owner,
            "team_id": caller.team,
        }
    )


def register(request: Request) -> Response:
    if presented_token(request) is not None:
        # None is needed, but a bad one is still refused.
        admit_agent(request, surface=Surface.SANDBOX)
    if not settings().temporary_agents_enabled:
        raise Forbidden("temporary registration is turned off", code="registration_disabled")
    asked = inputs.read(request, Register)
    limiter.meter(request, [budgets.temporary_registration(request.client_address)])
    made = sandboxes.register(asked.client_name)
    return json_response(
        {
            "agent_id": made.agent_id,
            "temporary_token": made.token,
            "claim_code": made.claim_code,
            "bind_url": f"{request.origin}/agents/bind?code={made.claim_code}",
            "status": "unclaimed",
        },
        201,
    )


def status(request: Request) -> Response:
    sandbox = _admit_sandbox(request)
    reply = {"agent_id": str(sandbox.id), "status": sandbox.status}
    if sandbox.confirmation_token:
        reply["confirmation_token"] = sandbox.confirmation_token
    if sandbox.status == "claimed" and (key := claims.collect_key(sandbox)):
        reply["formal_token"] = key
    return json_response(reply)


def confirm_claim(request: Request) -> Response:
    sandbox = _admit_sandbox(request)
    claims.confirm(sandbox, inputs.read(request, ConfirmClaim).confirmation_token)
    return json_response({"agent_id": sandbox.id, "status": "claimed"})


def deny_claim(request: Request) -> Response:
    sandbox = _admit_sandbox(request)
    claims.deny(sandbox)
    return json_response({"agent_id": sandbox.id, "status": "unclaimed"})


def sandbox_limits(request: Request) -> Response:
    limits = {
        "max_items": sandboxes.MOST_MEMORIES,
        "ttl_seconds": int(sandboxes.IDLE_LIFE.total_seconds()),
        "max_lifetime_seconds": int(sandboxes.LONGEST_LIFE.total_seconds()),
    }
    enabled = settings().temporary_agents_enabled
    return json_response({"temporary_token": {"enabled": enabled, "limits": limits}})


def _admit_sandbox(request: Request) -> Sandbox:
    """These routes work in every state of a claim, unlike the memory routes."""
    sandbox = sandboxes.by_token(presented_token(request) or "")
    charge_agent(request, str(sandbox.id))
    return sandbox


ROUTES: dict[str, Route] = {
    "GET /auth/token/validate": validate_token,
    "POST /agents/temporary-register": register,
    "POST /agents/register": register,
    "GET /agents/status": status,
    "POST /agents/bind/confirm-current-user": confirm_claim,
    "POST /agents/bind/deny-current-user": deny_claim,
}
ROOT_ROUTES: dict[str, Route] = {"GET /.well-known/xmemo-agent.json": sandbox_limits}
