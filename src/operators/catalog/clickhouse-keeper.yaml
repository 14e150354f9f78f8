# ClickHouse Keeper.
profiles:
  # Altinity's operator makes a StatefulSet for each member.
  - name: altinity-keeper
    rule: quorum
    noun: Keeper ensemble
    data: {}
    selector:
      matchLabels: {clickhouse-keeper.altinity.com/app: chop}
      matchExpressions:
        - {key: clickhouse-keeper.altinity.com/chk, operator: Exists}
    groupBy: [clickhouse-keeper.altinity.com/chk]
    acceptDowntime: true
    settleSeconds: 15

  - name: bitnami-keeper
    rule: quorum
    noun: Keeper ensemble
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/part-of: clickhouse, app.kubernetes.io/component: keeper}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 15

  - name: clickhouse-keeper
    rule: quorum
    noun: Keeper ensemble
    data: {}
    images: [clickhouse-keeper]
    ports: [2181, 9181, 9234, 9444]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 15
