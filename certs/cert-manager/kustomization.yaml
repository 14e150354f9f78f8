# Has cert-manager issue the certificate and write the caBundle.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificates.yaml
components:
  - ../own-ca
patches:
  - patch: |-
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: drainguard
        annotations:
          cert-manager.io/inject-ca-from: drainguard/drainguard-serving
