"""What must be true before a server takes its first request."""

import ipaddress
import os
from urllib.parse import SplitResult, urlsplit

from memory_api.admin import check
from memory_api.config.settings import SETTING_NAMES, SettingsError, settings
from memory_api.db.connection import Database

SHORTEST_SERVICE_CREDENTIAL = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _parsed(setting: str, url: str | None) -> SplitResult:
    """Raises an error of our own, because the parser's could quote a password."""
    try:
        parts = urlsplit(url or "")
        _ = parts.port
    except ValueError:
        fix = "In a password, write / as %2F, ? as %3F and # as %23."
        raise SettingsError(f"{setting} is not a valid URL. {fix}") from None
    return parts


def refuse_unsafe_settings() -> None:
    chosen = settings()
    public, _ = _parsed("PUBLIC_URL", chosen.public_url), _parsed("REDIS_URL", chosen.redis_url)
    credential = chosen.owner_token_service_credential
    problems = {
        "Set DATABASE_URL, as in postgresql://user:password@host/name.": not chosen.database_url,
        "Set REDIS_URL, as in redis://:password@host:6379.": not chosen.redis_url,
        "Settings that end in _ARN are for Lambda. Give the secrets themselves, as in"
        " DATABASE_URL.": any(getattr(chosen, n.lower()) for n in SETTING_NAMES if "_ARN" in n),
        "Budgets are off. Unset MEMORY_OS_ENV and MEMORY_OS_RATE_LIMIT_ENABLED, and raise any"
        " budget that is too small.": not chosen.meters_agents,
        "Set PUBLIC_URL to the address that callers use. Sign-in links are made from it.": (
            chosen.agent_api and not chosen.public_url
        ),
        "PUBLIC_URL must start with https://, or keys would cross the network unencrypted. Put a"
        " proxy with TLS in front.": (
            public.scheme == "http" and not is_loopback(public.hostname or "")
        ),
        "Set TRUSTED_PROXY_HOPS to the number of proxies in front, which is usually 1. Otherwise"
        " all callers would share the proxy's budgets.": (
            public.scheme == "https" and not os.environ.get("TRUSTED_PROXY_HOPS", "").strip()
        ),
        f"OWNER_TOKEN_SERVICE_CREDENTIAL needs {SHORTEST_SERVICE_CREDENTIAL} characters or more."
        " Make one with `openssl rand -hex 32`.": (
            credential and len(credential) < SHORTEST_SERVICE_CREDENTIAL
        ),
    }
    if found := [fix for fix, is_wrong in problems.items() if is_wrong]:
        raise SettingsError("\n".join(found))


def refuse_unready_stores(database: Database) -> None:
    """A lost link or a chain that is down does not stop a start: the other owners can be served."""
    failed = [each for each in check.of_stores(database) if each["outcome"] == "failed"]
    if failed:
        lines = (f"{each['name']}: {each['detail']}\nFix: {each['fix']}" for each in failed)
        raise SettingsError("\n".join(lines))
