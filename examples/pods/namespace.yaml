# Drover may create any pod in the namespace of its PodTemplates, so keep nothing else there.
apiVersion: v1
kind: Namespace
metadata:
  name: drover
  labels:
    pod-security.kubernetes.io/enforce: privileged
