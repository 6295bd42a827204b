"""One JSON line for each invocation, which is both its log entry and its CloudWatch metrics."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any, TextIO, cast

import msgspec
from aws_lambda_powertools.logging import Logger

from memory_api.config.settings import settings
from memory_api.metrics import METRICS

METRICS_NAMESPACE = "MemoryApi"

_encode = msgspec.json.Encoder(enc_hook=str).encode
_writing = threading.Lock()

logger = Logger(service="memory-api")
_handler = cast("logging.StreamHandler[TextIO]", logger.registered_handler)


def log(message: str, fields: Mapping[str, Any], level: int = logging.INFO) -> None:
    """A line with an `error` field is an error."""
    level = logging.ERROR if "error" in fields else level
    if level < logger.log_level:
        return
    line = {
        "level": logging.getLevelName(level),
        "message": message,
        "timestamp": datetime.now(UTC),
        **fields,
    }
    # Straight to the logger's stream: a record and a formatter would take a tenth of a poll's time.
    with _writing:
        _handler.stream.write(f"{_encode(line).decode()}\n")
        _handler.stream.flush()


@contextmanager
def logging_to(stream: TextIO) -> Iterator[None]:
    before, _handler.stream = _handler.stream, stream
    try:
        yield
    finally:
        _handler.stream = before


def embed_for_cloudwatch(fields: dict[str, Any], metrics: Mapping[str, float]) -> None:
    """As embedded metric format, which saves a second write. The usual request has no metric, since
    the gateway counts and times them all, and this would double its line."""
    if metrics:
        fields["Stack"] = settings().stack_name
        fields["_aws"] = {
            "Timestamp": int(time.time() * 1000),
            "CloudWatchMetrics": _metric_directives(tuple(metrics)),
        }


# `serve` replaces it.
metrics_sink: Callable[[dict[str, Any], Mapping[str, float]], None] = embed_for_cloudwatch


def report(message: str, fields: dict[str, Any], metrics: Mapping[str, float]) -> None:
    """Log a line that has some of `memory_api.metrics` in it."""
    fields.update(metrics)
    metrics_sink(fields, metrics)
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
    units = [
        {"Name": name, "Unit": "Seconds" if METRICS[name].kind == "age" else "Count"}
        for name in names
    ]
    return [{"Namespace": METRICS_NAMESPACE, "Dimensions": [["Stack"]], "Metrics": units}]
