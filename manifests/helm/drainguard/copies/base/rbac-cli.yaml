# For people and pipelines that run the CLI. Nobody is bound to them, and they need no install.
# drainguard check and drainguard audit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-check
rules:
  - apiGroups: [""]
    resources:
      [configmaps, endpoints, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, resourcequotas, services]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [drainguard.dev], resources: [drainpolicies, drainrecords], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  - {apiGroups: [ceph.rook.io], resources: [cephclusters], verbs: [list]}
  - {apiGroups: [core.pingcap.com], resources: [pdgroups], verbs: [list]}
  - {apiGroups: [core.strimzi.io], resources: [strimzipodsets], verbs: [list]}
  - {apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [list]}
  - {apiGroups: [k8s.mariadb.com], resources: [mariadbs], verbs: [list]}
  - {apiGroups: [longhorn.io], resources: [replicas], verbs: [list]}
  - {apiGroups: [opensearch.opster.io, opensearch.org], resources: [opensearchclusters], verbs: [list]}
  - {apiGroups: [pingcap.com], resources: [tidbclusters], verbs: [list]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
---
# drainguard drain.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainguard-drain
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Reservations.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
  # Surge.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  # The stored roll, and Patroni's switchover.
  - {apiGroups: [""], resources: [configmaps, endpoints], verbs: [get, create, patch]}
  # It follows what drainguard-check lists.
  - apiGroups: [""]
    resources:
      [configmaps, endpoints, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, resourcequotas, services]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {apiGroups: [drainguard.dev], resources: [drainpolicies, drainrecords], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
  - {apiGroups: [ceph.rook.io], resources: [cephclusters], verbs: [list, watch]}
  - {apiGroups: [core.pingcap.com], resources: [pdgroups], verbs: [list, watch]}
  - {apiGroups: [core.strimzi.io], resources: [strimzipodsets], verbs: [list, watch]}
  - {apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [list, watch]}
  - {apiGroups: [k8s.mariadb.com], resources: [mariadbs], verbs: [list, watch]}
  - {apiGroups: [longhorn.io], resources: [replicas], verbs: [list, watch]}
  - {apiGroups: [opensearch.opster.io, opensearch.org], resources: [opensearchclusters], verbs: [list, watch]}
  - {apiGroups: [pingcap.com], resources: [tidbclusters], verbs: [list, watch]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list, watch]}
