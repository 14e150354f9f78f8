# Every field, and every value of an enumeration, that 0.1.0 did not have.
apiVersion: drainguard.dev/v1alpha1
kind: DrainPolicy
metadata: {name: default}
spec:
  mode: Enforce
  patience: 1h29m59.5s500ms
  exceptions:
    - {profiles: [excepted], mode: Warn}
    - rules:
        - availability
        - termination
        - primary/StandbyUnverified
        - replacement/BlocksItself
        - availability/LastReplica
        - availability/MajorityAtRisk
        - availability/Downtime
        - availability/WorkLost
        - availability/ComesBack
        - termination/Stuck
        - teardown/LocalData
      namespaceSelector: {matchLabels: {env: test}}
      mode: Disabled
  profiles:
    - {name: excepted, rules: [quorum], selector: {matchLabels: {app: excepted}}}
    - name: several-rules
      rules: [primary, quorum, replacement]
      selector: {matchLabels: {app: several-rules}}
      primary: {matchLabels: {role: leader}}
    - {name: by-image, rules: [quorum], images: [my-store], ports: [7000], groupByName: true}
    - {name: by-owner, rules: [quorum], ownerKind: Ring, groupByName: true, interchangeable: true}
    - name: voters
      rules: [quorum]
      selector: {matchLabels: {app: voters}}
      voters: {matchLabels: {votes: "yes"}}
    - name: one-at-a-time
      rules: [quorum]
      selector: {matchLabels: {app: one-at-a-time}}
      oneAtATime: [{matchExpressions: [{key: data, operator: Exists}]}]
      upWhen: {matchLabels: {synced: "yes"}}
    - {name: settling, rules: [quorum], selector: {matchLabels: {app: settling}}, settleSeconds: 3600}
    - {name: lenient, rules: [quorum], selector: {matchLabels: {app: lenient}}, acceptDowntime: true}
    - name: with-resource
      rules: [quorum]
      selector: {matchLabels: {app: with-resource}}
      groupBy: [group]
      resource:
        apiVersion: example.com/v1
        kind: Colony
        plural: colonies
        nameLabel: colony
        size: .spec.sets[*].count
        health: {path: ".status.conditions[?@.type=='Ready'].status", healthy: ["True"]}
        membersDown: .status.down[*]
    - {name: my-crunchy, rules: [quorum], ownerKind: MyCrunchy, operator: Crunchy}
    - {name: my-bitnami, rules: [quorum], ownerKind: MyBitnami, operator: Bitnami}
    - {name: my-eck, rules: [quorum], ownerKind: MyEck, operator: ECK}
    - {name: my-mariadb, rules: [quorum], ownerKind: MyMariaDb, operator: MariaDB}
    - {name: my-moco, rules: [quorum], ownerKind: MyMoco, operator: MOCO}
    - {name: my-opstree, rules: [quorum], ownerKind: MyOpsTree, operator: OpsTree}
    - {name: my-strimzi, rules: [quorum], ownerKind: MyStrimzi, operator: Strimzi}
status:
  observedGeneration: 1
  valid: true
  errors: []
  resourcesWithoutAccess: [colonies.example.com]
