given:
  pod:
    labels: {app.kubernetes.io/name: postgresql, app.kubernetes.io/instance: main}
  pods:
    primary-0:
      node: n1
      owner: StatefulSet/primary
      labels: {app.kubernetes.io/component: primary}
    read-0: {node: n2, owner: StatefulSet/read, labels: {app.kubernetes.io/component: read}}
  workloads:
    StatefulSet/primary: {replicas: 1}
    StatefulSet/read: {replicas: 1}
cases:
  - name: nothing promotes the replica
    evict: primary-0
    profile: bitnami-postgresql
    denied: [action SolePrimary]
    says: nothing promotes
  - {name: the replica, evict: read-0, profile: none}
  - name: a primary that is down may go
    with: {pods: {primary-0: {ready: false}}}
    evict: primary-0
---
given:
  pod:
    labels: {app.kubernetes.io/name: mysql, app.kubernetes.io/instance: main}
  pods:
    primary-0:
      node: n1
      owner: StatefulSet/primary
      labels: {app.kubernetes.io/component: primary}
    secondary-0:
      node: n2
      owner: StatefulSet/secondary
      labels: {app.kubernetes.io/component: secondary}
  workloads:
    StatefulSet/primary: {replicas: 1}
    StatefulSet/secondary: {replicas: 1}
cases:
  - name: nothing promotes the replica
    evict: primary-0
    profile: bitnami-mysql
    denied: [action SolePrimary]
    says: nothing promotes
  - {name: the replica, evict: secondary-0, profile: none}
  - name: a primary that is down may go
    with: {pods: {primary-0: {ready: false}}}
    evict: primary-0
---
given:
  pod:
    labels: {app.kubernetes.io/name: mariadb, app.kubernetes.io/instance: main}
  pods:
    primary-0:
      node: n1
      owner: StatefulSet/primary
      labels: {app.kubernetes.io/component: primary}
    secondary-0:
      node: n2
      owner: StatefulSet/secondary
      labels: {app.kubernetes.io/component: secondary}
  workloads:
    StatefulSet/primary: {replicas: 1}
    StatefulSet/secondary: {replicas: 1}
cases:
  - name: nothing promotes the replica
    evict: primary-0
    profile: bitnami-mariadb
    denied: [action SolePrimary]
    says: nothing promotes
  - {name: the replica, evict: secondary-0, profile: none}
  - name: a primary that is down may go
    with: {pods: {primary-0: {ready: false}}}
    evict: primary-0
---
given:
  pod: {node: n1}
  pods:
    valkey:
      labels:
        app.kubernetes.io/name: valkey
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: primary
      owner: StatefulSet/valkey
    pgpool:
      labels:
        app.kubernetes.io/name: postgresql-ha
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: pgpool
      owner: Deployment/pgpool
    client:
      labels: {app.kubernetes.io/name: postgresql}
      image: postgresql
    dump:
      labels:
        app.kubernetes.io/name: postgresql
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: primary
      owner: Job/dump
  workloads:
    StatefulSet/valkey: {replicas: 3}
    Deployment/pgpool: {replicas: 3}
cases:
  - {name: valkey, evict: valkey, profile: none}
  - {name: pgpool, evict: pgpool, profile: none}
  - {name: client, evict: client, profile: none}
  - {name: dump, evict: dump, profile: none}
