# The Nodes of three unfinished rolls: between them, every stage and every way to finish.
---
# Its turn had not come.
metadata:
  name: queued
  labels: {roll: reboot}
  annotations:
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Queued","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":false,"setIntent":false,"bootId":"","wasReady":false}
status: {nodeInfo: {bootID: old}}
---
# Its pods were being moved.
metadata:
  name: moving
  labels: {roll: reboot}
  annotations:
    drainguard.dev/intent: reboot
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Moving","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":true,"bootId":"old","wasReady":false}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
---
# The command had begun, and nothing shows that it took effect.
metadata:
  name: executing
  labels: {roll: reboot}
  annotations:
    drainguard.dev/intent: reboot
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Executing","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":true,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
---
# The command had begun, and the machine has gone down.
metadata:
  name: executing-down
  labels: {roll: reboot}
  annotations:
    drainguard.dev/intent: reboot
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Executing","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":true,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}, conditions: [{type: Ready, status: Unknown}]}
---
# The command had begun, and the machine is back.
metadata:
  name: executing-back
  labels: {roll: reboot}
  annotations:
    drainguard.dev/intent: reboot
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Executing","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":true,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: new}}
---
# The command had succeeded. The cordon and the intent are someone else's.
metadata:
  name: executed
  labels: {roll: reboot}
  annotations:
    drainguard.dev/intent: reboot
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Executed","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":false,"setIntent":false,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
---
# It was rebooted and opened again.
metadata:
  name: done
  labels: {roll: reboot}
  annotations:
    drainguard.dev/drain: >-
      {"finish":"reboot","stage":"Done","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":false,"setIntent":false,"bootId":"old","wasReady":true}
status: {nodeInfo: {bootID: new}}
---
# It is younger than the roll.
metadata:
  name: joined
  labels: {roll: reboot}
status: {nodeInfo: {bootID: old}}
---
# A roll that deletes cordons all its nodes first. This one stopped in good order.
metadata:
  name: delete-queued
  labels: {roll: delete}
  annotations:
    drainguard.dev/drain: >-
      {"finish":"delete","stage":"Queued","holder":null,"user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":false,"bootId":"","wasReady":false}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
---
# Only its deletion was left.
metadata:
  name: delete-executed
  labels: {roll: delete}
  annotations:
    drainguard.dev/drain: >-
      {"finish":"delete","stage":"Executed","holder":null,"user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":false,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
---
# Every node was done, and the annotations were being removed.
metadata:
  name: closing
  labels: {roll: closing}
  annotations:
    drainguard.dev/drain: >-
      {"finish":"cordon","stage":"Closing","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":false,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
---
# Its annotation had not been removed yet.
metadata:
  name: closing-done
  labels: {roll: closing}
  annotations:
    drainguard.dev/drain: >-
      {"finish":"cordon","stage":"Done","holder":"4f1c2a9be07d3c65a810","user":"upgrader",
      "written":"$AN_HOUR_AGO","newestNode":"2025-03-01T02:00:00Z",
      "setCordon":true,"setIntent":false,"bootId":"old","wasReady":true}
spec: {unschedulable: true}
status: {nodeInfo: {bootID: old}}
