given:
  pod:
    labels: {redisfailovers.databases.spotahome.com/name: cache}
    owner: StatefulSet/main
  pods:
    a: {node: n1, labels: {redisfailovers-role: master}}
    b: {node: n2, labels: {redisfailovers-role: slave}}
  workloads:
    StatefulSet/main: {replicas: 2}
cases:
  - {name: the primary has a standby, evict: a, profile: spotahome-redis}
  - {name: the standby, evict: b, profile: spotahome-redis}
  - name: the standby is not Ready
    with: {pods: {b: {ready: false}}}
    evict: a
    denied: [wait NoReadyStandby]
  - name: a single instance
    with: {pods: {b: null}, workloads: {StatefulSet/main: {replicas: 1}}}
    evict: a
    denied: [action SolePrimary]
---
given:
  pod: {node: n1}
  pods:
    sentinel:
      labels: {redisfailovers.databases.spotahome.com/name: cache, app.kubernetes.io/component: sentinel}
      owner: Deployment/sentinel
    backup:
      labels: {redisfailovers-role: master}
      owner: Job/backup
cases:
  - {name: sentinel, evict: sentinel, profile: none}
  - {name: backup, evict: backup, profile: none}
