"""The environment variables that the functions read."""

import ipaddress
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from memory_api.process import once_per_process
from memory_api_common.addresses import parse_address

SHORTEST_TOKEN_SECRET = 32
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# The stack's parameter for each of these. Other resources may depend on it, or the value is secret.
OWN_PARAMETERS = {
    "AGENT_API": "AgentApi",
    "ALLOWED_ORIGINS": "AllowedOrigins",
    "DATABASE_CONNECTION_PERCENT": "ExistingDatabasePercent",
    "DATABASE_URL": "ExistingDatabaseUrl",
    "EMBEDDING_MODEL": "EmbeddingModel",
    "OIDC_CLIENT_SECRET": "OidcClientSecretArn",
    "OWNER_TOKEN_SECRET": "OwnerTokenSecretArn",
    "OWNER_TOKEN_SERVICE_CREDENTIAL": "ServiceCredentialArn",
    "PUBLIC_URL": "PublicUrl",
    "REDIS_CLUSTER_MODE": "ExistingCacheClusterMode",
    "REDIS_URL": "ExistingCacheUrl",
    "SUI_GRAPHQL_HEADER": "SuiProviderSecretArn",
    "SUI_NETWORK": "SuiNetwork",
    "TEMPORARY_AGENTS_ENABLED": "TemporaryAgents",
    "TRUSTED_PROXY_HOPS": "TrustedProxyHops",
}

Arn = Annotated[str, Meta(pattern=r"^arn:[\w-]+:secretsmanager:\S+$")]
Header = Annotated[str, Meta(pattern=r"^[\w-]+:[ -~]+$")]
Budget = Annotated[int, Meta(ge=1, le=1_000_000_000)]
HttpUrl = Annotated[str, Meta(pattern=r"^https?://[^\s/]+\S*$")]
Issuer = Annotated[
    str, Meta(pattern=r"^(https://[^\s/]|http://(localhost|127\.0\.0\.1)(?![^:/]))\S*$")
]
Domains = Annotated[str, Meta(pattern=r"^([\s,]*(\*|@?[\w-]+(\.[\w-]+)+)(?![^\s,]))*[\s,]*$")]
ObjectId = Annotated[str, Meta(pattern=r"^(0[xX])?[0-9a-fA-F]{1,64}$")]
Origins = Annotated[str, Meta(pattern=r"^([\s,]*(\*|[\w+.-]+://[^\s,/*]+/?)(?=[\s,]|$))*[\s,]*$")]


class SettingsError(Exception):
    pass


