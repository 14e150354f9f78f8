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
