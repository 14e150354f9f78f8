# MOCO, an operator for MySQL.
profiles:
  - name: moco
    rule: primary
    noun: MySQL cluster
    data: {}
    operator: MOCO
    selector:
      matchExpressions:
        - {key: moco.cybozu.com/role, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    primary:
      matchLabels: {moco.cybozu.com/role: primary}
