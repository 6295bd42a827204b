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


def test_it_lists_each_operation_once(docs):
    expect(docs.locator(".opblock")).to_have_count(len(OPERATIONS), timeout=PATIENCE_MS)


def authorize(docs, credential):
    docs.get_by_role("button", name="Authorize", exact=True).click()
    [field] = docs.locator(".modal-ux input").all()
    expect(field).to_be_in_viewport(ratio=1)
    field.fill(credential)
    docs.get_by_role("button", name="Apply credentials").click()
    docs.locator(".close-modal").click()


def tried(docs, operation_id, **parameters):
    block = opened(docs, operation_id)
    block.get_by_role("button", name="Try it out").click()
    for name, value in parameters.items():
        block.get_by_placeholder(name, exact=True).fill(value)
    with docs.expect_response(lambda reply: "/v1/" in reply.url) as waiting:
        block.get_by_role("button", name="Execute").click()
    assert waiting.value.ok
    return waiting.value.json()


def test_a_reader_can_paste_a_key_store_a_memory_and_browse_to_it(docs, service):
    authorize(docs, f' "Bearer {service.new_key("memory:read", "memory:write").key}" ')
    made = tried(docs, "remember")
    owner = tried(docs, "validateKey")["owner_id"]
    [memory] = tried(docs, "browseMemories", owner=owner)["memories"]
    assert memory["memory_id"] == made["id"]


def test_the_same_field_takes_an_owner_token(docs, user):
    user.store_many(3)
    authorize(docs, user.token())
    assert tried(docs, "getSummary", owner=user.owner)["memory_count"] == 3


def test_a_route_that_needs_a_signature_is_not_offered_to_try(docs):
    block = opened(docs, "whoami")
    expect(block).to_contain_text("cannot be tried here")
    expect(block.get_by_role("button", name="Try it out")).to_have_count(0)


def test_a_slash_at_the_end_leads_to_the_same_page(docs, url):
    docs.goto(f"{url}/docs/")
    assert docs.url == f"{url}/docs"
    opened(docs, "remember")


def test_it_fits_a_phone(docs):
    docs.set_viewport_size({"width": 375, "height": 800})
    for operation_id in ("syncMemories", "remember", "recall"):
        opened(docs, operation_id)
    assert docs.evaluate("document.documentElement.scrollWidth") <= 375
