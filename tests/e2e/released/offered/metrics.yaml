# Each family's type and series, after one denied eviction and one denied delete of a node.
# A series with other labels would be another series, so the labels are exact.
drainguard_requests:
  type: counter
  series:
    - _total{kind="eviction",decision="deny",dry_run="false"}
    - _total{kind="eviction",decision="allow",dry_run="true"}
    - _total{kind="node",decision="deny",dry_run="true"}
drainguard_decisions:
  type: counter
  series:
    - _total{rule="primary",reason="SolePrimary",decision="denied",dry_run="false"}
    - _total{rule="teardown",reason="Held",decision="denied",dry_run="true"}
drainguard_request_duration_seconds:
  type: histogram
  series:
    - _count{kind="eviction"}
    - _sum{kind="node"}
    - _bucket{le="+Inf",kind="eviction"}
drainguard_cache_age_seconds:
  type: gauge
  series:
    - '{kind="nodes"}'
    - '{kind="namespaces"}'
    - '{kind="pods"}'
    - '{kind="deployments"}'
    - '{kind="replicasets"}'
    - '{kind="statefulsets"}'
    - '{kind="poddisruptionbudgets"}'
    - '{kind="persistentvolumeclaims"}'
    - '{kind="persistentvolumes"}'
    - '{kind="volumeattachments"}'
    - '{kind="configmaps"}'
    - '{kind="endpoints"}'
    - '{kind="monlists"}'
    - '{kind="drainrecords"}'
    - '{kind="drainpolicies"}'
drainguard_cache_stale: {type: gauge, series: [""]}
drainguard_draining_nodes: {type: gauge, series: [""]}
drainguard_oldest_blocked_drain_seconds: {type: gauge, series: [""]}
drainguard_certificate_expiry_timestamp_seconds: {type: gauge, series: [""]}
drainguard_policy_errors: {type: gauge, series: [""]}
drainguard_audit_dropped:
  type: counter
  series:
    - _total{sink="queue"}
    - _total{sink="record"}
    - _total{sink="event"}
    - _total{sink="log"}
drainguard_refused:
  type: counter
  series:
    - _total{cause="malformed"}
    - _total{cause="too_large"}
    - _total{cause="too_slow"}
    - _total{cause="overloaded"}
    - _total{cause="handshake"}
    - _total{cause="too_many_connections"}
