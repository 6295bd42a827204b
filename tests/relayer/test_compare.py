"""`memory-api compare`, between the real handlers and a stand-in relayer on the same rows."""

import itertools
import json
import random
import time

import httpx
import pytest
from click.testing import CliRunner
from nacl.signing import SigningKey

from memory_api.web import cors
from memory_api_cli.comparison import listings
from memory_api_cli.comparison.rules import Verdict, judge
from memory_api_cli.local import http
from memory_api_cli.main import main
from memory_api_cli.server.gateway import Gateway
from memory_api_common.addresses import address_of
from tests.client.relayer import ACCOUNT, OWNER, Relayer
from tests.promises.sabotage import break_sql
from tests.relayer.stand_in import StandIn
from tests.support.service import SERVICE_CREDENTIAL, User

APP = "https://app.example.com"


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture
def user(service):
    key = SigningKey.generate()
    service.ledger.add_account(OWNER, ACCOUNT)
    service.ledger.add_key(ACCOUNT, bytes(key.verify_key), "cli")
    return User(service, OWNER, ACCOUNT, key)


@pytest.fixture(scope="module")
def servers():
    """Two for the whole module, since each takes a while to stop."""

    class Switch:
        async def __call__(self, scope, receive, send):
            await self.app(scope, receive, send)

    switch = Switch()
    with http.serving(switch) as switch.url, http.serving(Gateway()) as ours:
        yield switch, ours


@pytest.fixture
def relayer(user, servers):
    switch, _ = servers
    switch.app = relayer = StandIn(user)
    relayer.url = switch.url
    for memory_id, namespace in {"a": "work", "b": "work", "c": "home"}.items():
        relayer.store(memory_id, namespace)
    return relayer


@pytest.fixture
def compare(relayer, user, servers):
    env = {"MEMWAL_PRIVATE_KEY": bytes(user.key).hex(), "MEMWAL_ACCOUNT_ID": ACCOUNT}

    def compare(*options, url=relayer.url, **changes):
        words = ["compare", url, "--url", servers[1], *options]
        return CliRunner().invoke(main, words, env=env | changes, catch_exceptions=False)

    return compare


def report_of(result):
    report = json.loads(result.stdout)
    assert result.exit_code == (report["faults"] > 0)
    return report


def only_on_the_relayer(relayer, *arguments, **options):
    Relayer.store(relayer, *arguments, **options)


def walks(relayer):
    return sum(request.url.path.endswith("/agents") for request in relayer.requests)


def test_equal_servers_are_read_once_and_pass(relayer, compare):
    result = compare(url=f" {relayer.url.upper()}/ ")
    assert (result.exit_code, walks(relayer)) == (0, 1)
    assert "ok       memories      3 on the relayer, 3 here, 0 wrong" in result.stdout
    assert "Name the origins of your web pages" in result.stdout


def test_each_kind_of_fault_is_listed(relayer, user, compare, monkeypatch):
    monkeypatch.setattr(listings, "AGENTS_CACHE_SECONDS", 0)
    only_on_the_relayer(relayer, "missing", "lost")
    only_on_the_relayer(relayer, "a", "work", size=7)
    user.store("extra", namespace="home")
    relayer.agents[0]["label"] = "renamed"

    report = report_of(compare("--json"))
    assert report["memories"]["differences"] == [
        {"id": "a", "relayer": {"size": 7}, "here": {"size": 1}},
        {"id": "extra", "relayer": None, "here": {}},
        {"id": "missing", "relayer": {}, "here": None},
    ]
    assert report["namespaces"]["differences"] == [
        {"id": "home", "relayer": {"memory_count": 1}, "here": {"memory_count": 2}},
        {"id": "lost", "relayer": {}, "here": None},
        {"id": "work", "relayer": {"storage_used": 8}, "here": {"storage_used": 2}},
    ]
    assert report["agents"]["differences"][0]["relayer"] == {"label": "renamed"}
    assert report["faults"] == 7

    said = compare("--limit", "1").stdout
    assert "a: size is 7 on the relayer, 1 here\n           2 more." in said


