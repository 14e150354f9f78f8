# Switchover asks Patroni to move the primary role, in the annotations of <scope>-failover.
# RBAC cannot narrow a write to part of a name or of an object, so the policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drainguard-switchover
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps, endpoints]
  matchConditions:
    - name: written-by-drainguard
      expression: request.userInfo.username == 'system:serviceaccount:drainguard:drainguard'
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: leader
      expression: variables.annotations[?'leader'].orValue('')
    - name: member
      expression: variables.annotations[?'member'].orValue('')
    # Each level of the object, with the keys that may change. A field that a later version of
    # Kubernetes adds is thus refused too.
    - name: levels
      expression: |-
        request.operation == 'CREATE' ? [
          [dyn(object), dyn({}), dyn(['apiVersion', 'kind', 'metadata'])],
          [dyn(object.metadata), dyn({}), dyn(['name', 'namespace', 'labels', 'annotations', 'uid', 'creationTimestamp', 'managedFields'])],
          [dyn(variables.annotations), dyn({}), dyn(['leader', 'member', 'drainguard.dev/attempt'])]
        ] : [
          [dyn(object), dyn(oldObject), dyn(['metadata'])],
          [dyn(object.metadata), dyn(oldObject.metadata), dyn(['annotations', 'managedFields'])],
          [dyn(variables.annotations), dyn(oldObject.metadata.?annotations.orValue({})), dyn(['leader', 'member', 'drainguard.dev/attempt'])]
        ]
  validations:
    - expression: variables.labels.exists(key, variables.labels[key] + '-failover' == object.metadata.name)
      message: drainguard may write only to <scope>-failover, labelled with that Patroni scope
      reason: Forbidden
    - expression: |-
        variables.levels.all(level, [[level[0], level[1]], [level[1], level[0]]].all(pair,
          pair[0].all(key, key in level[2] || (key in pair[1] && pair[0][key] == pair[1][key]))))
      message: drainguard may change only the annotations leader, member and drainguard.dev/attempt
      reason: Forbidden
    # Without a leader, Patroni takes the request as a failover, which may lose data.
    - expression: |-
        (variables.leader == '' && variables.member == '')
          || (variables.leader != '' && variables.member != '' && variables.leader != variables.member)
      message: drainguard must name both the leader and another member, or neither
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drainguard-switchover
spec:
  policyName: drainguard-switchover
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-switchover
rules:
  - apiGroups: [""]
    resources: [configmaps, endpoints]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard-switchover
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainguard-switchover
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
