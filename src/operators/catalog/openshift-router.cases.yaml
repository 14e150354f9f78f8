given:
  pod:
    labels: {ingresscontroller.operator.openshift.io/deployment-ingresscontroller: default}
    owner: ReplicaSet/router
  pods:
    a: {node: n1}
    b: {node: n2}
  workloads:
    ReplicaSet/router: {replicas: 2}
cases:
  - {name: another router serves, evict: a, profile: openshift-router}
  - name: the other is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait ReplacementNotReady]
