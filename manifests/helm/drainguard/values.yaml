image:
  # Required, except in the chart of a release (docs/install.md).
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # Names of Secrets.
  pullSecrets: []

# Enforce, Warn or Disabled: the mode for as long as there is no DrainPolicy.
defaultMode: Enforce

# The pod's port for the API server. A private GKE cluster's firewall lets 10250 through.
port: 8443
# The pod's port for probes and metrics.
opsPort: 8080
# For a control plane that cannot reach pod addresses. Both ports must be free on the nodes.
hostNetwork: false

replicas: 2
# Merged over the requests and limits in manifests/base/deployment.yaml.
resources: {}
nodeSelector: {}
tolerations: []
# Each key replaces the default's, which is a podAntiAffinity that prefers separate nodes.
affinity: {}
# If empty, the replicas prefer separate zones.
topologySpreadConstraints: []
# Added to the pods. drainguard's own labels cannot be changed.
podLabels: {}
podAnnotations: {}
# Of the container. Each key replaces the default's. No UID is set: the image runs as 65532.
securityContext: {}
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

backstop:
  # Hold guarded pods, and nodes with data, while drainguard does not answer (docs/backstop.md).
  enabled: true

failClosed:
  # Refuse every eviction while drainguard does not answer.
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

dashboard:
  # The Grafana dashboard, in a ConfigMap labelled grafana_dashboard.
  enabled: false

handover:
  # The write access that hand-over needs. The DrainPolicy switches it on.
  enabled: false

# Scheduled reboots, each a CronJob in the namespace <this one>-rolls (docs/unattended.md).
rolls: {}
  # weekly:
  #   schedule: "0 2 * * 1-4"     # The only one that is required.
  #   timeZone: Etc/UTC
  #   suspend: false
  #   selector: kubernetes.io/os=linux
  #   job: reboot                 # Or upgrade, or a whole Job.
  #   jobImage: ""                # In place of the image of the Job's first container.
  #   revision: weekly-%G-%V      # <name>-%G-%V, unless there is a condition.
  #   condition: ""
  #   window: 4h                  # None if empty, like soak and timeout.
  #   soak: 5m
  #   timeout: ""
  #   maxParallel: 1              # A tenth of the nodes if not set.
  #   gateQueries: ['ALERTS{alertstate="firing",severity="critical"}']
  #   prometheus:
  #     url: http://prometheus-operated.monitoring:9090
  #     ca: ""                    # PEM. Needed for https, as the image has no certificates.
  #     tokenSecret: ""           # A Secret with the key token, in the roll's namespace.
  #   acceptDowntime: false
  #   deleteEmptyDirData: false
  #   skipBlocked: false
  #   args: []                    # Further flags of drainguard drain.
