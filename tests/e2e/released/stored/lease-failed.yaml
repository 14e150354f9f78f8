# A surge that failed, and must not be tried again.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: drainguard
  name: drainguard-cefaccaddb8fef889a53
  labels: {app.kubernetes.io/managed-by: drainguard}
  annotations:
    drainguard.dev/group: app/Deployment/api
    drainguard.dev/ledger: >-
      {"reservations":[],"attempt":{"action":{"type":"Surge","deployment":"api"},
      "pod":{"namespace":"app","name":"$POD"},"uid":"$UID","node":"$NODE",
      "caller":"upgrader","started":"$NOW","failed":true}}
spec: {renewTime: "$NOW_MICRO"}
