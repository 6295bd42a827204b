"""What tests use to act as a client, a relayer or an operator."""

import base64
import hashlib
import hmac
import json
import time
import uuid
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import urlencode

import httpx
import psycopg
from nacl.signing import SigningKey

from memory_api import process
from memory_api.admin import run_to_end
from memory_api.db.connection import Cursor, database
from memory_api.feed import outbox
from memory_api_cli.server import application
from memory_api_cli.server.events import http_event, reply_body
from memory_api_cli.server.gateway import invoke
from memory_api_common.addresses import random_address

TOKEN_SECRET = "a token secret of more than 32 bytes"
SERVICE_CREDENTIAL = "the console's service credential"


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def open_cursor(cursor):
    return json.loads(base64.urlsafe_b64decode(cursor + "=="))


def make_cursor(fields):
    return b64(json.dumps(fields).encode())


class LogLines(list):
    def write(self, text):
        self.extend(json.loads(line) for line in text.splitlines() if line)

    def flush(self):
        pass


class Service:
    def __init__(self, db, database_url, redis, ledger, chain, logs, monkeypatch):
        self.db, self.database_url, self.redis = db, database_url, redis
        self.ledger, self.chain, self.logs = ledger, chain, logs
        self._monkeypatch = monkeypatch
        self._writers = []
        self._clock_offset = timedelta()

    def configure(self, **settings):
        """Change settings (an empty value unsets one), and start as a new process would."""
        for name, value in settings.items():
            self._monkeypatch.setenv(name, str(value))
        process.start_afresh()

    def request(self, method, target, headers=None, body=b"", source_ip="127.0.0.1"):
        event = http_event(method, target, (headers or {}).items(), body, source_ip)
        return self.send(event)

    def send(self, event):
        reply = invoke(event)
        return httpx.Response(
            reply["statusCode"], headers=reply["headers"], content=reply_body(reply)
        )

    def get(self, target, headers=None, **options):
        return self.request("GET", target, headers, **options)

    def operate(self, operation, **arguments):
        return run_to_end(database(), operation, arguments)

    def publish(self):
        """Empty the outbox, as another reader or maintenance would."""
        assert not outbox.publish_all(database(), time.monotonic() + 120).failures

    def index_waiting(self):
        """One round of the background indexer, and its metrics."""
        return application.handler_of("indexer")({}, application.LambdaContext("indexer", 120))

    def new_user(self):
        owner, key = random_address(), SigningKey.generate()
        account_id = self.ledger.add_account(owner)
        self.ledger.add_key(account_id, bytes(key.verify_key), "cli")
        return User(self, owner, account_id, key)

    def new_key(self, *scopes, owner=None, **options):
        """An API key, for a new owner unless one is given."""
        made = self.operate("create_key", scopes=list(scopes), owner=owner, **options)
        return Agent(self, made["key"], made["id"], made["owner"])

    def writer(self, **options):
        """Another connection, in a transaction until it is told to commit."""
        self._writers.append(psycopg.connect(self.database_url, cursor_factory=Cursor, **options))
        return self._writers[-1]

    def value(self, query, *params):
        return self.db.execute(query, params or None).fetchone()[0]

    def now(self):
        return self.value("SELECT memory_api.clock()")

    def pass_time(self, **duration):
        """Move the database's clock on, which is the one that the feed ages by."""
        self._clock_offset += timedelta(**duration)
        self.db.execute(
            "CREATE OR REPLACE FUNCTION memory_api.clock() RETURNS timestamptz LANGUAGE sql AS "
            f"$$SELECT clock_timestamp() + '{self._clock_offset.total_seconds()} s'::interval$$"
        )

    @property
    def refusal(self):
        """Why the last request was refused, as the log gives it."""
        return self.logs[-1].get("reason")

    def close(self):
        while self._writers:
            self._writers.pop().close()

    def move_to(self, database_url):
        """As when the database's address comes to lead to another server."""
        self.database_url = database_url
        self.configure(DATABASE_URL=database_url)
        self.reconnect()

    def reconnect(self):
        """After PostgreSQL has restarted."""
        self.close()
        self.db = self.writer(autocommit=True)


