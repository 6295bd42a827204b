"""The docs' account of the code, held to the code."""

import ast
import re

import pytest

from memory_api_cli.local.application import ROOT
from memory_api_cli.state import SETTING_NAMES

LAYER = ROOT / "layers/shared/memory_api"
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_a_package_imports_only_from_the_rows_below_its_own():
    table = (ROOT / "docs/architecture.md").read_text().partition("| Packages |")[2]
    rows = re.findall(r"^\| (`[^|]+)", table, re.MULTILINE)
    row_of = {name: n for n, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    assert row_of.keys() == {path.parent.name for path in LAYER.glob("*/__init__.py")}
    for path in LAYER.glob("*/*.py"):
        own = path.parent.name
        for top, *rest in imported_by(path):
            if top == "memory_api" and rest[0] in row_of.keys() - {own}:
                assert row_of[rest[0]] > row_of[own], f"{path} imports {rest[0]}"


def test_nothing_deployed_imports_the_command_or_the_client():
    for path in (*LAYER.rglob("*.py"), *(ROOT / "functions").rglob("*.py")):
        tops = {top for top, *_ in imported_by(path)}
        assert tops.isdisjoint({"memory_api_cli", "memory_api_client"}), path


def test_every_setting_is_documented():
    text = "".join(path.read_text() for path in DOCS)
    assert [name for name in SETTING_NAMES if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
