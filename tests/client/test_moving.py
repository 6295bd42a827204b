"""`import`, `export --content` and `erase`, on files as people save them."""

import json
import re
import time
from zoneinfo import ZoneInfo

import pytest

from memory_api.auth import scopes
from memory_api.transfer.reading.dates import Dates
from memory_api_client import ApiKey, errors
from memory_api_common import import_pages
from tests.support.writer import Writer

CSV = """content,user_id,created_at,importance,topic
"Ana likes tea, not café",ana,2024-03-01T09:30:00Z,0.5,food
"Two
lines",bo,2024-03-15T00:00:00Z,,
"""
ROWS = [
    {
        "content": "Ana likes tea, not café", "user_id": "ana", "importance": 0.5,
        "created_at": "2024-03-01T09:30:00Z", "metadata": {"topic": "food"},
    },
    {
        "content": "Two\nlines", "user_id": "bo", "importance": None,
        "created_at": "2024-03-15T00:00:00Z", "metadata": {},
    },
]  # fmt: skip
MEM0 = {"results": [{"memory" if k == "content" else k: v for k, v in row.items()} for row in ROWS]}
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)
GERMAN_EXCEL = (
    "My memories;;;;\r\n;;;;\r\n Content ;User ID;Created At;IMPORTANCE;Topic\r\n"
    "Ana likes tea, not café;ana ;01.03.2024 09:30;0,5;food\r\n;;;;\r\n"
    '"Two\r\nlines";bo;15.03.2024;;\r\n'
)
SAME_FILES = {
    "plain.csv": CSV.encode(),
    "excel.CSV": GERMAN_EXCEL.encode("utf-8-sig"),
    "tabs.txt": GERMAN_EXCEL.replace(";", "\t").encode("utf-16"),
    "sep.csv": f"sep=,\n{CSV}".encode(),
    "american.csv": CSV.replace("2024-03-01T09:30:00Z", "3/1/24 9:30 AM")
    .replace("2024-03-15T00:00:00Z", "3/15/24")
    .encode(),
    "rows.jsonl": f"{LINES}\r\n\r\n".encode("utf-8-sig"),
    "lines.json": LINES.encode(),
    "list.json": json.dumps(ROWS, indent=2).encode("utf-16"),
    "mem0.json": json.dumps(MEM0, indent=2).encode(),
    "mem0": json.dumps(MEM0).encode(),
}


@pytest.fixture
def agent(service):
    return Writer.new(service, *scopes.ALL)


@pytest.fixture
def env(url, agent):
    return {"MEMORY_API_URL": url, "MEMORY_API_KEY": agent.key}


@pytest.fixture
def bring(run, tmp_path):
    def bring(name, data, *options):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return run("import", name, *options)

    return bring


def stored(agent):
    return [{name: memory[name] for name in ROWS[0]} for memory in agent.listed(time_order="asc")]


def test_every_way_of_saving_a_file_gives_the_same_memories(agent, bring, service):
    for name, data in SAME_FILES.items():
        assert bring(name, data, "--dry-run").stdout == "Would import 2.\n", name
        assert stored(agent) == []
        result = bring(name, data)
        assert (result.exit_code, result.stdout, stored(agent)) == (0, "Imported 2.\n", ROWS), name
        assert bring(name, data).stdout == "Imported 0; 2 already there or repeated.\n"
        service.value("SELECT routines.erase_content(%s)", agent.owner)


def test_what_is_passed_over_or_assumed_is_said(agent, bring):
    said = bring("a.csv", GERMAN_EXCEL).stderr
    assert "Line 1 is above the header" in said
    assert "taken as UTC" in said
    options = (
        "--text-column",
        "saying",
        "--timezone",
        "Asia/Tokyo",
        "--user",
        "cy",
        "--encoding",
        "cp1252",
    )
    assert (
        bring("b.csv", "Saying,content,date\nolé,x,2020-01-01".encode("cp1252"), *options).stderr
        == ""
    )
    assert stored(agent)[0] == {
        "content": "olé", "user_id": "cy", "importance": None,
        "created_at": "2019-12-31T15:00:00Z", "metadata": {"content column": "x"},
    }  # fmt: skip


