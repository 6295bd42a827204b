"""Clients that keep a replica one page at a time, and check every page against the promises."""

from collections import Counter

from tests.promises.verdict import require

RETENTION_DAYS = 30
PAGE_SIZES = (1, 1, 2, 3, 5, 8, 20, 100, 500)


class Follower:
    route = None

    def __init__(self, world, user, rng, namespace=None):
        self.world, self.user, self.namespace, self._rng = world, user, namespace, rng
        self.credential = rng.choice(["signature", "owner token", "API key"])
        self.counts = Counter()
        self._start_over(None)

    def __str__(self):
        return f"a follower of {self.route} (namespace {self.namespace}, {self.credential})"

    def step(self, limit=None):
        """Read one page, and say whether there is more to read."""
        day, resyncs = self.world.earliest_day, self.world.resyncs
        if self._walk_day is None:
            self._begin_walk()
        target = self.user.path(
            self.route,
            updated_after=self._cursor,
            limit=limit or self._rng.choice(PAGE_SIZES),
            namespace=self.namespace,
        )
        self.world.read_since_backup.add(self)
        response = self.world.read(self.user, self.credential, target)
        self.counts["pages"] += 1
        page = response.json()
        if page.get("must_resync") or "start again" in page.get("error", ""):
            self._check_resync_was_needed()
            self._start_over(page.get("next_cursor"), resyncs)
            self.world.may_have_lost.discard(self)
            return True
        assert response.status_code == 200, response.text

        self._walk_day = day if self._walk_day is None else self._walk_day
        self._resyncs = resyncs
        # A page that was served shows that it lost nothing.
        self.world.may_have_lost.discard(self)
        for name in self._apply(page):
            require(name not in self._seen, "Once", f"{self} got {name} twice in one walk")
            self._seen.add(name)
            self.counts["rows"] += 1
        self._cursor = page["next_cursor"]
        if self._synced_day is None or not page["has_more"]:
            self._synced_day = self._walk_day
        if not page["has_more"]:
            self._walk_day, self._seen = None, set()
            self._end_walk()
        return page["has_more"]

    def finish_walk(self, limit=None):
        while self.step(limit):
            pass

    def check_at_rest(self):
        """With no one writing, a whole walk makes the replica right, and the next is empty."""
        if self._walk_day is not None:
            self.finish_walk()
        self.finish_walk()
        self._check_replica()
        delivered = self.counts["rows"]
        self.finish_walk()
        require(self.counts["rows"] == delivered, "Once", f"{self} was sent rows, with no change")

    def _can_miss_a_purge(self):
        return True

    def _begin_walk(self):
        pass

    def _end_walk(self):
        pass

    def _start_over(self, cursor, resyncs=None):
        self.replica, self._cursor, self._seen = {}, cursor, set()
        self._walk_day = self._synced_day = None
        self._resyncs = self.world.resyncs if resyncs is None else resyncs

    def _check_resync_was_needed(self):
        self.counts["resyncs"] += 1
        age = 0 if self._synced_day is None else self.world.latest_day - self._synced_day
        require(
            self.world.resyncs != self._resyncs
            or self in self.world.may_have_lost
            or (self._can_miss_a_purge() and age >= RETENTION_DAYS),
            "No needless resync",
            f"{self} was told to, {age} days after its last walk began",
        )


class MemoryFollower(Follower):
    route = "memories"

    def _begin_walk(self):
        self._owed = None
        if self._rng.random() < self.world.share_of_walks_checked:
            self._may_have_changed = self.world.watch_changes()
            self._owed = self.world.memories(self.user.owner, self.namespace)

    def _end_walk(self):
        """A memory that changes again during the walk may fall to the next one."""
        if self._owed is not None:
            late = [each for each in self._wrong(self._owed) if not self._may_have_changed(each[0])]
            require(not late, "Fresh", f"{self} ended a walk without {late[:1]}")
            self.counts["walks checked for Fresh"] += 1

    def _wrong(self, truth):
        return [
            (memory_id, self.replica.get(memory_id), truth.get(memory_id))
            for memory_id in truth.keys() | self.replica.keys()
            if memory_id not in truth
            or not truth[memory_id].items() <= self.replica.get(memory_id, {}).items()
        ]

    def _apply(self, page):
        for memory in page["memories"]:
            memory_id = memory["memory_id"]
            self._check_is_news(self.replica.get(memory_id), memory)
            self.replica[memory_id] = memory
            yield memory_id
        for tombstone in page["deleted"]:
            self.replica.pop(tombstone["memory_id"], None)
            yield tombstone["memory_id"]

    def _check_is_news(self, held, sent):
        if held is None:
            return
        what = f"{self} got {sent['memory_id']} again, unchanged"
        require(held["updated_at"] != sent["updated_at"], "Once", what)
        # A page shows a lapse at once, and the sweep announces it later to everyone.
        if sent["status"] == "active" and not self.world.may_change_back(sent["memory_id"]):
            require(held | {"updated_at": sent["updated_at"]} != sent, "Once", what)

    def _check_replica(self):
        wrong = self._wrong(self.world.memories(self.user.owner, self.namespace))
        require(not wrong, "Complete", f"{self} has {len(wrong)} wrong, such as {wrong[:1]}")
        # What the sweep decides is in no source table, so a newcomer's view is the reference.
        fresh = self.user.walk(limit=500, namespace=self.namespace).all("memories")
        stale = [memory for memory in fresh if self.replica.get(memory["memory_id"]) != memory]
        require(not stale, "Complete", f"{self} differs from a new client on {stale[:1]}")


class NamespaceFollower(Follower):
    route = "namespaces"

    def _can_miss_a_purge(self):
        """Only agents' namespaces are purged."""
        return self.world.counts["NamespacesPurged"] > 0

    def _apply(self, page):
        for row in page["namespaces"]:
            self.replica[row["name"]] = (row["memory_count"], row["storage_used"])
            yield row["name"]

    def _check_replica(self):
        recount = {}
        for memory in self.world.memories(self.user.owner).values():
            count, size = recount.get(memory["namespace_id"], (0, 0))
            recount[memory["namespace_id"]] = (count + 1, size + memory["size"])
        held = {name: totals for name, totals in self.replica.items() if totals != (0, 0)}
        require(held == recount, "Exact totals", f"{self} holds {held}, a recount gives {recount}")
