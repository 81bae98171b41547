apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: shop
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
            cpu: "2"  # for the spring sale
            memory: 4Gi
          limits:
            memory: 6Gi
