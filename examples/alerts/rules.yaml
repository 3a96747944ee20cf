# Prometheus rules to start from. policy.yaml, beside this file, gives each alert its remedy.
# Every alert has the label "node". The thresholds have not been tried on real GPUs.
groups:
  - name: drover-nvidia
    rules:
      # The node's name is the first of the labels node, hostname and Hostname: dcgm-exporter has changed its spelling.
      # The pod's labels are dropped, so that an eviction does not start an alert again.
      - record: drover:gpu_xid
        expr: |
          max by (node, gpu, UUID) (label_replace(label_join(DCGM_FI_DEV_XID_ERRORS,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))
      - record: drover:gpu_celsius
        expr: |
          max by (node, gpu, UUID) (label_replace(label_join(DCGM_FI_DEV_GPU_TEMP,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))
      - record: drover:gpu_remap_failed
        expr: |
          max by (node, gpu, UUID) (label_replace(label_join(DCGM_FI_DEV_ROW_REMAP_FAILURE,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))
      - record: drover:gpu_uncorrectable_rows
        expr: |
          max by (node, gpu, UUID) (label_replace(label_join(DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))
      - record: drover:gpu_clock_reasons
        expr: |
          max by (node, gpu, UUID) (label_replace(label_join(DCGM_FI_DEV_CLOCKS_EVENT_REASONS,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))
      - record: drover:gpu_busy_clock
        expr: |
          max by (node, gpu, UUID) (label_replace(label_join(DCGM_FI_DEV_SM_CLOCK and DCGM_FI_DEV_GPU_UTIL > 90,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))

      # The XID gauge holds its last code until the exporter restarts, so only a change of the code is an error.
      # A GPU that reports its temperature and no XID counts as 0.
      - record: drover:gpu_xid:or_zero
        expr: drover:gpu_xid or 0 * drover:gpu_celsius
      # One sample for each change. The label seen_at makes each an alert of its own, so a later code hides no earlier one.
      - record: drover:gpu_xid:changed
        expr: |
          count_values without () ("seen_at", floor(time() + 0 * count_values without () ("err_code",
            drover:gpu_xid > 0 unless drover:gpu_xid == last_over_time(drover:gpu_xid:or_zero[1h] offset 1ms))))
      - alert: GpuXid
        expr: max_over_time(drover:gpu_xid:changed[5m])
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} has had XID {{ $labels.err_code }}

      - alert: GpuRowRemapFailed
        expr: drover:gpu_remap_failed > 0
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} could not remap a row of its memory

      # The count is for the GPU's whole life, so only a rise is news.
      - alert: GpuUncorrectableRow
        expr: max_over_time(drover:gpu_uncorrectable_rows[5m]) > min_over_time(drover:gpu_uncorrectable_rows[5m])
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} has a new row with an uncorrectable error

      # The reasons are bits: 8 is a slowdown by the hardware, 32 and 64 are heat, and 128 is the power brake.
      # dcgm-exporter does not give them by default, so the temperature counts too.
      - alert: GpuThrottled
        expr: |
          floor(drover:gpu_clock_reasons / 8) % 2 > 0 or floor(drover:gpu_clock_reasons / 32) % 8 > 0
            or drover:gpu_celsius >= 90
        for: 10m
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} is throttled or too hot

      # Only busy GPUs are compared, as an idle one lowers its clock.
      - alert: GpuSlow
        expr: drover:gpu_busy_clock < on (node) group_left 0.8 * quantile by (node) (0.5, drover:gpu_busy_clock)
        for: 10m
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} runs over 20% slower than the others of its node

  - name: drover-amd
    rules:
      - record: drover:amd_gpu_healthy
        expr: |
          min by (node, gpu_id) (label_replace(label_join(gpu_health or amd_gpu_health,
            "node", ",", "node", "hostname", "Hostname"), "node", "$1", "node", ",*([^,]*).*"))
      - alert: AmdGpuUnhealthy
        expr: drover:amd_gpu_healthy == 0
        for: 1m
        annotations:
          summary: GPU {{ $labels.gpu_id }} of {{ $labels.node }} is unhealthy

  - name: drover-infiniband
    rules:
      # node_exporter's series name no node. It is the target's label "node", or else the machine's host name.
      - record: drover:node_of_instance
        expr: |
          topk by (instance) (1, max by (instance, node) (label_replace(label_join(node_uname_info,
            "node", ",", "node", "nodename"), "node", "$1", "node", ",*([^,]*).*")))

      # State 4 is active. A port that has not been active for a day is taken for unused.
      - alert: InfinibandLinkDown
        expr: |
          max by (node, device, port) (
            (node_infiniband_state_id != 4 and max_over_time(node_infiniband_state_id[1d]) >= 4)
              * on (instance) group_left (node) drover:node_of_instance)
        for: 2m
        annotations:
          summary: Port {{ $labels.port }} of {{ $labels.device }} on {{ $labels.node }} is down

      # These two counters run from the boot, so only their rise counts.
      - alert: InfinibandLinkFlapping
        expr: |
          max by (node, device, port) (
            increase(node_infiniband_link_downed_total[10m]) * on (instance) group_left (node) drover:node_of_instance) >= 3
        annotations:
          summary: Port {{ $labels.port }} of {{ $labels.device }} on {{ $labels.node }} keeps going down
      - alert: InfinibandSymbolErrors
        expr: |
          max by (node, device, port) (
            increase(node_infiniband_symbol_error_total[10m]) * on (instance) group_left (node) drover:node_of_instance) > 100
        annotations:
          summary: Port {{ $labels.port }} of {{ $labels.device }} on {{ $labels.node }} has many symbol errors
