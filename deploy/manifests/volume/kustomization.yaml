# Keeps history and the change ledger on a volume of the default StorageClass.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - claim.yaml
patches:
  - target: {kind: Deployment, name: fitgauge}
    patch: |
      # In a rolling update, the new pod would wait for a volume that the old one holds.
      - {op: add, path: /spec/strategy, value: {type: Recreate}}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --state-dir=/var/lib/fitgauge}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: state, mountPath: /var/lib/fitgauge}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: state, persistentVolumeClaim: {claimName: state-fitgauge-0}}}
