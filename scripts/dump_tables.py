"""Fills the docs' reference tables from the code, so that they cannot drift.

A table stands between `<!-- table: NAME -->` and `<!-- end -->`, where NAME is `tools`,
`routes: TAG, TAG` (tags in OpenAPI) or `settings: SECTION` (a heading in the `Settings` class).
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from memory_api.api.catalog import OPERATIONS
from memory_api.api.tool_catalog import TOOLS
from memory_api.config.settings import Settings

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
MARKED = re.compile(r"(<!-- table: (\w+):? ?([^\n]*?) -->\n).*?(<!-- end -->)", re.DOTALL)
Rows = Iterator[tuple[str, ...]]


def code(*names: object) -> str:
    return ", ".join(f"`{name}`" for name in names if name not in (None, ""))


def settings(section: str) -> Rows:
    source = inspect.getsource(Settings).split(f"    # {section}:\n")[1].partition("\n\n")[0]
    defaults = {field.name: field.default for field in msgspec.structs.fields(Settings)}
    yield "Setting", "Default", "Meaning"
    for comment, fields in re.findall(r"((?: +#.*\n)+)((?: +\w.*\n?)+)", source):
        names = re.findall(r"^ +(\w+):", fields, re.MULTILINE)
        values = [defaults[name] for name in names]
        yield (
            code(*map(str.upper, names)),
            code(*(str(value).lower() if isinstance(value, bool) else value for value in values)),
            " ".join(re.findall(r"# (.*)", comment)).removesuffix("."),
        )


def routes(tags: str) -> Rows:
    by_tag = {tag: [each for of, each in OPERATIONS if of == tag] for tag, _ in OPERATIONS}
    yield "Route", "Scope", "What it does"
    for tag in tags.split(", "):
        for operation in by_tag[tag]:
            if operation.routes:
                yield code(*operation.routes), code(*operation.usual_scopes), operation.prose[0]


def tools(_: str) -> Rows:
    yield "Tool", "Scope", "What it does"
    for tool, operation in TOOLS.values():
        if tool.is_listed:
            yield code(tool.name), code(*operation.usual_scopes, tool.second_scope), tool.title


def table(marked: re.Match[str]) -> str:
    start, name, argument, end = marked.groups()
    head, *rows = {"settings": settings, "routes": routes, "tools": tools}[name](argument)
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in (head, *rows)]
    lines.insert(1, "|---" * len(head) + "|")
    # Some renderers would take a marker that touches the table for a part of it.
    return "\n".join([start, *lines, "", end])


def filled(page: Path) -> str:
    return MARKED.sub(table, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), "utf-8")
