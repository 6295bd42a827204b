# ruff: noqa: RUF001
import time
from datetime import UTC, datetime

import pytest

from memory_api.memories import periods
from memory_api.search import indexing, stop_words, terms

COMMIT = "9c41e07ab35d68f2c0917be4a6d3f58012ce7b94"
# Each query must find its own memory first, among all of these.
ANSWERS = {
    "JSONParser is slow": ["json parser", "JSONParser", "parser"],
    "The XML reader leaks": ["XMLReader"],
    "Review the open PRs": ["PR", "prs"],
    "Room ٣٤٧ is free": ["347"],
    "Restart the VM": ["VMs"],
    "Call listURLsFor first": ["url"],
    "We pay 12,500 for 32GB on postgres15": ["12500", "12.500", "32 GB", "postgres", "12,500"],
    "Saw 12 of the 500 birds": ["500 birds"],
    "The flat costs 340000": ["340,000", "340\u202f000", "3,40,000"],
    "The disk holds 8 TB": ["8TB"],
    f"Fixed in {COMMIT}": [COMMIT[:7], COMMIT[:10].upper(), COMMIT[:16], COMMIT],
    "Reverted 5be02d1": ["5be02d1", "5be02d1" + "7a" * 16 + "f"],
    "Reverted 5be02d1ffe98a0c3": ["5be02d1f"],
    "Job 40817263-1b2c-4d5e-8f90-a1b2c3d4e5f6 hung": ["4081726", "40817263-1b2c"],
    "Michał lives in Łódź": ["Lodz", "michal"],
    "Søren and Đorđe met on Hauptstraße": ["soren", "Dorde", "hauptstrasse"],
    "Олег любит зелёную папку": ["зелёная папка", "зеленый", "Олега"],
    "Η Μαρία αγοράζει βιβλία": ["αγοράζω", "ΒΙΒΛΙΑ"],
    "قرأ الطالب الكتاب": ["كتاب"],
    "लड़कियों ने किताबें पढ़ीं": ["किताब"],
    "민수는 차를 좋아한다": ["차", "차가"],
    "집에서 책을 읽는다": ["집", "책"],
    "Los niños comieron manzanas en el jardín": ["manzana", "comer", "¿Qué comió el niño?"],
    "Nous avons vendu les chevaux préférés de Luc": ["cheval", "préférer"],
    "Die Kinder spielen in den alten Häusern": ["Haus", "Kind", "Wo ist das alte Haus?"],
    "Giulia ha dipinto le finestre della cucina": ["finestra", "cucine"],
    "Wij hebben de boeken naar het kantoor gebracht": ["boek", "kantoren"],
    "Wir betreiben das mit kubernetes": ["Where do we use kubernetes?"],
    "Juan vive en Madrid": ["vivir"],
    "Marco ama i gatti neri": ["gatto"],
    "Sold the red van": ["van"],
    "son, war, hat": ["son", "What war?"],
}
UNRELATED = [
    "What is the name of the volcano?",
    "Где он был и что у него есть на завтрак?",
    "¿Dónde está el volcán de los Andes?",
    "Où est le volcan de la région ?",
    "Wo ist der Vulkan mit den Gletschern?",
    "Dove sono le chiavi della macchina?",
    "Waar is het station van de stad?",
    "Πού είναι η θάλασσα;",
    "उसने क्या खाया है",
    "사과",
    "他的火山在哪",
    COMMIT[:6] + "f",
    COMMIT[:20] + "0" * 20,
]


def test_recall_finds_other_forms_and_nothing_else(agent):
    for content in [*ANSWERS, "Он был у врача, и что?", "사는 곳", "他的猫在家"]:
        agent.remember(content)
    asked = {query: content for content, queries in ANSWERS.items() for query in queries}
    assert {query: next(iter(agent.recall(query)), None) for query in asked} == asked
    assert {query: found for query in UNRELATED if (found := agent.recall(query))} == {}


def test_a_whole_identifier_ranks_before_its_parts(agent):
    for content in ("We always call getUserName at the start", "get user name", "user name"):
        agent.remember(content)
    assert agent.recall("getUserName")[0] == "We always call getUserName at the start"


def test_a_word_is_found_as_written_whatever_the_guess_at_its_language():
    for text in ANSWERS:
        held = terms.counted(text)[0].keys()
        for word in terms.query_words(text):
            for question in (f"What is the {word} for?", f"Wo ist denn das {word}?"):
                if asked := terms.query_words(question).get(word):
                    assert held & set(asked), (text, question)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Sue likes tea", "Sue"),
        ("uber account", "uber"),
        ("Una likes pizza", "Una"),
        ("Les owns a bakery", "Les"),
        ("Likes tai chi", "chi"),
        ("Des Moines trip", "Des"),
    ],
)
def test_a_name_that_is_another_languages_stop_word_is_found(agent, text, word):
    agent.remember(text)
    assert agent.recall(word) == [text]
    assert word.lower() in terms.query_words(text)


@pytest.mark.parametrize("query", ["La maison", "Der Hund", "Wo wohnt Anna?", "Onde mora Ana?"])
def test_a_capitalized_stop_word_in_a_short_query_hides_nothing(agent, query):
    for text in (
        "La maison de Luc est très grande et elle a un jardin",
        "Der Hund von Anna wohnt in der alten Scheune",
        "A Ana mora em uma casa perto do mar",
    ):
        agent.remember(text)
    assert len(agent.recall(query)) == 1


