# Reboots a host that has systemd. It has not run on a real machine.
#   provider: { podTemplate: drover/reboot }
# Drover gives the pod DROVER_NODE_NAME, and in DROVER_BOOT_ID the boot that it may end.
apiVersion: v1
kind: PodTemplate
metadata:
  name: reboot
  namespace: drover
template:
  spec:
    automountServiceAccountToken: false
    hostPID: true
    priorityClassName: system-node-critical
    containers:
      - name: reboot
        image: busybox:1.37.0
        securityContext: { privileged: true }
        command:
          - sh
          - -c
          - |
            set -eu
            # A pod that starts late, or a second time, finds another boot and must leave it alone.
            stop_if_rebooted() {
              boot=$(cat /proc/sys/kernel/random/boot_id)
              if [ "$boot" != "${DROVER_BOOT_ID:?}" ]; then
                echo "$DROVER_NODE_NAME has rebooted already"
                exit 0
              fi
            }
            stop_if_rebooted
            nsenter -t 1 -m -- systemctl reboot
