# For `drainguard drain --reboot --job`: asks systemd to reboot the node.
# drainguard pins the Job to the node, runs it once, and sets $NODE and $BOOT_ID.
apiVersion: batch/v1
kind: Job
spec:
  template:
    spec:
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: reboot
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              # A kubelet that has lost its records may start this again after the reboot.
              [ "$(cat /boot-id)" = "$BOOT_ID" ] || exit 0
              # SIGRTMIN+5, which systemd takes as `systemctl reboot`.
              kill -39 1
          securityContext:
            runAsUser: 0
            capabilities: {drop: [ALL], add: [KILL]}
            # The runtime's default profile forbids signals to the host.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: boot-id, mountPath: /boot-id, readOnly: true}
      volumes:
        - name: boot-id
          hostPath: {path: /proc/sys/kernel/random/boot_id}
