"""Fair: one owner does its worst within its budgets, under the deployed roles and their limits."""

import random
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from psycopg.conninfo import make_conninfo

from memory_api.auth import scopes
from memory_api.config import secrets
from memory_api.db import connection, lines, roles, store
from memory_api.feed import reading
from memory_api.search import indexing, ranking
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught, require
from tests.support.clocks import StoppedClock
from tests.support.command import eventually
from tests.support.service import User
from tests.support.writer import Writer

pytestmark = pytest.mark.slow

PROMISE = "Fair"
# The template's default for a relayer's database. Of 100 connections, agents get 12.
CONNECTION_PERCENT = 25
# In place of a limit that only a fast machine would meet.
AMPLE_SECONDS = 120
WORDS = [f"w{n}" for n in range(ranking.MOST_WORDS)]
# Each memory has twelve of the words.
_LOAD = """
    WITH made AS (
        INSERT INTO memory_api.memories (
            id, owner, corpus, version, created_at, updated_at, path, bucket, memory_type,
            metadata, content, length, terms)
        SELECT gen_random_uuid(), %(owner)s, routines.corpus_for(%(owner)s, 'memories'), 1, now(),
               now(), 'p', 'default', 'semantic', '{}', text, 12, text
        FROM generate_series(1, %(count)s) n, LATERAL (
            SELECT string_agg((%(terms)s::text[])[1 + (n + k * (1 + n %% 19)) %% 256], ' ') AS text
            FROM generate_series(1, 12) k) words
        RETURNING number, corpus, terms
    )
    INSERT INTO memory_api.postings
    SELECT number, corpus, 1, 12, term FROM made, string_to_table(terms, ' ') term ORDER BY term
"""
_RUNNING = """
    SELECT count(*) FROM pg_stat_activity
    WHERE usename LIKE 'memory_api_writer%%' AND state = 'active' AND datname = current_database()
"""
_AT_THE_GATE = f"{_RUNNING} AND wait_event = 'PgSleep'"


class Environments:
    """As on Lambda, each thread has its own connection, and keeps it after its request. The
    checker sends each request from a new thread, so each has to open one."""

    def __init__(self, real):
        self._real, self._own, self._all = real, threading.local(), []

    def __getattr__(self, name):
        if not hasattr(self._own, "database"):
            self._own.database = self._real(secrets.database_urls)
            self._all.append(self._own.database)
        return getattr(self._own.database, name)

    def close(self):
        for database in self._all:
            database.close()


@pytest.fixture
def owners(stack, service, tls_postgres, monkeypatch):
    """A hog and a neighbour, once this process has become the agents' function."""
    # Only a superuser sees what another role's backend is doing.
    service.database_url = make_conninfo(tls_postgres.url, dbname=service.db.info.dbname)
    service.reconnect()
    hog, neighbour = (Writer(**vars(service.new_key(*scopes.ALL))) for _ in range(2))
    stack.become("admin", DATABASE_CONNECTION_PERCENT=CONNECTION_PERCENT)
    monkeypatch.setitem(roles._STATEMENT_TIMEOUTS, "writer", f"{AMPLE_SECONDS}s")
    with stack.connect("admin") as admin:
        roles.install(admin, roles.stored_logins())
    real = connection.Database
    monkeypatch.setattr(connection, "Database", lambda urls: Environments(real))
    stack.become("writer")
    for each in (hog, neighbour):
        each.remember("green tea")
    # Waits for a turn or a connection keep their limits. It is work that may take any time.
    monkeypatch.setattr(store, "REQUEST_SECONDS", AMPLE_SECONDS)
    monkeypatch.setattr(store, "PATIENT_SECONDS", AMPLE_SECONDS)
    monkeypatch.setattr(lines, "PLACE_MILLISECONDS", AMPLE_SECONDS * 1000)
    return hog, neighbour


def load(service, owner, count):
    terms = [indexing.memory(word).terms.split()[0] for word in WORDS]
    service.db.execute(_LOAD, {"owner": owner, "count": count, "terms": terms})
    service.db.execute(
        "UPDATE memory_api.corpora SET documents = documents + %s, total_length = 12 * %s"
        " WHERE owner = %s",
        (count, count, owner),
    )
    service.db.execute("VACUUM ANALYZE memory_api.memories, memory_api.postings")


def in_a_new_environment(call):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


