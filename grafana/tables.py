"""Tables: several instant queries, merged into one row for each set of labels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, table
from grafana_foundation_sdk.models import dashboard as models

from fitgauge.analysis.sizing.cautions import CONFIDENCE
from fitgauge.report.remedies import in_plain_words
from grafana.parts import PANEL_UNIT, finished, target
from grafana.queries import Scope

Columns = Mapping[str, tuple[str, str]]
_KEPT = "${__url_time_range}&${datasource:queryparam}&var-cluster=${__data.fields.cluster}"
# By column: the dashboard that a cell leads to, and the row's labels that it is given.
_LINKS = {
    "workload": ("workload", ("namespace", "workload_kind", "workload")),
    "node": ("nodes", ("node",)),
    "node_pool": ("nodes", ("node_pool",)),
    "namespace": ("overview", ("namespace",)),
}


def listing(title: str, description: str, columns: Columns, span: int = 24) -> Any:
    """`columns` maps a header to its query and unit. The queries have the same labels; the first one sorts."""
    panel = _merged(title, description, columns, span)
    return _organized(panel, dict(zip(_value_fields(len(columns)), columns, strict=True)))


def advice_listing(title: str, description: str, columns: Columns, scope: Scope, by: str) -> Any:
    """A listing by the labels `by`, with the lowest confidence and all the cautions of each row's containers."""
    confidence = f"min by ({by}) ({scope.series('workload_advice_confidence', pick='min')})"
    columns = {**columns, "Confidence": (confidence, "none")}
    panel = with_words(_merged(title, description, columns, 24), "Confidence", dict(enumerate(CONFIDENCE)))
    cautions = scope.highest("workload_advice_caution", by=f"{by}, reason")
    panel.with_target(target(cautions, len(columns)).instant().format("table"))

    # Each caution after the first has made a row of its own. They are gathered into one cell.
    values = _value_fields(len(columns))
    fields = {label: {"operation": "groupby", "aggregations": []} for label in by.split(", ")}
    fields |= {name: {"operation": "aggregate", "aggregations": ["lastNotNull"]} for name in values}
    fields["reason"] = {"operation": "aggregate", "aggregations": ["uniqueValues"]}
    _transform(panel, "groupBy", fields=fields)
    as_text = {"targetField": "reason (uniqueValues)", "destinationType": "string", "joinWith": ", "}
    _transform(panel, "convertFieldType", conversions=[as_text])
    headers = {f"{name} (lastNotNull)": header for name, header in zip(values, columns, strict=True)}
    headers["reason (uniqueValues)"] = "Cautions"
    return _organized(panel, headers, order=[*by.split(", "), *headers])


def with_words(panel: Any, column: str, words: Mapping[Any, str]) -> Any:
    """Shows a column's values as words."""
    mapping = {"type": "value", "options": {str(value): {"text": text} for value, text in words.items()}}
    return panel.override_by_name(column, [models.DynamicConfigValue("mappings", [mapping])])


def with_plain_reasons(panel: Any, names: Iterable[str]) -> Any:
    """The name stays, since the docs and the alerts go by it."""
    return with_words(panel, "reason", {name: f"{in_plain_words(name)} ({name})" for name in names})


def _value_fields(count: int) -> list[str]:
    """As the Prometheus data source names them."""
    return [f"Value #{chr(ord('A') + index)}" for index in range(count)] if count > 1 else ["Value"]


def _merged(title: str, description: str, columns: Columns, span: int) -> Any:
    panel = table.Panel().filterable(True)
    for index, (header, (query, unit)) in enumerate(columns.items()):
        panel.with_target(target(query, index).instant().format("table"))
        decimals = [models.DynamicConfigValue("decimals", 3)] * (unit == PANEL_UNIT["cpu"])
        panel.override_by_name(header, [models.DynamicConfigValue("unit", unit), *decimals])
    for column, (board, labels) in _LINKS.items():
        chosen = "".join(f"&var-{label}=${{__data.fields.{label}}}" for label in labels)
        link = {"title": f"Show this {column.replace('_', ' ')}", "url": f"/d/fitgauge-{board}?{_KEPT}{chosen}"}
        panel.override_by_name(column, [models.DynamicConfigValue("links", [link])])
    panel.sort_by([common.TableSortByFieldState().display_name(next(iter(columns))).desc(True)])
    return finished(_transform(panel, "merge"), title, description, "none", span, 9)


def _organized(panel: Any, headers: Mapping[str, str], order: Sequence[str] = ()) -> Any:
    places = {name: index for index, name in enumerate(order)}
    return _transform(panel, "organize", excludeByName={"Time": True}, renameByName=headers, indexByName=places)


def _transform(panel: Any, name: str, **options: Any) -> Any:
    return panel.with_transformation(models.DataTransformerConfig(name, options=options))
