# Vault and OpenBao in HA mode. Nothing shows whether their storage is Raft, so it is taken to be.
profiles:
  - name: vault
    rules: [primary, quorum]
    noun: Vault
    selector:
      matchExpressions:
        - {key: vault-active, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    primary:
      matchLabels: {vault-active: "true"}
    standby: &vault-unsealed
      matchExpressions:
        - {key: vault-sealed, operator: NotIn, values: ["true"]}
    upWhen: *vault-unsealed
    remedy: unseal it

  - name: openbao
    rules: [primary, quorum]
    noun: OpenBao
    selector:
      matchExpressions:
        - {key: openbao-active, operator: Exists}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    primary:
      matchLabels: {openbao-active: "true"}
    standby: &openbao-unsealed
      matchExpressions:
        - {key: openbao-sealed, operator: NotIn, values: ["true"]}
    upWhen: *openbao-unsealed
    remedy: unseal it

  # Without service registration, no label shows the roles. An agent declares no cluster port.
  - name: vault-raft
    rule: quorum
    noun: Vault
    images: [vault, vault-enterprise, openbao]
    ports: [8201]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 15