def check(service, burst, neighbour, gate=None):
    """Sends the hog's calls at once, while the neighbour goes on working. A gate opens once each
    call is refused or stands at it, and the neighbour has been served after that."""

    def neighbour_is_served():
        for call in (
            lambda: neighbour.try_remember("mate"),
            lambda: neighbour.get("/v1/recall", query="tea"),
        ):
            reply = in_a_new_environment(call)
            require(reply.is_success, PROMISE, f"the neighbour got {reply.status_code}")

    with ThreadPoolExecutor(len(burst)) as threads:
        running = [threads.submit(in_a_new_environment, call) for call in burst]
        if gate:
            with gate:
                while service.value(_AT_THE_GATE) + sum(r.done() for r in running) < len(burst):
                    time.sleep(0.1)
                neighbour_is_served()
        while not all(each.done() for each in running):
            neighbour_is_served()
            time.sleep(0.1)
    neighbour_is_served()

    replies = [each.result() for each in running]
    statuses = Counter(reply.status_code for reply in replies)
    print(dict(statuses), "slowest:", max(line.get("Latency", 0) for line in service.logs), "ms")
    require(statuses.keys() <= {200, 201, 429}, PROMISE, f"the hog got {statuses}")
    require(statuses[429] < len(burst), PROMISE, "none of the hog's requests succeeded")
    for reply in replies:
        assert reply.is_success or reply.json()["policy"] == "owner_concurrency"
    require(service.value(_RUNNING) == 0, PROMISE, "a query outlived its request")
    return statuses


def heaviest_recall(hog):
    return lambda: hog.get("/v1/recall", query=" ".join(WORDS), limit=5000)


def gate_for(service, owner):
    """The owner's recalls stay in the database until the connection that this gives is closed."""
    service.db.execute(
        f"""CREATE FUNCTION memory_api.slowly(text) RETURNS text LANGUAGE plpgsql AS $$BEGIN
                WHILE $1 = '{owner}' AND NOT pg_try_advisory_xact_lock_shared(0) LOOP
                    PERFORM pg_sleep(0.2);
                END LOOP;
                RETURN $1;
            END$$;
            GRANT EXECUTE ON FUNCTION memory_api.slowly TO PUBLIC"""
    )
    break_sql(service, "gather_memories", "_of(address", "_of(memory_api.slowly(address)")
    gate = service.writer()
    gate.execute("SELECT pg_advisory_xact_lock(0)")
    return gate


def test_the_heaviest_recalls_of_100_000_memories_fail_no_one(service, owners):
    hog, neighbour = owners
    load(service, hog.owner, 100_000)

    statuses = check(service, [heaviest_recall(hog)] * 12, neighbour)

    assert statuses[200] >= 4
    assert len(heaviest_recall(hog)().json()["results"]) > 1000


def test_the_largest_texts_fail_no_one(service, owners):
    hog, neighbour = owners
    base = hog.post("/v1/knowledge-bases", {"name": "n"}).json()["knowledge_base_id"]
    text = "".join(chr(random.Random(n).randrange(0x4E00, 0x9FA5)) for n in range(500_000))
    item = {"title": text[-500:], "content": text}
    burst = [lambda: hog.post(f"/v1/knowledge-bases/{base}/items", item)] * 2
    burst += [lambda: hog.try_remember(text[:174_000])] * 2

    check(service, burst, neighbour)


def test_a_burst_of_quick_requests_leaves_connections_for_others(service, owners):
    hog, neighbour = owners

    check(service, [lambda: hog.get("/v1/recall", query="tea")] * 30, neighbour)


def test_a_request_that_gives_up_ends_its_query(service, owners, monkeypatch):
    hog, _ = owners
    monkeypatch.setattr(store, "REQUEST_SECONDS", connection.REQUEST_SECONDS)

    with gate_for(service, hog.owner), ThreadPoolExecutor(1) as thread:
        reply = thread.submit(hog.get, "/v1/recall", query="tea")
        eventually(lambda: service.value(_RUNNING) == 1)
        assert reply.result().status_code == 503
        eventually(lambda: service.value(_RUNNING) == 0)

    with connection.database().connection(AMPLE_SECONDS) as own:
        assert own.execute("SHOW client_connection_check_interval").fetchone() == ("200ms",)


def test_an_owner_past_its_share_is_told_429(service, owners):
    hog, neighbour = owners
    gate = gate_for(service, hog.owner)

    statuses = check(service, [lambda: hog.get("/v1/recall", query="tea")] * 12, neighbour, gate)

    assert statuses == {200: 4, 429: 8}


