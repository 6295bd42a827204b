"""Real PostgreSQL and Redis for the whole run, and a clean service for each test."""

import gc
import ipaddress
import os
import sys
import time
import uuid
from copy import copy
from unittest.mock import patch

import psycopg
import pytest
import redis

from memory_api import process, telemetry
from memory_api.chain.deployment import deployment
from memory_api.config.settings import DEFAULT_MODEL
from memory_api.db.connection import connect
from memory_api.search import onnx_model
from memory_api_cli.local import http, servers
from memory_api_cli.local.chain import LOCAL_IDS, LocalChain
from memory_api_cli.local.ledger import Ledger
from memory_api_cli.server import model_files
from memory_api_cli.server.gateway import Gateway
from memory_api_cli.state import SETTING_NAMES
from tests.support.chain import FaultyChain
from tests.support.databases import COPYING, attach_a_relayer, make_logins_cheap, pack_catalogs
from tests.support.listeners import pushing_server
from tests.support.service import SERVICE_CREDENTIAL, TOKEN_SECRET, LogLines, Service
from tests.support.writer import Writer, assert_index_exact

BUDGETS = ("DATA_PLANE", "MEMORY_WRITE", "MEMORY_SEARCH")

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    SAM_CLI_TELEMETRY="0",
    ORT_DISABLE_TELEMETRY="1",
    MEM0_TELEMETRY="false",
    LANGSMITH_TRACING="false",
)
for name in list(os.environ):
    if name in (*SETTING_NAMES, "AWS_PROFILE") or name.startswith(("MEMWAL_", "MEMORY_API_")):
        del os.environ[name]


def refuse_other_hosts(event, args):
    if event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
        if host != "localhost" and not ipaddress.ip_address(host).is_loopback:
            raise RuntimeError(f"a test tried to reach {host}")


sys.addaudithook(refuse_other_hosts)

# By default, Python spends a fifth of a run looking for garbage among the imported libraries.
gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def own_environment():
    """Commands that run in this process adopt a stack's settings."""
    with patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    options = [
        "fsync=off",
        "full_page_writes=off",
        "max_connections=200",
        "max_prepared_transactions=4",
    ]
    with servers.postgres_server(tmp_path_factory.mktemp("pg"), "pw", options=options) as server:
        make_logins_cheap(server.url)
        attach_a_relayer(server.url)
        pack_catalogs(server.url)
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with servers.redis_server(tmp_path_factory.mktemp("redis"), "pw") as server:
        yield server


@pytest.fixture(scope="session")
def superuser(postgres):
    with psycopg.connect(postgres.url, dbname="template1", autocommit=True) as connection:
        yield connection


@pytest.fixture
def new_database(postgres, superuser):
    """Makes databases: migrated and attached by default, or empty with template="template0"."""
    names = []

    def create(template="postgres", options=""):
        names.append(f"test_{uuid.uuid4().hex}")
        superuser.execute(f"CREATE DATABASE {names[-1]} TEMPLATE {template} {COPYING} {options}")
        return f"{postgres.url.rpartition('/')[0]}/{names[-1]}"

    yield create
    for name in names:
        superuser.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def chain_server():
    chain = FaultyChain()
    with http.serving(chain) as url:
        chain.url = url
        yield chain


@pytest.fixture
def logs():
    """The functions' log lines, parsed."""
    lines = LogLines()
    with telemetry.logging_to(lines):
        yield lines


@pytest.fixture
def service(database_url, redis_server, chain_server, logs, tmp_path, monkeypatch):
    """The real handlers, in this process, on an empty database, cache and chain."""
    with connect(database_url) as db, redis.Redis.from_url(redis_server.url) as cache:
        cache.flushall()
        ledger = Ledger(tmp_path / "chain.sqlite")
        service = Service(db, database_url, cache, ledger, chain_server, logs, monkeypatch)
        service.configure(
            DATABASE_URL=database_url,
            REDIS_URL=redis_server.url,
            SUI_NETWORK="localnet",
            SUI_GRAPHQL_URL=chain_server.url,
            OWNER_TOKEN_SECRET=TOKEN_SECRET,
            OWNER_TOKEN_SERVICE_CREDENTIAL=SERVICE_CREDENTIAL,
            READ_API_RATE_LIMIT_PER_MINUTE="1000000",
            # Tests of meaning turn it on, with the `model` fixture.
            EMBEDDING_MODEL="none",
            **LOCAL_IDS,
        )
        chain_server.reset(LocalChain(ledger, deployment()))
        yield service
        service.close()
        process.start_afresh()


@pytest.fixture(scope="session")
def model_folder():
    return model_files.folder_of(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def loaded_model(model_folder):
    return onnx_model.OnnxModel(model_folder)


@pytest.fixture
def model(service, model_folder, loaded_model, monkeypatch):
    """Makes the service use the default model, as it does outside tests, but loaded only once."""
    load = onnx_model.OnnxModel

    def copy_or_load(folder):
        return copy(loaded_model) if folder == model_folder else load(folder)

    monkeypatch.setattr(onnx_model, "OnnxModel", copy_or_load)
    service.configure(EMBEDDING_MODEL=model_folder)


@pytest.fixture
def user(service):
    """An owner with an account on the chain and one delegate key."""
    return service.new_user()


@pytest.fixture
def agent(service):
    """A key with every scope, for a new owner. Its index must be exact when the test ends."""
    service.configure(**{f"MEMORY_OS_RATE_LIMIT_{name}": 1_000_000 for name in BUDGETS})
    yield Writer.new(service)
    assert_index_exact(service)


@pytest.fixture
def url(service):
    """The service over HTTP, through the local gateway."""
    with http.serving(Gateway()) as url:
        yield url


@pytest.fixture
def pushing(service):
    """The same, with a notifier, and with webhooks allowed on loopback."""
    with pushing_server(service) as url:
        yield url


@pytest.fixture
def wait(monkeypatch):
    """Moves this process's wall clock on, which is the one that caches and tokens age by."""

    def wait(seconds):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + seconds)

    return wait


@pytest.fixture(scope="session")
def mem0_library(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEM0_DIR", str(tmp_path_factory.mktemp("mem0")))
        import mem0

        yield mem0
