"""Every metric. Lambda sends them to CloudWatch, and `serve` shows them to Prometheus."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    # A count is of what happened since the last report. An age is a level, in seconds.
    kind: Literal["count", "level", "age"]
    meaning: str


METRICS = {
    "InternalErrors": Metric("count", "Requests that failed in our code or in PostgreSQL"),
    "FailClosedRefusals": Metric("count", "Requests refused because Redis or a secret was away"),
    "ChainFailures": Metric("count", "Requests refused because Sui gave no usable answer"),
    "RateLimited": Metric("count", "Requests refused as over a budget"),
    "UnknownLookupsRefused": Metric("count", "Look-ups of unknown accounts put off in a flood"),
    "EmbeddingFailures": Metric("count", "Times that the model did not load or answer"),
    "FeedBroken": Metric("level", "1 while the feed does not follow the relayer's table"),
    "OutboxDepth": Metric("level", "Changes that a round of maintenance left unpublished"),
    "OutboxAge": Metric("age", "How long the oldest of those has waited"),
    "BacklogPublished": Metric("count", "Changes that maintenance published"),
    "OwnersVerified": Metric("count", "Owners whose feed was compared with its sources"),
    "FeedDifferences": Metric("count", "Memories and totals that those comparisons found wrong"),
    "SweepFailures": Metric("count", "Jobs of maintenance that failed"),
    "OwnersChecked": Metric("count", "Owners whose blobs were looked up on chain"),
    "RowsResolved": Metric("count", "Memories whose expiry was found on chain"),
    "BlobsMissing": Metric("count", "Memories whose blob was not among their owner's on chain"),
    "OldestUncheckedAge": Metric("age", "How long the most overdue look-up of an owner has waited"),
    "OldestUnresolvedAge": Metric("age", "How long a new memory has waited for its expiry"),
    "LapsesPublished": Metric("count", "Expiries that were announced in the feed"),
    "TombstonesPurged": Metric("count", "Tombstones removed after their 30 days"),
    "NamespacesPurged": Metric("count", "Emptied namespaces removed"),
    "IdempotencyKeysPurged": Metric("count", "Old idempotency keys removed"),
    "AuditEntriesPurged": Metric("count", "Old entries removed from the audit trail"),
    "SandboxesPurged": Metric("count", "Expired temporary agents removed"),
    "OAuthRowsPurged": Metric("count", "Expired OAuth tokens, grants and clients removed"),
    "SocketsPurged": Metric("count", "Sockets that had gone unannounced, and were forgotten"),
    "SignalLag": Metric("age", "How long the oldest signal has waited for a notifier"),
    "SignalsSent": Metric("count", "Signals that reached a socket or a webhook"),
    "WebhookFailures": Metric("count", "Deliveries that a receiver failed, or that were given up"),
    "NotifierFailures": Metric("count", "Rounds and signals that failed on our side"),
    "TextsIndexed": Metric("count", "Texts that the indexer embedded"),
    "TextsWaiting": Metric("level", "Texts that wait to be embedded"),
    "OldestWaitingTextAge": Metric("age", "How long the oldest of those has waited"),
}
