apiVersion: v1
kind: ConfigMap
metadata: {{- include "drover.metadata" (dict "root" .) | nindent 2 }}
data:
  {{- /* As JSON, in which no YAML reader can take a string for a number or a time. */}}
  policy.yaml: | {{- toPrettyJson .Values.policy | nindent 4 }}
