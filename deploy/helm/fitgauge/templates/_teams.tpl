{{/*
An alert that gains or loses a label is a new alert. So a workload has at most one team here, and keeps it while any
replica reports it, and during a gap, when its Namespace may not have been read. Once the series is gone, the last team
stands for as long as an alert can outlive its own input. "(other)" is many workloads, of many teams.
*/}}
{{- define "fitgauge.teamRules" }}
{{- $workload := "cluster, namespace, workload_kind, workload" }}
{{- $info := "fitgauge_workload_team_info{workload!=\"(other)\"}" }}
{{- $windows := list .Values.prometheus.rules.maxGap .Values.alerts.workloadOversized.window .Values.alerts.cpuThrottled.window }}
- record: workload:fitgauge_team_seen:timestamp
  expr: |-
    time() * topk by ({{ $workload }}) (1, group by ({{ $workload }}, team) (
      (workload:fitgauge_team:info offset 1s and on ({{ $workload }}, team) {{ $info }})
      or on ({{ $workload }}) (
        workload:fitgauge_team:info offset 1s and on ({{ $workload }}) {{ $info }}
        and on (cluster) cluster:fitgauge_complete:bool == 0
      )
      or on ({{ $workload }}) {{ $info }}
    ))
- record: workload:fitgauge_team:info
  expr: |-
    group by ({{ $workload }}, team) (topk by ({{ $workload }}) (1,
    {{- range $index, $window := uniq $windows }}
      {{ if $index }}or {{ end }}last_over_time(workload:fitgauge_team_seen:timestamp[{{ $window }}])
    {{- end }}
    ))
{{- end }}

{{/* Takes an expression about workloads. Those without a team stay as they are. */}}
{{- define "fitgauge.withTeam" -}}
{{- $workload := "cluster, namespace, workload_kind, workload" -}}
(
  {{- nindent 2 . }}
) * on ({{ $workload }}) group_left (team) workload:fitgauge_team:info
or on ({{ $workload }}) (
  {{- nindent 2 . }}
)
{{- end }}
