"""The read API's specification, written the plain way, to measure ours against."""

import base64
import gzip
import hashlib
import hmac
import json
import os
import time
import urllib.request
import uuid
from datetime import UTC, datetime, timedelta

import psycopg
import redis
from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.metrics import MetricUnit
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey
from psycopg.rows import dict_row

logger = Logger(service="baseline")
metrics = Metrics(namespace="Baseline", service="baseline")
app = APIGatewayHttpResolver()


def with_login(url, secret_arn):
    if not secret_arn:
        return url
    from aws_lambda_powertools.utilities import parameters

    login = parameters.get_secret(secret_arn, transform="json")
    return url.replace("://", f"://{login.get('username', '')}:{login['password']}@")


db = psycopg.connect(
    with_login(os.environ["DATABASE_URL"], os.environ.get("DATABASE_SECRET_ARN")),
    autocommit=True,
    row_factory=dict_row,
)
cache = redis.Redis.from_url(
    with_login(os.environ["REDIS_URL"], os.environ.get("REDIS_SECRET_ARN"))
)
spend = cache.register_script("""
    local now, weight = tonumber(ARGV[1]), tonumber(ARGV[2])
    redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - 60000)
    if redis.call('ZCARD', KEYS[1]) + weight > tonumber(ARGV[3]) then return 0 end
    for i = 1, weight do redis.call('ZADD', KEYS[1], now, ARGV[4] .. i) end
    redis.call('EXPIRE', KEYS[1], 120)
    return 1
""")
accounts = {}

LIMIT = int(os.environ.get("READ_API_RATE_LIMIT_PER_MINUTE", "200"))
ACCOUNT_TYPE = f"{os.environ['MEMWAL_PACKAGE_ID']}::account::MemWalAccount"
ACCOUNT_QUERY = """query Account($id: SuiAddress!) {
    object(address: $id) { asMoveObject { contents { type { repr } json } } } }"""
EPOCH = "1970-01-01T00:00:00+00:00"


class Refused(Exception):
    def __init__(self, status, message=None):
        self.status, self.message = status, message


@app.exception_handler(Refused)
def refuse(error):
    if error.status == 401:
        time.sleep(0.1)
    body = json.dumps({"error": error.message}) if error.message else ""
    return Response(error.status, "application/json", body)


def read_account(account_id):
    read_at, account = accounts.get(account_id, (0, None))
    if time.time() - read_at > 30:
        body = json.dumps({"query": ACCOUNT_QUERY, "variables": {"id": account_id}}).encode()
        request = urllib.request.Request(
            os.environ["SUI_GRAPHQL_URL"], body, {"content-type": "application/json"}
        )
        with urllib.request.urlopen(request, timeout=3) as reply:
            found = json.load(reply)["data"]["object"]
        contents = found and found["asMoveObject"]["contents"]
        account = (
            contents["json"] if contents and contents["type"]["repr"] == ACCOUNT_TYPE else None
        )
        accounts[account_id] = (time.time(), account)
    if not account or not account["active"]:
        raise Refused(401)
    return account


def by_signature(event):
    headers = event.headers
    if "x-nonce" not in headers:
        raise Refused(426)
    key, account_id = headers.get("x-public-key", "").lower(), headers.get("x-account-id", "")
    target = event.raw_path + (f"?{event.raw_query_string}" if event.raw_query_string else "")
    digest = hashlib.sha256((event.body or "").encode()).hexdigest()
    try:
        timestamp, nonce = headers["x-timestamp"], headers["x-nonce"]
        uuid.UUID(nonce)
        if abs(time.time() - int(timestamp)) > 300:
            raise Refused(401)
        message = f"{timestamp}.{event.http_method}.{target}.{digest}.{nonce}.{account_id}"
        VerifyKey(bytes.fromhex(key)).verify(
            message.encode(), bytes.fromhex(headers["x-signature"])
        )
    except (KeyError, ValueError, BadSignatureError):
        raise Refused(401) from None
    if not cache.set(f"nonce:{nonce}", 1, nx=True, ex=600):
        raise Refused(401)

    cached = db.execute(
        "SELECT account_id FROM delegate_key_cache WHERE public_key = %s AND expires_at > now()",
        (key,),
    ).fetchone()
    account = read_account(account_id or (cached and cached["account_id"]))
    if key not in [base64.b64decode(k["public_key"]).hex() for k in account["delegate_keys"]]:
        db.execute("DELETE FROM delegate_key_cache WHERE public_key = %s", (key,))
        raise Refused(401)
    if not cached:
        db.execute(
            "INSERT INTO delegate_key_cache (public_key, account_id, owner) VALUES (%s, %s, %s)"
            " ON CONFLICT (public_key) DO UPDATE SET expires_at = DEFAULT",
            (key, account["id"], account["owner"]),
        )
    return account, key


