"""The local stack's demo account, and a few months of its agents' memories."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from nacl.signing import SigningKey

from memory_api.db.connection import Connection
from memory_api_cli.local.ledger import EPOCH_MS, Blob, Ledger
from memory_api_common import base64url

MEMORIES = 3000
DAYS = 120
NAMESPACES = {
    "default": 30,
    "work": 28,
    "research/papers": 17,
    "support-tickets": 14,
    "personal": 8,
    "receitas de família": 3,
}
OTHER_AGENTS = ("coding-assistant", "support-bot")

_COPY = """
    COPY vector_entries (id, owner, blob_id, created_at, updated_at, namespace, blob_size_bytes,
                         importance, agent_id, package_id, end_epoch, expires_at) FROM STDIN
"""
_FORGET = """
    WITH gone AS (DELETE FROM vector_entries WHERE id = ANY (%s) RETURNING *)
    INSERT INTO memory_tombstones
    SELECT id, owner, namespace, blob_id,
           greatest(updated_at, now() - random() * interval '20 days')
    FROM gone
"""


def open_account(ledger: Ledger, owner: str, account_id: str, delegate_key: str) -> None:
    if ledger.account(account_id) is None:
        ledger.add_account(owner, account_id)
        ledger.add_key(account_id, bytes(SigningKey(bytes.fromhex(delegate_key)).verify_key), "cli")
        for label in OTHER_AGENTS:
            ledger.add_key(account_id, bytes(SigningKey.generate().verify_key), label)


def add_memories(connection: Connection, ledger: Ledger, owner: str, package_id: str) -> None:
    """Write rows as a relayer would have, and give each its blob on the chain."""
    chance = random.Random(owner)
    account = ledger.account(owner)
    agents = [key["public_key"].hex() for key in ledger.keys(account["id"])] if account else []
    epoch, epoch_start_ms = ledger.clock()
    epoch_start = datetime.fromtimestamp(epoch_start_ms / 1000, UTC)
    epoch_length = timedelta(milliseconds=EPOCH_MS)

    ids, blobs = [], []
    with connection.cursor().copy(_COPY) as rows:
        for _ in range(MEMORIES):
            age = timedelta(days=DAYS * chance.random() ** 2)
            created_at = datetime.now(UTC) - age
            end_epoch = epoch - age // epoch_length + chance.choice((5, 5, 13, 26))
            ids.append(str(uuid.UUID(int=chance.getrandbits(128), version=4)))
            blobs.append(Blob(base64url.encode(chance.randbytes(32)), end_epoch))
            rows.write_row(
                (
                    ids[-1],
                    owner,
                    blobs[-1].blob_id,
                    created_at,
                    created_at,
                    chance.choices(list(NAMESPACES), list(NAMESPACES.values()))[0],
                    int(chance.lognormvariate(6.8, 0.8)),
                    chance.choice((0.2, 0.5, 0.5, 0.9)),
                    chance.choice(agents) if agents else None,
                    package_id,
                    end_epoch,
                    epoch_start + (end_epoch - epoch) * epoch_length,
                )
            )
    connection.execute(_FORGET, (chance.sample(ids, MEMORIES // 40),))
    ledger.add_blobs(owner, blobs)
