"""GET /v1/owners/{owner}/namespaces."""

import subprocess

import pytest

from memory_api.auth import scopes
from memory_api_cli.local import servers
from tests.support.service import Replica, open_cursor


def totals(walk):
    return [(n["name"], n["memory_count"], n["storage_used"]) for n in walk.all("namespaces")]


def test_a_page_has_exactly_the_specified_fields(user):
    user.store(namespace="work", blob_size_bytes=48_000)
    user.store(namespace="work", blob_size_bytes=213)
    newest = user.page()["memories"][-1]["updated_at"]

    page = user.page("namespaces")
    assert page == {
        "namespaces": [
            {
                "id": "work",
                "name": "work",
                "memory_count": 2,
                "storage_used": 48_213,
                "updated_at": newest,
            }
        ],
        "next_cursor": page["next_cursor"],
        "has_more": False,
        "snapshot_version": 2,
    }
    cursor = open_cursor(page["next_cursor"])
    assert (cursor["updated_at"], cursor["namespace"]) == (newest, "work")


def test_an_owner_with_nothing_gets_an_empty_200(user):
    assert user.page("namespaces") == {
        "namespaces": [],
        "next_cursor": None,
        "has_more": False,
        "snapshot_version": 2,
    }


def test_the_order_is_by_recency_and_a_poll_brings_only_what_changed(user):
    for name in ("zebra", "apple", "mango"):
        user.store(namespace=name)
    walk = user.walk("namespaces", limit=1)
    assert [name for name, *_ in totals(walk)] == ["zebra", "apple", "mango"]
    assert len(walk.pages) == 3

    user.store(namespace="apple")
    poll = user.walk("namespaces", walk.cursor)
    assert totals(poll) == [("apple", 2, 0)]
    quiet = user.walk("namespaces", poll.cursor)
    assert totals(quiet) == []
    assert quiet.cursor


def test_limit_defaults_to_100_and_is_clamped_to_500(service, user):
    service.db.execute(
        "INSERT INTO vector_entries (id, owner, blob_id, namespace)"
        " SELECT n, %s, 'b', n FROM generate_series(1, 501) n",
        (user.owner,),
    )
    assert len(user.page("namespaces")["namespaces"]) == 100
    walk = user.walk("namespaces", limit=1000)
    assert [len(page["namespaces"]) for page in walk.pages] == [500, 1]
    assert sorted(name for name, *_ in totals(walk)) == sorted(map(str, range(1, 502)))


def test_deleting_the_newest_memory_moves_the_watermark_forward(user):
    user.store("old", blob_size_bytes=1)
    user.store("new", blob_size_bytes=10)
    before = user.walk("namespaces")
    user.delete("new")

    after = user.walk("namespaces", before.cursor)
    assert totals(after) == [("default", 1, 1)]
    assert after.all("namespaces")[0]["updated_at"] == user.page()["deleted"][0]["deleted_at"]


