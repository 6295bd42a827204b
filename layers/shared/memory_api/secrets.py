"""Where the functions get their passwords and keys."""

from memory_api.settings import SettingsError, settings


def database_url() -> str:
    return _required("DATABASE_URL", settings().database_url)


def redis_url() -> str:
    return _required("REDIS_URL", settings().redis_url)


def owner_token_secrets() -> list[bytes]:
    """The secret that signs new tokens, then any older one that is still honoured."""
    secret = settings().owner_token_secret
    return [secret.encode()] if secret else []


def service_credentials() -> list[bytes]:
    credential = settings().owner_token_service_credential
    return [credential.encode()] if credential else []


def chain_headers() -> dict[str, str]:
    """The header that carries a Sui provider's key, if it needs one."""
    name, _, value = (settings().sui_graphql_header or "").partition(":")
    return {name: value.strip()} if name else {}


def _required(name: str, value: str | None) -> str:
    if value is None:
        raise SettingsError(f"{name} is not set")
    return value
