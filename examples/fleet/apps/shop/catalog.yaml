apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  replicas: 4
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      containers:
      - name: api
        image: api:1
        resources:
          requests:
            cpu: 1500m
            memory: 6Gi
          limits:
            memory: 6Gi
