# Accepts only callers with a certificate from the CA in the ConfigMap drainguard-client-ca.
# Give the API server such a certificate first (docs/security.md).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: drainguard
        namespace: drainguard
      spec:
        template:
          spec:
            containers:
              - name: drainguard
                volumeMounts:
                  - name: client-ca
                    mountPath: /etc/drainguard/client-ca
                    readOnly: true
            volumes:
              - name: client-ca
                configMap:
                  name: drainguard-client-ca
  - target:
      kind: Deployment
      name: drainguard
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --client-ca=/etc/drainguard/client-ca/ca.crt
