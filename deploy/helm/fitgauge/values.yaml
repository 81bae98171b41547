image:
  repository: fitgauge  # no image is published: build one and push it to your registry
  tag: ""  # by default the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""
commonLabels: {}

replicas: 1  # or 2, for availability; each reads the whole cluster, and the rules take the larger advice
# For up to 10,000 pods. docs/performance.md has a table for larger clusters.
resources:
  requests: {cpu: 20m, memory: 192Mi}
  limits: {memory: 512Mi}

namespaces: []  # only these, with a Role in each; by default the whole cluster. Node loads are then unknown
usageSource: metrics-api  # or kubelet, prometheus, none
detail: workload  # or pod
interval: 30s
logLevel: info
config: {}  # fitgauge's config file, such as:
#  advice:
#    lowerLimits: false  # whether a memory limit may ever be advised downwards
#    rules:  # every rule that matches applies, later ones over earlier ones; names are glob patterns
#    - match: {namespace: shop, workload: "led*", container: app, selector: "tier=db"}
#      profile: conservative
#      minCpu: 500m  # and minMemory, maxCpu, maxMemory
#      lowerLimits: true
#    - match: {namespace: kube-system}
#      ignore: true
#  teams: {labels: [team, owner]}  # of pods, else of Namespaces; alerts get the label `team`
#  prices: {instanceTypes: {m6i.2xlarge: 0.384}}  # for an hour
#  packing:
#    candidates: [{name: r6i.xlarge, cpu: 3920m, memory: 30Gi, pods: 58, hour: 0.252}]
extraArgs: []
env: []
extraVolumes: []
extraVolumeMounts: []

kubelet:
  caConfigMap: ""  # with the key ca.crt; by default the cluster's CA
  insecureSkipTlsVerify: false

backfill:  # history from the cAdvisor series in a Prometheus, Thanos or Mimir
  url: ""  # such as http://prometheus-operated.monitoring:9090, or none; by default it is looked for
  auth: ""  # aws, gcp or azure, with an image built with that extra; docs/prometheus.md has the identity's values
  selector: ""  # such as cluster="prod"
  headers: []  # such as "X-Scope-OrgID: team"
  username: ""
  existingSecret: ""
  bearerTokenKey: ""  # these three name keys of that Secret
  passwordKey: ""
  caKey: ""

persistence:  # a volume for each replica's history and change ledger; makes it a StatefulSet
  # true, false, or auto: where Helm sees that a claim would be filled. Argo CD and `helm template` see nothing: set true.
  # auto reads StorageClasses, CSIDrivers, claims, quotas and LimitRanges; if you may not, set true or false.
  enabled: auto
  size: 1Gi  # neither this nor the class can change while the StatefulSet exists
  storageClass: ""  # by default the cluster's default

rbac:
  create: true
  readNodes: true  # false with `namespaces` needs no ClusterRole, and loses node pools and node metrics
serviceAccount:
  create: true
  name: ""
  annotations: {}

openshift: false  # leave the user and group ids to OpenShift
tls:
  source: none  # or openshift, certManager, existingSecret
  existingSecret: ""  # with tls.crt, tls.key and ca.crt
  issuerRef: {}  # for certManager, such as {kind: ClusterIssuer, name: internal}
  clientCaSecret: ""  # with ca.crt: ask for client certificates
auth:
  basicUsers: {}  # name: bcrypt hash
  kubernetes:
    enabled: false  # TokenReview and SubjectAccessReview; needs TLS
    readers: []  # RBAC subjects that may get /metrics and /report

service:
  port: 10093
  annotations: {}
probePort: 10094
networkPolicy:
  enabled: false
  from: []  # who may scrape; by default anyone, on that port only
  egress: []  # by default not restricted, since the API server's address differs by cluster; allow Prometheus too

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}

dashboards:
  enabled: true
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}

prometheus:
  monitor:
    enabled: auto  # true, false, or auto: where the Prometheus operator's CRDs are installed
    additionalLabels: {}  # kube-prometheus-stack needs {release: ITS-RELEASE-NAME}
    interval: 30s
    scrapeTimeout: 10s
    tlsConfig: {}  # laid over the one that follows from `tls`
    authorization: {}  # by default, with Kubernetes authentication, Prometheus's own token
    basicAuth: {}
    relabelings: []
    metricRelabelings: []
  rules:
    enabled: auto
    additionalLabels: {}
    alertLabels: {}  # on every alert; a `team` here overrides those from config.teams
    maxGap: 15m  # how long an alert keeps its state while fitgauge's data is missing
    runbookUrl: ""  # your ingress's /runbooks, or a copy of docs/runbooks.md; by default /runbooks through a port-forward

alerts:
  workloadOversized: {enabled: true, severity: info, for: 6h, window: 1h, share: 0.5, cpuCores: 0.5, memoryGiB: 1}
  oomRisk: {enabled: true, severity: warning, for: 5m, ratio: 0.9}
  oomKilled: {enabled: true, severity: warning, for: 1m, withinSeconds: 1800}
  usageAboveRequest: {enabled: true, severity: warning, for: 1h, ratio: 2, cpuCores: 0.5, memoryGiB: 0.25}
  sidecarOverheadHigh: {enabled: true, severity: info, for: 6h, share: 0.4, cpuCores: 0.25, memoryGiB: 0.5}
  nodeOverUtilized: {enabled: true, severity: warning, for: 30m, ratio: 0.9}
  nodePoolUnderUtilized: {enabled: true, severity: info, for: 6h, ratio: 0.3, nodes: 3}
  idleNodeBlocked: {enabled: true, severity: info, for: 6h}
  sandboxFailure: {enabled: true, severity: warning, for: 10m}
  quotaRejectsPods: {enabled: true, severity: warning, for: 10m}
  cpuThrottled: {enabled: true, severity: info, for: 1h, window: 15m, ratio: 0.25}
  memoryLeak: {enabled: true, severity: warning, for: 2h, withinHours: 72}
  requestReverted: {enabled: true, severity: warning, for: 5m}
  regressedAfterResize: {enabled: true, severity: warning, for: 1m}
  exporterAbsent: {enabled: true, severity: warning, for: 10m}
  dataStale: {enabled: true, severity: warning, for: 10m}
  historyNotKept: {enabled: true, severity: warning, for: 30m}
