"""`memory-api serve` under wrk, beside the baseline on the same HTTP server and cores."""

import json
import shutil
import statistics
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

from benchmarks import harness, reads
from memory_api_cli.server.events import http_event
from memory_api_cli.server.gateway import invoke
from tests.support.command import PROGRAM
from tests.support.served import Served

SECONDS, TURNS, CONNECTIONS = 3, 3, 16
# Each request is signed beforehand, and can be sent once.
MOST_A_SECOND = 5000
WORK = ("/memories, 500 rows", "/memories, 100 rows", "A poll that finds nothing")
# The baseline serves one request at a time in each worker, so it is also tried with more.
SERVERS = [("Ours", 2), ("Baseline", 2), ("Baseline", 4)]
_SCRIPT = """
function init(args) next_line = io.lines(args[1]) end
function request() return (next_line():gsub("|", "\\r\\n")) end
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("[%f, %f, %d]", summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000, errors.status + errors.timeout + errors.read + errors.write))
end
"""


def under_load(folder, server, user, target, seconds=SECONDS):
    """Requests a second, and the 99th percentile in milliseconds."""
    with (folder / "requests").open("w") as requests:
        for _ in range(seconds * MOST_A_SECOND):
            headers = "".join(f"{name}: {value}|" for name, value in user.sign(target).items())
            requests.write(f"GET {target} HTTP/1.1|host: localhost|{headers}|\n")
    (folder / "load.lua").write_text(_SCRIPT)
    wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", "load.lua", server.url]
    output = subprocess.check_output([*wrk, "requests"], cwd=folder, text=True)
    rate, slowest, failed = json.loads(output.splitlines()[-1])
    assert not failed, output
    return rate, slowest


def targets(server, large, small):
    def cursor_after(user, pages):
        cursor = None
        for _ in range(pages):
            target = user.path(limit=500, updated_after=cursor)
            cursor = server.client.get(target, headers=user.sign(target)).json()["next_cursor"]
        return cursor

    middle = cursor_after(large, 20)
    return [
        (large, large.path(limit=500, updated_after=middle)),
        (large, large.path(updated_after=middle)),
        (small, small.path(updated_after=cursor_after(small, 4))),
    ]


def started(stack, name, workers):
    baseline = (sys.executable, "-m", "benchmarks.baseline.served")
    return Served(
        stack.folder / f"{name}-{workers}.log",
        *("--workers", str(workers)),
        command=(*PROGRAM, "serve") if name == "Ours" else baseline,
        AGENT_API="false",
    )


def minting_ms(stack, user):
    headers = {
        "content-type": "application/json",
        "x-service-credential": stack.env["OWNER_TOKEN_SERVICE_CREDENTIAL"],
    }
    body = json.dumps({"owner": user.owner}).encode()
    mint = http_event("POST", "/v1/owner-tokens", headers.items(), body)
    return harness.medians([lambda: partial(reads.answer, invoke, mint)])[0]


def main():
    if not shutil.which("wrk"):
        print("Serving: skipped, since wrk is not installed")
        return
    with harness.stack() as stack, ExitStack() as running:
        users = reads.fill(stack)
        minting = minting_ms(stack, users[0])
        servers = [running.enter_context(started(stack, *each)) for each in SERVERS]
        loads = [
            [partial(under_load, stack.folder, server, *each) for each in targets(server, *users)]
            for server in servers
        ]
        rows = []
        for work, contenders in zip(WORK, zip(*loads, strict=True), strict=True):
            for load in contenders:
                load(seconds=1)
            turns = [[load() for load in contenders] for _ in range(TURNS)]
            ours, *theirs = (
                [statistics.median(figures) for figures in zip(*runs, strict=True)]
                for runs in zip(*turns, strict=True)
            )
            rows.append((work, *max(theirs), *ours, ours[0] / max(theirs)[0]))
        memory = [
            (*each, sum(process.memory_full_info().pss for process in server.processes()) / 2**20)
            for each, server in zip(SERVERS, servers, strict=True)
        ]
    header = ("Work", "Baseline, a second", "Its p99, ms", "Ours, a second", "Our p99, ms", "Ratio")
    harness.print_table("Signed requests over HTTP", header, rows)
    harness.print_table("Memory afterwards", ("Server", "Workers", "MB"), memory)
    harness.print_table("Minting", ("Work", "Ours, ms"), [("POST /v1/owner-tokens", minting)])


if __name__ == "__main__":
    main()
