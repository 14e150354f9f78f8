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
