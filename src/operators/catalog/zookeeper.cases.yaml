given:
  pod:
    labels:
      app.kubernetes.io/name: zookeeper
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: zookeeper
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: bitnami-zookeeper}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: main, app.kubernetes.io/name: zookeeper}
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: strimzi-zookeeper}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: zookeeper:3.9
    ports: [2181, 2888, 3888]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: zookeeper}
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
    exporter:
      labels:
        app.kubernetes.io/name: zookeeper
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: metrics
      image: zookeeper-exporter
      ports: [9141]
      owner: Deployment/exporter
    shell:
      image: zookeeper
      owner: StatefulSet/shell
    operator:
      labels: {name: zookeeper-operator}
      image: zookeeper-operator
      ports: [6000]
      owner: Deployment/operator
    backup:
      image: zookeeper
      ports: [2181]
      owner: Job/backup
  workloads:
    Deployment/exporter: {replicas: 3}
    StatefulSet/shell: {replicas: 3}
    Deployment/operator: {replicas: 3}
cases:
  - {name: exporter, evict: exporter, profile: none}
  - {name: shell, evict: shell, profile: none}
  - {name: operator, evict: operator, profile: none}
  - {name: backup, evict: backup, profile: none}
---
# Two StatefulSets of one ensemble, from Kafka's image.
given:
  pod: {image: quay.io/acme/kafka:3.9, ports: [2181, 2888, 3888], labels: {app: zk}}
  pods:
    zk-a-0: {node: n1, owner: StatefulSet/zk-a}
    zk-a-1: {node: n2, owner: StatefulSet/zk-a}
    zk-a-2: {node: n3, owner: StatefulSet/zk-a}
    zk-b-0: {node: n4, owner: StatefulSet/zk-b}
    zk-b-1: {node: n5, owner: StatefulSet/zk-b}
  workloads:
    StatefulSet/zk-a: {replicas: 3, image: kafka, ports: [2181, 2888, 3888], labels: {app: zk}}
    StatefulSet/zk-b: {replicas: 2, image: kafka, ports: [2181, 2888, 3888], labels: {app: zk}}
cases:
  - {name: all are up, evict: zk-a-0, profile: zookeeper-by-ports}
  - name: two are down
    with: {pods: {zk-b-0: {ready: false}, zk-b-1: {ready: false}}}
    evict: zk-a-0
    denied: [wait QuorumAtRisk]
    says: 2 of 5 members up
  - name: one of its ports alone says nothing
    with: {pods: {x: {node: n6, ports: [3888]}}}
    evict: x
    profile: none
