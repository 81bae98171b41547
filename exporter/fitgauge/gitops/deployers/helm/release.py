"""One Helm release: a chart, and the layers of values that it is given."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Change, Origins, Place, Proposal
from fitgauge.gitops.deployers.helm import candidates
from fitgauge.gitops.deployers.helm.chart import Chart, Options
from fitgauge.gitops.deployers.helm.layers import Layer, Stack
from fitgauge.gitops.deployers.helm.planning import Planner, plan_sidecars
from fitgauge.gitops.deployers.helm.probing import Keys, Render, find_keys
from fitgauge.gitops.deployers.helm.values import get, walk
from fitgauge.gitops.locations import lines_over
from fitgauge.gitops.pins import pinned_lines
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Declared, Field, amounts_in, annotation_key, declared_in
from fitgauge.manifests.objects import Object, identity_of, in_namespace
from fitgauge.yamltext import KeyPath, merged, value_at


@dataclass(eq=False)
class Release:
    """A Deployable."""

    file: Path
    chart: Chart
    name: str
    namespace: str
    layers: Sequence[Layer]  # in rising precedence
    post_render: Callable[[Tree, list[Object]], list[Object]] | None = None
    rollout_blockers: tuple[str, ...] = ()
    options: Options = Options()  # noqa: RUF009

    def __post_init__(self) -> None:
        self._keys: Keys = {}

    def render(self, tree: Tree) -> list[Object]:
        return self._render(tree, self.given(tree), self.options)

    def render_again(self, tree: Tree) -> list[Object]:
        return self._render(tree, self.given(tree), self.options, again=True)

    def render_with(self, tree: Tree, values: dict[str, Any]) -> list[Object]:
        """A probe is never deployed, so it need not meet the chart's schema."""
        return self._render(tree, values, self.options._replace(skips_schema=True))

    def origins(self, tree: Tree, declared: Sequence[Declared]) -> Origins:
        stack = self._stack(tree)
        self._find_keys(tree, stack, declared)
        places = {
            each: {field: stack.place(key.path) for field, key in own.items()} for each, own in self._keys.items()
        }
        return {each: {field: place for field, place in own.items() if place} for each, own in places.items()}

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        stack, contents = self._stack(tree), self.chart.contents
        probe = self._probe(tree, stack)
        self._find_keys(tree, stack, declared)
        planner = Planner(contents, stack, self._keys, objects)
        refused = planner.refusals(wishes)
        if self.post_render:
            refused = {each: f"{reason}, or a post-renderer overrides it" for each, reason in refused.items()}
        plans = planner.plans({each: wish for each, wish in wishes.items() if each not in refused}, probe)
        if sidecars := {each: wish for each, wish in wishes.items() if each.annotated and wish.annotations}:
            paths = candidates.for_annotations(contents, stack.in_effect)
            more_plans, more_refused = plan_sidecars(probe, paths, objects, sidecars)
            plans, refused = plans + more_plans, refused | more_refused
        return Proposal([Change(plan.expected, partial(self._write, plan.values)) for plan in plans], refused)

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        stack = self._stack(tree)
        if not self._keys and not declared.annotated:
            others = declared_in(self.render(tree))
            self._find_keys(tree, stack, others if declared in others else [*others, declared])
        key = self._keys.get(declared, {}).get(field)
        path = _annotation_path(stack, declared, field) if declared.annotated else key and key.path
        if not path:
            return Place(self.file, 1)
        return Place(self.file, 1, is_pinned=True) if self._is_pinned_in_chart(stack, path) else stack.locate(path)

    def _is_pinned_in_chart(self, stack: Stack, path: KeyPath) -> bool:
        value = get(stack.in_effect, path)
        for prefix, chart in self.chart.contents.parts():
            own, text = path[len(prefix) :], chart.values_text
            with suppress(CannotEditError):  # helm takes more than we do
                is_its_own = pinned_lines(text) and path[: len(prefix)] == prefix
                is_in_effect = is_its_own and value_at(text, 0, own) in (value, None)
                if is_in_effect and not pinned_lines(text).isdisjoint(lines_over(text, 0, own)):
                    return True
        return False

    def _find_keys(self, tree: Tree, stack: Stack, declared: Sequence[Declared]) -> None:
        containers = [each for each in declared if not each.annotated]
        if containers != list(self._keys):
            found = candidates.for_resources(self.chart.contents, stack.in_effect)
            self._keys = find_keys(self._probe(tree, stack), stack.in_effect, found, containers)

    def given(self, tree: Tree) -> dict[str, Any]:
        return reduce(merged, [layer.read(tree) for layer in self.layers], {})

    def _stack(self, tree: Tree) -> Stack:
        return Stack(tree, self.layers, self.chart.contents.defaults)

    def _write(self, values: Mapping[KeyPath, Any], tree: Tree) -> Tree:
        return self._stack(tree).written(values)

    def _probe(self, tree: Tree, stack: Stack) -> Render:
        return lambda values: self.render_with(tree, stack.given_with(values))

    def _render(self, tree: Tree, values: dict[str, Any], options: Options, *, again: bool = False) -> list[Object]:
        objects = self.chart.template(self.name, self.namespace, values, options, again=again)
        if self.post_render:
            objects = self.post_render(tree, objects)
        # A template that ranges over `keys` gives its objects in another order each time.
        return sorted((in_namespace(each, self.namespace) for each in objects), key=identity_of)


def _annotation_path(stack: Stack, declared: Declared, field: Field) -> KeyPath | None:
    """Without a probe, so only where one key has that annotation with that amount."""
    key, amount = annotation_key(declared.container, field), field.of(declared.amounts)
    paths = [
        path
        for path, value in walk(stack.in_effect)
        if path[-1:] == (key,) and field.of(amounts_in({field.side: {field.resource: value}})) == amount
    ]
    return paths[0] if len(paths) == 1 else None
