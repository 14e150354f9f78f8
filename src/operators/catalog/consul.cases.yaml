given:
  pod:
    labels: {app: consul, component: server, release: main}
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: consul-helm}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: hashicorp/consul:1.21
    ports: [8300, 8301, 8500]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: consul}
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
    client:
      labels: {app: consul, component: client}
      image: consul
      ports: [8300, 8301, 8500]
      owner: DaemonSet/client
    agent-sidecar:
      image: consul
      ports: [8301, 8500]
      owner: StatefulSet/agent-sidecar
    injector:
      labels: {app: consul, component: connect-injector}
      owner: Deployment/injector
    acl-init:
      labels: {app: consul, component: server-acl-init}
      owner: Job/acl-init
  workloads:
    StatefulSet/agent-sidecar: {replicas: 3}
    Deployment/injector: {replicas: 3}
cases:
  - {name: client, evict: client, profile: none}
  - {name: agent-sidecar, evict: agent-sidecar, profile: none}
  - {name: injector, evict: injector, profile: none}
  - {name: acl-init, evict: acl-init, profile: none}
