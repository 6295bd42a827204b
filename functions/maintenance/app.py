"""Every minute: check the link, publish what is owed, purge what is old, and look up expiries."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from memory_api import telemetry
from memory_api.config.settings import settings
from memory_api.db.connection import database
from memory_api.maintenance.run import maintain

# Left for the last requests and statements to finish, and for the report.
MARGIN_SECONDS = 15
# So that it ends before the next round begins.
ROUND_SECONDS = 55

settings()


def handler(event: object, context: LambdaContext) -> dict[str, float]:
    seconds = context.get_remaining_time_in_millis() / 1000
    fields: dict[str, object] = {"lambda_request_id": context.aws_request_id}
    try:
        metrics = maintain(
            database(), min(ROUND_SECONDS, seconds - min(MARGIN_SECONDS, seconds * 0.4))
        )
    except Exception as error:  # noqa: BLE001 - the runtime would log its message
        fields["error"] = telemetry.describe(error)
        telemetry.report("maintenance", fields, {"SweepFailures": 1})
        raise RuntimeError("maintenance failed; the log line before this says where") from None
    telemetry.report("maintenance", fields, metrics)
    return metrics
