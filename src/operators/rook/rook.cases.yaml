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
  - name: a floating mon counts
    with: {pods: {c: {labels: {app: rook-ceph-floating-mon}}}}
    evict: a
  - name: and is guarded
    with: {pods: {b: {ready: false}, c: {labels: {app: rook-ceph-floating-mon}}}}
    evict: c
    denied: [wait QuorumAtRisk]
  - name: Ceph still counts an external mon that has left Rook's list
    with:
      objects:
        CephCluster/ceph:
          apiVersion: ceph.rook.io/v1
          status: {ceph: {details: {MON_DOWN: {message: "1/4 mons down, quorum a,b,c"}}}}
    evict: a
    denied: [wait QuorumAtRisk]
    says: 2 of 4 members up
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
