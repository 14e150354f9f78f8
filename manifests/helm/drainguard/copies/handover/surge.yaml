# Surge restarts a Deployment of one replica, as kubectl rollout restart does.
# RBAC cannot narrow a write to one field, so the policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drainguard-surge
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments]
  matchConditions:
    - name: written-by-drainguard
      expression: request.userInfo.username == 'system:serviceaccount:drainguard:drainguard'
  variables:
    # Each level of the object, with the keys that may change. A field that a later version of
    # Kubernetes adds is thus refused too.
    - name: levels
      expression: |-
        [
          [dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields'])],
          [dyn(object.spec), dyn(oldObject.spec), dyn(['template'])],
          [dyn(object.spec.template), dyn(oldObject.spec.template), dyn(['metadata'])],
          [dyn(object.spec.template.metadata), dyn(oldObject.spec.template.metadata), dyn(['annotations'])],
          [
            dyn(object.spec.template.metadata.?annotations.orValue({})),
            dyn(oldObject.spec.template.metadata.?annotations.orValue({})),
            dyn(['kubectl.kubernetes.io/restartedAt'])
          ]
        ]
  validations:
    - expression: |-
        variables.levels.all(level, [[level[0], level[1]], [level[1], level[0]]].all(pair,
          pair[0].all(key, key in level[2] || (key in pair[1] && pair[0][key] == pair[1][key]))))
      message: drainguard may change only the pod template's annotation kubectl.kubernetes.io/restartedAt
      reason: Forbidden
    - expression: |-
        oldObject.spec.replicas == 1 && oldObject.spec.strategy.type == 'RollingUpdate'
          && !oldObject.spec.?paused.orValue(false)
      message: drainguard may restart only a Deployment of one replica that rolls and is not paused
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drainguard-surge
spec:
  policyName: drainguard-surge
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-surge
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard-surge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainguard-surge
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
