given:
  pod:
    labels:
      common.k8s.elastic.co/type: elasticsearch
      elasticsearch.k8s.elastic.co/cluster-name: main
  pods:
    master-0:
      node: n1
      owner: StatefulSet/master
      labels: {elasticsearch.k8s.elastic.co/node-master: "true"}
    master-1:
      node: n2
      owner: StatefulSet/master
      labels: {elasticsearch.k8s.elastic.co/node-master: "true"}
    master-2:
      node: n3
      owner: StatefulSet/master
      labels: {elasticsearch.k8s.elastic.co/node-master: "true"}
    hot-0:
      node: n4
      owner: StatefulSet/hot
      labels: {elasticsearch.k8s.elastic.co/node-data_hot: "true"}
    hot-1:
      node: n5
      owner: StatefulSet/hot
      labels: {elasticsearch.k8s.elastic.co/node-data_hot: "true"}
  workloads:
    StatefulSet/master: {replicas: 3}
    StatefulSet/hot: {replicas: 2}
  objects:
    Elasticsearch/main: {apiVersion: elasticsearch.k8s.elastic.co/v1, status: {health: green}}
cases:
  - {name: it is green, evict: hot-0, profile: eck}
  - name: yellow holds a data node
    with: {objects: {Elasticsearch/main: {status: {health: yellow}}}}
    evict: hot-0
    denied: [wait QuorumAtRisk]
    says: reports "yellow"
  - name: yellow holds no dedicated master
    with: {objects: {Elasticsearch/main: {status: {health: yellow}}}}
    evict: master-0
  - name: the health does not show yet that a data node is leaving
    with: {reserved: [hot-1]}
    evict: hot-0
    denied: [wait QuorumAtRisk]
  - name: a master is down
    with: {pods: {master-1: {ready: false}}}
    evict: master-0
    denied: [wait QuorumAtRisk]
  - name: a single data node, which is yellow for ever
    with:
      pods: {hot-1: null}
      workloads: {StatefulSet/hot: {replicas: 1}}
      objects: {Elasticsearch/main: {status: {health: yellow}}}
    evict: hot-0
    warned: [Downtime]
  - name: yellow holds with no limit while a node has lately come back
    with:
      pods: {hot-1: {seconds: 1700}}
      objects:
        Elasticsearch/main: {status: {health: yellow}}
        DrainPolicy/default: &no-patience
          apiVersion: drainguard.dev/v1alpha1
          metadata: {namespace: ""}
          spec: {patience: 0s}
    evict: hot-0
    denied: [wait QuorumAtRisk]
  - name: and after that only for the policy's patience
    with:
      pods: {hot-1: {seconds: 1800}}
      objects:
        Elasticsearch/main: {status: {health: yellow}}
        DrainPolicy/default: *no-patience
    evict: hot-0
    warned: [Downtime]
    says: it has not recovered
---
given:
  pod: {node: n1}
  pods:
    kibana:
      labels: {common.k8s.elastic.co/type: kibana}
      image: kibana
      ports: [5601]
      owner: Deployment/kibana
    operator:
      labels: {control-plane: elastic-operator}
      image: eck-operator
      owner: StatefulSet/operator
    exporter:
      labels: {elasticsearch.k8s.elastic.co/cluster-name: main}
      image: elasticsearch-exporter
      ports: [9114]
      owner: Deployment/exporter
  workloads:
    Deployment/kibana: {replicas: 3}
    StatefulSet/operator: {replicas: 3}
    Deployment/exporter: {replicas: 3}
cases:
  - {name: kibana, evict: kibana, profile: none}
  - {name: operator, evict: operator, profile: none}
  - {name: exporter, evict: exporter, profile: none}
