resources:
- catalog.yaml
- storefront.yaml
