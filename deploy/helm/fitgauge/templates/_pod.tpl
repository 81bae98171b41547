{{- define "fitgauge.args" -}}
{{- $backfill := .Values.backfill -}}
- serve
- --web.listen-address=:{{ .Values.service.port }}
- --web.probe-address=:{{ .Values.probePort }}
- --config=/etc/fitgauge/config/config.yaml
- --interval={{ .Values.interval }}
- --detail={{ .Values.detail }}
- --usage-source={{ .Values.usageSource }}
- --log.level={{ .Values.logLevel }}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- if not .Values.rbac.readNodes }}
- --skip-source=nodes
- --skip-source=node_metrics
{{- if .Values.namespaces }}
- --skip-source=namespaces
{{- end }}
{{- end }}
{{- if or (include "fitgauge.tlsSecret" .) .Values.auth.basicUsers }}
- --web.config.file=/etc/fitgauge/web/web.yaml
{{- end }}
{{- if .Values.auth.kubernetes.enabled }}
- --web.kubernetes-auth
{{- end }}
{{- if .volume.claimed }}
- --state-dir=/var/lib/fitgauge
{{- end }}
{{- if .Values.kubelet.caConfigMap }}
- --kubelet.ca-file=/etc/fitgauge/kubelet/ca.crt
{{- end }}
{{- if .Values.kubelet.insecureSkipTlsVerify }}
- --kubelet.insecure-skip-tls-verify
{{- end }}
{{- range $flag, $value := dict "url" $backfill.url "auth" $backfill.auth "selector" $backfill.selector "username" $backfill.username }}
{{- if $value }}
- {{ printf "--prometheus.%s=%s" $flag $value | quote }}
{{- end }}
{{- end }}
{{- range $flag, $key := dict "bearer-token" $backfill.bearerTokenKey "password" $backfill.passwordKey "ca" $backfill.caKey }}
{{- if $key }}
{{- $_ := required "backfill's keys need backfill.existingSecret" $backfill.existingSecret }}
- --prometheus.{{ $flag }}-file=/etc/fitgauge/backfill/{{ $key }}
{{- end }}
{{- end }}
{{- range $backfill.headers }}
- {{ printf "--prometheus.header=%s" . | quote }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* By name, what is mounted under /etc/fitgauge. */}}
{{- define "fitgauge.mounted" -}}
{{- $tls := include "fitgauge.tlsSecret" . -}}
config: {configMap: {name: {{ include "fitgauge.fullname" . }}}}
{{- if or $tls .Values.auth.basicUsers }}
web: {secret: {secretName: {{ include "fitgauge.fullname" . }}-web}}
{{- end }}
{{- range $name, $secret := dict "tls" $tls "client-ca" .Values.tls.clientCaSecret "backfill" .Values.backfill.existingSecret }}
{{- if $secret }}
{{ $name }}: {secret: {secretName: {{ quote $secret }}}}
{{- end }}
{{- end }}
{{- with .Values.kubelet.caConfigMap }}
kubelet: {configMap: {name: {{ quote . }}}}
{{- end }}
{{- end }}

{{/* Takes the root, with the result of fitgauge.volume under `volume`. */}}
{{- define "fitgauge.pod" -}}
{{- $mounted := include "fitgauge.mounted" . | fromYaml -}}
{{- $security := .Values.podSecurityContext -}}
{{- if include "fitgauge.onOpenShift" . }}
{{- $security = omit $security "runAsUser" "runAsGroup" "fsGroup" }}
{{- end -}}
metadata:
  labels:
    {{- /* Azure's webhook gives an identity only to pods with this label. */}}
    {{- $identity := ternary (dict "azure.workload.identity/use" "true") dict (eq (toString .Values.backfill.auth) "azure") }}
    {{- merge (include "fitgauge.labels" . | fromYaml) .Values.podLabels $identity | toYaml | nindent 4 }}
  annotations:
    {{- $own := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "true" "checksum/config" (toYaml .Values.config | sha256sum) }}
    {{- merge (deepCopy .Values.podAnnotations) $own | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "fitgauge.serviceAccountName" . }}
  automountServiceAccountToken: true
  enableServiceLinks: false
  securityContext:
    {{- toYaml $security | nindent 4 }}
  {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with index $.Values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if gt (int .Values.replicas) 1 }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "fitgauge.selectorLabels" . | nindent 10 }}
  {{- end }}
  containers:
    - name: fitgauge
      {{- with .Values.image }}
      image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      args:
        {{- include "fitgauge.args" . | nindent 8 }}
      {{- with .Values.env }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: metrics, containerPort: {{ .Values.service.port }}}
        - {name: probes, containerPort: {{ .Values.probePort }}}
      startupProbe:
        httpGet: {path: /healthz, port: probes}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: probes}
        periodSeconds: 20
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: probes}
        timeoutSeconds: 5
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $name, $_ := $mounted }}
        - {name: {{ $name }}, mountPath: /etc/fitgauge/{{ $name }}, readOnly: true}
        {{- end }}
        {{- if .volume.claimed }}
        - {name: state, mountPath: /var/lib/fitgauge}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- /* For workbooks while they are built. In memory, since one on disk would block scale-down. */}}
    - {name: tmp, emptyDir: {medium: Memory}}
    {{- range $name, $source := $mounted }}
    - {{ merge (dict "name" $name) $source | toJson }}
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
