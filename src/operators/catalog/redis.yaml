# Redis under OpsTree's and Spotahome's operators.
profiles:
  # Only replication: in a sharded Redis, every leader of a group is a master.
  - name: opstree-redis
    rule: primary
    noun: Redis replication
    selector:
      matchLabels: {redis_setup_type: replication}
    groupBy: [app]
    primary:
      matchLabels: {redis-role: master}

  - name: spotahome-redis
    rule: primary
    noun: Redis failover
    selector:
      matchExpressions:
        - {key: redisfailovers-role, operator: Exists}
    groupBy: [redisfailovers.databases.spotahome.com/name]
    primary:
      matchLabels: {redisfailovers-role: master}
