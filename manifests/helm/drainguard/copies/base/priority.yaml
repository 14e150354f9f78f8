# A preempted guard judges nothing. Some providers keep the system classes for kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: drainguard
value: 1000000000
description: The highest priority that is not a system class.
