"""What must never keep a fact out of a reply."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from memory_api.search import passages
from tests.support.oauth import call_tool
from tests.support.writer import ok

pytestmark = pytest.mark.usefixtures("model")

LONG_AGO = {"created_at": "2023-02-01T00:00:00Z"}
FILLER = "The quarterly budget review covers invoices, forecasts and accounting. "
PROJECTS = (
    "# Incidents\n\n## Otter\n\n"
    "It went out on Monday and was taken back: a certificate had expired.\n\n"
    "## Heron\n\nThe rollback was caused by a missing index.\n"
)


@pytest.fixture(params=["rest", "zone", "mcp", "context"])
def ask(request, agent, service):
    def ask(query):
        if request.param == "mcp":
            result = call_tool(service, agent.key, "recall", query=query).json()["result"]
            return [hit["content"] for hit in result["structuredContent"]["results"]]
        if request.param == "context":
            return [item["content"] for item in agent.context(query)["items"]]
        zone = {"owner_timezone": "Europe/Lisbon"} if request.param == "zone" else {}
        return agent.recall(query, **zone)

    return ask


def test_a_period_lifts_and_adds_and_removes_nothing(agent, ask):
    allergy, moved = "Allergic to peanuts, so no satay for meals", "Ivo moved to Porto in 2019"
    agent.remember(allergy, **LONG_AGO)
    agent.remember("Bought a new dinner table")
    agent.remember("Ivo moved to Braga in 2022")
    agent.remember(moved)
    yesterday = datetime.now(UTC).replace(hour=12) - timedelta(days=1)
    agent.remember("Repotted the fig", created_at=yesterday.isoformat())

    plain = ask("What should I cook for dinner?")
    assert allergy in plain
    assert set(plain) <= set(ask("What should I cook for dinner today?"))
    assert ask("Where did Ivo move in 2019?")[0] == moved
    for vague in ("What did I do yesterday?", "What happened yesterday?"):
        assert ask(vague)[0] == "Repotted the fig"


@pytest.mark.parametrize("more", ["", " I land at 10:30am", " See file_name"])
def test_one_shared_word_does_not_outweigh_meaning(agent, more):
    home = "Has a flat in the centre of Leeds, her home town"
    for text in (home, "Saw Radiohead live"):
        agent.remember(text)
    assert agent.recall(f"Which town does she live in?{more}")[0] == home


def test_a_fact_brings_its_likely_update(agent, ask):
    agent.remember("Mara lives in Leeds", **LONG_AGO)
    for thing in ("a cat", "a bicycle", "a piano", "two sisters", "a garden", "an old car"):
        agent.remember(f"Mara lives with {thing}", created_at="2022-01-01T00:00:00Z")
    agent.remember("Moved to Bristol")
    assert "Moved to Bristol" in ask("Which city does Mara live in?")[:3]


def test_doubt_about_a_texts_language_does_not_hide_it(agent):
    agent.remember("Lives in Los Angeles")
    agent.remember("Has a house in California")
    assert "Lives in Los Angeles" in agent.recall("Which American city is home?")
    assert "Has a house in California" in agent.recall("Los Angeles")


@pytest.mark.parametrize("match", ["both", "words"])
def test_copies_do_not_push_another_fact_out_of_a_context(agent, match):
    agent.remember("Uses a large font in the editor")
    for _ in range(8):
        agent.remember("Prefers dark mode in the editor")
    context = agent.context("editor preferences: dark mode, font", match=match, max_items=4)
    assert "large font" in context["context_text"]


@pytest.mark.parametrize(
    "form",
    [
        "{pasted}\n\n{asked}",
        "{asked}\n\n{pasted}",
        "{pasted} {asked} Thanks.",
        "Hi. {asked} {pasted}",
        "What dog do I own\n\n{pasted}",
        "{pasted} Tell me what dog I own. Thanks!",
        "{pasted} Any objections to the budget?\n\nTell me what dog I own",
    ],
)
def test_a_question_beside_pasted_text_is_read(agent, form):
    for text in ("Has a greyhound called Biscuit", "The budget review is on Friday"):
        agent.remember(text)
    pasted = " ".join(f"{FILLER}Line{n} item{n} entry{n}." for n in range(90))
    context = agent.context(form.format(pasted=pasted, asked="Does the user own a dog?"))
    assert context["items"][0]["content"] == "Has a greyhound called Biscuit"


def test_a_short_paragraph_of_a_long_text_is_found_by_meaning(agent, service):
    pet = "She has a greyhound called Biscuit."
    texts = [f"{FILLER * 23}\n\n{pet}", f"{FILLER * 6}\n\n{pet}\n\n{FILLER * 15}"]
    for text in texts:
        agent.remember(text)
    service.index_waiting()
    assert set(agent.recall("Does she own a dog?")) == set(texts)


@pytest.mark.parametrize("stored", ["now", "by a release that did not cut at headings"])
def test_a_passage_carries_its_headings(agent, service, monkeypatch, stored):
    with monkeypatch.context() as patched:
        if stored != "now":
            whole = [passages.Section(0, PROJECTS, None)]
            patched.setattr("memory_api.search.indexing.sections", lambda _: whole)
        item = agent.new_item(agent.new_base(), PROJECTS, title="Releases")
    service.index_waiting()
    asked = "What caused the Otter rollback?"
    [hit] = ok(agent.post("/v1/knowledge/search", {"query": asked}))["items"]
    assert (hit["heading"], "certificate" in hit["content"]) == ("Incidents > Otter", True)
    assert hit["citation"]["revision_id"] == item["current_revision_id"]
    assert (
        "[Releases > Incidents > Otter]"
        in agent.context(asked, include_knowledge=True)["context_text"]
    )


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("intro\n# A\none\n## B\ntwo\n# C\r\nthree", ["", "A", "A > B", "C"]),
        ("A\n===\none\n\nB\n---\ntwo", ["A", "A > B"]),
        ("# A\n```\n# a comment\n```\n", ["A"]),
        (f"Project Otter\n\n{FILLER}\n\n**Heron**\n{FILLER}", ["Project Otter", "Heron"]),
        (
            f"Otter\n\nCause\n\n{FILLER}\n\nHeron\n\nCause\n\n{FILLER}",
            ["Otter > Cause", "Heron > Cause"],
        ),
        ("**Otter**\nshort\n\n**Heron**\nshort", ["Otter", "Heron"]),
        (f"Yes.\n\n{FILLER}", [""]),
    ],
)
def test_sections_cover_a_text_and_know_their_headings(text, headings):
    found = passages.sections(text)
    assert ([each.heading for each in found], "".join(each.text for each in found)) == (
        headings,
        text,
    )


@pytest.mark.parametrize("own", [0, 150])
def test_a_users_results_are_the_same_whatever_others_stored(agent, service, own):
    ana = {"user_id": "ana"}
    base = agent.new_base()
    agent.new_item(base, "Biscuit needs a long walk every day", **ana)
    turns = ["Which tea do you like?", "Green, mostly", "Rare oolong is nice", "Has a greyhound"]
    agent.import_rows(
        [{"content": f"Invoice {n} for tea is due", **ana} for n in range(own)] or [""]
    )
    service.index_waiting()
    for n, text in enumerate(turns):
        agent.remember(text, session_id="s", created_at=f"2026-01-0{2 * n + 1}T00:00:00Z", **ana)

    def seen():
        new = ok(agent.try_remember("Has a pet greyhound", **ana), 201)
        ok(agent.forget(new["id"], mode="hard_delete"))
        knowledge = ok(agent.post("/v1/knowledge/search", {"query": "walking the dog", **ana}))
        found = [
            agent.results(q, match=m, **ana)
            for q in ("green oolong tea", "a dog")
            for m in ("both", "words")
        ]
        assert new["similar"]
        assert knowledge["items"]
        return found, new["similar"], knowledge

    before = seen()
    ben = {"user_id": "ben", "session_id": "s", "created_at": "2026-01-02T00:00:00Z"}
    agent.import_rows(
        [{"content": f"Has a pet greyhound dog, and oolong {n}", **ben} for n in range(250)]
    )
    item = {"format": "memory-api/1", "kind": "knowledge_item", "knowledge_base_id": base}
    item |= {"status": "published", "title": "Dogs", "content": "Walking the dog", "user_id": "ben"}
    agent.import_rows([json.dumps(item | {"knowledge_item_id": f"{n:032}"}) for n in range(210)])
    service.index_waiting()
    assert seen() == before


def test_over_mcp_a_scope_keeps_projects_apart(agent, service):
    def tool(name, **arguments):
        return call_tool(service, agent.key, name, **arguments).json()["result"][
            "structuredContent"
        ]

    for project in ("otter", "heron"):
        assert (
            tool("remember", content=f"Tests run with pytest in {project}", scope=project)[
                "similar"
            ]
            == []
        )
        tool("create_memory_todo", content=f"Release {project}", scope=project)
    found = tool("recall", query="pytest", scope="otter")["results"]
    assert {memory["scope"] for memory in found} == {"otter"}
    assert [m["content"] for m in tool("list_memory_todos", scope="otter")["items"]] == [
        "Release otter"
    ]


def test_today_does_not_make_todays_chores_an_answer(agent):
    agent.remember("Is allergic to peanuts", **LONG_AGO)
    for chore in ("Paid the gas bill", "Fixed the gate", "Bought a new dining table", "Rang Mum"):
        agent.remember(chore)
    assert agent.recall("What foods should I avoid today?")[0] == "Is allergic to peanuts"
    assert agent.recall("What is the exchange rate of the yen today?") == []
    assert agent.recall("What am I allergic to?", threshold=0.6) == ["Is allergic to peanuts"]


def test_a_period_comes_from_the_question_and_not_from_what_was_pasted(agent):
    asked = f"We met in 2021. {FILLER * 20}\n\nWhat did I do yesterday?"
    window = agent.context(asked, reference_time="2026-03-05T12:00:00Z")["time_window"]
    assert window["since"].startswith("2026-03-04")


def test_a_context_has_turns_in_their_order_and_dates_in_the_owners_zone(agent):
    turns = ["Shall I book the Lisbon flight?", "No", "Shall I add travel insurance?", "Yes"]
    evening = {"role": "user", "created_at": "2026-01-02T19:30:00-08:00"}
    messages = [{"content": text} | evening for text in turns]
    ok(agent.post("/v1/messages", {"messages": messages, "session_id": "s"}), 201)
    context = agent.context(
        "insurance or the Lisbon flight", time_order="asc", owner_timezone="America/Los_Angeles"
    )
    assert [item["content"] for item in context["items"]] == turns
    assert context["context_text"].count("[2026-01-02 ") == len(turns)


def test_two_texts_in_doubt_are_similar_if_they_share_a_word(agent):
    for text in ("Lives in Los Angeles", "Gosta de feijoada aos domingos"):
        agent.remember(text)
    for text, similar in (("Lives in Las Vegas", 1), ("Trabalha de noite no hospital", 0)):
        assert len(ok(agent.try_remember(text), 201)["similar"]) == similar
