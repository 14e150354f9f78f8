apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: drainguard
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: drainguard
  endpoints:
    - port: ops
      path: /metrics
      interval: 30s
      # So that `namespace` stays that of the workload that a series is about.
      honorLabels: true
      relabelings:
        # A replica that is not ready gets no reviews, so it must not count as up.
        - sourceLabels: [__meta_kubernetes_pod_ready]
          regex: "true"
          action: keep
