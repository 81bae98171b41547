apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 6
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
      - name: web
        image: web:1
        resources:
          requests:
            cpu: ${STOREFRONT_CPU}
            memory: 4Gi
          limits:
            memory: 6Gi
