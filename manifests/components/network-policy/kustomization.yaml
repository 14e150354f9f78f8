# Keeps other pods away from drainguard's ports. Needs the API server's address (docs/security.md).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