def test_users_text_stays_text_in_a_terminal(relayer, compare):
    only_on_the_relayer(relayer, "\x1b]0;title\x07", "work\u202e")
    said = compare().stdout
    assert "\\x1b]0;title\\x07: only on the relayer" in said
    assert "work\\u202e: only on the relayer" in said


def test_differences_that_are_meant_are_counted_and_are_no_faults(service, relayer, user, compare):
    agent = service.new_key("memory:write", owner=OWNER)
    for bucket in ("work", "notes"):
        stored = agent.post("/v1/remember", {"content": bucket, "path": "p", "bucket": bucket})
        assert stored.is_success
    relayer.store("dated", expires_at="2099-01-09T00:00:00Z")
    service.db.execute("UPDATE vector_entries SET expires_at = '2099-01-01' WHERE id = 'dated'")
    relayer.store("gone", "emptied")
    service.publish()
    relayer.delete("gone")
    relayer.let_a_month_pass()

    report = report_of(compare("--json"))
    assert report["faults"] == 0
    assert report["memories"]["intended"] == {"agents_memory": 2, "expiry": 1}
    assert report["namespaces"]["intended"] == {"empty_namespace": 2}


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ({"expires_at": "2030-01-01T00:00:00.000+00:00"}, Verdict()),
        (
            {"end_epoch": 9, "expires_at": "2020-01-01T00:00:00Z", "status": "expired"},
            Verdict((), "expiry"),
        ),
        ({"expires_at": "2029-12-25T00:00:00Z", "size": 2}, Verdict(("size",), "expiry")),
        ({"end_epoch": None}, Verdict(("end_epoch",))),
        ({"expires_at": None}, Verdict(("expires_at",))),
        ({"status": "expired"}, Verdict(("status",))),
    ],
)
def test_another_expiry_is_meant_but_a_lost_one_is_not(ours, verdict):
    relayers = {"end_epoch": 5, "expires_at": "2030-01-01T00:00:00Z", "status": "active", "size": 1}
    assert judge("memories", relayers, relayers | ours) == verdict


@pytest.mark.parametrize("seed", range(3))
def test_writes_between_the_requests_are_no_faults_and_hide_none(relayer, compare, seed):
    chance, sizes = random.Random(seed), itertools.count(2)

    def write(_):
        for memory_id in chance.sample("defghijklm", 3):
            if memory_id in relayer.rows and chance.random() < 0.5:
                relayer.delete(memory_id)
            else:
                relayer.store(memory_id, chance.choice("xyz"), next(sizes))

    relayer.after = write
    report = report_of(compare("--json"))
    assert (report["faults"], walks(relayer)) == (0, 2)
    assert report["memories"]["changing"] > 0

    only_on_the_relayer(relayer, "c", "home", size=9)
    report = report_of(compare("--json"))
    assert [each["id"] for each in report["memories"]["differences"]] == ["c"]
    assert report["faults"] == 2


def test_a_write_that_commits_behind_the_relayers_cursor_is_no_fault(relayer, compare):
    def commit_late(request):
        if request.url.path.endswith("/memories") and "late" not in relayer.rows:
            relayer.store("late")
            relayer.rows["late"] = 1, *relayer.rows["late"][1:]

    relayer.after = commit_late
    report = report_of(compare("--json"))
    assert (report["faults"], report["memories"]["relayer"], walks(relayer)) == (0, 4, 2)


def test_a_feed_that_stands_still_is_wrong_though_the_relayer_is_busy(service, relayer, compare):
    service.publish()
    break_sql(service, "note_changes", "IF NOT FOUND THEN", "IF true THEN")
    sizes = itertools.count(2)
    relayer.after = lambda _: relayer.store("a", "work", next(sizes))
    report = report_of(compare("--json"))
    assert (report["memories"]["faults"], report["namespaces"]["faults"]) == (1, 1)


