{{- $monitor := .Values.prometheus.monitor }}
{{- if include "fitgauge.withOperator" (list . $monitor.enabled) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fitgauge.metadataWith" (list . $monitor.additionalLabels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fitgauge.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      scrapeTimeout: {{ $monitor.scrapeTimeout }}
      honorLabels: true
      {{- with include "fitgauge.tlsSecret" . }}
      {{- $ca := dict "secret" (dict "name" . "key" "ca.crt") }}
      {{- if eq $.Values.tls.source "openshift" }}
      {{- $ca = dict "configMap" (dict "name" "openshift-service-ca.crt" "key" "service-ca.crt") }}
      {{- end }}
      {{- $tls := deepCopy $monitor.tlsConfig }}
      {{- if not (or $tls.ca $tls.caFile) }}{{ $_ := set $tls "ca" $ca }}{{ end }}
      scheme: https
      tlsConfig:
        {{- merge $tls (dict "serverName" (include "fitgauge.serverName" $)) | toYaml | nindent 8 }}
      {{- end }}
      {{- if $monitor.authorization }}
      authorization:
        {{- toYaml $monitor.authorization | nindent 8 }}
      {{- else if .Values.auth.kubernetes.enabled }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- with $monitor.basicAuth }}
      basicAuth:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      relabelings:
        {{- /* Or a series without one of these would take the exporter's own. */}}
        - {action: labeldrop, regex: "namespace|pod|container"}
        {{- with $monitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
