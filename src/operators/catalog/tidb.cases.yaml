given:
  pod:
    labels:
      app.kubernetes.io/name: tidb-cluster
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: pd
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
  objects:
    TidbCluster/main:
      apiVersion: pingcap.com/v1alpha1
      status: {pd: {members: {a: {name: a, health: true}, b: {name: b, health: true}}}}
cases:
  - {name: all are up, evict: a, profile: tidb-pd}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
  - name: one is Ready but not healthy
    with: {objects: {TidbCluster/main: {status: {pd: {members: {b: {health: false}}}}}}}
    evict: a
    denied: [wait QuorumAtRisk]
    says: b is down, says TidbCluster db/main
  - name: that one may go
    with: {objects: {TidbCluster/main: {status: {pd: {members: {b: {health: false}}}}}}}
    evict: b
  - name: members go by their domain names
    with:
      objects:
        TidbCluster/main: {status: {pd: {members: {b: {name: b.peer, health: false}}}}}
    evict: a
    denied: [wait QuorumAtRisk]
---
given:
  pod:
    labels: {pingcap.com/component: pd, pingcap.com/cluster: main, pingcap.com/group: pd}
  pods:
    a: {node: n1, owner: PD/a}
    b: {node: n2, owner: PD/b}
    c: {node: n3, owner: PD/c}
    d: {node: n4, owner: PD/d}
  objects:
    PDGroup/pd: {apiVersion: core.pingcap.com/v1alpha1, spec: {replicas: 5}}
cases:
  - {name: all are up, evict: a, profile: tidb-v2-pd}
  - name: the PDGroup declares more members than have a pod
    with: {pods: {d: null}}
    evict: a
    denied: [wait QuorumAtRisk]
    says: 2 of 5
---
given:
  pod: {node: n1}
  pods:
    tikv:
      labels:
        app.kubernetes.io/name: tidb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: tikv
      owner: StatefulSet/tikv
    discovery:
      labels:
        app.kubernetes.io/name: tidb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: discovery
      owner: Deployment/discovery
    monitor:
      labels:
        app.kubernetes.io/name: tidb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: monitor
      owner: StatefulSet/monitor
    backup:
      labels:
        app.kubernetes.io/name: backup
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: backup
      owner: Job/backup
  workloads:
    StatefulSet/tikv: {replicas: 3}
    Deployment/discovery: {replicas: 3}
    StatefulSet/monitor: {replicas: 3}
cases:
  - {name: tikv, evict: tikv, profile: none}
  - {name: discovery, evict: discovery, profile: none}
  - {name: monitor, evict: monitor, profile: none}
  - {name: backup, evict: backup, profile: none}
