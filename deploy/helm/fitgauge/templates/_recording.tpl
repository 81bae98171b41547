{{/*
Each rule first keeps one value for each series, since two replicas, or an old and a new pod, export the same ones.
Each replica has its own history, so the larger advice counts, and with it the smaller saving.
A cut inside the dead band is no waste, since no edit or patch would make it.
*/}}
{{- define "fitgauge.recordingRules" }}
{{- $workload := "cluster, namespace, workload_kind, workload" }}
{{- $group := print $workload ", container, node_pool, role" }}
{{- $leastCut := dict "cpu" "0.025" "memory" "32 * 2^20" }}
{{- range $resource, $unit := dict "cpu" "cores" "memory" "bytes" }}
{{- $cut := printf "min by (%s) (fitgauge_workload_%s_reclaimable_%s)" $group $resource $unit }}
- record: workload:fitgauge_{{ $resource }}_scheduled_{{ $unit }}:sum
  expr: |-
    sum by ({{ $workload }}) (max by ({{ $workload }}, node_pool) (fitgauge_workload_{{ $resource }}_scheduled_{{ $unit }}))
- record: workload:fitgauge_{{ $resource }}_waste_{{ $unit }}:sum
  expr: |-
    sum by ({{ $workload }}) (
      0 * (
        {{ $cut }} < 0.2 * max by ({{ $group }}) (fitgauge_workload_{{ $resource }}_request_{{ $unit }})
        or {{ $cut }} < {{ get $leastCut $resource }} * max by ({{ $group }}) (fitgauge_workload_replicas)
      )
      or {{ $cut }}
      or max by ({{ $group }}) (fitgauge_workload_{{ $resource }}_unused_{{ $unit }}{role!="init"})
    )
- record: container:fitgauge_{{ $resource }}_recommended_{{ $unit }}:max
  expr: max by ({{ $workload }}, container) (fitgauge_workload_{{ $resource }}_recommended_{{ $unit }})
{{- range $amount, $pick := dict "reclaimable" "min" "missing" "max" }}
{{- range $level := list "namespace" "node_pool" }}
- record: {{ $level }}:fitgauge_{{ $resource }}_{{ $amount }}_{{ $unit }}:sum
  expr: |-
    sum by (cluster, {{ $level }}) ({{ $pick }} by ({{ $group }}) (fitgauge_workload_{{ $resource }}_{{ $amount }}_{{ $unit }}))
{{- end }}
{{- end }}
- record: node_pool:fitgauge_{{ $resource }}_requested:ratio
  expr: |-
    sum by (cluster, node_pool) (
      max by (cluster, node_pool, node) (fitgauge_node_{{ $resource }}_request_{{ $unit }})
      and max by (cluster, node_pool, node) (fitgauge_node_{{ $resource }}_allocatable_{{ $unit }})
    )
    / (sum by (cluster, node_pool) (max by (cluster, node_pool, node) (fitgauge_node_{{ $resource }}_allocatable_{{ $unit }})) > 0)
{{- end }}
{{- end }}