class Settings(msgspec.Struct, frozen=True, kw_only=True, rename=str.upper):
    """Each field is read from the variable of its name in capitals.

    `make schema` copies the comments to docs/settings.md. Each describes the fields below it.
    """

    # Database and cache:
    # PostgreSQL 15 or later. It must be the writer: a replica could make clients miss changes.
    database_url: Annotated[str, Meta(pattern=r"^postgres(ql)?://|=")] | None = None
    # Redis 7 or later, or Valkey, with `maxmemory-policy noeviction`.
    redis_url: Annotated[str, Meta(pattern=r"^(rediss?|unix)://")] | None = None
    # Whether the cache is a sharded cluster.
    redis_cluster_mode: bool = False

    # Network:
    # The API's address, for links and OAuth. On AWS the default is the request's domain.
    public_url: Annotated[str, Meta(pattern=r"^https?://[^\s/?#]+/?$")] | None = None
    # The origins that browsers may call from, separated by commas. `*` allows any.
    allowed_origins: Origins = ""
    # How many proxies of your own add to `X-Forwarded-For`. Budgets find the caller by it.
    trusted_proxy_hops: Annotated[int, Meta(ge=0, le=32)] = 0
    # Private networks that any owner's webhooks may reach, such as `10.0.0.0/8,::1`.
    webhook_allowed_networks: str = ""

    # The chain:
    # `mainnet`, `testnet` or `localnet`. The first two supply the URL and the four ids.
    sui_network: Literal["mainnet", "testnet", "localnet"] | None = None
    # Where to read the chain, in place of Sui's public service.
    sui_graphql_url: HttpUrl | None = None
    # A header with the provider's key, as `name: value`.
    sui_graphql_header: Header | None = None
    # Walrus Memory's package, as first published, and its registry.
    memwal_package_id: ObjectId | None = None
    memwal_registry_id: ObjectId | None = None
    # Walrus's package and staking object. Without them, no expiry dates are looked up.
    walrus_package_id: ObjectId | None = None
    walrus_staking_id: ObjectId | None = None
    # The account to assume when a signed request names none.
    memwal_account_id: ObjectId | None = None
    # How much longer to trust the chain's last answer while it is down, even for a key revoked
    # since. The relayer allows 600.
    chain_grace_secs: Annotated[int, Meta(ge=0, le=86_400)] = 0
    # How many chain queries may go to keys that no account is known to hold.
    chain_unknown_lookups_per_minute: Annotated[int, Meta(ge=2, le=1_000_000_000)] = 120
    # How fast the sweep may query the chain: 50 if unset, or 2 on Sui's public service.
    sweep_chain_requests_per_second: Annotated[float, Meta(gt=0, le=10_000)] | None = None

    # Tokens and budgets:
    # The read API's budget.
    read_api_rate_limit_per_minute: Budget = 200
    # Signs owner tokens, and has 32 bytes or more. Without it, none are issued.
    owner_token_secret: Annotated[str, Meta(min_length=SHORTEST_TOKEN_SECRET)] | None = None
    # What your service presents to get an owner token.
    owner_token_service_credential: str | None = None
    # How long a token lasts, up to one day.
    owner_token_ttl_secs: Annotated[int, Meta(ge=1)] = 900
    # How many tokens the service may ask for.
    owner_token_rate_limit_per_minute: Budget = 120
    owner_token_rate_limit_per_hour: Budget = 3000
    # The same, for one owner.
    owner_token_rate_limit_owner_per_minute: Budget = 5
    owner_token_rate_limit_owner_per_hour: Budget = 30
    # The same, from one IP address.
    owner_token_rate_limit_ip_per_minute: Budget = 30
    owner_token_rate_limit_ip_per_hour: Budget = 300

    # Agents:
    # With `false` there is only the read API: no agents' routes, MCP, OAuth, console or model.
    agent_api: bool = True
    # The model for recall by meaning. With `none`, recall uses words alone.
    embedding_model: str = DEFAULT_MODEL
    # The lowest cosine similarity at which a text matches a query that shares no word with it.
    embedding_least_similarity: Annotated[float, Meta(gt=0, lt=1)] = 0.25
    # `development`, `local` and `test` turn off agents' budgets and the limit on guessing keys.
    memory_os_env: Literal["production", "staging", "development", "local", "test"] = "production"
    # Turns those limits on or off, whatever the environment.
    memory_os_rate_limit_enabled: bool | None = None
    # Agents' budgets a minute, for general requests, writes and searches.
    memory_os_rate_limit_data_plane: Budget = 600
    memory_os_rate_limit_memory_write: Budget = 180
    memory_os_rate_limit_memory_search: Budget = 300
    # How many of one owner's queries may run at once.
    owner_concurrent_queries: Annotated[int, Meta(ge=1, le=1000)] = 4
    # How much space one owner's memories and knowledge may take.
    owner_storage_quota_mb: Budget = 4096
    # Whether anyone may register a temporary agent with no credential, and how often.
    temporary_agents_enabled: bool = False
    temporary_agents_per_ip_per_day: Budget = 5

    # Sign-in:
    # Your OpenID provider, and this server's client there.
    oidc_issuer: Issuer | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = None
    # Verified emails at these domains get in uninvited. Separate them by commas, or give `*`.
    oidc_allowed_domains: Domains = ""

    # Set by the stack:
    # Secrets that hold the login for a URL that has none.
    database_secret_arn: Arn | None = None
    redis_secret_arn: Arn | None = None
    # Secrets that replace the settings of the same names.
    owner_token_secret_arn: Arn | None = None
    owner_token_service_credential_arn: Arn | None = None
    oidc_client_secret_arn: Arn | None = None
    # A secret with a Sui provider's URL and header.
    sui_graphql_secret_arn: Arn | None = None
    # The logins for which the admin function makes database roles.
    database_reader_secret_arn: Arn | None = None
    database_writer_secret_arn: Arn | None = None
    database_maintenance_secret_arn: Arn | None = None
    # Where those secrets are read.
    secrets_manager_url: HttpUrl | None = None
    # The reading role's share of the database's connections.
    database_connection_percent: Annotated[int, Meta(ge=1, le=100)] = 100
    # The stack's WebSocket API and notifier.
    sockets_url: Annotated[str, Meta(pattern=r"^wss?://[^\s?#]+$")] | None = None
    notifier_function: str | None = None
    # The `Stack` dimension of every metric.
    stack_name: str = "local"
    # The stack's `Settings` parameter.
    stack_settings: str = ""

    @property
    def sign_in_domains(self) -> list[str]:
        return re.findall(r"[^\s,@]+", self.oidc_allowed_domains.lower())

    @property
    def meters_agents(self) -> bool:
        if self.memory_os_rate_limit_enabled is None:
            return self.memory_os_env in ("production", "staging")
        return self.memory_os_rate_limit_enabled

    @property
    def webhook_networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        listed = self.webhook_allowed_networks.replace(",", " ").split()
        try:
            return [ipaddress.ip_network(network, strict=False) for network in listed]
        except ValueError:
            raise SettingsError("WEBHOOK_ALLOWED_NETWORKS must look like 10.0.0.0/8,::1") from None

    def __repr__(self) -> str:
        # Some fields are secrets.
        return "<Settings>"

    def __post_init__(self) -> None:
        _ = self.webhook_networks
        for store, url, arn in (
            ("DATABASE", self.database_url, self.database_secret_arn),
            ("REDIS", self.redis_url, self.redis_secret_arn),
        ):
            if arn and (url is None or "://" not in url or "@" in url):
                raise SettingsError(f"{store}_SECRET_ARN needs a {store}_URL with no login in it")
        # In a stack, only some functions are given the secret.
        secret = [self.oidc_client_secret or self.oidc_client_secret_arn] * (
            not self.stack_settings
        )
        if len({each is None for each in (self.oidc_issuer, self.oidc_client_id, *secret)}) > 1:
            raise SettingsError("OIDC_ISSUER, OIDC_CLIENT_ID and OIDC_CLIENT_SECRET go together")
        if self.sui_graphql_secret_arn and not self.sui_network:
            raise SettingsError("SUI_GRAPHQL_SECRET_ARN needs SUI_NETWORK")
        if self.sui_network == "localnet" or (self.sui_graphql_url and not self.sui_network):
            for name in ("sui_graphql_url", "memwal_package_id", "memwal_registry_id"):
                if getattr(self, name) is None:
                    raise SettingsError(
                        f"{name.upper()} must be set unless SUI_NETWORK is mainnet or testnet"
                    )


