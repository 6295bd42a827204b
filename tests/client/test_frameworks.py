"""The code of docs/frameworks.md, mem0's TypeScript clients, and the client's own package."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from memory_api_cli.server.application import ROOT
from tests.support.node_programs import NODE, installed

PAGE = (ROOT / "docs/frameworks.md").read_text("utf-8")
_TYPESCRIPT_CLIENTS = """
import { MemoryClient } from "mem0ai";
import { addMemories, getMemories } from "@mem0/vercel-ai-provider";

const apiKey = process.env.MEMORY_API_KEY, host = `${process.env.MEMORY_API_URL}/mem0`;
const mem0 = new MemoryClient({ apiKey, host });
const filters = { OR: [{ user_id: "ana" }, { run_id: "r" }] };
const texts = (found) => found.map((each) => each.memory).sort();
const say = (...contents) => contents.map((content) => ({ role: "user", content }));

const added = await mem0.add(say("tea", "cake", "soup"), { userId: "ana" });
const [tea, cake, soup] = added.results;
await mem0.update(tea.id, { text: "green tea" });
await mem0.batchUpdate([{ memoryId: cake.id, text: "tea cake" }]);
await mem0.batchDelete([soup.id]);
const config = { mem0ApiKey: apiKey, host, user_id: "bo" };
await addMemories([{ role: "user", content: [{ type: "text", text: "black tea" }] }], config);
const seen = {
  found: texts((await mem0.search("green", { filters, topK: 5 })).results),
  all: texts((await mem0.getAll({ filters, page: 1, pageSize: 9 })).results),
  history: (await mem0.history(tea.id)).map((each) => each.newMemory),
  user: (await mem0.get(tea.id)).userId,
  provider: texts(await getMemories("tea", config)),
};
await mem0.delete(tea.id);
await mem0.deleteAll({ userId: "ana" });
await mem0.deleteUsers();
console.log(JSON.stringify({ ...seen, left: (await mem0.users()).count }));
"""


@pytest.fixture
def settings(url, agent, monkeypatch):
    monkeypatch.setenv("MEMORY_API_URL", url)
    monkeypatch.setenv("MEMORY_API_KEY", agent.key)


def test_the_pages_python_runs(settings, service, mem0_library, capsys):
    backend, *others = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    names = {}
    exec(backend, names)

    async def use():
        transport = httpx.ASGITransport(names["app"])
        async with names["memory"], httpx.AsyncClient(transport=transport) as http:

            async def post(path, user, text=None):
                sent = {"json": {"text": text}, "headers": {"x-user": user}}
                return (await http.post(f"http://127.0.0.1{path}", **sent)).json()

            await asyncio.gather(post("/chat", "cy", "I like tea"), post("/chat", "bo", "No tea"))
            return await post("/chat", "cy", "Which tea?"), await post("/memory-token", "bo")

    answer, token = asyncio.run(use())
    assert re.findall(r"\] (.*)", answer["for_your_prompt"]) == ["I like tea"]
    listed = service.get("/v1/memories", {"x-api-key": token["token"]}).json()["memories"]
    assert [memory["content"] for memory in listed] == ["No tea"]

    for block in others:
        exec(block, names)
    names["mem0"].client.close()
    assert re.fullmatch(r"I drink green tea\n.*jasmine.*\n", capsys.readouterr().out)


@pytest.fixture
def node(settings, tmp_path):
    Path("node_modules").symlink_to(installed() / "node_modules")
    own = {"MEM0_DIR": str(tmp_path), "HOME": str(tmp_path)}
    return lambda *words: subprocess.check_output([NODE, *words], env=os.environ | own, text=True)


@pytest.mark.slow
def test_mem0s_typescript_client_and_its_vercel_provider(node):
    Path("use.mjs").write_text(_TYPESCRIPT_CLIENTS)
    assert json.loads(node("use.mjs")) == {
        "found": ["green tea"],
        "all": ["green tea", "tea cake"],
        "history": ["tea", "green tea"],
        "user": "ana",
        "provider": ["black tea"],
        "left": 0,
    }


@pytest.mark.slow
def test_the_pages_typescript_is_well_typed_and_runs(node):
    options = re.search(r'npx openapi-typescript "[^"]+" ([^`]+)', PAGE)[1].split()
    description = f"{os.environ['MEMORY_API_URL']}/openapi.json"
    node("node_modules/.bin/openapi-typescript", description, *options)
    Path("use.mts").write_text(re.search(r"```ts\n(.*?)```", PAGE, re.S)[1])
    node("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "use.mts")
    assert node("use.mjs") == "Ben drinks coffee\n"


@pytest.mark.slow
def test_the_client_installs_small_from_a_git_url_and_works_alone(settings):
    shutil.copytree(ROOT / "client", "repository/client", ignore=shutil.ignore_patterns("__py*"))
    git = ["git", "-C", "repository", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for step in ("init", "add .", "commit -m client"):
        subprocess.run([*git, *step.split(), *["-q"] * (step != "add .")], check=True)
    source = f"git+{Path('repository').resolve().as_uri()}#subdirectory=client"
    install = [ROOT / ".venv/bin/uv", "pip", "install", "-q", "--python", sys.executable]
    subprocess.run([*install, "--compile-bytecode", "--target", "alone", source], check=True)

    assert len(list(Path("alone").glob("*.dist-info"))) <= 15
    assert sum(path.stat().st_size for path in Path("alone").rglob("*")) < 30e6
    program = "from memory_api_client import *; Client.from_environment().sync('copy.db')"
    subprocess.run([sys.executable, "-S", "-c", program], cwd="alone", check=True)
