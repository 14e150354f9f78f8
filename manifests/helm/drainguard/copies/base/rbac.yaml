apiVersion: v1
kind: ServiceAccount
metadata:
  name: drainguard
  namespace: drainguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard
rules:
  # The cache, and the live reads that confirm it.
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  # Patroni keeps its state in annotations of these, and Rook its list of mons.
  - apiGroups: [""]
    resources: [configmaps, endpoints]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # To know whether a surge has room.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  # To find the services that the cluster itself depends on.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  # What operators say of their systems. A profile does without one that is taken out.
  - {apiGroups: [ceph.rook.io], resources: [cephclusters], verbs: [list, watch]}
  - {apiGroups: [core.pingcap.com], resources: [pdgroups], verbs: [list, watch]}
  - {apiGroups: [core.strimzi.io], resources: [strimzipodsets], verbs: [list, watch]}
  - {apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [list, watch]}
  - {apiGroups: [k8s.mariadb.com], resources: [mariadbs], verbs: [list, watch]}
  - {apiGroups: [longhorn.io], resources: [replicas], verbs: [list, watch]}
  - {apiGroups: [opensearch.opster.io], resources: [opensearchclusters], verbs: [list, watch]}
  - {apiGroups: [opensearch.org], resources: [opensearchclusters], verbs: [list, watch]}
  - {apiGroups: [pingcap.com], resources: [tidbclusters], verbs: [list, watch]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list, watch]}
  - apiGroups: [drainguard.dev]
    resources: [drainpolicies]
    verbs: [list, watch]
  - apiGroups: [drainguard.dev]
    resources: [drainpolicies/status]
    verbs: [patch]
  # The audit trail.
  - apiGroups: [drainguard.dev]
    resources: [drainrecords]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainguard
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drainguard
  namespace: drainguard
rules:
  # Reservations.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
  # No such resource exists. The backstop holds only for as long as this right does.
  - apiGroups: [drainguard.dev]
    resources: [backstop]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drainguard
  namespace: drainguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: drainguard
subjects:
  - kind: ServiceAccount
    name: drainguard
    namespace: drainguard
