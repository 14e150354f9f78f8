# mariadb-operator. Only the members of a Galera cluster vote.
profiles:
  - name: mariadb
    rules: [primary, quorum]
    noun: MariaDB cluster
    data: {}
    operator: MariaDB
    acceptDowntime: true
    selector:
      matchExpressions:
        - {key: k8s.mariadb.com/role, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    primary:
      matchLabels: {k8s.mariadb.com/role: primary}
