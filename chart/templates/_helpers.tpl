{{- define "drover.labels" -}}
app.kubernetes.io/name: drover
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root, and optionally a name and more labels. A namespace has one Drover, so names are fixed. */}}
{{- define "drover.metadata" -}}
name: {{ .name | default "drover" }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "drover.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/*
A role that is bound to Drover's account. Takes the root, a name, rules, and a namespace unless it is for the whole cluster.
Its name has the release's namespace, so it meets neither another release's nor one from "drover manifests".
*/}}
{{- define "drover.role" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s:%s" .name .root.Release.Namespace }}
{{- $metadata := dict "name" $name "labels" (include "drover.labels" .root | fromYaml) }}
{{- if .namespace }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: drover
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
