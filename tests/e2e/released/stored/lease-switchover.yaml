# A switchover that Patroni has not been asked for yet.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: drainguard
  name: drainguard-f764f1b6dd73b0fe2648
  labels: {app.kubernetes.io/managed-by: drainguard}
  annotations:
    drainguard.dev/group: db/zalando/ha
    drainguard.dev/ledger: >-
      {"reservations":[],"attempt":{"action":{"type":"Switchover","scope":"ha","candidate":"ha-2"},
      "pod":{"namespace":"db","name":"$POD"},"uid":"$UID","node":"$NODE",
      "caller":"upgrader","started":"$NOW","failed":false}}
spec: {renewTime: "$NOW_MICRO"}
