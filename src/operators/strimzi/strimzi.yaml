# Kafka under Strimzi. A broker is Ready before its replicas are back in sync.
profiles:
  - name: strimzi
    rule: quorum
    noun: Kafka cluster
    data: {}
    selector:
      matchExpressions:
        - {key: strimzi.io/cluster, operator: Exists}
        - {key: strimzi.io/broker-role, operator: Exists}
    groupBy: [strimzi.io/cluster]
    acceptDowntime: true
    settleSeconds: 60
    operator: Strimzi
    voters:
      matchLabels: {strimzi.io/controller-role: "true"}
    oneAtATime:
      - matchLabels: {strimzi.io/broker-role: "true"}
