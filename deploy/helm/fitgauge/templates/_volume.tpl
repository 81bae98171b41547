{{/*
Whether each replica gets a volume. A claim that can't be filled leaves its pod Pending, so `auto` asks for one only
where the cluster shows that it will be. `helm template` and Argo CD see no cluster, and so never do.

Gives YAML: `claimed: true`, or `lacking` with the reason for the notes, or neither if the values bring their own folder.
*/}}
{{- define "fitgauge.volume" }}
{{- $enabled := toString .Values.persistence.enabled }}
{{- if eq $enabled "true" }}
claimed: true
{{- else if contains " --state-dir" (print " " (join " " .Values.extraArgs)) }}
{{- else if eq $enabled "false" }}
lacking: persistence.enabled is false
{{- else }}
{{- /* A refused lookup ends the install, and a template can't catch that. Helm's error does quote this name. */}}
{{- include "set persistence.enabled to true or false if you may not read this" . }}
{{- end }}
{{- end }}

{{- define "set persistence.enabled to true or false if you may not read this" }}
{{- $name := include "fitgauge.fullname" . }}
{{- /* Only an installer who makes a ClusterRole is taken to have rights beyond the namespace. */}}
{{- $clusterWide := and .Values.rbac.create (include "fitgauge.clusterRules" .) }}
{{- $mayHaveClaims := $clusterWide }}
{{- if and .Release.IsUpgrade (not $clusterWide) }}
{{- $mayHaveClaims = not (lookup "apps/v1" "Deployment" .Release.Namespace $name) }}
{{- end }}

{{- /* A claim that is bound holds history, and is used whatever has become of its class. */}}
{{- $wanted := max 1 .Values.replicas | int }}
{{- $bound := 0 }}
{{- $unbound := list }}
{{- range $replica := until ($mayHaveClaims | empty | ternary 0 $wanted) }}
{{- with lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (printf "state-%s-%d" $name $replica) }}
{{- if .metadata.deletionTimestamp }}{{/* It goes with its pod, so a new one is needed. */}}
{{- else if eq (dig "status" "phase" "" .) "Bound" }}
{{- $bound = add1 $bound }}
{{- else }}
{{- $unbound = append $unbound . }}
{{- end }}
{{- end }}
{{- end }}

{{- $obstacle := "" }}
{{- if lt $bound $wanted }}
{{- $obstacle = "an install that makes no ClusterRole does not look for a StorageClass" }}
{{- if $clusterWide }}
{{- $claims := dict "root" . "unbound" $unbound "new" (sub $wanted (add $bound (len $unbound))) "first" (not (or $bound $unbound)) }}
{{- $obstacle = include "fitgauge.obstacles" $claims | trim | splitList "\n" | first }}
{{- end }}
{{- end }}

{{- if not $obstacle }}
claimed: true
{{- else if $bound }}
{{- fail (printf "one replica has a volume, and the other might get none: %s. Set replicas=1, or persistence.enabled=true to claim one all the same" $obstacle) }}
{{- else }}
lacking: {{ quote $obstacle }}
{{- end }}
{{- end }}

