"""Writers, clients and an operator, all at once, each on a thread and a connection of its own."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from tests.promises.verdict import require
from tests.promises.world import World
from tests.promises.writers import AgentWriter, Writer

WRITERS = 8
FOLLOWERS = 8
# Longer than a writer waits for an owner's lock.
LOCK_SECONDS = 0.7


class Soak:
    def __init__(self, service, seed, writes, rounds):
        """The operator acts in `rounds`, spread evenly over the writes."""
        self._rng, self._goal, self._rounds = Random(seed), writes, rounds
        self.world = World(service, self._rng, owners=2, memories=max(writes // 50, 50))
        self._writers = [Writer(self.world, self._own_rng()) for _ in range(WRITERS)]
        self._truncater = Writer(self.world, self._own_rng())
        self._agent = AgentWriter(self.world, self._own_rng())
        self._followers = self.world.followers(FOLLOWERS, self._own_rng)
        self._over = threading.Event()

    def run(self):
        started = time.monotonic()
        jobs = [(self._write, writer) for writer in self._writers]
        jobs += [(self._follow, follower) for follower in self._followers]
        jobs += [(self._write_as_agent,), (self._operate,)]
        with ThreadPoolExecutor(len(jobs)) as threads:
            running = [threads.submit(*job, self._own_rng()) for job in jobs]
            for job in running:
                job.add_done_callback(lambda _: self._over.set())
        for job in running:
            job.result()

        self.world.check_at_rest(self._followers)
        deadlocks = self._deadlocks()
        require(deadlocks == 0, "Good guest", f"PostgreSQL broke {deadlocks} deadlocks")
        everyone = (self.world, self._agent, self._truncater, *self._writers, *self._followers)
        counts = sum((actor.counts for actor in everyone), Counter())
        return counts + Counter(seconds=round(time.monotonic() - started))

    def _own_rng(self):
        return Random(self._rng.random())

    def _writes(self):
        return sum(writer.counts["writes"] for writer in self._writers)

    def _write(self, writer, rng):
        while not self._over.is_set() and self._writes() < self._goal:
            # Half of the writes fight over a few rows.
            ids = rng.choice((self.world.ids, self.world.ids[:50]))
            for _ in writer.transaction(rng.sample(ids, rng.choice((1, 2, 3, 6, 12)))):
                if rng.random() < 0.05:
                    time.sleep(rng.random() / 50)

    def _write_as_agent(self, rng):
        while not self._over.wait(rng.random() / 20):
            self._agent.write()

    def _follow(self, follower, rng):
        wakes_on = 0
        while not self._over.wait(rng.random() / 20):
            today = self.world.earliest_day
            if today >= wakes_on:
                follower.step()
                if rng.random() < 100 / self._goal:
                    wakes_on = today + rng.choice((5, 15, 25, 40))

    def _operate(self, rng):
        done = 0
        while not self._over.wait(0.01):
            if self._writes() * self._rounds < done * self._goal:
                continue
            done += 1
            self.world.service.logs.clear()
            self.world.pass_days(rng.randint(1, 4))
            self.world.sweep()
            if done % 10 == 3:
                with self.world.owners_locked():
                    time.sleep(LOCK_SECONDS)
                    self.world.counts["backlogs"] += 1
            if done % 20 == 5:
                list(self._truncater.truncation())
            if done % 10 == 7:
                self.world.check_feed_against_sources()

    def _deadlocks(self):
        # A backend reports its statistics when it ends.
        service = self.world.service
        service.close()
        service.configure()
        others = (
            "FROM pg_stat_activity WHERE datname = current_database() AND backend_type ~ 'client'"
        )
        while service.value(f"SELECT count(*) {others}") > 1:
            time.sleep(0.05)
        return service.value(
            "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
        )
