apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: drainguard
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  groups:
    - name: drainguard
      rules:
        # The API server's counters first appear with the first failure, which increase() cannot see.
        # The second half of these two rules catches a series that is new on a target that is not.
        - alert: DrainguardFailingOpen
          expr: |
            count by (name) (
              increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]drainguard[.]dev"}[10m]) > 0
              or (
                apiserver_admission_webhook_fail_open_count{name=~".+[.]drainguard[.]dev"}
                unless apiserver_admission_webhook_fail_open_count offset 10m
              ) and on (job, instance) up offset 10m == 1
            )
          labels:
            severity: critical
          annotations:
            summary: The guard is failing open. Requests passed because {{ $labels.name }} did not answer.
        - alert: DrainguardFailingClosed
          expr: |
            count by (name) (
              increase(apiserver_admission_webhook_rejection_count{name=~".+[.]drainguard[.]dev",error_type="calling_webhook_error"}[10m]) > 0
              or (
                apiserver_admission_webhook_rejection_count{name=~".+[.]drainguard[.]dev",error_type="calling_webhook_error"}
                unless apiserver_admission_webhook_rejection_count offset 10m
              ) and on (job, instance) up offset 10m == 1
            )
          labels:
            severity: critical
          annotations:
            summary: Evictions were refused because {{ $labels.name }} did not answer.
        - alert: DrainguardDown
          expr: absent(up{job="drainguard"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No drainguard replica is up. What the backstop names is refused, and the rest passes unjudged.
        - alert: DrainguardBackstopIncomplete
          expr: max(drainguard_backstop_uncovered) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Some guarded pods or nodes would pass if drainguard went down.
        - alert: DrainguardCacheStale
          expr: max by (pod) (drainguard_cache_stale) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The cache of {{ $labels.pod }} is stale, so it lets no guarded pod go.
        - alert: DrainguardDrainBlocked
          expr: max(drainguard_oldest_blocked_drain_seconds) > 30 * 60
          labels:
            severity: warning
          annotations:
            summary: A denial, a budget or a terminating pod has held a drain for over 30 minutes.
        # Every single replica goes down in every roll, so this is for a ticket, not for a pager.
        - alert: DrainguardDowntime
          # A namespace's series first appears with its first downtime.
          expr: |
            count by (namespace, reason) (
              increase(drainguard_downtime_total[10m]) > 0
              or (drainguard_downtime_total > 0 unless drainguard_downtime_total offset 10m)
              and on (job, instance) up offset 10m == 1
            )
          labels:
            severity: info
          annotations:
            summary: An eviction took a workload down or lost its work, with the reason {{ $labels.reason }}.
        - alert: DrainguardRollFailed
          expr: max by (roll) (drainguard_roll_failed) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A roll has stopped, and may have left nodes cordoned. `drainguard status` says why.
        - alert: DrainguardNodesOverdue
          expr: max by (roll) (drainguard_roll_due_seconds) > 7 * 86400
          labels:
            severity: warning
          annotations:
            summary: A roll has had nodes to do for over a week. `drainguard status` says what they wait for.
        - alert: DrainguardCertificateExpiring
          expr: min(drainguard_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: drainguard's certificate expires within 14 days.
        - alert: DrainguardPolicyInvalid
          expr: max(drainguard_policy_errors) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Part of the DrainPolicy is invalid and is not applied.
        - alert: DrainguardAuditDropped
          expr: sum by (sink) (increase(drainguard_audit_dropped_total[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Audit entries were lost at the sink {{ $labels.sink }}.
        - alert: DrainguardRefusingRequests
          expr: sum by (cause) (increase(drainguard_refused_total[5m])) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: drainguard keeps refusing requests for the cause {{ $labels.cause }}.
