"""The files that people have: other programs' exports, notes and documents."""

import copy
import json
from pathlib import Path
from random import Random

import pytest

from tests.client.test_moving import agent, bring, bring_notes, env, texts  # noqa: F401
from tests.support.writer import ok
from tests.transfer import samples

# ruff: noqa: F811


def held(agent, *names, **filters):
    listed = agent.listed(time_order="asc", **filters)
    return [tuple(memory[name] for name in ("content", *names)) for memory in listed]


def test_openmemorys_states_and_user_are_kept_and_a_later_export_updates(agent, bring, run):
    export = copy.deepcopy(samples.OPENMEMORY)
    said = bring("memories.json", json.dumps(export, sort_keys=True), "--user", " mara").stderr
    assert ("stored as deleted: 3" in said, agent.recall("Mara")) == (True, ["Mara keeps bees"])

    export["memories"][0]["state"] = "archived"
    assert "1 updated" in bring("memories.json", json.dumps(export)).stdout
    assert agent.recall("Mara") == []
    assert "Erased 4 memories" in run("erase", "--user", "mara", "--yes").stdout

    bring("a.jsonl", '{"content": "x", "user_id": "u-internal", "user": {"user_id": "mara"}}')
    assert held(agent, "user_id") == [("x", "mara")]


def test_the_user_option_never_loses_silently(agent, bring):
    refused = bring("a.csv", "text,user\none,bo\n", "--user", "mara")
    assert (refused.exit_code, "such as 'bo'" in refused.stderr, held(agent)) == (1, True, [])
    mixed = bring("a.csv", "text,user\none,bo\ntwo,\n", "--user", "mara")
    assert "such as 'bo': 1." in mixed.stderr


def test_a_later_export_of_mem0_updates_a_memory_by_its_id(agent, bring):
    for city in ("Rome", "Oslo"):
        rows = [
            {"id": "892db2ae-06d9-49e5-8b3e-585ef9b85b8e", "memory": f"Lives in {city}"},
            {"id": "1", "memory": f"Visited {city}"},
        ]
        bring("mem0.json", json.dumps({"results": rows}))
    assert held(agent) == [("Lives in Oslo",), ("Visited Rome",), ("Visited Oslo",)]


def test_a_later_export_brings_its_new_text_to_an_edited_memory_and_loses_none(agent, bring):
    def bring_export(city, year):
        row = {"id": "892db2ae-06d9-49e5-8b3e-585ef9b85b8e", "memory": city}
        bring("mem0.json", json.dumps([row | {"updated_at": f"{year}-01-01T00:00:00Z"}]))

    bring_export("Rome", 2024)
    [memory] = agent.listed()
    ok(agent.patch(memory["id"], content="Roma", importance=0.9))
    bring_export("Rome", 2025)
    assert held(agent) == [("Roma",)]

    bring_export("Oslo", 2026)
    assert agent.memory(memory["id"]).items() >= {"content": "Oslo", "importance": 0.9}.items()
    assert agent.recall("Oslo") == ["Oslo"]
    assert {each["content"] for each in agent.history(memory["id"])} == {"Oslo", "Roma", "Rome"}


def test_only_mem0s_expiration_date_ends_a_memory(agent, bring):
    bring("a.json", '[{"memory": "old", "expiration_date": "2024-04-01"}]')
    bring("a.csv", "text,Expiration date,State\npassport,2024-04-01,Ohio")
    assert held(agent, "status", "expires_at", status="all") == [
        ("old", "expired", "2024-04-01T23:59:59.999999Z"),
        ("passport", "active", None),
    ]


