apiVersion: v1
kind: Namespace
metadata:
  name: drainguard
  labels:
    pod-security.kubernetes.io/enforce: restricted
