"""Every minute: embed and index the texts that writes have left for later."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from memory_api import telemetry
from memory_api.config.settings import settings
from memory_api.db.connection import database
from memory_api.knowledge.recutting import recut_items
from memory_api.search.background import index_waiting

# So that it ends before the next round begins.
ROUND_SECONDS = 55

settings()


def handler(event: object, context: LambdaContext) -> dict[str, float]:
    fields: dict[str, object] = {"lambda_request_id": context.aws_request_id}
    seconds = min(ROUND_SECONDS, context.get_remaining_time_in_millis() / 2000)
    try:
        recut_items(database(), seconds * 0.1)
        metrics = index_waiting(database(), seconds * 0.9)
    except Exception as error:  # noqa: BLE001 - the runtime would log its message
        telemetry.log("indexing", fields | {"error": telemetry.describe(error)})
        raise RuntimeError("indexing failed; the log line before this says where") from None
    telemetry.report("indexing", fields, metrics)
    return metrics
