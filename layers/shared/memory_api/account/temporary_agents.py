"""Starting as a temporary agent, and answering a person's claim."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType
from pydantic import BaseModel, ConfigDict

from memory_api.account import claims
from memory_api.auth import sandboxes
from memory_api.auth.admission import identify_agent, presented_token
from memory_api.config.settings import settings
from memory_api.declarations import fields
from memory_api.declarations.access import Call, Claimable
from memory_api.declarations.operation import NO_SCOPE, Audience, operation, public
from memory_api.declarations.requests import Input, about
from memory_api.errors import ConfirmationRequired, Conflict, Forbidden, OverBudget, Unauthenticated
from memory_api.limits import budgets, limiter
from memory_api.web.messages import Request
from memory_api_common.replies.fields import Id, Reply


class RegistrationMetadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    registration_reason: Annotated[Literal["unattended", "declined"], fields.AnyCase] | None = None


_NOT_STORED = "XMemo's skill sends this. It is not stored."


class Register(Input):
    client_name: fields.Name = about(
        "The name that a person sees when claiming the agent.", "an unnamed agent"
    )
    metadata: RegistrationMetadata | None = about("Why the agent has no key.", None)
    entry_type: fields.AnyJson = about(_NOT_STORED, None)
    client_version: fields.AnyJson = about(_NOT_STORED, None)
    installation_fingerprint: fields.AnyJson = about(_NOT_STORED, None)
    runtime: fields.AnyJson = about(_NOT_STORED, None)
    skill_package_id: fields.AnyJson = about(_NOT_STORED, None)


class Registration(Reply):
    agent_id: Id
    temporary_token: Annotated[str, Meta(pattern="^mot_", description="Shown only here.")]
    claim_code: str
    bind_url: Annotated[str, Meta(description="The page where a person claims the agent.")]
    status: Literal["unclaimed"]


@public(
    {
        "POST /agents/register": "registerAgent",
        "POST /agents/temporary-register": "registerTemporaryAgent",
    },
    status=201,
    errors=[Unauthenticated, Forbidden, ConfirmationRequired, OverBudget],
    example={"client_name": "Trip planner"},
)
def register(http: Request, request: Register) -> Registration:
    """Start as a temporary agent.

    Gives a small space with no sign-in, if the operator has turned this on; otherwise a 403. Show
    `bind_url` to a person, who can claim the agent and keep its memories. No credential is needed,
    but a bad one is refused. Each IP address has a daily budget.
    """
    if presented_token(http) is not None:
        Call(http, identify_agent(http)).pay()
    if not settings().temporary_agents_enabled:
        raise Forbidden("temporary registration is turned off", code="registration_disabled")
    limiter.meter(http, [budgets.temporary_registration(http.client_address)])
    made = sandboxes.register(request.client_name)
    bind_url = f"{http.origin}/agents/bind?code={made.claim_code}"
    return Registration(str(made.agent_id), made.token, made.claim_code, bind_url, "unclaimed")


class AgentStatus(Reply):
    agent_id: Id
    status: sandboxes.Status
    confirmation_token: Annotated[str, Meta(description="While a claim waits.")] | UnsetType = UNSET
    formal_token: Annotated[str, Meta(description="Its API key, given once.")] | UnsetType = UNSET


@operation(
    {"GET /agents/status": "getAgentStatus"}, scope=NO_SCOPE, audience=Audience.AGENTS_BEING_CLAIMED
)
def agent_status(agent: Claimable, request: Input) -> AgentStatus:
    """See whether a person has claimed this agent.

    The first call after a claim is confirmed gives the agent's own API key, once.
    """
    sandbox, audit_id = agent
    key = claims.collect_key(audit_id, sandbox) if sandbox.status == "claimed" else None
    token = sandbox.confirmation_token
    return AgentStatus(str(sandbox.id), sandbox.status, token or UNSET, key or UNSET)


class ConfirmClaim(Input):
    confirmation_token: fields.Name = about("From `GET /v1/agents/status`, or from a 428.")


@operation(
    {"POST /agents/bind/confirm-current-user": "confirmClaim"},
    scope=NO_SCOPE,
    audience=Audience.AGENTS_BEING_CLAIMED,
    errors=[Forbidden, Conflict],
    example={"confirmation_token": "the token from the status"},
)
def confirm_claim(agent: Claimable, request: ConfirmClaim) -> AgentStatus:
    """Accept a claim.

    The agent's memories move to the person. Then collect its key from `/v1/agents/status`.
    """
    sandbox, audit_id = agent
    claims.confirm(audit_id, sandbox, request.confirmation_token)
    return AgentStatus(str(sandbox.id), "claimed")


@operation(
    {"POST /agents/bind/deny-current-user": "denyClaim"},
    scope=NO_SCOPE,
    audience=Audience.AGENTS_BEING_CLAIMED,
    errors=[Conflict],
)
def deny_claim(agent: Claimable, request: Input) -> AgentStatus:
    """Refuse a claim.

    The agent keeps its space, and can be claimed again.
    """
    claims.deny(agent.sandbox)
    return AgentStatus(str(agent.sandbox.id), "unclaimed")
