given:
  pod:
    labels:
      app.kubernetes.io/name: main
      app.kubernetes.io/component: rabbitmq
      app.kubernetes.io/part-of: rabbitmq
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: rabbitmq-operator}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
  - name: one of five is just back, and a queue may lie on any three
    with: {pods: {d: {node: n4}, e: {node: n5, seconds: 5}}, workloads: {StatefulSet/main: {replicas: 5}}}
    evict: a
    denied: [wait OneAtATime]
  - name: one has been down for an hour
    with: {pods: {b: {ready: false, seconds: 3600}}}
    evict: a
    denied: [action QuorumAtRisk]
---
given:
  pod:
    labels: {app.kubernetes.io/name: rabbitmq, app.kubernetes.io/instance: main}
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: bitnami-rabbitmq}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: rabbitmq:4.1-management
    ports: [5672]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: rabbitmq}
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
    operator:
      labels: {app.kubernetes.io/component: rabbitmq-operator, app.kubernetes.io/part-of: rabbitmq}
      image: cluster-operator
      owner: Deployment/operator
    exporter:
      labels: {app.kubernetes.io/name: rabbitmq, app.kubernetes.io/instance: main}
      image: rabbitmq-exporter
      ports: [9419]
      owner: Deployment/exporter
    load:
      image: perf-test
      ports: [5672]
      owner: Deployment/load
    definitions:
      labels: {app.kubernetes.io/name: rabbitmq, app.kubernetes.io/instance: main}
      image: rabbitmq
      ports: [5672]
      owner: Job/definitions
  workloads:
    Deployment/operator: {replicas: 3}
    Deployment/exporter: {replicas: 3}
    Deployment/load: {replicas: 3}
cases:
  - {name: operator, evict: operator, profile: none}
  - {name: exporter, evict: exporter, profile: none}
  - {name: load, evict: load, profile: none}
  - {name: definitions, evict: definitions, profile: none}
