# A renewed certificate reaches the pods a minute or so after the caBundle would change. A CA that
# stays the same keeps the old certificate trusted meanwhile.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: drainguard-self-signed
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: drainguard-ca
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  isCA: true
  commonName: drainguard CA
  secretName: drainguard-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: drainguard-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: drainguard-ca
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  ca:
    secretName: drainguard-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: drainguard-serving
  namespace: drainguard
  labels:
    app.kubernetes.io/name: drainguard
spec:
  dnsNames:
    - drainguard.drainguard.svc
  secretName: drainguard-serving
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: drainguard-ca