def test_one_column_may_hold_any_separator(agent, bring):
    bring("a.csv", 'Memory\nTea, jam; bread\n"Quoted, too"\nOr, text\n')
    assert {row["content"] for row in stored(agent)} == {
        "Tea, jam; bread",
        "Quoted, too",
        "Or, text",
    }


@pytest.mark.parametrize(
    ("name", "text", "places"),
    [
        (
            "a.csv",
            'text,date\n"one\nrow",\n,2024-01-01\nx,y,z\n\nlate,soon\ngood,\n',
            ["line 4", "line 5", "line 7"],
        ),
        (
            "a.jsonl",
            '{"text": "one"}\n\n{"text": 1,\n7\n{"a": 1}\n{"text": "good"}',
            ["line 3", "line 4", "line 5"],
        ),
        (
            "a.json",
            '[{"text": "one"},\n{\n"a": 1},\n7, {"text": "good"}]',
            ["line 2, item 2", "line 4, item 3"],
        ),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_the_rest_are_stored(
    agent, bring, monkeypatch, name, text, places
):
    monkeypatch.setattr(import_pages, "PAGE_LINES", 2)
    result = bring(name, text)
    assert re.findall(r"^(line [^:]*):", result.stderr, re.M) == places
    assert (result.exit_code, result.stdout) == (1, f"Imported 2; {len(places)} refused.\n")
    assert len(stored(agent)) == 2


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "what,who\ntea,ana", "--text-column"),
        ("a.csv", "message,type\nAna likes tea,fact\nCall Cy,text", "--text-column"),
        ("a.csv", "text,A,a\ntea,1,2", "'a' twice"),
        ("a.csv", 'text\ngood\n"unclosed\nmore', "Line 3 has a stray or unclosed quote"),
        ("a.csv", "text\ngood\ncafé".encode("cp1252"), "--encoding"),
        ("a.json", '[{"text": "good"},\n{"text": }]', "Line 2 is not valid JSON"),
        ("a.json", '{\n"a": "alone"}', "must be a list"),
        ("a.xlsx", b"PK\3\4", "Save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_stores_nothing(agent, bring, name, data, cause):
    result = bring(name, data)
    assert (result.exit_code, stored(agent)) == (1, [])
    assert cause in result.stderr


def test_an_ambiguous_date_waits_for_its_order(agent, bring):
    text = "text,date\nfirst,01/02/2024\nsecond,05/05/2024\n"
    assert "line 2: date: '01/02/2024' is ambiguous" in bring("a.csv", text).stderr
    assert bring("a.csv", text, "--date-order", "DMY").exit_code == 0
    assert [row["created_at"][:10] for row in stored(agent)] == ["2024-02-01", "2024-05-05"]


def read_alone(value):
    dates = Dates(None, ZoneInfo("UTC"))
    dates.learn(value)
    return dates.read(value)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024/03/01", "2024-03-01T00:00:00+00:00"),
        ("2024-3-1 9:05", "2024-03-01T09:05:00+00:00"),
        ("2024-03-01 09:00:00 UTC", "2024-03-01T09:00:00+00:00"),
        ("2024-03-01t09:00:00z", "2024-03-01T09:00:00+00:00"),
        ("March 1st, 2024 3pm", "2024-03-01T15:00:00+00:00"),
        ("1-Mar-24", "2024-03-01T00:00:00+00:00"),
        ("13. 3. 2024", "2024-03-13T00:00:00+00:00"),
        ("Fri Mar 01 2024 09:00:00 GMT+0100 (CET)", "2024-03-01T09:00:00+01:00"),
        ("June 9, 2023 10:15 AM (GMT+2)", "2023-06-09T10:15:00+02:00"),
        ("09/13/2023 10:15 (UTC-05:30)", "2023-09-13T10:15:00-05:30"),
        ("June 9, 2023 10:15 (UTC)", "2023-06-09T10:15:00+00:00"),
        ("@March 5, 2024", "2024-03-05T00:00:00+00:00"),
        (45352, "2024-03-01T00:00:00+00:00"),
        ("45352,375", "2024-03-01T09:00:00+00:00"),
        (20240301, "2024-03-01T00:00:00+00:00"),
        (1709283600, "2024-03-01T09:00:00+00:00"),
        ("1709283600250", "2024-03-01T09:00:00.250000+00:00"),
    ],
)
def test_a_date_with_one_meaning_is_read(written, meant):
    assert read_alone(written) == meant


