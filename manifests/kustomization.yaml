apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
# No image is published: build and push one, then name it here (docs/install.md).
images:
  - name: drainguard
    newName: drainguard
    newTag: 0.2.0
