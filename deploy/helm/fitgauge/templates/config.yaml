apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fitgauge.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- $tls := include "fitgauge.tlsSecret" . }}
{{- if or $tls .Values.auth.basicUsers }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fitgauge.fullname" . }}-web
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fitgauge.labels" . | nindent 4 }}
stringData:
  web.yaml: |
    {{- /* In this order, a copy that is cut short is refused, or still asks who is there. */}}
    {{- with .Values.auth.basicUsers }}
    basic_auth_users:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- if $tls }}
    tls_server_config:
      {{- if .Values.tls.clientCaSecret }}
      client_auth_type: RequireAndVerifyClientCert
      client_ca_file: /etc/fitgauge/client-ca/ca.crt
      {{- end }}
      cert_file: /etc/fitgauge/tls/tls.crt
      key_file: /etc/fitgauge/tls/tls.key
    {{- end }}
{{- end }}
