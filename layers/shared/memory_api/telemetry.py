"""One JSON line for each invocation, which is both its log entry and its CloudWatch metrics."""

import logging
import time
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
from aws_lambda_powertools import Logger
from aws_lambda_powertools.logging.formatter import LambdaPowertoolsFormatter
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from memory_api.settings import settings

METRICS_NAMESPACE = "MemoryApi"

_encode = msgspec.json.Encoder(enc_hook=str).encode


class _Formatter(LambdaPowertoolsFormatter):
    """The standard one sifts every attribute of a record, which takes a tenth of a poll's time."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "level": record.levelname,
            "message": record.msg,
            "timestamp": datetime.fromtimestamp(record.created, UTC),
            "service": record.name,
            **record.__dict__["fields"],
        }
        return _encode(line).decode()


logger = Logger(service="memory-api", logger_formatter=_Formatter())
_standard_logger = logging.getLogger(logger.name)


def log(message: str, fields: Mapping[str, Any], level: int = logging.INFO) -> None:
    """A line with an `error` field is an error."""
    level = logging.ERROR if "error" in fields else level
    if _standard_logger.isEnabledFor(level):
        # Made by hand, which saves the search of the stack for our caller.
        record = logging.LogRecord(_standard_logger.name, level, "", 0, message, None, None)
        record.fields = fields
        _standard_logger.handle(record)


def report(message: str, fields: dict[str, Any], metrics: Mapping[str, float]) -> None:
    """Log a line with metrics in it, as embedded metric format, which saves a second write."""
    fields.update(metrics)
    fields["Stack"] = settings().stack_name
    fields["_aws"] = {
        "Timestamp": int(time.time() * 1000),
        "CloudWatchMetrics": _metric_directives(tuple(metrics)),
    }
    log(message, fields)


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
