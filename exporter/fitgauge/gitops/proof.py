"""Holds an edit to its word: in what is rendered afterwards, only the intended values may differ."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Change, Problem, Rendered
from fitgauge.gitops.pins import changes_a_pinned_line
from fitgauge.gitops.rollout import check_mutable, check_terms
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.gitops.witnesses import Witness
from fitgauge.manifests.containers import FIELDS, Declared, Field, Values, amounts_in, with_values
from fitgauge.manifests.objects import Object, identity_of, kind_and_name
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.resources import COMPUTE
from fitgauge.yamltext import KeyPath, at, unshared


class Proof:
    """Proposes and proves the edits of one deployable. Afterwards `tree` has those that held."""

    def __init__(
        self,
        source: Rendered,
        tree: Tree,
        wishes: Mapping[Declared, Wish],
        joint: Mapping[Declared, Wish] = {},
        measured: frozenset[Hashable] = frozenset(),
        witnesses: Sequence[Witness] = (),
    ) -> None:
        """`joint` takes the place of some wishes, and may change files that the deployments in `measured` share."""
        self._source, self._wishes, self._witnesses = source, {**wishes, **joint}, witnesses
        self._unedited, self.tree, self.joint = tree.unedited, tree, joint
        self.proven: dict[Declared, Values] = {}
        self.files: dict[Declared, list[Path]] = {}  # that it wrote to for each
        self.refused: dict[Declared, str] = {}
        self.details: list[str] = []  # what tools said, for standard error alone
        self._edit_jointly(measured)
        self.has_failed_jointly = any(self.proven.get(each, {}) != wish.values for each, wish in joint.items())
        self._try(self._proposed(tree.unedited, {each: wish for each, wish in wishes.items() if each not in joint}))

    def holds_in(self, tree: Tree) -> bool:
        """After others' edits too."""
        try:
            if tree.edited:
                self._check(tree, self.proven, only_workloads=self._source.placing.holds_values)
        except CannotEditError:
            return False
        return True

    def objection(self, before: Tree, after: Tree) -> str:
        """As the Witness of another's edit."""
        deployable, workloads = self._source.deployable, {each.position for each in self._source.declared}
        try:
            was, now = deployable.render(before), deployable.render(after)
        except CannotEditError:
            return f"the edit would keep {after.shown(deployable.file)} from being rendered"
        for path in _differences(was, now):
            if not path:
                return f"the edit would also add or remove objects of {after.shown(deployable.file)}"
            if path not in self._unstable and (path[0] in workloads or not self._source.placing.holds_values):
                return f"the edit would also change {kind_and_name(was[int(path[0])])}"
        return ""

    def _edit_jointly(self, measured: frozenset[Hashable]) -> None:
        """As one change, since the first deployment to be edited writes it for all."""
        expected = {each: wish.values for each, wish in self.joint.items() if wish.values}
        if not expected:
            return
        with suppress(CannotEditError):
            if self.tree.edited:
                self.tree, self.proven = self._applied([], expected), expected
                return
        changes = self._proposed(self.tree.unedited.for_all(measured), self.joint)
        files: dict[Declared, list[Path]] = {}

        def apply(tree: Tree) -> Tree:
            return _apply_in_turn(changes, tree.for_all(measured), files).for_all(frozenset())

        self._try([Change({each: own for change in changes for each, own in change.expected.items()}, apply)])
        self.files |= files  # each one's own, not those of the whole change

    def _proposed(self, tree: Tree, wishes: Mapping[Declared, Wish]) -> Sequence[Change]:
        source = self._source
        if not any(wish.values for wish in wishes.values()):
            return ()
        try:
            proposal = source.deployable.propose(tree, source.objects, source.declared, wishes)
        except CannotEditError as error:
            self._refuse(wishes, error)
            return ()
        self.refused |= proposal.refused
        return proposal.changes

    def _try(self, changes: Sequence[Change]) -> None:
        """All in one render. If that fails, they are halved until the culprits show."""
        if not changes:
            return
        expected = dict(self.proven)
        for change in changes:
            expected |= {each: {**expected.get(each, {}), **values} for each, values in change.expected.items()}
        try:
            self.tree, self.proven = self._applied(changes, expected), expected
        except CannotEditError as error:
            if len(changes) == 1:
                self._refuse(changes[0].expected, error)
            else:
                self._try(changes[: len(changes) // 2])
                self._try(changes[len(changes) // 2 :])

    def _refuse(self, containers: Iterable[Declared], error: CannotEditError) -> None:
        self.refused |= dict.fromkeys(containers, str(error))
        if error.detail:
            self.details.append(Problem.of(self.tree, self._source.deployable.file, error).in_full(self.tree))

    def _applied(self, changes: Sequence[Change], expected: Mapping[Declared, Values]) -> Tree:
        source, tree = self._source, self.tree
        _check_admissible(expected, source.declared)
        for position in sorted({each.position for each in expected if each in self._wishes}):
            check_mutable(source.objects[position])
        tree = _apply_in_turn(changes, tree, self.files)
        self._check_pins(tree, changes)
        self._check(tree, expected)
        for witness in self._witnesses:
            if objection := witness.objection(self.tree, tree):
                raise CannotEditError(objection)
        return tree

    def _check_pins(self, tree: Tree, changes: Sequence[Change]) -> None:
        """A wish leaves its own pinned values alone, and may still reach another's, or rewrite a pinned line."""
        for declared, values in (each for change in changes for each in change.expected.items()):
            for field in values:
                is_change = not is_same_amount(field.of(declared.in_effect), values[field])
                if is_change and self._source.locate(self._unedited, declared, field).is_pinned:
                    raise CannotEditError(f"it shares a value with {declared.container}, for which that is pinned")
        for file, text in tree.edited.items():
            if self.tree.edited.get(file) is not text and changes_a_pinned_line(self._unedited.as_read(file), text):
                raise CannotEditError(f"the edit would change a pinned line of {tree.shown(file)}")

    def _check(self, tree: Tree, expected: Mapping[Declared, Values], *, only_workloads: bool = False) -> None:
        source = self._source
        after = source.deployable.render(tree)
        if only_workloads and len(after) == len(source.objects):  # the rest has a witness
            workloads = {each.position for each in source.declared}
            after = [after[at] if at in workloads else each for at, each in enumerate(source.objects)]
        for path in _unintended(source.objects, after, expected, self._wishes):
            if path not in self._unstable:
                owner = kind_and_name(source.objects[int(path[0])])
                raise CannotEditError(f"the edit would also change {'.'.join(map(str, path[1:]))} of {owner}")

    @cached_property
    def _unstable(self) -> set[KeyPath]:
        """What differs from one render of the same files to the next, as a generated password does."""
        return set(_differences(self._source.objects, self._source.deployable.render_again(self._unedited)))


def _apply_in_turn(changes: Sequence[Change], tree: Tree, files: dict[Declared, list[Path]]) -> Tree:
    """Notes in `files` where each container's change was written."""
    for change in changes:
        before, tree = tree, change.apply(tree)
        written = sorted(file for file, text in tree.edited.items() if before.edited.get(file) is not text)
        files |= dict.fromkeys(change.expected, written)
    return tree


def _check_admissible(expected: Mapping[Declared, Values], declared: Sequence[Declared]) -> None:
    """Advice is admissible for its own container. One that shares a key with it can be left with less than it needs."""
    for each, values in expected.items():
        check_terms(each, values)
        after = with_values(each.amounts, values)
        if any((after.request(name) or 0) > limit > 0 for name, limit in after.limits().items()):
            raise CannotEditError(f"it shares a value with {each.container}, whose request would be over its limit")
    pods: dict[int, list[Declared]] = {each.position: [] for each in expected}
    for each in declared:
        if each.position in pods and not each.annotated:
            pods[each.position].append(each)
    for pod in pods.values():
        after_all = [with_values(each.amounts, expected.get(each, {})) for each in pod]
        if all(_is_guaranteed(each.amounts) for each in pod) and not all(map(_is_guaranteed, after_all)):
            raise CannotEditError("with the values that it shares, the pod would no longer be Guaranteed")


def _unintended(
    before: Sequence[Object],
    after: Sequence[Object],
    expected: Mapping[Declared, Values],
    wishes: Mapping[Declared, Wish],
) -> list[KeyPath]:
    """The paths, from an object's position, that differ and should not. Raises if an intended value is not there."""
    if list(map(identity_of, before)) != list(map(identity_of, after)):
        raise CannotEditError("the edit would add, remove or reorder objects")
    old, new = list(before), list(after)
    for position in {declared.position for declared in expected}:
        old[position], new[position] = unshared(old[position]), unshared(new[position])
    for declared, values in expected.items():
        found = at(after[declared.position], declared.path)
        if declared.annotated:
            annotations = wishes[declared].annotations
            if any(at(found, (key,)) != value for key, value in annotations.items()):
                raise CannotEditError("the annotations that were set do not reach the pod")
            own: list[KeyPath] = [(key,) for key in annotations]
        else:
            _check_amounts(declared, with_values(declared.amounts, values), amounts_in(found))
            own = [tuple(field) for field in FIELDS]
        for side in (old, new):
            for path in own:
                _remove(side[declared.position], (*declared.path, *path))
    return list(_differences(old, new))


def _differences(old: Any, new: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    else:
        yield path


def _check_amounts(declared: Declared, wanted: Amounts, found: Amounts) -> None:
    for field in FIELDS:
        one, other = field.of(wanted), field.of(found)
        if not is_same_amount(one, other):
            raise CannotEditError(
                f"the edit would give {declared.container} {_named(field, other)}, not {field.text(one) or 'none'}"
            )


def _named(field: Field, amount: float | None) -> str:
    return f"{field.side}.{field.resource}: {field.text(amount) or 'none'}"


def _is_guaranteed(amounts: Amounts) -> bool:
    return all(amounts.limit(name) and amounts.request(name) in (None, amounts.limit(name)) for name in COMPUTE)


def _remove(found: Object, path: KeyPath) -> None:
    """With the mappings that are then empty, since to Kubernetes those are the same as none."""
    for length in range(len(path), 0, -1):
        parent = at(found, path[: length - 1])
        if isinstance(parent, dict) and (length == len(path) or not parent.get(path[length - 1])):
            parent.pop(path[length - 1], None)
