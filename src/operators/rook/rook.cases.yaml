given:
  pod:
    labels: {app: rook-ceph-mon}
  pods:
    a: {node: n1, labels: {mon: a}}
    b: {node: n2, labels: {mon: b}}
    c: {node: n3, labels: {mon: c}}
  objects:
    ConfigMap/rook-ceph-mon-endpoints: {data: {data: "a=1,b=2,c=3"}}
cases:
  - {name: all are in quorum, evict: a, profile: rook-mon}
  - name: one has just started
    with: {pods: {b: {seconds: 59}}}
    evict: a
    denied: [wait QuorumAtRisk]
---
given: {}
cases:
  - name: a canary
    with:
      pods:
        x:
          node: n1
          labels: {app: rook-ceph-mon, mon_canary: "true"}
    evict: x
    profile: none
