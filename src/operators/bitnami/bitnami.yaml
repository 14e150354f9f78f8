# Bitnami's SQL charts. Nothing promotes their read replicas, so those are not members.
profiles:
  - name: bitnami-postgresql
    rule: primary
    noun: PostgreSQL release
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: postgresql, app.kubernetes.io/component: primary}
    groupBy: [app.kubernetes.io/instance]
    operator: Bitnami
    primary:
      matchLabels: {app.kubernetes.io/component: primary}

  - name: bitnami-mysql
    rule: primary
    noun: MySQL release
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: mysql, app.kubernetes.io/component: primary}
    groupBy: [app.kubernetes.io/instance]
    operator: Bitnami
    primary:
      matchLabels: {app.kubernetes.io/component: primary}

  - name: bitnami-mariadb
    rule: primary
    noun: MariaDB release
    data: {}
    selector:
      matchLabels: {app.kubernetes.io/name: mariadb, app.kubernetes.io/component: primary}
    groupBy: [app.kubernetes.io/instance]
    operator: Bitnami
    primary:
      matchLabels: {app.kubernetes.io/component: primary}
