"""Writers, clients and an operator, all at once, each on a thread and a connection of its own."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from random import Random

from tests.promises.verdict import require
from tests.promises.world import World
from tests.promises.writers import AgentWriter, Writer

WRITERS = 8
FOLLOWERS = 8
# Longer than a writer waits for an owner's lock.
LOCK_SECONDS = 0.7


class Soak:
    """Replicas are compared after every round, since a later write could hide a lost one."""

    def __init__(self, service, seed, writes_per_round):
        self._rng, self._writes_per_round = Random(seed), writes_per_round
        self.world = World(service, self._rng, owners=2, memories=2 * writes_per_round)
        self._writers = [Writer(self.world, self._own_rng()) for _ in range(WRITERS)]
        self._truncater = Writer(self.world, self._own_rng())
        self._agent = AgentWriter(self.world, self._own_rng())
        self._followers = self.world.followers(FOLLOWERS, self._own_rng)
        self._asleep_until = dict.fromkeys(self._followers, 0)
        self._round_over = threading.Event()

    def run(self, rounds):
        started = time.monotonic()
        for number in range(1, rounds + 1):
            today = self.world.earliest_day
            if self._rng.random() < 0.25:
                days = self._rng.choice((5, 15, 25, 40))
                self._asleep_until[self._rng.choice(self._followers)] = today + days
            awake = [each for each, day in self._asleep_until.items() if day <= today]
            self._round(number, awake)
            self.world.check_at_rest(awake if number < rounds else self._followers)
            self.world.service.logs.clear()

        deadlocks = self._deadlocks()
        require(deadlocks == 0, "Good guest", f"PostgreSQL broke {deadlocks} deadlocks")
        everyone = (self.world, self._agent, self._truncater, *self._writers, *self._followers)
        counts = sum((actor.counts for actor in everyone), Counter())
        return counts + Counter(seconds=round(time.monotonic() - started))

    def _round(self, number, followers):
        self._round_over.clear()
        goal = number * self._writes_per_round
        jobs = [partial(self._write, writer, goal) for writer in self._writers]
        jobs += [partial(self._repeat, follower.step) for follower in followers]
        jobs += [partial(self._repeat, self._agent.write), partial(self._operate, number)]
        with ThreadPoolExecutor(len(jobs)) as threads:
            running = [threads.submit(job, self._own_rng()) for job in jobs]
            wait(running[:WRITERS])
            self._round_over.set()
        for job in running:
            job.result()

    def _own_rng(self):
        return Random(self._rng.random())

    def _write(self, writer, goal, rng):
        while sum(each.counts["writes"] for each in self._writers) < goal:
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
        self.world.pass_days(rng.randint(1, 4))
        self.world.sweep()
        if number % 10 == 1:
            with self.world.owners_locked():
                time.sleep(LOCK_SECONDS)
                self.world.counts["backlogs"] += 1
        if number % 20 == 2:
            list(self._truncater.truncation())
        if number % 10 == 3:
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
