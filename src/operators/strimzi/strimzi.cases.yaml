given:
  pod:
    labels: {strimzi.io/cluster: main}
  pods:
    control-0:
      node: n1
      owner: StrimziPodSet/control
      labels: {strimzi.io/broker-role: "false", strimzi.io/controller-role: "true"}
    control-1:
      node: n2
      owner: StrimziPodSet/control
      labels: {strimzi.io/broker-role: "false", strimzi.io/controller-role: "true"}
    control-2:
      node: n3
      owner: StrimziPodSet/control
      labels: {strimzi.io/broker-role: "false", strimzi.io/controller-role: "true"}
    broker-0:
      node: n4
      owner: StrimziPodSet/broker
      labels: {strimzi.io/broker-role: "true", strimzi.io/controller-role: "false"}
    broker-1:
      node: n5
      owner: StrimziPodSet/broker
      labels: {strimzi.io/broker-role: "true", strimzi.io/controller-role: "false"}
    broker-2:
      node: n6
      owner: StrimziPodSet/broker
      labels: {strimzi.io/broker-role: "true", strimzi.io/controller-role: "false"}
  objects:
    StrimziPodSet/control:
      apiVersion: core.strimzi.io/v1
      spec:
        pods:
          - &control
            metadata:
              labels:
                strimzi.io/cluster: main
                strimzi.io/broker-role: "false"
                strimzi.io/controller-role: "true"
          - *control
          - *control
    StrimziPodSet/broker:
      apiVersion: core.strimzi.io/v1
      spec:
        pods:
          - &broker
            metadata:
              labels:
                strimzi.io/cluster: main
                strimzi.io/broker-role: "true"
                strimzi.io/controller-role: "false"
          - *broker
          - *broker
cases:
  - {name: all are up, evict: broker-0, profile: strimzi}
  - name: a broker has just come back
    with: {pods: {broker-1: {seconds: 5}}}
    evict: broker-0
    denied: [wait QuorumAtRisk]
  - name: the pod set declares a broker that has no pod
    with: {pods: {broker-1: null}}
    evict: broker-0
    denied: [wait QuorumAtRisk]
    says: does not exist yet
  - name: the pod set declares a controller that has no pod
    with: {pods: {control-1: null}}
    evict: control-0
    denied: [wait QuorumAtRisk]
    says: 1 of 3 members up
  - name: a broker that is down holds no controller
    with: {pods: {broker-1: {ready: false}}}
    evict: control-0
  - name: a controller that is down holds no broker
    with: {pods: {control-1: {ready: false}}}
    evict: broker-0
  - name: the earlier API
    with:
      pods: {broker-1: null}
      objects:
        StrimziPodSet/control: {apiVersion: core.strimzi.io/v1beta2}
        StrimziPodSet/broker: {apiVersion: core.strimzi.io/v1beta2}
    evict: broker-0
    denied: [wait QuorumAtRisk]
  - name: the pod sets cannot be read
    with: {objects: null, pods: {control-1: {ready: false}}}
    evict: control-0
    denied: [wait QuorumAtRisk]
---
given:
  pod: {node: n1}
  pods:
    kafka-connect:
      labels: {strimzi.io/cluster: main, strimzi.io/component-type: kafka-connect}
      image: quay.io/strimzi/kafka
      ports: [8083]
      owner: StrimziPodSet/kafka-connect
    kafka-exporter:
      labels: {strimzi.io/cluster: main, strimzi.io/component-type: kafka-exporter}
      image: quay.io/strimzi/kafka
      ports: [9404]
      owner: Deployment/kafka-exporter
    cruise-control:
      labels: {strimzi.io/cluster: main, strimzi.io/component-type: cruise-control}
      image: quay.io/strimzi/kafka
      ports: [9090]
      owner: Deployment/cruise-control
    operator:
      labels: {strimzi.io/kind: cluster-operator}
      image: operator
      owner: Deployment/operator
  workloads:
    Deployment/kafka-exporter: {replicas: 3}
    Deployment/cruise-control: {replicas: 3}
    Deployment/operator: {replicas: 3}
cases:
  - {name: kafka-connect, evict: kafka-connect, profile: none}
  - {name: kafka-exporter, evict: kafka-exporter, profile: none}
  - {name: cruise-control, evict: cruise-control, profile: none}
  - {name: operator, evict: operator, profile: none}