SETTING_NAMES = [field.encode_name for field in msgspec.structs.fields(Settings)]
# What the stack's `Settings` parameter may hold.
LISTABLE_NAMES = [
    name
    for name in SETTING_NAMES
    if name not in (*OWN_PARAMETERS, "SOCKETS_URL", "NOTIFIER_FUNCTION", "SECRETS_MANAGER_URL")
    and not (name.startswith("STACK_") or name.endswith("_ARN"))
]


def load(variables: Mapping[str, str]) -> Settings:
    """An empty variable counts as unset, as CloudFormation leaves it."""
    variables = _with_stack_settings(variables)
    values: dict[str, Any] = {}
    for field in msgspec.structs.fields(Settings):
        if text := variables.get(field.encode_name, "").strip():
            values[field.name] = _convert(field, text)
    return Settings(**values)


def _with_stack_settings(variables: Mapping[str, str]) -> Mapping[str, str]:
    """CloudFormation cannot turn a list into variables, so one variable carries the list."""
    if not (listed := variables.get("STACK_SETTINGS", "").strip()):
        return variables
    merged = dict(variables)
    # A value may have commas of its own.
    for entry in re.split(r",(?=\w+=)", listed):
        name, equals, text = entry.partition("=")
        if not equals:
            raise SettingsError("Settings must be NAME=value, with commas between them")
        if name not in LISTABLE_NAMES:
            raise SettingsError(f"Settings cannot hold {name}. {_advice_on(name)}")
        if merged.get(name, "").strip():
            raise SettingsError(f"{name} is set twice")
        merged[name] = text
    return merged


def _advice_on(name: str) -> str:
    from difflib import get_close_matches

    if name in OWN_PARAMETERS:
        return f"Use the parameter {OWN_PARAMETERS[name]}."
    if name in SETTING_NAMES:
        return "The stack sets it."
    nearest = get_close_matches(name, SETTING_NAMES, 1, cutoff=0.8)
    return f"Did you mean {nearest[0]}?" if nearest else "There is no such setting."


def _convert(field: msgspec.structs.FieldInfo, text: str) -> object:
    is_choice = any(get_origin(kind) is Literal for kind in (field.type, *get_args(field.type)))
    try:
        value = msgspec.convert(text.lower() if is_choice else text, field.type, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{field.encode_name} is not valid: {error}") from None
    return parse_address(text) if ObjectId in get_args(field.type) else value


@once_per_process
def settings() -> Settings:
    return load(os.environ)
