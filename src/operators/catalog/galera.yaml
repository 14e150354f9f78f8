# Galera outside mariadb-operator. Every member takes writes.
profiles:
  - name: percona-xtradb
    rules: [primary, quorum]
    noun: Galera cluster
    data: {}
    selector:
      matchLabels:
        app.kubernetes.io/name: percona-xtradb-cluster
        app.kubernetes.io/component: pxc
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    primary: &any-member
      matchLabels: {app.kubernetes.io/component: pxc}
    standby: *any-member

  - name: bitnami-galera
    rules: [primary, quorum]
    noun: Galera cluster
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: mariadb-galera}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 15
    ownerKind: StatefulSet
    primary: &any-node
      matchLabels: {app.kubernetes.io/name: mariadb-galera}
    standby: *any-node

  - name: galera
    rule: quorum
    noun: Galera cluster
    data: {}
    images: [mariadb, mariadb-galera, percona-xtradb-cluster]
    ports: [4567]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