@pytest.mark.parametrize(
    "written",
    [
        "1/2/2024",
        "24-03-01",
        "010224",
        "2024030109",
        "0001-01-01",
        "March 2024",
        "1 March",
        4535,
        "1 Mar 2024 9:00 (PST)",
        "March 5, 2024 → March 9, 2024",
        "1 Mar 2024 9:00 CST",
        "31/02/2024",
        True,
    ],
)
def test_any_other_date_is_refused(written):
    with pytest.raises(ValueError, match=r"ambiguous|not a|is a period"):
        read_alone(written)


def test_notes_keep_their_paths_and_dates_and_an_edit_is_a_new_version(agent, run, tmp_path):
    folder = tmp_path / "notes"
    for name, text in {
        "people/Ana.MD": "\ufeff---\r\ndate: 2020-05-06\r\nuser_id: 007\r\n"
        "tags: [a]\r\n---\r\n# Ana\r\nTea\r\n",
        "rules.md": "---\nNot front matter\n---\nMore",
        "empty.md": "\n",
        "late.md": "---\ndate: 2024-02-30\n---\ntext",
        "photo.png": "",
        ".obsidian/own.md": "hidden",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())

    result = run("import", "notes")
    assert result.stdout == "Imported 2; 1 refused.\n"
    assert "empty notes (1)" in result.stderr
    assert "Left out: 1, such as photo.png" in result.stderr
    ana, rules = agent.listed(time_order="asc")
    assert [ana[name] for name in ("content", "path", "user_id", "created_at", "metadata")] == [
        "# Ana\nTea", "people/Ana", "007", "2020-05-06T00:00:00Z", {"tags": ["a"]}
    ]  # fmt: skip
    assert rules["content"] == "rules\n\n---\nNot front matter\n---\nMore"

    (folder / "empty.md").unlink(), (folder / "late.md").unlink()
    (folder / "rules.md").write_text("New rules")
    assert run("import", "notes").stdout == "Imported 0; 1 updated; 1 already there or repeated.\n"
    (folder / "rules.md").touch()
    assert run("import", "notes").stdout == "Imported 0; 2 already there or repeated.\n"
    assert len(agent.history(rules["id"])) == 2


@pytest.fixture
def bring_notes(run, tmp_path):
    def bring_notes(folder, *options, **notes):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, text in notes.items():
            (tmp_path / folder / f"{name}.md").write_text(text)
        return run("import", folder, *options)

    return bring_notes


def texts(agent):
    return sorted(memory["content"].rpartition("\n")[2] for memory in agent.listed())


def offered(result):
    """The options for the same folder, and for another."""
    assert (result.exit_code, "Nothing was stored" in result.stderr) == (1, True)
    return re.findall(r"--folder-name=\S+", result.stderr)


def test_two_folders_with_one_name_each_keep_and_update_their_own_notes(agent, run, bring_notes):
    bring_notes("a/notes", todo="a1")
    assert bring_notes("b/notes", todo="b1").stdout == "Imported 1.\n"
    assert bring_notes("b/../a/notes/", todo="a2").stdout == "Imported 0; 1 updated.\n"
    assert bring_notes("b/notes", todo="b2").stdout == "Imported 0; 1 updated.\n"
    assert run("import", "a/notes/todo.md").stdout == "Imported 0; 1 already there or repeated.\n"
    assert texts(agent) == ["a2", "b2"]


