# For `drainguard drain --reboot --job`: upgrades the node's packages, and asks systemd to reboot it.
# Hold the kubelet's packages first (apt-mark hold, or dnf's excludepkgs), or they are upgraded too.
apiVersion: batch/v1
kind: Job
spec:
  activeDeadlineSeconds: 3600
  template:
    spec:
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: upgrade
          image: busybox:1.37
          env:
            - name: UPGRADE
              value: |
                if command -v apt-get >/dev/null; then
                  export DEBIAN_FRONTEND=noninteractive
                  apt-get update -o APT::Update::Error-Mode=any
                  apt-get upgrade -y --with-new-pkgs -o DPkg::Lock::Timeout=600 \
                    -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold
                elif command -v dnf >/dev/null; then
                  dnf upgrade -y
                else
                  echo "This node has neither apt-get nor dnf."
                  exit 1
                fi
          command:
            - sh
            - -ec
            - |
              # A kubelet that has lost its records may start this again after the reboot.
              [ "$(cat /boot-id)" = "$BOOT_ID" ] || exit 0
              nsenter -t 1 -m -u -i -n -- /bin/sh -ec "$UPGRADE"
              # SIGRTMIN+5, which systemd takes as `systemctl reboot`.
              kill -39 1
          securityContext:
            runAsUser: 0
            privileged: true
          volumeMounts:
            - {name: boot-id, mountPath: /boot-id, readOnly: true}
      volumes:
        - name: boot-id
          hostPath: {path: /proc/sys/kernel/random/boot_id}
