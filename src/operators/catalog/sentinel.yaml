# Redis and Valkey with Sentinel. A failover needs a majority of the sentinels, and the usual
# probe, PING, answers before a replica has synced.
profiles:
  # Each pod runs a server and a sentinel.
  - name: bitnami-sentinel
    rule: quorum
    noun: Sentinel group
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/component: node}
      matchExpressions:
        - {key: app.kubernetes.io/name, operator: In, values: [redis, valkey]}
    groupBy: [app.kubernetes.io/instance, app.kubernetes.io/name]
    acceptDowntime: true
    settleSeconds: 30

  - name: sentinel
    rule: quorum
    noun: Sentinel group
    data: {port: 6379}
    images: [redis, redis-sentinel, valkey, valkey-sentinel]
    ports: [26379]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
    interchangeable: true
