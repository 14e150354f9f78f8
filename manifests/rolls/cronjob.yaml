apiVersion: batch/v1
kind: CronJob
metadata:
  name: weekly
  namespace: drainguard-rolls
spec:
  # Each night goes on where the last one paused, and does nothing once the week's roll is over.
  schedule: "0 2 * * 1-4"
  timeZone: Etc/UTC
  suspend: true
  concurrencyPolicy: Forbid
  # A run that starts late would move its window into the day.
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      # For a pod that dies with its node. After a roll has failed, the Job's other pods only say so.
      backoffLimit: 10
      template:
        metadata:
          labels:
            drainguard.dev/roll: run
          annotations:
            # Its successor goes on with the roll, so no other drain needs to wait for it.
            drainguard.dev/downtime: accepted
        spec:
          serviceAccountName: drainguard-roll
          restartPolicy: Never
          tolerations:
            - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
            - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
            - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
            - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: roll
              image: drainguard
              args:
                - drain
                - --yes
                - --reboot
                - --job=/roll/job.yaml
                - --selector=kubernetes.io/os=linux
                - --revision=weekly-%G-%V
                - --window=4h
              resources:
                requests: {cpu: 100m, memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: roll, mountPath: /roll, readOnly: true}
          volumes:
            - name: roll
              configMap: {name: weekly}
