# Consul's servers. Clients have the same image, but not the servers' port.
profiles:
  - name: consul-helm
    rule: quorum
    noun: Consul cluster
    data: {}
    selector:
      matchLabels: {app: consul, component: server}
    groupBy: [release]
    acceptDowntime: true
    settleSeconds: 15

  - name: consul
    rule: quorum
    noun: Consul cluster
    data: {}
    images: [consul, consul-enterprise]
    ports: [8300]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 15
