"""Running the `memory-api` command."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from click.testing import CliRunner

from memory_api_cli.main import main

PROGRAM = [sys.executable, "-m", "memory_api_cli"]


def run(*arguments, typed=None):
    """In this process, which is quick. The result has exit_code, stdout and stderr."""
    words = [str(word) for word in arguments]
    return CliRunner().invoke(main, words, input=typed, catch_exceptions=False)


@contextmanager
def dev(state_dir, *options, program=PROGRAM, **popen):
    """A real `memory-api dev` process, and its dev.json."""
    command = [*program, "dev", "--port", "0", "--state-dir", str(state_dir), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            process.welcome = ""
            while "Ctrl-C" not in process.welcome:
                line = process.stdout.readline()
                assert line, "memory-api dev stopped"
                process.welcome += line
            yield process, json.loads((state_dir / "dev.json").read_text())
        finally:
            process.terminate()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
