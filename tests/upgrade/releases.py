"""Earlier releases, run from the repository's history."""

import os
import subprocess

import pytest

from memory_api_cli.server.application import ROOT

# One commit for each released format. Add to this; never take from it.
RELEASES = ["3d5e642", "3e49f89"]
LAST_RELEASE = RELEASES[-1]


def environment_of(commit, folder):
    """Unpacks a release, and gives an environment in which Python runs it in place of today's."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository has no commit {commit}")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(
            f"{folder}/{part}" for part in ("layers/shared", "cli", "client")
        )
    }
