"""The Dockerfile's and compose.yaml's own commands, in a clean environment with no engine."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.deploy.tools import ROOT
from tests.support.served import Served

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_their_commands_give_a_working_service_and_its_first_key(
    service, new_database, tmp_path, monkeypatch
):
    dockerfile = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    [build], [start] = (re.findall(f"^{word} (.*)", dockerfile, re.M) for word in ("RUN", "CMD"))
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    (source := tmp_path / "source").mkdir()
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    monkeypatch.setenv("PATH", f"{tmp_path / 'env/bin'}{os.pathsep}{os.defpath}")
    service.configure(
        DATABASE_URL=new_database("template0"), PUBLIC_URL="http://127.0.0.1", EMBEDDING_MODEL=""
    )
    subprocess.run(build, shell=True, cwd=source, check=True)
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path)

    subprocess.run(services["migrate"]["command"], check=True)
    with Served(tmp_path / "log", "--host", "127.0.0.1", command=json.loads(start)) as server:
        _, *health = services["api"]["healthcheck"]["test"]
        subprocess.run([word.replace(":8000", f":{server.port}") for word in health], check=True)
        key = {"x-api-key": subprocess.check_output(services["new-key"]["command"]).strip()}
        server.client.post("/v1/remember", json={"content": "Has a greyhound"}, headers=key)
        found = server.client.get("/v1/recall?query=Any+dog", headers=key).json()
    assert [each["content"] for each in found["results"]] == ["Has a greyhound"]
