"""The docs' account of the code, held to the code."""

import ast
import re
from collections import Counter

import pytest

from memory_api.api.catalog import OPERATIONS
from memory_api.api.tool_catalog import TOOLS
from memory_api.config.settings import SETTING_NAMES
from memory_api_cli.server.application import ROOT
from scripts import dump_tables

LAYER = ROOT / "layers/shared/memory_api"
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def rows_of_packages():
    table = (ROOT / "docs/architecture.md").read_text().partition("| Packages |")[2]
    rows = re.findall(r"^\| (`[^|]+)", table.partition("\n\n")[0], re.MULTILINE)
    return {name: n for n, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}


def package_of(path):
    return path.relative_to(LAYER).parts[0]


def routines():
    """Each definition's kind, name and package."""
    return [
        (kind == "TYPE", name, package_of(path))
        for path in LAYER.glob("*/routines/*.sql")
        for kind, name in re.findall(r"^CREATE (\w+) routines\.(\w+)", path.read_text(), re.M)
    ]


def test_a_package_imports_only_from_the_rows_below_its_own():
    row_of = rows_of_packages()
    assert row_of.keys() == {path.parent.name for path in LAYER.glob("*/__init__.py")}
    for path in LAYER.glob("*/**/*.py"):
        own = package_of(path)
        for top, *rest in imported_by(path):
            if top == "memory_api" and rest[0] in row_of.keys() - {own}:
                assert row_of[rest[0]] > row_of[own], f"{path} imports {rest[0]}"


def test_a_package_uses_only_the_routines_of_the_rows_below_its_own():
    row_of, home = rows_of_packages(), {name: package for _, name, package in routines()}
    for path in (*LAYER.glob("*/routines/*.sql"), *LAYER.glob("*/**/*.py")):
        own, text = package_of(path), path.read_text()
        for name in re.findall(r'(?:routines\.|store\.\w+\(\s*[^"]+")(\w+)', text):
            other = home.get(name, own)
            assert other == own or row_of[other] > row_of[own], f"{path} uses {other}'s {name}"


def test_no_two_routines_share_a_name():
    counted = Counter((is_type, name) for is_type, name, _ in routines())
    assert [name for (_, name), count in counted.items() if count > 1] == []


def test_an_adapter_only_calls_operations_and_only_a_catalog_imports_one():
    for path in LAYER.glob("*/**/*.py"):
        packages = {rest[0] for top, *rest in imported_by(path) if top == "memory_api"}
        if package_of(path) == "adapters":
            assert "db" not in packages, path
        elif "adapters" in packages:
            assert path in (LAYER / "api/catalog.py", LAYER / "api/tool_catalog.py")


def test_the_catalog_of_tools_has_every_declared_tool():
    assert list(TOOLS) == [tool.name for _, operation in OPERATIONS for tool in operation.tools]


def test_only_invoke_lets_a_credential_into_an_operation():
    sources = [*LAYER.rglob("*.py"), *(ROOT / "cli").rglob("*.py")]
    makers = [
        path.name for path in sources if re.search(r"(?<!class )\bAccess\(", path.read_text())
    ]
    assert makers == ["invocation.py"]


def test_nothing_deployed_imports_the_command_or_the_client():
    for path in (*LAYER.rglob("*.py"), *(ROOT / "functions").rglob("*.py")):
        tops = {top for top, *_ in imported_by(path)}
        assert tops.isdisjoint({"memory_api_cli", "memory_api_client"}), path


def test_every_setting_that_an_operator_sets_is_documented():
    text = (ROOT / "docs/settings.md").read_text() + str(
        [*dump_tables.settings("Set by the stack")]
    )
    assert [name for name in SETTING_NAMES if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", dump_tables.PAGES, ids=lambda page: page.name)
def test_the_reference_tables_match_the_code(page):
    text = page.read_text("utf-8")
    assert text.count("<!-- table") == len(dump_tables.MARKED.findall(text)), "A marker is mistyped"
    assert text == dump_tables.filled(page), "Run `make schema`"


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
