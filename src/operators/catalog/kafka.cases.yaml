given:
  pod:
    labels: {app.kubernetes.io/name: kafka, app.kubernetes.io/instance: main}
  pods:
    controller-0:
      node: n1
      owner: StatefulSet/controller
      labels: {app.kubernetes.io/component: controller-eligible}
    controller-1:
      node: n2
      owner: StatefulSet/controller
      labels: {app.kubernetes.io/component: controller-eligible}
    controller-2:
      node: n3
      owner: StatefulSet/controller
      labels: {app.kubernetes.io/component: controller-eligible}
    broker-0: {node: n4, owner: StatefulSet/broker, labels: {app.kubernetes.io/component: broker}}
    broker-1: {node: n5, owner: StatefulSet/broker, labels: {app.kubernetes.io/component: broker}}
    broker-2: {node: n6, owner: StatefulSet/broker, labels: {app.kubernetes.io/component: broker}}
  workloads:
    StatefulSet/controller: {replicas: 3}
    StatefulSet/broker: {replicas: 3}
cases:
  - {name: all are up, evict: broker-0, profile: bitnami-kafka}
  - name: a broker turned Ready this second
    with: {pods: {broker-1: {seconds: 0}}}
    evict: broker-0
    denied: [wait QuorumAtRisk]
    says: broker-1 has been Ready for less than 60 s
  - name: it has settled
    with: {pods: {broker-1: {seconds: 60}}}
    evict: broker-0
  - name: a broker is being evicted
    with: {reserved: [broker-1]}
    evict: broker-0
    denied: [wait QuorumAtRisk]
  - name: a broker has no pod
    with: {pods: {broker-1: null}}
    evict: broker-0
    denied: [wait QuorumAtRisk]
  - name: a broker that is down may go
    with: {pods: {broker-1: {ready: false}}}
    evict: broker-1
  - name: a controller is down
    with: {pods: {controller-1: {ready: false}}}
    evict: controller-0
    denied: [wait QuorumAtRisk]
    says: 1 of 3 members up
---
given:
  pod:
    image: apache/kafka:4.0.0
    ports: [9092]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: kafka}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
  - name: five brokers, of which one is down
    with:
      pods: {d: {node: n4}, e: {node: n5, ready: false}}
      workloads: {StatefulSet/main: {replicas: 5}}
    evict: a
    denied: [wait QuorumAtRisk]
  - name: two brokers go in turn
    with: {pods: {c: null}, workloads: {StatefulSet/main: {replicas: 2}}}
    evict: a
---
given:
  pod: {node: n1}
  pods:
    connect:
      image: apache/kafka
      ports: [8083]
      owner: StatefulSet/connect
    console:
      image: cp-kafka
    exporter:
      labels:
        app.kubernetes.io/name: kafka
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: cluster-metrics
      image: kafka-exporter
      ports: [9308]
      owner: Deployment/exporter
    proxy:
      image: kafka-proxy
      ports: [9092]
      owner: Deployment/proxy
    provisioning:
      labels:
        app.kubernetes.io/name: kafka
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: kafka-provisioning
      image: kafka
      owner: Job/provisioning
  workloads:
    StatefulSet/connect: {replicas: 3}
    Deployment/exporter: {replicas: 3}
    Deployment/proxy: {replicas: 3}
cases:
  - {name: connect, evict: connect, profile: none}
  - {name: console, evict: console, profile: none}
  - {name: exporter, evict: exporter, profile: none}
  - {name: proxy, evict: proxy, profile: none}
  - {name: provisioning, evict: provisioning, profile: none}
---
# Where no wait could help, a broker goes.
given:
  pod: {image: kafka, ports: [9092], owner: StatefulSet/main}
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  nodes: {n1: {spec: {unschedulable: true}}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - name: all the others have been down for a day
    with: {pods: {b: {ready: false, seconds: 86400}, c: {ready: false, seconds: 86400}}}
    evict: a
    warned: [Downtime]
  - name: but not when just one has
    with: {pods: {b: {ready: false, seconds: 86400}}}
    evict: a
    denied: [action QuorumAtRisk]
  - name: another can run only on this node
    with: {pods: {b: &tied {node: null, patch: {spec: {nodeSelector: {kubernetes.io/hostname: n1}}}}}}
    evict: a
    warned: [Downtime]
  - name: but it still waits for a third that is starting
    with: {pods: {b: *tied, c: {ready: false}}}
    evict: a
    denied: [wait QuorumAtRisk]
---
# A StatefulSet a zone, on one Service.
given:
  pod: {image: kafka, ports: [9092]}
  pods:
    a-0: {node: n1, owner: StatefulSet/a}
    a-1: {node: n2, owner: StatefulSet/a}
    a-2: {node: n3, owner: StatefulSet/a}
    b-0: {node: n4, owner: StatefulSet/b}
    b-1: {node: n5, owner: StatefulSet/b}
    b-2: {node: n6, owner: StatefulSet/b}
  workloads:
    StatefulSet/a: &zone {replicas: 3, patch: {spec: {serviceName: kafka}}}
    StatefulSet/b: *zone
cases:
  - {name: all are up, evict: a-0}
  - {name: one goes at a time, with: {reserved: [b-0]}, evict: a-0, denied: [wait QuorumAtRisk]}
