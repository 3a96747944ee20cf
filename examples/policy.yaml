# yaml-language-server: $schema=../docs/policy.schema.json
version: 1

# Start in observe mode, read `drover history` for a week, and then say enforce.
mode: observe

eviction:
  noExecute: true

  # NVIDIA's DRA driver reports faults as NoSchedule or None taints, once its NVMLDeviceHealthCheck feature gate is on.
  # Neither evicts anything. These rules do, through the Eviction API, so PodDisruptionBudgets hold. Check the lists
  # against NVIDIA's XID catalogue for your GPUs and driver.
  # Left out on purpose: 13, 31, 43 and 45 are usually the application's own fault, and 94 is contained.
  escalate:
    # The GPU is gone, and the job on it cannot even write a checkpoint.
    #   79: it has fallen off the bus.  119, 120: its GSP firmware has timed out or failed.
    - name: dead-gpu
      key: gpu.nvidia.com/xid
      values: ["79", "119", "120"]
      afterSeconds: 60

    # The driver cannot reach a GPU. It then taints every GPU of the node, and gives no XID.
    - name: lost-gpu
      key: gpu.nvidia.com/gpu-lost
      afterSeconds: 60

    # The GPU needs a reset. The grace leaves time for a checkpoint, and a claim can ask for more by tolerating
    # NoExecute for this key with a longer tolerationSeconds.
    #   48: double-bit ECC error.  64: a memory row could not be remapped.  74: NVLink error.  95: uncontained ECC error.
    #   63: a memory row is to be remapped.  154: another XID calls for recovery.
    # A taint shows only the last XID, and 63 and 154 can overwrite a fatal one within a second.
    - name: needs-reset
      key: gpu.nvidia.com/xid
      values: ["48", "63", "64", "74", "95", "154"]
      afterSeconds: 300

  # A faulty health check can taint a whole fleet at once. When an 11th node in 10 minutes is about to lose a pod,
  # every eviction is held until `drover breaker reset`.
  breaker: { maxNodes: 10, windowSeconds: 600 }

# `drover init` writes the part above where NVIDIA's DRA driver runs, and the rest from what the cluster has.

# Faults are always shown and recorded. With a repair block, a node whose fault has stood for a minute is also drained,
# with no wait for the graces above. It returns once it has a new boot ID and all its GPUs. See docs/repair.md.
# repair:
#   provider: manual      # a person reboots the machine; with `aws` Drover does, with a template a remediation operator
#   maxUnavailable: 10%
#   validatorSelector: app=nvidia-operator-validator
#   xids: { "119": replace }
#   conditions: [{ type: FanFailed, status: "True", remedy: replace }]

rollouts:
  - name: gpu-driver
    namespace: gpu-operator
    selector: app=nvidia-driver-daemonset
    validatorSelector: app=nvidia-operator-validator
    upgradePolicy:
      autoUpgrade: true
      maxParallelUpgrades: 3
      maxUnavailable: 25%
      # Most training pods mount an emptyDir at /dev/shm, and would otherwise fail their node's upgrade.
      podDeletion: { deleteEmptyDir: true }
    canary: { nodes: 1, soakSeconds: 1800 }
