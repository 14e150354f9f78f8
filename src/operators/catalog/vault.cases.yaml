given:
  pod:
    labels: {app.kubernetes.io/instance: main}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {vault-active: "true"}}
    b: {node: n2, labels: {vault-active: "false"}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: vault}
  - {name: the standby, evict: b, profile: vault}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - name: the standby is sealed
    with: {pods: {b: {labels: {vault-sealed: "true"}}}}
    evict: a
    denied: [action NoReadyStandby]
    says: unseal it
  - name: the owner declares the size, though its template lacks the labels
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 3}}}
    evict: a
    denied: [wait NoReadyStandby, wait QuorumAtRisk]
    says: 2 members do not exist yet
---
given:
  pod:
    labels: {app.kubernetes.io/instance: main, vault-active: "false"}
  pods:
    a: {node: n1, owner: StatefulSet/main, labels: {vault-active: "true"}}
    b: {node: n2, owner: StatefulSet/main}
    c: {node: n3, owner: StatefulSet/main}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: vault}
  - name: a standby is down
    with: {pods: {c: {ready: false}}}
    evict: b
    denied: [wait QuorumAtRisk]
  - name: a standby is sealed, though Ready
    with: {pods: {c: {labels: {vault-sealed: "true"}}}}
    evict: a
    denied: [action QuorumAtRisk]
    says: unseal it
  - name: the sealed one may go
    with: {pods: {c: {labels: {vault-sealed: "true"}}}}
    evict: c
---
given:
  pod:
    labels: {app.kubernetes.io/instance: main, openbao-active: "false"}
  pods:
    a: {node: n1, owner: StatefulSet/main, labels: {openbao-active: "true"}}
    b: {node: n2, owner: StatefulSet/main}
    c: {node: n3, owner: StatefulSet/main}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: openbao}
  - name: a standby is down
    with: {pods: {c: {ready: false}}}
    evict: b
    denied: [wait QuorumAtRisk]
  - name: a standby is sealed, though Ready
    with: {pods: {c: {labels: {openbao-sealed: "true"}}}}
    evict: a
    denied: [action QuorumAtRisk]
    says: unseal it
  - name: the sealed one may go
    with: {pods: {c: {labels: {openbao-sealed: "true"}}}}
    evict: c
---
given:
  pod:
    image: hashicorp/vault:1.20
    ports: [8200, 8201]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: vault-raft}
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
    injector:
      labels: {app.kubernetes.io/name: vault-agent-injector, app.kubernetes.io/instance: main}
      image: vault-k8s
      ports: [8080]
      owner: Deployment/injector
    agent-sidecar:
      image: hashicorp/vault
      ports: [8200]
      owner: StatefulSet/agent-sidecar
    csi-provider:
      image: hashicorp/vault
      ports: [8200]
      owner: DaemonSet/csi-provider
    snapshot:
      image: hashicorp/vault
      ports: [8201]
      owner: Job/snapshot
  workloads:
    Deployment/injector: {replicas: 3}
    StatefulSet/agent-sidecar: {replicas: 3}
cases:
  - {name: injector, evict: injector, profile: none}
  - {name: agent-sidecar, evict: agent-sidecar, profile: none}
  - {name: csi-provider, evict: csi-provider, profile: none}
  - {name: snapshot, evict: snapshot, profile: none}
