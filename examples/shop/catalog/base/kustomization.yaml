resources:
- deployment.yaml
