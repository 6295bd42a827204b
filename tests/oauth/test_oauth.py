"""The OAuth flow, and each way to misuse a code, a token, a redirect or a scope."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.auth import scopes
from memory_api.limits import budgets
from memory_api_cli.local.servers import free_port
from tests.support.command import run
from tests.support.oauth import ORIGIN, REDIRECT, App, call_tool, query_of, register, submit


@pytest.fixture(autouse=True)
def public_url(service):
    service.configure(PUBLIC_URL=ORIGIN)


@pytest.fixture
def app(service):
    return App(service)


@pytest.fixture
def person(service):
    return service.new_key(*scopes.ALL)


def works(service, access_token):
    return call_tool(service, access_token, "get_mcp_identity").status_code == 200


def error_of(response):
    return query_of(response)["error"] if response.is_redirect else response.json()["error"]


@pytest.mark.parametrize(
    ("public", "host", "issuer"),
    [
        ("http://127.0.0.1:8000", "LocalHost:8000", "http://localhost:8000"),
        ("http://127.0.0.1:8000", "localhost:9000", "http://127.0.0.1:8000"),
        ("http://127.0.0.1:8000", "other.example:8000", "http://127.0.0.1:8000"),
        (ORIGIN, "localhost:8000", ORIGIN),
    ],
)
def test_only_localhost_stands_for_the_public_address(service, public, host, issuer):
    service.configure(PUBLIC_URL=public)
    found = service.get("/.well-known/oauth-authorization-server", {"host": host})
    assert found.json()["issuer"] == issuer


def test_a_client_finds_its_way_from_a_401(service):
    refused = call_tool(service, None, "recall")
    metadata = f"{ORIGIN}/.well-known/oauth-protected-resource/mcp"
    assert (refused.status_code, refused.headers["www-authenticate"]) == (
        401,
        f'Bearer resource_metadata="{metadata}", scope="memory:read memory:write"',
    )
    for path in (metadata.removeprefix(ORIGIN), "/.well-known/oauth-protected-resource"):
        resource = service.get(path).json()
        assert (resource["resource"], resource["authorization_servers"]) == (
            f"{ORIGIN}/mcp",
            [ORIGIN],
        )
    server = service.get("/.well-known/oauth-authorization-server").json()
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (ORIGIN, ["S256"])


def test_the_flow_gives_tokens_that_are_stored_and_logged_nowhere(service, person):
    app = App(service, token_endpoint_auth_method="client_secret_post")
    secret = app.registered["client_secret"]
    approved = submit(service, app.authorize(), api_key=f" {person.key}\n")
    answer = query_of(approved)
    assert (approved.status_code, approved.headers["location"].partition("?")[0]) == (303, REDIRECT)
    assert answer == {"code": answer["code"], "state": "the state", "iss": ORIGIN}

    tokens = app.redeem(answer["code"], client_secret=secret).json()
    assert (tokens["scope"], tokens["expires_in"]) == ("memory:read memory:write", 3600)
    assert person.owner in call_tool(service, tokens["access_token"], "get_mcp_identity").text

    kept = json.dumps(service.logs) + "".join(
        service.value(f"SELECT string_agg(t::text, '') FROM memory_api.{table} t")
        for table in ("oauth_clients", "oauth_grants", "oauth_tokens", "api_keys")
    )
    for value in (
        secret,
        person.key[21:],
        answer["code"],
        tokens["access_token"],
        tokens["refresh_token"],
    ):
        assert value not in kept


def test_a_code_needs_its_own_verifier_client_redirect_and_resource(service, app, person):
    code = app.code(person.key)
    for changes, error in [
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"client_id": App(service).id}, "invalid_grant"),
        ({"client_id": "nobody\0"}, "invalid_client"),
        ({"redirect_uri": f"{REDIRECT}/other"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"grant_type": "password"}, "unsupported_grant_type"),
    ]:
        assert error_of(app.redeem(code, **changes)) == error, changes
    assert app.redeem(code, resource=f"{ORIGIN.upper()}/mcp/").status_code == 200


def test_a_code_used_twice_revokes_what_it_gave(service, app, person):
    code = app.code(person.key)
    tokens = app.redeem(code).json()
    assert error_of(app.redeem(code)) == "invalid_grant"
    assert not works(service, tokens["access_token"])
    assert error_of(app.refresh(tokens["refresh_token"])) == "invalid_grant"


def test_of_simultaneous_redemptions_one_succeeds(app, person):
    code = app.code(person.key)
    with ThreadPoolExecutor(6) as pool:
        statuses = [response.status_code for response in pool.map(app.redeem, [code] * 6)]
    assert sorted(statuses) == [200, 400, 400, 400, 400, 400]


def test_codes_and_tokens_expire(service, app, person):
    code, tokens, spare = app.code(person.key), app.tokens(person.key), app.tokens(person.key)
    service.pass_time(minutes=6)
    assert error_of(app.redeem(code)) == "invalid_grant"
    assert works(service, tokens["access_token"])
    service.pass_time(hours=1)
    assert not works(service, tokens["access_token"])
    assert app.refresh(tokens["refresh_token"]).status_code == 200
    service.pass_time(days=30)
    assert error_of(app.refresh(spare["refresh_token"])) == "invalid_grant"


def test_refresh_tokens_rotate_and_an_old_one_ends_the_grant(service, app, person):
    first = app.tokens(person.key)
    assert error_of(App(service).refresh(first["refresh_token"])) == "invalid_grant"
    second = app.refresh(first["refresh_token"]).json()
    assert second["refresh_token"] != first["refresh_token"]
    assert works(service, second["access_token"])
    service.pass_time(minutes=6)
    assert app.refresh(first["refresh_token"]).status_code == 200

    service.pass_time(minutes=5)
    assert error_of(app.refresh(first["refresh_token"])) == "invalid_grant"
    assert not works(service, second["access_token"])
    assert error_of(app.refresh(second["refresh_token"])) == "invalid_grant"


def test_a_refresh_can_narrow_a_token_but_never_widen_it(service, app, person):
    token = app.tokens(person.key)["refresh_token"]
    assert error_of(app.refresh(token, scope="memory:read memory:restore")) == "invalid_scope"
    narrow = app.refresh(token, scope="openid read:memories").json()
    assert (
        call_tool(service, narrow["access_token"], "remember", content="x", path="p").status_code
        == 403
    )
    assert app.refresh(narrow["refresh_token"]).json()["scope"] == "memory:read memory:write"


def test_each_token_works_only_in_its_own_place(service, app, person):
    code, tokens = app.code(person.key), app.tokens(person.key)
    for token in (code, tokens["refresh_token"]):
        assert not works(service, token)
    assert error_of(app.refresh(tokens["access_token"])) == "invalid_grant"
    assert error_of(app.redeem(tokens["refresh_token"])) == "invalid_grant"
    assert submit(service, app.authorize(), api_key=tokens["access_token"]).status_code == 403
    for path in ("/v1/recall?query=x", f"/v1/owners/{person.owner}/memories"):
        assert (
            service.get(path, {"authorization": f"Bearer {tokens['access_token']}"}).status_code
            == 401
        )
    service.configure(PUBLIC_URL="https://other.example")
    assert not works(service, tokens["access_token"])


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_revoking_either_token_ends_the_grant_but_only_for_its_client(service, app, person, kind):
    tokens = app.tokens(person.key)
    assert App(service).revoke(tokens[kind]).status_code == 200
    assert works(service, tokens["access_token"])
    assert app.revoke(tokens[kind]).status_code == 200
    assert not works(service, tokens["access_token"])
    assert error_of(app.refresh(tokens["refresh_token"])) == "invalid_grant"


def test_a_grant_ends_with_its_key(service, app, person):
    code, tokens = app.code(person.key), app.tokens(person.key)
    service.operate("revoke_key", key_id=person.key_id)
    assert not works(service, tokens["access_token"])
    assert error_of(app.refresh(tokens["refresh_token"])) == "invalid_grant"
    assert error_of(app.redeem(code)) == "invalid_grant"
    assert submit(service, app.authorize(), api_key=person.key).status_code == 403


@pytest.mark.parametrize("method", ["client_secret_post", "client_secret_basic"])
def test_a_confidential_client_must_show_its_secret(service, person, method):
    app = App(service, token_endpoint_auth_method=method)
    code = app.code(person.key)

    def redeem(secret):
        basic = {
            "authorization": "Basic " + base64.b64encode(f"{app.id}:{secret}".encode()).decode()
        }
        return (
            app.redeem(code, client_secret=secret)
            if method.endswith("post")
            else app.redeem(code, basic)
        )

    assert [redeem(s).status_code for s in ("", "wrong", app.registered["client_secret"])] == [
        401,
        401,
        200,
    ]


def test_unsafe_redirects_cannot_be_registered(service):
    for uri in (
        "http://app.example/",
        "javascript:alert(1)",
        "data:text/html,x",
        "file:///etc/passwd",
        "JavaScript://localhost/%0aalert(1)",
        "vbscript:x",
        "blob:https://app.example/1",
        "view-source:https://app.example/",
        "intent://scan/",
        "ms-msdt:/id",
        "cursor://app/callback#x",
        f"{REDIRECT}#x",
        "https://trusted.example@app.example/",
        "http://localhost.app.example/",
    ):
        assert (
            error_of(register(service, redirect_uris=[REDIRECT, uri])) == "invalid_redirect_uri"
        ), uri


def test_an_unregistered_redirect_or_client_is_shown_and_never_followed(app):
    for changes in (
        {"redirect_uri": "https://other.example/callback"},
        {"redirect_uri": f"{REDIRECT}/x"},
        {"redirect_uri": f"{REDIRECT}?x=1"},
        {"redirect_uri": "https://app.example:8443/callback"},
        {"client_id": "<b>unknown</b>"},
    ):
        response = app.authorize(**changes)
        assert (response.status_code, "location" in response.headers) == (400, False), changes
        assert "<b>" not in response.text
    assert app.service.get(f"{app.target()}&redirect_uri={REDIRECT}").status_code == 400


def test_a_loopback_redirect_may_change_its_port_and_nothing_else(service):
    app = App(service, redirect_uris=["http://127.0.0.1:5000/cb"])
    uris = ("http://127.0.0.1:6000/cb", "http://127.0.0.1:6000/other", "http://localhost:5000/cb")
    assert [app.authorize(redirect_uri=uri).status_code for uri in uris] == [200, 400, 400]


def test_a_bad_request_goes_back_only_to_a_client_that_someone_approved(service, app, person):
    stranger = App(service)
    app.tokens(person.key)
    for changes, error in [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ]:
        shown = stranger.authorize(**changes)
        assert (shown.status_code, "location" in shown.headers) == (400, False)
        answer = query_of(app.authorize(**changes))
        assert (answer["error"], answer["state"], answer["iss"]) == (error, "the state", ORIGIN), (
            changes
        )


def test_only_a_verified_client_gets_default_scopes(service, app, person):
    assert "not verified" in app.authorize().text
    assert run("clients", "verify", app.id, "--database-url", service.database_url).exit_code == 0
    assert "has verified" in app.authorize().text
    tokens = app.tokens(person.key, scope=None)
    assert tokens["scope"] == "memory:read memory:write"

    [listed] = json.loads(run("clients", "list", "--database-url", service.database_url).stdout)
    assert (listed["name"], listed["verified"], listed["grants"]) == ("Notes", True, 1)
    run("clients", "remove", app.id, "--database-url", service.database_url)
    assert not works(service, tokens["access_token"])


def test_a_grant_holds_only_what_was_asked_ticked_and_in_the_key(service, app):
    person = service.new_key("read:memories", "memory:write", "memory:restore")
    page = app.authorize(scope="openid READ:MEMORIES memory:write knowledge:read")
    ticked = ["memory:read", "memory:restore"]
    tokens = app.redeem(
        query_of(submit(service, page, api_key=person.key, scope=ticked))["code"]
    ).json()
    assert tokens["scope"] == "memory:read"

    refused = call_tool(service, tokens["access_token"], "remember", content="x", path="p")
    assert refused.status_code == 403
    assert (
        'error="insufficient_scope", scope="memory:read memory:write"'
        in refused.headers["www-authenticate"]
    )
    hopeless = call_tool(service, tokens["access_token"], "search_knowledge", query="q")
    assert hopeless.json()["result"]["content"][0]["text"] == "knowledge:read scope required"
    for nothing_usable in ([], ["knowledge:read"]):
        assert (
            "Tick at least one"
            in submit(service, page, api_key=person.key, scope=nothing_usable).text
        )


def test_a_wrong_key_shows_the_form_again_and_denial_needs_no_key(service, app):
    again = submit(service, app.authorize(), api_key="mos_mistyped", scope=["memory:read"])
    assert (again.status_code, "not valid" in again.text, "mos_mistyped" in again.text) == (
        403,
        True,
        False,
    )
    assert again.text.count(" checked") == 1
    denied = query_of(submit(service, again, decision="deny"))
    assert denied == {"error": "access_denied", "state": "the state", "iss": ORIGIN}


def test_the_form_cannot_be_forged(service, app, person):
    page, elsewhere = app.authorize(), app.authorize()
    other_request = app.target(scope="memory:hard_delete").replace("authorize", "consent")
    for forgery in (
        {"headers": {"cookie": ""}},
        {"headers": {"cookie": elsewhere.headers["set-cookie"].split(";")[0]}},
        {"headers": {"origin": "https://other.example"}},
        {"headers": {"origin": "null"}},
        {"form_token": None},
        {"form_token": "é"},
        {"target": other_request},
    ):
        assert submit(service, page, api_key=person.key, **forgery).status_code == 403, forgery
        assert service.refusal == "form_forged"
    assert service.value("SELECT count(*) FROM memory_api.oauth_grants") == 0


def test_the_page_cannot_be_framed_and_a_name_stays_text(service):
    page = App(service, client_name='<img src=x>"\u202eevil\0' + "x" * 500).authorize(state='"><i>')
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert (page.headers["x-frame-options"], page.headers["cache-control"]) == ("DENY", "no-store")
    assert page.headers["set-cookie"].startswith("__Host-")
    assert "&lt;img src=x&gt;&#34;evilxx" in page.text
    assert ("<img" in page.text, "<i>" in page.text, "x" * 100 in page.text) == (
        False,
        False,
        False,
    )
    for shown in ("app.example", "Read and search your memories"):
        assert shown in page.text


def test_registration_is_rate_limited_and_unused_clients_are_purged(service, person, monkeypatch):
    monkeypatch.setattr(budgets, "OAUTH_REGISTRATIONS_PER_HOUR", 3)
    _, used, verified = (App(service) for _ in range(3))
    refused = register(service)
    assert (refused.status_code, int(refused.headers["retry-after"]) > 3000) == (429, True)
    used.tokens(person.key)
    service.operate("verify_client", client_id=verified.id)

    for days, left in ((31, {used.id, verified.id}), (365, {verified.id})):
        service.pass_time(days=days)
        service.operate("sweep")
        assert {
            client["client_id"] for client in service.operate("list_clients")["clients"]
        } == left
    assert service.value("SELECT count(*) FROM memory_api.oauth_tokens") == 0


@pytest.mark.parametrize(
    "path", ["/oauth/register", "/oauth/token", "/oauth/revoke", "/oauth/consent"]
)
def test_junk_is_a_4xx(service, path):
    for content_type, body in [
        ("application/json", b'{"redirect_uris": null}'),
        ("application/json", b"[" * 5000),
        ("application/x-www-form-urlencoded", b"client_id=%ff%00&\xff"),
        ("application/x-www-form-urlencoded", b"a=1&" * 2000),
        ("multipart/form-data", b"x"),
        ("multipart/form-data; boundary=b", b"not the boundary"),
        ("text/plain", b"x" * 20_000),
    ]:
        headers = {"content-type": content_type, "authorization": "Basic é"}
        assert service.request("POST", path, headers, body).is_client_error, (
            body[:30],
            service.logs[-1],
        )


def test_our_own_outage_is_not_blamed_on_the_client(service, app):
    service.configure(DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}")
    assert app.authorize().status_code == 503
    assert error_of(app.refresh("mor_x")) == "temporarily_unavailable"
