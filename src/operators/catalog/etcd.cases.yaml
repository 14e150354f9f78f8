given:
  pod:
    labels:
      app.kubernetes.io/name: etcd
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: etcd
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: bitnami-etcd}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: quay.io/coreos/etcd:v3.5.21
    ports: [2379, 2380]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: etcd}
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
    grpc-proxy:
      image: etcd
      ports: [2379]
      owner: Deployment/grpc-proxy
    client:
      labels:
        app.kubernetes.io/name: etcd
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: client
      image: etcd
    snapshot:
      labels:
        app.kubernetes.io/name: etcd
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: etcd
      image: etcd
      ports: [2379]
      owner: Job/snapshot
    operator:
      labels: {app.kubernetes.io/name: etcd-operator}
      image: etcd-operator
      ports: [8080]
      owner: Deployment/operator
    control-plane:
      labels: {component: etcd}
      image: etcd
      ports: [2379]
      annotations: {kubernetes.io/config.mirror: abc}
    on-every-node:
      image: etcd
      ports: [2379]
      owner: DaemonSet/on-every-node
  workloads:
    Deployment/grpc-proxy: {replicas: 3}
    Deployment/operator: {replicas: 3}
cases:
  - {name: grpc-proxy, evict: grpc-proxy, profile: none}
  - {name: client, evict: client, profile: none}
  - {name: snapshot, evict: snapshot, profile: none}
  - {name: operator, evict: operator, profile: none}
  - {name: control-plane, evict: control-plane, profile: none}
  - {name: on-every-node, evict: on-every-node, profile: none}
---
# One ensemble across StatefulSets.
given:
  pod: {image: etcd, ports: [2380], labels: {app: etcd}}
  pods:
    etcd-a-0: {node: n1, owner: StatefulSet/etcd-a}
    etcd-b-0: {node: n2, owner: StatefulSet/etcd-b}
    etcd-c-0: {node: n3, owner: StatefulSet/etcd-c}
  workloads:
    StatefulSet/etcd-a: &one {replicas: 1, image: etcd, ports: [2380], labels: {app: etcd}}
    StatefulSet/etcd-b: *one
    StatefulSet/etcd-c: *one
cases:
  - {name: all are up, evict: etcd-a-0, profile: etcd}
  - name: one is being evicted
    with: {reserved: [etcd-b-0]}
    evict: etcd-a-0
    denied: [wait QuorumAtRisk]
    says: etcd cluster "etcd" would have 1 of 3
  - name: one has no pod
    with: {pods: {etcd-b-0: null}}
    evict: etcd-a-0
    denied: [wait QuorumAtRisk]
  - name: one is another release's
    with:
      pods: {etcd-a-0: {labels: {app.kubernetes.io/instance: other}}, etcd-b-0: {ready: false}}
      workloads: {StatefulSet/etcd-a: {labels: {app.kubernetes.io/instance: other}}}
    evict: etcd-a-0
    warned: [Downtime]
    says: its only replica
---
# Names that say nothing.
given:
  pod: {image: etcd, ports: [2380], labels: {app: etcd}}
  pods:
    east-0: {node: n1, owner: StatefulSet/east}
    west-0: {node: n2, owner: StatefulSet/west}
    north-0: {node: n3, owner: StatefulSet/north, ready: false}
  workloads:
    StatefulSet/east: &peer {replicas: 1, patch: {spec: {serviceName: peers}}}
    StatefulSet/west: *peer
    StatefulSet/north: *peer
cases:
  - {name: they share a Service, evict: east-0, denied: [wait QuorumAtRisk]}
  - name: they do not
    with: {workloads: {StatefulSet/east: {patch: null}}}
    evict: east-0
    warned: [Downtime]
---
# Two ensembles whose labels are the same, and whose names nearly are.
given:
  pod: {image: etcd, ports: [2380], labels: {app: etcd}}
  pods:
    etcd-1-0: {node: n1, owner: StatefulSet/etcd-1}
    etcd-1-1: {node: n2, owner: StatefulSet/etcd-1}
    etcd-1-2: {node: n3, owner: StatefulSet/etcd-1}
    etcd-2-0: {node: n1, owner: StatefulSet/etcd-2}
    etcd-2-1: {node: n2, owner: StatefulSet/etcd-2}
    etcd-2-2: {node: n3, owner: StatefulSet/etcd-2, ready: false}
  workloads:
    StatefulSet/etcd-1: {replicas: 3, labels: {app: etcd}}
    StatefulSet/etcd-2: {replicas: 3, labels: {app: etcd}}
