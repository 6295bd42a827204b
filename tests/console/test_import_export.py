"""Uploading and downloading memories in the console."""

import json

import pytest

from memory_api.console import exports, imports
from memory_api_common import import_pages
from tests.console.visitor import Visitor, found, words
from tests.support.writer import Writer


def contents(agent):
    return sorted(memory["content"] for memory in agent.listed(limit=500))


def test_a_spreadsheet_is_checked_then_imported_once(agent, visitor):
    sheet = {"Notes.CSV": "My notes\n\nMemory;Created\nCafé;31.01.2026\nTea;soon\n".encode()}
    assert "Would import 1; 1 refused" in words(visitor.upload(sheet, dry_run="yes"))
    assert contents(agent) == []
    assert "line 5" in words(visitor.upload(sheet, bucket="food"))
    [memory] = agent.listed()
    assert (memory["content"], memory["bucket"]) == ("Café", "food")
    assert memory["created_at"].startswith("2026-01-31")
    assert "1 already there" in words(visitor.upload(sheet, bucket="food"))


def test_several_notes_go_together_whatever_their_names(agent, visitor):
    visitor.upload({"../up.md": b"One", ".hidden.md": b"Two", "é" * 300 + ".md": b"Three"})
    assert sorted(text.split()[-1] for text in contents(agent)) == ["One", "Three", "Two"]


def test_a_note_replaces_its_namesake_only_in_a_folder_that_is_named(agent, visitor):
    visitor.upload({"todo.md": b"One"})
    assert "1 already there" in words(visitor.upload({"todo.md": b"One"}))
    others = {"todo.md": b"Two", "more.md": b"More"}
    page = visitor.upload(others)
    assert (page.is_client_error, "as the Folder name" in words(page)) == (True, True)
    assert contents(agent) == ["todo\n\nOne"]
    visitor.upload(others, folder_name="work")
    visitor.upload({"todo.md": b"Edited"}, folder_name=" console ")
    assert contents(agent) == ["More", "todo\n\nEdited", "todo\n\nTwo"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "Choose a file"),
        ({"a.csv": b"content\nx", "b.csv": b"content\ny"}, "one file at a time"),
        ({"a.csv": b"content\n" + b"x" * imports.MOST_UPLOAD_BYTES}, "4 MB at a time"),
        ({"a.csv": "content\nCafé".encode("cp1252")}, "cp1252, under More options"),
    ],
)
def test_a_file_that_cannot_be_taken_says_why(agent, visitor, files, said):
    page = visitor.upload(files)
    assert (page.is_client_error, said in words(page), contents(agent)) == (True, True, [])


def test_a_long_import_goes_on_in_steps(agent, visitor, monkeypatch):
    monkeypatch.setattr(imports, "STEP_SECONDS", 0)
    monkeypatch.setattr(import_pages, "PAGE_LINES", 2)
    file, sent, steps = {"a.csv": b"content\nA\nB\nC\nD\nE\n"}, ["{}"], 0
    while sent:
        page, steps = visitor.upload(file, **json.loads(sent[0])), steps + 1
        sent = found(r"hx-vals='([^']*)'", page)
    assert (steps, "Imported 5." in words(page), contents(agent)) == (3, True, list("ABCDE"))


def test_an_export_imports_again_whole_or_in_parts(service, agent, visitor, monkeypatch):
    for number in range(9):
        agent.remember(f"Memory {number}")
    whole = visitor.get("/console/export")
    assert whole.headers["content-disposition"].startswith("attachment")

    monkeypatch.setattr(exports, "_LARGEST_PAGE", 2)
    monkeypatch.setattr(exports, "PART_BYTES", len(whole.content) // 2)
    parts = found(r'href="([^"]*part=[^"]*)"', visitor.get("/console/export"))
    assert len(parts) > 1
    for files in ([whole], [visitor.get(part) for part in parts]):
        other = Writer.new(service)
        importer = Visitor.signed_in(service, other.key)
        for file in files:
            importer.upload({"export.jsonl": file.content})
        assert contents(other) == contents(agent)


def test_the_console_has_the_commands_options_and_says_the_same(agent, visitor):
    page = visitor.upload({"a.csv": b"text,seen\nx,2020-01-02\ny,"}, date_column="Seen")
    assert "Name one with Date column, under More options" in words(page)
    assert agent.listed()[-1]["created_at"] == "2020-01-02T00:00:00Z"

    visitor.upload({"1.md": b"One", "2.md": b"Two"}, folder_name="work")
    assert "2.md is in that folder" in words(visitor.upload({"1.md": b"One"}, folder_name="work"))
    assert visitor.upload({"1.md": b"One"}, prune="yes").is_client_error
    assert "1 removed" in words(visitor.upload({"1.md": b"One"}, folder_name="work", prune="yes"))
    assert contents(agent) == ["1\n\nOne", "x", "y"]