@pytest.mark.parametrize("export", [samples.CHATGPT, samples.CLAUDE], ids=["chatgpt", "claude"])
def test_a_conversation_keeps_its_roles_dates_and_order(agent, bring, export):
    assert "Left out" in bring("conversations.json", json.dumps(export)).stderr
    assert held(agent, "role", "created_at", "memory_type") == [
        ("When do bees swarm?", "user", "2024-03-01T09:00:00.500Z", "episodic"),
        ("In spring", "assistant", "2024-03-01T09:01:40.250Z", "episodic"),
    ]
    renamed = json.dumps(export[0], indent=1).replace('"Bees"', '"Swarms"')
    assert bring("one.json", renamed).stdout == "Imported 0; 2 updated.\n"
    assert len({session for _, session in held(agent, "session_id")} - {None}) == 1


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        *(
            (
                name,
                data,
                ["Mara: Keeps bees", "Mara: Rows", "Hive Co: company", "Mara works at Hive Co"],
            )
            for name, data in {
                "memory.json": samples.lines(samples.GRAPH),
                "graph.json": json.dumps(
                    {"entities": samples.GRAPH[:2], "relations": samples.GRAPH[2:]}
                ),
            }.items()
        ),
        (
            "memories.json",
            json.dumps(samples.CLAUDE_MEMORIES),
            [
                "Work context: Mara keeps bees.",
                "Work context: She sells honey.",
                "Honey is sold in June.",
            ],
        ),
        (
            "facts.txt",
            "[2024] Tea, jam\r\n\r\n- Bees\r\n---\r\nnote\r\n",
            ["[2024] Tea, jam", "Bees", "note"],
        ),
        ("cut.json", '[{"text": "a \\ud83d"}, "b \\\\ud83d"]', ["a \ufffd", "b \\ud83d"]),
    ],
)
def test_an_ordinary_file_gives_its_facts(agent, bring, name, data, expected):
    result = bring(name, data)
    assert (result.exit_code, [text for (text,) in held(agent)]) == (0, expected)
    assert f"no date, which get the time of the import: {len(expected)}." in result.stderr


def test_a_notion_database(agent, bring):
    bring("Home 0a1b.csv", samples.NOTION)
    assert held(agent, "created_at", "status") == [
        ("Boiler\nTags: home, gas\nStatus: Archived", "2023-06-09T08:15:00Z", "active")
    ]


def test_values_that_are_not_ours_are_kept_or_left_empty(agent, bring):
    bring("a.csv", "text,memory_type,importance,confidence,Date created\nx,note,n/a,high,45352")
    assert held(agent, "memory_type", "importance", "metadata", "created_at") == [
        (
            "x",
            "semantic",
            None,
            {"memory_type": "note", "confidence": "high"},
            "2024-03-01T00:00:00Z",
        )
    ]


def test_a_file_read_again_with_other_options_is_corrected_and_never_doubled(agent, bring):
    """The model: each row is one memory, as the last run read it, unless it was deleted."""
    rng, deleted = Random(1), {}
    file = "text,date,seen\npill,01/02/2024 9:00,2020-01-05\npill,02/01/2024 9:00,2020-01-06\n"
    file += "tea,03/04/2024 9:00,2020-01-07\n"
    for _ in range(25):
        zone, hour = rng.choice([("UTC", 9), ("Asia/Tokyo", 0)])
        column = rng.choice(["date", "date", "seen"])
        options = ("--timezone", zone, "--date-order", "dmy", "--date-column", column)
        assert bring("a.csv", file, *options).exit_code == 0
        expected = [f"2024-{day}T0{hour}" for day in ("01-02", "02-01", "04-03")]
        if column == "seen":
            expected = [f"2020-01-0{n}T00" if hour else f"2020-01-0{n - 1}T15" for n in (5, 6, 7)]
        assert [at[:13] for _, at in held(agent, "created_at")] == expected[: 3 - len(deleted)]
        if not deleted and rng.random() < 0.1:
            deleted = {"tea": agent.forget(agent.listed()[0]["id"])}
    assert (len(deleted), len(agent.listed(status="all"))) == (1, 3)
    assert "No row has" in bring("a.csv", file, "--date-column", "when").stderr


def test_a_notes_name_title_and_date_count_and_loose_front_matter_is_read(agent, bring_notes):
    notes = {
        "Boiler 0123456789abcdef0123456789abcdef": "Serviced each October",
        "2024-03-05": "Saw a heron",
        "rule": "---\ntitle: Shipping\ndescription: Deploy rule: never on Fridays\n---\nAsk first",
        "bare": "---\nowner: @cy\ndate: n/a\n---\n",
    }
    result = bring_notes("notes", **notes)
    assert (result.stdout, "last changed: 3." in result.stderr) == ("Imported 4.\n", True)
    assert agent.recall("boiler") == ["Boiler\n\nServiced each October"]
    assert agent.recall("cy") == ["bare\n\nowner: @cy"]
    assert (
        agent.results("shipping")[0]["metadata"]["description"] == "Deploy rule: never on Fridays"
    )
    assert held(agent, "created_at")[0] == ("Saw a heron", "2024-03-05T00:00:00Z")


