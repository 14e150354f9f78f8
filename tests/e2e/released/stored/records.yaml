# Between them, every field, kind of object, decision, outlook and outcome.
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: soleprimary-406b28b07f634ae4d062}
spec:
  object: {kind: Pod, namespace: db, name: pg-0, uid: 00000000-0000-4000-8000-000000000000}
  node: node-7
  draining: true
  caller: upgrader
  reason: primary/SolePrimary
  decision: Denied
  outlook: action
  message: 'primary/SolePrimary: what the caller was told about "pg-0"'
  firstTime: "2025-03-01T02:00:00.25Z"
  lastTime: "2025-03-01T02:10:00.5Z"
  count: 12
  denials: 12
  idleSeconds: 0
  outcome: Blocked
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: noreadystandby-3139a350f4cb4e761a4b}
spec:
  object: {kind: Pod, namespace: db, name: pg-1, uid: 00000000-0000-4000-8000-000000000001}
  node: node-7
  draining: true
  caller: upgrader
  reason: primary/NoReadyStandby
  decision: Overridden
  outlook: wait
  message: 'primary/NoReadyStandby: what the caller was told about "pg-1"'
  override: planned downtime
  firstTime: "2025-03-01T02:01:00.25Z"
  lastTime: "2025-03-01T02:11:00.5Z"
  count: 12
  denials: 3
  idleSeconds: 90
  outcome: Allowed
  endTime: "2025-03-01T02:11:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: skippedownpod-fc9a6e8f22e8e05a8d70}
spec:
  object: {kind: Pod, namespace: ops, name: drainer-0, uid: 00000000-0000-4000-8000-000000000002}
  node: node-7
  draining: true
  caller: upgrader
  reason: self/SkippedOwnPod
  decision: Skipped
  outlook: wait
  message: 'self/SkippedOwnPod: what the caller was told about "drainer-0"'
  firstTime: "2025-03-01T02:02:00.25Z"
  lastTime: "2025-03-01T02:12:00.5Z"
  count: 12
  denials: 0
  idleSeconds: 0
  outcome: Skipped
  endTime: "2025-03-01T02:12:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: volumesattached-6d347e0eefa3c52e35ca}
spec:
  object: {kind: Node, name: node-7, uid: 00000000-0000-4000-8000-000000000003}
  node: node-7
  draining: false
  caller: upgrader
  reason: teardown/VolumesAttached
  decision: WouldDeny
  outlook: wait
  message: 'teardown/VolumesAttached: what the caller was told about "node-7"'
  firstTime: "2025-03-01T02:03:00.25Z"
  lastTime: "2025-03-01T02:13:00.5Z"
  count: 12
  denials: 0
  idleSeconds: 0
  outcome: Allowed
  endTime: "2025-03-01T02:13:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: quorumatrisk-913029918c195630b84c}
spec:
  object: {kind: Pod, namespace: db, name: etcd-0, uid: 00000000-0000-4000-8000-000000000004}
  node: node-7
  draining: true
  caller: upgrader
  reason: quorum/QuorumAtRisk
  decision: Denied
  outlook: wait
  message: 'quorum/QuorumAtRisk: what the caller was told about "etcd-0"'
  firstTime: "2025-03-01T02:04:00.25Z"
  lastTime: "2025-03-01T02:14:00.5Z"
  count: 12
  denials: 12
  idleSeconds: 0
  outcome: Gone
  endTime: "2025-03-01T02:14:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: nowheretogo-f73c07bbe4e777938f1c}
spec:
  object: {kind: Pod, namespace: app, name: edge-0, uid: 00000000-0000-4000-8000-000000000005}
  node: node-7
  draining: true
  caller: upgrader
  reason: replacement/NowhereToGo
  decision: Denied
  outlook: action
  message: 'replacement/NowhereToGo: what the caller was told about "edge-0"'
  firstTime: "2025-03-01T02:05:00.25Z"
  lastTime: "2025-03-01T02:15:00.5Z"
  count: 12
  denials: 12
  idleSeconds: 0
  outcome: Uncordoned
  endTime: "2025-03-01T02:15:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: budgetexhausted-f685d2ae001a69a98631}
spec:
  object: {kind: Pod, namespace: db, name: pg-2, uid: 00000000-0000-4000-8000-000000000006}
  node: node-7
  draining: true
  caller: upgrader
  reason: budget/BudgetExhausted
  decision: Denied
  outlook: action
  message: 'budget/BudgetExhausted: what the caller was told about "pg-2"'
  firstTime: "2025-03-01T02:06:00.25Z"
  lastTime: "2025-03-01T02:16:00.5Z"
  count: 12
  denials: 12
  idleSeconds: 0
  outcome: Abandoned
  endTime: "2025-03-01T02:16:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: switchoverinprogress-035e06ac98c10600f246}
spec:
  object: {kind: Pod, namespace: db, name: ha-0, uid: 00000000-0000-4000-8000-000000000007}
  node: node-7
  draining: true
  caller: upgrader
  reason: primary/SwitchoverInProgress
  decision: Denied
  outlook: wait
  message: 'primary/SwitchoverInProgress: what the caller was told about "ha-0"'
  firstTime: "2025-03-01T02:07:00.25Z"
  lastTime: "2025-03-01T02:17:00.5Z"
  count: 12
  denials: 12
  idleSeconds: 0
  outcome: HandedOver
  endTime: "2025-03-01T02:17:05Z"
---
apiVersion: drainguard.dev/v1alpha1
kind: DrainRecord
metadata: {name: surgeinprogress-9cec7b9f33ddb0bdcf5f}
spec:
  object: {kind: Pod, namespace: app, name: web-0, uid: 00000000-0000-4000-8000-000000000008}
  node: node-7
  draining: true
  caller: upgrader
  reason: replacement/SurgeInProgress
  decision: Denied
  outlook: wait
  message: 'replacement/SurgeInProgress: what the caller was told about "web-0"'
  firstTime: "2025-03-01T02:08:00.25Z"
  lastTime: "2025-03-01T02:18:00.5Z"
  count: 12
  denials: 12
  idleSeconds: 0
  outcome: HandoverFailed
  endTime: "2025-03-01T02:18:05Z"
