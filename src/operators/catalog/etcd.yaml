# etcd.
profiles:
  - name: bitnami-etcd
    rule: quorum
    noun: etcd cluster
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: etcd, app.kubernetes.io/component: etcd}
    groupBy: [app.kubernetes.io/instance]
    acceptDowntime: true
    settleSeconds: 15

  - name: etcd
    rule: quorum
    noun: etcd cluster
    data: {}
    images: [etcd]
    ports: [2379, 2380]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 15
