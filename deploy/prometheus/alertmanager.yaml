# An example: what can hurt goes out at once, and what only costs money waits for a weekly digest.
route:
  receiver: on-call
  group_by: [cluster, alertname, namespace]
  routes:
    - receiver: on-call
      matchers: ['alertname =~ "FitgaugeOomRisk|FitgaugeOomKilled|FitgaugeRegressedAfterResize"']
      group_wait: 0s
      group_interval: 1m
    - receiver: weekly-digest
      matchers: ['alertname =~ "Fitgauge.*"', 'severity =~ "info|advice"']
      group_by: [cluster]
      # A group is looked at once an hour, so exactly one look falls in the hour that is open.
      group_interval: 1h
      repeat_interval: 1d
      active_time_intervals: [monday-morning]
time_intervals:
  - name: monday-morning
    time_intervals:
      - weekdays: [monday]
        times: [{start_time: "09:00", end_time: "10:00"}]
receivers:
  - name: on-call
    webhook_configs: [{url: "http://on-call.example/alerts"}]
  - name: weekly-digest
    webhook_configs: [{url: "http://digest.example/alerts", send_resolved: false}]
