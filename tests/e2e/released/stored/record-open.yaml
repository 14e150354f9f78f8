# A denial that is still being retried. Its name depends on the pod's UID.
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: soleprimary-$DIGEST}
spec:
  object: {kind: Pod, namespace: db, name: $POD, uid: "$UID"}
  node: $NODE
  draining: false
  caller: upgrader
  reason: primary/SolePrimary
  decision: Denied
  outlook: action
  message: "primary/SolePrimary: what the caller was told"
  firstTime: "$NOW"
  lastTime: "$NOW"
  count: 7
  denials: 7
  idleSeconds: 0
  outcome: Blocked
