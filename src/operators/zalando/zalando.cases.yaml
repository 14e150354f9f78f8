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
  - name: the remedy is the operator's
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
    says: kubectl patch postgresqls.acid.zalan.do -n db pg --type=merge
  - name: Citus, where the other pod is a standby of another shard
    with:
      pods:
        a: {labels: {citus-group: "1"}}
        b: {labels: {citus-group: "2"}, owner: StatefulSet/other}
      workloads: {StatefulSet/main: {replicas: 1}}
    evict: a
    denied: [action SolePrimary]
    says: Postgres cluster "pg/1"
  - name: Citus, where each shard has its own configuration
    with:
      pod: {labels: {citus-group: "1"}}
      objects: {ConfigMap/pg-1-config: {metadata: {annotations: {config: '{"pause": true}'}}}}
    evict: a
    denied: [action NoReadyStandby]
  - name: Patroni keeps its state in etcd
    with: {pod: {annotations: null}}
    evict: a
    warned: [StandbyUnverified]
    says: judged by Ready and role
  - name: on etcd, a member with no role is no standby
    with: {pod: {annotations: null}, pods: {b: {labels: null}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: only the standby has no status
    with: {pod: {annotations: null}, pods: {a: {annotations: {status: '{"state": "running"}'}}}}
    evict: a
    denied: [wait NoReadyStandby]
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
