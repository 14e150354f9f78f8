# OpenSearch, and Elasticsearch outside ECK.
profiles:
  # No label shows which nodes hold data. The bootstrap pod is in no pool.
  - name: opensearch-operator
    rule: quorum
    noun: OpenSearch cluster
    selector:
      matchExpressions:
        - {key: opensearch.org/opensearch-cluster, operator: Exists}
        - {key: opensearch.org/opensearch-nodepool, operator: Exists}
    groupBy: [opensearch.org/opensearch-cluster]
    acceptDowntime: true
    settleSeconds: 30
    voters:
      matchExpressions:
        - {key: opensearch.role, operator: In, values: [cluster_manager, master]}
    oneAtATime: [{}]
    resource:
      apiVersion: opensearch.org/v1
      kind: OpenSearchCluster
      health: {path: .status.health, healthy: [green]}

  # The same operator's earlier API group.
  - name: opster-opensearch
    rule: quorum
    noun: OpenSearch cluster
    selector:
      matchExpressions:
        - {key: opster.io/opensearch-cluster, operator: Exists}
        - {key: opster.io/opensearch-nodepool, operator: Exists}
    groupBy: [opster.io/opensearch-cluster]
    acceptDowntime: true
    settleSeconds: 30
    voters:
      matchExpressions:
        - {key: opensearch.role, operator: In, values: [cluster_manager, master]}
    oneAtATime: [{}]
    resource:
      apiVersion: opensearch.opster.io/v1
      kind: OpenSearchCluster
      health: {path: .status.health, healthy: [green]}

  - name: bitnami-elasticsearch
    rule: quorum
    noun: search cluster
    data: {}
    selector:
      matchExpressions:
        - {key: app.kubernetes.io/name, operator: In, values: [elasticsearch, opensearch]}
        - {key: app.kubernetes.io/component, operator: In, values: [master, data]}
    groupBy: [app.kubernetes.io/instance, app.kubernetes.io/name]
    acceptDowntime: true
    settleSeconds: 60
    voters:
      matchLabels: {app.kubernetes.io/component: master}
    oneAtATime:
      - matchLabels: {app.kubernetes.io/component: data}

  # Nothing shows a node's roles.
  - name: elasticsearch
    rule: quorum
    noun: search cluster
    images: [elasticsearch, elasticsearch-oss, opensearch]
    ports: [9300]
    groupByName: true
    acceptDowntime: true
    settleSeconds: 60
    oneAtATime: [{}]
    selector:
      matchExpressions:
        - {key: app.kubernetes.io/component, operator: NotIn, values: [coordinating-only, ingest]}
        - {key: opensearch.org/opensearch-cluster, operator: DoesNotExist}
        - {key: opster.io/opensearch-cluster, operator: DoesNotExist}
