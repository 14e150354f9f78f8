# What the chart makes of values.yaml.
- kind: Deployment
  metadata: {name: drainguard}
  spec:
    replicas: 3
    # An upgrade cannot change a selector.
    selector: {matchLabels: {app.kubernetes.io/name: drainguard}}
    template:
      metadata: {labels: {team: sre}, annotations: {mesh: none}}
      spec:
        hostNetwork: true
        affinity: {nodeAffinity: {}}
        topologySpreadConstraints: [{topologyKey: rack}]
        imagePullSecrets: [{name: pull}]
        nodeSelector: {pool: system}
        tolerations: [{key: system, operator: Exists}]
        priorityClassName: high
        containers:
          - image: registry.example/drainguard:pinned
            resources: {limits: {memory: 1Gi}}
            args: [--default-mode=Warn]
            ports: [{containerPort: 9443}, {containerPort: 9090}]
            securityContext: {runAsUser: 1234}
        volumes: [{configMap: {name: drainguard-client-ca}}, {secret: {secretName: drainguard-serving}}]
- kind: ValidatingWebhookConfiguration
  metadata: {name: drainguard}
  webhooks:
    - name: eviction.drainguard.dev
      failurePolicy: Fail
      clientConfig: {service: {name: drainguard, path: /validate/eviction}}
    - name: node.drainguard.dev
      clientConfig: {service: {name: drainguard, path: /validate/node}}
- {kind: Certificate, spec: {secretName: drainguard-serving}}
- kind: NetworkPolicy
  spec:
    ingress:
      - from: [{ipBlock: {cidr: 192.0.2.0/28}}]
      - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: metrics}}}]
- {kind: ConfigMap, metadata: {name: drainguard-dashboard}}
- {kind: ServiceMonitor, metadata: {labels: {release: prometheus}}}
- {kind: PrometheusRule, metadata: {labels: {release: prometheus}}}
- {kind: ClusterRole, rules: [{resources: [deployments], verbs: [patch]}]}
