# Run in this order. node-1 has the sole primary db/pg-0, whose eviction has been denied once.
# node-2 has a hold and a pod with no owner. node-3 is empty.
- run: check node-1 -o json
  code: 1
  json:
    verdict: blocked
    mode: Enforce
    lackingKinds: []
    unreadable: []
    resourcesWithoutAccess: []
    policyErrors: []
    nodes:
      - name: node-1
        verdict: blocked
        kubectlFlags: [--force]
        ready: true
        findings: []
        pods:
          - namespace: db
            name: pg-0
            verdict: blocked
            fate: blocked
            roomOn: null
            findings:
              - {reason: primary/SolePrimary, effect: denied, outlook: action, message: <text>}
            now: {decision: deny, reasons: [primary/SolePrimary]}
- run: check -l kubernetes.io/hostname=node-2 --caller upgrader -o json
  code: 0
  json:
    verdict: downtime
    nodes:
      - {name: node-2, verdict: downtime, pods: [{name: tool, fate: goes, now: {decision: allow}}]}
- run: check --all --from cluster.json -o json
  code: 1
  json: {nodes: [{name: node-1, verdict: blocked}, {name: node-3, verdict: safe}], lackingKinds: []}
- run: check node-2 --delete -o json
  code: 1
  json:
    nodes:
      - {name: node-2, pods: [], findings: [{reason: teardown/Held, effect: denied, outlook: wait}]}
- {run: check node-3 --delete --wait, code: 0}
- {run: check node-1 --wait --timeout 1s, code: 1}
- {run: check no-such-node, code: 2}
- {run: check --no-such-flag, code: 2}
- run: status -o json
  code: 0
  json:
    healthy: true
    problems: []
    reached: true
    advice: []
    webhook:
      version: <text>
      certificateExpires: <text>
      stale: false
      resourcesWithoutAccess: []
      defaultMode: Enforce
    unguardedNamespaces: []
    draining: []
    unprofiled: []
    mode: Enforce
    policyErrors: []
    handover: []
    handoverWithoutAccess: []
    groups:
      - namespace: db
        name: Postgres cluster "pg"
        rules: [primary]
        profile: zalando
        mode: Enforce
        ready: 1
        size: 1
- {run: status -n no-such-namespace, code: 2}
- run: audit --node node-1 -n db --reason primary --since 1h --until 2999-01-01T00:00:00Z -o json
  code: 0
  json:
    records: [{reason: primary/SolePrimary, outcome: Blocked, blockedSeconds: <number>}]
    summary: &summary
      - reason: primary/SolePrimary
        decision: Denied
        records: 1
        requests: 1
        stillBlocked: 1
        blockedSeconds: <number>
        longestBlockedSeconds: <number>
- {run: audit --summary -o json, code: 0, json: {summary: *summary}}
- run: audit -o csv
  code: 0
  starts: >-
    "first","object","node","caller","reason","decision","count","blocked","outcome","message","last","override"
- run: audit --summary -o csv
  code: 0
  starts: '"reason","decision","records","requests","open","blocked","longest"'
- run: audit --timeline -o json
  code: 0
  json:
    timeline:
      - node: node-1
        events:
          - {time: <text>, event: held, object: db/pg-0, reason: primary/SolePrimary, caller: admin, message: <text>}
- run: audit --timeline -o csv
  code: 0
  starts: '"node","time","event","object","reason","caller","message"'
- {run: audit -o wide, code: 0}
- run: drain node-1 --reboot --dry-run -o json
  code: 1
  json:
    event: plan
    finish: reboot
    maxParallel: 1
    refused: true
    waves: []
    skipped: []
    done: []
    joined: []
    nodes:
      - name: node-1
        pods: 1
        notes:
          - impact: blocked
            pod: {namespace: db, name: pg-0}
            workload: {namespace: db, kind: Pod, name: pg-0}
            reason: primary/SolePrimary
            flag: null
            message: <text>
- run: drain node-2 --force --accept-downtime --yes -o json
  code: 0
  lines:
    - {event: started, time: <text>, node: node-2}
    - {event: evicted, node: node-2, pod: {namespace: db, name: tool}}
    - {event: drained, node: node-2}
    - {event: done, node: node-2}
    - event: report
      succeeded: true
      seconds: <number>
      downtime: []
      failures: []
      resume: null
      giveUp: null
      nodes:
        - {name: node-2, outcome: done, evicted: 1, drainSeconds: <number>, finishSeconds: <number>, waits: []}
- run: status -o json
  code: 0
  json: {draining: [{name: node-2, verdict: safe, pods: 0, holds: []}]}
- run: allow pod pg-0 -n db --reason planned --until 2999-01-01T00:00:00Z -o json
  code: 0
  json: {kind: Pod, namespace: db, name: pg-0, reason: planned, until: "2999-01-01T00:00:00Z"}
- run: check node-1 -o json
  code: 0
  json: {nodes: [{pods: [{fate: goes, findings: [{effect: overridden, outlook: null}]}]}]}
- run: allow node/node-1 --remove -o json
  code: 0
  json: {kind: Node, namespace: "", name: node-1, reason: null, until: null}
- {run: allow node node-1, code: 2}
- {run: completions bash, code: 0}
- {run: completions zsh, code: 0}
- {run: completions fish, code: 0}
- {run: completions elvish, code: 0}
- {run: completions powershell, code: 0}
