# The Grafana dashboard, for the sidecar that loads labelled ConfigMaps (docs/monitoring.md).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: drainguard-dashboard
    namespace: drainguard
    files: [drainguard.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: drainguard
        grafana_dashboard: "1"
