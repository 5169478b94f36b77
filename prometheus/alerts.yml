# Alert rules for hookonce/metrics. Copy them, and fit the thresholds to your traffic.
# Every process reports the same backlog, hence `max`. `last_over_time` keeps an alert firing through a missed reading.
groups:
  - name: hookonce
    rules:
      - alert: HookonceWorkFailed
        expr: max by (job, consumer, queue) (last_over_time(hookonce_backlog_failed[2m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} {{ $labels.queue }} of {{ $labels.consumer }} have failed for good."
          description: List those with the status failed, fix the cause of their errors, and retry them.

      - alert: HookonceBacklogStalled
        expr: max by (job, consumer, queue) (last_over_time(hookonce_backlog_age_seconds[2m])) > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Some {{ $labels.queue }} of {{ $labels.consumer }} are over 5 minutes late."
          description: Check that a worker runs, has a handler or sender for them, and keeps up.

      - alert: HookonceBacklogUnreadable
        expr: min by (job, consumer) (hookonce_backlog_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The backlog of {{ $labels.consumer }} cannot be read."
          description: The database is down, slow or not migrated, or handlers hold the whole pool. The log says which.

      - alert: HookonceDeliveriesNotStored
        expr: |
          sum by (job, consumer, source, outcome) (
            rate(hookonce_deliveries_total{outcome=~"database_unavailable|overloaded|not_migrated|internal_error"}[5m])
          ) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Events from {{ $labels.source }} are turned away with {{ $labels.outcome }}."
          description: Check the database and the pool. If the provider does not retry, have it resend them.

      - alert: HookonceReceiverMisconfigured
        expr: |
          sum by (job, consumer, source, reason) (
            increase(hookonce_refusals_total{reason=~"invalid_secret|body_already_parsed|allowed_ips_unavailable"}[15m])
          ) > 0
        labels:
          severity: critical
        annotations:
          summary: "Requests for {{ $labels.source }} are refused with {{ $labels.reason }}."
          description: The fault is on this side. The log names the fix.

      # Anyone can send a bad signature, so this fires only while no good one arrives.
      - alert: HookonceSignaturesRejected
        expr: |
          sum by (job, consumer, source) (
            increase(hookonce_refusals_total{reason=~"invalid_signature|stale_timestamp"}[30m])
          ) > 2
          unless sum by (job, consumer, source) (increase(hookonce_deliveries_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "No signature from {{ $labels.source }} is accepted."
          description: Check whether its secret was rotated, and check the clock.

      - alert: HookonceAttemptsFailing
        expr: |
          sum by (job, consumer, source, type) (rate(hookonce_attempts_total{outcome=~"retrying|failed|unknown"}[15m]))
          / sum by (job, consumer, source, type) (rate(hookonce_attempts_total[15m])) > 0.1
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "Over 10% of attempts at {{ $labels.source }} {{ $labels.type }} fail."
          description: List the pending events of that type, and read their errors.

      - alert: HookonceSendsFailing
        expr: |
          sum by (job, consumer, kind) (rate(hookonce_message_sends_total{outcome=~"retrying|failed"}[15m]))
          / sum by (job, consumer, kind) (rate(hookonce_message_sends_total[15m])) > 0.1
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "Over 10% of {{ $labels.kind }} sends fail."
          description: List the pending messages of that kind, and read their errors.

      - alert: HookonceDuplicatesHigh
        expr: |
          sum by (job, consumer, source) (rate(hookonce_deliveries_total{outcome=~"duplicate|in_progress"}[15m]))
          / sum by (job, consumer, source) (rate(hookonce_deliveries_total[15m])) > 0.1
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "Over 10% of deliveries from {{ $labels.source }} are duplicates."
          description: The provider may be timing out. Look at the handlers' time, and defer those that are slow.
