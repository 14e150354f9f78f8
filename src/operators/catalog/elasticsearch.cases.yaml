given:
  pod:
    labels:
      opensearch.org/opensearch-cluster: main
      opensearch.org/opensearch-nodepool: nodes
      opensearch.role: cluster_manager
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
  objects:
    OpenSearchCluster/main: {apiVersion: opensearch.org/v1, status: {health: green}}
cases:
  - {name: all are up, evict: a, profile: opensearch-operator}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
  - name: it is yellow
    with: {objects: {OpenSearchCluster/main: {status: {health: yellow}}}}
    evict: a
    denied: [wait QuorumAtRisk]
---
given:
  pod:
    labels:
      opster.io/opensearch-cluster: main
      opster.io/opensearch-nodepool: nodes
      opensearch.role: cluster_manager
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
  objects:
    OpenSearchCluster/main: {apiVersion: opensearch.opster.io/v1, status: {health: green}}
cases:
  - {name: all are up, evict: a, profile: opster-opensearch}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
  - name: it is yellow
    with: {objects: {OpenSearchCluster/main: {status: {health: yellow}}}}
    evict: a
    denied: [wait QuorumAtRisk]
---
given:
  pod:
    labels: {app.kubernetes.io/name: elasticsearch, app.kubernetes.io/instance: main}
  pods:
    master-0: {node: n1, owner: StatefulSet/master, labels: {app.kubernetes.io/component: master}}
    master-1: {node: n2, owner: StatefulSet/master, labels: {app.kubernetes.io/component: master}}
    master-2: {node: n3, owner: StatefulSet/master, labels: {app.kubernetes.io/component: master}}
    data-0: {node: n4, owner: StatefulSet/data, labels: {app.kubernetes.io/component: data}}
    data-1: {node: n5, owner: StatefulSet/data, labels: {app.kubernetes.io/component: data}}
  workloads:
    StatefulSet/master: {replicas: 3}
    StatefulSet/data: {replicas: 2}
cases:
  - {name: all are up, evict: data-0, profile: bitnami-elasticsearch}
  - name: a data node has just come back
    with: {pods: {data-1: {seconds: 5}}}
    evict: data-0
    denied: [wait QuorumAtRisk]
  - name: a master is down
    with: {pods: {master-1: {ready: false}}}
    evict: master-0
    denied: [wait QuorumAtRisk]
  - name: a master and a data node go together
    with: {reserved: [master-1]}
    evict: data-0
---
given:
  pod:
    image: opensearchproject/opensearch:2.19.0
    ports: [9200, 9300]
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: elasticsearch}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - {name: one is just back, with: {pods: {b: {seconds: 5}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    warned: [Downtime]
---
given:
  pod: {node: n1}
  pods:
    bootstrap:
      labels: {opensearch.org/opensearch-cluster: main}
      image: opensearch
      ports: [9200, 9300]
      owner: OpenSearchCluster/main
    coordinating:
      labels:
        app.kubernetes.io/name: elasticsearch
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: coordinating-only
      image: elasticsearch
      ports: [9300]
      owner: StatefulSet/coordinating
    clients:
      image: elasticsearch
      ports: [9200, 9300]
      owner: Deployment/clients
    dashboards:
      labels:
        app.kubernetes.io/name: opensearch
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: dashboards
      image: opensearch-dashboards
      ports: [5601]
      owner: Deployment/dashboards
    exporter:
      labels:
        app.kubernetes.io/name: elasticsearch
        app.kubernetes.io/instance: main
        app.kubernetes.io/component: metrics
      image: elasticsearch-exporter
      ports: [9114]
      owner: Deployment/exporter
    security-config:
      image: opensearch
      ports: [9300]
      owner: Job/security-config
  workloads:
    StatefulSet/coordinating: {replicas: 3}
    Deployment/clients: {replicas: 3}
    Deployment/dashboards: {replicas: 3}
    Deployment/exporter: {replicas: 3}
cases:
  - {name: bootstrap, evict: bootstrap, profile: none}
  - {name: coordinating, evict: coordinating, profile: none}
  - {name: clients, evict: clients, profile: none}
  - {name: dashboards, evict: dashboards, profile: none}
  - {name: exporter, evict: exporter, profile: none}
  - {name: security-config, evict: security-config, profile: none}
