"""Whether a server leaks under a steady, mixed load: `python -m benchmarks.steady [MINUTES]`."""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from benchmarks import harness
from memory_api.admin import run_to_end
from memory_api.auth import scopes
from memory_api.db.connection import database
from tests.support.served import Served

CLIENTS, PAUSE_SECONDS, SAMPLES = 4, 0.1, 12
_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE usename LIKE 'memory_api_%'"


def requests_of(client, stack, user, key):
    """Each step makes one request, and gives its reply."""
    agent = {"authorization": f"Bearer {key}"}
    mcp = agent | {"accept": "application/json, text/event-stream"}
    cursor = None
    for n in count():
        user.store(db=stack.db)
        for _ in range(20):
            target = user.path(updated_after=cursor)
            yield (reply := client.get(target, headers=user.sign(target)))
            cursor = reply.json().get("next_cursor", cursor)
        yield client.get(user.path(limit=500), headers=user.sign(user.path(limit=500)))
        yield client.get("/health", headers={"connection": "close"})
        yield (made := client.post("/v1/remember", json={"content": f"Tea {n}"}, headers=agent))
        yield client.get("/v1/recall", params={"query": f"Which tea is {n}?"}, headers=agent)
        call = {"name": "recall", "arguments": {"query": "tea"}}
        body = {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": call}
        yield client.post("/mcp", json=body, headers=mcp)
        forget = f"/v1/memories/{made.json().get('id')}/forget"
        yield client.post(forget, json={"mode": "hard_delete"}, headers=agent)


def keep_asking(stack, server, user, ends_at):
    key = run_to_end(database(), "create_key", {"scopes": list(scopes.ALL)})["key"]
    statuses = Counter()
    with httpx.Client(base_url=server.url, timeout=60) as client:
        for reply in requests_of(client, stack, user, key):
            statuses[reply.status_code] += 1
            time.sleep(PAUSE_SECONDS)
            if time.monotonic() > ends_at:
                break
    return statuses


def main(minutes=60):
    with (
        harness.stack() as stack,
        Served(stack.folder / "serve.log") as server,
        ThreadPoolExecutor(CLIENTS) as threads,
    ):
        users = [stack.new_user() for _ in range(CLIENTS)]
        harness.add_rows(stack.db, [user.owner for user in users], 4000)
        ends_at = time.monotonic() + 60 * minutes
        clients = [threads.submit(keep_asking, stack, server, user, ends_at) for user in users]
        process, rows = server.processes()[0], []
        for sample in range(1, SAMPLES + 1):
            time.sleep(60 * minutes / SAMPLES - 0.1)
            [(connections,)] = stack.db.execute(_CONNECTIONS)
            held = (process.memory_info().rss / 2**20, process.num_threads(), process.num_fds())
            rows.append((round(sample * minutes / SAMPLES), *held, connections))
        statuses = sum((client.result() for client in clients), Counter())
    header = ("Minutes", "MB", "Threads", "Open files", "Connections to PostgreSQL")
    harness.print_table(f"Steady load, with statuses {dict(statuses)}", header, rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
