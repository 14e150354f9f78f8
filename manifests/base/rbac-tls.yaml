# Needed only while drainguard keeps its own certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-tls
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [drainguard]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard-tls
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainguard-tls
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drainguard-tls
  namespace: drainguard
rules:
  # RBAC cannot narrow create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [drainguard-tls]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drainguard-tls
  namespace: drainguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: drainguard-tls
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
