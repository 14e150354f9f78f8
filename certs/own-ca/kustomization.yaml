# Serves the key pair in the Secret drainguard-serving, and leaves the caBundle to you (../README.md).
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
                  - name: serving
                    mountPath: /etc/drainguard/serving
                    readOnly: true
            volumes:
              - name: serving
                secret:
                  secretName: drainguard-serving
  - target:
      kind: Deployment
      name: drainguard
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --tls-cert=/etc/drainguard/serving/tls.crt
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --tls-key=/etc/drainguard/serving/tls.key
  # It needs no access to its Secret or its registration then.
  - target:
      name: drainguard-tls
    patch: |-
      $patch: delete
      kind: any
      metadata:
        name: any
