# Installs packages on a host that has apt and systemd, and reboots it if that worked. It has not run on a real machine.
#   provider: { podTemplate: drover/patch-and-reboot }
# Patching counts against rebootTimeoutSeconds. Its output is on the host, in "journalctl -u drover-patch".
apiVersion: v1
kind: PodTemplate
metadata:
  name: patch-and-reboot
  namespace: drover
template:
  spec:
    automountServiceAccountToken: false
    hostPID: true
    priorityClassName: system-node-critical
    containers:
      - name: patch-and-reboot
        image: busybox:1.37.0
        securityContext: { privileged: true }
        env:
          # Name the very kernel that the rollout waits for.
          - { name: PACKAGES, value: linux-image-6.8.0-1031-aws linux-headers-6.8.0-1031-aws }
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
            # As a unit of the host, apt runs only once at a time, and finishes even if this pod is deleted.
            nsenter -t 1 -m -- systemd-run --wait --collect --unit drover-patch --setenv DEBIAN_FRONTEND=noninteractive \
              sh -c "apt-get update && apt-get install -y $PACKAGES"
            stop_if_rebooted
            nsenter -t 1 -m -- systemctl reboot
