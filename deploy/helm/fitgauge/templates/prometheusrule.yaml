{{- if include "fitgauge.withOperator" (list . .Values.prometheus.rules.enabled) }}
{{- /* The exporter serves them. A browser can't resolve its Service, so this is the port-forward of NOTES.txt. */}}
{{- $forwarded := printf "http%s://localhost:%v/runbooks" (ternary "s" "" (not (empty (include "fitgauge.tlsSecret" .)))) .Values.service.port }}
{{- $runbooks := .Values.prometheus.rules.runbookUrl | default $forwarded }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fitgauge.metadataWith" (list . .Values.prometheus.rules.additionalLabels) | nindent 2 }}
spec:
  groups:
    - name: fitgauge
      rules:
        {{- include "fitgauge.recordingRules" . | trim | nindent 8 }}
        {{- include "fitgauge.completeRule" . | trim | nindent 8 }}
        {{- include "fitgauge.teamRules" . | trim | nindent 8 }}
        {{- /* One group, so that an alert sees this round's recorded values. */}}
        {{- range $key, $alert := include "fitgauge.alerts" . | fromYaml }}
        {{- $settings := mergeOverwrite ($alert.defaults | default dict) (index $.Values.alerts $key | default dict) }}
        {{- if $settings.enabled }}
        {{- $name := printf "Fitgauge%s%s" (substr 0 1 $key | upper) (substr 1 -1 $key) }}
        {{- $record := printf "alert:fitgauge_%s:held" (snakecase $key) }}
        {{- $expr := trim $alert.expr }}
        {{- if $alert.input }}
        {{- $expr = printf "%s\nor %s" $expr $record }}
        - record: {{ $record }}
          expr: |-
            {{- include "fitgauge.heldCondition" (list $record $alert $.Values.prometheus.rules.maxGap) | nindent 12 }}
        {{- end }}
        {{- if contains "workload" ($alert.by | default "") }}
        {{- $expr = include "fitgauge.withTeam" $expr }}
        {{- end }}
        - alert: {{ $name }}
          expr: |-
            {{- nindent 12 $expr }}
          for: {{ $settings.for }}
          labels:
            {{- merge (dict "severity" $settings.severity) $.Values.prometheus.rules.alertLabels | toYaml | nindent 12 }}
          annotations:
            summary: {{ quote $alert.summary }}
            description: {{ trim $alert.description | replace "<<" "{{" | replace ">>" "}}" | quote }}
            runbook_url: {{ printf "%s#%s" $runbooks (lower $name) | quote }}
        {{- end }}
        {{- end }}
{{- end }}
