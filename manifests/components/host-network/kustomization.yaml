# For a control plane that cannot reach pod addresses. Ports 8443 and 8080 must be free on the nodes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Two pods cannot share a node's port, so without a spare node an old one must go first.
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: drainguard
        namespace: drainguard
      spec:
        strategy:
          rollingUpdate:
            maxUnavailable: 1
        template:
          spec:
            hostNetwork: true
            dnsPolicy: ClusterFirstWithHostNet
  # No stricter level admits a pod on the host's network.
  - patch: |-
      apiVersion: v1
      kind: Namespace
      metadata:
        name: drainguard
        labels:
          pod-security.kubernetes.io/enforce: privileged