@pytest.mark.slow
def test_a_folder_and_its_memories_stay_the_same_through_random_edits(agent, bring_notes):
    rng, folder = Random(0), {"keep": "k"}
    bring_notes("other", gone="elsewhere")
    for _ in range(25):
        before, name = set(folder), rng.choice("abc")
        if rng.random() < 0.4 and folder.pop(name, None):
            Path(f"notes/{name}.md").unlink()
        else:
            folder[name] = rng.choice(["one", "two"])
        said = bring_notes("notes", **folder).stderr
        assert (f"{name}.md is no longer" in said) == bool(before - folder.keys())
        bring_notes("notes", "--prune", "--dry-run")
        assert len(texts(agent)) == len(before | folder.keys()) + 1
        bring_notes("notes", "--prune")
        assert texts(agent) == sorted(["elsewhere", *folder.values()])

    Path("notes/keep.md").write_bytes(b"\xff unreadable")
    bring_notes("notes", "--prune", d="new")
    assert "k" in texts(agent)


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("page.html", "<p>text</p>", "a web page. Import it as a document"),
        ("page.csv", "<!DOCTYPE html>\n<title>\ntext\n</title>", "a web page"),
        ("paper", samples.pdf("x"), "a PDF. Import it as a document"),
        ("photo.txt", b"\x89PNG\r\n\x1a\n\0", "a picture"),
        ("a.csv", " \n", "is empty"),
        ("a.db", b"SQLite format 3\0", "is not text"),
        ("a.py", "print(1)", "A .py file cannot be read"),
    ],
)
def test_a_file_of_another_kind_is_told_what_it_is(agent, bring, name, data, said):
    result = bring(name, data)
    assert (result.exit_code, said in result.stderr, held(agent)) == (1, True, [])


def test_documents_are_stored_cited_updated_and_pruned(agent, run):
    def cited(query):
        found = agent.post("/v1/knowledge/search", {"query": query}).json()["items"]
        return [(hit["title"], hit["citation"]["source"]) for hit in found]

    Path("book/sub").mkdir(parents=True)
    for name, data in {
        "a.md": b"---\ntitle: Leave\n---\nTake holidays",
        "b.TXT": b"Water the ferns",
        "sub/c.html": b"<title>Kiln</title><script>tracker()</script><h1>Firing</h1>"
        b"<p>Cone&nbsp;six",
        "d.pdf": samples.pdf("Oil the gate"),
        "scan.pdf": samples.pdf(""),
        "broken.pdf": b"%PDF-1.4",
        "e.png": b"",
    }.items():
        Path("book", name).write_bytes(data)
    command = ("import", "book", "--knowledge")
    assert run(*command, "Home", "--dry-run").stdout == "Would import 4; 2 refused.\n"
    assert agent.get("/v1/knowledge-bases").json()["items"] == []
    result = run(*command, "Home")
    assert (result.exit_code, "OCR" in result.stderr, "damaged" in result.stderr) == (1, True, True)
    assert [cited(word) for word in ("holidays", "cone", "gate", "tracker")] == [
        [("Leave", "book/a.md")], [("Kiln", "book/sub/c.html")], [("d", "book/d.pdf")], [],
    ]  # fmt: skip

    Path("book/a.md").write_text("# Leave\nTake sabbaticals")
    Path("book/b.TXT").unlink()
    Path("book/d.pdf").write_bytes(b"cut short")
    result = run(*command, " home")
    assert ("1 updated" in result.stdout, "b.TXT is no longer" in result.stderr) == (True, True)
    assert (cited("holidays"), cited("sabbaticals")) == ([], [("Leave", "book/a.md")])
    assert "1 removed" in run(*command, "Home", "--prune").stdout
    assert (cited("ferns"), len(cited("gate"))) == ([], 1)


def test_a_second_folder_of_one_name_replaces_no_document(agent, run):
    for name, text in {"1/docs/a.md": "One", "1/docs/b.md": "B", "2/docs/a.md": "Two"}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    run("import", "1/docs", "--knowledge", "Home")
    assert "--folder-name=docs" in run("import", "2/docs", "--knowledge", "Home", "--prune").stderr
    assert "2 already there" in run("import", "1/docs", "--knowledge", "Home").stdout


