"""Cores, memory, nodes and money, before and after the values that were written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, reduce
from typing import NamedTuple

from fitgauge.analysis.cost.prices import NodeCost
from fitgauge.analysis.nodes.packing import PoolPacking
from fitgauge.analysis.nodes.what_if import Charged, Layout, effect_of, packed_with, with_followers
from fitgauge.analysis.savings import within_what_runs
from fitgauge.gitops.asking import Running
from fitgauge.manifests.containers import Values
from fitgauge.model.settings.prices import HOURS_A_MONTH
from fitgauge.model.wording import counted, some
from fitgauge.model.workload import WorkloadContainer
from fitgauge.report.model import Unit
from fitgauge.report.units import in_words, show

Row = tuple[str, str, str, str]  # what it is, now, after, and the change


class Totals:
    """Over the clusters of a fleet. Money is unknown unless all of them have prices, in one currency."""

    def __init__(self, layouts: Mapping[str, Layout], changes: Iterable[tuple[Running, Values]]) -> None:
        self._layouts = layouts
        self._requests: dict[str, dict[WorkloadContainer, dict[str, float]]] = defaultdict(dict)
        for (cluster, record), values in changes:
            requests = {field.resource: amount or 0 for field, amount in values.items() if field.side == "requests"}
            self._requests[cluster] |= dict.fromkeys(with_followers(record), requests)
        self._effects = {name: effect_of(layouts[name], own) for name, own in self._requests.items()}
        self._currencies = sorted({layouts[name].currency for name in self._requests})
        self.before = self._sum(each.before for each in self._effects.values())
        self.more = self._sum(own for each in self._effects.values() for own in each.more.values())
        self.pods = sum(each.pods for each in self._effects.values())

    def money_of(self, running: Running | None) -> str:
        """What one container's change adds a month."""
        if running is None or self.more.money is None:
            return ""
        more = self._effects[running.cluster].more
        return _signed(sum(more[key].money or 0 for key in with_followers(running.record)), "money")

    def in_money(self, amount: float) -> str:
        return f"{show(abs(amount), 'money')} {self._currencies[0]}".rstrip() + " a month"

    def headline(self) -> str:
        cores, memory, money = round(self.more.cores, 6), self.more.memory, self.more.money
        amounts = {in_words(abs(cores), "cores"): cores, f"{show(abs(memory), 'bytes')} of memory": memory}
        frees, takes = ([words for words, amount in amounts.items() if amount * sign > 0] for sign in (-1, 1))
        parts = [
            f"{verb} {' and '.join(own)}" for verb, own in (("frees", frees), ("requests a further", takes)) if own
        ]
        said = f"It {', and '.join(parts) or 'leaves the sum of requests as it is'}"
        if not money:
            return f"{said}."
        net = " net" if frees and takes else ""
        return f"{said}, {'worth' if money < 0 else 'at a cost of'} {self.in_money(money)}{net}."

    def rows(self) -> Iterator[Row]:
        before, after = self.before, self.before.plus(self.more)
        yield _row("Cores that these workloads request", before.cores, after.cores, "cores")
        yield _row("Memory that they request", before.memory, after.memory, "bytes")
        cost = f"{self._currencies[0]} a month".lstrip() if self._currencies else ""
        if before.money is not None:
            yield _row(f"Cost of those requests, {cost}", before.money, after.money, "money")
        if self._pools:
            pools = [f"`{pool}`" for each in self._effects.values() for pool in each.pools]
            where = some(pools, most=3) if len(self._effects) == 1 else f"{len(self._effects)} clusters"
            running = sum(each.running for each in self._pools)
            yield _row(f"Nodes needed in {where} ({running:,} running)", *self._nodes, "count")
        if None not in self._node_costs:
            yield _row(f"Cost of those nodes, {cost}", *self._node_costs, "money")

    def about_the_bill(self) -> Iterator[str]:
        if not self.pods and not any(each.nodes[0] != each.nodes[1] for each in self._pools):
            yield "None of these workloads has a pod now, so no node and no money changes yet."
            return
        if platforms := sorted({name for each in self._effects.values() for name in each.platforms}):
            yield f"On {some(platforms, ' and ')} the bill is pods, so it moves as soon as they are replaced."
        if not platforms or any(each.pools for each in self._effects.values()):
            yield from self._about_nodes()
        if len(self._currencies) > 1 and all(self._currencies):
            yield f"There is no sum of money, since the clusters' prices are in {some(self._currencies, ' and ')}."
        elif self.more.money is None:
            yield "Set `prices` in the config, for each of these pools, to see costs."

    def _about_nodes(self) -> Iterator[str]:
        (before, after), (cost, cost_after) = self._nodes, self._node_costs
        if before is None or after is None:
            yield "Nodes needed are unknown, since not all nodes and their pods were read."
        elif after == before:
            yield "As many nodes are needed as before, so the bill does not move yet."
        else:
            count = counted(abs(after - before), "more node" if after > before else "fewer node")
            money = f", at {self.in_money(cost_after - cost)}" if cost is not None and cost_after is not None else ""
            yield f"The bill follows the nodes, and this needs {count}{money}."
        if short := [each for each in self._pools if each.needed[0] > each.running]:
            was, now, running = (sum(side) for side in zip(*((*e.needed, e.running) for e in short), strict=True))
            yield f"Only nodes that run count: {running} run, and the busiest hour needs {was}, or {now} after this."
        if before is not None and (spare := sum(each.running for each in self._pools) - before):
            yield f"Apart from that, tighter packing could already spare {counted(spare, 'node')}."

    def _sum(self, amounts: Iterable[Charged]) -> Charged:
        return reduce(Charged.plus, amounts, Charged(money=0 if len(self._currencies) == 1 else None))

    @cached_property
    def _pools(self) -> list["_Pool"]:
        """Each that has a changed pod. Empty if one is unknown."""
        pools = []
        for name, effect in self._effects.items():
            layout = self._layouts[name]
            before, after = (packed_with(layout, each, effect.pools) for each in ({}, self._requests[name]))
            if before.keys() != set(effect.pools):
                return []
            for pool in effect.pools:
                running = [layout.costs.get(e.name) for e in layout.nodes or () if e.pool == pool and not e.virtual]
                pools.append(_pool(before[pool], after[pool], running))
        return pools

    @property
    def _nodes(self) -> tuple[int | None, int | None]:
        counts = [sum(side) for side in zip(*(each.nodes for each in self._pools), strict=True)]
        return (counts[0], counts[1]) if counts else (None, None)

    @property
    def _node_costs(self) -> tuple[float | None, float | None]:
        if not self._pools or len(self._currencies) > 1 or any(None in each.costs for each in self._pools):
            return None, None
        before, after = (sum(each.costs[side] or 0 for each in self._pools) for side in (0, 1))
        return before, after


class _Pool(NamedTuple):
    running: int
    needed: list[int]  # this and the rest: before and after
    nodes: list[int]  # within those that run
    costs: list[float | None]


def _pool(before: PoolPacking, after: PoolPacking, running: list[NodeCost | None]) -> _Pool:
    counts = [each.needed["current"].nodes for each in (before, after)]
    needed, advised = before.hourly_cost.get("current"), after.hourly_cost.get("current")
    costs: list[float | None] = [None, None]
    if needed is not None and advised is not None and all(running):
        hourly = within_what_runs(sum(each.whole for each in running if each), needed, advised)
        costs = [each * HOURS_A_MONTH for each in hourly]
    return _Pool(len(running), counts, list(map(int, within_what_runs(len(running), *counts))), costs)


def _row(title: str, before: float | None, after: float | None, unit: Unit) -> Row:
    return title, show(before, unit), show(after, unit), _signed((after or 0) - (before or 0), unit)


def _signed(amount: float, unit: Unit) -> str:
    shown = show(round(abs(amount), 6), unit)
    return shown if shown == "0" else f"{'+' if amount > 0 else '-'}{shown}"
