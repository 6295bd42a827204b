"""Small files that could exhaust a reader, and damaged ones."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memory_api.transfer.reading.dates import Dates
from memory_api.transfer.reading.file_import import FileImport
from memory_api.transfer.reading.rows import Options, Unreadable
from memory_api_client import ApiKey, Client
from tests.client.conftest import NOWHERE, Wire
from tests.transfer import samples

# Processor time, which a busy machine does not use up.
_CAPPED = """
import resource, sys
from pathlib import Path
from memory_api.transfer.reading import files, rows
resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
try:
    print(*(row.fault for row in files.rows_of(Path(sys.argv[1]), rows.Options(None, None, id))))
except rows.Unreadable as error:
    print(error)
assert sys.get_int_max_str_digits()
"""
BOMBS = {
    "deep.json": ("[" * 40_000 + "]" * 40_000, "nested too deeply"),
    "deep.jsonl": ('{"text":' * 40_000, "recursion"),
    "wide.csv": (",".join(["text", *map(str, range(100_000))]), "over 1,000 columns"),
    "long.txt": ("a" * 7_000_000, "over 6,000,000 characters"),
    "digits.json": (f'[{{"text": "a", "n": {"9" * 3_000_000}}}]', "out of range"),
    "exponent.json": ('[{"text": "a", "n": 1e99999999999999999999}]', "out of range"),
    "long.md": (f"---\na: {'[' * 50_000}{']' * 50_000}\n---\n", "over 32,000 characters"),
    "deep.md": (f"---\na: {'[' * 15_000}{']' * 15_000}\n---\n", "nested over 32"),
    "colons.md": (f"---\n{'a ' * 15_000}: b: c\n---\n", "cannot be read"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_past_a_limit_is_refused_in_little_time_and_memory(tmp_path, name):
    (tmp_path / name).write_text(BOMBS[name][0])
    said = subprocess.check_output([sys.executable, "-c", _CAPPED, tmp_path / name], text=True)
    assert BOMBS[name][1] in said


SEEDS = {
    "a.json": json.dumps(samples.OPENMEMORY, indent=1),
    "b.json": json.dumps(samples.CHATGPT + samples.CLAUDE + samples.CLAUDE_MEMORIES),
    "c.jsonl": samples.lines(
        [*samples.GRAPH, {"text": "a", "date": "1 May 2024 9:00", "importance": 1}]
    ),
    "d.csv": samples.NOTION,
    "e.txt": "text;date;importance\na;1.2.2024 9:00 +01:00;0,5\n",
    "2024-03-05.md": "---\ntitle: a: b\ndate: 2024-01-02\ntags: [a, {b: c}]\nuser: 007\n---\ntext",
}
PIECES = st.sampled_from([
    "", *'"[]{},:\n\\\0*&!-9', "null", "[]", "1e999", "9" * 30, "\\ud83d", "!!binary ",
    "!!set ", "!!int ", "!!timestamp ", "0000", "+99:99", "\xe9", ".nan", "? ",
])  # fmt: skip
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES), min_size=1, max_size=3)


@settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "400")),
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(name=st.sampled_from(list(SEEDS)), edits=EDITS)
def test_a_damaged_file_is_imported_or_refused_and_never_crashes(
    service, agent, tmp_path, name, edits
):
    text = SEEDS[name]
    for share, cut, piece in edits:
        place = int(share * len(text))
        text = text[:place] + piece + text[place + cut :]
    (tmp_path / name).write_text(text)
    client = Client(NOWHERE, ApiKey(agent.key), transport=Wire(service), patience=0)
    with suppress(Unreadable):
        job = FileImport(tmp_path / name, Options(None, None, id), Dates(None, ZoneInfo("UTC")))
        list(job.pages(client.transfer.load_pages))
        assert job.done == job.total
