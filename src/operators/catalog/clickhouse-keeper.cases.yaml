given:
  pod:
    labels: {clickhouse-keeper.altinity.com/app: chop, clickhouse-keeper.altinity.com/chk: main}
  pods:
    chk-a-0: {node: n1, owner: StatefulSet/chk-a}
    chk-b-0: {node: n2, owner: StatefulSet/chk-b}
    chk-c-0: {node: n3, owner: StatefulSet/chk-c}
  workloads:
    StatefulSet/chk-a: {replicas: 1}
    StatefulSet/chk-b: {replicas: 1}
    StatefulSet/chk-c: {replicas: 1}
cases:
  - {name: all are up, evict: chk-a-0, profile: altinity-keeper}
  - name: one is down
    with: {pods: {chk-b-0: {ready: false}}}
    evict: chk-a-0
    denied: [wait QuorumAtRisk]
---
given:
  pod:
    labels:
      app.kubernetes.io/name: clickhouse
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: keeper
      app.kubernetes.io/part-of: clickhouse
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: bitnami-keeper}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: clickhouse/clickhouse-keeper:25.3
    ports: [9181, 9234]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: clickhouse-keeper}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod: {node: n1}
  pods:
    server:
      labels: {clickhouse.altinity.com/app: chop}
      image: clickhouse-server
      ports: [9000]
      owner: StatefulSet/server
    shard:
      labels: {app.kubernetes.io/component: clickhouse, app.kubernetes.io/part-of: clickhouse}
      owner: StatefulSet/shard
    operator:
      labels: {clickhouse-keeper.altinity.com/app: chop}
      image: clickhouse-operator
      owner: Deployment/operator
    backup:
      image: clickhouse-keeper
      ports: [9181]
      owner: Job/backup
  workloads:
    StatefulSet/server: {replicas: 3}
    StatefulSet/shard: {replicas: 3}
    Deployment/operator: {replicas: 3}
cases:
  - {name: server, evict: server, profile: none}
  - {name: shard, evict: shard, profile: none}
  - {name: operator, evict: operator, profile: none}
  - {name: backup, evict: backup, profile: none}
