# MySQL InnoDB Cluster under Oracle's operator. The group elects any member as its primary.
profiles:
  - name: innodb-cluster
    rules: [primary, quorum]
    noun: InnoDB cluster
    data: {}
    selector:
      matchLabels: {component: mysqld}
      matchExpressions:
        - {key: mysql.oracle.com/cluster, operator: Exists}
        - {key: mysql.oracle.com/instance-type, operator: NotIn, values: [read-replica]}
    groupBy: [mysql.oracle.com/cluster]
    acceptDowntime: true
    primary: &any-member
      matchLabels: {component: mysqld}
    standby: *any-member
