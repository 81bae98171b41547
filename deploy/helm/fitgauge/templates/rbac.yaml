{{- define "fitgauge.namespacedRules" }}
- {apiGroups: [""], resources: [pods, events, limitranges, resourcequotas, replicationcontrollers], verbs: [list, watch]}
- {apiGroups: [apps], resources: [replicasets, deployments, statefulsets, daemonsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
{{- /* To find Prometheus. Roles in only the usual namespaces can't be made, since most of those don't exist. */}}
{{- if eq (.Values.backfill.url | default "auto") "auto" }}
- {apiGroups: [""], resources: [services], verbs: [list]}
{{- end }}
{{- if eq .Values.usageSource "metrics-api" }}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
{{- end }}
{{- end }}

{{- define "fitgauge.clusterRules" }}
{{- if not .Values.namespaces }}
{{- include "fitgauge.namespacedRules" . }}
{{- end }}
{{- /* With `namespaces` and without nodes, nothing is granted cluster-wide. */}}
{{- if or (not .Values.namespaces) .Values.rbac.readNodes }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- end }}
{{- if .Values.rbac.readNodes }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- if eq .Values.usageSource "metrics-api" }}
- {apiGroups: [metrics.k8s.io], resources: [nodes], verbs: [list]}
{{- else if eq .Values.usageSource "kubelet" }}
- {apiGroups: [""], resources: [nodes/metrics, nodes/stats], verbs: [get]}
{{- end }}
{{- end }}
{{- if .Values.auth.kubernetes.enabled }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- end }}

{{- /* A role and its binding. Without a namespace, a cluster-wide one. */}}
{{- define "fitgauge.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "fitgauge.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  {{- toYaml .subjects | nindent 2 }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $name := include "fitgauge.clusterName" . }}
{{- $self := list (dict "kind" "ServiceAccount" "name" (include "fitgauge.serviceAccountName" .) "namespace" .Release.Namespace) }}
{{- with include "fitgauge.clusterRules" . }}
{{- include "fitgauge.grant" (dict "root" $ "name" $name "rules" . "subjects" $self) }}
{{- end }}
{{- range .Values.namespaces }}
{{- include "fitgauge.grant" (dict "root" $ "name" $name "namespace" . "rules" (include "fitgauge.namespacedRules" $) "subjects" $self) }}
{{- end }}
{{- if .Values.auth.kubernetes.enabled }}
{{- $rules := "- {nonResourceURLs: [/, /metrics, /report, /runbooks], verbs: [get]}" }}
{{- include "fitgauge.grant" (dict "root" . "name" (print $name ":reader") "rules" $rules "subjects" .Values.auth.kubernetes.readers) }}
{{- end }}
{{- end }}
