"""What to do about each finding and each blocker. The reference page in docs/ is generated from these."""

_AUTOSCALER = "cluster-autoscaler.kubernetes.io"
_EVICT = f"{_AUTOSCALER}/safe-to-evict"

FINDINGS = {
    "NoCpuRequest": "Set a CPU request. Without one the scheduler counts nothing, and it gets CPU last.",
    "NoMemoryRequest": "Set a memory request. Without one it is among the first to be evicted.",
    "LimitRangeDefault": "Set a request in the manifest, on init containers too; 0 is allowed.",
    "LimitTooLow": "Raise the memory limit to 32Mi or more, or remove it.",
    "SandboxFailure": "Read the pod's events. A tiny memory limit and the network plugin are the usual causes.",
    "QuotaRejectsPods": "Free the quota's unused requests or raise it; or fit the pod to the LimitRange.",
    "UnderRequested": "Raise the memory request to its use. For a static pod, edit the manifest on the node.",
    "OomKilled": "Raise the memory limit and the request, or fix the leak.",
    "Evicted": "Raise the memory request to its use; if it was for disk space, request ephemeral storage.",
    "Unschedulable": "Lower its requests, free some room, or add a node that is large enough.",
    "ResizeInfeasible": "Ask for less, or recreate the pod so that it lands on a larger node.",
    "CpuThrottled": "Raise or remove the CPU limit.",
    "GpuIdle": "Stop the idle replicas until they are needed, or take the GPU out of their requests and limits.",
    "RequestReverted": "Something set the old request again. Commit the change where GitOps reads it.",
    "RegressedAfterResize": "Merge the advice, which is now the rollback.",
    "MemoryLeak": "Restart it before it runs out, and find the leak. No request will stay enough.",
    "BadAnnotation": "Correct the fitgauge.io annotation that the workload's notes name. Until then nothing is cut.",
}

# An annotation stands between backticks, which the docs and the page show as code.
BLOCKERS = {
    "NotReplicated": f'Run it under a Deployment, StatefulSet or Job, or annotate it `{_EVICT}: "true"`.',
    "LocalStorageRequested": f'Name its volumes in `{_EVICT}-local-volumes`, or annotate it `{_EVICT}: "true"`.',
    "NotSafeToEvictAnnotation": f'Remove `{_EVICT}: "false"`, or gather such pods on a pool of their own.',
    "UnmovableKubeSystemPod": "Give it a PodDisruptionBudget that allows a disruption.",
    "NotEnoughPdb": "Add a replica, fix the unready ones, or loosen the PodDisruptionBudget.",
    "BlockedByOnCompletionPod": f'Wait for it to finish, or remove `{_EVICT}: "on-completion"`.',
    "ControllerNotFound": "Its controller is gone: delete the pod.",
    "ScaleDownDisabledAnnotation": f"Remove the node's annotation `{_AUTOSCALER}/scale-down-disabled`.",
    "ScaleDownUnreadyDisabled": "Repair or delete the node, or enable scale-down of unready nodes.",
    "DoNotDisruptAnnotation": "Remove `karpenter.sh/do-not-disrupt`, or give it a duration.",
    "MultiplePdbs": "Make sure that only one PodDisruptionBudget selects the pod.",
    "NotInitialized": "Find out why the node's startup taints or resources never became ready.",
}
