"""Creates .venv with uv in it, which then installs everything else."""

import importlib.util
import subprocess
import sys
import venv
from pathlib import Path

import system_packages

if sys.version_info < (3, 11):  # noqa: UP036 - this is the check that says so
    sys.exit("Memory API needs Python 3.11 or later. Try: make install PYTHON=python3.13")

if not Path(".venv/bin/uv").exists():
    if importlib.util.find_spec("ensurepip") is None:
        # Debian packages this part of Python separately.
        system_packages.install([f"python3.{sys.version_info.minor}-venv"], [])
    venv.create(".venv", with_pip=True, symlinks=True)
    pins = Path("requirements/dev.txt").read_text().split()
    [uv] = [pin for pin in pins if pin.startswith("uv==")]
    subprocess.run([".venv/bin/python", "-m", "pip", "install", "--quiet", uv], check=True)
