# NATS. Nothing shows whether JetStream is on, so a StatefulSet is taken to need its quorum.
profiles:
  - name: nats-helm
    rule: quorum
    noun: NATS cluster
    data: {sharded: true}
    selector:
      matchLabels: {app.kubernetes.io/name: nats, app.kubernetes.io/component: nats}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 30

  - name: nats
    rule: quorum
    noun: NATS cluster
    data: {sharded: true}
    images: [nats]
    ports: [6222]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 30