cases:
  - {name: the healthy one, evict: etcd-1-0}
  - {name: the other, evict: etcd-2-0, denied: [wait QuorumAtRisk], says: 1 of 3}
---
# Bare pods.
given:
  pod: {image: etcd, ports: [2380], labels: {app: etcd}}
  pods:
    etcd0: {node: n1}
    etcd1: {node: n2}
    etcd2: {node: n3}
    events-0: {node: n1}
    events-1: {node: n2}
    events-2: {node: n3, ready: false}
cases:
  - {name: the healthy ensemble, evict: etcd0, profile: etcd}
  - {name: the other, evict: events-0, denied: [wait QuorumAtRisk]}
  - name: one has been evicted, and nothing brings it back
    with: {pods: {etcd2: null}}
    evict: etcd0
    denied: [action QuorumAtRisk]
    says: no owner makes new pods
  - name: three are left of five
    with: {pods: {etcd0: null, etcd1: null, etcd3: {node: n4}, etcd4: {node: n5}}}
    evict: etcd2
    denied: [action QuorumAtRisk]
  - name: only their label ties them
    with:
      pod: {labels: {app: store}}
      pods: {red: {node: n1}, green: {node: n2}, blue: {node: n3, ready: false}}
    evict: red
    denied: [wait QuorumAtRisk]
  - name: an operator owns them
    with:
      pods:
        x7kq: {node: n1, owner: EtcdCluster/main}
        m2pz: {node: n2, owner: EtcdCluster/main}
    evict: x7kq
    denied: [wait QuorumAtRisk]
    says: in 5m0s at the latest
  - name: high numbers do not make a lost quorum
    with:
      pods: {red-4: {node: n1}, red-5: {node: n2}, red-6: {node: n3}}
      reserved: [red-5]
    evict: red-4
    denied: [wait QuorumAtRisk]
    says: 1 of 3
---
# Where no wait could help, a member goes.
given:
  pod: {image: etcd, ports: [2380], owner: StatefulSet/main}
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  nodes: {n1: {spec: {unschedulable: true}}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - name: two members
    with: {pods: {c: null}, workloads: {StatefulSet/main: {replicas: 2}}}
    evict: a
    warned: [Downtime]
    says: It can never spare one
  - name: but the second waits for the first
    with: {pods: {b: {ready: false}, c: null}, workloads: {StatefulSet/main: {replicas: 2}}}
    evict: a
    denied: [wait LastReplica]
  - name: the quorum was lost an hour ago
    with: {pods: {b: {ready: false, seconds: 3600}, c: {ready: false, seconds: 3600}}}
    evict: a
    warned: [Downtime]
    says: has lost its quorum already
  - name: but not while it is coming back
    with: {pods: {b: {ready: false}, c: {ready: false}}}
    evict: a
    denied: [wait QuorumAtRisk]
  - name: two members are pinned to this node
    with: {pods: {b: {node: null, patch: {spec: {nodeSelector: {kubernetes.io/hostname: n1}}}}}}
    evict: a
    warned: [Downtime]
    says: can run only on n1
  - name: but not when the other waits for its own node
    with:
      nodes: {n2: {spec: {unschedulable: true}}}
      pods: {b: {node: null, patch: {spec: {nodeSelector: {kubernetes.io/hostname: n2}}}}}
    evict: a
    denied: [action QuorumAtRisk]
  - name: the other nodes are all the control plane's
    with:
      nodes:
        n2: &reserved {spec: {taints: [{key: control-plane, effect: NoSchedule}]}}
        n3: *reserved
        n4: *reserved
        n5: *reserved
        n6: *reserved
      pods: {b: {node: null}, c: {node: n1}}
    evict: a
    warned: [Downtime]
  - name: but not when they are only cordoned
    with:
      nodes:
        n2: &cordoned {spec: {unschedulable: true}}
        n3: *cordoned
        n4: *cordoned
        n5: *cordoned
        n6: *cordoned
      pods: {b: {node: null}, c: {node: n1}}
    evict: a
    denied: [action QuorumAtRisk]
  - name: the strict label makes it a denial
    with:
      pod: {labels: {drainguard.dev/protect: strict}}
      pods: {c: null}
      workloads: {StatefulSet/main: {replicas: 2}}
    evict: a
    denied: [action Downtime]
  - name: an exception switches the profile off
    with:
      pods: {b: {ready: false, seconds: 3600}}
      objects:
        DrainPolicy/default:
          apiVersion: drainguard.dev/v1alpha1
          metadata: {namespace: ""}
          spec: {exceptions: [{profiles: [etcd], mode: Disabled}]}
    evict: a
