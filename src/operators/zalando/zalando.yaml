# Zalando's Postgres operator.
profiles:
  - name: zalando
    rule: primary
    noun: Postgres cluster
    data: {}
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
