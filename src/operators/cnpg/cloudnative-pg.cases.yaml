given:
  pod:
    labels: {cnpg.io/cluster: pg}
    owner: Cluster/pg
  pods:
    a: {node: n1, labels: {cnpg.io/instanceRole: primary}}
    b: {node: n2, labels: {cnpg.io/instanceRole: replica}}
  objects:
    Cluster/pg: {apiVersion: postgresql.cnpg.io/v1, spec: {instances: 2}}
cases:
  - {name: the primary has a standby, evict: a, profile: cloudnative-pg}
  - name: the Cluster declares an instance that has no pod
    with: {pods: {b: null}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: one instance
    with: {pods: {b: null}, objects: {Cluster/pg: {spec: {instances: 1}}}}
    evict: a
    denied: [action SolePrimary]
  - name: an unhealthy instance
    with: {pods: {b: {labels: {cnpg.io/instanceRole: unhealthy}}}}
    evict: a
    denied: [wait NoReadyStandby]
    says: not labelled as a standby
  - name: the remedy is the operator's
    with: {pods: {b: null}, objects: {Cluster/pg: {spec: {instances: 1}}}}
    evict: a
    denied: [action SolePrimary]
    says: kubectl patch clusters.postgresql.cnpg.io -n db pg --type=merge
  - name: the Cluster lists the replica as still catching up
    with: {objects: {Cluster/pg: {status: {instancesStatus: {healthy: [a], replicating: [b]}}}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: the replica is stuck on an old timeline
    with:
      objects: {Cluster/pg: {status: {timelineID: 2, instancesReportedState: {b: {timeLineID: 1}}}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: the replica is fenced
    with:
      pods: {b: {ready: false}}
      objects: {Cluster/pg: {metadata: {annotations: {cnpg.io/fencedInstances: '["b"]'}}}}
    evict: a
    denied: [action NoReadyStandby]
    says: b is fenced
---
given: {}
cases:
  - name: a pooler
    with:
      pods:
        x:
          node: n1
          labels: {cnpg.io/cluster: pg, cnpg.io/poolerName: rw}
    evict: x
    profile: none
  - name: a job
    with:
      pods:
        x:
          node: n1
          labels: {cnpg.io/cluster: pg, cnpg.io/instanceRole: primary, cnpg.io/jobRole: initdb}
    evict: x
    profile: none