def test_a_new_key_is_given_time_to_leave_the_relayers_cache(
    service, relayer, compare, monkeypatch
):
    monkeypatch.setattr(listings, "AGENTS_CACHE_SECONDS", 0.5)
    key = bytes(SigningKey.generate().verify_key)
    service.ledger.add_key(ACCOUNT, key, "new")
    fresh = [*relayer.agents, {"label": "new", "sui_address": address_of(key)}]
    expires = time.monotonic() + 0.5

    def after(request):
        if request.url.path.endswith("/agents") and walks(relayer) > 1:
            return time.monotonic() > expires and httpx.Response(200, json={"agents": fresh})
        return None

    relayer.after = after
    assert (compare().exit_code, walks(relayer)) == (0, 2)


@pytest.mark.parametrize(
    ("relayers", "ours", "outcome", "said"),
    [
        ([APP], "", "failed", f"Add {APP} to the stack's AllowedOrigins"),
        ([APP], APP, "ok", f"A page on {APP} can call this API"),
        ([], "", "failed", "can call neither server"),
        (["*"], APP, "failed", "Add * to the stack's AllowedOrigins"),
    ],
)
def test_a_page_that_would_be_locked_out_is_a_fault(
    service, relayer, compare, relayers, ours, outcome, said
):
    relayer.origins = relayers
    service.configure(ALLOWED_ORIGINS=ours)
    report = report_of(compare("--json", "--origin", f" HTTPS://App.example.com:443/home, {APP}/"))
    check = report["checks"][0]
    assert (check["outcome"], said in check["detail"]) == (outcome, True)
    assert report["faults"] == (outcome == "failed")


def test_a_header_that_a_page_would_lose_is_a_fault(service, relayer, compare, monkeypatch):
    relayer.origins = [APP]
    service.configure(ALLOWED_ORIGINS=APP)
    for name, dropped in {"REQUEST_HEADERS": "x-nonce", "EXPOSED_HEADERS": "retry-after"}.items():
        monkeypatch.setattr(cors, name, [each for each in getattr(cors, name) if each != dropped])
    result = compare("--origin", APP)
    assert result.exit_code == 1
    assert "could no longer send x-nonce, read retry-after" in result.stdout


@pytest.mark.parametrize("same_secret", [True, False])
def test_the_service_credential_shows_whether_the_relayers_tokens_pass_here(
    relayer, compare, same_secret
):
    relayer.token_secret += "" if same_secret else " and more"
    env = {"MEMWAL_PRIVATE_KEY": "", "MEMORY_API_SERVICE_CREDENTIAL": SERVICE_CREDENTIAL}
    result = compare("--owner", OWNER, **env)
    assert result.exit_code == (not same_secret)
    assert f"{'accepts' if same_secret else 'refuses'} the relayer's tokens" in result.stdout
    assert SERVICE_CREDENTIAL not in result.output


def test_an_api_key_is_never_sent_to_the_relayer(service, relayer, compare):
    key = service.new_key("memory:read", owner=OWNER).key
    result = compare(MEMWAL_PRIVATE_KEY="", MEMORY_API_KEY=key)
    assert (result.exit_code, relayer.requests, key in result.output) == (2, [], False)


def test_a_failure_names_its_side_and_never_exits_as_a_difference_does(
    service, relayer, user, compare, servers
):
    for status, exit_code in {401: 3, 404: 2, 200: 2}.items():
        relayer.after = lambda _, status=status: httpx.Response(status)
        result = compare()
        assert (result.exit_code, f"The relayer ({relayer.url})" in result.stderr) == (
            exit_code,
            True,
        )
    for result in (compare(url="relayer"), compare(url=servers[1]), compare("--origin", "app")):
        assert (result.exit_code, result.stdout) == (2, "")
    result = compare(MEMWAL_PRIVATE_KEY=bytes(SigningKey.generate()).hex())
    assert (result.exit_code, "This API (" in result.stderr) == (3, True)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_this_api_is_not_taken_for_the_relayer_under_any_name(compare, servers, host):
    result = compare(url=servers[1].replace("127.0.0.1", host))
    assert (result.exit_code, "leads to a Memory API" in result.stderr) == (2, True)


def test_the_relayer_is_not_taken_for_this_api(relayer, compare):
    result = compare("--url", relayer.url)
    assert (result.exit_code, "does not answer as a Memory API" in result.stderr) == (2, True)
