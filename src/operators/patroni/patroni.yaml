# Postgres under Patroni, run by an operator or by hand.
profiles:
  # Percona's Postgres operator uses Crunchy's labels.
  - name: crunchy
    rule: primary
    noun: Postgres cluster
    data: {}
    operator: Crunchy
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
    data: {}
    health: Patroni
    requireStatus: true
    selector:
      matchExpressions:
        - {key: stackgres.io/cluster-name, operator: Exists}
    groupBy: [stackgres.io/cluster-name]
    scopeLabel: stackgres.io/cluster-scope
    primary: &patroni-leader
      matchExpressions:
        - {key: role, operator: In, values: [master, primary]}

  - name: patroni
    rule: primary
    noun: Postgres cluster
    data: {}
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
    data: {}
    health: Patroni
    requireStatus: true
    selector:
      matchExpressions:
        - {key: cluster-name, operator: Exists}
    groupBy: [cluster-name]
    primary: *patroni-leader
