# Ceph under Rook.
profiles:
  - name: rook-mon
    rule: quorum
    noun: Ceph cluster
    health: Rook
    selector:
      matchExpressions:
        - {key: app, operator: In, values: [rook-ceph-mon, rook-ceph-floating-mon]}
        - {key: mon_canary, operator: NotIn, values: ["true"]}
