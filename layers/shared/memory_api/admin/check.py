"""Tests a deployment from the inside: its stores, its secrets, its model and the chain."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal, TypedDict

import psycopg

from memory_api.admin.step import Step
from memory_api.chain import accounts, walrus
from memory_api.chain.client import Chain, Checkpoint, Shape, chain, require_fresh
from memory_api.config import secrets
from memory_api.config.settings import SettingsError, settings
from memory_api.db import locks, migrate, redis_store, roles
from memory_api.db.connection import Database, connect, refused_the_password
from memory_api.errors import ApiError, ChainUnavailable, RedisDown
from memory_api.feed import obstacles
from memory_api.relayer import inspection
from memory_api.search import background, models
from memory_api_common.addresses import random_address

SECONDS = 10
# The same as in the IndexerBehind alarm.
LONGEST_INDEXER_WAIT_SECONDS = 3600
BLOBS_PER_PAGE = 50
_REACH = "Check the address, and that routes and security groups let the functions reach it."
_CACHE_FIXES = {
    "redis_AuthenticationError": "Correct the password in REDIS_URL, or in the cache's secret.",
    "redis_MovedError": "Set REDIS_CLUSTER_MODE, or on AWS ExistingCacheClusterMode, to true.",
    "redis_RedisClusterException": "Check the address, the password and the cluster mode.",
    "redis_NoPermissionError": "Let the cache's user run scripts and INFO, and write any key.",
    "redis_OutOfMemoryError": "The cache is full: give it a larger node.",
    "redis_ReadOnlyError": "The address is a replica's: give the primary endpoint.",
    "redis_ResponseError": "Use Redis 7 or later, or Valkey, with scripts and INFO allowed.",
}
_CAN_SWEEP = "SELECT FROM memory_api.relayer_rows() LIMIT 1"
_QUESTION_AND_TWO_TEXTS = ("Do I have a dog?", "Our puppy is a beagle", "The invoice is due in May")


class Finding(TypedDict):
    name: str
    outcome: Literal["ok", "skipped", "failed"]
    detail: str
    fix: str


class Problem(Exception):
    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.fix = fix


class Skipped(Exception):
    pass


def finding(name: str, test: Callable[[], str]) -> Finding:
    """A test returns what it saw, or raises `Problem` or `Skipped`."""
    try:
        return Finding(name=name, outcome="ok", detail=test(), fix="")
    except Skipped as reason:
        return Finding(name=name, outcome="skipped", detail=str(reason), fix="")
    except Problem as problem:
        return Finding(name=name, outcome="failed", detail=str(problem), fix=problem.fix)


def check(database: Database) -> Step:
    findings = _in_groups(
        {
            "database": partial(_connection, database),
            "schema": partial(_schema, database),
            "relayer": partial(_attachment, database),
            "database roles": _roles,
            "indexer": partial(_indexer, database),
        },
        {"cache": _cache},
        {"model": _model},
        {"owner tokens": _owner_tokens},
        {"chain": _chain_identity, "accounts": _accounts, "Walrus": _walrus},
    )
    return Step({"findings": findings})


def of_stores(database: Database) -> list[Finding]:
    return _in_groups(
        {"database": partial(_connection, database), "schema": partial(_schema, database)},
        {"cache": _cache},
    )


def _in_groups(*groups: dict[str, Callable[[], str]]) -> list[Finding]:
    """Within a group, each test needs those before it."""
    findings = []
    for group in groups:
        for name, test in group.items():
            findings.append(finding(name, partial(_explaining, test)))
            if findings[-1]["outcome"] == "failed":
                break
    return findings


def _explaining(test: Callable[[], str]) -> str:
    try:
        return test()
    except psycopg.Error as error:
        if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
            # `run_step` explains a bad URL without quoting it.
            raise
        raise Problem(" ".join(str(error).split()), _database_fix(error)) from None
    except RedisDown as error:
        raise Problem(error.reason, _CACHE_FIXES.get(error.reason, _REACH)) from None
    except ChainUnavailable as error:
        raise Problem(error.reason, _chain_fix(error.reason)) from None
    except ApiError as error:
        fix = "Check that the secret exists, and that the functions' subnets have a NAT gateway."
        raise Problem(error.reason, fix) from None
    except SettingsError as error:
        raise Problem(str(error), "docs/deploy.md gives the form of each secret.") from None


def _database_fix(error: psycopg.Error) -> str:
    if "certificate" in str(error):
        return "Give the URL an sslrootcert that vouches for the server. See docs/deploy.md."
    if "permission denied" in str(error):
        return "Give the admin role the owner's rights there, then `memory-api rotate database`."
    if refused_the_password(error):
        return "Correct the password. For a function's role, run `memory-api rotate database`."
    return _REACH


def _chain_fix(reason: str) -> str:
    if reason.startswith(("MEMWAL_", "WALRUS_")):
        return "Set it to the id that this network uses."
    if reason in ("chain_http_401", "chain_http_403"):
        return "Correct the key in the Sui provider's URL or header."
    if reason.endswith("Error"):
        return "Check the Sui URL, and that the functions' subnets have a NAT gateway."
    return "Use another Sui GraphQL provider: this one is throttled, behind, or not GraphQL."


def _connection(database: Database) -> str:
    with database.connection(SECONDS) as connection:
        version = connection.info.server_version // 10_000
        mode = connection.info.get_parameters().get("sslmode")
        encrypted = connection.pgconn.ssl_in_use
        [(is_replica,)] = connection.execute("SELECT pg_is_in_recovery()")
    if is_replica:
        raise Problem("it is a replica, which may lack changes", "Give the primary's address.")
    if settings().database_secret_arn and mode != "verify-full":
        raise Problem(
            f"the server's certificate and name are not verified (sslmode={mode})",
            "Take sslmode out of the database's URL.",
        )
    return f"PostgreSQL {version}, {f'TLS ({mode})' if encrypted else 'no TLS'}"


def _schema(database: Database) -> str:
    with database.connection(SECONDS) as connection:
        try:
            missing = [script.name for script in migrate.pending(connection)]
        except migrate.MigrationError as error:
            raise Problem(str(error), "Deploy the release that migrated it.") from None
    if missing:
        names = missing if len(missing) <= 3 else [missing[0], f"and {len(missing) - 1} more"]
        raise Problem(f"not applied: {', '.join(names)}", "Run `memory-api migrate`.")
    return "all migrations are applied"


def _unless_only_reads() -> None:
    if not settings().agent_api:
        raise Skipped("AGENT_API is false")


def _indexer(database: Database) -> str:
    _unless_only_reads()
    waiting, age = background.backlog(database)
    detail = f"{waiting:,} texts wait to be embedded, the oldest for {age / 60:.0f} minutes"
    if age >= LONGEST_INDEXER_WAIT_SECONDS:
        raise Problem(detail, "If that number is not falling, see the indexer's log.")
    return detail if waiting else "no text waits"


def _attachment(database: Database) -> str:
    if fault := database.call("SELECT routines.check_relayer()"):
        raise Problem(*obstacles.cause_and_fix(fault))
    with database.connection(SECONDS) as connection:
        [(state, table, rechecking)] = connection.execute(
            "SELECT attachment, relayer_table, recheck_began_at IS NOT NULL FROM memory_api.state"
        )
    if state == "copying":
        cause = "the copy is unfinished, so the relayer's owners are refused"
        raise Problem(cause, "Run `memory-api attach`.")
    if table is None:
        raise Skipped("no relayer is attached")
    with database.connection(SECONDS) as connection:
        advice = inspection.missing_indexes(connection, table)
    state = f"following {table}{', and rechecking its owners' if rechecking else ''}"
    return ". ".join([state, *advice])


def _roles() -> str:
    logins = roles.stored_logins()
    if not logins:
        raise Skipped("this is for AWS. `serve` tests its roles when it starts")
    for kind, login in logins.items():
        with connect(secrets.database_url_for(login)) as connection:
            connection.execute("SELECT FROM memory_api.state")
            if kind == "maintenance":
                locks.in_short_tries(connection, partial(connection.execute, _CAN_SWEEP))
    return f"{', '.join(logins)} can log in"


def _cache() -> str:
    if settings().redis_url is None:
        raise Skipped("REDIS_URL is not set")
    # A script with a key reaches one node, in cluster mode too. ElastiCache has no CONFIG.
    script = "redis.call('SET', KEYS[1], 1, 'EX', 10) return redis.call('INFO', 'memory')"
    report = redis_store.command("EVAL", script, 1, "health")
    memory = dict(line.partition(":")[::2] for line in report.decode().splitlines())
    policy = memory.get("maxmemory_policy")
    if policy != "noeviction" and memory.get("maxmemory") != "0":
        raise Problem(
            f"a full cache would drop nonces and budgets (maxmemory-policy {policy})",
            "Set maxmemory-policy to noeviction. On AWS, that is in the cache's parameter group.",
        )
    return "it takes writes, runs scripts and evicts nothing"


def _model() -> str:
    _unless_only_reads()
    if settings().database_url is None:
        raise Skipped("only a stack has one")
    name = settings().embedding_model
    try:
        if (model := models.model()) is None:
            raise Skipped("EMBEDDING_MODEL is none, so recall is by words alone")
        asked, near, far = (models.embed(model, text) for text in _QUESTION_AND_TWO_TEXTS)
    except models.EmbeddingFailed:
        fix = (
            "Build with EMBEDDING_MODEL set to the same name as the EmbeddingModel parameter."
            if models.is_onnx(name)
            else "Check that Bedrock offers it to this account, in this Region."
        )
        raise Problem(f"{name} does not load or run, so recall is by words alone", fix) from None
    if not asked.dot(near) > asked.dot(far):
        raise Problem(f"{name} puts an unrelated text first", "Use a sentence embedding model.")
    return f"{name} finds a text by its meaning"


def _owner_tokens() -> str:
    if not (secrets.owner_token_secrets() and secrets.service_credentials()):
        raise Skipped("no secret or no service credential is set")
    return "the secret and the service credential can be read"


class _Limits(Shape, frozen=True):
    max_page_size: int | None


class _Probe(Shape, frozen=True):
    chain_identifier: str
    checkpoint: Checkpoint
    account: accounts.MoveType | None
    blob: accounts.MoveType | None
    service_config: _Limits


def _chain(*, with_walrus: bool = False) -> tuple[Chain, float]:
    source = chain()
    if source is None:
        raise Skipped("no Sui network is set")
    ids = source.deployment
    if with_walrus and not (ids.walrus_package_id and ids.walrus_staking_id):
        raise Skipped("WALRUS_PACKAGE_ID or WALRUS_STAKING_ID is not set")
    return source, time.monotonic() + SECONDS


def _chain_identity() -> str:
    if chain() is None:
        raise Skipped("with no SUI_NETWORK, a relayer's clients get a 401. API keys work")
    source, deadline = _chain()
    ids = source.deployment
    blob_type = ids.blob_type if ids.walrus_package_id else ids.account_type
    probe = source.query(
        "probe", {"account": ids.account_type, "blob": blob_type}, _Probe, deadline
    )
    require_fresh(probe.checkpoint)
    if ids.chain_identifier not in (None, probe.chain_identifier):
        raise Problem(
            f"the service is not on {settings().sui_network}, but on {probe.chain_identifier}",
            "Give a URL for that network, or change the network.",
        )
    for setting, wanted, found in (
        ("MEMWAL_PACKAGE_ID", ids.account_type, probe.account),
        ("WALRUS_PACKAGE_ID", blob_type, probe.blob),
    ):
        if found is None:
            raise ChainUnavailable(f"{setting} names no package that defines {wanted}")
        if found.repr != wanted:
            first = found.repr.partition("::")[0]
            raise Problem(f"{setting} names an upgrade", f"Set it to the first version, {first}.")
    if (largest := probe.service_config.max_page_size or BLOBS_PER_PAGE) < BLOBS_PER_PAGE:
        raise Problem(
            f"the service's pages hold {largest} objects",
            f"Use a provider that allows {BLOBS_PER_PAGE}.",
        )
    return f"{probe.chain_identifier}, up to date, with the expected types"


def _accounts() -> str:
    source, deadline = _chain()
    table = accounts.read_registry_table(source, deadline)
    accounts.read_account_id(source, table, random_address(), deadline)
    return "the registry answers a look-up"


def _walrus() -> str:
    source, deadline = _chain(with_walrus=True)
    clock = walrus.read_clock(source, deadline)
    walrus.read_blobs(source, random_address(), None, deadline)
    return f"epoch {clock.epoch}, and blobs can be listed"
