given:
  pod:
    labels: {app: main-svc}
  pods:
    data-0: {node: n1, owner: StatefulSet/data}
    data-1: {node: n2, owner: StatefulSet/data}
    arbiter-0: {node: n3, owner: StatefulSet/arbiter}
  workloads:
    StatefulSet/data: {replicas: 2, owner: MongoDBCommunity/main}
    StatefulSet/arbiter: {replicas: 1, owner: MongoDBCommunity/main}
cases:
  - {name: all are up, evict: data-0, profile: mongodb-community}
  - name: the arbiter is being evicted
    with: {reserved: [arbiter-0]}
    evict: data-0
    denied: [wait QuorumAtRisk]
  - name: a member is down
    with: {pods: {data-1: {ready: false}}}
    evict: arbiter-0
    denied: [wait QuorumAtRisk]
---
given:
  pod:
    labels:
      app.kubernetes.io/name: percona-server-mongodb
      app.kubernetes.io/instance: main
      app.kubernetes.io/replset: rs0
  pods:
    data-0: {node: n1, owner: StatefulSet/data, labels: {app.kubernetes.io/component: mongod}}
    data-1: {node: n2, owner: StatefulSet/data, labels: {app.kubernetes.io/component: mongod}}
    arbiter-0:
      node: n3
      owner: StatefulSet/arbiter
      labels: {app.kubernetes.io/component: arbiter}
    cfg-0:
      node: n4
      owner: StatefulSet/cfg
      labels: {app.kubernetes.io/component: cfg, app.kubernetes.io/replset: cfg}
    cfg-1:
      node: n5
      owner: StatefulSet/cfg
      labels: {app.kubernetes.io/component: cfg, app.kubernetes.io/replset: cfg}
    cfg-2:
      node: n6
      owner: StatefulSet/cfg
      labels: {app.kubernetes.io/component: cfg, app.kubernetes.io/replset: cfg}
  workloads:
    StatefulSet/data: {replicas: 2}
    StatefulSet/arbiter: {replicas: 1}
    StatefulSet/cfg: {replicas: 3}
cases:
  - {name: all are up, evict: data-0, profile: percona-mongodb}
  - name: the arbiter is being evicted
    with: {reserved: [arbiter-0]}
    evict: data-0
    denied: [wait QuorumAtRisk]
  - name: a member is down
    with: {pods: {data-1: {ready: false}}}
    evict: arbiter-0
    denied: [wait QuorumAtRisk]
  - name: another replica set has a member down
    with: {pods: {cfg-0: {ready: false}}}
    evict: data-0
---
given:
  pod:
    labels: {app.kubernetes.io/name: mongodb, app.kubernetes.io/instance: main}
  pods:
    data-0: {node: n1, owner: StatefulSet/data, labels: {app.kubernetes.io/component: mongodb}}
    data-1: {node: n2, owner: StatefulSet/data, labels: {app.kubernetes.io/component: mongodb}}
    arbiter-0:
      node: n3
      owner: StatefulSet/arbiter
      labels: {app.kubernetes.io/component: arbiter}
  workloads:
    StatefulSet/data: {replicas: 2}
    StatefulSet/arbiter: {replicas: 1}
cases:
  - {name: all are up, evict: data-0, profile: bitnami-mongodb}
  - name: the arbiter is being evicted
    with: {reserved: [arbiter-0]}
    evict: data-0
    denied: [wait QuorumAtRisk]
  - name: a member is down
    with: {pods: {data-1: {ready: false}}}
    evict: arbiter-0
    denied: [wait QuorumAtRisk]
---
given:
  pod:
    labels: {app.kubernetes.io/name: mongodb-sharded, app.kubernetes.io/instance: main}
  pods:
    data-0:
      node: n1
      owner: StatefulSet/data
      labels: {app.kubernetes.io/component: shardsvr, shard: "0"}
    data-1:
      node: n2
      owner: StatefulSet/data
      labels: {app.kubernetes.io/component: shardsvr, shard: "0"}
    arbiter-0:
      node: n3
      owner: StatefulSet/arbiter
      labels: {app.kubernetes.io/component: shardsvr-arbiter, shard: "0"}
    config-0:
      node: n4
      owner: StatefulSet/config
      labels: {app.kubernetes.io/component: configsvr}
    config-1:
      node: n5
      owner: StatefulSet/config
      labels: {app.kubernetes.io/component: configsvr}
    config-2:
      node: n6
      owner: StatefulSet/config
      labels: {app.kubernetes.io/component: configsvr}
  workloads:
    StatefulSet/data: {replicas: 2}
    StatefulSet/arbiter: {replicas: 1}
    StatefulSet/config: {replicas: 3}
cases:
  - {name: all are up, evict: data-0, profile: bitnami-mongodb-sharded}
  - name: the arbiter is being evicted
    with: {reserved: [arbiter-0]}
    evict: data-0
    denied: [wait QuorumAtRisk]
  - name: a member is down
    with: {pods: {data-1: {ready: false}}}
    evict: arbiter-0
    denied: [wait QuorumAtRisk]
  - name: a config server is down
    with: {pods: {config-0: {ready: false}}}
    evict: data-0
