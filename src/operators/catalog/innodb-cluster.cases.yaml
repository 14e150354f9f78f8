given:
  pod:
    labels:
      component: mysqld
      mysql.oracle.com/cluster: main
      mysql.oracle.com/instance-type: group-member
    owner: StatefulSet/main
  pods: {a: {node: n1}, b: {node: n2}, c: {node: n3}}
  workloads:
    StatefulSet/main: {replicas: 3}
cases:
  - {name: all are up, evict: a, profile: innodb-cluster}
  - {name: one is down, with: {pods: {b: {ready: false}}}, evict: a, denied: [wait QuorumAtRisk]}
  - name: a single member
    with: {pods: {b: null, c: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
---
given:
  pod: {node: n1}
  pods:
    read-replica:
      labels:
        component: mysqld
        mysql.oracle.com/cluster: main
        mysql.oracle.com/instance-type: read-replica
      owner: StatefulSet/read-replica
    router:
      labels: {component: mysqlrouter, mysql.oracle.com/cluster: main}
      owner: Deployment/router
    operator:
      labels: {name: mysql-operator}
      owner: Deployment/operator
    backup:
      labels: {component: mysqld, mysql.oracle.com/cluster: main}
      owner: Job/backup
  workloads:
    StatefulSet/read-replica: {replicas: 3}
    Deployment/router: {replicas: 3}
    Deployment/operator: {replicas: 3}
cases:
  - {name: read-replica, evict: read-replica, profile: none}
  - {name: router, evict: router, profile: none}
  - {name: operator, evict: operator, profile: none}
  - {name: backup, evict: backup, profile: none}
