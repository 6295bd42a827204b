"""What XMemo's CLI reads before it has a key."""

from typing import Literal

from memory_api.declarations.operation import Audience, operation
from memory_api.declarations.replies import Reply
from memory_api.declarations.requests import Input
from memory_api.web.messages import Request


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


@operation(
    {
        "GET /.well-known/memory-os.json": "discoverService",
        "GET /.well-known/agent-discovery.json": "discoverForAgents",
    },
    audience=Audience.ANYONE,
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


@operation({"GET /onboarding/status": "getOnboardingStatus"}, audience=Audience.ANYONE)
def onboarding_status(http: Request, request: Input) -> Onboarding:
    """Say that there is no step to take but getting a key.

    `/ready` checks the stores.
    """
    return Onboarding(ready=True)
