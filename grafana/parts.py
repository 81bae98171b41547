"""The few kinds of panel that the dashboards are made of, and what all dashboards share."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models

from grafana.queries import series

SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
PANEL_UNIT = {"cpu": "suffix: cores", "memory": "bytes"}
CLASSES = {"0": ("under", "blue"), "1": ("appropriate", "green"), "2": ("over", "orange")}
_KEPT = "${__url_time_range}&${datasource:queryparam}&var-cluster=${__data.fields.cluster}"
# By column: the dashboard that a cell leads to, and the row's labels that it is given.
_LINKS = {
    "workload": ("workload", ("namespace", "workload_kind", "workload")),
    "node": ("nodes", ("node",)),
    "node_pool": ("nodes", ("node_pool",)),
    "namespace": ("overview", ("namespace",)),
}


def number(title: str, description: str, query: str, unit: str = "none", span: int = 4) -> Any:
    panel = stat.Panel().graph_mode(options.BigValueGraphMode.NONE).color_mode(options.BigValueColorMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).no_value("unknown")
    return _finished(panel.with_target(_query(query, 0).instant()), title, description, unit, span, height=4)


def graph(title: str, description: str, lines: Mapping[str, str], unit: str, span: int = 12) -> Any:
    """`lines` maps a legend to its query."""
    panel = timeseries.Panel().axis_soft_min(0).line_width(2).show_points(options.VisibilityMode.NEVER)
    panel.legend(common.VizLegendOptions().show_legend(True)).tooltip(
        common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    )
    for index, (legend, query) in enumerate(lines.items()):
        panel.with_target(_query(query, index).range().legend_format(legend))
    dashed = models.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [8, 6]})
    return _finished(panel.override_by_regexp(".*(limit|threshold|advi).*", [dashed]), title, description, unit, span)


def timeline(title: str, description: str, query: str, legend: str, states: Mapping[str, tuple[str, str]]) -> Any:
    panel = statetimeline.Panel().per_page(20).show_value(options.VisibilityMode.NEVER)
    named = {value: models.ValueMappingResult(text=text, color=color) for value, (text, color) in states.items()}
    panel.mappings([models.ValueMap(named)]).legend(common.VizLegendOptions().show_legend(True))
    return _finished(
        panel.with_target(_query(query, 0).range().legend_format(legend)), title, description, "none", 12, 10
    )


def listing(title: str, description: str, columns: Mapping[str, tuple[str, str]], span: int = 24) -> Any:
    """`columns` maps a header to its query and unit. The queries have the same labels; the first one sorts."""
    panel = table.Panel().filterable(True)
    renamed = {"Value": next(iter(columns))}  # what Grafana calls it when only one query has data
    for index, (header, (query, unit)) in enumerate(columns.items()):
        panel.with_target(_query(query, index).instant().format("table"))
        renamed[f"Value #{chr(ord('A') + index)}"] = header
        decimals = [models.DynamicConfigValue("decimals", 2)] * (unit == PANEL_UNIT["cpu"])
        panel.override_by_name(header, [models.DynamicConfigValue("unit", unit), *decimals])
    for column, (board, labels) in _LINKS.items():
        chosen = "".join(f"&var-{label}=${{__data.fields.{label}}}" for label in labels)
        link = {"title": f"Show this {column.replace('_', ' ')}", "url": f"/d/fitgauge-{board}?{_KEPT}{chosen}"}
        panel.override_by_name(column, [models.DynamicConfigValue("links", [link])])
    panel.with_transformation(models.DataTransformerConfig("merge", options={}))
    organized = {"excludeByName": {"Time": True}, "renameByName": renamed}
    panel.with_transformation(models.DataTransformerConfig("organize", options=organized))
    panel.sort_by([common.TableSortByFieldState().display_name(next(iter(columns))).desc(True)])
    return _finished(panel, title, description, "none", span, 9)


def variable(name: str, metric: str, *matchers: str, several: bool = True) -> Any:
    query = f"label_values(fitgauge_{metric}{{{', '.join(matchers)}}}, {name})"
    built = dashboard.QueryVariable(name).label(name.replace("_", " ").capitalize()).datasource(SOURCE).query(query)
    built.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(models.VariableSort.ALPHABETICAL_ASC)
    if several:  # .* also matches series that lack the label, as on a Prometheus with one cluster
        built.multi(True).include_all(True).all_value(".*").current(models.VariableOption(text="All", value="$__all"))
    return built


def board(
    name: str,
    title: str,
    description: str,
    panels: Sequence[Any],
    *variables: Any,
    changes: Sequence[str] | None = None,
) -> Any:
    """With `changes`, matchers for the workloads whose changed requests are marked on the graphs."""
    built = dashboard.Dashboard(f"fitgauge / {title}").uid(f"fitgauge-{name}").description(description)
    built.tags(["fitgauge"]).time("now-2d", "now").refresh("5m").tooltip(models.DashboardCursorSync.CROSSHAIR)
    others = dashboard.DashboardLink("fitgauge").type(models.DashboardLinkType.DASHBOARDS).tags(["fitgauge"])
    built.link(others.include_vars(True).keep_time(True))
    built.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    in_cluster = 'cluster=~"$cluster"'
    shared = [
        variable("cluster", "build_info"),
        variable("node_pool", "workload_replicas", in_cluster),
        variable("namespace", "workload_replicas", in_cluster, 'node_pool=~"$node_pool"'),
    ]
    for each in (*shared, *variables):
        built.with_variable(each)
    if changes is not None:
        marks = (
            dashboard.AnnotationQuery().name("Changed requests").datasource(SOURCE).enable(True).icon_color("purple")
        )
        marks.expr(f"{series('workload_request_change_timestamp_seconds', *changes, pick='min')} * 1000").step("10m")
        marks.use_value_for_time(True).title_format("{{resource}} changed")
        built.annotation(marks.text_format("{{namespace}}/{{workload}}/{{container}}"))
    for identity, panel in enumerate(panels, 1):
        built.with_panel(panel.id(identity))
    return built.build()


def _query(text: str, index: int) -> Any:
    return prometheus.Dataquery().expr(text).ref_id(chr(ord("A") + index)).datasource(SOURCE)


def _finished(panel: Any, title: str, description: str, unit: str, span: int, height: int = 8) -> Any:
    return panel.title(title).description(description).datasource(SOURCE).unit(unit).span(span).height(height)
