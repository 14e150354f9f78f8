given:
  pod:
    labels:
      app.kubernetes.io/name: nats
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: nats
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: nats-helm}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: nats:2.11-alpine
    ports: [4222, 6222]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: nats}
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
    box:
      labels:
        app.kubernetes.io/name: nats
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: nats-box
      image: nats-box
      owner: Deployment/box
    core-only:
      image: nats
      ports: [4222, 6222]
      owner: Deployment/core-only
    leaf:
      image: nats
      ports: [4222, 7422]
      owner: StatefulSet/leaf
    exporter:
      image: prometheus-nats-exporter
      ports: [7777]
      owner: Deployment/exporter
  workloads:
    Deployment/box: {replicas: 3}
    Deployment/core-only: {replicas: 3}
    StatefulSet/leaf: {replicas: 3}
    Deployment/exporter: {replicas: 3}
cases:
  - {name: box, evict: box, profile: none}
  - {name: core-only, evict: core-only, profile: none}
  - {name: leaf, evict: leaf, profile: none}
  - {name: exporter, evict: exporter, profile: none}
