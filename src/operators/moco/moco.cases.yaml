given:
  pod:
    labels: {app.kubernetes.io/instance: main}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {moco.cybozu.com/role: primary}}
    b: {node: n2, labels: {moco.cybozu.com/role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: moco}
  - {name: the standby, evict: b, profile: moco}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - name: MOCO has marked the primary, as a replica lags
    with: {pods: {a: {annotations: {moco.cybozu.com/prevent-delete: "true"}}}}
    evict: a
    denied: [wait NoReadyStandby]
---
given:
  pod: {node: n1}
  pods:
    controller:
      labels: {app.kubernetes.io/name: moco}
      owner: Deployment/controller
    backup:
      labels: {app.kubernetes.io/name: mysql-backup, app.kubernetes.io/instance: main}
      owner: Job/backup
cases:
  - {name: controller, evict: controller, profile: none}
  - {name: backup, evict: backup, profile: none}
