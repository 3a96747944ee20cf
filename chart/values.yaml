image:
  # Required. Build it from examples/service/Dockerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# Drover's policy, as "drover init" writes it. A change reaches the pod with no restart.
policy:
  version: 1
  mode: observe

# What chat messages call the cluster.
clusterName: ""

chat:
  # A Secret whose key "url" is the webhook's address.
  existingSecret: ""

alerts:
  # A Secret for the policy's source of alerts, with the key "token", or "username" and "password".
  existingSecret: ""
  # The key in that Secret of a certificate authority, such as ca.crt.
  caKey: ""

# The roles that the policy's templates and tests need are added by themselves.
rbac:
  create: true
  # Leaves out the roles that act. The rest is enough for observe mode.
  readOnly: false
  # Allows patching pods, for the annotation of noticeSeconds.
  notices: false

# Refuses NoExecute DeviceTaintRules that name no pool.
admissionPolicy:
  enabled: false

serviceAccount:
  # For IRSA: eks.amazonaws.com/role-arn.
  annotations: {}

# The volume has the deadlines, pauses and history. It outlives an uninstall.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# These suit 1,000 nodes with 8,000 GPU pods.
resources:
  requests:
    cpu: 100m
    memory: 512Mi
  limits:
    memory: 2Gi

tolerations: []
nodeSelector: {}
# Replaces the default, which keeps Drover off nodes that have accelerators.
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
# More variables for the container, such as HTTPS_PROXY.
env: []

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
