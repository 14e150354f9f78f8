# Dragonfly's operator.
profiles:
  - name: dragonfly
    rule: primary
    noun: Dragonfly
    data: {cache: true}
    selector:
      matchLabels: {app.kubernetes.io/name: dragonfly, app.kubernetes.io/part-of: dragonfly}
      matchExpressions:
        - {key: role, operator: In, values: [master, replica]}
    groupBy: [app]
    # A replica is labelled, and Ready, before it has synced.
    settleSeconds: 60
    primary:
      matchLabels: {role: master}
