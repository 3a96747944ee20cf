{{- $generated := .Files.Get "files/generated.yaml" | fromYaml }}
{{- $rbac := .Values.rbac }}
{{- if and $rbac.create $rbac.readOnly (eq (.Values.policy.mode | default "observe") "enforce") }}
{{- fail "rbac.readOnly leaves out the roles that policy.mode: enforce needs" }}
{{- end }}

{{- if $rbac.create }}
{{- $roles := $generated.roles.read }}

{{- if not $rbac.readOnly }}
{{- $roles = concat $roles $generated.roles.act (ternary $generated.roles.notices list $rbac.notices) }}

{{- /* The providers and tests that the policy names. */}}
{{- $repair := .Values.policy.repair | default dict }}
{{- $users := concat (list $repair.provider) ($repair.tests | default list) }}
{{- range .Values.policy.rollouts }}
{{- $users = concat $users (list (.nodes | default dict).provider) (.tests | default list) }}
{{- end }}

{{- $remediation := list }}
{{- $podTemplates := dict }}
{{- range $users }}
{{- if kindIs "map" . }}
{{- with .podTemplate }}
{{- $ref := splitList "/" . }}
{{- $_ := set $podTemplates (first $ref) (append (get $podTemplates (first $ref) | default list) (last $ref) | uniq) }}
{{- end }}
{{- with .template }}
{{- $group := list (splitList "/" .apiVersion | first) }}
{{- $kind := trimSuffix "Template" .kind | lower }}
{{- $plural := printf "%ss" (regexReplaceAll "y$" (regexReplaceAll "s$" $kind "se") "ie") }}
{{- $read := dict "apiGroups" $group "resources" (list (printf "%stemplates" $kind)) "resourceNames" (list .name) "verbs" $generated.remediationVerbs.template }}
{{- $act := dict "apiGroups" $group "resources" (list $plural) "verbs" $generated.remediationVerbs.object }}
{{- $remediation = concat $remediation (list $read $act) | uniq }}
{{- end }}
{{- end }}
{{- end }}

{{- if $remediation }}
{{- $roles = append $roles (dict "name" "drover-remediation" "rules" $remediation) }}
{{- end }}
{{- range $namespace, $names := $podTemplates }}
{{- $rules := deepCopy $generated.podRules }}
{{- range $rules }}{{ if hasKey . "resourceNames" }}{{ $_ := set . "resourceNames" $names }}{{ end }}{{ end }}
{{- $roles = append $roles (dict "name" "drover-pods" "namespace" $namespace "rules" $rules) }}
{{- end }}
{{- end }}

{{- range $roles }}
{{- include "drover.role" (dict "root" $ "name" .name "namespace" .namespace "rules" .rules) }}
{{- end }}
{{- end }}

{{- if .Values.admissionPolicy.enabled }}
{{- range $generated.admission }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
