"""Token minting, and the local gateway under concurrent load from another process."""

import http.client
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

from benchmarks import harness, reads
from memory_api_cli.local.events import http_event
from memory_api_cli.local.gateway import invoke

SECONDS = 5


def one_connection(url, user):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    times, ends_at = [], time.monotonic() + SECONDS
    while time.monotonic() < ends_at:
        headers, started = user.sign(user.path()), time.perf_counter()
        connection.request("GET", user.path(), headers=headers)
        response = connection.getresponse()
        response.read()
        assert response.status == 200
        times.append((time.perf_counter() - started) * 1000)
    connection.close()
    return times


def load(url, user, connections):
    with ThreadPoolExecutor(connections) as threads:
        runs = threads.map(partial(one_connection, url), [user] * connections)
        times = [each for run in runs for each in run]
    return (
        connections,
        len(times) / SECONDS,
        statistics.median(times),
        statistics.quantiles(times, n=100)[98],
    )


def main():
    with harness.stack() as stack:
        user = stack.new_user()
        harness.add_rows(stack.db, [user.owner], 2000)
        stack.settle()
        headers = {
            "content-type": "application/json",
            "x-service-credential": stack.env["OWNER_TOKEN_SERVICE_CREDENTIAL"],
        }
        body = json.dumps({"owner": user.owner}).encode()
        mint = http_event("POST", "/v1/owner-tokens", headers.items(), body)
        [minting] = harness.medians([lambda: partial(reads.answer, invoke, mint)])

        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as client:
            rows = [
                client.submit(load, stack.description["url"], user, n).result() for n in (1, 8, 32)
            ]
    harness.print_table("Minting", ("Work", "Ours, ms"), [("POST /v1/owner-tokens", minting)])
    header = ("Connections", "Requests a second", "Median, ms", "99th percentile, ms")
    harness.print_table("The local gateway, signed pages of 100", header, rows)


if __name__ == "__main__":
    main()
