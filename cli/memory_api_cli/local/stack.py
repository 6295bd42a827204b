"""Starts the local stack's parts in order, and stops them in reverse."""

import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from memory_api import process, telemetry
from memory_api.admin import run_to_end
from memory_api.auth import api_keys, opaque_tokens, scopes
from memory_api.auth.audit import by_the_operator
from memory_api.chain.deployment import PUBLIC_NETWORKS, deployment
from memory_api.config.settings import settings
from memory_api.db.connection import Connection, connect, database
from memory_api.db.migrate import migrate
from memory_api.limits import limiter
from memory_api_cli import state
from memory_api_cli.local import demo, demo_content, http, servers
from memory_api_cli.local.chain import LOCAL_IDS, LocalChain
from memory_api_cli.local.ledger import Ledger
from memory_api_cli.server import databases, model_files
from memory_api_cli.server.gateway import Gateway
from memory_api_cli.server.schedule import scheduled_work
from memory_api_cli.state import SETTING_NAMES, Description, adopt_settings
from memory_api_common.addresses import random_address

RELAYER_TABLES = Path(__file__).with_name("relayer.sql")

# Settings in the caller's shell that could point the local stack at a real service.
_NEVER_INHERITED = ("DATABASE_", "REDIS_", "SUI_GRAPHQL_URL", "PUBLIC_URL", "SOCKETS_", "NOTIFIER_")
SECRETS = "secrets.json"
CONNECTIONS = 24

_KEY_WORKS = "SELECT FROM routines.api_key_access(%s)"
_FORGET_KEY = "DELETE FROM memory_api.api_keys WHERE id = %s"


@contextmanager
def local_stack(
    folder: Path,
    port: int,
    *,
    empty: bool,
    chain_url: str | None,
    database_url: str | None,
    maintain: bool = True,
) -> Iterator[Description]:
    servers.redis_program()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as running:
        try:
            running.enter_context(filelock.FileLock(folder / "lock", blocking=False))
        except filelock.Timeout:
            raise servers.ServerError(f"A local stack is already running in {folder}") from None
        (folder / state.DESCRIPTION).unlink(missing_ok=True)
        saved = _saved_secrets(folder)
        gateway_socket = running.enter_context(http.listen(port))
        chain_socket = running.enter_context(http.listen())
        env = _environment(saved, chain_url, http.url_of(chain_socket))
        env["PUBLIC_URL"] = http.url_of(gateway_socket)
        adopt_settings(env)
        try:
            model_files.use_folder()
        except model_files.ModelError as error:
            print(f"{error}\nThe stack starts anyway, and recalls by words.", file=sys.stderr)
        env["EMBEDDING_MODEL"] = settings().embedding_model

        own_database = database_url is None
        if database_url is None:
            postgres = servers.postgres_server(folder / "postgres", saved["password"])
            database_url = running.enter_context(postgres).url
        redis = running.enter_context(servers.redis_server(folder / "redis", saved["password"]))
        env |= {"DATABASE_URL": database_url, "REDIS_URL": redis.url}
        adopt_settings(env)
        running.callback(process.start_afresh)
        log = running.enter_context((folder / state.FUNCTIONS_LOG).open("w"))
        running.enter_context(telemetry.logging_to(log))

        ids = deployment()
        assert ids is not None
        ledger = Ledger(folder / state.LEDGER)
        account = {name: saved[name] for name in ("owner", "account_id", "delegate_key")}
        demo.open_account(ledger, **account)
        with connect(database_url) as connection:
            migrate(connection)
            is_new = own_database and not _has_relayer_tables(connection)
            if is_new:
                with connection.transaction():
                    connection.execute(RELAYER_TABLES.read_bytes())
                    if not empty:
                        demo.add_memories(connection, ledger, saved["owner"], ids.package_id)
            _attach_unless_detached(connection)
            _ensure_demo_key(connection, folder, saved)
        limiter.mark_the_cache()
        account["api_key"] = saved["api_key"]
        if is_new and not empty and settings().agent_api:
            demo_content.add(saved["api_key"])
        if not own_database:
            # A key that can do everything must not outlive the stack in someone's database.
            running.callback(database().call, _FORGET_KEY, api_keys.id_of(saved["api_key"]))

        shared = databases.for_requests(dict.fromkeys(databases.KINDS, database_url), CONNECTIONS)
        for each in shared.values():
            running.callback(each.close)
        if chain_url is None:
            running.enter_context(http.serving(LocalChain(ledger, ids), chain_socket))
        gateway = Gateway(shared, notifier_url=database_url if maintain else None)
        url = running.enter_context(http.serving(gateway, gateway_socket))
        if maintain:
            running.enter_context(scheduled_work())
        description = Description(url=url, admin_database_url=database_url, env=env, demo=account)
        state.write_private(folder / state.DESCRIPTION, description)
        running.callback((folder / state.DESCRIPTION).unlink, missing_ok=True)
        yield description


def _has_relayer_tables(connection: Connection) -> bool:
    return connection.execute("SELECT to_regclass('vector_entries')").fetchone() != (None,)


def _attach_unless_detached(connection: Connection) -> None:
    [(attachment,)] = connection.execute("SELECT attachment FROM memory_api.state")
    if attachment in ("never", "copying") and _has_relayer_tables(connection):
        run_to_end(database(), "attach")


def _ensure_demo_key(connection: Connection, folder: Path, saved: dict[str, str]) -> None:
    """Makes a new one if the last was revoked, as someone who tries the console may do."""
    if not connection.execute(_KEY_WORKS, (opaque_tokens.digest(saved["api_key"]),)).rowcount:
        saved["api_key"] = api_keys.new_key()
        api_keys.store(
            connection,
            by_the_operator(),
            saved["api_key"],
            saved["owner"],
            scopes.ALL,
            label="demo",
        )
        state.write_private(folder / SECRETS, saved)


def _saved_secrets(folder: Path) -> dict[str, str]:
    path = folder / SECRETS
    if not path.exists():
        tokens = ("password", "delegate_key", "token_secret", "service_credential")
        made = {name: secrets.token_hex(32) for name in tokens}
        made |= {name: random_address() for name in ("owner", "account_id")}
        state.write_private(path, made | {"api_key": ""})
    saved: dict[str, str] = json.loads(path.read_bytes())
    return saved


def _environment(saved: dict[str, str], chain_url: str | None, local_url: str) -> dict[str, str]:
    inherited = {
        name: value
        for name in SETTING_NAMES
        if (value := os.environ.get(name, "").strip())
        and not name.startswith(_NEVER_INHERITED)
        and not name.endswith("_ARN")
    }
    defaults = {
        "OWNER_TOKEN_SECRET": saved["token_secret"],
        "OWNER_TOKEN_SERVICE_CREDENTIAL": saved["service_credential"],
        "MEMORY_OS_ENV": "local",
        "TEMPORARY_AGENTS_ENABLED": "true",
        "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.0/8,::1",
    }
    if any(name.startswith("MEMORY_OS_RATE_LIMIT_") for name in inherited):
        defaults["MEMORY_OS_RATE_LIMIT_ENABLED"] = "true"
    if chain_url and inherited.get("SUI_NETWORK", "").lower() in PUBLIC_NETWORKS:
        return defaults | inherited | {"SUI_GRAPHQL_URL": chain_url}
    chain = {"SUI_NETWORK": "localnet", "SUI_GRAPHQL_URL": chain_url or f"{local_url}/graphql"}
    return defaults | LOCAL_IDS | inherited | chain
