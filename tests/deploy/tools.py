"""The programs that make/sam.mk installs, and files of any size for them to build with."""

import os
import subprocess
from pathlib import Path

from memory_api.search.models import NETWORKS, TOKENIZER

ROOT = Path(__file__).resolve().parents[2]
SAM_PYTHON = ROOT / ".tools/sam/bin/python"
LAMBDA_PYTHON = ROOT / ".tools/python/bin/python"


def make(*arguments, **variables):
    run = subprocess.run(
        ["make", *arguments], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-4000:]


def sparse(file, size):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    os.truncate(file, size)


def sparse_model(folder, size):
    """A model's folder, of which a layer takes `size` bytes."""
    sparse(folder / TOKENIZER, 1000)
    sparse(folder / NETWORKS[0], size - 1000)
    # It is not copied, so it must not count.
    sparse(folder / NETWORKS[1], 10**9)
    return folder
