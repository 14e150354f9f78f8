# A surge whose Deployment has not been restarted yet.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: drainguard
  name: drainguard-47e90a505ce626fc35a9
  labels: {app.kubernetes.io/managed-by: drainguard}
  annotations:
    drainguard.dev/group: app/Deployment/web
    drainguard.dev/ledger: >-
      {"reservations":[],"attempt":{"action":{"type":"Surge","deployment":"web"},
      "pod":{"namespace":"app","name":"$POD"},"uid":"$UID","node":"$NODE",
      "caller":"upgrader","started":"$NOW","failed":false}}
spec: {renewTime: "$NOW_MICRO"}