def test_a_moved_folder_is_not_stored_twice_and_an_edit_in_it_asks(agent, bring_notes):
    bring_notes("a/notes", rules="same", todo="one")
    assert "Imported 0; 2 already" in bring_notes("moved", rules="same", todo="one").stdout
    same, _ = offered(bring_notes("moved", todo="two", more="new"))
    assert texts(agent) == ["one", "same"]
    bring_notes("moved", same)
    assert texts(agent) == ["new", "same", "two"]


def test_folders_that_share_a_note_are_told_apart_once(agent, bring_notes):
    bring_notes("a/notes", rules="same", todo="a")
    _, other = offered(bring_notes("b/notes", rules="same", todo="b1"))
    bring_notes("b/notes", other)
    assert "1 updated" in bring_notes("b/notes", todo="b2").stdout
    assert texts(agent) == ["a", "b2", "same", "same"]


def test_notes_under_the_bare_name_are_neither_doubled_nor_replaced_unasked(agent, bring_notes):
    bring_notes("a/notes", "--folder-name", " notes/ ", todo="one")
    assert "Imported 1; 1 already" in bring_notes("a/notes", more="new").stdout
    offered(bring_notes("b/notes", todo="another"))
    same, _ = offered(bring_notes("a/notes", todo="two"))
    assert (same, texts(agent)) == ("--folder-name=notes", ["new", "one"])
    bring_notes("a/notes", same)
    assert texts(agent) == ["new", "two"]
    assert bring_notes("a/notes", "--folder-name", " ").exit_code == 2


def test_an_odd_path_in_a_note_does_not_stop_the_others(agent, bring_notes):
    paths = {"long": "x" * 600, "list": "[1]", "star": '"*"', "nul": '"\\0"'}
    notes = {name: f"---\npath: {path}\n---\ntext" for name, path in paths.items()}
    assert bring_notes("notes", good="good", **notes).stdout == "Imported 1; 4 refused.\n"


def test_a_note_with_a_yaml_alias_is_refused_and_a_star_in_its_text_is_not(agent, run, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "alias.md").write_text("---\na: &x [1, 2]\nb: [*x, *x]\n---\ntext")
    (folder / "star.md").write_text("---\ntitle: a *b\n---\n*text*")

    result = run("import", "notes")

    assert "alias.md: Its front matter cannot be read: it has an alias" in result.stderr
    assert texts(agent) == ["*text*"]


def test_a_note_is_imported_again_only_if_its_text_has_changed(agent, bring):
    def said(text):
        # Files' times are coarser than the database's.
        time.sleep(0.02)
        bring("a.md", text)
        return [
            (m["content"].removeprefix("a\n\n"), m["metadata"]) for m in agent.listed(status="all")
        ]

    assert said("---\nsecret: a\n---\none") == [("one", {"secret": "a"})]
    assert said("two") == [("two", {})]
    assert said("three") == [("three", {})]
    assert said("two") == [("two", {})]
    agent.patch(agent.listed()[0]["id"], content="corrected")
    assert said("two") == [("corrected", {})]
    agent.forget(agent.listed()[0]["id"])
    assert said("two") == [("corrected", {})]


def test_the_rest_of_a_json_file_is_named_and_an_empty_date_gives_way(agent, bring):
    rows = [{"text": "a", "created_at": "", "date": "1 March 2024"}, {"text": "b", "n": "HUGE"}]
    text = json.dumps({"results": rows, "links": [1]}).replace('"HUGE"', "9" * 5000)
    said = bring("a.json", text).stderr
    assert ("'links'" in said, "item 2" in said) == (True, True)
    assert [row["created_at"] for row in stored(agent)] == ["2024-03-01T00:00:00Z"]


