"""Where containers and their resources are in a Kubernetes object, operators' resources included.

An object is plain data that nothing has validated (`objects`). The table in `kinds` says where its kind keeps a pod
template or, for an operator's resource, which fields size which containers, and on what terms (`operators`).
`containers.declared_in` follows the table, and gives each container with its amounts and the path to them. For a
Deployment `web` with one container:

    Declared(container="app", path=("spec", "template", "spec", "containers", 0, "resources"), workload="web", ...)

Whatever reads or writes resources goes by that path, and so need not know the kind. `workloads` is for manifests that
come without their overlay, as those of `--templates` and `--expect` do: it finds the names that they run with.
"""
