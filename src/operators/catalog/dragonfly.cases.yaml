given:
  pod:
    labels: {app.kubernetes.io/name: dragonfly, app.kubernetes.io/part-of: dragonfly, app: cache}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {role: master}}
    b: {node: n2, labels: {role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: dragonfly}
  - {name: the standby, evict: b, profile: dragonfly}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - name: the replica may still be syncing
    with: {pods: {b: {seconds: 5}}}
    evict: a
    denied: [wait NoReadyStandby]
---
given:
  pod: {node: n1}
  pods:
    operator:
      labels: {app.kubernetes.io/name: dragonfly-operator, control-plane: controller-manager}
      owner: Deployment/operator
    other-cache:
      labels: {app.kubernetes.io/name: redis, role: master}
      owner: StatefulSet/other-cache
    backup:
      labels: {app.kubernetes.io/name: dragonfly, app.kubernetes.io/part-of: dragonfly, role: master}
      owner: Job/backup
cases:
  - {name: operator, evict: operator, profile: none}
  - {name: other-cache, evict: other-cache, profile: none}
  - {name: backup, evict: backup, profile: none}
