{{- $pod := (.Files.Get "files/generated.yaml" | fromYaml).pod }}
{{- $container := first $pod.containers }}
{{- $alerts := .Values.alerts }}
{{- if and $alerts.caKey (not $alerts.existingSecret) }}
{{- fail "alerts.caKey names a key of alerts.existingSecret, which is not set" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "drover.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: 1
  # One process at a time can hold the volume.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: drover
  template:
    metadata:
      labels: {{- merge (include "drover.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: drover
      securityContext: {{- toYaml $pod.securityContext | nindent 8 }}
      nodeSelector: {{- merge dict .Values.nodeSelector $pod.nodeSelector | toYaml | nindent 8 }}
      affinity: {{- .Values.affinity | default $pod.affinity | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - {{- omit $container "args" "env" "image" "resources" "volumeMounts" | toYaml | nindent 10 }}
          image: {{ printf "%s:%s" (required "set image.repository to your build of examples/service/Dockerfile" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          args:
            {{- toYaml $container.args | nindent 12 }}
            {{- with .Values.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            {{- with .Values.chat.existingSecret }}
            - name: DROVER_WEBHOOK_URL
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: url } }
            {{- end }}
            {{- if $alerts.existingSecret }}
            {{- range list "token" "username" "password" }}
            - name: DROVER_ALERTS_{{ upper . }}
              valueFrom: { secretKeyRef: { name: {{ quote $alerts.existingSecret }}, key: {{ . }}, optional: true } }
            {{- end }}
            {{- end }}
            {{- with $alerts.caKey }}
            - name: DROVER_ALERTS_CA_FILE
              value: /etc/drover-alerts/ca.crt
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            {{- toYaml $container.volumeMounts | nindent 12 }}
            {{- if $alerts.caKey }}
            - { name: alerts, mountPath: /etc/drover-alerts, readOnly: true }
            {{- end }}
      volumes:
        - name: state
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default "drover" | quote }}
        - name: policy
          configMap:
            name: drover
        {{- with $alerts.caKey }}
        - name: alerts
          secret:
            secretName: {{ quote $alerts.existingSecret }}
            items: [{ key: {{ quote . }}, path: ca.crt }]
        {{- end }}
