# CloudNativePG.
profiles:
  - name: cloudnative-pg
    rule: primary
    noun: Postgres cluster
    data: {}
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
