# Dragonfly's operator.
profiles:
  - name: dragonfly
    rule: primary
    noun: Dragonfly
    selector:
      matchLabels: {app.kubernetes.io/name: dragonfly, app.kubernetes.io/part-of: dragonfly}
      matchExpressions:
        - {key: role, operator: In, values: [master, replica]}
    groupBy: [app]
    primary:
      matchLabels: {role: master}
