{{/*
Keyed as in the `alerts` values. Double angle brackets stand for the braces of Prometheus's own templates.
What changes while a problem lasts (a pod's name, an amount) is looked up for the description, and is no label.
`input` is the series without which `expr` can't be judged, and `by` the labels that they share: see _gaps.tpl.
`unmeasured` gives the subjects that lack a usage sample for the moment, for an alert that rests on usage.
An alert whose `by` names a workload gets its team: see _teams.tpl.
`defaults` repeats values.yaml for an alert that `helm upgrade --reuse-values` may bring no values for.
*/}}
{{- define "fitgauge.alerts" }}
{{- $a := .Values.alerts }}
{{- $workload := "cluster, namespace, workload_kind, workload" }}
{{- $container := print $workload ", container" }}
{{- $group := print $container ", node_pool, role" }}
{{- /* Under five minutes, so that one high sample of a container that then stays down does not outlast a `for`. */}}
{{- $lately := "[4m]" }}
{{- $measured := "fitgauge_workload_measured_replicas" }}
{{- $replicas := printf "on (%s) (%[2]s < fitgauge_workload_replicas and %[2]s < max_over_time(%[2]s%s))" $container $measured $lately }}
{{- $name := "<< $labels.workload_kind >> << $labels.namespace >>/<< $labels.workload >>" }}
{{- $named := print "Container << $labels.container >> of " $name }}
{{- $matchers := "cluster=%q,namespace=%q,workload_kind=%q,workload=%q" }}
{{- $values := "$labels.cluster $labels.namespace $labels.workload_kind $labels.workload" }}
{{- $orLast := print "printf \"%[1]s or on () last_over_time(%[1]s[" .Values.prometheus.rules.maxGap "])\"" }}
{{- $worst := print "<< with printf \"fitgauge_workload_memory_worst_replica_info{" $matchers ",container=%q}\" " $values " $labels.container | " $orLast " | query >> (pod << . | first | label \"worst_pod\" >> on << . | first | label \"node\" >>)<< end >>" }}
workloadOversized:
  by: {{ $workload }}
  {{- /* Its window bridges a gap. */}}
  {{- with $a.workloadOversized }}
  expr: |
    (
    {{- range $index, $each := list (list "cpu" "cores" .cpuCores) (list "memory" "bytes" (print .memoryGiB " * 2^30")) }}
    {{- $waste := printf "workload:fitgauge_%s_waste_%s:sum" (index $each 0) (index $each 1) }}
    {{- $scheduled := printf "workload:fitgauge_%s_scheduled_%s:sum" (index $each 0) (index $each 1) }}
    {{- /* The mean smooths what is unused. Advice needs no smoothing, and ends the alert as soon as it says so. */}}
      {{ if $index }}or {{ end }}(
        (avg_over_time({{ $waste }}[{{ $a.workloadOversized.window }}]) > {{ index $each 2 }})
        / avg_over_time({{ $scheduled }}[{{ $a.workloadOversized.window }}]) > {{ $a.workloadOversized.share }}
        unless (
          ({{ $waste }} <= {{ index $each 2 }} or {{ $waste }} / {{ $scheduled }} <= {{ $a.workloadOversized.share }})
          and on ({{ $workload }}) fitgauge_workload_{{ index $each 0 }}_reclaimable_{{ index $each 1 }}
        )
      )
    {{- end }}
    )
    unless on ({{ $workload }}) last_over_time(fitgauge_workload_oversize_allowed[{{ .window }}])
    unless on ({{ $workload }}) last_over_time(fitgauge_workload_replicas{workload="(other)"}[{{ .window }}])
  {{- end }}
  summary: A workload requests far more than it needs.
  description: >-
    {{ $name }} could give up
    << with printf "workload:fitgauge_cpu_waste_cores:sum{ {{- $matchers -}} }" {{ $values }} | {{ $orLast }} | query >><< . | first | value | printf "%.2f" >> cores<< else >>some CPU<< end >> and
    << with printf "workload:fitgauge_memory_waste_bytes:sum{ {{- $matchers -}} }" {{ $values }} | {{ $orLast }} | query >><< . | first | value | humanize1024 >>B<< else >>some memory<< end >>.
    Lower its requests to the advice in `fitgauge report`.
oomRisk:
  by: {{ $container }}
  input: fitgauge_workload_usage_to_limit_ratio{resource="memory"}
  unmeasured: {{ $replicas }}
  expr: max by ({{ $container }}) (fitgauge_workload_usage_to_limit_ratio{resource="memory"}) > {{ $a.oomRisk.ratio }}
  summary: A container is close to its memory limit.
  description: >-
    {{ $named }}{{ $worst }} uses << $value | humanizePercentage >> of its memory limit. Raise the limit, or find out what grew.
