"""Installs those of the named programs that are missing. Only tests and benchmarks need them."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

import system_packages

# Debian's package has the program's name, and so has Homebrew's unless it is listed here.
HOMEBREW = {"chromium": "google-chrome", "npm": "node"}

# Several test processes may ask at once. The lock ends with this one.
lock = Path(__file__).open()  # noqa: SIM115
fcntl.flock(lock, fcntl.LOCK_EX)
path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
if missing := [name for name in sys.argv[1:] if not shutil.which(name, path=path)]:
    system_packages.install(missing, [HOMEBREW.get(name, name) for name in missing])
