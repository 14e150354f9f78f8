# Redis under OpsTree's operator.
profiles:
  # Only replication: in a sharded Redis, every leader of a group is a master.
  - name: opstree-redis
    rule: primary
    noun: Redis replication
    data: {cache: true}
    operator: OpsTree
    selector:
      matchLabels: {redis_setup_type: replication}
    groupBy: [app]
    primary:
      matchLabels: {redis-role: master}
    # A pod that has just started is a master of its own, until the operator links it.
    standby:
      matchLabels: {redis-role: slave}
