"""/runbooks: what to do about each alert. The alerts link here, and docs/runbooks.md is made from the same text."""

import html
import re

from aiohttp import web

# Commands and names stand between backticks.
RUNBOOKS = {
    "FitgaugeWorkloadOversized": "For hours, over half of its requests have been waste. Apply the advice with"
    ' `fitgauge edit`. If it is idle by design, annotate its pods `fitgauge.io/allow-oversize: "true"`.',
    "FitgaugeOomRisk": "Raise the memory limit: `fitgauge explain NAMESPACE/WORKLOAD` says how far. If"
    " `fitgauge_workload_memory_rss_max_bytes` (with `--usage-source kubelet`) is far lower, the rest is page cache.",
    "FitgaugeOomKilled": "Raise the limit and the request to the advice. If memory climbs again after each restart, it"
    " is a leak.",
    "FitgaugeUsageAboveRequest": "Raise the request: its nodes are fuller than the scheduler thinks, and it is evicted"
    " first. For a static pod, edit the manifest on each node.",
    "FitgaugeSidecarOverheadHigh": "`fitgauge report --table sidecars` suggests a default for the injector. The report"
    " names the annotations for workloads that need more.",
    "FitgaugeNodeOverUtilized": "Find its pods that exceed their requests (`kubectl top pods`). Raise those, so that"
    " the scheduler spreads them.",
    "FitgaugeNodePoolUnderUtilized": "Compare its nodes with those needed (`fitgauge report --table pools`). Lower the"
    " pool's minimum size, or remove its blockers.",
    "FitgaugeIdleNodeBlocked": "`fitgauge report --table blockers` has the remedy for each pod that pins the node.",
    "FitgaugeSandboxFailure": "`kubectl describe pod` shows the error. A tiny memory limit kills the sandbox with no"
    " OOM kill: raise it to 32Mi. Otherwise look at the node's network plugin.",
    "FitgaugeQuotaRejectsPods": "`kubectl get events --field-selector reason=FailedCreate` names the quota or"
    " LimitRange. The Overview dashboard shows the unused requests that you can free.",
    "FitgaugeCpuThrottled": "Raise or remove the CPU limit. If throttling lasts, `fitgauge edit` doubles it.",
    "FitgaugeMemoryLeak": "Take a heap profile of the named pod, then restart it. If it has no limit, set one.",
    "FitgaugeRequestReverted": "Usually GitOps or an operator undid a change made by hand: commit it at the source,"
    " unless it was a cut that did harm. If you undid it yourself, silence the alert; it ends after 7 days.",
    "FitgaugeRegressedAfterResize": "`fitgauge report --table changes` says what rose. The advice is now the rollback:"
    " apply it with `fitgauge edit . --workload NAME --write`.",
    "FitgaugeExporterAbsent": "Check that the pod is ready and that Prometheus lists its target. A new install usually"
    " lacks the `release` label. A removed cluster stops alerting after a day.",
    "FitgaugeDataStale": "fitgauge's log has the cause and the remedy. For `state_file`, check the volume's free space."
    " `--skip-source` turns off a source that you can't have.",
    "FitgaugeHistoryNotKept": "Check that `kubectl get storageclass` shows a default. Then set `persistence.enabled:"
    " true`, or add `components: [volume]` to the plain manifests. To do without, set"
    " `alerts.historyNotKept.enabled: false`.",
}

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>fitgauge's runbooks</title>
<style>
body {{ font: 1rem/1.6 system-ui, sans-serif; max-width: 42rem; margin: 3rem auto; padding: 0 1rem }}
section {{ padding: .1rem 1rem }}
section:target {{ background: #d98e0422 }}
</style>
<h1>Runbooks</h1>
<p><a href="./report">The report</a> has the numbers behind most alerts.</p>
{sections}
</html>
"""


async def runbooks(_: web.Request) -> web.Response:
    sections = (
        f'<section id="{alert.lower()}"><h2>{alert}</h2><p>{_markup(text)}</p></section>'
        for alert, text in RUNBOOKS.items()
    )
    return web.Response(text=_PAGE.format(sections="\n".join(sections)), content_type="text/html")


def _markup(text: str) -> str:
    return re.sub("`(.*?)`", r"<code>\1</code>", html.escape(text))
