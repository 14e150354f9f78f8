# Twenty minutes of two replicas and an API server, in promtool's notation.
series:
  - {series: 'drainguard_draining_nodes{pod="a"}', values: 2x20}
  - {series: 'drainguard_draining_nodes{pod="b"}', values: 2x20}
  - {series: 'drainguard_holds{pod="a",rule="primary",reason="SolePrimary"}', values: 3x20}
  - {series: 'drainguard_holds{pod="b",rule="primary",reason="SolePrimary"}', values: 3x20}
  - {series: 'drainguard_holds{pod="a",rule="budget",reason="BudgetExhausted"}', values: 0+0x20}
  - {series: 'drainguard_roll_nodes{pod="a",roll="r",state="due"}', values: 4x20}
  - {series: 'drainguard_roll_nodes{pod="b",roll="r",state="due"}', values: 4x20}
  - {series: 'drainguard_roll_due_seconds{pod="a",roll="r"}', values: 0+60x20}
  # A namespace's first downtime creates its series.
  - {series: 'drainguard_downtime_total{pod="a",reason="Downtime",namespace="shop"}', values: _x15 1x5}
  - {series: 'drainguard_oldest_blocked_drain_seconds{pod="a"}', values: 0+60x20}
  - {series: 'drainguard_cache_stale{pod="a"}', values: 0+0x20}
  - {series: 'drainguard_cache_stale{pod="b"}', values: 1x20}
  - {series: 'drainguard_downtime_total{pod="a",reason="Downtime"}', values: 0+1x20}
  - {series: 'drainguard_downtime_total{pod="b",reason="Downtime"}', values: 0+2x20}
  - series: drainguard_decisions_total{rule="primary",reason="SolePrimary",decision="would_deny",dry_run="false"}
    values: 0+1x20
  - series: drainguard_decisions_total{rule="primary",reason="SolePrimary",decision="would_deny",dry_run="true"}
    values: 0+5x20
  - {series: 'drainguard_request_duration_seconds_bucket{kind="eviction",le="1"}', values: 0+60x20}
  - {series: 'drainguard_request_duration_seconds_bucket{kind="eviction",le="+Inf"}', values: 0+60x20}
  - {series: 'up{job="api",instance="1"}', values: 1x20}
  # The first fail-open creates its series, which increase() alone would miss.
  - series: apiserver_admission_webhook_fail_open_count{job="api",instance="1",name="eviction.drainguard.dev"}
    values: _x15 1x5
  - series: apiserver_admission_webhook_fail_open_count{job="api",instance="1",name="node.drainguard.dev"}
    values: 0+1x20
  - series: apiserver_admission_webhook_fail_open_count{job="api",instance="1",name="other.example.com"}
    values: 0+1x20

# What each panel shows at the end, for the last ten minutes.
panels:
  Draining nodes: [{labels: "{}", value: 2}]
  Holds: [{labels: "{}", value: 3}]
  Oldest hold: [{labels: "{}", value: 1200}]
  Downtime: [{labels: "{}", value: 31}]
  Fail-opens: [{labels: "{}", value: 11}]
  Replicas: [{labels: "{}", value: 1}]
  Drains under way: [{labels: "{}", value: 2}]
  What holds them: [{labels: '{rule="primary",reason="SolePrimary"}', value: 3}]
  Downtime by reason: [{labels: '{reason="Downtime"}', value: 31}]
  Fail-opens by webhook:
    - {labels: '{name="eviction.drainguard.dev"}', value: 1}
    - {labels: '{name="node.drainguard.dev"}', value: 10}
  Would-be denials: [{labels: '{rule="primary",reason="SolePrimary"}', value: 10}]
  Time to answer, 99th percentile: [{labels: '{kind="eviction"}', value: 0.99}]
  Nodes of unfinished rolls: [{labels: '{state="due"}', value: 4}]
  How long nodes have been due: [{labels: '{roll="r"}', value: 1200}]
