apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
      - name: jvm
        image: jvm:1
        env:
        - name: JAVA_TOOL_OPTIONS
          value: -Xms3g -Xmx3g
        resources:
          requests:
            cpu: 500m
            memory: 4Gi
          limits:
            memory: 4Gi