oomKilled:
  by: {{ $container }}
  input: fitgauge_workload_last_oom_timestamp_seconds
  expr: time() - max by ({{ $container }}) (fitgauge_workload_last_oom_timestamp_seconds) < {{ $a.oomKilled.withinSeconds }}
  summary: A container was OOM-killed.
  description: >-
    {{ $named }} was killed for lack of memory. Raise its limit and its request, or fix the leak.
usageAboveRequest:
  by: {{ $container }}, resource
  input: fitgauge_workload_usage_to_request_ratio
  unmeasured: {{ $replicas }}
  expr: |
    max by ({{ $container }}, resource) (
    {{- with $a.usageAboveRequest }}
    {{- range $index, $each := list (list "cpu" "cores" .cpuCores) (list "memory" "bytes" (print .memoryGiB " * 2^30")) }}
      {{ if $index }}or {{ end }}(
        fitgauge_workload_usage_to_request_ratio{resource="{{ index $each 0 }}"} > {{ $a.usageAboveRequest.ratio }}
        and on ({{ $container }})
        sum by ({{ $container }}) (max by ({{ $group }}) (fitgauge_workload_{{ index $each 0 }}_excess_{{ index $each 1 }})) > {{ index $each 2 }}
      )
    {{- end }}
    {{- end }}
    )
  summary: A container uses far more than it requests.
  description: >-
    {{ $named }} uses << $value | printf "%.1f" >> times its << $labels.resource >> request. Raise the request, so that the scheduler leaves room for it.
sidecarOverheadHigh:
  by: {{ $workload }}
  input: fitgauge_sidecar_overhead_ratio{basis="requests"}
  expr: |
    max by ({{ $workload }}) (
    {{- with $a.sidecarOverheadHigh }}
    {{- range $index, $each := list (list "cpu" "cores" .cpuCores) (list "memory" "bytes" (print .memoryGiB " * 2^30")) }}
      {{ if $index }}or {{ end }}(
        fitgauge_sidecar_overhead_ratio{resource="{{ index $each 0 }}",basis="requests"} > {{ $a.sidecarOverheadHigh.share }}
        and on ({{ $workload }})
        sum by ({{ $workload }}) (max by ({{ $group }}) (fitgauge_workload_{{ index $each 0 }}_request_{{ index $each 1 }}{role="sidecar"})) > {{ index $each 2 }}
      )
    {{- end }}
    {{- end }}
    )
  summary: Sidecars take a large share of a workload's requests.
  description: >-
    Sidecars are << $value | humanizePercentage >> of the requests of {{ $name }}. Lower the injector's default, or size them by annotation.
nodeOverUtilized:
  by: cluster, node_pool, node
  input: fitgauge_node_utilization_ratio{basis="usage"}
  {{- $usage := `fitgauge_node_utilization_ratio{basis="usage"}` }}
  unmeasured: on (cluster, node) (last_over_time({{ $usage }}{{ $lately }}) unless on (cluster, node, resource) {{ $usage }}) and on (cluster, node) fitgauge_node_memory_allocatable_bytes
  expr: max by (cluster, node_pool, node) (fitgauge_node_utilization_ratio{basis="usage",resource=~"cpu|memory"}) > {{ $a.nodeOverUtilized.ratio }}
  summary: A node is running out of CPU or memory.
  description: >-
    Node << $labels.node >> uses << $value | humanizePercentage >> of its CPU or memory. Raise the requests of the pods that exceed theirs, or move some.
nodePoolUnderUtilized:
  by: cluster, node_pool
  input: node_pool:fitgauge_cpu_requested:ratio
  expr: |
    node_pool:fitgauge_cpu_requested:ratio < {{ $a.nodePoolUnderUtilized.ratio }}
    and node_pool:fitgauge_memory_requested:ratio < {{ $a.nodePoolUnderUtilized.ratio }}
    and max by (cluster, node_pool) (fitgauge_node_pool_nodes) >= {{ $a.nodePoolUnderUtilized.nodes }}
  summary: A node pool is mostly empty.
  description: >-
    Pods request << $value | humanizePercentage >> of the CPU of pool << $labels.node_pool >>, and little of its memory. Lower its minimum size, or remove what blocks scale-down.
