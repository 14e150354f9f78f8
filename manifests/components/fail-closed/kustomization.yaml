# Refuses every eviction while drainguard does not answer, and not only those that the backstop names.
# Evictions of drainguard's own pods still pass, so that a drain can always move it off a sick node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ValidatingWebhookConfiguration
      name: drainguard
    patch: |-
      - op: test
        path: /webhooks/0/name
        value: eviction.drainguard.dev
      - op: copy
        from: /webhooks/0
        path: /webhooks/3
      - op: replace
        path: /webhooks/3/name
        value: own-eviction.drainguard.dev
  - patch: |-
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: drainguard
      webhooks:
        - name: eviction.drainguard.dev
          failurePolicy: Fail
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: NotIn, values: [drainguard]}
        - name: node.drainguard.dev
        - name: pod.drainguard.dev
        - name: own-eviction.drainguard.dev
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [drainguard]}
