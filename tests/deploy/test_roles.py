"""What each function's PostgreSQL role can and cannot do. under_roles.py runs the other tests
under these roles, which shows that they suffice."""

import os
import subprocess
import sys

import psycopg
import pytest

from memory_api.db import roles
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.deploy.deployment import KINDS
from tests.deploy.tools import ROOT

FEED = {"state", "owners", "feed", "namespaces", "shelves", "outbox", "outbox_marks", "incidents"}
FEED |= {"past_eras", "rechecks"}
FEED_INTERNALS = {"leases", "expiry_checks", "listed_blobs", "migrations", "releases"}
FEATURES = (
    "account", "adapters", "api", "console", "declarations", "feed", "knowledge", "maintenance",
    "memories", "oauth", "search", "transfer", "web",
)  # fmt: skip
CREDENTIALS = ("api_keys", "matrix")
WRITES = "INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER, REFERENCES"


def tables(connection, rights):
    rows = connection.execute(
        "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'p', 'v', 'm') AND nspname IN ('memory_api', 'public')"
        " AND has_table_privilege(pg_class.oid, %s)",
        (rights,),
    )
    return {name for (name,) in rows}


def privileged_routines(connection):
    rows = connection.execute(
        "SELECT proname FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^memory_api'"
        " AND prosecdef AND has_function_privilege(oid, 'EXECUTE')"
    )
    return {name for (name,) in rows}


def test_the_reader_can_only_read_the_feed(stack):
    with stack.connect("reader") as reader:
        assert tables(reader, "SELECT") == FEED
        assert tables(reader, WRITES) == set()
        assert privileged_routines(reader) == {
            "publish_outbox",
            "check_relayer",
            "relayer_obstacle",
            "count_in_sources",
            "api_key_access",
            "note_key_use",
            "note_cache_use",
            "existing_credentials",
            "add_socket",
            "remove_socket",
            "active_role",
        }


def test_the_writer_changes_the_feed_only_through_its_triggers(stack, service):
    with stack.connect("writer") as writer:
        forbidden = FEED | FEED_INTERNALS | {"vector_entries", "people"}
        assert tables(writer, WRITES).isdisjoint(forbidden)
        assert "note_changes" not in privileged_routines(writer)

    key = stack.operate("create_key", scopes=["memory:read", "memory:write"])
    headers = {"x-api-key": key["key"], "content-type": "application/json"}
    stack.become("writer")
    assert service.request(
        "POST", "/v1/remember", headers, b'{"content": "Hi", "path": "a"}'
    ).is_success
    stack.become("reader")
    assert len(service.get(f"/v1/owners/{key['owner']}/memories", headers).json()["memories"]) == 1


def test_no_role_can_read_a_relayers_content_or_change_its_rows(stack):
    for kind in KINDS:
        with stack.connect(kind) as connection:
            for statement in (
                "SELECT plaintext FROM public.vector_entries",
                "SELECT embedding FROM public.vector_entries",
                "UPDATE public.vector_entries SET end_epoch = 1",
                "DELETE FROM public.vector_entries",
                "CREATE TABLE memory_api.mine ()",
                "CALL routines.link_relayer(NULL, NULL)",
            ):
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    connection.execute(statement)


def test_maintenance_sees_the_relayers_rows_only_while_they_are_attached(stack, user):
    memory = user.store()
    with stack.connect("maintenance") as maintenance:
        assert maintenance.execute("SELECT id FROM memory_api.relayer_rows()").fetchall() == [
            (memory,)
        ]
        stack.operate("detach")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            maintenance.execute("SELECT id FROM public.vector_entries")


def test_rows_that_a_policy_hides_from_maintenance_are_not_taken_for_deleted(stack, user, service):
    memory = user.store(expires_at="2999-01-01")
    stack.operate("sweep")
    service.db.execute("ALTER TABLE vector_entries ENABLE ROW LEVEL SECURITY")
    service.pass_time(days=400_000)

    stack.become("maintenance", SUI_NETWORK="", SUI_GRAPHQL_URL="")
    assert handler_of("maintenance")({}, LambdaContext("maintenance"))["SweepFailures"]
    assert service.value("SELECT memory_id FROM memory_api.feed WHERE NOT deleted") == memory


def test_a_swapped_table_is_noticed_and_mended_under_the_real_roles(stack, user, service):
    user.store("old")
    service.db.execute(
        "ALTER TABLE vector_entries RENAME TO old_entries;"
        "CREATE TABLE vector_entries (LIKE old_entries INCLUDING ALL)"
    )
    user.store("new")
    stack.become("maintenance")
    assert handler_of("maintenance")({}, LambdaContext("maintenance"))["FeedBroken"] == 1
    stack.become("reader")
    assert (user.get().status_code, service.get("/health").status_code) == (503, 503)

    stack.operate("attach")
    stack.become("reader")
    assert user.walk().ids == ["new"]
    with stack.connect("maintenance") as maintenance:
        maintenance.execute("SELECT id FROM public.vector_entries")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            maintenance.execute("SELECT id FROM public.old_entries")


def test_maintenance_mends_a_link_under_its_own_role(stack, user, service):
    user.store("old", expires_at="2999-01-01")
    service.db.execute(
        "ALTER TABLE vector_entries DROP importance, ADD importance real;"
        "CREATE TABLE archive () INHERITS (vector_entries);"
        "INSERT INTO archive (id, owner, blob_id) VALUES ('archived', 'newcomer', 'b')"
    )
    service.pass_time(days=400_000)
    stack.become("maintenance", SUI_NETWORK="", SUI_GRAPHQL_URL="")
    done = handler_of("maintenance")({}, LambdaContext("maintenance"))
    assert (done["FeedBroken"], done["SweepFailures"]) == (0, 0)
    assert service.value("SELECT count(*) FROM memory_api.feed") == 2
    assert service.value("SELECT recheck_began_at FROM memory_api.state") is None
    with stack.connect("maintenance") as maintenance:
        maintenance.execute("SELECT importance FROM memory_api.relayer_rows()")


def test_a_new_table_is_denied_to_every_role_until_it_is_granted(stack, service):
    service.db.execute("CREATE TABLE memory_api.later (); DELETE FROM memory_api.releases")
    stack.operate("migrate")
    for kind in KINDS:
        with stack.connect(kind) as connection:
            assert "later" not in tables(connection, f"SELECT, {WRITES}")


def test_a_deploy_takes_back_rights_that_were_added_by_hand(stack, service):
    with stack.connect("reader") as reader:
        service.db.execute(f"GRANT ALL ON memory_api.api_keys TO {reader.info.user}")
        stack.operate("provision")
        assert tables(reader, "SELECT") == FEED


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_handlers_pass_their_tests_under_their_roles_through_pgbouncer_and_pin_nothing():
    paths = [f"tests/{name}" for name in FEATURES]
    paths += [f"tests/auth/test_{name}.py" for name in CREDENTIALS]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.deploy.under_roles", "-n", "2"]
    command.append("--through-pgbouncer")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    run = subprocess.run([*command, *paths], cwd=ROOT, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:]


def test_on_a_shared_server_the_roles_cannot_take_every_connection(stack, service):
    service.configure(DATABASE_CONNECTION_PERCENT=1)
    with stack.connect("admin") as admin:
        roles.install(admin, roles.stored_logins())
    refused = pytest.raises(psycopg.OperationalError, match="too many connections for role")
    with stack.connect("reader"), stack.connect("reader"), refused:
        stack.connect("reader")
