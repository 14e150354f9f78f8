# Every Helm value, set to something other than its default.
image: {repository: registry.example/drainguard, tag: pinned, pullSecrets: [pull]}
replicas: 3
resources: {limits: {memory: 1Gi}}
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
priorityClassName: high
tls: {source: cert-manager}
clientCA: {enabled: true}
failClosed: {enabled: true}
networkPolicy: {enabled: true, apiServerCIDRs: [192.0.2.0/28], monitoringNamespace: metrics}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
handover: {enabled: true}
