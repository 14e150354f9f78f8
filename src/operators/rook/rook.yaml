# Ceph under Rook.
profiles:
  - name: rook-mon
    rule: quorum
    noun: Ceph cluster
    health: Rook
    selector:
      matchLabels: {app: rook-ceph-mon}
      matchExpressions:
        - {key: mon_canary, operator: NotIn, values: ["true"]}
