"""/docs in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.openapi.contract import OPERATIONS
from tests.support.browser import page  # noqa: F401

pytestmark = pytest.mark.slow
PATIENCE_MS = 90_000


@pytest.fixture
def docs(page, url):  # noqa: F811
    """The page, which must break no policy and ask no other host for anything."""
    problems, asked = [], []
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: asked.append(request.url))
    page.set_default_timeout(PATIENCE_MS)
    policy = page.goto(f"{url}/docs").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    yield page
    assert problems == []
    assert [each for each in asked if not each.startswith((f"{url}/", "data:", "blob:"))] == []


def opened(docs, operation_id):
    block = docs.locator(f".opblock[id$='-{operation_id}']")
    block.locator(".opblock-summary-control").click()
    block.locator(".responses-table").wait_for()
    return block


def test_it_lists_each_operation_under_one_prefix(docs):
    shown = [key for key in OPERATIONS if " /api/v1/" not in key]
    expect(docs.locator(".opblock")).to_have_count(len(shown), timeout=PATIENCE_MS)


def test_a_reader_can_enter_a_key_and_store_a_memory(docs, service):
    agent = service.new_key("memory:read", "memory:write")
    docs.get_by_role("button", name="Authorize", exact=True).click()
    form = docs.locator(".auth-container", has_text="mos_")
    form.locator("input").fill(agent.key)
    assert "x-signature" not in docs.locator(".modal-ux").inner_text()
    form.get_by_role("button", name="Apply credentials").click()
    docs.locator(".close-modal").click()

    block = opened(docs, "remember")
    block.get_by_role("button", name="Try it out").click()
    block.get_by_role("button", name="Execute").click()
    expect(block.locator(".live-responses-table")).to_contain_text("201", timeout=PATIENCE_MS)
    [memory] = agent.get("/v1/memories").json()["memories"]
    assert memory["content"] == "Ana prefers green tea"


def test_it_fits_a_phone(docs):
    docs.set_viewport_size({"width": 375, "height": 800})
    for operation_id in ("syncMemories", "remember", "recall"):
        opened(docs, operation_id)
    assert docs.evaluate("document.documentElement.scrollWidth") <= 375
