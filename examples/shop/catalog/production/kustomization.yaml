namespace: shop
resources:
- ../base
