given:
  pod:
    labels: {app.kubernetes.io/instance: main}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {k8s.mariadb.com/role: primary}}
    b: {node: n2, labels: {k8s.mariadb.com/role: replica}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: mariadb}
  - {name: the standby, evict: b, profile: mariadb}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - name: failover is off
    with:
      objects:
        MariaDB/main:
          apiVersion: k8s.mariadb.com/v1alpha1
          spec: {replication: {primary: {autoFailover: false}}}
    evict: a
    denied: [action NoReadyStandby]
  - name: it is suspended
    with:
      objects:
        MariaDB/main:
          apiVersion: k8s.mariadb.com/v1alpha1
          spec: {suspend: true}
    evict: a
    denied: [action NoReadyStandby]
---
given:
  pod:
    labels: {app.kubernetes.io/instance: main, k8s.mariadb.com/role: replica}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {k8s.mariadb.com/role: primary}}
    b: {node: n2}
    c: {node: n3, ready: false}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: replication needs no majority, evict: b}
  - name: Galera by its port
    with: {pod: {ports: [3306, 4567]}}
    evict: b
    denied: [wait QuorumAtRisk]
  - name: Galera by its object
    with:
      objects: {MariaDB/main: {apiVersion: k8s.mariadb.com/v1alpha1, spec: {galera: {enabled: true}}}}
    evict: b
    denied: [wait QuorumAtRisk]
  - name: Galera with all up
    with: {pod: {ports: [3306, 4567]}, pods: {c: {ready: true}}}
    evict: a
  - name: MaxScale
    with: {pod: {labels: {app.kubernetes.io/name: maxscale, k8s.mariadb.com/role: null}}}
    evict: b
    profile: none
