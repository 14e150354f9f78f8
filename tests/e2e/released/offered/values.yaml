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
dashboard: {enabled: true}
defaultMode: Warn
port: 9443
opsPort: 9090
hostNetwork: true
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{topologyKey: rack}]
podLabels: {team: sre}
podAnnotations: {mesh: none}
securityContext: {runAsUser: 1234}
