# Vault's Helm chart in HA mode.
profiles:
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
