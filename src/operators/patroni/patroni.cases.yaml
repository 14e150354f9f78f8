given:
  pod:
    labels:
      postgres-operator.crunchydata.com/cluster: pg
      postgres-operator.crunchydata.com/instance: pg-a
    annotations: {status: '{"state": "running", "api_url": "http://pod:8008/patroni"}'}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {postgres-operator.crunchydata.com/role: master}}
    b: {node: n2, labels: {postgres-operator.crunchydata.com/role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: crunchy}
  - {name: the standby, evict: b, profile: crunchy}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - name: Percona's name for the role
    with:
      pods:
        a: {labels: {postgres-operator.crunchydata.com/role: primary}}
        b: {ready: false}
    evict: a
    denied: [wait NoReadyStandby]
  - name: each instance has a StatefulSet of its own
    with:
      pods: {b: null}
      workloads:
        StatefulSet/main: {replicas: 1}
        StatefulSet/second:
          replicas: 1
          labels:
            postgres-operator.crunchydata.com/cluster: pg
            postgres-operator.crunchydata.com/instance: pg-b
    evict: a
    denied: [wait NoReadyStandby]
---
given:
  pod:
    labels: {stackgres.io/cluster-name: pg}
    annotations: {status: '{"state": "running", "api_url": "http://pod:8008/patroni"}'}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {role: primary}}
    b: {node: n2, labels: {role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: stackgres}
  - {name: the standby, evict: b, profile: stackgres}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
---
given:
  pod:
    labels: {application: patroni, cluster-name: pg}
    annotations: {status: '{"state": "running", "api_url": "http://pod:8008/patroni"}'}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {role: primary}}
    b: {node: n2, labels: {role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: patroni}
  - {name: the standby, evict: b, profile: patroni}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
---
given:
  pod:
    labels: {cluster-name: pg}
    annotations: {status: '{"state": "running", "api_url": "http://pod:8008/patroni"}'}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {role: master}}
    b: {node: n2, labels: {role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: patroni-by-status}
  - {name: the standby, evict: b, profile: patroni-by-status}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
---
given: {}
cases:
  - name: Crunchy's pooler
    with:
      pods:
        x:
          node: n1
          labels:
            postgres-operator.crunchydata.com/cluster: pg
            postgres-operator.crunchydata.com/role: pgbouncer
    evict: x
    profile: none
  - name: the labels without a status
    with:
      pods:
        x:
          node: n1
          labels: {cluster-name: pg, role: master}
    evict: x
    profile: none
---
given:
  pod:
    annotations: {status: '{"state": "running", "api_url": "http://pod:8008/patroni"}'}
    labels: {stackgres.io/cluster-name: pg-shard0, stackgres.io/cluster-scope: pg, citus-group: "1"}
  pods:
    a: {node: n1, labels: {role: primary}}
    b: {node: n2, labels: {role: replica}}
cases:
  - {name: a shard of StackGres, evict: a, profile: stackgres}
  - name: its objects are named after the scope and the shard
    with: {objects: {Endpoints/pg-1-config: {metadata: {annotations: {config: '{"pause": true}'}}}}}
    evict: a
    denied: [action NoReadyStandby]
---
given:
  pod:
    node: n1
    labels:
      postgres-operator.crunchydata.com/cluster: pg
      postgres-operator.crunchydata.com/instance: pg-one
      postgres-operator.crunchydata.com/role: master
  pods: {a: {}}
cases:
  - name: Crunchy's command to add a replica
    evict: a
    denied: [action SolePrimary]
    says: kubectl patch postgresclusters -n db pg --type=json
  - name: Percona's
    with: {pod: {labels: {pgv2.percona.com/version: 2.7.0}}}
    evict: a
    denied: [action SolePrimary]
    says: kubectl patch perconapgclusters -n db pg
