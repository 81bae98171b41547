"""How a store takes history and the ledger out of the state, and puts them back."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fitgauge.engine.state import State
from fitgauge.history.checkpoint import Checkpoint
from fitgauge.history.layout import Key
from fitgauge.history.ledger import Entry


class Unsaved(NamedTuple):
    """None stands for something to delete."""

    history: Iterable[tuple[Key, bytes | None]]
    ledger: Iterable[tuple[Key, Entry | None]]


def restore(
    state: State,
    history: Iterable[tuple[Key, bytes]],
    ledger: Iterable[tuple[Key, Entry]],
    checkpoint: Checkpoint | None = None,
) -> None:
    """Adds what was saved to what the state has learned since. Raises ValueError at a row that is damaged."""
    with state.lock:
        for key, row in history:
            state.history.load_row(key, row)
    for key, entry in ledger:
        if known := state.ledger.entries.get(key):  # the store may be a copy of what the state itself saved
            seen = {(change.resource, change.at) for change in known.changes}
            entry.changes = tuple(change for change in entry.changes if (change.resource, change.at) not in seen)
        state.ledger.load(key, entry)
    state.checkpoint = checkpoint or state.checkpoint


def mark_all_unsaved(state: State) -> None:
    """For a new, empty store. From here on, the state keeps track of what changes."""
    state.history.put_back(state.history.keys, ())
    state.ledger.unsaved = set(state.ledger.entries)


@contextlib.contextmanager
def saving(state: State) -> Iterator[Unsaved]:
    """What changed since the last save. It counts as saved unless the block raises."""
    history, ledger = state.history, state.ledger
    changed, removed = history.take_changes()
    rows = ((key, history.dump_row(key) if key in history else None) for key in (*removed, *changed))
    try:
        yield Unsaved(rows, ((key, ledger.entries.get(key)) for key in ledger.unsaved or ()))
    except BaseException:
        history.put_back(changed, removed)
        raise
    ledger.unsaved = set()
