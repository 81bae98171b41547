"""The few kinds of panel that the dashboards are made of, and what all dashboards share."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models

from grafana.queries import Scope, selector

SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
PANEL_UNIT = {"cpu": "suffix: cores", "memory": "bytes"}
CLASSES = {"0": ("under", "blue"), "1": ("appropriate", "green"), "2": ("over", "orange")}
NEEDED = "Nodes needed is for the busiest hour of the history. A pool that is billed by the pod needs none."
# Where each variable's choices come from.
_CHOICES = {"cluster": "build_info", "node": "node_cpu_allocatable_cores"}


def number(title: str, description: str, query: str, unit: str = "none", span: int = 4) -> Any:
    panel = stat.Panel().graph_mode(options.BigValueGraphMode.NONE).color_mode(options.BigValueColorMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).no_value("unknown")
    return finished(panel.with_target(target(query, 0).instant()), title, description, unit, span, height=4)


def bars(title: str, description: str, amounts: Mapping[str, str], unit: str, colors: Mapping[str, str]) -> Any:
    """On one scale, in the order given. `amounts` maps a name to its query, and `colors` has patterns of names."""

    def fixed(color: str) -> Any:
        return dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color(color)

    panel = bargauge.Panel().orientation(options.VizOrientation.HORIZONTAL).min(0).color_scheme(fixed("blue"))
    panel.display_mode(options.BarGaugeDisplayMode.BASIC).show_unfilled(False).no_value("unknown")
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    for index, (name, query) in enumerate(amounts.items()):
        panel.with_target(target(query, index).instant().legend_format(name))
    for pattern, color in colors.items():
        panel.override_by_regexp(pattern, [models.DynamicConfigValue("color", fixed(color).build())])
    return finished(panel, title, description, unit, span=12)


def graph(title: str, description: str, lines: Mapping[str, str], unit: str, span: int = 12) -> Any:
    """`lines` maps a legend to its query."""
    # A new install has one point for some minutes, and no line is drawn through one point.
    panel = timeseries.Panel().axis_soft_min(0).line_width(2).show_points(options.VisibilityMode.AUTO)
    panel.legend(common.VizLegendOptions().show_legend(True)).tooltip(
        common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    )
    for index, (legend, query) in enumerate(lines.items()):
        panel.with_target(target(query, index).range().legend_format(legend))
    dashed = models.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [8, 6]})
    return finished(
        panel.override_by_regexp(".* (limit|threshold|advice|advised)", [dashed]), title, description, unit, span
    )


def timeline(title: str, description: str, query: str, legend: str, states: Mapping[str, tuple[str, str]]) -> Any:
    panel = statetimeline.Panel().per_page(20).show_value(options.VisibilityMode.NEVER)
    # The default, by thresholds, would merge the states into ranges and ignore their colours.
    panel.color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("gray"))
    named = {value: models.ValueMappingResult(text=text, color=color) for value, (text, color) in states.items()}
    panel.mappings([models.ValueMap(named)]).legend(common.VizLegendOptions().show_legend(True))
    return finished(
        panel.with_target(target(query, 0).range().legend_format(legend)), title, description, "none", 12, 10
    )


def board(name: str, title: str, description: str, panels: Sequence[Any], scope: Scope, changes: bool = False) -> Any:
    """With `changes`, changed requests are marked on the graphs."""
    built = dashboard.Dashboard(f"fitgauge / {title}").uid(f"fitgauge-{name}").description(description)
    built.tags(["fitgauge"]).time("now-2d", "now").refresh("5m").tooltip(models.DashboardCursorSync.CROSSHAIR)
    others = dashboard.DashboardLink("fitgauge").type(models.DashboardLinkType.DASHBOARDS).tags(["fitgauge"])
    built.link(others.include_vars(True).keep_time(True))
    built.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    for index, each in enumerate(scope.variables):
        built.with_variable(_variable(each, scope.variables[:index], of_workloads="namespace" in scope.variables))
    if changes:
        marks = (
            dashboard.AnnotationQuery().name("Changed requests").datasource(SOURCE).enable(True).icon_color("purple")
        )
        marks.expr(f"{scope.series('workload_request_change_timestamp_seconds', pick='min')} * 1000").step("10m")
        marks.use_value_for_time(True).title_format("{{resource}} changed")
        built.annotation(marks.text_format("{{namespace}}/{{workload}}/{{container}}"))
    for identity, panel in enumerate(panels, 1):
        built.with_panel(panel.id(identity))
    result = built.build()
    for control in (*(result.links or ()), *(result.annotations.list_val or ())):
        control.placement = None  # the SDK's default puts it in a menu that older versions lack
    return result


def _variable(name: str, earlier: Sequence[str], of_workloads: bool) -> Any:
    metric = _CHOICES.get(name, "workload_replicas" if of_workloads else "node_pool_nodes")
    built = dashboard.QueryVariable(name).label(name.replace("_", " ").capitalize()).datasource(SOURCE)
    built.query(f"label_values({selector(metric, earlier)}, {name})")
    built.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(models.VariableSort.ALPHABETICAL_ASC)
    built.multi(True)  # or Grafana would not escape the dot in a name
    if name != "workload":  # .* also matches series that lack the label, as on a Prometheus with one cluster
        built.include_all(True).all_value(".*").current(models.VariableOption(text="All", value="$__all"))
    return built


def target(text: str, index: int) -> Any:
    return prometheus.Dataquery().expr(text).ref_id(chr(ord("A") + index)).datasource(SOURCE)


def finished(panel: Any, title: str, description: str, unit: str, span: int, height: int = 8) -> Any:
    return panel.title(title).description(description).datasource(SOURCE).unit(unit).span(span).height(height)