def test_plain_english_costs_few_terms():
    assert list(terms.counted("Marta prefers dark themes")[0]) == [
        "marta",
        "prefer",
        "dark",
        "theme",
    ]
    for query, most in (("Which editors does the user prefer?", 2), ("meetings", 3)):
        assert max(map(len, terms.query_words(query).values())) <= most


def test_texts_in_the_first_version_of_the_index_are_still_found():
    for query, term in (("Who likes pizza?", "~pizz"), ("reuniões", "~reuniã"), ("папку", "папку")):
        assert any(term in each for each in terms.query_words(query).values())


def test_stop_words_are_listed_as_a_text_is_folded():
    for word in stop_words.OTHER_SCRIPTS:
        assert list(terms.query_words(word)) == [word]


def test_pairs_of_characters_come_last():
    assert indexing.memory("차를 绿茶 tea").terms == "tea 차 绿 茶 차를 绿茶"


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "A",
        "1",
        "aB",
        "a1",
        "AAs",
        "1,",
        "111,",
        "1,11,",
        "a-",
        "f00dcafe1 ",
        "\u0301\u0323",
        "ł",
        "차",
        "и\u0306",
    ],
)
def test_a_long_repetition_takes_no_longer_than_its_length(unit):
    text = "X1" + unit * (512 * 1024 // len(unit.encode())) + "Ab"
    started = time.process_time()
    counts, _ = terms.counted(text)
    assert time.process_time() - started < 5
    assert all(0 < len(term) < 80 and " " not in term for term in counts)


# A Tuesday.
NOW = datetime(2026, 3, 3, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("phrase", "since", "until"),
    [
        ("3 days ago", "2026-02-28", "2026-03-01"),
        ("twenty-one days ago", "2026-02-10", "2026-02-11"),
        ("Two weeks ago", "2026-02-16", "2026-02-23"),
        ("a month ago", "2026-02-01", "2026-03-01"),
        ("2 years ago", "2024-01-01", "2025-01-01"),
        ("2 hours ago", "2026-03-03 09", "2026-03-03 11"),
        ("last 7 days", "2026-02-24", "2026-03-04"),
        ("past week", "2026-02-24", "2026-03-04"),
        ("past three months", "2025-12-03", "2026-03-04"),
        ("last 24 hours", "2026-03-02 12", "2026-03-04"),
        ("this year", "2026-01-01", "2027-01-01"),
        ("last year", "2025-01-01", "2026-01-01"),
        ("in March", "2026-03-01", "2026-04-01"),
        ("last March", "2025-03-01", "2025-04-01"),
        ("in may", "2025-05-01", "2025-06-01"),
        ("in March 2024", "2024-03-01", "2024-04-01"),
        ("in January of last year", "2025-01-01", "2025-02-01"),
        ("in 2024", "2024-01-01", "2025-01-01"),
        ("on March 5th", "2025-03-05", "2025-03-06"),
        ("on 29 February 2024", "2024-02-29", "2024-03-01"),
        ("on 2025-12-31", "2025-12-31", "2026-01-01"),
        ("last Friday", "2026-02-27", "2026-02-28"),
        ("on Tuesday", "2026-03-03", "2026-03-04"),
        ("last Tuesday", "2026-02-24", "2026-02-25"),
        ("this morning", "2026-03-03", "2026-03-04"),
        ("last night", "2026-03-02 18", "2026-03-03 06"),
        ("since Friday", "2026-02-27", None),
        ("since last Friday", "2026-02-27", None),
        ("before 2025", None, "2025-01-01"),
        ("after June until 3 days ago", "2025-07-01", "2026-03-01"),
    ],
)
def test_a_phrase_names_its_period(phrase, since, until):
    period = periods.named_in(f"dentist {phrase}", NOW, None)
    ends = [end and datetime.fromisoformat(end).replace(tzinfo=UTC) for end in (since, until)]
    assert [period.since, period.until, period.rest.strip()] == [*ends, "dentist"]


@pytest.mark.parametrize(
    "query",
    [
        "may I march, sat the second",
        "in May's room",
        "depends on May",
        "gym on Fridays",
        "the last Friday of the month",
        "her last day",
        "1.5 years ago",
        "half a year ago",
        "9999 years ago",
        "in 2048",
        "in 2010 ms",
        "in March 2030",
        "in March 1999",
        "on 30 February",
    ],
)
def test_other_phrases_are_ordinary_words(query):
    assert periods.named_in(query, NOW, None) is None


def test_a_period_follows_the_owners_clock_across_a_change_of_it():
    period = periods.named_in(
        "2 days ago", datetime(2026, 3, 31, 22, 30, tzinfo=UTC), "Europe/Berlin"
    )
    assert period[:2] == (
        datetime(2026, 3, 29, 22, tzinfo=UTC),
        datetime(2026, 3, 30, 22, tzinfo=UTC),
    )
    period = periods.named_in("in March", datetime(2026, 4, 2, tzinfo=UTC), "Europe/Berlin")
    assert period[:2] == (
        datetime(2026, 2, 28, 23, tzinfo=UTC),
        datetime(2026, 3, 31, 22, tzinfo=UTC),
    )