@pytest.mark.parametrize("second", ["2/docs", "2/docs/a.md"])
@pytest.mark.parametrize("its_other_text", ["Shared", "Its own"])
def test_nor_does_one_with_the_same_file_names(agent, run, second, its_other_text):
    texts = {"1": ("One", "Shared"), "2": ("Two", its_other_text), "copy": ("One", "Shared")}
    for folder, pair in texts.items():
        Path(folder, "docs").mkdir(parents=True)
        for name, text in zip(("a.md", "b.md"), pair, strict=True):
            Path(folder, "docs", name).write_text(text)
    base = ("--knowledge", "Home")
    run("import", "1/docs", *base)
    assert "Nothing was stored" in run("import", second, *base).stderr
    assert "2 already there" in run("import", "copy/docs", *base).stdout
    assert "updated" in run("import", second, *base, "--folder-name=docs").stdout


def test_a_correction_keeps_what_a_person_changed(agent, bring):
    file = "text,date\nLives in Paris,2024-03-05 10:15"
    bring("a.csv", file)
    agent.patch(agent.listed()[0]["id"], content="Lives in Rome", metadata={"a": 1})
    for zone, hour in (("Europe/Paris", "09"), ("Asia/Tokyo", "01")):
        bring("a.csv", file, "--timezone", zone)
        assert held(agent, "metadata", "created_at") == [
            ("Lives in Rome", {"a": 1}, f"2024-03-05T{hour}:15:00Z")
        ]
    assert (agent.recall("Rome"), agent.recall("Paris")) == (["Lives in Rome"], [])


def test_only_a_later_export_brings_back_a_paused_row(agent, bring):
    for state, day, live in (
        ("paused", 2, 0),
        ("active", 1, 0),
        ("active", 3, 1),
        ("paused", 4, 0),
    ):
        row = {"id": "m", "app_id": "a", "content": "x", "state": state}
        bring("a.json", json.dumps([row | {"updated_at": f"2024-03-0{day}T00:00:00Z"}]))
        assert (len(agent.listed()), len(agent.listed(status="all"))) == (live, 1)


def test_pruning_keeps_other_users_notes_and_sees_every_way_of_removing_one(
    agent, bring_notes, run
):
    bring_notes("n", gone="Gone", emptied="Emptied", marked="Marked")
    bring_notes("n", "--user", "bob")
    Path("n/gone.md").unlink()
    said = bring_notes("n", "--prune", emptied=" ", marked="---\nstatus: deleted\n---\nMarked")
    assert {user for _, user in held(agent, "user_id")} == {"bob"}
    assert "another user or namespace" in said.stderr
    for note in Path("n").iterdir():
        note.unlink()
    assert "3 removed" in run("import", "n", "--prune", "--user", "bob").stdout


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.txt", "Note, it is old\nTea, black", ["Note, it is old", "Tea, black"]),
        ("a.txt", "Name, Ana\nAge, 34", ["Name, Ana", "Age, 34"]),
        ("a.csv", "text,State\nGym,Paused", ["Gym"]),
        ("a.csv", "Name,Role\nAna,Head of sales", ["Ana\nRole: Head of sales"]),
        (
            "a.json",
            '[{"text": "a", "State": "Deleted"}, {"text": "b", "deleted_at": 1712000000}]',
            [],
        ),
        (
            "a.json",
            '[{"conversations_memory": "**No nuts**\\n\\n*Now*\\n\\nRome"}]',
            ["No nuts", "Now: Rome"],
        ),
        (
            "a.csv",
            'text,expiration_date\na,n/a\nb,"April 1, 2024"\nc,2999-04-01T00:00:00',
            ["a", "c"],
        ),
        ("1984.md", "Paid", ["1984\n\nPaid"]),
    ],
)
def test_what_looks_like_something_else_loses_nothing(agent, bring, name, data, expected):
    assert bring(name, data).exit_code == 0
    assert sorted(text for (text,) in held(agent)) == sorted(expected)


def test_front_matter_with_a_vast_number_is_refused(bring):
    assert "cannot be read" in bring("a.md", f"---\ntitle: 0x{'f' * 9000}\n---\n").stderr


def test_one_persons_export_has_all_of_theirs_and_nothing_else(agent, run):
    for user in ("ana", "bo"):
        agent.patch(agent.remember(f"{user} then", user_id=user), content=f"{user} now")
        agent.new_item(agent.new_base(), f"{user}'s file", user_id=user)
    lines = run("export", "--content", "--user", "ana").stdout.splitlines()
    assert [json.loads(line).get("content") for line in lines] == [
        "ana now",
        "ana then",
        None,
        "ana's file",
    ]
    assert run("export", "--content", "--user", " ").exit_code == 1