def by_token(token):
    payload, _, signature = token.partition(".")
    digest = hmac.digest(os.environ["OWNER_TOKEN_SECRET"].encode(), payload.encode(), "sha256")
    if not hmac.compare_digest(base64.urlsafe_b64encode(digest).rstrip(b"="), signature.encode()):
        raise Refused(401)
    claims = decode(payload)
    if claims["expires_at"] <= time.time() or claims["audience"] != "memwal":
        raise Refused(401)
    if "memories.read" not in claims["permissions"]:
        raise Refused(403, "missing scope")
    owner = claims["owner_address"]
    row = db.execute("SELECT account_id FROM accounts WHERE owner = %s", (owner,)).fetchone()
    if not row:
        raise Refused(401)
    return read_account(row["account_id"]), f"ownertoken:{owner}"


def admit(owner, weight=1):
    event = app.current_event
    authorization = event.headers.get("authorization")
    account, key = by_token(authorization[7:]) if authorization else by_signature(event)
    args = [int(time.time() * 1000), weight, LIMIT, uuid.uuid4().hex]
    if not spend(keys=[f"rate:read:dk:{key}"], args=args):
        raise Refused(429, "Rate limit exceeded")
    if owner.lower() != account["owner"]:
        raise Refused(403, "owner mismatch")
    return account


def encode(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).rstrip(b"=").decode()


def decode(text):
    return json.loads(base64.urlsafe_b64decode(text + "=="))


def paging():
    params = app.current_event.query_string_parameters
    try:
        limit = min(int(params.get("limit", 100)), 500)
        cursor = decode(params["updated_after"]) if "updated_after" in params else {}
    except ValueError:
        raise Refused(400, "invalid query parameters") from None
    if limit < 1:
        raise Refused(400, "limit must be positive")
    return limit, cursor, cursor.get("snapshot_at") or datetime.now(UTC).isoformat()


def reply(value):
    body = json.dumps({**value, "snapshot_version": 2}, separators=(",", ":"))
    if len(body) > 4096 and "gzip" in app.current_event.headers.get("accept-encoding", ""):
        # Powertools' own compression uses the slowest level.
        zipped = gzip.compress(body.encode(), compresslevel=1)
        return Response(200, "application/json", zipped, {"content-encoding": "gzip"})
    return Response(200, "application/json", body)


def iso(moment):
    return moment and moment.isoformat().replace("+00:00", "Z")


