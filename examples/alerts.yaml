# Prometheus rules for `memory-api serve`. docs/monitoring.md says what to do about each.
groups:
  - name: memory-api
    rules:
      - alert: ServerErrors
        expr: sum(rate(memory_api_request_seconds_count{status=~"5.."}[5m])) / sum(rate(memory_api_request_seconds_count[5m])) >= 0.01
        for: 3m
      - alert: Latency
        expr: histogram_quantile(0.99, sum by (le) (rate(memory_api_request_seconds_bucket[5m]))) >= 2
        for: 15m
      - alert: FailClosedRefusals
        expr: sum(increase(memory_api_fail_closed_refusals_total[2m])) > 0
        for: 3m
      - alert: ChainFailures
        expr: sum(increase(memory_api_chain_failures_total[2m])) > 0
        for: 3m
      - alert: FeedBroken
        expr: max(memory_api_feed_broken) > 0
      - alert: FeedDiffers
        expr: sum(increase(memory_api_feed_differences_total[1h])) > 0
      - alert: OutboxDeep
        expr: max(memory_api_outbox_depth) >= 1000000
        for: 15m
      - alert: OutboxStuck
        expr: max(memory_api_outbox_age_seconds) >= 600
        for: 10m
      - alert: SignalsLate
        expr: max(memory_api_signal_lag_seconds) >= 45
        for: 3m
      - alert: BlobsMissing
        expr: sum(increase(memory_api_blobs_missing_total[1h])) > 0
      - alert: SweepStalled
        expr: max(memory_api_oldest_unchecked_age_seconds) >= 3600 or absent(memory_api_oldest_unchecked_age_seconds)
        for: 15m
      - alert: SweepFailures
        expr: sum(increase(memory_api_sweep_failures_total[5m])) > 0
        for: 30m
      - alert: EmbeddingFailures
        expr: sum(increase(memory_api_embedding_failures_total[5m])) > 0
        for: 10m
      # Leave this one out if AGENT_API is false.
      - alert: IndexerBehind
        expr: max(memory_api_oldest_waiting_text_age_seconds) >= 3600 or absent(memory_api_oldest_waiting_text_age_seconds)
        for: 15m
