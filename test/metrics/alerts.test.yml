# For `promtool test rules`. Beside each series that should raise an alert is one that should not.
rule_files:
  - ../../prometheus/alerts.yml

tests:
  - name: the backlog
    interval: 1m
    input_series:
      - { series: 'hookonce_backlog_failed{consumer="c", queue="events", instance="a"}', values: 0 2x8 stale }
      - { series: 'hookonce_backlog_failed{consumer="c", queue="events", instance="b"}', values: 0 2x8 stale }
      - { series: 'hookonce_backlog_failed{consumer="c", queue="messages"}', values: 0x10 }
      - { series: 'hookonce_backlog_age_seconds{consumer="c", queue="messages"}', values: 200+60x10 }
      - { series: 'hookonce_backlog_age_seconds{consumer="c", queue="events"}', values: 0x7 400x2 }
      - { series: 'hookonce_backlog_up{consumer="down"}', values: 1 0x9 }
      - { series: 'hookonce_backlog_up{consumer="blip"}', values: 1x8 0 0 }
    promql_expr_test:
      - expr: count by (alertname, consumer, queue) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="HookonceWorkFailed", consumer="c", queue="events"}', value: 1 }
          - { labels: '{alertname="HookonceBacklogStalled", consumer="c", queue="messages"}', value: 1 }
          - { labels: '{alertname="HookonceBacklogUnreadable", consumer="down"}', value: 1 }
    alert_rule_test:
      - alertname: HookonceWorkFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, consumer: c, queue: events }
            exp_annotations:
              summary: 2 events of c have failed for good.
              description: List those with the status failed, fix the cause of their errors, and retry them.

  - name: receiving
    interval: 1m
    input_series:
      - { series: 'hookonce_deliveries_total{source="outage", outcome="database_unavailable"}', values: 0+1x30 }
      - { series: 'hookonce_deliveries_total{source="bug", outcome="internal_error"}', values: 0+1x30 }
      - { series: 'hookonce_deliveries_total{source="blip", outcome="overloaded"}', values: 0x26 9x3 }
      - { series: 'hookonce_refusals_total{source="parsed", reason="body_already_parsed"}', values: 0x28 1 1 }
      - { series: 'hookonce_refusals_total{source="rotated", reason="invalid_signature"}', values: 0+1x30 }
      - { series: 'hookonce_deliveries_total{source="rotated", outcome="completed"}', values: 7x30 }
      - { series: 'hookonce_refusals_total{source="healthy", reason="invalid_signature"}', values: 0+1x30 }
      - { series: 'hookonce_deliveries_total{source="healthy", outcome="completed"}', values: 0+20x30 }
      - { series: 'hookonce_deliveries_total{source="healthy", outcome="duplicate"}', values: 0+1x30 }
      - { series: 'hookonce_deliveries_total{source="slow", outcome="completed"}', values: 0+4x30 }
      - { series: 'hookonce_deliveries_total{source="slow", outcome="in_progress"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="HookonceDeliveriesNotStored", source="outage"}', value: 1 }
          - { labels: '{alertname="HookonceDeliveriesNotStored", source="bug"}', value: 1 }
          - { labels: '{alertname="HookonceReceiverMisconfigured", source="parsed"}', value: 1 }
          - { labels: '{alertname="HookonceSignaturesRejected", source="rotated"}', value: 1 }
          - { labels: '{alertname="HookonceDuplicatesHigh", source="slow"}', value: 1 }

  - name: handlers and senders
    interval: 1m
    input_series:
      - { series: 'hookonce_attempts_total{type="broken", outcome="retrying"}', values: 0+1x30 }
      - { series: 'hookonce_attempts_total{type="broken", outcome="completed"}', values: 0+4x30 }
      - { series: 'hookonce_attempts_total{type="early", outcome="postponed"}', values: 0+5x30 }
      - { series: 'hookonce_attempts_total{type="early", outcome="retrying"}', values: 0x30 }
      - { series: 'hookonce_message_sends_total{kind="broken", outcome="retrying"}', values: 0+1x30 }
      - { series: 'hookonce_message_sends_total{kind="blip", outcome="retrying"}', values: 0x11 1x18 }
    promql_expr_test:
      - expr: count by (alertname, type, kind) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="HookonceAttemptsFailing", type="broken"}', value: 1 }
          - { labels: '{alertname="HookonceSendsFailing", kind="broken"}', value: 1 }
