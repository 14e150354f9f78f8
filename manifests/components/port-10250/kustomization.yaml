# Listens on the one high port that a private GKE cluster's firewall opens to the control plane.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      name: drainguard
    patch: |-
      - op: test
        path: /spec/template/spec/containers/0/ports/0/name
        value: webhook
      - op: replace
        path: /spec/template/spec/containers/0/ports/0/containerPort
        value: 10250
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --listen=0.0.0.0:10250
