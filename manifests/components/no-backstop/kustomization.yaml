# Lets every request pass while drainguard is down, for a platform that allows no webhook to fail closed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      name: drainguard-backstop
    patch: |-
      $patch: delete
      kind: any
      metadata:
        name: any
  # kustomize leaves those objects in a cluster that has them. Without this right they hold nothing.
  - target:
      kind: Role
      name: drainguard
    patch: |-
      - op: test
        path: /rules/1/resources
        value: [backstop]
      - op: remove
        path: /rules/1
