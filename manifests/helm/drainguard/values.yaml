image:
  # Required. No image is published: build and push one (docs/install.md).
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # Names of Secrets.
  pullSecrets: []

replicas: 2
# Merged over the requests and limits in manifests/base/deployment.yaml.
resources: {}
nodeSelector: {}
tolerations: []
# The chart's own PriorityClass if empty.
priorityClassName: ""

tls:
  # self: drainguard makes and rotates its own certificate.
  # cert-manager: cert-manager issues it and writes the caBundle.
  # secret: you put it in the Secret drainguard-serving and write the caBundle (certs/README.md).
  source: self

clientCA:
  # Accept only callers with a certificate from the CA in the ConfigMap drainguard-client-ca.
  enabled: false

failClosed:
  # Refuse evictions while drainguard does not answer.
  enabled: false

networkPolicy:
  enabled: false
  # Required if enabled: where the API server's calls come from (docs/security.md).
  apiServerCIDRs: []
  monitoringNamespace: monitoring

serviceMonitor:
  # A ServiceMonitor and the alerts, for the Prometheus Operator.
  enabled: false
  # For a Prometheus that selects them by label.
  labels: {}

handover:
  # The write access that hand-over needs. The DrainPolicy switches it on.
  enabled: false
