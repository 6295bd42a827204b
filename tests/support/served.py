"""`memory-api serve`, as an operator runs it."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import httpx
import psutil

from tests.support.command import PROGRAM, eventually


class Served:
    """It has this process's settings, and any others that are given."""

    def __init__(self, log, *options, command=(*PROGRAM, "serve"), **settings):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "--port", "0", "--metrics-port", "0", *options],
                env=os.environ | settings,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def __enter__(self):
        try:
            eventually(lambda: self.lines("serving") or self.process.poll() is not None, 60)
            assert self.lines("serving"), self.output
            [started] = self.lines("serving")
            self.port, self.metrics_port = started["port"], started["metrics_port"]
            self.url = f"http://127.0.0.1:{self.port}"
            self.client = httpx.Client(base_url=self.url, timeout=60)
            self.client.get("/version")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def output(self):
        return self._log.read_text()

    def lines(self, message):
        whole = self.output.rpartition("\n")[0].splitlines()
        return [json.loads(line) for line in whole if f'"message":"{message}"' in line]

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children()]

    def metrics(self):
        text = httpx.get(f"http://127.0.0.1:{self.metrics_port}/metrics").text
        samples = (line.rpartition(" ") for line in text.splitlines() if line[0] != "#")
        return {name: float(value) for name, _, value in samples}
