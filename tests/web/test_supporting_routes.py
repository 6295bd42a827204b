"""What SDKs and browsers need around the read routes, and what every reply has in common."""

import json

import pytest

from memory_api.config import provenance
from memory_api.config.settings import SettingsError, load
from memory_api_cli.local.chain import LOCAL_IDS
from memory_api_cli.local.servers import free_port
from memory_api_common import VERSION

ORIGIN = "https://console.example"


def test_version_has_what_the_sdks_check(service):
    version = service.get("/version").json()
    assert version["apiVersion"] == "1.0.0"
    assert (version["relayerVersion"], version["build"]) == (VERSION, provenance.build())
    assert version["minSupportedSdk"] == {"typescript": "0.0.4", "python": "0.1.0", "mcp": "0.0.1"}


def test_health_is_ok_when_both_stores_work(service):
    response = service.get("/health")
    assert (response.status_code, response.json()["status"]) == (200, "ok")
    assert response.json().items() >= service.get("/version").json().items()
    assert service.request("HEAD", "/health", {}).status_code == 200


@pytest.mark.parametrize(
    ("setting", "scheme", "checks"),
    [
        ("DATABASE_URL", "postgresql", {"postgres": "down", "redis": "ok", "feed": "down"}),
        ("REDIS_URL", "redis", {"postgres": "ok", "redis": "down", "feed": "ok"}),
    ],
)
def test_health_names_the_store_that_is_down(service, setting, scheme, checks):
    service.configure(**{setting: f"{scheme}://127.0.0.1:{free_port()}"})
    response = service.get("/health")
    assert (response.status_code, response.json()["checks"]) == (503, checks)
    assert service.request("HEAD", "/ready", {}).status_code == 503


def test_stats_gives_a_namespaces_totals_and_the_owner(user):
    user.store_many(3, "work")
    totals = {"memory_count": 3, "storage_bytes": 6, "namespace": "work", "owner": user.owner}
    assert user.post("/api/stats", {"namespace": "work"}).json() == totals
    empty = totals | {"memory_count": 0, "storage_bytes": 0, "namespace": "default"}
    assert user.post("/api/stats", {}).json() == empty


def test_stats_refuses_bad_bodies(user):
    for body, status, message in [
        ({"namespace": ""}, 400, "namespace cannot be empty"),
        ({"namespace": "é" * 128}, 400, "namespace exceeds maximum length of 255 bytes"),
        ({"namespace": "a\0"}, 400, "namespace contains a NUL byte"),
        ({"namespace": "\ud800"}, 400, "the request body is not valid JSON"),
        (b"", 400, "the request body is not valid JSON"),
        ([], 422, "invalid request body: Expected `object`, got `array`"),
    ]:
        response = user.post("/api/stats", body)
        assert (response.status_code, response.json()) == (status, {"error": message})


def test_whoami_is_for_signers_only(service, user):
    assert user.get("/api/whoami").json() == {
        "account_id": user.account_id,
        "owner": user.owner,
        "package_id": LOCAL_IDS["MEMWAL_PACKAGE_ID"],
    }
    assert service.get("/api/whoami", user.bearer()).status_code == 401


def test_an_unknown_route_is_our_own_404(service, user):
    for method, path in [("GET", "/x"), ("GET", user.path() + "/"), ("DELETE", user.path())]:
        response = service.request(method, path)
        assert (response.status_code, response.json()) == (404, {"error": "not found"})
    for_an_agent = service.request("POST", "/v1/recall")
    assert (for_an_agent.status_code, list(for_an_agent.json())) == (404, ["detail"])


def test_a_preflight_allows_the_signing_headers(service, user):
    service.configure(ALLOWED_ORIGINS=f"http://other.example , {ORIGIN.upper()}/")
    response = service.request("OPTIONS", user.path(), {"origin": ORIGIN})
    allowed = set(response.headers["access-control-allow-headers"].split(", "))
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, ORIGIN)
    assert allowed >= {*user.sign("/"), "authorization", "content-type"}
    assert "x-service-credential" not in allowed


