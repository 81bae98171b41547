{{- define "fitgauge.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "fitgauge.fullname" -}}
{{- $name := include "fitgauge.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" }}
{{- end }}

{{/* For cluster-wide objects, so that releases of one name in two namespaces don't collide. */}}
{{- define "fitgauge.clusterName" -}}
{{ .Release.Namespace }}:{{ include "fitgauge.fullname" . }}
{{- end }}

{{- define "fitgauge.selectorLabels" -}}
app.kubernetes.io/name: {{ include "fitgauge.name" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Where names collide the first wins, so that the selectors always match. */}}
{{- define "fitgauge.labels" -}}
{{- $version := dict "app.kubernetes.io/version" .Chart.AppVersion }}
{{- merge (include "fitgauge.selectorLabels" . | fromYaml) (.Values.commonLabels | default dict) $version | toYaml }}
{{- end }}

{{- define "fitgauge.metadata" -}}
name: {{ include "fitgauge.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fitgauge.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root and labels that Prometheus selects by, which win over ours. */}}
{{- define "fitgauge.metadataWith" -}}
{{- $metadata := include "fitgauge.metadata" (first .) | fromYaml }}
{{- mergeOverwrite $metadata (dict "labels" (last . | default dict)) | toYaml }}
{{- end }}

{{- define "fitgauge.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "fitgauge.fullname" .) "default") }}
{{- end }}

{{- define "fitgauge.serverName" -}}
{{ include "fitgauge.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Empty for no. */}}
{{- define "fitgauge.onOpenShift" -}}
{{- if or .Values.openshift (eq .Values.tls.source "openshift") }}yes{{ end }}
{{- end }}

{{/* Empty without TLS. */}}
{{- define "fitgauge.tlsSecret" -}}
{{- if eq .Values.tls.source "existingSecret" }}
{{- required "tls.source=existingSecret needs tls.existingSecret" .Values.tls.existingSecret }}
{{- else if ne .Values.tls.source "none" }}
{{- include "fitgauge.fullname" . }}-tls
{{- else if or .Values.auth.kubernetes.enabled .Values.tls.clientCaSecret .Values.tls.existingSecret }}
{{- fail "auth.kubernetes, tls.clientCaSecret and tls.existingSecret need TLS: set tls.source" }}
{{- end }}
{{- end }}

{{/* Takes the root and an `enabled` value. Empty for no. */}}
{{- define "fitgauge.withOperator" -}}
{{- $enabled := index . 1 | toString }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") ((first .).Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}yes{{ end }}
{{- end }}
