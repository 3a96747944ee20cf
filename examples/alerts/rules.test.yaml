# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
group_eval_order: [drover-nvidia, drover-amd, drover-infiniband]
tests:
  - name: an XID fires under either spelling of the label, and ends although the gauge stays set
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="a", gpu="0"}', values: 0 0 48x90 }
      - { series: 'DCGM_FI_DEV_XID_ERRORS{hostname="b", gpu="0", err_code="79"}', values: _ _ 79x90 }
      - { series: 'DCGM_FI_DEV_XID_ERRORS{node="c", Hostname="dcgm-exporter-x7k", gpu="0"}', values: 0 0 13x90 }
    promql_expr_test:
      - eval_time: 1m
        expr: &firing count by (alertname, node, err_code) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuXid", node="a", err_code="48"}', value: 1 }
          - { labels: '{alertname="GpuXid", node="b", err_code="79"}', value: 1 }
          - { labels: '{alertname="GpuXid", node="c", err_code="13"}', value: 1 }
      - eval_time: 8m
        expr: *firing
        exp_samples: []
      - eval_time: 90m
        expr: *firing
        exp_samples: []

  - name: a gauge that is still set after a gap, or under another pod, is no new XID
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_XID_ERRORS{hostname="a", gpu="0", exported_pod="train"}', values: 0 48x2 stale }
      - { series: 'DCGM_FI_DEV_XID_ERRORS{hostname="a", gpu="0"}', values: _x20 48x30 }
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuXid", node="a", err_code="48"}', value: 1 }
      - eval_time: 21m
        expr: *firing
        exp_samples: []
      - eval_time: 40m
        expr: *firing
        exp_samples: []

  - name: the same XID after a restart of the exporter is a new one
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_XID_ERRORS{hostname="a", gpu="0"}', values: 48x9 stale _x4 48x5 }
      - { series: 'DCGM_FI_DEV_GPU_TEMP{hostname="a", gpu="0"}', values: 50x20 }
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
        exp_samples: []
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuXid", node="a", err_code="48"}', value: 1 }

  - name: a later code hides no earlier one
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_XID_ERRORS{hostname="a", gpu="0"}', values: 0 62 45x5 }
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuXid", node="a", err_code="45"}', value: 1 }
          - { labels: '{alertname="GpuXid", node="a", err_code="62"}', value: 1 }

  - name: only a rise of the remapped rows counts, and a failed remapping always
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS{hostname="a", gpu="0"}', values: 3x9 4x20 }
      - { series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{hostname="b", gpu="0"}', values: 0x19 1x9 }
    promql_expr_test:
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuUncorrectableRow", node="a"}', value: 1 }
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuRowRemapFailed", node="b"}', value: 1 }

  - name: a busy GPU that is slower than its peers fires, and an idle one does not
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_SM_CLOCK{hostname="a", gpu="0"}', values: 1980x15 }
      - { series: 'DCGM_FI_DEV_GPU_UTIL{hostname="a", gpu="0"}', values: 100x15 }
      - { series: 'DCGM_FI_DEV_SM_CLOCK{hostname="a", gpu="1"}', values: 1965x15 }
      - { series: 'DCGM_FI_DEV_GPU_UTIL{hostname="a", gpu="1"}', values: 99x15 }
      - { series: 'DCGM_FI_DEV_SM_CLOCK{hostname="a", gpu="2"}', values: 1100x15 }
      - { series: 'DCGM_FI_DEV_GPU_UTIL{hostname="a", gpu="2"}', values: 100x15 }
      - { series: 'DCGM_FI_DEV_SM_CLOCK{hostname="a", gpu="3"}', values: 345x15 }
      - { series: 'DCGM_FI_DEV_GPU_UTIL{hostname="a", gpu="3"}', values: 0x15 }
    promql_expr_test:
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuSlow", node="a"}', value: 1 }

  - name: heat and the power brake throttle, and idling and the power cap do not
    interval: 1m
    input_series:
      - { series: 'DCGM_FI_DEV_CLOCKS_EVENT_REASONS{hostname="a", gpu="0"}', values: 68x15 }
      - { series: 'DCGM_FI_DEV_CLOCKS_EVENT_REASONS{hostname="b", gpu="0"}', values: 128x15 }
      - { series: 'DCGM_FI_DEV_CLOCKS_EVENT_REASONS{hostname="idle", gpu="0"}', values: 1x15 }
      - { series: 'DCGM_FI_DEV_CLOCKS_EVENT_REASONS{hostname="capped", gpu="0"}', values: 4x15 }
      - { series: 'DCGM_FI_DEV_GPU_TEMP{hostname="c", gpu="0"}', values: 92x15 }
    promql_expr_test:
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GpuThrottled", node="a"}', value: 1 }
          - { labels: '{alertname="GpuThrottled", node="b"}', value: 1 }
          - { labels: '{alertname="GpuThrottled", node="c"}', value: 1 }

  - name: AMD's 0 is sick, with or without the prefix
    interval: 1m
    input_series:
      - { series: 'gpu_health{hostname="a", gpu_id="0"}', values: 0x5 }
      - { series: 'amd_gpu_health{hostname="b", gpu_id="0"}', values: 0x5 }
      - { series: 'gpu_health{hostname="c", gpu_id="0"}', values: 1x5 }
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="AmdGpuUnhealthy", node="a"}', value: 1 }
          - { labels: '{alertname="AmdGpuUnhealthy", node="b"}', value: 1 }

  - name: a port that was active fires, and an unused one and old errors do not
    interval: 1m
    input_series:
      - { series: 'node_uname_info{instance="i", nodename="a"}', values: 1x30 }
      - { series: 'node_infiniband_state_id{instance="i", device="mlx5_0", port="1"}', values: 4x4 1x4 4x20 }
      - { series: 'node_infiniband_state_id{instance="i", device="mlx5_1", port="1"}', values: 1x30 }
      - { series: 'node_infiniband_link_downed_total{instance="i", device="mlx5_0", port="1"}', values: 40x14 41+1x15 }
      - { series: 'node_infiniband_symbol_error_total{instance="i", device="mlx5_0", port="1"}', values: 9000x14 9000+50x15 }
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="InfinibandLinkDown", node="a"}', value: 1 }
      - eval_time: 14m
        expr: *firing
        exp_samples: []
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="InfinibandLinkFlapping", node="a"}', value: 1 }
          - { labels: '{alertname="InfinibandSymbolErrors", node="a"}', value: 1 }
