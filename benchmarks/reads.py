"""Warm read requests: the baseline, ours and the floor, as whole handler invocations."""

import gzip
import json
import runpy
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path

import redis
from nacl.bindings import crypto_sign_open

from benchmarks import harness, writes
from memory_api.db.connection import connect
from memory_api_cli.server.application import LambdaContext, handler_of, routes
from memory_api_cli.server.events import http_event, reply_body
from memory_api_cli.state import adopt_settings
from memory_api_common.addresses import random_address
from tests.support.proxy import Proxy

BASELINE = Path(__file__).with_name("baseline")
VPC_DELAY_SECONDS = 0.001
CONTEXT = LambdaContext("benchmark")


def invoke(event):
    return handler_of(routes()[event["routeKey"]])(event, CONTEXT)


def fill(stack):
    """500,000 rows: owners of 100,000 (in 50 namespaces) and 2,000, and 400 of about 1,000."""
    large, small = stack.new_user(), stack.new_user()
    stack.db.execute((BASELINE / "tables.sql").read_bytes())
    stack.db.execute("INSERT INTO accounts VALUES (%s, %s)", (large.account_id, large.owner))
    harness.add_rows(stack.db, [large.owner], 100_000, namespaces=50)
    harness.add_rows(stack.db, [small.owner], 2000)
    harness.add_rows(stack.db, [random_address() for _ in range(400)], 398_000)
    stack.db.execute("CREATE TABLE bodies (name text PRIMARY KEY, body text)")
    stack.db.execute("ALTER TABLE bodies ALTER body SET STORAGE EXTERNAL")
    stack.settle()
    return large, small


def answer(handler, event):
    reply = handler(event)
    assert reply["statusCode"] == 200, reply
    return reply


def page(handler, event):
    body = reply_body(answer(handler, event))
    return json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)


def cursor_after(handler, user, pages):
    cursor = None
    for _ in range(pages):
        target = user.path(limit=500, updated_after=cursor)
        cursor = page(handler, harness.signed_event(user, target))["next_cursor"]
    return cursor


def cases(handler, large, small, secret):
    """For each kind of work, a maker of fresh events. Each side walks to its own cursors."""

    def signed(user, route="memories", headers=None, **params):
        return lambda: harness.signed_event(user, user.path(route, **params), **headers or {})

    middle, end = cursor_after(handler, large, 20), cursor_after(handler, small, 4)
    token = large.bearer(secret=secret, expires_at=2**32)
    return {
        "/memories, 500 rows": signed(large, limit=500, updated_after=middle),
        "/memories, 100 rows": signed(large, updated_after=middle),
        "A poll that finds nothing": signed(small, updated_after=end),
        "/namespaces, 100,000 memories in 50": signed(large, "namespaces"),
        "/agents, cached": signed(large, "agents"),
        "/namespaces, 2,000 memories": signed(small, "namespaces"),
        "/memories, 500 rows, gzipped": signed(
            large, headers={"accept_encoding": "gzip"}, limit=500
        ),
        "/memories, 100 rows, bearer": lambda: http_event("GET", large.path(), token.items()),
    }


def poll_after_a_write(stack, handler, user, is_signalled):
    """Prepares a poll whose cursor is up to date but for one write, which no one has read."""
    cursor = cursor_after(handler, user, 4)

    def poll():
        return harness.signed_event(user, user.path(limit=500, updated_after=cursor))

    def prepare():
        nonlocal cursor
        has_more = True
        while has_more:
            # Through the other side's turn, and the change that the last timed poll got.
            reply = page(handler, poll())
            cursor, has_more = reply["next_cursor"], reply["has_more"]
        writes.store(stack.db, user.owner)
        if is_signalled:
            stack.db.execute("SELECT routines.publish_outbox(%s)", (user.owner,))
        event = poll()

        def timed():
            assert answer(handler, event)["body"].count('"memory_id"') == 1

        return timed

    return prepare


def compare(stack, large, small, delay):
    with ExitStack() as running:
        env = dict(stack.env)
        for name in ("DATABASE_URL", "REDIS_URL") if delay else ():
            env[name] = running.enter_context(Proxy(env[name], delay)).url
        adopt_settings(env)
        running.callback(adopt_settings, stack.env)
        running.enter_context(redirect_stdout((stack.folder / "baseline.log").open("a", 1)))
        module = runpy.run_path(str(BASELINE / "app.py"))
        running.callback(module["db"].close)
        db = running.enter_context(connect(env["DATABASE_URL"]))
        cache = running.enter_context(redis.Redis.from_url(env["REDIS_URL"]))
        message = bytes(large.key.sign(b"x" * 300))

        def baseline(event):
            return module["handler"](event, CONTEXT)

        def floor(name):
            if "bearer" not in name:
                crypto_sign_open(message, large.public_key)
            cache.ping()
            if "agents" not in name:
                db.execute(
                    "SELECT body FROM bodies WHERE name = %s", (name,), binary=True
                ).fetchone()

        rows = []
        theirs, ours = (
            cases(h, large, small, env["OWNER_TOKEN_SECRET"]) for h in (baseline, invoke)
        )
        for name in ours:
            expected, got = page(baseline, theirs[name]()), page(invoke, ours[name]())
            assert sizes(expected) == sizes(got), name
            stack.db.execute(
                "INSERT INTO bodies VALUES (%s, %s) ON CONFLICT DO NOTHING",
                (name, answer(invoke, ours[name]())["body"]),
            )
            with harness.cores_awake():
                plain, fast, least = harness.medians(
                    [
                        lambda name=name: partial(answer, baseline, theirs[name]()),
                        lambda name=name: partial(answer, invoke, ours[name]()),
                        lambda name=name: partial(floor, name),
                    ],
                    rounds=200 if delay or "100,000" in name else 1000,
                )
            rows.append((name, plain, fast, plain / fast, least))

        for name in ("The poll that follows a signal", "A poll that publishes one change"):
            busy = stack.new_user()
            harness.add_rows(stack.db, [busy.owner], 2000)
            stack.publish()
            plain, fast = harness.medians(
                [poll_after_a_write(stack, h, busy, "signal" in name) for h in (baseline, invoke)]
            )
            rows.append((name, plain, fast, plain / fast, ""))
    return rows


def sizes(page):
    return {key: len(value) if isinstance(value, list) else None for key, value in page.items()}


def main():
    with harness.stack() as stack:
        users = fill(stack)
        results = [compare(stack, *users, delay) for delay in (0, VPC_DELAY_SECONDS)]
    for title, rows in zip(("on loopback", "with 1 ms on each round trip"), results, strict=True):
        header = ("Work", "Baseline, ms", "Ours, ms", "Ratio", "Floor, ms")
        harness.print_table(f"Warm reads, {title}", header, rows)
    return results[0]


if __name__ == "__main__":
    main()
