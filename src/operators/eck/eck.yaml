# Elasticsearch under Elastic's operator, ECK.
profiles:
  - name: eck
    rule: quorum
    noun: Elasticsearch cluster
    data: {}
    selector:
      matchLabels: {common.k8s.elastic.co/type: elasticsearch}
      matchExpressions:
        - {key: elasticsearch.k8s.elastic.co/cluster-name, operator: Exists}
    groupBy: [elasticsearch.k8s.elastic.co/cluster-name]
    acceptDowntime: true
    settleSeconds: 30
    operator: ECK
    voters:
      matchLabels: {elasticsearch.k8s.elastic.co/node-master: "true"}
    oneAtATime:
      - matchLabels: {elasticsearch.k8s.elastic.co/node-data: "true"}
      - matchLabels: {elasticsearch.k8s.elastic.co/node-data_content: "true"}
      - matchLabels: {elasticsearch.k8s.elastic.co/node-data_hot: "true"}
      - matchLabels: {elasticsearch.k8s.elastic.co/node-data_warm: "true"}
      - matchLabels: {elasticsearch.k8s.elastic.co/node-data_cold: "true"}
      - matchLabels: {elasticsearch.k8s.elastic.co/node-data_frozen: "true"}
    resource:
      apiVersion: elasticsearch.k8s.elastic.co/v1
      kind: Elasticsearch
      plural: elasticsearches
      health: {path: .status.health, healthy: [green]}
