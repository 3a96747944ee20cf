# The remedies for the alerts of rules.yaml.
version: 1
repair: {}
alerts:
  alertmanager: http://127.0.0.1:9093
  rules:
    - { alert: GpuXid, xidLabel: err_code }
    - { alert: GpuRowRemapFailed, remedy: replace }
    - { alert: GpuUncorrectableRow, remedy: reboot }
    - { alert: GpuThrottled, remedy: reboot }
    - { alert: GpuSlow, remedy: reboot }
    - { alert: AmdGpuUnhealthy, remedy: reboot }
    - { alert: InfinibandLinkDown, remedy: reboot }
    - { alert: InfinibandLinkFlapping, remedy: reboot }
    - { alert: InfinibandSymbolErrors, remedy: none }
