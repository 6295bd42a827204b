"""The console's jobs in a real browser, under its content policy, with an accessibility check."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock
from urllib.parse import parse_qsl, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memory_api.console import imports, memory_list
from memory_api.errors import Unavailable
from memory_api_common import import_pages
from tests.support.browser import page  # noqa: F401
from tests.support.node_programs import openid_provider
from tests.support.oauth import ORIGIN, App
from tests.support.writer import Writer

pytestmark = pytest.mark.slow
expect.set_options(timeout=20_000)


@pytest.fixture
def tab(page, url, service):  # noqa: F811
    """It fails the test if a script breaks, or the content policy blocks anything."""
    service.configure(PUBLIC_URL=url)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.goto(url)
    yield page
    assert faults == []


def sign_in(tab, credential):
    tab.keyboard.type(credential)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", name="Overview")).to_be_visible()


def press(tab, name, role="button"):
    tab.get_by_role(role, name=name, exact=True).last.click()


def test_a_person_finds_edits_deletes_restores_and_erases_a_memory(tab, agent):
    sign_in(tab, agent.key)
    press(tab, "Memories", "link")
    expect(tab.get_by_text("No memories yet")).to_be_visible()
    memory_id = agent.remember("Drinks green tea")
    agent.remember("<img src=x onerror=alert(1)>")
    # They appear without a reload.
    expect(tab.get_by_role("link", name="<img src=x onerror=alert(1)>")).to_be_visible()

    tab.get_by_role("searchbox").fill("tea")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("list", name="Memories").get_by_role("link")).to_have_count(1)
    press(tab, "Drinks green tea", "link")
    tab.get_by_text("Edit", exact=True).click()
    tab.get_by_role("textbox", name="Text").fill("\nDrinks black tea\n")
    press(tab, "Save")
    expect(tab.get_by_role("region", name="History")).to_contain_text("Drinks green tea")
    assert agent.memory(memory_id)["content"] == "\nDrinks black tea\n"

    press(tab, "Delete")
    press(tab, "Undo")
    expect(tab.get_by_role("status")).to_contain_text("restored")
    expect(tab.get_by_role("searchbox")).to_have_value("tea")
    tab.get_by_role("link", name="Drinks black tea").click()
    press(tab, "Erase")
    expect(tab.get_by_role("button", name="Cancel")).to_be_focused()
    expect(tab.get_by_role("alertdialog")).to_contain_text("Drinks black tea")
    beneath = tab.locator("[action*=delete] button").bounding_box()
    tab.mouse.click(beneath["x"] + 5, beneath["y"] + 5)
    tab.get_by_role("button", name="Cancel").focus()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("status")).to_contain_text("Erased")
    assert len(agent.listed(status="all")) == 1


def test_a_person_imports_in_steps_and_downloads_an_export(tab, agent, tmp_path, monkeypatch):
    monkeypatch.setattr(imports, "STEP_SECONDS", 0)
    monkeypatch.setattr(import_pages, "PAGE_LINES", 2)
    sign_in(tab, agent.key)
    press(tab, "Import and export", "link")
    file = tmp_path / "notes.csv"
    file.write_bytes("content\nCafé\nB\nC\nD\nE\n".encode("cp1252"))
    tab.locator("[type=file]").set_input_files(file)
    press(tab, "Import")
    expect(tab.get_by_role("alert")).to_contain_text("cp1252")
    tab.get_by_text("More options", exact=True).click()
    tab.get_by_label("Encoding").fill("cp1252")
    press(tab, "Import")
    expect(tab.get_by_text("Imported 5.")).to_be_visible()
    with tab.expect_download() as download:
        press(tab, "Download the export", "link")
    assert "Café" in download.value.path().read_text("utf-8")


def test_the_list_says_when_its_updates_are_refused(tab, agent, monkeypatch):
    sign_in(tab, agent.key)
    press(tab, "Memories", "link")
    expect(tab.get_by_text(memory_list.IS_LIVE)).to_be_visible()
    with monkeypatch.context() as broken:
        broken.setattr(memory_list, "_found", Mock(side_effect=Unavailable("Down", reason="test")))
        expect(tab.get_by_text("Updates are paused")).to_be_visible()
    expect(tab.get_by_text(memory_list.IS_LIVE)).to_be_visible()
    tab.context.set_offline(True)
    expect(tab.get_by_text("the server does not answer")).to_be_visible()


def slow_down(tab):
    network = {"offline": False, "latency": 400, "downloadThroughput": -1, "uploadThroughput": -1}
    browser = tab.context.new_cdp_session(tab)
    browser.send("Network.enable")
    browser.send("Network.emulateNetworkConditions", network)


def test_double_clicks_on_a_slow_network_and_back_after_signing_out(tab, url, service, agent):
    def double_click(name):
        tab.get_by_role("button", name=name).last.dblclick(delay=60, no_wait_after=True)

    slow_down(tab)
    code = service.request("POST", "/v1/auth/device/start").json()["user_code"]
    tab.goto(f"{url}/device?code={code}")
    tab.get_by_label("Your API key").fill(agent.key)
    double_click("Approve")
    expect(tab.get_by_text("Login approved")).to_be_visible()
    tab.goto(f"{url}/console/keys")
    tab.get_by_text("New key", exact=True).click()
    tab.get_by_label("Label").fill("Laptop")
    double_click("Create key")
    expect(tab.get_by_role("region", name="Your new key")).to_contain_text("mos_")
    assert agent.get("/v1/keys").text.count("Laptop") == 1

    for text in ("Tea", "Cake", "Soup"):
        agent.remember(text)
    press(tab, "Memories", "link")
    tab.get_by_label("Tick this page").check()
    tab.get_by_label("Tick Soup").uncheck()
    press(tab, "Delete the ticked")
    double_click("Delete 2 memories")
    expect(tab.get_by_role("status")).to_contain_text("Deleted: 2 memories.")

    press(tab, "Sign out")
    tab.wait_for_url("**/sign-in")
    while "/device" not in tab.url:
        tab.evaluate("history.back()")
        tab.wait_for_timeout(1500)
    tab.reload()
    tab.goto(url)
    expect(tab.get_by_label("API key or owner token")).to_be_visible()


def test_an_import_holds_its_file_and_says_when_it_is_cut_off(tab, agent, monkeypatch):
    def choose(data):
        file = {"name": "a.csv", "mimeType": "text/csv", "buffer": data}
        tab.locator("[type=file]").set_input_files(file)
        press(tab, "Import")

    monkeypatch.setattr(imports, "STEP_SECONDS", 0)
    monkeypatch.setattr(import_pages, "PAGE_LINES", 1)
    sign_in(tab, agent.key)
    press(tab, "Import and export", "link")
    choose(b"x" * (imports.MOST_UPLOAD_BYTES + 1))
    expect(tab.get_by_role("alert")).to_contain_text("4 MB")
    slow_down(tab)
    choose(b"text\n" + b"\n".join(b"row %d" % n for n in range(200)))
    expect(tab.get_by_text("rows are done")).to_be_visible()
    expect(tab.locator("fieldset")).to_have_attribute("inert", "")
    tab.route("**/transfer", lambda route: route.abort())
    expect(tab.get_by_role("alert")).to_contain_text("The import stopped")
    tab.unroute("**/transfer")
    choose(b"text\nanother")
    expect(tab.get_by_text("Imported 1.")).to_be_visible()


def test_a_person_signs_in_at_the_provider_and_makes_a_team(tab, url, service):
    with openid_provider(url) as chosen:
        service.configure(**chosen)
        tab.reload()
        press(tab, "Sign in with your account", "link")
        tab.locator("[name=claims]").fill(
            '{"sub":"1","email":"ana@example.com","email_verified":true}'
        )
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("heading", name="Overview")).to_be_visible()
    press(tab, "Teams", "link")
    tab.get_by_label("Name").fill("Research")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("list", name="Members")).to_contain_text("ana@example.com")


def test_a_person_manages_knowledge_keys_assistants_and_teams(tab, url, service, agent):
    team = service.operate("create_team", name="Research")["team_id"]
    service.operate("set_member", team=team, member=agent.owner, role="editor")
    service.configure(PUBLIC_URL=ORIGIN)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: App(service).tokens(agent.key)).result()
    service.configure(PUBLIC_URL=url)
    sign_in(tab, agent.key)
    press(tab, "Knowledge", "link")
    tab.get_by_text("Personal").first.click()
    press(tab, "Research editor", "link")
    tab.get_by_label("Name").fill("Handbook")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", name="Handbook")).to_be_visible()
    assert "Handbook" in agent.get(f"/v1/knowledge-bases?team_id={team}").text
    assert "Handbook" not in agent.get("/v1/knowledge-bases").text

    press(tab, "Keys", "link")
    expect(tab.get_by_text("Research")).to_have_count(0)
    tab.get_by_text("New key", exact=True).click()
    tab.get_by_label("Label").fill("Laptop")
    press(tab, "Create key")
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    expect(tab.get_by_role("button", name="Copy")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("button", name="Copied")).to_be_visible()
    key = tab.get_by_role("region", name="Your new key").locator("pre").inner_text()
    assert tab.evaluate("navigator.clipboard.readText()") == key
    assert service.get("/v1/memories", {"x-api-key": key}).status_code == 200

    press(tab, "Assistants", "link")
    press(tab, "Disconnect")
    tab.get_by_role("alertdialog").get_by_role("button", name="Disconnect").click()
    expect(tab.get_by_text("No assistant is connected")).to_be_visible()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_page_passes_axe_and_fits_the_screen(tab, url, service, user, width, scheme):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.emulate_media(color_scheme=scheme)

    def check(*targets):
        for target in targets:
            if target:
                tab.goto(url + target)
            tab.evaluate("document.querySelectorAll('main details').forEach(d => d.open = true)")
            results = Axe().run(tab)
            assert results.violations_count == 0, (tab.url, results.generate_report())
            assert tab.evaluate("document.documentElement.scrollWidth") <= width, tab.url

    agent, unbroken = Writer.new(service, owner=user.owner), "W" * 60
    team = service.operate("create_team", name=unbroken)["team_id"]
    service.operate("set_member", team=team, member=agent.owner, role="admin")
    check(None)
    sign_in(tab, agent.key)
    check(None, "/console/knowledge")

    memory_id = agent.remember(unbroken * 9, unbroken, bucket=unbroken, agent_id=unbroken)
    agent.patch(memory_id, content="Short", metadata={"key": unbroken})
    agent.forget(agent.remember("Gone"))
    walrus = user.store(blob_size_bytes=900, expires_at=service.now() + timedelta(days=40))
    base = agent.new_base(unbroken)
    item = agent.post(f"/v1/knowledge-bases/{base}/items", {"title": unbroken, "content": unbroken})
    # Playwright has this thread's event loop, and the OAuth routes need one.
    with ThreadPoolExecutor(1) as thread:
        app = thread.submit(App, service, redirect_uris=[f"{url}/version"]).result()
    check(app.target(resource=None))
    press(tab, "Approve")
    tab.wait_for_url(f"{url}/version?*")
    code = dict(parse_qsl(urlsplit(tab.url).query))["code"]
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(app.redeem, code).result().status_code == 200
    pages = [
        *("", "/memories", "/memories?show=deleted", f"/memory?id={memory_id}"),
        *(f"/memory?id={walrus}", "/knowledge", f"/knowledge/base?id={base}"),
        f"/knowledge/item?id={item.json()['knowledge_item_id']}",
        *("/nowhere", "/transfer", "/assistants", "/teams", f"/members?team={team}", "/webhooks"),
        *("/activity", f"/memories?namespace={unbroken}&show=every"),
        *("/memories/confirm?action=erase&show=deleted", f"/keys?team={team}"),
    ]
    check(*(f"/console{each}" for each in pages))
    press(tab, "Revoke")
    check(None)


def test_a_dialog_opens_in_a_browser_that_ignores_a_buttons_command(tab, agent):
    tab.add_init_script("""
        delete HTMLButtonElement.prototype.command;
        addEventListener("command", (event) => event.preventDefault(), true);
    """)
    sign_in(tab, agent.key)
    press(tab, "Keys", "link")
    press(tab, "Revoke")
    expect(tab.get_by_role("alertdialog")).to_be_visible()
    press(tab, "Cancel")
    expect(tab.get_by_role("alertdialog")).to_be_hidden()
