# Rendered from the Helm chart by `python -m scripts.generate`.
---
# Source: fitgauge/templates/prometheusrule.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/instance: fitgauge
    app.kubernetes.io/name: fitgauge
    app.kubernetes.io/version: 0.2.0
  name: fitgauge
  namespace: fitgauge
spec:
  groups:
    - name: fitgauge
      rules:
        - record: workload:fitgauge_cpu_scheduled_cores:sum
          expr: |-
            sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, node_pool) (fitgauge_workload_cpu_scheduled_cores))
        - record: workload:fitgauge_cpu_waste_cores:sum
          expr: |-
            sum by (cluster, namespace, workload_kind, workload) (
              0 * (
                min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_reclaimable_cores) < 0.2 * max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_request_cores)
                or min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_reclaimable_cores) < 0.025 * max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_replicas)
              )
              or min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_reclaimable_cores)
              or max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_unused_cores{role!="init"})
            )
        - record: container:fitgauge_cpu_recommended_cores:max
          expr: max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_cpu_recommended_cores)
        - record: namespace:fitgauge_cpu_missing_cores:sum
          expr: |-
            sum by (cluster, namespace) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_missing_cores))
        - record: node_pool:fitgauge_cpu_missing_cores:sum
          expr: |-
            sum by (cluster, node_pool) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_missing_cores))
        - record: namespace:fitgauge_cpu_reclaimable_cores:sum
          expr: |-
            sum by (cluster, namespace) (min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_reclaimable_cores))
        - record: node_pool:fitgauge_cpu_reclaimable_cores:sum
          expr: |-
            sum by (cluster, node_pool) (min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_reclaimable_cores))
        - record: node_pool:fitgauge_cpu_requested:ratio
          expr: |-
            sum by (cluster, node_pool) (
              max by (cluster, node_pool, node) (fitgauge_node_cpu_request_cores)
              and max by (cluster, node_pool, node) (fitgauge_node_cpu_allocatable_cores)
            )
            / (sum by (cluster, node_pool) (max by (cluster, node_pool, node) (fitgauge_node_cpu_allocatable_cores)) > 0)
        - record: workload:fitgauge_memory_scheduled_bytes:sum
          expr: |-
            sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, node_pool) (fitgauge_workload_memory_scheduled_bytes))
        - record: workload:fitgauge_memory_waste_bytes:sum
          expr: |-
            sum by (cluster, namespace, workload_kind, workload) (
              0 * (
                min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_reclaimable_bytes) < 0.2 * max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_request_bytes)
                or min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_reclaimable_bytes) < 32 * 2^20 * max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_replicas)
              )
              or min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_reclaimable_bytes)
              or max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_unused_bytes{role!="init"})
            )
        - record: container:fitgauge_memory_recommended_bytes:max
          expr: max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_memory_recommended_bytes)
        - record: namespace:fitgauge_memory_missing_bytes:sum
          expr: |-
            sum by (cluster, namespace) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_missing_bytes))
        - record: node_pool:fitgauge_memory_missing_bytes:sum
          expr: |-
            sum by (cluster, node_pool) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_missing_bytes))
        - record: namespace:fitgauge_memory_reclaimable_bytes:sum
          expr: |-
            sum by (cluster, namespace) (min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_reclaimable_bytes))
        - record: node_pool:fitgauge_memory_reclaimable_bytes:sum
          expr: |-
            sum by (cluster, node_pool) (min by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_reclaimable_bytes))
        - record: node_pool:fitgauge_memory_requested:ratio
          expr: |-
            sum by (cluster, node_pool) (
              max by (cluster, node_pool, node) (fitgauge_node_memory_request_bytes)
              and max by (cluster, node_pool, node) (fitgauge_node_memory_allocatable_bytes)
            )
            / (sum by (cluster, node_pool) (max by (cluster, node_pool, node) (fitgauge_node_memory_allocatable_bytes)) > 0)
        - record: cluster:fitgauge_complete:bool
          expr: |-
            group by (cluster) (
              fitgauge_build_info and fitgauge_build_info offset 2m
              unless on (cluster, job, instance) (fitgauge_source_up == 0 unless fitgauge_source_up offset 15m == 0)
              unless on (cluster, job, instance) (fitgauge_backfill_progress_ratio < 1 unless fitgauge_backfill_progress_ratio offset 15m < 1)
            )
            or 0 * group by (cluster) (last_over_time(fitgauge_build_info[15m]))
        - record: workload:fitgauge_team_seen:timestamp
          expr: |-
            time() * topk by (cluster, namespace, workload_kind, workload) (1, group by (cluster, namespace, workload_kind, workload, team) (
              (workload:fitgauge_team:info offset 1s and on (cluster, namespace, workload_kind, workload, team) fitgauge_workload_team_info{workload!="(other)"})
              or on (cluster, namespace, workload_kind, workload) (
                workload:fitgauge_team:info offset 1s and on (cluster, namespace, workload_kind, workload) fitgauge_workload_team_info{workload!="(other)"}
                and on (cluster) cluster:fitgauge_complete:bool == 0
              )
              or on (cluster, namespace, workload_kind, workload) fitgauge_workload_team_info{workload!="(other)"}
            ))
        - record: workload:fitgauge_team:info
          expr: |-
            group by (cluster, namespace, workload_kind, workload, team) (topk by (cluster, namespace, workload_kind, workload) (1,
              last_over_time(workload:fitgauge_team_seen:timestamp[15m])
              or last_over_time(workload:fitgauge_team_seen:timestamp[1h])
            ))
        - record: alert:fitgauge_cpu_throttled:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload, container) (avg_over_time(fitgauge_workload_cpu_throttled_ratio[15m])) > 0.25
            or (
              alert:fitgauge_cpu_throttled:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container) last_over_time(fitgauge_workload_cpu_throttled_ratio[15m])
              unless on (cluster, namespace, workload_kind, workload, container) fitgauge_workload_cpu_throttled_ratio
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeCpuThrottled
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload, container) (avg_over_time(fitgauge_workload_cpu_throttled_ratio[15m])) > 0.25
              or alert:fitgauge_cpu_throttled:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload, container) (avg_over_time(fitgauge_workload_cpu_throttled_ratio[15m])) > 0.25
              or alert:fitgauge_cpu_throttled:held
            )
          for: 1h
          labels:
            severity: info
          annotations:
            summary: "A container is held back by its CPU limit."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} is throttled in {{ $value | humanizePercentage }} of its CPU periods. Raise or remove the limit."
            runbook_url: "http://localhost:10093/runbooks#fitgaugecputhrottled"
        - record: alert:fitgauge_data_stale:held
          expr: |-
            min by (cluster, source) (fitgauge_source_up) == 0
            or label_replace(time() - min by (cluster) (fitgauge_last_tick_timestamp_seconds) > 600, "source", "tick", "", "")
            or (
              alert:fitgauge_data_stale:held offset 1s
              and on (cluster) last_over_time(fitgauge_source_up[15m])
              unless on (cluster) fitgauge_source_up
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeDataStale
          expr: |-
            min by (cluster, source) (fitgauge_source_up) == 0
            or label_replace(time() - min by (cluster) (fitgauge_last_tick_timestamp_seconds) > 600, "source", "tick", "", "")
            or alert:fitgauge_data_stale:held
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "fitgauge can't read one of its sources."
            description: "The source {{ $labels.source }} is not working, so what depends on it is old or absent. fitgauge's log names the cause."
            runbook_url: "http://localhost:10093/runbooks#fitgaugedatastale"
        - alert: FitgaugeExporterAbsent
          expr: |-
            (max by (cluster) (max_over_time(fitgauge_build_info[1d])) unless max by (cluster) (fitgauge_build_info))
            or absent_over_time(fitgauge_build_info[1d])
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "fitgauge is not being scraped."
            description: "No fitgauge metrics arrive, so its other alerts can't fire. Check its pod, and its target in Prometheus. After a new install, see that Prometheus selects the labels of its ServiceMonitor."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeexporterabsent"
        - record: alert:fitgauge_history_not_kept:held
          expr: |-
            group by (cluster) (fitgauge_source_up unless ignoring (source) fitgauge_source_up{source="state_file"})
            or (
              alert:fitgauge_history_not_kept:held offset 1s
              and on (cluster) last_over_time(fitgauge_source_up[15m])
              unless on (cluster) fitgauge_source_up
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeHistoryNotKept
          expr: |-
            group by (cluster) (fitgauge_source_up unless ignoring (source) fitgauge_source_up{source="state_file"})
            or alert:fitgauge_history_not_kept:held
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "fitgauge has no volume for its history."
            description: "Each restart of fitgauge loses its history and its change ledger, and so the rollback of a harmful cut. Set the chart's value persistence.enabled=true, which needs a default StorageClass."
            runbook_url: "http://localhost:10093/runbooks#fitgaugehistorynotkept"
        - record: alert:fitgauge_idle_node_blocked:held
          expr: |-
            max by (cluster, node_pool, node) (fitgauge_node_scale_down_blocked) == 1
            or (
              alert:fitgauge_idle_node_blocked:held offset 1s
              and on (cluster, node_pool, node) last_over_time(fitgauge_node_scale_down_blocked[15m])
              unless on (cluster, node_pool, node) fitgauge_node_scale_down_blocked
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeIdleNodeBlocked
          expr: |-
            max by (cluster, node_pool, node) (fitgauge_node_scale_down_blocked) == 1
            or alert:fitgauge_idle_node_blocked:held
          for: 6h
          labels:
            severity: info
          annotations:
            summary: "An idle node can't be removed."
            description: "Node {{ $labels.node }} is idle, but pinned by{{ range printf \"fitgauge_scale_down_blocker{cluster=%q,node=%q}\" $labels.cluster $labels.node | printf \"%[1]s or on () last_over_time(%[1]s[15m])\" | printf \"topk(5, max by (namespace, pod, reason) (%s))\" | query | sortByLabel \"pod\" }} {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ else }}itself{{ end }} ({{ .Labels.reason }}){{ end }}. Apply the remedy for each reason."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeidlenodeblocked"
        - record: alert:fitgauge_memory_leak:held
          expr: |-
            min by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_memory_exhaustion_seconds) < 72 * 3600
            or (
              alert:fitgauge_memory_leak:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container) last_over_time(fitgauge_workload_memory_exhaustion_seconds[15m])
              unless on (cluster, namespace, workload_kind, workload, container) fitgauge_workload_memory_exhaustion_seconds
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
            or (alert:fitgauge_memory_leak:held offset 1s and on (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_measured_replicas < fitgauge_workload_replicas and fitgauge_workload_measured_replicas < max_over_time(fitgauge_workload_measured_replicas[4m])))
        - alert: FitgaugeMemoryLeak
          expr: |-
            (
              min by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_memory_exhaustion_seconds) < 72 * 3600
              or alert:fitgauge_memory_leak:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              min by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_memory_exhaustion_seconds) < 72 * 3600
              or alert:fitgauge_memory_leak:held
            )
          for: 2h
          labels:
            severity: warning
          annotations:
            summary: "A container's memory keeps growing."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}{{ with printf \"fitgauge_workload_memory_worst_replica_info{cluster=%q,namespace=%q,workload_kind=%q,workload=%q,container=%q}\" $labels.cluster $labels.namespace $labels.workload_kind $labels.workload $labels.container | printf \"%[1]s or on () last_over_time(%[1]s[15m])\" | query }} (pod {{ . | first | label \"worst_pod\" }} on {{ . | first | label \"node\" }}){{ end }} will run out of memory in about {{ $value | humanizeDuration }}. Restart it before then, and find the leak."
            runbook_url: "http://localhost:10093/runbooks#fitgaugememoryleak"
        - record: alert:fitgauge_node_over_utilized:held
          expr: |-
            max by (cluster, node_pool, node) (fitgauge_node_utilization_ratio{basis="usage",resource=~"cpu|memory"}) > 0.9
            or (
              alert:fitgauge_node_over_utilized:held offset 1s
              and on (cluster, node_pool, node) last_over_time(fitgauge_node_utilization_ratio{basis="usage"}[15m])
              unless on (cluster, node_pool, node) fitgauge_node_utilization_ratio{basis="usage"}
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
            or (alert:fitgauge_node_over_utilized:held offset 1s and on (cluster, node) (last_over_time(fitgauge_node_utilization_ratio{basis="usage"}[4m]) unless on (cluster, node, resource) fitgauge_node_utilization_ratio{basis="usage"}) and on (cluster, node) fitgauge_node_memory_allocatable_bytes)
        - alert: FitgaugeNodeOverUtilized
          expr: |-
            max by (cluster, node_pool, node) (fitgauge_node_utilization_ratio{basis="usage",resource=~"cpu|memory"}) > 0.9
            or alert:fitgauge_node_over_utilized:held
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "A node is running out of CPU or memory."
            description: "Node {{ $labels.node }} uses {{ $value | humanizePercentage }} of its CPU or memory. Raise the requests of the pods that exceed theirs, or move some."
            runbook_url: "http://localhost:10093/runbooks#fitgaugenodeoverutilized"
        - record: alert:fitgauge_node_pool_under_utilized:held
          expr: |-
            node_pool:fitgauge_cpu_requested:ratio < 0.3
            and node_pool:fitgauge_memory_requested:ratio < 0.3
            and max by (cluster, node_pool) (fitgauge_node_pool_nodes) >= 3
            or (
              alert:fitgauge_node_pool_under_utilized:held offset 1s
              and on (cluster, node_pool) last_over_time(node_pool:fitgauge_cpu_requested:ratio[15m])
              unless on (cluster, node_pool) node_pool:fitgauge_cpu_requested:ratio
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeNodePoolUnderUtilized
          expr: |-
            node_pool:fitgauge_cpu_requested:ratio < 0.3
            and node_pool:fitgauge_memory_requested:ratio < 0.3
            and max by (cluster, node_pool) (fitgauge_node_pool_nodes) >= 3
            or alert:fitgauge_node_pool_under_utilized:held
          for: 6h
          labels:
            severity: info
          annotations:
            summary: "A node pool is mostly empty."
            description: "Pods request {{ $value | humanizePercentage }} of the CPU of pool {{ $labels.node_pool }}, and little of its memory. Lower its minimum size, or remove what blocks scale-down."
            runbook_url: "http://localhost:10093/runbooks#fitgaugenodepoolunderutilized"
        - record: alert:fitgauge_oom_killed:held
          expr: |-
            time() - max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_last_oom_timestamp_seconds) < 1800
            or (
              alert:fitgauge_oom_killed:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container) last_over_time(fitgauge_workload_last_oom_timestamp_seconds[15m])
              unless on (cluster, namespace, workload_kind, workload, container) fitgauge_workload_last_oom_timestamp_seconds
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeOomKilled
          expr: |-
            (
              time() - max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_last_oom_timestamp_seconds) < 1800
              or alert:fitgauge_oom_killed:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              time() - max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_last_oom_timestamp_seconds) < 1800
              or alert:fitgauge_oom_killed:held
            )
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: "A container was OOM-killed."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} was killed for lack of memory. Raise its limit and its request, or fix the leak."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeoomkilled"
        - record: alert:fitgauge_oom_risk:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_usage_to_limit_ratio{resource="memory"}) > 0.9
            or (
              alert:fitgauge_oom_risk:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container) last_over_time(fitgauge_workload_usage_to_limit_ratio{resource="memory"}[15m])
              unless on (cluster, namespace, workload_kind, workload, container) fitgauge_workload_usage_to_limit_ratio{resource="memory"}
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
            or (alert:fitgauge_oom_risk:held offset 1s and on (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_measured_replicas < fitgauge_workload_replicas and fitgauge_workload_measured_replicas < max_over_time(fitgauge_workload_measured_replicas[4m])))
        - alert: FitgaugeOomRisk
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_usage_to_limit_ratio{resource="memory"}) > 0.9
              or alert:fitgauge_oom_risk:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_usage_to_limit_ratio{resource="memory"}) > 0.9
              or alert:fitgauge_oom_risk:held
            )
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "A container is close to its memory limit."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}{{ with printf \"fitgauge_workload_memory_worst_replica_info{cluster=%q,namespace=%q,workload_kind=%q,workload=%q,container=%q}\" $labels.cluster $labels.namespace $labels.workload_kind $labels.workload $labels.container | printf \"%[1]s or on () last_over_time(%[1]s[15m])\" | query }} (pod {{ . | first | label \"worst_pod\" }} on {{ . | first | label \"node\" }}){{ end }} uses {{ $value | humanizePercentage }} of its memory limit. Raise the limit, or find out what grew."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeoomrisk"
        - record: alert:fitgauge_quota_rejects_pods:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload) (fitgauge_workload_finding{reason="QuotaRejectsPods"})
            or (
              alert:fitgauge_quota_rejects_pods:held offset 1s
              and on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_workload_finding{reason="QuotaRejectsPods"}[15m])
              unless on (cluster, namespace, workload_kind, workload) fitgauge_workload_finding{reason="QuotaRejectsPods"}
              and on (cluster) cluster:fitgauge_complete:bool == 0
            )
        - alert: FitgaugeQuotaRejectsPods
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload) (fitgauge_workload_finding{reason="QuotaRejectsPods"})
              or alert:fitgauge_quota_rejects_pods:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload) (fitgauge_workload_finding{reason="QuotaRejectsPods"})
              or alert:fitgauge_quota_rejects_pods:held
            )
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "A quota or a LimitRange refuses a workload's pods."
            description: "New pods of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} are refused. Free unused requests in the namespace, raise the quota, or fit the pod to the LimitRange."
            runbook_url: "http://localhost:10093/runbooks#fitgaugequotarejectspods"
        - record: alert:fitgauge_regressed_after_resize:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_finding{reason="RegressedAfterResize"})
            or (
              alert:fitgauge_regressed_after_resize:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container) last_over_time(fitgauge_workload_finding{reason="RegressedAfterResize"}[15m])
              unless on (cluster, namespace, workload_kind, workload, container) fitgauge_workload_finding{reason="RegressedAfterResize"}
              and on (cluster) cluster:fitgauge_complete:bool == 0
            )
        - alert: FitgaugeRegressedAfterResize
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_finding{reason="RegressedAfterResize"})
              or alert:fitgauge_regressed_after_resize:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_finding{reason="RegressedAfterResize"})
              or alert:fitgauge_regressed_after_resize:held
            )
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: "A workload got worse after its resources were cut."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} has had more OOM kills, evictions, restarts or throttling since a cut. The advice is now the rollback: apply the patch from `fitgauge report --format patch`."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeregressedafterresize"
        - record: alert:fitgauge_request_reverted:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_finding{reason="RequestReverted"})
            or (
              alert:fitgauge_request_reverted:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container) last_over_time(fitgauge_workload_finding{reason="RequestReverted"}[15m])
              unless on (cluster, namespace, workload_kind, workload, container) fitgauge_workload_finding{reason="RequestReverted"}
              and on (cluster) cluster:fitgauge_complete:bool == 0
            )
        - alert: FitgaugeRequestReverted
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_finding{reason="RequestReverted"})
              or alert:fitgauge_request_reverted:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_finding{reason="RequestReverted"})
              or alert:fitgauge_request_reverted:held
            )
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "A changed request went back to its old value."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} has its old request again. If that was not meant, commit the change where GitOps reads it. If the change was a cut that did harm, leave it: the advice and the patch are now the rollback."
            runbook_url: "http://localhost:10093/runbooks#fitgaugerequestreverted"
        - record: alert:fitgauge_sandbox_failure:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload) (fitgauge_workload_finding{reason="SandboxFailure"})
            or (
              alert:fitgauge_sandbox_failure:held offset 1s
              and on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_workload_finding{reason="SandboxFailure"}[15m])
              unless on (cluster, namespace, workload_kind, workload) fitgauge_workload_finding{reason="SandboxFailure"}
              and on (cluster) cluster:fitgauge_complete:bool == 0
            )
        - alert: FitgaugeSandboxFailure
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload) (fitgauge_workload_finding{reason="SandboxFailure"})
              or alert:fitgauge_sandbox_failure:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload) (fitgauge_workload_finding{reason="SandboxFailure"})
              or alert:fitgauge_sandbox_failure:held
            )
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "A pod's sandbox or container fails to start."
            description: "A pod of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} can't start. Read its events, and raise its memory limit if that is a few Mi."
            runbook_url: "http://localhost:10093/runbooks#fitgaugesandboxfailure"
        - record: alert:fitgauge_sidecar_overhead_high:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload) (
              (
                fitgauge_sidecar_overhead_ratio{resource="cpu",basis="requests"} > 0.4
                and on (cluster, namespace, workload_kind, workload)
                sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_request_cores{role="sidecar"})) > 0.25
              )
              or (
                fitgauge_sidecar_overhead_ratio{resource="memory",basis="requests"} > 0.4
                and on (cluster, namespace, workload_kind, workload)
                sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_request_bytes{role="sidecar"})) > 0.5 * 2^30
              )
            )
            or (
              alert:fitgauge_sidecar_overhead_high:held offset 1s
              and on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_sidecar_overhead_ratio{basis="requests"}[15m])
              unless on (cluster, namespace, workload_kind, workload) fitgauge_sidecar_overhead_ratio{basis="requests"}
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
        - alert: FitgaugeSidecarOverheadHigh
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload) (
                (
                  fitgauge_sidecar_overhead_ratio{resource="cpu",basis="requests"} > 0.4
                  and on (cluster, namespace, workload_kind, workload)
                  sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_request_cores{role="sidecar"})) > 0.25
                )
                or (
                  fitgauge_sidecar_overhead_ratio{resource="memory",basis="requests"} > 0.4
                  and on (cluster, namespace, workload_kind, workload)
                  sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_request_bytes{role="sidecar"})) > 0.5 * 2^30
                )
              )
              or alert:fitgauge_sidecar_overhead_high:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload) (
                (
                  fitgauge_sidecar_overhead_ratio{resource="cpu",basis="requests"} > 0.4
                  and on (cluster, namespace, workload_kind, workload)
                  sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_request_cores{role="sidecar"})) > 0.25
                )
                or (
                  fitgauge_sidecar_overhead_ratio{resource="memory",basis="requests"} > 0.4
                  and on (cluster, namespace, workload_kind, workload)
                  sum by (cluster, namespace, workload_kind, workload) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_request_bytes{role="sidecar"})) > 0.5 * 2^30
                )
              )
              or alert:fitgauge_sidecar_overhead_high:held
            )
          for: 6h
          labels:
            severity: info
          annotations:
            summary: "Sidecars take a large share of a workload's requests."
            description: "Sidecars are {{ $value | humanizePercentage }} of the requests of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}. Lower the injector's default, or size them by annotation."
            runbook_url: "http://localhost:10093/runbooks#fitgaugesidecaroverheadhigh"
        - record: alert:fitgauge_usage_above_request:held
          expr: |-
            max by (cluster, namespace, workload_kind, workload, container, resource) (
              (
                fitgauge_workload_usage_to_request_ratio{resource="cpu"} > 2
                and on (cluster, namespace, workload_kind, workload, container)
                sum by (cluster, namespace, workload_kind, workload, container) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_excess_cores)) > 0.5
              )
              or (
                fitgauge_workload_usage_to_request_ratio{resource="memory"} > 2
                and on (cluster, namespace, workload_kind, workload, container)
                sum by (cluster, namespace, workload_kind, workload, container) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_excess_bytes)) > 0.25 * 2^30
              )
            )
            or (
              alert:fitgauge_usage_above_request:held offset 1s
              and on (cluster, namespace, workload_kind, workload, container, resource) last_over_time(fitgauge_workload_usage_to_request_ratio[15m])
              unless on (cluster, namespace, workload_kind, workload, container, resource) fitgauge_workload_usage_to_request_ratio
              unless on (cluster) min_over_time(cluster:fitgauge_complete:bool[5m]) == 1
            )
            or (alert:fitgauge_usage_above_request:held offset 1s and on (cluster, namespace, workload_kind, workload, container) (fitgauge_workload_measured_replicas < fitgauge_workload_replicas and fitgauge_workload_measured_replicas < max_over_time(fitgauge_workload_measured_replicas[4m])))
        - alert: FitgaugeUsageAboveRequest
          expr: |-
            (
              max by (cluster, namespace, workload_kind, workload, container, resource) (
                (
                  fitgauge_workload_usage_to_request_ratio{resource="cpu"} > 2
                  and on (cluster, namespace, workload_kind, workload, container)
                  sum by (cluster, namespace, workload_kind, workload, container) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_excess_cores)) > 0.5
                )
                or (
                  fitgauge_workload_usage_to_request_ratio{resource="memory"} > 2
                  and on (cluster, namespace, workload_kind, workload, container)
                  sum by (cluster, namespace, workload_kind, workload, container) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_excess_bytes)) > 0.25 * 2^30
                )
              )
              or alert:fitgauge_usage_above_request:held
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              max by (cluster, namespace, workload_kind, workload, container, resource) (
                (
                  fitgauge_workload_usage_to_request_ratio{resource="cpu"} > 2
                  and on (cluster, namespace, workload_kind, workload, container)
                  sum by (cluster, namespace, workload_kind, workload, container) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_cpu_excess_cores)) > 0.5
                )
                or (
                  fitgauge_workload_usage_to_request_ratio{resource="memory"} > 2
                  and on (cluster, namespace, workload_kind, workload, container)
                  sum by (cluster, namespace, workload_kind, workload, container) (max by (cluster, namespace, workload_kind, workload, container, node_pool, role) (fitgauge_workload_memory_excess_bytes)) > 0.25 * 2^30
                )
              )
              or alert:fitgauge_usage_above_request:held
            )
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: "A container uses far more than it requests."
            description: "Container {{ $labels.container }} of {{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} uses {{ $value | printf \"%.1f\" }} times its {{ $labels.resource }} request. Raise the request, so that the scheduler leaves room for it."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeusageaboverequest"
        - alert: FitgaugeWorkloadOversized
          expr: |-
            (
              (
                (
                  (avg_over_time(workload:fitgauge_cpu_waste_cores:sum[1h]) > 0.5)
                  / avg_over_time(workload:fitgauge_cpu_scheduled_cores:sum[1h]) > 0.5
                  unless (
                    (workload:fitgauge_cpu_waste_cores:sum <= 0.5 or workload:fitgauge_cpu_waste_cores:sum / workload:fitgauge_cpu_scheduled_cores:sum <= 0.5)
                    and on (cluster, namespace, workload_kind, workload) fitgauge_workload_cpu_reclaimable_cores
                  )
                )
                or (
                  (avg_over_time(workload:fitgauge_memory_waste_bytes:sum[1h]) > 1 * 2^30)
                  / avg_over_time(workload:fitgauge_memory_scheduled_bytes:sum[1h]) > 0.5
                  unless (
                    (workload:fitgauge_memory_waste_bytes:sum <= 1 * 2^30 or workload:fitgauge_memory_waste_bytes:sum / workload:fitgauge_memory_scheduled_bytes:sum <= 0.5)
                    and on (cluster, namespace, workload_kind, workload) fitgauge_workload_memory_reclaimable_bytes
                  )
                )
              )
              unless on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_workload_oversize_allowed[1h])
              unless on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_workload_replicas{workload="(other)"}[1h])
            ) * on (cluster, namespace, workload_kind, workload) group_left (team) workload:fitgauge_team:info
            or on (cluster, namespace, workload_kind, workload) (
              (
                (
                  (avg_over_time(workload:fitgauge_cpu_waste_cores:sum[1h]) > 0.5)
                  / avg_over_time(workload:fitgauge_cpu_scheduled_cores:sum[1h]) > 0.5
                  unless (
                    (workload:fitgauge_cpu_waste_cores:sum <= 0.5 or workload:fitgauge_cpu_waste_cores:sum / workload:fitgauge_cpu_scheduled_cores:sum <= 0.5)
                    and on (cluster, namespace, workload_kind, workload) fitgauge_workload_cpu_reclaimable_cores
                  )
                )
                or (
                  (avg_over_time(workload:fitgauge_memory_waste_bytes:sum[1h]) > 1 * 2^30)
                  / avg_over_time(workload:fitgauge_memory_scheduled_bytes:sum[1h]) > 0.5
                  unless (
                    (workload:fitgauge_memory_waste_bytes:sum <= 1 * 2^30 or workload:fitgauge_memory_waste_bytes:sum / workload:fitgauge_memory_scheduled_bytes:sum <= 0.5)
                    and on (cluster, namespace, workload_kind, workload) fitgauge_workload_memory_reclaimable_bytes
                  )
                )
              )
              unless on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_workload_oversize_allowed[1h])
              unless on (cluster, namespace, workload_kind, workload) last_over_time(fitgauge_workload_replicas{workload="(other)"}[1h])
            )
          for: 6h
          labels:
            severity: info
          annotations:
            summary: "A workload requests far more than it needs."
            description: "{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} could give up {{ with printf \"workload:fitgauge_cpu_waste_cores:sum{cluster=%q,namespace=%q,workload_kind=%q,workload=%q}\" $labels.cluster $labels.namespace $labels.workload_kind $labels.workload | printf \"%[1]s or on () last_over_time(%[1]s[15m])\" | query }}{{ . | first | value | printf \"%.2f\" }} cores{{ else }}some CPU{{ end }} and {{ with printf \"workload:fitgauge_memory_waste_bytes:sum{cluster=%q,namespace=%q,workload_kind=%q,workload=%q}\" $labels.cluster $labels.namespace $labels.workload_kind $labels.workload | printf \"%[1]s or on () last_over_time(%[1]s[15m])\" | query }}{{ . | first | value | humanize1024 }}B{{ else }}some memory{{ end }}. Lower its requests to the advice in `fitgauge report`."
            runbook_url: "http://localhost:10093/runbooks#fitgaugeworkloadoversized"
---
# Source: fitgauge/templates/servicemonitor.yaml
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/instance: fitgauge
    app.kubernetes.io/name: fitgauge
    app.kubernetes.io/version: 0.2.0
  name: fitgauge
  namespace: fitgauge
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fitgauge
      app.kubernetes.io/instance: "fitgauge"
  endpoints:
    - port: metrics
      interval: 30s
      scrapeTimeout: 10s
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: "namespace|pod|container"}
