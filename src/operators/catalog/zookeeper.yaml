# ZooKeeper. Its usual probe, ruok, answers before a server has joined.
profiles:
  - name: bitnami-zookeeper
    rule: quorum
    noun: ZooKeeper ensemble
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: zookeeper, app.kubernetes.io/component: zookeeper}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 30

  - name: strimzi-zookeeper
    rule: quorum
    noun: ZooKeeper ensemble
    data: {}
    selector:
      matchLabels: {strimzi.io/kind: Kafka, app.kubernetes.io/name: zookeeper}
    groupBy: [strimzi.io/cluster]
    acceptDowntime: true
    settleSeconds: 30

  - name: zookeeper
    rule: quorum
    noun: ZooKeeper ensemble
    data: {}
    images: [zookeeper, cp-zookeeper, kubernetes-zookeeper]
    ports: [2181, 2888, 3888]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30

  # Kafka's images carry ZooKeeper too. No other program has both of its peer ports.
  - name: zookeeper-by-ports
    rule: quorum
    noun: ZooKeeper ensemble
    data: {}
    allPorts: [2888, 3888]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
