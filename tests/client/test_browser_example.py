"""examples/browser.html in Chromium, served from another origin."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from memory_api_cli.local import http
from tests.support.browser import page  # noqa: F401
from tests.support.command import eventually

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[2] / "examples" / "browser.html"


@pytest.fixture
def tab(service, url, page):  # noqa: F811
    with http.serving(HTMLResponse(EXAMPLE.read_text("utf-8"))) as origin:
        service.configure(ALLOWED_ORIGINS=origin)
        page.goto(origin)
        page.get_by_label("Server").fill(f"{url}/")
        yield page


def enter(tab, token):
    tab.get_by_label("Owner token").fill(f' "Bearer {token}" ')
    tab.get_by_role("button", name="Sync").click()


def says(tab, text):
    expect(tab.get_by_role("status")).to_contain_text(text, timeout=60_000)


def test_it_follows_writes_deletions_a_new_token_and_a_resync(service, user, tab):
    user.store_many(501)
    enter(tab, user.token())
    says(tab, "Memories: 501")

    user.store("newest", namespace="<b>text</b>")
    says(tab, "Memories: 502")
    expect(tab.locator("tbody tr").first).to_contain_text("<b>text</b>")

    enter(tab, user.token(expires_at=1))
    says(tab, "has expired")
    service.db.execute("DELETE FROM vector_entries WHERE blob_size_bytes > 401")
    with tab.expect_request(
        lambda request: request.method == "GET" and "/memories" in request.url
    ) as first:
        enter(tab, user.token())
    assert "updated_after" in first.value.url
    says(tab, "Memories: 402")

    with service.db.transaction():
        user.delete("newest")
        service.db.execute("SELECT routines.publish_outbox(%s)", (user.owner,))
        service.db.execute("DELETE FROM memory_api.feed WHERE deleted")
    service.operate("resync")
    says(tab, "Memories: 401")

    enter(tab, service.new_user().token())
    says(tab, "Memories: 0")


def test_it_hears_of_changes_by_its_socket_and_replaces_one_that_closes(
    service, user, pushing, tab
):
    def socket_id():
        return service.value("SELECT max(id) FROM memory_api.watchers")

    enter(tab, user.token())
    says(tab, "Memories: 0")
    first = socket_id()
    user.store()
    says(tab, "Memories: 1")

    with service.db.transaction():
        service.pass_time(minutes=1)
        service.db.execute("SELECT routines.purge_sockets()")
    eventually(lambda: socket_id() not in (None, first))
    user.store()
    says(tab, "Memories: 2")


def test_it_names_the_cause_of_a_failure(service, user, tab):
    enter(tab, "mos_a_key")
    says(tab, "not an owner token")
    tab.reload()
    enter(tab, user.token()[:-9] + "…")
    says(tab, "not an owner token")
    service.configure(ALLOWED_ORIGINS="")
    enter(tab, user.token())
    says(tab, "ALLOWED_ORIGINS")
