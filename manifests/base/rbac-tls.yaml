# Needed only while drainguard keeps its own certificate.
# RBAC cannot narrow a write to the caBundle, so the policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drainguard-tls
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations]
    excludeResourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations]
        resourceNames: [drainguard-backstop]
  matchConditions:
    - name: written-by-drainguard
      expression: request.userInfo.username == 'system:serviceaccount:drainguard:drainguard'
  variables:
    - name: webhooks
      expression: object.?webhooks.orValue([])
    - name: oldWebhooks
      expression: oldObject.?webhooks.orValue([])
    - name: pairs
      expression: |-
        variables.webhooks.map(new, [new, variables.oldWebhooks.filter(old, old.name == new.name)[0]])
    # Each level of the object, with the keys that may change. A field that a later version of
    # Kubernetes adds is thus refused too.
    - name: levels
      expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields'])]]
          + variables.pairs.map(pair, [dyn(pair[0]), dyn(pair[1]), dyn(['clientConfig'])])
          + variables.pairs.map(pair, [dyn(pair[0].clientConfig), dyn(pair[1].clientConfig), dyn(['caBundle'])])
  validations:
    - expression: |-
        variables.webhooks.map(it, it.name) == variables.oldWebhooks.map(it, it.name)
          && variables.levels.all(level, [[level[0], level[1]], [level[1], level[0]]].all(pair,
            pair[0].all(key, key in level[2] || (key in pair[1] && pair[0][key] == pair[1][key]))))
      message: drainguard may change only the caBundle of its webhooks
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drainguard-tls
spec:
  policyName: drainguard-tls
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-tls
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [drainguard]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard-tls
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainguard-tls
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drainguard-tls
  namespace: drainguard
rules:
  # RBAC cannot narrow create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [drainguard-tls]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drainguard-tls
  namespace: drainguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: drainguard-tls
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
