# Holds guarded pods and nodes with data while drainguard is down: see docs/backstop.md.
# drainguard writes the webhooks, so none stands here for a GitOps tool to see drift in.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: drainguard-backstop
  annotations:
    admissions.enforcer/disabled: "true"
---
# RBAC cannot limit what is written there, so this policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drainguard-backstop
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations]
        resourceNames: [drainguard-backstop]
  matchConditions:
    - name: written-by-drainguard
      expression: request.userInfo.username == 'system:serviceaccount:drainguard:drainguard'
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
  validations:
    - expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata)], [dyn(oldObject.metadata), dyn(object.metadata)]].all(pair,
          pair[0].all(key, key in ['generation', 'managedFields', 'annotations'] || (key in pair[1] && pair[0][key] == pair[1][key])))
        && variables.annotations.all(key, variables.oldAnnotations[?key] == variables.annotations[?key])
        && variables.oldAnnotations.all(key, key == 'drainguard.dev/lifted' || key in variables.annotations)
        && object.?webhooks.orValue([]).all(webhook,
          has(webhook.clientConfig.service)
            && webhook.clientConfig.service.name == 'drainguard'
            && webhook.clientConfig.service.namespace == request.userInfo.username.split(':')[2]
            && webhook.?rules.orValue([]).all(rule, rule.apiGroups == ['']
              && [rule.resources, rule.operations] in [[['pods/eviction'], ['CREATE']], [['nodes'], ['DELETE']]]))
      message: drainguard may aim its backstop only at evictions and Node deletions, and only at its own Service
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drainguard-backstop
spec:
  policyName: drainguard-backstop
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-backstop
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [drainguard-backstop]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard-backstop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainguard-backstop
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