@app.get("/v1/owners/<owner>/memories")
def memories(owner):
    admit(owner)
    limit, cursor, snapshot = paging()
    now = datetime.now(UTC)
    if cursor and datetime.fromisoformat(cursor["minted_at"]) < now - timedelta(days=30):
        return reply(
            {
                "memories": [],
                "deleted": [],
                "must_resync": True,
                "next_cursor": None,
                "has_more": False,
            }
        )
    rows = db.execute(
        """SELECT id, namespace, blob_id, created_at, updated_at, blob_size_bytes, agent_id,
                  package_id, end_epoch, expires_at, importance
           FROM vector_entries WHERE owner = %s AND (updated_at, id) > (%s, %s) AND updated_at <= %s
           ORDER BY updated_at, id LIMIT %s""",
        (owner, cursor.get("updated_at", EPOCH), cursor.get("id", ""), snapshot, limit + 1),
    ).fetchall()
    gone = db.execute(
        """SELECT memory_id, namespace, deleted_at FROM memory_tombstones
           WHERE owner = %s AND (deleted_at, memory_id) > (%s, %s) AND deleted_at <= %s
           ORDER BY deleted_at, memory_id LIMIT %s""",
        (owner, cursor.get("deleted_at", EPOCH), cursor.get("deleted_id", ""), snapshot, limit + 1),
    ).fetchall()
    has_more = len(rows) > limit or len(gone) > limit
    rows, gone = rows[:limit], gone[:limit]
    if rows:
        cursor.update(updated_at=iso(rows[-1]["updated_at"]), id=rows[-1]["id"])
    if gone:
        cursor.update(deleted_at=iso(gone[-1]["deleted_at"]), deleted_id=gone[-1]["memory_id"])
    progress = {"snapshot_at": snapshot if has_more else None, "minted_at": iso(now)}
    return reply(
        {
            "memories": [
                {
                    "memory_id": row["id"],
                    "namespace_id": row["namespace"],
                    "blob_id": row["blob_id"],
                    "created_at": iso(row["created_at"]),
                    "updated_at": iso(row["updated_at"]),
                    "size": row["blob_size_bytes"],
                    "agent_id": row["agent_id"],
                    "package_id": row["package_id"],
                    "status": "expired"
                    if row["expires_at"] and row["expires_at"] < now
                    else "active",
                    "end_epoch": row["end_epoch"],
                    "expires_at": iso(row["expires_at"]),
                    "importance": row["importance"],
                }
                for row in rows
            ],
            "deleted": [
                {
                    "memory_id": row["memory_id"],
                    "namespace_id": row["namespace"],
                    "deleted_at": iso(row["deleted_at"]),
                }
                for row in gone
            ],
            "must_resync": False,
            "next_cursor": encode(cursor | progress) if cursor else None,
            "has_more": has_more,
        }
    )


@app.get("/v1/owners/<owner>/namespaces")
def namespaces(owner):
    admit(owner)
    limit, cursor, snapshot = paging()
    rows = db.execute(
        """SELECT namespace, sum(memories)::bigint AS memories, sum(bytes)::bigint AS bytes,
                  max(updated_at) AS updated_at
           FROM (SELECT namespace, count(*) AS memories, sum(blob_size_bytes) AS bytes,
                        max(updated_at) AS updated_at
                 FROM vector_entries WHERE owner = %s GROUP BY namespace
                 UNION ALL
                 SELECT namespace, 0, 0, max(deleted_at)
                 FROM memory_tombstones WHERE owner = %s GROUP BY namespace) parts
           GROUP BY namespace
           HAVING (max(updated_at), namespace) > (%s, %s) AND max(updated_at) <= %s
           ORDER BY 4, 1 LIMIT %s""",
        (
            owner,
            owner,
            cursor.get("updated_at", EPOCH),
            cursor.get("namespace", ""),
            snapshot,
            limit + 1,
        ),
    ).fetchall()
    has_more, rows = len(rows) > limit, rows[:limit]
    if rows:
        cursor.update(updated_at=iso(rows[-1]["updated_at"]), namespace=rows[-1]["namespace"])
    progress = {"snapshot_at": snapshot if has_more else None}
    return reply(
        {
            "namespaces": [
                {
                    "id": row["namespace"],
                    "name": row["namespace"],
                    "memory_count": row["memories"],
                    "storage_used": row["bytes"],
                    "updated_at": iso(row["updated_at"]),
                }
                for row in rows
            ],
            "next_cursor": encode(cursor | progress) if cursor else None,
            "has_more": has_more,
        }
    )


@app.get("/v1/owners/<owner>/agents")
def agents(owner):
    keys = admit(owner, weight=2)["delegate_keys"]
    return reply({"agents": [{"label": k["label"], "sui_address": k["sui_address"]} for k in keys]})


@metrics.log_metrics
def handler(event, context):
    started = time.perf_counter()
    response = app.resolve(event, context)
    metrics.add_metric("Latency", MetricUnit.Milliseconds, (time.perf_counter() - started) * 1000)
    fields = {"route": event["routeKey"], "status": response["statusCode"]}
    logger.info("request", extra=fields | {"request_id": context.aws_request_id})
    return response
