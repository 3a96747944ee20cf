# Alerts on Drover itself. This is the chart's PrometheusRule, and also a rule file for a plain Prometheus.
# "critical" means that GPUs stand idle, or faults go unrepaired, until a person acts.
groups:
  - name: drover
    rules:
      - alert: DroverDown
        expr: absent(drover_mode)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Drover is not running, or is not scraped.
          description: No fault is repaired, and no cordon lifted. Look at its pod.
      - alert: DroverSilentWatch
        expr: drover_projection_age_seconds > 180 or (drover_mode unless ignoring (mode) drover_projection_age_seconds)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Drover does not hear from the API server.
          description: '"kubectl drover status" names the watch that fails.'
      - alert: DroverStateUnwritable
        expr: drover_state_unwritable == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Drover cannot write to its volume, and does nothing.
          description: Give the volume more room. Drover then recovers by itself.
      - alert: DroverStandingBy
        expr: drover_standing_by == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Drover should enforce, but does not hold the Lease.
          description: '"kubectl drover status" names the holder, or the missing right.'
      - alert: DroverPaused
        expr: drover_paused == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Drover has been paused for an hour.
          description: '"kubectl drover status" says by whom and why, and "kubectl drover resume" lifts the pause.'
      - alert: DroverBreakerTripped
        expr: drover_breaker_tripped == 1
        labels: { severity: critical }
        annotations:
          summary: Too many nodes look sick at once, so evictions and repairs are held.
          description: Check the monitor, and then run "kubectl drover breaker reset".
      - alert: DroverPolicyRefused
        expr: drover_policy_refused == 1
        labels: { severity: warning }
        annotations:
          summary: Drover has refused its new policy, and goes on under the old one.
          description: '"kubectl drover status" names the mistake.'
      - alert: DroverAlertsUnreadable
        expr: drover_alerts_unreadable == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Drover cannot read its source of alerts, and misses the faults in them.
          description: '"kubectl drover status" gives the error.'
      - alert: DroverAlertsUnmatched
        expr: drover_alerts_unmatched > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Some alerts have a rule in the policy, but name no node.
          description: '"kubectl drover status" lists them. Check the nodeLabel of their rule.'
      - alert: DroverLateEvictions
        expr: drover_overdue_eviction_seconds > 120
        labels: { severity: warning }
        annotations:
          summary: A pod is still on a tainted device after its deadline.
          description: '"kubectl drover status" says what blocks its eviction.'

      # A change of state or blocker must not start the wait again, so these keep only the labels that stay.
      - alert: DroverNodeNeedsPerson
        expr: max without (state, blocker, code) (drover_node_state{waits_for="person"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Node {{ $labels.node }} waits for a person."
          description: '"kubectl drover why node/{{ $labels.node }}" says what to do.'
      - alert: DroverNodeLeftAlone
        expr: max without (state, blocker, code) (drover_node_state{waits_for="policy"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Node {{ $labels.node }} is sick or out of service, and Drover may not act on it."
          description: '"kubectl drover why node/{{ $labels.node }}" names the setting or the label.'
      - alert: DroverNodeBlocked
        expr: max without (state, blocker, code) (drover_node_state{waits_for="cluster"})
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Node {{ $labels.node }} has waited for an hour, with no end in sight."
          description: '"kubectl drover why node/{{ $labels.node }}" says for what.'
      - alert: DroverRepairRefused
        expr: drover_repair_nodes_refused > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Repairs are due, and cannot start.
          description: '"kubectl drover status" names the limit.'

      - alert: DroverRolloutStopped
        expr: max without (blocker) (drover_rollout_phase{phase=~"halted|blocked"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The rollout {{ $labels.rollout }} is {{ $labels.phase }}."
          description: '"kubectl drover status" names the node or the setting.'
      - alert: DroverRolloutStalled
        expr: drover_rollout_stalled == 1
        labels: { severity: warning }
        annotations:
          summary: "The rollout {{ $labels.rollout }} has not moved for an hour."
          description: '"kubectl drover status" says what it waits for.'
      - alert: DroverRolloutPaused
        expr: drover_rollout_paused == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The rollout {{ $labels.rollout }} has been paused for an hour."
          description: '"kubectl drover resume {{ $labels.rollout }}" lifts the pause.'
      - alert: DroverRolloutObserving
        expr: max without (blocker) (drover_rollout_phase{phase="observing"})
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "Nodes are out of date in the rollout {{ $labels.rollout }}, and Drover only observes."
          description: Set the policy's mode to enforce.
