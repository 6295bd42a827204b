"""The programs that make/sam.mk installs."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAM_PYTHON = ROOT / ".tools/sam/bin/python"
LAMBDA_PYTHON = ROOT / ".tools/python/bin/python"


def make(*arguments, **variables):
    run = subprocess.run(
        ["make", *arguments], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-4000:]
