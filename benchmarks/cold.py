"""A new process's time to its first reply, and its memory, on Lambda's Python and built layers."""

import json
import platform
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse

from benchmarks import harness, mcp_calls, reads
from memory_api_cli.local import http
from memory_api_cli.server.events import http_event

ROOT = Path(__file__).parents[1]
PYTHON = ROOT / ".tools/python/bin/python3.13"
ARN = "arn:aws:secretsmanager:us-east-1:000000000000:secret:"
ROUNDS = 10
WARM_REQUESTS = 300

# Stands in for Lambda's runtime: load the handler, then answer one event for each line.
RUNTIME = """
import importlib, json, sys, types
replies, sys.stdout = sys.stdout, sys.stderr
module, name = sys.argv[1].rsplit(".", 1)
handler = getattr(importlib.import_module(module), name)
for line in sys.stdin:
    reply = handler(json.loads(line), types.SimpleNamespace(aws_request_id="cold"))
    print(reply["statusCode"], file=replies, flush=True)
"""


def build(folder):
    """Our layers; the baseline as `sam build` leaves it; and the boto3 that Lambda supplies."""
    architecture = "x86_64" if platform.machine() == "x86_64" else "arm64"
    for layer in ("shared", "mcp", "model"):
        settings = [
            f"LAYER={layer}",
            f"LAYER_ARCHITECTURE={architecture}",
            f"LAYER_DIR={folder / layer}",
        ]
        subprocess.run(["make", "--silent", "layer", *settings], cwd=ROOT, check=True)
    install = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", PYTHON]
    install += ["--constraint", ROOT / "requirements/dev.txt", "--target"]
    subprocess.run(
        [*install, folder / "baseline", "-r", reads.BASELINE / "requirements.txt"], check=True
    )
    subprocess.run([*install, folder / "runtime", "--compile-bytecode", "boto3"], check=True)


def secrets_manager(env):
    async def app(scope, receive, send):
        name = (await Request(scope, receive).json())["SecretId"].removeprefix(ARN)
        url = urlsplit(env[name])
        secret = json.dumps({"username": url.username, "password": url.password})
        await JSONResponse({"SecretString": secret, "CreatedDate": 1})(scope, receive, send)

    return app


def deployed_settings(env, secrets_url):
    settings = env | {
        "AWS_ENDPOINT_URL": secrets_url,
        "SECRETS_MANAGER_URL": secrets_url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": "benchmark",
        "AWS_EC2_METADATA_DISABLED": "true",
        # Lambda's folders are read-only.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    for store in ("DATABASE", "REDIS"):
        settings[f"{store}_URL"] = re.sub(r"//.*@", "//", env[f"{store}_URL"])
        settings[f"{store}_SECRET_ARN"] = f"{ARN}{store}_URL"
    settings["DATABASE_URL"] += "?sslmode=disable"
    return settings


class Function:
    def __init__(self, code, layers, settings, make_event, handler="app.handler"):
        self._handler = handler
        self._options = {"cwd": code, "env": settings | {"PYTHONPATH": ":".join(map(str, layers))}}
        self._make_event = make_event
        self._process = None

    def prepare(self):
        self.stop()
        return partial(self._start, self._make_event())

    def peak_megabytes(self):
        """After warm requests too. Linux only."""
        for _ in range(WARM_REQUESTS):
            self._ask(self._make_event())
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    def stop(self):
        if self._process:
            self._process.communicate()

    def _start(self, event):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(
            [PYTHON, "-c", RUNTIME, self._handler], text=True, **pipes, **self._options
        )
        self._ask(event)

    def _ask(self, event):
        print(json.dumps(event), file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "200\n"


def main():
    with harness.stack() as stack, http.serving(secrets_manager(stack.env)) as secrets_url:
        built, user = stack.folder, stack.new_user()
        build(built)
        stack.db.execute((reads.BASELINE / "tables.sql").read_bytes())
        harness.add_rows(stack.db, [user.owner], 2000)
        key = stack.description["demo"]["api_key"]
        settings = deployed_settings(stack.env, secrets_url)

        def signed(route):
            return lambda: harness.signed_event(user, user.path(route, limit=500))

        def ours(name, make_event, layers=("shared",)):
            folders = [built / layer / "python" for layer in layers]
            return Function(built, folders, settings, make_event, f"functions.handlers.{name}")

        baseline_folders = [built / "baseline", built / "runtime"]
        functions = {
            "Baseline, /memories": Function(
                reads.BASELINE, baseline_folders, settings, signed("memories")
            ),
            "/memories": ours("memories", signed("memories")),
            "/namespaces": ours("namespaces", signed("namespaces")),
            "/agents": ours("agents", signed("agents")),
            "/v1/recall": ours(
                "data_plane",
                lambda: http_event("GET", "/v1/recall?query=tea", [("x-api-key", key)]),
                ("shared", "model"),
            ),
            "/v1/recall, by words": ours(
                "data_plane",
                lambda: http_event("GET", "/v1/recall?query=tea&match=words", [("x-api-key", key)]),
                ("shared", "model"),
            ),
            "/mcp, recall": ours(
                "mcp_server",
                lambda: mcp_calls.tool_event(key, "recall", query="tea"),
                ("shared", "mcp", "model"),
            ),
        }
        times = harness.medians(
            [function.prepare for function in functions.values()], ROUNDS, turn=1
        )
        rows = [
            (name, time, times[0] / time if name in ("/memories", "/namespaces", "/agents") else "",
             function.peak_megabytes())
            for (name, function), time in zip(functions.items(), times, strict=True)
        ]  # fmt: skip
        for function in functions.values():
            function.stop()
    header = ("Function", "To first reply, ms", "Ratio", "Peak resident, MB")
    harness.print_table("Cold starts", header, rows)
    return ("Cold start", *times[:2], times[0] / times[1])


if __name__ == "__main__":
    main()
