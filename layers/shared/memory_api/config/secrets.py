"""Where the functions get their passwords and keys: a plain setting, or the secret it names."""

import time
from collections.abc import Iterator
from typing import Annotated, TypeVar
from urllib.parse import quote

import msgspec

from memory_api.config.settings import (
    SHORTEST_TOKEN_SECRET,
    Header,
    HttpUrl,
    SettingsError,
    settings,
)

T = TypeVar("T")

# Time for an operator to give a console its new credential.
SERVICE_CREDENTIAL_GRACE_SECONDS = 3600


class Login(msgspec.Struct):
    """The keys that RDS and its proxy use. Others are ignored."""

    password: Annotated[str, msgspec.Meta(min_length=1)]
    username: str = ""


class _Provider(msgspec.Struct, forbid_unknown_fields=True):
    url: HttpUrl | None = None
    header: Header | None = None


def database_urls() -> Iterator[str]:
    """The URL to connect with, then those to try if the server refuses its password."""
    url, arn = _required("DATABASE_URL", settings().database_url), settings().database_secret_arn
    if arn is None:
        return iter([url])
    from memory_api.config.tls import verified

    return _with_logins(verified(url), "DATABASE_SECRET_ARN", arn)


def database_url_for(other: Login) -> str:
    from memory_api.config.tls import verified

    return _with_login(verified(_required("DATABASE_URL", settings().database_url)), other)


def login(setting: str, arn: str) -> Login:
    from memory_api.config.secrets_manager import read

    return _decoded(setting, read(arn, afresh=True).text, Login)


def redis_urls() -> Iterator[str]:
    url, arn = _required("REDIS_URL", settings().redis_url), settings().redis_secret_arn
    return _with_logins(url, "REDIS_SECRET_ARN", arn) if arn else iter([url])


def owner_token_secrets() -> list[bytes]:
    """The secret that signs new tokens, then any other that is honoured."""
    chosen = settings()
    if chosen.owner_token_secret_arn is None:
        return [chosen.owner_token_secret.encode()] if chosen.owner_token_secret else []
    from memory_api.config.secrets_manager import REFRESH_SECONDS

    age, texts = _honoured(chosen.owner_token_secret_arn, chosen.owner_token_ttl_secs)
    if len(texts[0]) < SHORTEST_TOKEN_SECRET:
        raise SettingsError(
            f"The secret that OWNER_TOKEN_SECRET_ARN names is under {SHORTEST_TOKEN_SECRET} bytes"
        )
    # Another function may not know the new secret yet, and would refuse a token signed with it.
    return [text.encode() for text in (texts[::-1] if age < REFRESH_SECONDS else texts)]


def service_credentials() -> list[bytes]:
    if arn := settings().owner_token_service_credential_arn:
        _, texts = _honoured(arn, SERVICE_CREDENTIAL_GRACE_SECONDS)
        return [text.encode() for text in texts if text]
    credential = settings().owner_token_service_credential
    return [credential.encode()] if credential else []


def oidc_client_secret() -> str:
    if (arn := settings().oidc_client_secret_arn) is None:
        return _required("OIDC_CLIENT_SECRET", settings().oidc_client_secret)
    from memory_api.config.secrets_manager import read

    return read(arn).text.strip()


def chain_url() -> str | None:
    """A Sui provider's URL, if its key is part of it."""
    return _chain_provider().url


def chain_headers() -> dict[str, str]:
    """The header that carries a Sui provider's key, if it needs one."""
    name, _, value = (_chain_provider().header or settings().sui_graphql_header or "").partition(
        ":"
    )
    return {name: value.strip()} if name else {}


def _with_logins(url: str, setting: str, arn: str) -> Iterator[str]:
    from memory_api.config.secrets_manager import CURRENT, PREVIOUS, read

    tried = set()
    # During a rotation, either the server or this process can be one password behind.
    for stage, afresh in ((CURRENT, False), (CURRENT, True), (PREVIOUS, True)):
        text = read(arn, stage, afresh=afresh).text
        if text not in tried and (text or stage == CURRENT):
            tried.add(text)
            yield _with_login(url, _decoded(setting, text, Login))


def _with_login(url: str, login: Login) -> str:
    scheme, _, place = url.partition("://")
    return f"{scheme}://{quote(login.username, '')}:{quote(login.password, '')}@{place}"


def _honoured(arn: str, grace_seconds: int) -> tuple[float, list[str]]:
    """A secret's age, and its value, followed by the previous one until the grace is over."""
    from memory_api.config.secrets_manager import REFRESH_SECONDS, read, read_replaced

    current = read(arn)
    age = time.time() - current.created
    if age >= REFRESH_SECONDS + grace_seconds:
        return age, [current.text]
    previous = read_replaced(arn, current).text
    return age, [current.text, previous] if previous else [current.text]


def _chain_provider() -> _Provider:
    if (arn := settings().sui_graphql_secret_arn) is None:
        return _Provider()
    from memory_api.config.secrets_manager import read

    return _decoded("SUI_GRAPHQL_SECRET_ARN", read(arn).text, _Provider)


def _decoded(setting: str, text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise SettingsError(f"The secret that {setting} names is not valid: {error}") from None


def _required(name: str, value: str | None) -> str:
    if value is None:
        raise SettingsError(f"{name} is not set")
    return value
