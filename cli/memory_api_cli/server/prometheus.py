"""The metrics of `memory_api.metrics`, added up over a server's processes."""

import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from memory_api import telemetry
from memory_api.metrics import METRICS

if TYPE_CHECKING:
    from prometheus_client import Metric

# The library reads this when it is imported, so it is imported only within functions.
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
# A gauge that is older than this is not shown: its job has stopped, or moved to another server.
FRESH_SECONDS = 60
BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10)


def name_of(metric: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", metric).lower()
    return f"memory_api_{words}{'_seconds' * (METRICS[metric].kind == 'age')}"


class Recorder:
    def __init__(self) -> None:
        from prometheus_client import Counter, Histogram

        self._counters = {
            name: Counter(name_of(name), metric.meaning, registry=None)
            for name, metric in METRICS.items()
            if metric.kind == "count"
        }
        self._requests = Histogram(
            "memory_api_request_seconds",
            "How long handlers take",
            ("route", "status"),
            buckets=BUCKETS,
            registry=None,
        )
        # Only scheduled jobs report levels, and they run in the process that is scraped.
        self._levels: dict[str, tuple[float, float]] = {}

    def record(self, fields: dict[str, Any], metrics: Mapping[str, float]) -> None:
        if "Latency" in fields:
            self._requests.labels(fields["route"], fields["status"]).observe(
                fields["Latency"] / 1000
            )
        for name, value in metrics.items():
            if name in self._counters:
                self._counters[name].inc(value)
            else:
                self._levels[name] = (value, time.monotonic())

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import GaugeMetricFamily

        for name, (value, noted_at) in list(self._levels.items()):
            if time.monotonic() - noted_at < FRESH_SECONDS:
                yield GaugeMetricFamily(name_of(name), METRICS[name].meaning, value)


def record_in_worker() -> None:
    if telemetry.metrics_sink is telemetry.embed_for_cloudwatch:
        telemetry.metrics_sink = Recorder().record


@contextmanager
def exposed(host: str, port: int) -> Iterator[int]:
    """Serves /metrics until the block ends, and gives the port that it listens on."""
    with tempfile.TemporaryDirectory(prefix="memory-api-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        from prometheus_client import CollectorRegistry, multiprocess, start_http_server

        recorder, registry = Recorder(), CollectorRegistry()
        telemetry.metrics_sink = recorder.record
        registry.register(recorder)
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise OSError(f"Cannot listen on port {port} for metrics: {error.strerror}") from None
        with server:
            try:
                yield server.server_port
            finally:
                server.shutdown()
