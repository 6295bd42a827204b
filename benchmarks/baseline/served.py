"""The baseline behind our own gateway and HTTP server: `python -m benchmarks.baseline.served N`."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

from uvicorn.supervisors import Multiprocess

from memory_api import telemetry
from memory_api_cli.server import listening
from memory_api_cli.server.application import LambdaContext
from memory_api_cli.server.gateway import Gateway


class BaselineGateway(Gateway):
    """One thread, since Powertools' resolver keeps the current event in a global."""

    def __init__(self):
        from benchmarks.baseline.app import handler

        self._with_agents, self._held_bytes = False, 0
        self._handler, self._thread = handler, ThreadPoolExecutor(1)

    async def answer(self, event):
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._handler, event, LambdaContext("base"))


if __name__ == "__main__":
    listener = listening.listen("127.0.0.1", 0)
    telemetry.log("serving", {"port": listener.getsockname()[1], "metrics_port": None})
    name = "benchmarks.baseline.served:BaselineGateway"
    Multiprocess(listening.config(name, factory=True, workers=int(sys.argv[-1])), [listener]).run()
