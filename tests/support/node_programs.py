"""Node, and the packages that tests/support/node lists."""

import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import playwright

ROOT = Path(__file__).parents[2]
NODE = Path(playwright.__file__).parent / "driver" / "node"


@cache
def installed():
    subprocess.run(["make", "--silent", "node"], cwd=ROOT, check=True)
    return ROOT / ".tools/node"


@contextmanager
def openid_provider(origin):
    """Gives the settings of a server at `origin` that lets in everyone at example.com."""
    command = [NODE, installed() / "provider.mjs", f"{origin}/oauth/signed-in"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as running:
        yield {
            "OIDC_ISSUER": next(s for s in running.stderr if s.startswith("issuer")).split()[1],
            "OIDC_CLIENT_ID": "memory",
            "OIDC_CLIENT_SECRET": "s3cret",
            "OIDC_ALLOWED_DOMAINS": "@Example.com, example.org",
        }
