# Every field, and every value of each enumeration.
apiVersion: drainguard.dev/v1alpha1
kind: DrainPolicy
metadata: {name: default}
spec:
  mode: Warn
  exceptions:
    - rules: [quorum/QuorumAtRisk]
      namespaceSelector: {matchLabels: {env: test}}
      mode: Disabled
    - namespaceSelector:
        matchExpressions: [{key: env, operator: In, values: [dev]}]
      mode: Warn
    - rules: [primary, quorum, mon-failover, self, replacement, teardown, taint, budget, guard]
      mode: Enforce
  trustedUsers: [cloud-controller]
  rebooters: [rebooter]
  handover: [Switchover, Surge]
  profiles:
    - name: my-db
      rule: primary
      selector:
        matchLabels: {app: my-db}
        matchExpressions:
          - {key: tier, operator: NotIn, values: [backup]}
          - {key: cluster, operator: Exists}
          - {key: retired, operator: DoesNotExist}
      groupBy: [cluster]
      primary: {matchLabels: {role: leader}}
      standby: {matchLabels: {role: follower}}
      noun: ledger database
    - name: my-patroni
      rule: primary
      selector: {matchLabels: {app: my-patroni}}
      primary: {matchLabels: {role: leader}}
      health: Patroni
      requireStatus: true
      scopeLabel: scope
      operator: Zalando
    - name: my-cnpg
      rule: primary
      selector: {matchLabels: {app: my-cnpg}}
      primary: {matchLabels: {role: leader}}
      operator: CloudNativePG
    - {name: my-mons, rule: quorum, selector: {matchLabels: {app: my-mons}}, health: Rook}
    - {name: my-edge, rule: replacement, selector: {matchLabels: {app: my-edge}}}
    # It takes the place of the built-in profile of this name.
    - {name: vault, rule: quorum, selector: {matchLabels: {app: my-vault}}}
status: {observedGeneration: 1, valid: true, errors: [], handoverWithoutAccess: []}
