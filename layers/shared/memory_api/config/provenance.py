"""Which commit this code came from. Builds run this file alone, so it imports nothing of ours."""

import json
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

# A layer, a wheel and a source archive have this file. A checkout has none, and asks git.
STAMP = Path(__file__).with_name("build.json")


@cache
def build() -> dict[str, str]:
    """`/version`'s `build`, with the relayer's keys. It is empty if there is no history."""
    if STAMP.exists():
        stamped: dict[str, str] = json.loads(STAMP.read_bytes())
        return stamped
    return _from_git(STAMP.parent.joinpath("../../../..").resolve())


def _from_git(root: Path) -> dict[str, str]:
    import subprocess

    def git(*arguments: str) -> str:
        # Naming .git keeps git from finding another project's, further up.
        command = ["git", "--no-optional-locks", "--git-dir=.git", *arguments]
        return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL)

    try:
        commit, seconds = git("log", "-1", "--no-show-signature", "--format=%H %ct").split()
        edited = git("status", "--porcelain", "--untracked-files=no")
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {
        "commit": f"{commit}-dirty" if edited else commit,
        # The clock's time would make each build of the same code a new layer to deploy.
        "buildTimestamp": f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
