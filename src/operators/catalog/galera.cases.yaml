given:
  pod:
    labels:
      app.kubernetes.io/name: percona-xtradb-cluster
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: pxc
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: percona-xtradb}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - {name: all are on one node, with: {pods: {b: {node: n1}, c: {node: n1}}}, evict: a}
  - name: where the second waits for the first
    with: {pods: {b: {node: n1}, c: {node: n1}}, reserved: [b]}
    evict: a
    denied: [wait QuorumAtRisk]
  - name: two members go in turn
    with:
      pods: {c: null}
      workloads: {StatefulSet/main: {replicas: 2}}
    evict: a
    warned: [Downtime]
  - name: the last of two
    with:
      pods: {c: null, b: {ready: false}}
      workloads: {StatefulSet/main: {replicas: 2}}
    evict: a
    denied: [wait NoReadyStandby]
---
given:
  pod:
    labels: {app.kubernetes.io/name: mariadb-galera, app.kubernetes.io/instance: main}
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: bitnami-galera}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
---
given:
  pod:
    image: mariadb:11.4
    ports: [3306, 4567]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: galera}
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
    haproxy:
      labels:
        app.kubernetes.io/name: percona-xtradb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: haproxy
      image: haproxy
      ports: [3306]
      owner: StatefulSet/haproxy
    proxysql:
      labels:
        app.kubernetes.io/name: percona-xtradb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: proxysql
      image: proxysql
      ports: [3306]
      owner: StatefulSet/proxysql
    pitr:
      labels:
        app.kubernetes.io/name: percona-xtradb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: pitr
      owner: Deployment/pitr
    standalone:
      image: mariadb
      ports: [3306]
      owner: StatefulSet/standalone
    exporter:
      labels: {app.kubernetes.io/name: mariadb-galera, app.kubernetes.io/instance: main}
      image: mysqld-exporter
      ports: [9104]
      owner: Deployment/exporter
    backup:
      labels:
        app.kubernetes.io/name: percona-xtradb-cluster
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: pxc
      owner: Job/backup
  workloads:
    StatefulSet/haproxy: {replicas: 3}
    StatefulSet/proxysql: {replicas: 3}
    Deployment/pitr: {replicas: 3}
    StatefulSet/standalone: {replicas: 3}
    Deployment/exporter: {replicas: 3}
cases:
  - {name: haproxy, evict: haproxy, profile: none}
  - {name: proxysql, evict: proxysql, profile: none}
  - {name: pitr, evict: pitr, profile: none}
  - {name: standalone, evict: standalone, profile: none}
  - {name: exporter, evict: exporter, profile: none}
  - {name: backup, evict: backup, profile: none}
