"""Runs `sam local` against the servers that `memory-api dev` started."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click

from memory_api.config.settings import LISTABLE_NAMES, SETTING_NAMES
from memory_api_cli.local.servers import HOST
from memory_api_cli.state import running_stack, state_dir_option, write_private

HOST_IN_CONTAINER = "host.docker.internal"
SERVERS = ("DATABASE_URL", "REDIS_URL", "SUI_GRAPHQL_URL")


def docker(*arguments: str) -> str:
    try:
        return subprocess.check_output(["docker", *arguments], text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        raise click.ClickException("`sam local` needs Docker, running.") from None


def address_for_containers() -> str:
    """Docker Desktop forwards to our loopback. A native engine reaches only its bridge."""
    if sys.platform != "linux" or "Desktop" in docker("info", "--format", "{{.OperatingSystem}}"):
        return HOST
    return docker("network", "inspect", "bridge", "--format", "{{(index .IPAM.Config 0).Gateway}}")


async def pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError):
        while chunk := await source.read(65536):
            sink.write(chunk)
            await sink.drain()
    sink.close()


async def relay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    server_reader, server_writer = await asyncio.open_connection(HOST, port)
    await asyncio.gather(pour(reader, server_writer), pour(server_reader, writer))


@asynccontextmanager
async def reachable(env: dict[str, str], address: str) -> AsyncIterator[dict[str, str]]:
    """The same settings, with each loopback server relayed from where containers can reach."""
    relayed = {}
    async with AsyncExitStack() as relays:
        for name in SERVERS:
            url = urlsplit(env[name])
            if url.hostname in (HOST, "localhost") and url.port:
                server = await asyncio.start_server(partial(relay, url.port), address, 0)
                relays.callback(server.close)
                login = "".join(url.netloc.rpartition("@")[:2])
                place = f"{HOST_IN_CONTAINER}:{server.sockets[0].getsockname()[1]}"
                relayed[name] = url._replace(netloc=login + place).geturl()
        yield env | relayed


async def run_sam(state_dir: Path, arguments: tuple[str, ...], port: int) -> int:
    async with reachable(running_stack(state_dir)["env"], address_for_containers()) as env:
        # Every setting is given, or SAM would fill it from the shell or with a resource's name.
        variables = dict.fromkeys(SETTING_NAMES, "") | env | {"PUBLIC_URL": f"http://{HOST}:{port}"}
        # The stack's is a folder of this machine, and the containers have the layer's.
        variables["EMBEDDING_MODEL"] = os.environ.get("EMBEDDING_MODEL", "")
        # SAM passes on only the variables that the template declares.
        listed = [f"{name}={text}" for name in LISTABLE_NAMES if (text := variables.pop(name))]
        variables["STACK_SETTINGS"] = ",".join(filter(None, [variables["STACK_SETTINGS"], *listed]))
        file = state_dir / "sam-env.json"
        write_private(file, {"Parameters": variables})
        options = ["--env-vars", str(file), "--add-host", f"{HOST_IN_CONTAINER}:host-gateway"]
        if arguments[0] == "start-api":
            options += ["--port", str(port), "--warm-containers", "LAZY"]
        sam = await asyncio.create_subprocess_exec("sam", "local", *arguments, *options)
        # SAM must outlive an interruption, to remove its containers. Ctrl-C reaches it directly.
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, lambda: None)
        loop.add_signal_handler(signal.SIGTERM, sam.terminate)
        return await sam.wait()


@click.command(context_settings={"ignore_unknown_options": True})
@state_dir_option
@click.option("--port", default=3000, show_default=True)
@click.argument("arguments", nargs=-1, required=True)
def main(state_dir: Path, port: int, arguments: tuple[str, ...]) -> None:
    sys.exit(asyncio.run(run_sam(state_dir, arguments, port)))


if __name__ == "__main__":
    main()
