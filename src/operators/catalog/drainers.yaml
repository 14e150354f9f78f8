# The controllers that drain, reboot and delete nodes.
drainControllers:
  - matchLabels: {drainguard.dev/drain-controller: "true"}
  - matchLabels: {app.kubernetes.io/name: drainguard}
  - matchLabels: {app.kubernetes.io/component: maintenance-operator-controller-manager}

trustedUsers:
  - system:serviceaccount:kube-system:node-controller

rebooters:
  - system:serviceaccount:kube-system:kured
  - system:serviceaccount:openshift-machine-config-operator:machine-config-controller