idleNodeBlocked:
  by: cluster, node_pool, node
  input: fitgauge_node_scale_down_blocked
  expr: max by (cluster, node_pool, node) (fitgauge_node_scale_down_blocked) == 1
  summary: An idle node can't be removed.
  description: >-
    Node << $labels.node >> is idle, but pinned by<< range printf "fitgauge_scale_down_blocker{cluster=%q,node=%q}" $labels.cluster $labels.node | {{ $orLast }} | printf "topk(5, max by (namespace, pod, reason) (%s))" | query | sortByLabel "pod" >>
    << if .Labels.pod >><< .Labels.namespace >>/<< .Labels.pod >><< else >>itself<< end >> (<< .Labels.reason >>)<< end >>. Apply the remedy for each reason.
sandboxFailure:
  by: {{ $workload }}
  input: fitgauge_workload_finding{reason="SandboxFailure"}
  expr: max by ({{ $workload }}) (fitgauge_workload_finding{reason="SandboxFailure"})
  summary: A pod's sandbox or container fails to start.
  description: >-
    A pod of {{ $name }} can't start. Read its events, and raise its memory limit if that is a few Mi.
quotaRejectsPods:
  by: {{ $workload }}
  input: fitgauge_workload_finding{reason="QuotaRejectsPods"}
  expr: max by ({{ $workload }}) (fitgauge_workload_finding{reason="QuotaRejectsPods"})
  summary: A quota or a LimitRange refuses a workload's pods.
  description: >-
    New pods of {{ $name }} are refused. Free unused requests in the namespace, raise the quota, or fit the pod to the LimitRange.
cpuThrottled:
  by: {{ $container }}
  input: fitgauge_workload_cpu_throttled_ratio
  expr: max by ({{ $container }}) (avg_over_time(fitgauge_workload_cpu_throttled_ratio[{{ $a.cpuThrottled.window }}])) > {{ $a.cpuThrottled.ratio }}
  summary: A container is held back by its CPU limit.
  description: >-
    {{ $named }} is throttled in << $value | humanizePercentage >> of its CPU periods. Raise or remove the limit.
memoryLeak:
  by: {{ $container }}
  input: fitgauge_workload_memory_exhaustion_seconds
  unmeasured: {{ $replicas }}
  expr: min by ({{ $container }}) (fitgauge_workload_memory_exhaustion_seconds) < {{ $a.memoryLeak.withinHours }} * 3600
  summary: A container's memory keeps growing.
  description: >-
    {{ $named }}{{ $worst }} will run out of memory in about << $value | humanizeDuration >>. Restart it before then, and find the leak.
requestReverted:
  by: {{ $container }}
  input: fitgauge_workload_finding{reason="RequestReverted"}
  expr: max by ({{ $container }}) (fitgauge_workload_finding{reason="RequestReverted"})
  summary: A changed request went back to its old value.
  description: >-
    {{ $named }} has its old request again. If that was not meant, commit the change where GitOps reads it.
    If the change was a cut that did harm, leave it: the advice and the patch are now the rollback.
regressedAfterResize:
  by: {{ $container }}
  input: fitgauge_workload_finding{reason="RegressedAfterResize"}
  expr: max by ({{ $container }}) (fitgauge_workload_finding{reason="RegressedAfterResize"})
  summary: A workload got worse after its resources were cut.
  description: >-
    {{ $named }} has had more OOM kills, evictions, restarts or throttling since a cut.
    The advice is now the rollback: apply the patch from `fitgauge report --format patch`.
exporterAbsent:
  {{- /* The first part names each cluster that was seen in the last day; the second covers never having seen one. */}}
  expr: |
    (max by (cluster) (max_over_time(fitgauge_build_info[1d])) unless max by (cluster) (fitgauge_build_info))
    or absent_over_time(fitgauge_build_info[1d])
  summary: fitgauge is not being scraped.
  description: >-
    No fitgauge metrics arrive, so its other alerts can't fire. Check its pod, and its target in Prometheus.
    After a new install, see that Prometheus selects the labels of its ServiceMonitor.
dataStale:
  by: cluster
  input: fitgauge_source_up
  expr: |
    min by (cluster, source) (fitgauge_source_up) == 0
    or label_replace(time() - min by (cluster) (fitgauge_last_tick_timestamp_seconds) > 600, "source", "tick", "", "")
  summary: fitgauge can't read one of its sources.
  description: >-
    The source << $labels.source >> is not working, so what depends on it is old or absent. fitgauge's log names the cause.
historyNotKept:
  defaults: {enabled: true, severity: warning, for: 30m}
  by: cluster
  input: fitgauge_source_up
  expr: group by (cluster) (fitgauge_source_up unless ignoring (source) fitgauge_source_up{source="state_file"})
  summary: fitgauge has no volume for its history.
  description: >-
    Each restart of fitgauge loses its history and its change ledger, and so the rollback of a harmful cut.
    Set the chart's value persistence.enabled=true, which needs a default StorageClass.
{{- end }}
