# Lets drainguard hand workloads over. A DrainPolicy switches each action on (docs/policy.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Each policy is applied before the rights that it narrows.
sortOptions:
  order: fifo
labels:
  - pairs:
      app.kubernetes.io/name: drainguard
resources:
  - switchover.yaml
  - surge.yaml
