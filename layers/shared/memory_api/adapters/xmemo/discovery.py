"""What XMemo's CLI reads before it has a key."""

from typing import Annotated, Literal

from msgspec import Meta

from memory_api.auth import sandboxes
from memory_api.config.settings import settings
from memory_api.declarations.operation import public
from memory_api.declarations.requests import Input
from memory_api.web.messages import Request
from memory_api_common.replies.fields import Count, Reply


class ServiceUrls(Reply):
    api_base: str
    mcp: str
    docs: str
    onboarding_status: str


class ServiceAuth(Reply):
    token_env_var: Literal["XMEMO_KEY"] = "XMEMO_KEY"
    token_in_discovery: bool = False


class ServiceSecurity(Reply):
    no_remote_code_execution: bool = True
    token_in_discovery: bool = False


class Discovery(Reply):
    service: Literal["memory-os"]
    name: str
    urls: ServiceUrls
    auth: ServiceAuth
    security: ServiceSecurity


@public(
    {
        "GET /.well-known/memory-os.json": "discoverService",
        "GET /.well-known/agent-discovery.json": "discoverForAgents",
    },
)
def discover(http: Request, request: Input) -> Discovery:
    """Find this server's addresses.

    XMemo's `setup` and `doctor` read this. `service` names the protocol.
    """
    origin = http.origin
    urls = ServiceUrls(origin, f"{origin}/mcp", f"{origin}/docs", f"{origin}/v1/onboarding/status")
    return Discovery("memory-os", "Memory API", urls, ServiceAuth(), ServiceSecurity())


class Onboarding(Reply):
    ready: bool


@public({"GET /onboarding/status": "getOnboardingStatus"})
def onboarding_status(http: Request, request: Input) -> Onboarding:
    """Say that there is no step to take but getting a key.

    `/ready` checks the stores.
    """
    return Onboarding(ready=True)


class SandboxLimits(Reply):
    max_items: Count
    ttl_seconds: Annotated[int, Meta(description="How long an idle agent lasts.")]
    max_lifetime_seconds: Annotated[int, Meta(description="How long any lasts.")]


class TemporaryAgents(Reply):
    enabled: bool
    limits: SandboxLimits


class TemporaryLimits(Reply):
    temporary_token: TemporaryAgents


@public({"GET /.well-known/xmemo-agent.json": "getTemporaryLimits"})
def temporary_limits(http: Request, request: Input) -> TemporaryLimits:
    """See whether temporary agents are on, and their limits.

    An agent can ask this before it registers.
    """
    lives = (int(life.total_seconds()) for life in (sandboxes.IDLE_LIFE, sandboxes.LONGEST_LIFE))
    limits = SandboxLimits(sandboxes.MOST_MEMORIES, *lives)
    return TemporaryLimits(TemporaryAgents(settings().temporary_agents_enabled, limits))
