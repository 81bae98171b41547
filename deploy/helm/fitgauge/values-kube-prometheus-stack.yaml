# For kube-prometheus-stack, installed as the release `kube-prometheus-stack` in the namespace `monitoring`.
# Under other names, change the two labels and the URL: docs/install.md says how to find them.
backfill:
  url: http://kube-prometheus-stack-prometheus.monitoring.svc:9090

prometheus:
  monitor:
    enabled: true
    additionalLabels: {release: kube-prometheus-stack}
  rules:
    enabled: true
    additionalLabels: {release: kube-prometheus-stack}

# The stack mutes `info`. `warning` might page someone, and would unmute every other info alert in the namespace.
# deploy/prometheus/stack-routes.yaml sends `advice` to tickets.
alerts:
  workloadOversized: {severity: advice}
  sidecarOverheadHigh: {severity: advice}
  nodePoolUnderUtilized: {severity: advice}
  idleNodeBlocked: {severity: advice}
  cpuThrottled: {severity: advice}
