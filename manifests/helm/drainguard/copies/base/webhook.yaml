apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: drainguard
  annotations:
    # Otherwise AKS adds a namespaceSelector that leaves kube-system out.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: eviction.drainguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: drainguard
        namespace: drainguard
        path: /validate/eviction
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/eviction]
        scope: Namespaced
  - name: node.drainguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: drainguard
        namespace: drainguard
        path: /validate/node
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE, DELETE]
        resources: [nodes]
        scope: Cluster
    matchConditions:
      - name: deleted-cordoned-or-tainted
        expression: >-
          request.operation == 'DELETE' ||
          object.?spec.?unschedulable.orValue(false) != oldObject.?spec.?unschedulable.orValue(false) ||
          object.?spec.?taints.orValue([]) != oldObject.?spec.?taints.orValue([])
  # Zalando's operator deletes a primary when its node is cordoned, and sends no Eviction.
  - name: pod.drainguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: drainguard
        namespace: drainguard
        path: /validate/pod
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [pods]
        scope: Namespaced
    objectSelector:
      matchLabels: {application: spilo}
    matchConditions:
      - name: by-an-operator
        expression: >-
          request.userInfo.username.startsWith('system:serviceaccount:') &&
          !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
