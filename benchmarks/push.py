"""From a commit to a client's copy, with 2,000 clients of `memory-api serve`, and what it costs."""

import asyncio
import random
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
from websockets.asyncio.client import connect

from benchmarks import harness
from memory_api_cli.server.application import handler_of
from memory_api_client.following import INTERVAL_SECONDS, SAFETY_SECONDS
from tests.support.served import Served

CLIENTS, WRITES_A_SECOND, SECONDS = 2000, 50, 40
# The month that is priced, and dollars for a million of each thing.
MONTH_CLIENTS, MONTH_SECONDS, CHANGES_A_DAY = 10_000, 30 * 86_400, 10
REQUEST, INVOCATION, MESSAGE, CONNECTED_MINUTE, GB_SECOND = 1.24, 0.24, 1.0, 0.25, 13.3334
SOCKET_SECONDS = 7200
_WRITE = "INSERT INTO vector_entries (id, owner, blob_id) VALUES (%s, %s, 'blob')"


class Run:
    """Each client has an owner of its own, and signs its requests."""

    def __init__(self, stack, server, users):
        self.stack, self.server, self.users = stack, server, users
        self.committed_at, self.delays, self.counts = {}, [], Counter()
        self._threads, self._own = ThreadPoolExecutor(8), threading.local()

    async def get(self, user, route, **query):
        def send():
            if not hasattr(self._own, "http"):
                self._own.http = httpx.Client(base_url=self.server.url, timeout=60)
            target = user.path(route, **query)
            return self._own.http.get(target, headers=user.sign(target)).raise_for_status().json()

        return await asyncio.get_running_loop().run_in_executor(self._threads, send)

    async def poll(self, user, cursor):
        page = await self.get(user, "memories", updated_after=cursor)
        self.counts["polls"] += 1
        for memory in page["memories"]:
            if at := self.committed_at.pop(memory["memory_id"], None):
                self.delays.append((time.perf_counter() - at) * 1000)
        return page["next_cursor"]

    async def by_timer(self, user, ready):
        await asyncio.sleep(random.random() * INTERVAL_SECONDS)
        cursor = await self.poll(user, None)
        ready.release()
        while True:
            await asyncio.sleep(INTERVAL_SECONDS)
            cursor = await self.poll(user, cursor)

    async def by_signal(self, user, ready):
        await asyncio.sleep(random.random() * 20)
        url = (await self.get(user, "watch"))["url"]
        async with connect(url, proxy=None, open_timeout=60) as socket:
            cursor = await self.poll(user, None)
            ready.release()
            async for _ in socket:
                self.counts["signals"] += 1
                cursor = await self.poll(user, cursor)

    def write(self):
        started = time.perf_counter()
        for n in range(WRITES_A_SECOND * SECONDS):
            time.sleep(max(started + n / WRITES_A_SECOND - time.perf_counter(), 0))
            memory_id = random.randbytes(16).hex()
            self.committed_at[memory_id] = time.perf_counter()
            self.stack.db.execute(_WRITE, (memory_id, random.choice(self.users).owner))

    async def measure(self, client):
        ready = asyncio.Semaphore(0)
        async with asyncio.TaskGroup() as group:
            clients = [group.create_task(client(self, user, ready)) for user in self.users]
            for _ in clients:
                await ready.acquire()
            await asyncio.sleep(5)
            self.counts.clear()
            await asyncio.to_thread(self.write)
            async with asyncio.timeout(60):
                while self.committed_at:
                    await asyncio.sleep(0.01)
            for each in clients:
                each.cancel()
        cuts = statistics.quantiles(self.delays, n=100)
        return (
            cuts[49],
            cuts[98],
            *(self.counts[n] / len(self.delays) for n in ("polls", "signals")),
        )


def month(polls_a_change, signals_a_change):
    """Each part's count in millions, and its price."""
    seconds, changes = MONTH_CLIENTS * MONTH_SECONDS / 1e6, MONTH_CLIENTS * 30 * CHANGES_A_DAY / 1e6
    overlap = handler_of("notifier").__globals__["RUN_SECONDS"] / 60
    parts = {
        "Minutes connected": (seconds / 60, CONNECTED_MINUTE),
        "Polls in case a signal was lost": (seconds / SAFETY_SECONDS, REQUEST),
        "Reconnects": (seconds / SOCKET_SECONDS, 2 * (REQUEST + INVOCATION + MESSAGE)),
        "Signals": (changes * signals_a_change, MESSAGE),
        "Polls after signals": (changes * polls_a_change, REQUEST),
        "The notifier's seconds": (overlap * MONTH_SECONDS / 1e6, GB_SECOND),
    }
    rows = [(name, count, count * price) for name, (count, price) in parts.items()]
    total, polling = sum(row[2] for row in rows), seconds / INTERVAL_SECONDS
    return [
        *rows,
        ("Push in all", "", total),
        ("Polling", polling, polling * REQUEST),
        ("Ratio", "", polling * REQUEST / total),
    ]


def main():
    with harness.stack(CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE="1000000") as stack:
        users = [stack.new_user() for _ in range(CLIENTS)]
        harness.add_rows(stack.db, [user.owner for user in users], 8 * CLIENTS)
        stack.settle()
        # Without the look-ups of expiries, which would load the local chain.
        plain = {"PUBLIC_URL": "", "AGENT_API": "false", "WALRUS_PACKAGE_ID": ""}
        with Served(stack.folder / "log", **plain, MEMORY_OS_ENV="production") as server:
            pushed, polled = (
                asyncio.run(Run(stack, server, users).measure(client))
                for client in (Run.by_signal, Run.by_timer)
            )
    harness.print_table(
        f"From a commit to the copy, with {CLIENTS:,} clients",
        ("Client", "Median, ms", "99th percentile", "Polls for a change", "Signals for a change"),
        [("With a socket", *pushed), ("Polling every five seconds", *polled)],
    )
    harness.print_table("A month on AWS", ("Part", "Millions", "Dollars"), month(*pushed[2:]))


if __name__ == "__main__":
    main()
