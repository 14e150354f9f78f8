# Whoever can create a pod here is root on every node. The webhook can write Secrets in its own
# namespace, and so could get a token for any ServiceAccount there.
apiVersion: v1
kind: Namespace
metadata:
  name: drainguard-rolls
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drainguard-roll
  namespace: drainguard-rolls
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard-roll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drainguard-drain}
subjects:
  - {kind: ServiceAccount, name: drainguard-roll, namespace: drainguard-rolls}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drainguard-host-jobs
  namespace: drainguard-rolls
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
  # The pod that pulls a Job's images before the node is cordoned.
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drainguard-host-jobs
  namespace: drainguard-rolls
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drainguard-host-jobs}
subjects:
  - {kind: ServiceAccount, name: drainguard-roll, namespace: drainguard-rolls}
