# The demo stands in for both clusters. Yours would have, say, [--exporter, "https://fitgauge.staging.example"].
clusters:
- name: production
  entry: clusters/production
  args: [--demo]
- name: staging
  entry: clusters/staging
  args: [--demo]
