apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: drainguard
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: drainguard
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: webhook
      from:
        # Rejected until you replace it: a wrong default would switch guarding off in silence.
        - ipBlock:
            cidr: SET-TO-THE-API-SERVERS-CIDR
        # Some control planes call through a tunnel that ends in a pod here.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
    - ports:
        - port: ops
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
