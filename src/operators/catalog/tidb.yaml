# TiDB's placement driver, PD. Its pods have no readiness probe, or one that only opens a socket.
profiles:
  - name: tidb-pd
    rule: quorum
    noun: PD cluster
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: tidb-cluster, app.kubernetes.io/component: pd}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 30
    resource:
      apiVersion: pingcap.com/v1alpha1
      kind: TidbCluster
      membersDown: .status.pd.members[?@.health == false].name

  # In the operator's second version each pod has an owner of its own.
  - name: tidb-v2-pd
    rule: quorum
    noun: PD cluster
    data: {}
    selector:
      matchLabels: {pingcap.com/component: pd}
    groupBy: [pingcap.com/cluster]
    acceptDowntime: true
    settleSeconds: 30
    resource:
      apiVersion: core.pingcap.com/v1alpha1
      kind: PDGroup
      nameLabel: pingcap.com/group
      size: .spec.replicas
