"""What the writers and followers of one history share: owners, a calendar and the truth."""

import itertools
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from memory_api.auth import scopes
from memory_api.maintenance.run import HOUSEKEEPING
from memory_api_cli.local.ledger import FIRST_EPOCH, Blob
from tests.promises.followers import MemoryFollower, NamespaceFollower
from tests.promises.verdict import require
from tests.support.service import b64

TRIES = 3

_TRUTH = """
    SELECT id, json_build_object('namespace_id', namespace, 'blob_id', blob_id,
        'size', blob_size_bytes, 'agent_id', agent_id, 'package_id', package_id)
    FROM vector_entries WHERE owner = %(owner)s AND namespace = coalesce(%(namespace)s, namespace)
    UNION ALL
    SELECT id, json_build_object('namespace_id', bucket, 'blob_id', '',
        'size', octet_length(content))
    FROM memory_api.memories
    WHERE owner = %(owner)s AND bucket = coalesce(%(namespace)s, bucket) AND deleted_at IS NULL
"""


class World:
    namespaces = ("default", "Work", "work", 'naïve "名前"\\')

    def __init__(self, service, rng, owners, memories, share_of_walks_checked=1):
        self.service, self.share_of_walks_checked = service, share_of_walks_checked
        service.configure(
            SWEEP_CHAIN_REQUESTS_PER_SECOND=10_000, MEMORY_OS_RATE_LIMIT_ENABLED="false"
        )
        self.users = [service.new_user() for _ in range(owners)]
        self.agents = {
            user.owner: service.new_key(*scopes.ALL, owner=user.owner) for user in self.users
        }
        self.ids = [f"m{number:06}" for number in range(memories)]
        self._relayers_ids = set(self.ids)
        self.blobs = [b64(rng.randbytes(32)) for _ in range(8)]
        for user in self.users:
            leases = [Blob(blob, FIRST_EPOCH + rng.randint(0, 9)) for blob in self.blobs[:5]]
            service.ledger.add_blobs(user.owner, leases)
        self.fresh_numbers = itertools.count(1)
        # The feed's clock is between these two. They differ only while it is being moved.
        self.earliest_day = self.latest_day = 0
        self.resyncs = 0
        # The followers who have read since the last backup, and those who did so before a restore.
        self.read_since_backup = set()
        self.may_have_lost = set()
        self.counts = Counter()
        self._changes_begun, self._changes_ended = Counter(), Counter()
        self._counting = threading.Lock()

    def followers(self, count, rng):
        kinds = itertools.cycle(
            [
                lambda user: MemoryFollower(self, user, rng()),
                lambda user: MemoryFollower(self, user, rng(), rng().choice(self.namespaces)),
                lambda user: MemoryFollower(self, user, rng()),
                lambda user: NamespaceFollower(self, user, rng()),
            ]
        )
        return [next(kinds)(self.users[n // 4 % len(self.users)]) for n in range(count)]

    def read(self, user, credential, target):
        ways = {
            "signature": lambda: user.get(target),
            "owner token": lambda: self.service.get(target, user.bearer()),
            "API key": lambda: self.agents[user.owner].get(target),
        }
        return self.retried(ways[credential])

    def retried(self, send):
        """On an overloaded machine a request can time out, and a client then sends it again."""
        for retries in range(TRIES):
            response = send()
            if response.status_code < 500 and "retry-after" not in response.headers:
                self.counts["requests retried"] += retries
                break
        return response

    def memories(self, owner, namespace=None):
        return dict(self.service.db.execute(_TRUTH, {"owner": owner, "namespace": namespace}))

    @contextmanager
    def changing(self, *subjects):
        """Wraps whatever may change memories. A subject is an id, "agents" or "all"."""
        with self._counting:
            self._changes_begun.update(subjects)
        try:
            yield
        finally:
            with self._counting:
                self._changes_ended.update(subjects)

    def watch_changes(self):
        """Gives a function that says whether a memory may have changed since this call."""
        with self._counting:
            ended = self._changes_ended.copy()

        def may_have_changed(memory_id):
            subject = memory_id if memory_id in self._relayers_ids else "agents"
            return any(self._changes_begun[each] != ended[each] for each in (subject, "all"))

        return may_have_changed

    def may_change_back(self, memory_id):
        """An agent's new version can look like the last one, too."""
        return memory_id.endswith("0") or memory_id not in self._relayers_ids

    def in_days(self, days):
        return datetime.now(UTC) + timedelta(days=self.earliest_day + days)

    def pass_days(self, days):
        self.latest_day += days
        # Otherwise publishing could straddle the jump, and so seem to have taken days.
        with self.owners_locked():
            self.service.pass_time(days=days)
        self.earliest_day += days
        self.counts["days"] += days

    @contextmanager
    def owners_locked(self):
        """Nothing can be published meanwhile."""
        with self.service.db.transaction():
            self.service.db.execute("LOCK memory_api.owners IN EXCLUSIVE MODE")
            yield

    def sweep(self):
        with self.changing("all"):
            done = self.service.operate("sweep")
        for name in (*HOUSEKEEPING, "RowsResolved", "SweepFailures"):
            self.counts[name] += int(done[name])

    def resync(self):
        self.service.operate("resync")
        self.resyncs += 1

    @contextmanager
    def going_back(self, *, loses):
        with self.changing("all"):
            yield
        if loses:
            self.may_have_lost |= self.read_since_backup
        self.service.reconnect()
        # The moved clock is kept in the database too.
        self.service.pass_time()

    def check_at_rest(self, followers):
        # The sweep announces lapses. It comes second, so that reads alone must empty the outbox.
        for user in self.users:
            user.walk("namespaces")
        left = self.service.value("SELECT count(*) FROM memory_api.outbox")
        require(left == 0, "Fresh", f"reads left {left} changes unpublished")
        self.sweep()
        for follower in followers:
            follower.check_at_rest()
        self.check_feed_against_sources()

    def check_feed_against_sources(self):
        found = self.service.operate("verify")
        require(not found["memories"], "Complete", f"verify found {found['examples']}")
        wrong_totals = found["namespaces"] + found["agents"]
        require(not wrong_totals, "Exact totals", f"verify found {found['examples']}")
