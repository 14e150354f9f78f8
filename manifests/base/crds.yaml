# Generated from the types. To update: UPDATE_CRDS=1 cargo test --lib crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: drainpolicies.drainguard.dev
spec:
  group: drainguard.dev
  names:
    kind: DrainPolicy
    plural: drainpolicies
    singular: drainpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.valid
      name: Valid
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Changes what drainguard guards, and how strictly. Only the name default is
          accepted.
        properties:
          spec:
            properties:
              exceptions:
                description: The first that matches a finding sets its mode.
                items:
                  properties:
                    mode:
                      description: Enforce denies. Warn allows, with a warning and a record. Disabled does nothing.
                      enum:
                      - Enforce
                      - Warn
                      - Disabled
                      type: string
                    namespaceSelector:
                      description: With it, the exception applies only to pods in these namespaces.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                maxLength: 12
                                type: string
                              values:
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    profiles:
                      description: With it, the exception applies only to the pods of these profiles.
                      items:
                        type: string
                      maxItems: 128
                      minItems: 1
                      nullable: true
                      type: array
                    rules:
                      description: Rules, or single reasons as rule/Reason. Without it, all.
                      items:
                        enum:
                        - primary
                        - quorum
                        - data
                        - mon-failover
                        - self
                        - replacement
                        - availability
                        - termination
                        - teardown
                        - taint
                        - budget
                        - guard
                        - primary/SolePrimary
                        - primary/NoReadyStandby
                        - primary/LastStandby
                        - primary/SwitchoverInProgress
                        - primary/PrimaryNotReady
                        - primary/StandbyUnverified
                        - quorum/QuorumAtRisk
                        - data/LastCopy
                        - data/SiblingCatchingUp
                        - mon-failover/NoFailoverTarget
                        - mon-failover/FailoverDisabled
                        - mon-failover/PinnedMon
                        - self/SkippedOwnPod
                        - self/ControllerGoesLast
                        - self/AlreadyMoved
                        - self/ClusterUnguarded
                        - replacement/ReplacementNotReady
                        - replacement/RolloutDeadlocked
                        - replacement/NowhereToGo
                        - replacement/BlocksItself
                        - replacement/SurgeInProgress
                        - replacement/PlacementUnknown
                        - replacement/NoOwner
                        - availability/LastReplica
                        - availability/MajorityAtRisk
                        - availability/OneAtATime
                        - availability/Downtime
                        - availability/WorkLost
                        - availability/ComesBack
                        - availability/StorageInUse
                        - termination/Stuck
                        - teardown/VolumesAttached
                        - teardown/GuardedPods
                        - teardown/Held
                        - teardown/LocalData
                        - teardown/NodeStillAlive
                        - teardown/DeadNode
                        - taint/EvictsGuardedPods
                        - budget/BudgetExhausted
                        - guard/Unverified
                        - guard/HandoverUnavailable
                        - guard/StillMarked
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - mode
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                type: array
              handover:
                description: >-
                  Actions by which drainguard moves a workload itself. They need RBAC of their
                  own.
                items:
                  enum:
                  - Switchover
                  - Surge
                  type: string
                type: array
              mode:
                default: Enforce
                description: Enforce denies. Warn allows, with a warning and a record. Disabled does nothing.
                enum:
                - Enforce
                - Warn
                - Disabled
                type: string
              patience:
                description: The longest that an ordinary pod is delayed, such as 90s or 10m. Without it, 5m.
                maxLength: 32
                nullable: true
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                type: string
              profiles:
                description: >-
                  Tried in order, before the built-in profiles. One with a built-in's name
                  replaces it.
                items:
                  properties:
                    acceptDowntime:
                      description: Where no wait could help, the quorum rule warns of downtime and does not deny.
                      type: boolean
                    allPorts:
                      description: A member declares all of these container ports.
                      items:
                        format: int32
                        maximum: 65535.0
                        minimum: 1.0
                        type: integer
                      maxItems: 32
                      type: array
                    data:
                      description: |-
                        Says that the members hold data, which is lost if it lies in an emptyDir. Those under
                        oneAtATime always do.
                      nullable: true
                      properties:
                        cache:
                          description: A sole primary's data is only a cache, so its loss counts as a restart.
                          type: boolean
                        members:
                          description: The labels of the members that hold it. Without it, all do.
                          nullable: true
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    maxLength: 12
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    maxItems: 256
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        port:
                          description: A member that holds it declares this container port.
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        sharded:
                          description: |-
                            Each piece lies on only some of the members, so they wait for each other as those of a
                            StatefulSet with claims do.
                          type: boolean
                      type: object
                    groupBy:
                      description: Pods of a namespace that agree on these labels form one group.
                      items:
                        type: string
                      type: array
                    groupByName:
                      description: >-
                        Groups the members by their workloads and names, for a system that is deployed
                        by hand.
                      type: boolean
                    health:
                      description: Reads health beyond the Ready condition.
                      enum:
                      - Patroni
                      - Rook
                      - null
                      nullable: true
                      type: string
                    images:
                      description: A member runs one of these images, each named by the last element of its path.
                      items:
                        type: string
                      maxItems: 32
                      type: array
                    interchangeable:
                      description: With groupByName, the replicas of a Deployment are members too, and not proxies.
                      type: boolean
                    name:
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    noun:
                      description: What messages call a group, such as "Postgres cluster".
                      maxLength: 63
                      nullable: true
                      type: string
                    oneAtATime:
                      description: >-
                        The members that hold data, of which only one may be away. Each matches any of
                        these.
                      items:
                        description: A label selector.
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  maxLength: 12
                                  type: string
                                values:
                                  items:
                                    type: string
                                  maxItems: 256
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: In and NotIn need values; Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            maxItems: 32
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      maxItems: 8
                      type: array
                    operator:
                      description: >-
                        The operator whose objects are read, and whose budgets and commands a message
                        names.
                      enum:
                      - Zalando
                      - CloudNativePG
                      - Crunchy
                      - Bitnami
                      - ECK
                      - MariaDB
                      - MOCO
                      - MongoDB
                      - OpsTree
                      - Strimzi
                      - null
                      nullable: true
                      type: string
                    ownerKind:
                      description: A member, or its workload, has an owner of this kind.
                      maxLength: 63
                      minLength: 1
                      nullable: true
                      type: string
                    ports:
                      description: A member declares one of these container ports.
                      items:
                        format: int32
                        maximum: 65535.0
                        minimum: 1.0
                        type: integer
                      maxItems: 32
                      type: array
                    primary:
                      description: The member that serves. The primary rule needs it.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                maxLength: 12
                                type: string
                              values:
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    remedy:
                      description: What a person must do for a member that has lacked those labels for a minute.
                      nullable: true
                      type: string
                    requireStatus:
                      description: Match only pods with a Patroni status, where labels alone would catch strangers.
                      type: boolean
                    resource:
                      description: The operator's own object, in the members' namespace.
                      nullable: true
                      properties:
                        apiVersion:
                          description: Such as example.com/v1.
                          maxLength: 253
                          type: string
                        health:
                          nullable: true
                          properties:
                            healthy:
                              description: Every value at the path must be one of these.
                              items:
                                type: string
                              maxItems: 32
                              minItems: 1
                              type: array
                            path:
                              description: A JSONPath. An object with nothing there counts as healthy.
                              maxLength: 256
                              type: string
                          required:
                          - healthy
                          - path
                          type: object
                        kind:
                          maxLength: 63
                          type: string
                        membersDown:
                          description: >-
                            A JSONPath to the names of the pods that do not count, even while they are
                            Ready.
                          maxLength: 256
                          nullable: true
                          type: string
                        nameLabel:
                          description: |-
                            The members' label that holds its name. Without it, their owner of this kind, or else the
                            first of groupBy.
                          nullable: true
                          type: string
                        plural:
                          description: Without it, the kind in lower case with an s.
                          maxLength: 63
                          nullable: true
                          type: string
                        size:
                          description: >-
                            A JSONPath to the intended size. Several matches add up, and a list counts its
                            items.
                          maxLength: 256
                          nullable: true
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    rule:
                      description: Short for rules with one entry.
                      enum:
                      - primary
                      - quorum
                      - replacement
                      - null
                      nullable: true
                      type: string
                    rules:
                      description: All of them judge each member.
                      items:
                        enum:
                        - primary
                        - quorum
                        - replacement
                        type: string
                      maxItems: 3
                      type: array
                    scopeLabel:
                      description: The label that holds Patroni's scope. Without it, the last of groupBy.
                      nullable: true
                      type: string
                    selector:
                      description: |-
                        The members' labels. A member meets all of selector, images, ports, allPorts and
                        ownerKind.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                maxLength: 12
                                type: string
                              values:
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    settleSeconds:
                      description: How long a member must have been Ready to count.
                      format: int32
                      maximum: 3600.0
                      minimum: 0.0
                      nullable: true
                      type: integer
                    standby:
                      description: The members that could take over. Without it, all but the primary.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                maxLength: 12
                                type: string
                              values:
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    upWhen:
                      description: The labels that a member must have to count as up.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                maxLength: 12
                                type: string
                              values:
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    voters:
                      description: >-
                        The members that count towards a quorum. Without it all, or none if oneAtATime
                        is given.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                maxLength: 12
                                type: string
                              values:
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a profile needs rule or rules
                    rule: has(self.rule) || has(self.rules)
                  - message: a profile needs a selector, images, ports or an ownerKind
                    rule: >-
                      has(self.selector) || has(self.images) || has(self.ports) || has(self.allPorts)
                      || has(self.ownerKind)
                maxItems: 128
                type: array
              rebooters:
                description: >-
                  Users whose drains end in a reboot, beside kured and the machine-config
                  controller.
                items:
                  type: string
                type: array
              trustedUsers:
                description: Users whose Node requests always pass, beside the node lifecycle controller.
                items:
                  type: string
                type: array
            type: object
          status:
            description: What the running drainguard makes of the policy.
            nullable: true
            properties:
              errors:
                default: []
                description: Each part named here is ignored. The rest of the policy applies.
                items:
                  type: string
                type: array
              handoverWithoutAccess:
                default: []
                description: Hand-over actions that are switched on, but for which drainguard lacks the RBAC.
                items:
                  enum:
                  - Switchover
                  - Surge
                  type: string
                type: array
              observedGeneration:
                default: 0
                format: int64
                type: integer
              resourcesWithoutAccess:
                default: []
                description: Resources that RBAC does not let drainguard read. The rules do without them.
                items:
                  type: string
                type: array
              valid:
                default: false
                type: boolean
            type: object
        required:
        - spec
        title: DrainPolicy
        type: object
        x-kubernetes-validations:
        - message: a DrainPolicy must be named default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: drainrecords.drainguard.dev
