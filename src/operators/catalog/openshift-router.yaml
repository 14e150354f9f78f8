# OpenShift's ingress routers.
profiles:
  - name: openshift-router
    rule: replacement
    noun: router
    selector:
      matchExpressions:
        - {key: ingresscontroller.operator.openshift.io/deployment-ingresscontroller, operator: Exists}
    groupBy: [ingresscontroller.operator.openshift.io/deployment-ingresscontroller]
