# Cases for `promtool test rules`. alerts.rs writes rules.json from the PrometheusRule.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: a healthy guard raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="drainguard",pod="a"}', values: 1x60}
      - {series: 'up{job="drainguard",pod="b"}', values: 0x60}
      - {series: 'up{job="apiserver",instance="old"}', values: 1x60}
      # An old failure, also on a target that is newly scraped.
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="old",name="node.drainguard.dev"}', values: 7x60}
      - {series: 'up{job="apiserver",instance="new"}', values: _x25 1x35}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="new",name="node.drainguard.dev"}', values: _x25 7x35}
      # Someone else's webhook, and drainguard's ordinary denials.
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="old",name="other.example"}', values: 0+1x60}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="old",name="eviction.drainguard.dev",error_type="no_error"}', values: 0+9x60}
      # Trouble that passes.
      - {series: 'drainguard_cache_stale{pod="a"}', values: 0x27 1 1 1 0x30}
      - {series: 'drainguard_refused_total{cause="body"}', values: 0x25 1x35}
      - {series: 'drainguard_oldest_blocked_drain_seconds{pod="a"}', values: 600x60}
      - {series: 'drainguard_certificate_expiry_timestamp_seconds{pod="a"}', values: 7776000x60}
      - {series: 'drainguard_certificate_expiry_timestamp_seconds{pod="starting"}', values: 0x60}
      - {series: 'drainguard_policy_errors{pod="a"}', values: 0x60}
      - {series: 'drainguard_audit_dropped_total{sink="event"}', values: 3x60}
      # A stall that ended in time, and an old downtime on a replica that then restarts.
      - {series: 'drainguard_stalls_total{pod="a",reason="BudgetExhausted"}', values: 0x20 1x40}
      - {series: 'drainguard_downtime_total{pod="a",reason="Downtime"}', values: 4x30 0x30}
    promql_expr_test:
      - {eval_time: 1h, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}

  - name: the first request that fails open, later ones, and the quiet between
    interval: 1m
    input_series:
      - {series: 'up{job="apiserver",instance="a"}', values: 1x60}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="a",name="eviction.drainguard.dev"}', values: _x20 1x29 2x10}
    alert_rule_test:
      - {eval_time: 19m, alertname: DrainguardFailingOpen}
      - eval_time: 20m
        alertname: DrainguardFailingOpen
        exp_alerts: &failing-open
          - exp_labels: {severity: critical, name: eviction.drainguard.dev}
            exp_annotations:
              summary: The guard is failing open. Requests passed because eviction.drainguard.dev did not answer.
      - {eval_time: 40m, alertname: DrainguardFailingOpen}
      - {eval_time: 51m, alertname: DrainguardFailingOpen, exp_alerts: *failing-open}

  - name: the first eviction that fails closed, later ones, and the quiet between
    interval: 1m
    input_series:
      - {series: 'up{job="apiserver",instance="a"}', values: 1x60}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="a",name="eviction.drainguard.dev",error_type="calling_webhook_error"}', values: _x20 1x29 2x10}
    alert_rule_test:
      - eval_time: 20m
        alertname: DrainguardFailingClosed
        exp_alerts: &failing-closed
          - exp_labels: {severity: critical, name: eviction.drainguard.dev}
            exp_annotations:
              summary: Evictions were refused because eviction.drainguard.dev did not answer.
      - {eval_time: 40m, alertname: DrainguardFailingClosed}
      - {eval_time: 51m, alertname: DrainguardFailingClosed, exp_alerts: *failing-closed}

  - name: the last replica stops answering, and then leaves the targets
    interval: 1m
    input_series:
      - {series: 'up{job="drainguard",pod="a"}', values: 1x9 0x9 stale}
    alert_rule_test:
      - {eval_time: 11m, alertname: DrainguardDown}
      - eval_time: 13m
        alertname: DrainguardDown
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No drainguard replica is up. What the backstop names is refused, and the rest passes unjudged.
      - {eval_time: 30m, alertname: DrainguardDown, exp_alerts: *down}

  - name: a roll takes single replicas down, as both replicas count
    interval: 1m
    input_series:
      - {series: 'drainguard_downtime_total{pod="a",reason="Downtime"}', values: 0x19 1x40}
      - {series: 'drainguard_downtime_total{pod="b",reason="Downtime"}', values: 0x20 2x39}
      - {series: 'drainguard_downtime_total{pod="a",reason="WorkLost"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 19m, alertname: DrainguardDowntime}
      - eval_time: 22m
        alertname: DrainguardDowntime
        exp_alerts:
          - exp_labels: {severity: info, reason: Downtime}
            exp_annotations:
              summary: An eviction took a workload down or lost its work, with the reason Downtime.
      - {eval_time: 35m, alertname: DrainguardDowntime}

  - name: a namespace has its first downtime
    interval: 1m
    input_series:
      - {series: 'up{job="drainguard",instance="a"}', values: 1x60}
      - {series: 'drainguard_downtime_total{job="drainguard",instance="a",reason="Downtime",namespace="shop"}', values: _x20 1x40}
    alert_rule_test:
      - eval_time: 22m
        alertname: DrainguardDowntime
        exp_alerts:
          - exp_labels: {severity: info, reason: Downtime, namespace: shop}
            exp_annotations:
              summary: An eviction took a workload down or lost its work, with the reason Downtime.
      - {eval_time: 35m, alertname: DrainguardDowntime}

  - name: a roll fails, and another only loses its pod for a while
    interval: 1m
    input_series:
      - {series: 'drainguard_roll_failed{pod="a",roll="bad"}', values: 1x40}
      - {series: 'drainguard_roll_failed{pod="a",roll="good"}', values: 0x15 1x5 0x20}
      - {series: 'drainguard_roll_due_seconds{pod="a",roll="bad"}', values: 604000+60x40}
    alert_rule_test:
      - {eval_time: 5m, alertname: DrainguardNodesOverdue}
      - eval_time: 20m
        alertname: DrainguardRollFailed
        exp_alerts:
          - exp_labels: {severity: warning, roll: bad}
            exp_annotations:
              summary: A roll has stopped, and may have left nodes cordoned. `drainguard status` says why.
      - eval_time: 20m
        alertname: DrainguardNodesOverdue
        exp_alerts:
          - exp_labels: {severity: warning, roll: bad}
            exp_annotations:
              summary: A roll has had nodes to do for over a week. `drainguard status` says what they wait for.

  - name: trouble that lasts
    interval: 1m
    input_series:
      - {series: 'drainguard_cache_stale{pod="a"}', values: 1x40}
      - {series: 'drainguard_cache_stale{pod="b"}', values: 0x40}
      - {series: 'drainguard_oldest_blocked_drain_seconds{pod="a"}', values: 0+60x40}
      - {series: 'drainguard_certificate_expiry_timestamp_seconds{pod="a"}', values: 864000x40}
      - {series: 'drainguard_policy_errors{pod="a"}', values: 2x40}
      - {series: 'drainguard_audit_dropped_total{sink="record"}', values: 0x30 1x9}
      - {series: 'drainguard_refused_total{cause="body"}', values: 0+1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: DrainguardCacheStale
        exp_alerts:
          - exp_labels: {severity: warning, pod: a}
            exp_annotations:
              summary: The cache of a is stale, so it lets no guarded pod go.
      - eval_time: 35m
        alertname: DrainguardDrainBlocked
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A denial, a budget or a terminating pod has held a drain for over 30 minutes.
      - eval_time: 35m
        alertname: DrainguardCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: drainguard's certificate expires within 14 days.
      - eval_time: 35m
        alertname: DrainguardPolicyInvalid
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Part of the DrainPolicy is invalid and is not applied.
      - eval_time: 35m
        alertname: DrainguardAuditDropped
        exp_alerts:
          - exp_labels: {severity: warning, sink: record}
            exp_annotations:
              summary: Audit entries were lost at the sink record.
      - eval_time: 35m
        alertname: DrainguardRefusingRequests
        exp_alerts:
          - exp_labels: {severity: warning, cause: body}
            exp_annotations:
              summary: drainguard keeps refusing requests for the cause body.

  - name: the backstop leaves groups out
    interval: 1m
    input_series:
      - {series: 'drainguard_backstop_uncovered{pod="a"}', values: 0x10 3 0x10 3x10}
    alert_rule_test:
      - {eval_time: 16m, alertname: DrainguardBackstopIncomplete}
      - eval_time: 30m
        alertname: DrainguardBackstopIncomplete
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Some guarded pods or nodes would pass if drainguard went down.