class TestAnAgentsEmptiedNamespace:
    NAME = "ana@example.com"

    @pytest.fixture
    def agent(self, service, user):
        return service.new_key(*scopes.ALL, owner=user.owner)

    def fill(self, agent):
        note = {"content": "tea", "path": "p", "bucket": self.NAME}
        return agent.post("/v1/remember", note).json()["id"]

    def erase(self, agent, memory_id):
        assert agent.post(f"/v1/memories/{memory_id}/forget", {"mode": "hard_delete"}).is_success

    def sweep_after(self, service, days):
        service.publish()
        service.pass_time(days=days)
        return service.operate("sweep")["NamespacesPurged"]

    def test_is_in_no_table_once_its_tombstones_are_purged(self, service, user, agent):
        memory_id = self.fill(agent)
        user.walk()
        self.erase(agent, memory_id)
        assert [self.sweep_after(service, days) for days in (29, 2)] == [0, 1]
        dump = [servers.postgres_folder() / "pg_dump", service.database_url]
        assert self.NAME not in subprocess.check_output(dump, text=True)

    def test_sends_only_a_cursor_that_missed_it_back_to_the_start(self, service, user, agent):
        user.store()
        memory_id = self.fill(agent)
        missed = user.walk("namespaces").cursor
        self.erase(agent, memory_id)
        told, replica = user.walk("namespaces", missed).cursor, Replica(user)
        for days in (20, 20):
            replica.poll()
            self.sweep_after(service, days)

        refused = user.get(user.path("namespaces", updated_after=missed))
        assert (refused.status_code, "start again" in refused.text) == (400, True)
        fresh = user.walk("namespaces", limit=1).cursor
        user.store(namespace="new")
        for cursor in (told, fresh):
            assert [n["name"] for n in user.page("namespaces", cursor)["namespaces"]] == ["new"]
        replica.assert_current()

    def test_leaves_the_owners_clock_where_it_was(self, service, user, agent):
        memory_id, replica = self.fill(agent), Replica(user)
        replica.poll()
        self.erase(agent, memory_id)
        for days in (20, 20):
            replica.poll()
            self.sweep_after(service, days)
        replica.poll()
        service.pass_time(days=-50)
        user.store("dated before the purge")
        assert replica.poll().ids == ["dated before the purge"]

    @pytest.mark.parametrize("from_before_the_upgrade", [False, True])
    def test_stays_if_the_relayer_has_used_it(self, service, user, agent, from_before_the_upgrade):
        relayers, agents = user.store(namespace=self.NAME), self.fill(agent)
        cursor = user.walk("namespaces").cursor
        if from_before_the_upgrade:
            service.db.execute("UPDATE memory_api.namespaces SET from_relayer = NULL")
        user.delete(relayers)
        service.publish()
        self.erase(agent, agents)
        assert self.sweep_after(service, 90) == 0
        assert user.page("namespaces", cursor)["namespaces"][0]["memory_count"] == 0

    def test_is_told_from_a_relayers_if_both_were_emptied_before_the_upgrade(
        self, service, user, agent
    ):
        other = service.new_user()
        relayers, agents = other.store(), self.fill(agent)
        service.publish()
        other.delete(relayers)
        self.erase(agent, agents)
        service.publish()
        service.db.execute("UPDATE memory_api.namespaces SET from_relayer = NULL")
        self.sweep_after(service, 31)
        assert service.value("SELECT array_agg(name) FROM memory_api.namespaces") == ["default"]


def test_a_move_changes_both_namespaces(user):
    user.store("m", namespace="a", blob_size_bytes=5)
    cursor = user.walk("namespaces").cursor
    user.store("m", namespace="b", blob_size_bytes=7)
    assert totals(user.walk("namespaces", cursor)) == [("a", 0, 0), ("b", 1, 7)]


def test_an_emptied_namespace_reaches_a_poller_however_late_but_leaves_fresh_walks(service, user):
    user.store(namespace="kept")
    user.store("m", namespace="emptied")
    held = user.walk("namespaces").cursor
    user.delete("m")
    assert ("emptied", 0, 0) in totals(user.walk("namespaces"))

    service.pass_time(days=31)
    service.operate("sweep")
    assert totals(user.walk("namespaces", held)) == [("emptied", 0, 0)]
    fresh = user.walk("namespaces", limit=1)
    assert totals(fresh) == [("kept", 1, 0)]
    assert totals(user.walk("namespaces", fresh.cursor)) == []


def test_a_namespace_that_changes_during_a_walk_comes_once_in_it(user):
    user.store(namespace="a")
    user.store(namespace="b")
    first = user.page("namespaces", limit=1)
    user.store(namespace="a")

    rest = user.walk("namespaces", first["next_cursor"], limit=1)
    assert totals(rest) == [("b", 1, 0)]
    assert totals(user.walk("namespaces", rest.cursor)) == [("a", 2, 0)]