def test_the_commands_move_everything_out_and_in(agent, run, service, tmp_path):
    agent.patch(agent.remember("one\u2028line"), content="two")
    agent.new_item(agent.new_base(), "A document")
    assert run("export", "--content", "-o", "all.jsonl").exit_code == 0
    service.value("SELECT routines.erase_content(%s)", agent.owner)

    assert run("import", "all.jsonl").stdout == "Imported 4.\n"

    assert run("export", "--content").stdout == (tmp_path / "all.jsonl").read_text()
    reader = agent.with_only(scopes.READ).key
    refused = run("export", "--content", "-o", "all.jsonl", MEMORY_API_KEY=reader)
    assert (refused.exit_code, "--no-knowledge" in refused.stderr) == (3, True)
    assert (tmp_path / "all.jsonl").read_text().count("\n") == 4
    assert (
        run("export", "--content", "--no-knowledge", MEMORY_API_KEY=reader).stdout.count("\n") == 2
    )


def test_erase_shows_the_count_and_asks_first(agent, run):
    agent.remember("tea", user_id="ana"), agent.remember("jam", user_id="bo")
    agent.new_item(agent.new_base(), "a file", user_id="ana")

    unanswered = run("erase", "--user", "ana")
    assert (unanswered.exit_code, len(agent.listed())) == (1, 2)
    assert "has 1 memory and 1 knowledge item" in unanswered.stdout
    assert run("erase", "--user", " ").exit_code == 2

    assert "Erased 1 memory and 1 knowledge item" in run("erase", "--user", "ana", "--yes").stdout
    assert (agent.recall("tea jam"), agent.found_items("file")) == (["jam"], [])
    assert "Nothing is stored" in run("erase", "--user", "ana").stdout


def test_the_client_loads_rows_and_numbers_the_bad_ones(agent, connect, monkeypatch):
    monkeypatch.setattr("memory_api.transfer.importing.MOST_WORK", 20)
    rows = [
        {"content": "a"},
        {"content": object()},
        '{"content":\n"b"}',
        {},
        {"content": "c" * 6_000_000},
        {"text": "d"},
    ]
    result = connect(ApiKey(agent.key)).transfer.load(iter(rows), user_id="ana")
    assert (result.imported, [bad.line for bad in result.errors]) == (3, [2, 4, 5])
    assert len(agent.listed(user_id="ana")) == 3


def test_the_client_looks_back_counts_and_forgets(agent, connect):
    content = connect(ApiKey(agent.key)).content
    old = content.remember("Lisbon", "home", user_id="ana")
    content.update(old.id, content="Porto", expected_version=1)
    with pytest.raises(errors.Conflict):
        content.update(old.id, content="Faro", expected_version=1)
    new = content.remember("Berlin", "home", supersedes=old.id)

    assert [version.content for version in content.history(new.id)] == ["Berlin", "Porto", "Lisbon"]
    assert content.stats("user_id").groups[0].count == 2
    with pytest.raises(errors.InvalidRequest, match="bucket"):
        content.forget_matching("hard_delete", user_id="ana", bucket=None)
    assert content.forget_matching("hard_delete", user_id="ana").count == 2


def test_the_client_edits_and_deletes_knowledge(agent, connect):
    knowledge = connect(ApiKey(agent.key), page_size=1).knowledge
    base = knowledge.create_base("Old").knowledge_base_id
    knowledge.update_base(base, name="New")
    first, second = (
        knowledge.add(base, title, "text", status="draft", user_id="ana") for title in "ab"
    )
    knowledge.update(
        first.knowledge_item_id, content="kiln", status="published", expected_version=1
    )

    assert (knowledge.base(base).name, next(knowledge.search("kiln")).title) == ("New", "a")
    assert [item.title for item in knowledge.items(base, user_id="ana")] == ["a", "b"]
    knowledge.delete(second.knowledge_item_id)
    assert list(knowledge.items(base, status="draft")) == []
    knowledge.delete_base(base)
    assert list(knowledge.bases()) == []
