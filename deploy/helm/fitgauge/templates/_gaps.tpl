{{/*
One round without a result restarts an alert's `for`, and ends one that fires. So each condition is recorded, and
while its input is missing through no fault of the workload, the last round's result stands, for up to `maxGap`.
A plain last_over_time would also keep what has really ended, and turn a one-minute blip into an alert.
*/}}

{{/*
1 for a cluster with a replica that is scraped and has all its data, 0 in a gap. A new pod lacks what takes two
samples. Trouble that is older than `maxGap` is no gap, but how things are.
*/}}
{{- define "fitgauge.completeRule" }}
{{- $gap := .Values.prometheus.rules.maxGap }}
- record: cluster:fitgauge_complete:bool
  expr: |-
    group by (cluster) (
      fitgauge_build_info and fitgauge_build_info offset 2m
      unless on (cluster, job, instance) (fitgauge_source_up == 0 unless fitgauge_source_up offset {{ $gap }} == 0)
      unless on (cluster, job, instance) (fitgauge_backfill_progress_ratio < 1 unless fitgauge_backfill_progress_ratio offset {{ $gap }} < 1)
    )
    or 0 * group by (cluster) (last_over_time(fitgauge_build_info[{{ $gap }}]))
{{- end }}

{{/*
Takes the record's name, an entry of fitgauge.alerts, and `maxGap`. Findings are back with the first scrape; what is
measured gets five minutes more. A busy kubelet that answers too late leaves a gap for its own pods alone, while every
source is up: `unmeasured` bridges that.
*/}}
{{- define "fitgauge.heldCondition" }}
{{- $record := index . 0 }}
{{- $alert := index . 1 }}
{{- trim $alert.expr }}
or (
  {{ $record }} offset 1s
  and on ({{ $alert.by }}) last_over_time({{ $alert.input }}[{{ index . 2 }}])
  unless on ({{ $alert.by }}) {{ $alert.input }}
  {{- if hasPrefix "fitgauge_workload_finding" $alert.input }}
  and on (cluster) cluster:fitgauge_complete:bool == 0
  {{- else }}
  unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
  {{- end }}
)
{{- with $alert.unmeasured }}
or ({{ $record }} offset 1s and {{ . }})
{{- end }}
{{- end }}
