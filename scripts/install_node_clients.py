"""Installs the TypeScript clients and the OpenID provider that the tests run, into .tools/node."""

import fcntl
import shutil
import subprocess
from pathlib import Path

import system_packages

ROOT = Path(__file__).resolve().parents[1]

# Several test processes may ask at once. The lock ends with this one.
lock = Path(__file__).open()  # noqa: SIM115
fcntl.flock(lock, fcntl.LOCK_EX)
if not shutil.which("npm"):
    system_packages.install(["npm"], ["node"])
folder = shutil.copytree(ROOT / "tests/support/node", ROOT / ".tools/node", dirs_exist_ok=True)
# mem0's peers are for its open-source stores, which the tests do not use.
options = ["--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"]
subprocess.run(["npm", "install", *options], cwd=folder, check=True)
