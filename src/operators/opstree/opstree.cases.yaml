given:
  pod:
    labels: {redis_setup_type: replication, app: cache}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {redis-role: master}}
    b: {node: n2, labels: {redis-role: slave}}
    sentinel:
      node: n3
      owner: StatefulSet/cache-s
      labels: {redis_setup_type: sentinel, app: cache-s}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: opstree-redis}
  - {name: the standby, evict: b, profile: opstree-redis}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
  - name: the other pod is not linked yet
    with: {pods: {b: {labels: null}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: there is no Sentinel
    with: {pods: {sentinel: null}}
    evict: a
    denied: [action NoReadyStandby]
    says: has no Sentinel
  - name: the Sentinel is another replication's
    with: {pods: {sentinel: {labels: {app: other-s}}}}
    evict: a
    denied: [action NoReadyStandby]
  - name: a RedisSentinel of its own
    with: {pods: {sentinel: {labels: {app: watch-sentinel}}}}
    evict: a
  - name: the Sentinel is starting
    with: {pods: {sentinel: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
---
given: {}
cases:
  - name: common labels
    with:
      pods:
        x:
          node: n1
          labels: {app: redis, role: master}
    evict: x
    profile: none
  - name: a shard
    with:
      pods:
        x:
          node: n1
          labels: {redis_setup_type: cluster, redis-role: master}
    evict: x
    profile: none
