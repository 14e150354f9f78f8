apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: drainguard
resources:
  - namespace.yaml
  - crds.yaml
  - rbac.yaml
  - rbac-tls.yaml
  - rbac-cli.yaml
  - priority.yaml
  - deployment.yaml
  - service.yaml
  - webhook.yaml
  - backstop.yaml
