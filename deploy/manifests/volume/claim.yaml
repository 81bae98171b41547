apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: state-fitgauge-0  # the chart's name for it, so that a move to Helm keeps the history
  namespace: fitgauge
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
