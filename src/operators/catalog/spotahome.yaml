# Redis under Spotahome's operator.
profiles:
  - name: spotahome-redis
    rule: primary
    noun: Redis failover
    data: {cache: true}
    selector:
      matchExpressions:
        - {key: redisfailovers-role, operator: Exists}
    groupBy: [redisfailovers.databases.spotahome.com/name]
    primary:
      matchLabels: {redisfailovers-role: master}
