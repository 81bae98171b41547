"""The sizing rule for what a VerticalPodAutoscaler controls."""

from msgspec.structs import replace

from fitgauge.analysis.sizing.proposal import Facts, Size
from fitgauge.model.policies import ContainerPolicy


def controlling_policy(facts: Facts) -> ContainerPolicy | None:
    if facts.container.in_init_list:  # a VPA leaves these alone
        return None
    policies = (each.policy_for(facts.container.name) for each in facts.pod.policies.vertical_autoscalers)
    return next((policy for policy in policies if facts.resource.name in policy.resources), None)


def vertical_autoscaler(size: Size, facts: Facts) -> Size:
    """Its request is left to the VPA. A limit that the VPA does not set can still need to rise."""
    policy = controlling_policy(facts)
    if policy is None:
        return size
    size = size.moved_to(facts.request, "VerticalAutoscaler").caution("VerticalAutoscaler")
    limit = None if policy.sets_limits or size.limit is None else max(size.limit, facts.limit)
    return replace(size, limit=limit, lowest_limit=None, removes_limit=False)
