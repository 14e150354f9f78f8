# An approved eviction of a standby.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: drainguard
  name: drainguard-e50e031b85a16661c1a5
  labels: {app.kubernetes.io/managed-by: drainguard}
  annotations:
    drainguard.dev/group: db/zalando/pg
    drainguard.dev/ledger: >-
      {"reservations":[{"uid":"$UID","pod":"$POD","caller":"upgrader","expires":"$LATER"}]}
spec: {renewTime: "$NOW_MICRO"}
