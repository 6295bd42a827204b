"""Writers, clients and an operator, all at once, each on a thread and a connection of its own."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from random import Random

import psycopg

from tests.promises.verdict import Broken, require
from tests.promises.world import World
from tests.promises.writers import AgentWriter, Writer
from tests.support.listeners import SocketListener, pushing_server

WRITERS = 8
FOLLOWERS = 8
MEMORIES = 2000
ROUNDS_BETWEEN_CRASHES = 5
# Longer than a reader waits for an owner's lock at a time.
LOCK_SECONDS = 0.7


class Soak:
    """Replicas are compared after every round, since a later write could hide a lost one."""

    def __init__(self, service, postgres, seed, writes_per_round, rounds_between_restores):
        self._rounds_between_restores = rounds_between_restores
        self._rng, self._writes_per_round = Random(seed), writes_per_round
        self._postgres = postgres
        self._ways_back = itertools.cycle(
            {
                "failovers that lost writes": postgres.standby,
                "restored dumps": postgres.dump,
                "restored disks": postgres.disk_snapshot,
                "failovers that lost nothing": partial(postgres.standby, keeps_up=True),
            }.items()
        )
        self.world = World(service, self._rng, 2, MEMORIES, share_of_walks_checked=0.2)
        self._writers = [Writer(self.world, self._own_rng()) for _ in range(WRITERS)]
        self._truncater = Writer(self.world, self._own_rng())
        self._agent = AgentWriter(self.world, self._own_rng())
        self._followers = self.world.followers(FOLLOWERS, self._own_rng)
        self._asleep_until = dict.fromkeys(self._followers, 0)
        self._round_over = threading.Event()
        self._crashed = threading.Event()

    def run(self, writes):
        started, world = time.monotonic(), self.world
        # The other owner is left unwatched, so that reads alone must empty its outbox.
        with pushing_server(world.service), SocketListener(world.users[0]) as listener:
            self._rounds(writes, listener)
        self._end_other_backends()
        self._check_for_deadlocks()
        everyone = (world, self._agent, self._truncater, *self._writers, *self._followers)
        counts = sum((actor.counts for actor in everyone), Counter())
        return counts + Counter(signals=listener.signals, seconds=round(time.monotonic() - started))

    def _rounds(self, writes, listener):
        number = 0
        while self._writes() < writes:
            number += 1
            today = self.world.earliest_day
            if self._rng.random() < 0.25:
                days = self._rng.choice((5, 15, 25, 40))
                self._asleep_until[self._rng.choice(self._followers)] = today + days
            awake = [each for each, day in self._asleep_until.items() if day <= today]
            if number % self._rounds_between_restores == 0:
                self._lose_a_round(awake)
            self._round(number, awake)
            listener.check_told(partial(self.world.memories, listener.user.owner))
            self.world.check_at_rest(awake if self._writes() < writes else self._followers)
            self.world.service.logs.clear()
            self.world.service.chain.requests.clear()

    def _lose_a_round(self, followers):
        """Some clients read what is then lost. They all sleep through the writes that follow, which
        take the feed past their cursors."""
        name, back_up = next(self._ways_back)
        self.world.read_since_backup.clear()
        go_back = back_up()
        self._round(0, self._rng.sample(followers, (len(followers) + 1) // 2))
        self._check_for_deadlocks()
        with self.world.going_back(loses="nothing" not in name):
            go_back()
        self.world.counts[name] += 1
        self._reconnect_writers()
        self._round(0, [])
        for user in self.world.users:
            user.walk("namespaces")

    def _reconnect_writers(self):
        for writer in (self._truncater, *self._writers):
            writer.connect()

    def _round(self, number, followers):
        self._round_over.clear()
        self._crashed.clear()
        goal = self._writes() + self._writes_per_round
        jobs = [partial(self._write, writer, goal) for writer in self._writers]
        jobs += [partial(self._repeat, follower.step) for follower in followers]
        jobs += [partial(self._repeat, self._agent.write), partial(self._operate, number)]
        with ThreadPoolExecutor(len(jobs)) as threads:
            running = [threads.submit(self._until_a_crash, job, self._own_rng()) for job in jobs]
            wait(running[:WRITERS])
            self._round_over.set()
        for job in running:
            job.result()
        if self._crashed.is_set():
            self.world.service.reconnect()
            self._reconnect_writers()

    def _until_a_crash(self, job, rng):
        """A crash ends the round. It excuses failed requests, but no broken promise."""
        try:
            job(rng)
        except (AssertionError, psycopg.OperationalError) as error:
            if isinstance(error, Broken) or not self._crashed.is_set():
                raise

    def _writes(self):
        return sum(writer.counts["writes"] for writer in self._writers)

    def _own_rng(self):
        return Random(self._rng.random())

    def _write(self, writer, goal, rng):
        while self._writes() < goal:
            # A quarter of the transactions fight over a few rows.
            ids = self.world.ids[:50] if rng.random() < 0.25 else self.world.ids
            for _ in writer.transaction(rng.sample(ids, rng.choice((1, 2, 3, 6, 12)))):
                if rng.random() < 0.05:
                    time.sleep(rng.random() / 50)

    def _repeat(self, action, rng):
        while not self._round_over.wait(rng.random() / 20):
            action()

    def _operate(self, number, rng):
        self._round_over.wait(rng.random())
        if number % ROUNDS_BETWEEN_CRASHES == 2:
            self._crash()
            return
        self.world.pass_days(rng.randint(1, 4))
        self.world.sweep()
        if number % 10 == 1:
            with self.world.owners_locked():
                time.sleep(LOCK_SECONDS)
                self.world.counts["owners locked"] += 1
        if number % 20 == 4:
            list(self._truncater.truncation())
        if number % 10 == 3:
            self.world.check_feed_against_sources()

    def _crash(self):
        # A crash clears the statistics.
        self._check_for_deadlocks()
        self._crashed.set()
        # Commits that had not reached the disk are undone.
        with self.world.changing("all"), self._postgres.killed():
            self.world.counts["crashes"] += 1

    def _check_for_deadlocks(self):
        deadlocks = self.world.service.value(
            "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
        )
        require(deadlocks == 0, "Good guest", f"PostgreSQL broke {deadlocks} deadlocks")

    def _end_other_backends(self):
        """A backend reports its statistics when it ends."""
        service = self.world.service
        service.db.close()
        service.reconnect()
        service.configure()
        others = (
            "FROM pg_stat_activity WHERE datname = current_database() AND backend_type ~ 'client'"
        )
        while service.value(f"SELECT count(*) {others}") > 1:
            time.sleep(0.05)
