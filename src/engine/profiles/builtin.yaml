# What drainguard knows without a DrainPolicy. Apart from drainControllers, this is the form of a
# DrainPolicy's spec. The first profile that matches a pod has it.

drainControllers:
  - matchLabels: {drainguard.dev/drain-controller: "true"}
  - matchLabels: {app.kubernetes.io/name: drainguard}
  - matchLabels: {app.kubernetes.io/component: maintenance-operator-controller-manager}

trustedUsers:
  - system:serviceaccount:kube-system:node-controller

rebooters:
  - system:serviceaccount:kube-system:kured
  - system:serviceaccount:openshift-machine-config-operator:machine-config-controller

profiles:
  - name: zalando
    rule: primary
    noun: Postgres cluster
    operator: Zalando
    health: Patroni
    selector:
      matchLabels: {application: spilo}
      matchExpressions:
        - {key: cluster-name, operator: Exists}
    groupBy: [cluster-name]
    primary:
      matchExpressions:
        - {key: spilo-role, operator: In, values: [master, primary]}

  # Percona's Postgres operator uses Crunchy's labels.
  - name: crunchy
    rule: primary
    noun: Postgres cluster
    health: Patroni
    selector:
      matchExpressions:
        - {key: postgres-operator.crunchydata.com/cluster, operator: Exists}
        - {key: postgres-operator.crunchydata.com/instance, operator: Exists}
    groupBy: [postgres-operator.crunchydata.com/cluster]
    scopeLabel: postgres-operator.crunchydata.com/patroni
    primary:
      matchExpressions:
        - {key: postgres-operator.crunchydata.com/role, operator: In, values: [master, primary]}

  - name: stackgres
    rule: primary
    noun: Postgres cluster
    health: Patroni
    requireStatus: true
    selector:
      matchExpressions:
        - {key: stackgres.io/cluster-name, operator: Exists}
    groupBy: [stackgres.io/cluster-name]
    primary: &patroni-leader
      matchExpressions:
        - {key: role, operator: In, values: [master, primary]}

  - name: patroni
    rule: primary
    noun: Postgres cluster
    health: Patroni
    selector:
      matchLabels: {application: patroni}
      matchExpressions:
        - {key: cluster-name, operator: Exists}
    groupBy: [cluster-name]
    primary: *patroni-leader

  # Patroni under labels of the user's choosing.
  - name: patroni-by-status
    rule: primary
    noun: Postgres cluster
    health: Patroni
    requireStatus: true
    selector:
      matchExpressions:
        - {key: cluster-name, operator: Exists}
    groupBy: [cluster-name]
    primary: *patroni-leader

  - name: cloudnative-pg
    rule: primary
    noun: Postgres cluster
    operator: CloudNativePG
    selector:
      matchExpressions:
        - {key: cnpg.io/cluster, operator: Exists}
        - {key: cnpg.io/instanceRole, operator: Exists}
        - {key: cnpg.io/jobRole, operator: DoesNotExist}
    groupBy: [cnpg.io/cluster]
    primary:
      matchLabels: {cnpg.io/instanceRole: primary}
    standby:
      matchLabels: {cnpg.io/instanceRole: replica}

  - name: mariadb
    rule: primary
    noun: MariaDB cluster
    selector:
      matchExpressions:
        - {key: k8s.mariadb.com/role, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    primary:
      matchLabels: {k8s.mariadb.com/role: primary}

  - name: moco
    rule: primary
    noun: MySQL cluster
    selector:
      matchExpressions:
        - {key: moco.cybozu.com/role, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    primary:
      matchLabels: {moco.cybozu.com/role: primary}

  # Only replication: in a sharded Redis, every leader of a group is a master.
  - name: opstree-redis
    rule: primary
    noun: Redis replication
    selector:
      matchLabels: {redis_setup_type: replication}
    groupBy: [app]
    primary:
      matchLabels: {redis-role: master}

  - name: spotahome-redis
    rule: primary
    noun: Redis failover
    selector:
      matchExpressions:
        - {key: redisfailovers-role, operator: Exists}
    groupBy: [redisfailovers.databases.spotahome.com/name]
    primary:
      matchLabels: {redisfailovers-role: master}

  - name: dragonfly
    rule: primary
    noun: Dragonfly
    selector:
      matchLabels: {app.kubernetes.io/name: dragonfly, app.kubernetes.io/part-of: dragonfly}
      matchExpressions:
        - {key: role, operator: In, values: [master, replica]}
    groupBy: [app]
    primary:
      matchLabels: {role: master}

  - name: vault
    rule: primary
    noun: Vault
    selector:
      matchExpressions:
        - {key: vault-active, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    primary:
      matchLabels: {vault-active: "true"}
    standby:
      matchExpressions:
        - {key: vault-sealed, operator: NotIn, values: ["true"]}

  - name: rook-mon
    rule: quorum
    noun: Ceph cluster
    health: Rook
    selector:
      matchLabels: {app: rook-ceph-mon}
      matchExpressions:
        - {key: mon_canary, operator: NotIn, values: ["true"]}

  - name: openshift-router
    rule: replacement
    noun: router
    selector:
      matchExpressions:
        - {key: ingresscontroller.operator.openshift.io/deployment-ingresscontroller, operator: Exists}
    groupBy: [ingresscontroller.operator.openshift.io/deployment-ingresscontroller]
