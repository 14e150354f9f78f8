given:
  pod:
    labels:
      app.kubernetes.io/name: valkey
      app.kubernetes.io/instance: main
      app.kubernetes.io/component: node
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: bitnami-sentinel}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: redis:8
    ports: [6379, 26379]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: sentinel}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod:
    image: valkey/valkey:8
    ports: [26379]
    owner: Deployment/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    Deployment/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: sentinel}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {Deployment/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod: {node: n1}
  pods:
    cache:
      image: redis
      ports: [6379]
      owner: StatefulSet/cache
    master:
      labels:
        app.kubernetes.io/name: redis
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: master
      image: redis
      ports: [6379]
      owner: StatefulSet/master
    sharded:
      labels: {app.kubernetes.io/name: redis-cluster, app.kubernetes.io/instance: main}
      image: redis-cluster
      ports: [6379, 16379]
      owner: StatefulSet/sharded
    proxy:
      labels: {app: redis-ha-haproxy}
      image: haproxy
      ports: [6379, 26379]
      owner: Deployment/proxy
    exporter:
      labels:
        app.kubernetes.io/name: redis
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: metrics
      image: redis_exporter
      ports: [9121]
      owner: Deployment/exporter
    backup:
      labels:
        app.kubernetes.io/name: redis
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: node
      image: redis
      ports: [26379]
      owner: Job/backup
  workloads:
    StatefulSet/cache: {replicas: 3}
    StatefulSet/master: {replicas: 3}
    StatefulSet/sharded: {replicas: 3}
    Deployment/proxy: {replicas: 3}
    Deployment/exporter: {replicas: 3}
cases:
  - {name: cache, evict: cache, profile: none}
  - {name: master, evict: master, profile: none}
  - {name: sharded, evict: sharded, profile: none}
  - {name: proxy, evict: proxy, profile: none}
  - {name: exporter, evict: exporter, profile: none}
  - {name: backup, evict: backup, profile: none}