@dataclass
class User:
    """Signs from the specification alone, with none of the product's code."""

    service: Service
    owner: str
    account_id: str
    key: SigningKey

    @property
    def public_key(self):
        return bytes(self.key.verify_key)

    def path(self, route="memories", **params):
        query = urlencode({name: value for name, value in params.items() if value is not None})
        return f"/v1/owners/{self.owner}/{route}" + (f"?{query}" if query else "")

    def sign(self, target, method="GET", body=b"", timestamp=None, nonce=None, account_id=None):
        timestamp = str(int(time.time()) if timestamp is None else timestamp)
        nonce = str(uuid.uuid4()) if nonce is None else nonce
        account_id = self.account_id if account_id is None else account_id
        parts = [timestamp, method, target, hashlib.sha256(body).hexdigest(), nonce, account_id]
        headers = {
            "x-public-key": self.public_key.hex(),
            "x-signature": self.key.sign(".".join(parts).encode()).signature.hex(),
            "x-timestamp": timestamp,
            "x-nonce": nonce,
        }
        return headers | ({"x-account-id": account_id} if account_id else {})

    def token(self, secret=TOKEN_SECRET, **changes):
        claims = {
            "subject": "console",
            "owner_address": self.owner,
            "audience": "memwal",
            "issued_at": int(time.time()),
            "expires_at": int(time.time()) + 900,
            "nonce": str(uuid.uuid4()),
            "permissions": ["memories.read"],
        }
        payload = b64(json.dumps(claims | changes).encode())
        return f"{payload}.{b64(hmac.digest(secret.encode(), payload.encode(), 'sha256'))}"

    def bearer(self, **changes):
        return {"authorization": f"Bearer {self.token(**changes)}"}

    def get(self, target=None, **signing):
        target = target or self.path()
        return self.service.get(target, self.sign(target, **signing))

    def post(self, target, value):
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        headers = self.sign(target, "POST", body) | {"content-type": "application/json"}
        return self.service.request("POST", target, headers, body)

    def page(self, route="memories", after=None, **params):
        response = self.get(self.path(route, updated_after=after, **params))
        assert response.status_code == 200, (response.text, self.service.logs[-1])
        return response.json()

    def walk(self, route="memories", after=None, **params):
        pages = [self.page(route, after, **params)]
        while pages[-1]["has_more"]:
            pages.append(self.page(route, pages[-1]["next_cursor"], **params))
        return Walk(pages)

    def store(self, memory_id=None, db=None, **columns):
        """Upsert a row into the relayer's table, and return its id."""
        row = {"id": str(uuid.uuid4()) if memory_id is None else memory_id, "owner": self.owner}
        row |= {"blob_id": "blob"} | columns
        (db or self.service.db).execute(
            f"INSERT INTO vector_entries ({', '.join(row)}) VALUES ({', '.join(['%s'] * len(row))})"
            f" ON CONFLICT (id) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in row)}",
            list(row.values()),
        )
        return row["id"]

    def store_many(self, count, namespace="default", db=None):
        (db or self.service.db).execute(
            "INSERT INTO vector_entries (id, owner, blob_id, namespace, blob_size_bytes)"
            " SELECT gen_random_uuid(), %s, 'blob', %s, n FROM generate_series(1, %s) n",
            (self.owner, namespace, count),
        )

    def delete(self, memory_id, db=None):
        (db or self.service.db).execute("DELETE FROM vector_entries WHERE id = %s", (memory_id,))

    def rows(self, namespace=None):
        """What the relayer's table holds for this owner: id to (namespace, blob, size)."""
        rows = self.service.db.execute(
            "SELECT id, namespace, blob_id, blob_size_bytes FROM vector_entries"
            " WHERE owner = %s AND namespace = coalesce(%s, namespace)",
            (self.owner, namespace),
        )
        return {memory_id: tuple(rest) for memory_id, *rest in rows}


@dataclass
class Agent:
    """Calls the REST routes with an API key."""

    service: Service
    key: str
    key_id: str
    owner: str

    def request(self, method, path, value=None, headers=None, **params):
        target = f"{path}?{urlencode(params)}" if params else path
        headers = {"x-api-key": self.key, "content-type": "application/json"} | (headers or {})
        body = (
            b""
            if value is None
            else value
            if isinstance(value, bytes)
            else json.dumps(value).encode()
        )
        return self.service.request(method, target, headers, body)

    def get(self, path, **params):
        return self.request("GET", path, **params)

    def post(self, path, value=None, **params):
        return self.request("POST", path, value, **params)


@dataclass
class Walk:
    pages: list

    def all(self, key):
        return [item for page in self.pages for item in page[key]]

    @property
    def ids(self):
        """A list, so that a repeat shows."""
        return [memory["memory_id"] for memory in self.all("memories")]

    @property
    def deleted_ids(self):
        return [tombstone["memory_id"] for tombstone in self.all("deleted")]

    @property
    def cursor(self):
        return self.pages[-1]["next_cursor"]


@dataclass
class Replica:
    """A client that keeps a copy by following cursors, and fails on a repeat or a resync."""

    user: User
    limit: int = 100
    namespace: str | None = None
    cursor: str | None = None
    memories: dict = field(default_factory=dict)

    def poll(self):
        walk = self.user.walk(after=self.cursor, limit=self.limit, namespace=self.namespace)
        assert not any(page["must_resync"] for page in walk.pages)
        seen = walk.ids + walk.deleted_ids
        assert len(seen) == len(set(seen))
        self.memories |= {memory["memory_id"]: memory for memory in walk.all("memories")}
        for memory_id in walk.deleted_ids:
            self.memories.pop(memory_id, None)
        self.cursor = walk.cursor
        return walk

    def rows(self):
        return {
            memory_id: (memory["namespace_id"], memory["blob_id"], memory["size"])
            for memory_id, memory in self.memories.items()
        }

    def assert_current(self):
        self.poll()
        assert self.rows() == self.user.rows(self.namespace)
