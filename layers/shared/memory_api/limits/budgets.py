"""Every budget: its name, its key in Redis and its size."""

import hashlib
import ipaddress
from collections.abc import Mapping
from typing import Literal

from memory_api.config.settings import settings
from memory_api.limits.limiter import Budget

Policy = Literal["default", "memory_write", "memory_search", "user_tokens"]

HOUR = 3600
DAY = 86_400
# Enough for 100,000 users to get a new token every 20 minutes.
USER_TOKENS_PER_MINUTE = 6000
# For each IP address. A hosted assistant speaks for many people from a few addresses.
OAUTH_REGISTRATIONS_PER_HOUR = 60
SIGN_IN_REQUESTS_PER_MINUTE = 600
# Anyone may ask, and these replies are large enough to cost money.
DOCS_REQUESTS_PER_MINUTE = 30


def read_api(budget_key: str) -> Budget:
    limit = settings().read_api_rate_limit_per_minute
    return Budget("read_delegate_key", f"rate:read:dk:{{{budget_key}}}", limit)


def usual_limits() -> dict[Policy, int]:
    """Requests a minute, for a key that has no budgets of its own."""
    chosen = settings()
    return {
        "default": chosen.memory_os_rate_limit_data_plane,
        "memory_write": chosen.memory_os_rate_limit_memory_write,
        "memory_search": chosen.memory_os_rate_limit_memory_search,
        "user_tokens": USER_TOKENS_PER_MINUTE,
    }


def data_plane(budget_key: str, policy: Policy, own: Mapping[Policy, int]) -> list[Budget]:
    """Writes and searches are charged to the default budget too. Minting is not, since one key
    mints for all of an app's users."""
    limits = usual_limits() | dict(own)
    charged: tuple[Policy, ...] = (policy,) if policy == "user_tokens" else (policy, "default")
    return [
        Budget(name, f"rate:data:{{{budget_key}}}:{name}", limits[name], window="fixed")
        for name in dict.fromkeys(charged)
        if settings().meters_agents
    ]


def temporary_registration(address: str) -> Budget:
    limit = settings().temporary_agents_per_ip_per_day
    return Budget(
        "temporary_register", f"rate:temporary:{network_of(address)}", limit, DAY, "fixed"
    )


def oauth_registration(address: str) -> Budget:
    key = f"rate:oauth:register:{network_of(address)}"
    return Budget("oauth_register", key, OAUTH_REGISTRATIONS_PER_HOUR, HOUR, "fixed")


def sign_in(address: str) -> Budget:
    key = f"rate:oauth:sign_in:{network_of(address)}"
    return Budget("sign_in", key, SIGN_IN_REQUESTS_PER_MINUTE, window="fixed")


def docs(address: str) -> Budget:
    return Budget("docs", f"rate:docs:{network_of(address)}", DOCS_REQUESTS_PER_MINUTE)


def minting_by_ip(address: str) -> list[Budget]:
    limits = settings()
    return _minting(
        "ip",
        network_of(address),
        limits.owner_token_rate_limit_ip_per_minute,
        limits.owner_token_rate_limit_ip_per_hour,
    )


def minting_by_credential(credential: bytes) -> list[Budget]:
    limits = settings()
    return _minting(
        "credential",
        hashlib.sha256(credential).hexdigest(),
        limits.owner_token_rate_limit_per_minute,
        limits.owner_token_rate_limit_per_hour,
    )


def minting_by_owner(owner: str) -> list[Budget]:
    limits = settings()
    return _minting(
        "owner",
        owner,
        limits.owner_token_rate_limit_owner_per_minute,
        limits.owner_token_rate_limit_owner_per_hour,
    )


def network_of(address: str, ipv6_prefix: int = 64) -> str:
    """What a per-IP budget counts: an IPv4 address, or the /64 that one IPv6 host can roam."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return "unknown"
    if isinstance(parsed, ipaddress.IPv4Address):
        return str(parsed)
    rest = 128 - ipv6_prefix
    return str(parsed.ipv4_mapped or ipaddress.IPv6Address(int(parsed) >> rest << rest))


def _minting(kind: str, subject: str, per_minute: int, per_hour: int) -> list[Budget]:
    # One hash tag, so that a refusal by any of the budgets charges none of the others.
    prefix = f"rate:{{ownertoken}}:{kind}"
    return [
        Budget(f"owner_token_{kind}_burst", f"{prefix}:min:{subject}", per_minute),
        Budget(f"owner_token_{kind}_sustained", f"{prefix}:hr:{subject}", per_hour, HOUR),
    ]
