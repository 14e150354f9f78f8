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
    denied: [wait NoReadyStandby]
  - name: the owner declares the size, though its template lacks the labels
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 3}}}
    evict: a
    denied: [wait NoReadyStandby]
    says: 2 members do not exist yet
