# mariadb-operator.
profiles:
  - name: mariadb
    rule: primary
    noun: MariaDB cluster
    selector:
      matchExpressions:
        - {key: k8s.mariadb.com/role, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    primary:
      matchLabels: {k8s.mariadb.com/role: primary}
