"""What maintenance tells an operator about the feed."""

import re

import pytest

from memory_api import errors
from memory_api.db.connection import database
from memory_api.maintenance import spot_checks
from memory_api.maintenance.run import maintain
from memory_api.metrics import METRICS
from memory_api_cli.server import prometheus
from memory_api_cli.server.application import ROOT

DAMAGE = {
    "a wrong row": "UPDATE memory_api.feed SET version = 99 WHERE memory_id = '{id}'",
    "a missing row": "DELETE FROM memory_api.feed WHERE memory_id = '{id}'",
    "a ghost": "UPDATE memory_api.feed SET memory_id = 'ghost' WHERE memory_id = '{id}'",
    "a wrong total": "UPDATE memory_api.namespaces SET storage_used = storage_used + 1",
}


@pytest.mark.parametrize("source", ["relayer", "agent"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_round_notices_a_difference(service, user, agent, source, damage):
    memory_id = user.store() if source == "relayer" else agent.remember("tea")
    sound = maintain(database(), 10)
    assert (sound["OwnersVerified"], sound["FeedDifferences"]) == (1, 0)

    service.db.execute(DAMAGE[damage].format(id=memory_id))
    found = spot_checks.verify_some(database(), float("inf"))
    assert found["FeedDifferences"]
    assert service.logs[-1]["owner"] == (user if source == "relayer" else agent).owner


def test_a_change_that_waits_in_the_outbox_is_reported_and_is_no_difference(service, user):
    memory_id = user.store()
    service.publish()
    user.store(memory_id, blob_id="changed")
    user.store()
    service.pass_time(minutes=20)
    assert spot_checks.verify_some(database(), float("inf"))["FeedDifferences"] == 0

    # With no time for publishing.
    stuck = maintain(database(), 0)
    assert (stuck["OutboxDepth"], round(stuck["OutboxAge"] / 60)) == (2, 20)
    cleared = maintain(database(), 10)
    assert (cleared["OutboxDepth"], cleared["OutboxAge"]) == (0, 0)


def test_every_metric_is_defined_and_the_alert_rules_name_real_ones(service):
    refusals = {getattr(error, "metric", None) for error in vars(errors).values()} - {None}
    reported = {*refusals, *maintain(database(), 10), *service.index_waiting(), "EmbeddingFailures"}
    assert reported == METRICS.keys() - {"SignalsSent", "WebhookFailures", "NotifierFailures"}

    names = {
        prometheus.name_of(name) + "_total" * (m.kind == "count") for name, m in METRICS.items()
    }
    names |= {"memory_api_request_seconds_count", "memory_api_request_seconds_bucket"}
    assert set(re.findall(r"memory_api_\w+", (ROOT / "examples/alerts.yaml").read_text())) < names
