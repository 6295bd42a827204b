"""Installs programs with apt-get or Homebrew. It needs no .venv, which may not exist yet."""

import os
import shutil
import subprocess
import sys


def install(debian: list[str], homebrew: list[str]) -> None:
    if shutil.which("apt-get"):
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        apt_get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes", "-qq"]
        subprocess.run([*apt_get, "update"], check=True)
        subprocess.run([*apt_get, "install", "--no-install-recommends", *debian], check=True)
    elif shutil.which("brew"):
        subprocess.run(["brew", "install", *homebrew], check=True)
    else:
        sys.exit(f"Found neither apt-get nor Homebrew. Please install: {', '.join(debian)}")
