given:
  pod:
    labels: {application: spilo, cluster-name: pg}
    annotations: {status: '{"state": "running", "api_url": "http://pod:8008/patroni"}'}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {spilo-role: master}}
    b: {node: n2, labels: {spilo-role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: zalando}
  - {name: the standby, evict: b, profile: zalando}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
    says: its operator may delete it by itself
---
given: {}
cases:
  - name: a pooler
    with:
      pods:
        x:
          node: n1
          labels: {application: db-connection-pooler, cluster-name: pg}
    evict: x
    profile: none
