# Kafka outside Strimzi. A broker is Ready before its replicas are back in sync.
profiles:
  # A controller is a broker too, unless the chart is told otherwise.
  - name: bitnami-kafka
    rule: quorum
    noun: Kafka cluster
    selector:
      matchLabels: {app.kubernetes.io/name: kafka}
      matchExpressions:
        - key: app.kubernetes.io/component
          operator: In
          values: [controller-eligible, broker, kafka]
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 60
    voters:
      matchLabels: {app.kubernetes.io/component: controller-eligible}
    oneAtATime: [{}]

  # Nothing shows which members are controllers.
  - name: kafka
    rule: quorum
    noun: Kafka cluster
    images: [kafka, kafka-native, cp-kafka, cp-server]
    ports: [9092, 9093]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 60
    oneAtATime: [{}]
