"""Makes an environment with Lambda's version of Python, whose bytecode no other can write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

VERSION = "3.13"

uv = str(Path(sys.executable).with_name("uv"))
destination = Path(sys.argv[1])
conda = destination.with_name("conda").resolve()

# uv looks on the PATH, where pyenv shows only the version that is selected.
pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
folders = [*pyenv.glob(f"versions/{VERSION}.*/bin"), conda / "bin"]
os.environ["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])

found = subprocess.run([uv, "python", "find", VERSION], capture_output=True, check=False)
if found.returncode != 0 and shutil.which("micromamba"):
    create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", conda, f"python={VERSION}"], check=True)
# If there is still none, uv downloads one.
subprocess.run([uv, "venv", "--quiet", "--clear", "--python", VERSION, destination], check=True)
