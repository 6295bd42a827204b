"""One JSON line for each invocation, which is both its log entry and its CloudWatch metrics."""

import time
import traceback
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from memory_api.settings import settings

METRICS_NAMESPACE = "MemoryApi"

_encode = msgspec.json.Encoder(enc_hook=str).encode

logger = Logger(
    service="memory-api",
    utc=True,
    location=None,
    json_serializer=lambda record: _encode(record).decode(),
)


def report(message: str, fields: dict[str, Any], metrics: Mapping[str, float]) -> None:
    """Write the line. Metrics ride in it as embedded metric format, which saves a second write."""
    fields.update(metrics)
    fields["Stack"] = settings().stack_name
    fields["_aws"] = {
        "Timestamp": int(time.time() * 1000),
        "CloudWatchMetrics": _metric_directives(tuple(metrics)),
    }
    if "error" in fields:
        logger.error(message, extra=fields)
    else:
        logger.info(message, extra=fields)


def describe(error: BaseException) -> dict[str, object]:
    """What went wrong and where. Not its message, which may quote a secret or a memory."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "type": f"{type(error).__module__}.{type(error).__qualname__}",
        "sqlstate": getattr(error, "sqlstate", None),
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


@cache
def _metric_directives(names: tuple[str, ...]) -> object:
    metrics = EphemeralMetrics(namespace=METRICS_NAMESPACE)
    for name in names:
        metrics.add_metric(name, _unit(name), 0)
    [directive] = metrics.serialize_metric_set()["_aws"]["CloudWatchMetrics"]
    return [{**directive, "Dimensions": [["Stack"]]}]


def _unit(name: str) -> MetricUnit:
    if name == "Latency":
        return MetricUnit.Milliseconds
    return MetricUnit.Seconds if name.endswith("Age") else MetricUnit.Count
