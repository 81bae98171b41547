# An example of values for kube-prometheus-stack's own chart: advice becomes tickets, and fitgauge's other alerts page.
# Helm replaces lists whole. If you have routes and receivers already, add these to them, with the advice route first.
alertmanager:
  config:
    route:
      routes:
        - receiver: tickets
          matchers: ['alertname =~ "Fitgauge.*"', 'severity = "advice"']
          group_by: [cluster, namespace, alertname]
          group_wait: 10m
          group_interval: 6h
          repeat_interval: 4d  # Alertmanager forgets what it sent after five days
        - receiver: on-call
          matchers: ['alertname =~ "Fitgauge.*"']
    receivers:
      - name: "null"  # the stack's default route needs it
      - name: tickets
        webhook_configs: [{url: "http://tickets.example/alerts"}]
      - name: on-call
        webhook_configs: [{url: "http://on-call.example/alerts"}]
