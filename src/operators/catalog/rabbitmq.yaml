# RabbitMQ. A node is Ready before its quorum queues have caught up.
profiles:
  # The operator refreshes status.quorumStatus only when it reconciles, so that is not read.
  - name: rabbitmq-operator
    rule: quorum
    noun: RabbitMQ cluster
    data: {sharded: true}
    selector:
      matchLabels: {app.kubernetes.io/component: rabbitmq, app.kubernetes.io/part-of: rabbitmq}
    groupBy: [app.kubernetes.io/name]
    acceptDowntime: true
    settleSeconds: 30

  - name: bitnami-rabbitmq
    rule: quorum
    noun: RabbitMQ cluster
    data: {sharded: true}
    selector:
      matchLabels: {app.kubernetes.io/name: rabbitmq}
      matchExpressions:
        - {key: app.kubernetes.io/component, operator: DoesNotExist}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 30
    ownerKind: StatefulSet

  - name: rabbitmq
    rule: quorum
    noun: RabbitMQ cluster
    data: {sharded: true}
    images: [rabbitmq]
    ports: [4369, 5671, 5672, 25672]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
