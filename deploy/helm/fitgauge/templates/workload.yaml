{{- if and .Values.backfill.auth (not .Values.backfill.url) }}
{{- fail "backfill.auth needs backfill.url" }}
{{- end }}
{{- if and (eq .Values.usageSource "prometheus") (not .Values.backfill.url) }}
{{- fail "usageSource=prometheus needs backfill.url" }}
{{- end }}
{{- if and (eq .Values.usageSource "kubelet") (not .Values.rbac.readNodes) }}
{{- fail "usageSource=kubelet needs rbac.readNodes" }}
{{- end }}
{{- if and .Values.auth.kubernetes.enabled .Values.auth.basicUsers }}
{{- fail "choose auth.kubernetes or auth.basicUsers: both use the Authorization header" }}
{{- end }}
{{- $_ := set . "volume" (include "fitgauge.volume" . | fromYaml) }}
apiVersion: apps/v1
kind: {{ if .volume.claimed }}StatefulSet{{ else }}Deployment{{ end }}
metadata:
  {{- include "fitgauge.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "fitgauge.selectorLabels" . | nindent 6 }}
  template:
    {{- include "fitgauge.pod" . | nindent 4 }}
  {{- if .volume.claimed }}
  serviceName: {{ include "fitgauge.fullname" . }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