spec:
  group: drainguard.dev
  names:
    kind: DrainRecord
    plural: drainrecords
    singular: drainrecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.object.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.object.name
      name: Object
      type: string
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.caller
      name: Caller
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .spec.decision
      name: Decision
      type: string
    - jsonPath: .spec.count
      name: Count
      type: integer
    - jsonPath: .spec.firstTime
      name: Age
      type: date
    - jsonPath: .spec.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A denial, stall, downtime, skip or override. Written by drainguard.
        properties:
          spec:
            description: >-
              What drainguard told one caller about one object for one reason, and how that
              ended.
            properties:
              caller:
                type: string
              count:
                format: int64
                type: integer
              decision:
                description: Of the last request.
                enum:
                - Denied
                - Skipped
                - Overridden
                - WouldDeny
                - Warned
                - Accepted
                type: string
              denials:
                default: 0
                description: How many of those requests were denied, by drainguard or a budget.
                format: int64
                type: integer
              draining:
                description: Whether the node was draining at the last request.
                type: boolean
              endTime:
                format: date-time
                nullable: true
                type: string
              firstTime:
                format: date-time
                type: string
              harm:
                description: |-
                  What it costs if the pod or the node goes. From the mildest to the gravest: down until a pod has
                  started again, a pod that is not run again, a pod that no node can take, the last copy of data.
                enum:
                - restart
                - lostWork
                - stranded
                - lostData
                - null
                nullable: true
                type: string
              idleSeconds:
                default: 0
                description: The time between separate drains, for a record that ended and was opened again.
                format: int64
                type: integer
              lastTime:
                format: date-time
                type: string
              message:
                description: The message of the last request.
                type: string
              node:
                type: string
              object:
                properties:
                  kind:
                    enum:
                    - Pod
                    - Node
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  uid:
                    type: string
                required:
                - kind
                - name
                - uid
                type: object
              outcome:
                description: How it ended. Blocked means that it has not.
                enum:
                - Blocked
                - Allowed
                - Skipped
                - Gone
                - Uncordoned
                - Abandoned
                - Cleared
                - HandedOver
                - HandoverFailed
                type: string
              outlook:
                description: Whether a denial clears by itself (wait), or someone must act (action).
                enum:
                - wait
                - action
                type: string
              override:
                description: The text of the override that let the request pass.
                nullable: true
                type: string
              reason:
                description: As rule/Reason.
                type: string
              waitingSince:
                description: >-
                  When the pod was first delayed, for as long as that counts towards the policy's
                  patience.
                format: date-time
                nullable: true
                type: string
            required:
            - caller
            - count
            - decision
            - draining
            - firstTime
            - lastTime
            - message
            - node
            - object
            - outcome
            - outlook
            - reason
            type: object
        required:
        - spec
        title: DrainRecord
        type: object
    served: true
    storage: true