{{/* A line for each reason why `new` claims and the `unbound` ones would not give a folder that can be written. */}}
{{- define "fitgauge.obstacles" }}
{{- $values := .root.Values }}
{{- $named := $values.persistence.storageClass }}
{{- $classes := list }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" }}
{{- if empty $named | ternary (has "true" (values $marks)) (eq .metadata.name (toString $named)) }}
{{- $classes = append $classes . }}
{{- end }}
{{- end }}

{{- if not $classes }}
{{ empty $named | ternary "no default StorageClass" (print "no StorageClass " $named) }} was seen
{{- else if and (gt (len $classes) 1) (semverCompare "<1.26.0-0" .root.Capabilities.KubeVersion.Version) }}
several StorageClasses are the default, which Kubernetes allows only from 1.26
{{- else }}
{{- /* Of several defaults, Kubernetes takes the newest, and then the first by name, which is how they are listed. */}}
{{- $class := first $classes }}
{{- range $classes }}
{{- if gt .metadata.creationTimestamp $class.metadata.creationTimestamp }}{{ $class = . }}{{ end }}
{{- end }}
{{- include "fitgauge.provisionerObstacle" $class }}
{{- range .unbound }}
{{- if ne (.spec.storageClassName | default "") $class.metadata.name }}
the claim {{ .metadata.name }} has no volume, and is not of StorageClass {{ $class.metadata.name }}; delete it
{{- end }}
{{- end }}
{{- if .new }}
{{- include "fitgauge.limitObstacles" (set . "class" $class.metadata.name) }}
{{- end }}
{{- end }}

{{- if not (or (include "fitgauge.onOpenShift" .root) (hasKey ($values.podSecurityContext | default dict) "fsGroup")) }}
without podSecurityContext.fsGroup the pod might not be able to write to a volume
{{- end }}
{{- end }}

{{/*
Takes a StorageClass. Kubernetes's built-in provisioners only hand the work to a CSI driver, which may not be there: on
EKS, `gp2` exists without it. The others have no driver, such as `no-provisioner` for volumes that are made by hand.
*/}}
{{- define "fitgauge.provisionerObstacle" }}
{{- $drivers := dict "aws-ebs" "ebs.csi.aws.com" "gce-pd" "pd.csi.storage.gke.io" "azure-disk" "disk.csi.azure.com" "azure-file" "file.csi.azure.com" "cinder" "cinder.csi.openstack.org" "vsphere-volume" "csi.vsphere.vmware.com" "portworx-volume" "pxd.portworx.com" }}
{{- if hasPrefix "kubernetes.io/" .provisioner }}
{{- $driver := get $drivers (trimPrefix "kubernetes.io/" .provisioner) }}
{{- if not $driver }}
StorageClass {{ .metadata.name }} makes no volumes ({{ .provisioner }})
{{- else if not (lookup "storage.k8s.io/v1" "CSIDriver" "" $driver) }}
StorageClass {{ .metadata.name }} needs the CSI driver {{ $driver }}, which is not installed
{{- end }}
{{- end }}
{{- end }}

{{/* Helm would not notice these refusals: the claims are made later, by the StatefulSet's controller. */}}
{{- define "fitgauge.limitObstacles" }}
{{- $namespace := .root.Release.Namespace }}
{{- $size := include "fitgauge.quantity" .root.Values.persistence.size | float64 }}
{{- $needs := dict "count/persistentvolumeclaims" .new "count/statefulsets.apps" (ternary 1 0 .first) }}
{{- range $prefix := list "" (print .class ".storageclass.storage.k8s.io/") }}
{{- $_ := set $needs (print $prefix "persistentvolumeclaims") $.new }}
{{- $_ := set $needs (print $prefix "requests.storage") (mulf $size $.new) }}
{{- end }}
{{- range $quota := (lookup "v1" "ResourceQuota" $namespace "").items }}
{{- range $resource, $hard := $quota.spec.hard }}
{{- with get $needs $resource }}
{{- $used := include "fitgauge.quantity" (dig "status" "used" $resource "0" $quota) }}
{{- if gt (addf $used .) (include "fitgauge.quantity" $hard | float64) }}
ResourceQuota {{ $quota.metadata.name }} has too little {{ $resource }} left
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range $range := (lookup "v1" "LimitRange" $namespace "").items }}
{{- range $range.spec.limits }}
{{- $least := include "fitgauge.quantity" (dig "min" "storage" $size .) | float64 }}
{{- $most := include "fitgauge.quantity" (dig "max" "storage" $size .) | float64 }}
{{- if and (eq .type "PersistentVolumeClaim") (or (lt $size $least) (gt $size $most)) }}
LimitRange {{ $range.metadata.name }} allows no claim of persistence.size
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A Kubernetes quantity as a number. */}}
{{- define "fitgauge.quantity" }}
{{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 }}
{{- $unit := regexFind "[a-zA-Z]*$" (toString .) }}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) }}
{{- end }}
