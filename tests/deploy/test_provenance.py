"""`/version`'s `build`, in a checkout and in what is packaged from one."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.deploy.tools import ROOT

PACKAGED = (
    "pyproject.toml",
    "README.md",
    "template.yaml",
    "functions",
    "layers",
    "cli",
    "client",
    "scripts",
)
COMMITTED_AT = "2027-01-02T03:04:05Z"
PROBE = "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1])['build']()))"


def git(folder, *arguments):
    env = os.environ | {"GIT_COMMITTER_DATE": COMMITTED_AT, "GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).strip()


def commit_all(folder):
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        git(folder, *arguments)
    return {"commit": git(folder, "rev-parse", "HEAD"), "buildTimestamp": COMMITTED_AT}


def build_of(packages, **variables):
    command = [sys.executable, "-c", PROBE, packages / "memory_api/config/provenance.py"]
    env = os.environ | {"TZ": "EST5"} | variables
    return json.loads(subprocess.check_output(command, env=env))


@pytest.fixture
def source(tmp_path):
    """A copy of the project with no history."""
    folder = tmp_path / "source"
    folder.mkdir()
    for name in PACKAGED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def test_a_checkout_names_its_commit_and_says_when_it_is_edited(source):
    committed = commit_all(source)
    (source / "notes.txt").touch()
    assert build_of(source / "layers/shared") == committed
    (source / "template.yaml").write_text("edited")
    assert build_of(source / "layers/shared")["commit"] == f"{committed['commit']}-dirty"


def test_it_is_empty_with_no_history_of_its_own_or_no_git(source, tmp_path):
    packages = source / "layers/shared"
    assert build_of(packages) == {}
    commit_all(tmp_path)
    assert build_of(packages) == {}, "that history is another project's"
    git(source, "init", "-q")
    assert build_of(packages) == {}
    commit_all(source)
    assert build_of(packages, PATH="") == {}


@pytest.mark.slow
@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("options", [["--wheel"], []], ids=["directly", "from a source archive"])
def test_a_wheel_keeps_the_commit_that_it_was_built_from(source, tmp_path, options, has_history):
    expected = commit_all(source) if has_history else {}
    build = [sys.executable, "-m", "uv", "--quiet", "build", "--out-dir", tmp_path, *options]
    subprocess.run(build, cwd=source, check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "installed")
    assert build_of(tmp_path / "installed") == expected
    assert list(source.rglob("build.json")) == []