---
given:
  pod:
    image: mongo:8
    ports: [27017]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: mongodb}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod: {node: n1}
  pods:
    routers:
      labels:
        app.kubernetes.io/name: percona-server-mongodb
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: mongos
      image: percona-server-mongodb
      ports: [27017]
      owner: StatefulSet/routers
    non-voting:
      labels:
        app.kubernetes.io/name: percona-server-mongodb
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: nonVoting
      owner: StatefulSet/non-voting
    mongos:
      image: mongo
      ports: [27017]
      owner: Deployment/mongos
    shell:
      labels:
        app.kubernetes.io/name: mongodb
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: client
      image: mongodb
    exporter:
      labels: {app: main-svc}
      image: mongodb_exporter
      ports: [9216]
      owner: Deployment/exporter
    operator:
      labels: {name: mongodb-kubernetes-operator}
      image: mongodb-kubernetes
      owner: Deployment/operator
    dump:
      labels:
        app.kubernetes.io/name: mongodb
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: mongodb
      image: mongo
      ports: [27017]
      owner: Job/dump
  workloads:
    StatefulSet/routers: {replicas: 3}
    StatefulSet/non-voting: {replicas: 3}
    Deployment/mongos: {replicas: 3}
    Deployment/exporter: {replicas: 3}
    Deployment/operator: {replicas: 3}
cases:
  - {name: routers, evict: routers, profile: none}
  - {name: non-voting, evict: non-voting, profile: none}
  - {name: mongos, evict: mongos, profile: none}
  - {name: shell, evict: shell, profile: none}
  - {name: exporter, evict: exporter, profile: none}
  - {name: operator, evict: operator, profile: none}
  - {name: dump, evict: dump, profile: none}
---
# By hand, across workloads.
given:
  pod: {image: mongo, ports: [27017]}
  pods:
    rs0-0: {node: n1, owner: StatefulSet/rs0}
    rs0-1: {node: n2, owner: StatefulSet/rs0}
    arbiter-0: {node: n3, owner: StatefulSet/rs0-arbiter}
  workloads:
    StatefulSet/rs0: {replicas: 2, image: mongo, ports: [27017]}
    StatefulSet/rs0-arbiter: {replicas: 1, image: mongo, ports: [27017]}
cases:
  - {name: all are up, evict: rs0-0, profile: mongodb}
  - name: the arbiter is being evicted
    with: {reserved: [arbiter-0]}
    evict: rs0-0
    denied: [wait QuorumAtRisk]
  - name: also beside three members
    with:
      pods: {rs0-2: {node: n4, owner: StatefulSet/rs0}}
      workloads: {StatefulSet/rs0: {replicas: 3}}
      reserved: [arbiter-0]
    evict: rs0-0
    denied: [wait QuorumAtRisk]
    says: 2 of 4
---
# Routers that have the members' name.
given:
  pod: {image: mongo, ports: [27017]}
  pods:
    a-0: {node: n1, owner: StatefulSet/mongo-a}
    b-0: {node: n2, owner: StatefulSet/mongo-b}
    c-0: {node: n3, owner: StatefulSet/mongo-c}
  workloads:
    StatefulSet/mongo-a: &one {replicas: 1, image: mongo, ports: [27017]}
    StatefulSet/mongo-b: *one
    StatefulSet/mongo-c: *one
    Deployment/mongo: {replicas: 2, image: mongo, ports: [27017]}
cases:
  - {name: they are not missing members, evict: a-0}
  - name: only names tie the members, and one is starting
    with: {pods: {b-0: {ready: false}}}
    evict: a-0
    denied: [wait QuorumAtRisk]
  - name: or has been down for a day
    with: {pods: {b-0: {ready: false, seconds: 86400}}}
    evict: a-0
    warned: [Downtime]
    says: Only their names suggest
  - name: but a label ties them too
    with: {pod: {labels: {app: mongo}}, pods: {b-0: {ready: false, seconds: 86400}}}
    evict: a-0
    denied: [action QuorumAtRisk]
---
# Two StatefulSets on one Service: one replica set, or two shards.
given:
  pod: {image: mongo, ports: [27017]}
  pods:
    east-0: {node: n1, owner: StatefulSet/east}
    east-1: {node: n2, owner: StatefulSet/east}
    east-2: {node: n3, owner: StatefulSet/east}
    west-0: {node: n4, owner: StatefulSet/west}
    west-1: {node: n5, owner: StatefulSet/west}
  workloads:
    StatefulSet/east: {replicas: 3, patch: {spec: {serviceName: peers}}}
    StatefulSet/west: {replicas: 2, patch: {spec: {serviceName: peers}}}
cases:
  - {name: all are up, evict: east-0}
  - name: the whole keeps a majority
    with: {pods: {west-0: {ready: false}, west-1: {ready: false}}}
    evict: east-0
    denied: [wait QuorumAtRisk]
    says: 2 of 5
  - name: and so does each part
    with: {reserved: [east-1]}
    evict: east-0
    denied: [wait QuorumAtRisk]
    says: 1 of its own 3
  - {name: a pair goes in turn, with: {reserved: [west-1]}, evict: west-0, denied: [wait QuorumAtRisk]}
  - name: unless the other is not coming back
    with: {pods: {west-1: {ready: false, seconds: 86400}}}
    evict: west-0
---
given:
  pod:
    image: quay.io/mongodb/mongodb-kubernetes-database:1.2.0
    labels: {app: main-svc, pod-anti-affinity: main}
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3, owner: MongoDB/main}
    StatefulSet/main-mongos: {replicas: 2, owner: MongoDB/main}
cases:
  - {name: all are up, evict: a, profile: mongodb-operator}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a router
    with: {pods: {x: {node: n4, owner: StatefulSet/main-mongos, labels: {pod-anti-affinity: main-mongos}}}}
    evict: x
    profile: none
