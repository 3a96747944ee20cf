# The remedies for the alerts of rules.yaml.
version: 1
repair: {}
alerts:
  alertmanager: http://127.0.0.1:9093
  rules:
    - { alert: GpuXid, xidLabel: err_code }
    - { alert: GpuRowRemapFailed, remedy: replace }
    - { alert: GpuUncorrectableRow, remedy: reboot }
    # An idle GPU never looks slow, so a reboot would prove nothing. With repair.tests, such as those of
    # examples/pods, the remedy for these two is "test". Without, "hold" keeps the node out until "drover release".
    - { alert: GpuThrottled, remedy: hold }
    - { alert: GpuSlow, remedy: hold }
    - { alert: AmdGpuUnhealthy, remedy: reboot }
    - { alert: InfinibandLinkDown, remedy: reboot }
    - { alert: InfinibandLinkFlapping, remedy: reboot }
    - { alert: InfinibandSymbolErrors, remedy: none }
