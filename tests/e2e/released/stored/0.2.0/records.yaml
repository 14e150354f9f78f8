# Between them, every reason, decision, outcome and field that 0.1.0 did not have.
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: standbyunverified-08647dfdca3dc377a043}
spec:
  object: {kind: Pod, namespace: shop, name: web-0, uid: 00000000-0000-4000-8000-000000000200}
  node: node-7
  draining: true
  caller: upgrader
  reason: primary/StandbyUnverified
  decision: Warned
  outlook: action
  message: "primary/StandbyUnverified: what the caller was told"
  firstTime: "2025-03-01T02:00:00.25Z"
  lastTime: "2025-03-01T02:10:00.5Z"
  count: 1
  denials: 0
  idleSeconds: 0
  outcome: Allowed
  endTime: "2025-03-01T02:10:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: blocksitself-c852588c951ba6175541}
spec:
  object: {kind: Pod, namespace: shop, name: web-1, uid: 00000000-0000-4000-8000-000000000201}
  node: node-7
  draining: true
  caller: upgrader
  reason: replacement/BlocksItself
  decision: Denied
  outlook: action
  message: "replacement/BlocksItself: what the caller was told"
  firstTime: "2025-03-01T02:01:00.25Z"
  lastTime: "2025-03-01T02:11:00.5Z"
  count: 4
  denials: 4
  idleSeconds: 0
  outcome: Uncordoned
  endTime: "2025-03-01T02:11:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: lastreplica-1dec154c7d96553bdee7}
spec:
  object: {kind: Pod, namespace: shop, name: web-2, uid: 00000000-0000-4000-8000-000000000202}
  node: node-7
  draining: true
  caller: upgrader
  reason: availability/LastReplica
  decision: Denied
  outlook: wait
  message: "availability/LastReplica: what the caller was told"
  firstTime: "2025-03-01T02:02:00.25Z"
  lastTime: "2025-03-01T02:12:00.5Z"
  count: 4
  denials: 4
  idleSeconds: 0
  waitingSince: "2025-03-01T02:02:00.25Z"
  outcome: Blocked
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: majorityatrisk-a50268e399e2b4ab2a05}
spec:
  object: {kind: Pod, namespace: shop, name: web-3, uid: 00000000-0000-4000-8000-000000000203}
  node: node-7
  draining: true
  caller: upgrader
  reason: availability/MajorityAtRisk
  decision: Denied
  outlook: wait
  message: "availability/MajorityAtRisk: what the caller was told"
  firstTime: "2025-03-01T02:03:00.25Z"
  lastTime: "2025-03-01T02:13:00.5Z"
  count: 4
  denials: 4
  idleSeconds: 0
  outcome: Cleared
  endTime: "2025-03-01T02:13:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: downtime-0f8857cdbf990b6bf354}
spec:
  object: {kind: Pod, namespace: shop, name: web-4, uid: 00000000-0000-4000-8000-000000000204}
  node: node-7
  draining: true
  caller: upgrader
  reason: availability/Downtime
  decision: Warned
  outlook: action
  message: "availability/Downtime: what the caller was told"
  firstTime: "2025-03-01T02:04:00.25Z"
  lastTime: "2025-03-01T02:14:00.5Z"
  count: 1
  denials: 0
  idleSeconds: 0
  outcome: Allowed
  endTime: "2025-03-01T02:14:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: worklost-21d42fba53c290961aa1}
spec:
  object: {kind: Pod, namespace: shop, name: web-5, uid: 00000000-0000-4000-8000-000000000205}
  node: node-7
  draining: true
  caller: upgrader
  reason: availability/WorkLost
  decision: Warned
  outlook: action
  message: "availability/WorkLost: what the caller was told"
  firstTime: "2025-03-01T02:05:00.25Z"
  lastTime: "2025-03-01T02:15:00.5Z"
  count: 1
  denials: 0
  idleSeconds: 0
  outcome: Allowed
  endTime: "2025-03-01T02:15:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: comesback-8c12455e66f540bef89c}
spec:
  object: {kind: Pod, namespace: shop, name: web-6, uid: 00000000-0000-4000-8000-000000000206}
  node: node-7
  draining: true
  caller: upgrader
  reason: availability/ComesBack
  decision: Warned
  outlook: action
  message: "availability/ComesBack: what the caller was told"
  firstTime: "2025-03-01T02:06:00.25Z"
  lastTime: "2025-03-01T02:16:00.5Z"
  count: 1
  denials: 0
  idleSeconds: 0
  outcome: Allowed
  endTime: "2025-03-01T02:16:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: stuck-1142af74093219f7a999}
spec:
  object: {kind: Pod, namespace: shop, name: web-7, uid: 00000000-0000-4000-8000-000000000207}
  node: node-7
  draining: true
  caller: upgrader
  reason: termination/Stuck
  decision: Warned
  outlook: action
  message: "termination/Stuck: what the caller was told"
  firstTime: "2025-03-01T02:07:00.25Z"
  lastTime: "2025-03-01T02:17:00.5Z"
  count: 1
  denials: 0
  idleSeconds: 0
  outcome: Gone
  endTime: "2025-03-01T02:17:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: localdata-e46325f65b6a58f47b16}
spec:
  object: {kind: Node, name: node-7, uid: 00000000-0000-4000-8000-000000000208}
  node: node-7
  draining: true
  caller: upgrader
  reason: teardown/LocalData
  decision: Denied
  outlook: action
  message: "teardown/LocalData: what the caller was told"
  firstTime: "2025-03-01T02:08:00.25Z"
  lastTime: "2025-03-01T02:18:00.5Z"
  count: 4
  denials: 4
  idleSeconds: 0
  outcome: Abandoned
  endTime: "2025-03-01T02:18:05Z"
