# ZooKeeper. Its usual probe, ruok, answers before a server has joined.
profiles:
  - name: bitnami-zookeeper
    rule: quorum
    noun: ZooKeeper ensemble
    selector:
      matchLabels: {app.kubernetes.io/name: zookeeper, app.kubernetes.io/component: zookeeper}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 30

  - name: strimzi-zookeeper
    rule: quorum
    noun: ZooKeeper ensemble
    selector:
      matchLabels: {strimzi.io/kind: Kafka, app.kubernetes.io/name: zookeeper}
    groupBy: [strimzi.io/cluster]
    acceptDowntime: true
    settleSeconds: 30

  - name: zookeeper
    rule: quorum
    noun: ZooKeeper ensemble
    images: [zookeeper, cp-zookeeper, kubernetes-zookeeper]
    ports: [2181, 2888, 3888]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