def connections_while_waiting(service, monkeypatch, role, burst, neighbours_call):
    """How many connections the role holds, and opens, once all of a burst stands in line."""
    held = f"SELECT ARRAY(SELECT pid FROM pg_stat_activity WHERE usename ^@ 'memory_api_{role}')"
    clock = StoppedClock(monkeypatch, lines, reading, store)
    in_line, reach_the_front = set(), lines.Line.reach_the_front

    def noted(line, until):
        in_line.add(threading.current_thread())
        return reach_the_front(line, until)

    monkeypatch.setattr(lines.Line, "reach_the_front", noted)
    with ThreadPoolExecutor(len(burst)) as threads, ExitStack() as afterwards:
        afterwards.callback(clock.move, AMPLE_SECONDS)
        running = [threads.submit(in_a_new_environment, call) for call in burst]
        eventually(lambda: len(in_line) == len(burst), AMPLE_SECONDS)
        samples = []
        for _ in range(40):
            samples.append(service.value(held))
            time.sleep(0.05)
        assert not any(each.done() for each in running), "the burst ended too soon to be measured"
        reply = in_a_new_environment(neighbours_call)
    require(reply.is_success, PROMISE, f"the neighbour got {reply.status_code}")
    # Idle environments keep theirs throughout.
    kept = set.intersection(*map(set, samples))
    usual = statistics.median(len(set(sample) - kept) for sample in samples)
    print("held", usual, "kept", len(kept), "seen", len(set().union(*samples)))
    require(
        usual + len(kept) <= 6, PROMISE, f"waiting requests held {usual + len(kept)} connections"
    )
    return Counter(each.result().status_code for each in running)


def wait_behind_a_backlog(stack, service, owners, monkeypatch, route):
    hog, neighbour = owners
    stack.become("reader")
    assert in_a_new_environment(lambda: hog.get(f"/v1/owners/{hog.owner}/memories")).is_success
    stack.become("reader")
    User(service, hog.owner, None, None).store()
    service.writer().execute("SELECT routines.lock_owner(%s)", (hog.owner,))
    return connections_while_waiting(
        service,
        monkeypatch,
        "reader",
        [lambda: hog.get(f"/v1/owners/{hog.owner}/{route}")] * 40,
        lambda: neighbour.get(f"/v1/owners/{neighbour.owner}/memories"),
    )


@pytest.mark.parametrize("route", ["memories", "summary"])
def test_reads_that_wait_for_a_backlog_hold_no_connection(
    stack, service, owners, monkeypatch, route
):
    statuses = wait_behind_a_backlog(stack, service, owners, monkeypatch, route)

    assert statuses.keys() <= {200, 503}, Counter(line.get("reason") for line in service.logs)


def test_writes_that_wait_for_another_hold_no_connection(service, owners, monkeypatch):
    hog, neighbour = owners
    service.writer().execute("SELECT routines.lock_writes(%s)", (hog.owner,))

    statuses = connections_while_waiting(
        service,
        monkeypatch,
        "writer",
        [lambda: hog.try_remember("tea")] * 40,
        lambda: neighbour.try_remember("a"),
    )

    assert statuses == {429: 40}


def test_the_checker_catches_waiting_requests_that_all_ask_the_database(
    stack, service, owners, monkeypatch
):
    break_python(monkeypatch, lines.Line.reach_the_front, ">= self._front", "< 0")
    with caught(PROMISE):
        wait_behind_a_backlog(stack, service, owners, monkeypatch, "memories")


def test_the_checker_catches_an_owner_with_no_share(service, owners):
    hog, neighbour = owners
    gate = gate_for(service, hog.owner)
    break_sql(service, "take_a_turn", "RAISE 'owner_busy'", "RETURN address")

    with caught(PROMISE):
        check(service, [lambda: hog.get("/v1/recall", query="tea")] * 30, neighbour, gate)


def test_the_checker_catches_idle_environments_that_keep_every_connection(
    service, owners, monkeypatch
):
    hog, neighbour = owners
    monkeypatch.setattr(connection, "_GREETING", connection._GREETING.replace("2 * (", "0 * ("))

    with caught(PROMISE):
        check(service, [lambda: hog.get("/v1/recall", query="tea")] * 30, neighbour)