def test_a_browser_can_read_every_kind_of_error(service, user):
    service.configure(ALLOWED_ORIGINS=ORIGIN, READ_API_RATE_LIMIT_PER_MINUTE=1)
    bad = user.path(limit=0)
    for target, headers, status in [
        (bad, {}, 401),
        (bad, user.sign(bad), 400),
        (bad, user.sign(bad), 429),
        ("/nowhere", {}, 404),
    ]:
        response = service.get(target, headers | {"origin": ORIGIN})
        exposed = set(response.headers["access-control-expose-headers"].split(", "))
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (
            status,
            ORIGIN,
        )
        assert exposed >= {"retry-after", "x-auth-error", "x-ratelimit-remaining", "x-request-id"}


@pytest.mark.parametrize("allowed", ["", "https://console.example.other"])
def test_other_origins_are_granted_nothing(service, allowed):
    service.configure(ALLOWED_ORIGINS=allowed)
    for method in ("GET", "OPTIONS"):
        response = service.request(method, "/version", {"origin": ORIGIN})
        assert not [name for name in response.headers if name.startswith("access-control")]


def test_the_request_id_is_the_callers_if_it_is_safe_and_is_logged(service):
    for sent, echoed in (("trace-1:a", True), ("bad id\r\n", False), ("x" * 129, False)):
        given = service.get("/version", {"x-correlation-id": sent}).headers["x-request-id"]
        assert (given == sent) == echoed
        assert service.logs[-1]["request_id"] == given
    assert len(service.logs) == 3


def test_an_internal_error_shows_a_trace_id_and_logs_no_values(service, user):
    service.configure(DATABASE_URL=service.database_url.replace(":pw@", ":hunter2@"))
    headers = user.bearer()
    response = service.get(user.path(), headers)
    trace = response.headers["x-request-id"]
    assert (response.status_code, response.json()) == (
        500,
        {"error": f"Internal server error (traceId: {trace})"},
    )
    [line] = service.logs
    assert (line["level"], line["error"]["type"]) == ("ERROR", "psycopg.OperationalError")
    assert "hunter2" not in json.dumps(line)
    assert headers["authorization"][7:] not in json.dumps(line)


def test_only_an_unusual_log_line_carries_metrics(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1)
    assert [user.get().status_code for _ in range(2)] == [200, 429]
    usual, refused = service.logs
    assert (usual["Latency"] > 0, len(json.dumps(usual, separators=",:")) < 360) == (True, True)
    assert (refused["Stack"], refused["RateLimited"]) == ("local", 1)
    assert refused["_aws"]["CloudWatchMetrics"] == [
        {
            "Namespace": "MemoryApi",
            "Dimensions": [["Stack"]],
            "Metrics": [{"Name": "RateLimited", "Unit": "Count"}],
        }
    ]


def test_a_well_formed_traceparent_is_logged(service):
    trace = f"00-{'a1' * 16}-{'b2' * 8}-01"
    for sent in (trace, f"{trace} and a secret"):
        service.get("/version", {"traceparent": sent})
    assert [line.get("traceparent") for line in service.logs] == [trace, None]


def test_connections_that_died_while_idle_do_not_fail_the_next_request(service, user):
    user.get()
    service.db.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    service.redis.client_kill_filter(_type="normal", skipme=True)
    assert user.get().status_code == 200


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("READ_API_RATE_LIMIT_PER_MINUTE", "0"),
        ("READ_API_RATE_LIMIT_PER_MINUTE", "many"),
        ("OWNER_TOKEN_SECRET", "too-short"),
        ("MEMWAL_PACKAGE_ID", "0xzz"),
        ("SUI_NETWORK", "moonnet"),
        ("REDIS_URL", "cache.example:6379"),
        ("ALLOWED_ORIGINS", "https://a.example/path"),
        ("ALLOWED_ORIGINS", "a.example"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(SettingsError, match=name):
        load({name: value})


def test_settings_are_read_as_people_type_them():
    typed = {
        "SUI_NETWORK": " Testnet ",
        "MEMWAL_PACKAGE_ID": "AB",
        "TEMPORARY_AGENTS_ENABLED": "TRUE",
    }
    read = load(typed)
    assert (read.sui_network, read.memwal_package_id) == ("testnet", "0x" + "ab".zfill(64))
    assert read.temporary_agents_enabled is True
