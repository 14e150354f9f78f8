# MongoDB replica sets. Arbiters and hidden members vote.
profiles:
  # Its pods have only an `app` label. The arbiters' StatefulSet shares it.
  - name: mongodb-community
    rule: quorum
    noun: MongoDB replica set
    data: {}
    ownerKind: MongoDBCommunity
    groupBy: [app]
    acceptDowntime: true
    settleSeconds: 15

  # Each replica set, shard or set of config servers is one StatefulSet, which this label names.
  - name: mongodb-operator
    rule: quorum
    noun: MongoDB replica set
    data: {}
    ownerKind: MongoDB
    images: [mongodb-kubernetes-database, mongodb-enterprise-database-ubi, mongodb-enterprise-server]
    groupBy: [pod-anti-affinity]
    operator: MongoDB
    acceptDowntime: true
    settleSeconds: 15

  - name: percona-mongodb
    rule: quorum
    noun: MongoDB replica set
    data:
      members:
        matchExpressions:
          - {key: app.kubernetes.io/component, operator: NotIn, values: [arbiter, shardsvr-arbiter]}
    selector:
      matchLabels: {app.kubernetes.io/name: percona-server-mongodb}
      matchExpressions:
        - {key: app.kubernetes.io/component, operator: In, values: [mongod, cfg, arbiter, hidden]}
    groupBy: [app.kubernetes.io/instance, app.kubernetes.io/replset]
    acceptDowntime: true
    settleSeconds: 15

  - name: bitnami-mongodb
    rule: quorum
    noun: MongoDB replica set
    data:
      members:
        matchExpressions:
          - {key: app.kubernetes.io/component, operator: NotIn, values: [arbiter, shardsvr-arbiter]}
    selector:
      matchLabels: {app.kubernetes.io/name: mongodb}
      matchExpressions:
        - {key: app.kubernetes.io/component, operator: In, values: [mongodb, arbiter, hidden]}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 15
    ownerKind: StatefulSet

  # The config servers have no `shard`, and so form a group of their own.
  - name: bitnami-mongodb-sharded
    rule: quorum
    noun: MongoDB replica set
    data:
      members:
        matchExpressions:
          - {key: app.kubernetes.io/component, operator: NotIn, values: [arbiter, shardsvr-arbiter]}
    selector:
      matchLabels: {app.kubernetes.io/name: mongodb-sharded}
      matchExpressions:
        - key: app.kubernetes.io/component
          operator: In
          values: [configsvr, shardsvr, shardsvr-arbiter]
    groupBy: [app.kubernetes.io/instance, shard]
    acceptDowntime: true
    settleSeconds: 15

  - name: mongodb
    rule: quorum
    noun: MongoDB replica set
    data: {}
    images: [mongo, mongodb, mongodb-community-server, mongodb-enterprise-server]
    ports: [27017, 27018, 27019]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
    selector:
      matchExpressions:
        - {key: app.kubernetes.io/component, operator: NotIn, values: [mongos]}
