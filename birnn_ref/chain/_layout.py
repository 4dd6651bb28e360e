"""The arguments of the compiled loops, as named tuples of arrays."""

from typing import Any, NamedTuple

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import inner
from birnn_ref.chain._wide import Table, copy_row
from birnn_ref.chain.scores import Scores, Transition

Index = Any  # an unsigned index spares the test for counting from the end


class Store(NamedTuple):
    """Where messages go: that of step ``t`` of run ``b`` to row ``first[b] + stride * t``."""

    table: Table
    first: Array
    stride: int


class Moves(NamedTuple):
    """The arrays of a ``Transition``, and whether to take the best path in place of the sum."""

    values: Array
    exponents: Array
    scale: float
    sources: Array
    deep: bool
    best_only: bool

    @staticmethod
    def of(a: Transition, best_only: bool = False) -> "Moves":
        return Moves(a.values, a.exponents, a.scale, a.sources, a.deep, best_only)


@inner
def join(a: Any, b: Any, best_only: bool) -> Any:
    """Combine the scores of paths that meet in one state."""
    return max(a, b) if best_only else a + b


@inner
def row_at(scores: Scores, run: int, t: int) -> Index:
    step = scores.runs.first[np.uint64(run)] + scores.runs.stride * t
    return np.uint64(scores.rows[np.uint64(step)])


@inner
def place_at(store: Store, run: int, t: int) -> Index:
    return np.uint64(store.first[np.uint64(run)] + store.stride * t)


@inner
def own(shared_or_each: Array, run: int) -> Index:
    """Where a run finds its entry, in an array with one for all runs or one for each."""
    return np.uint64(run if len(shared_or_each) > 1 else 0)


@inner
def keep_start(start: Table, run: int, kept: Store) -> None:
    copy_row(start, own(start.scale, run), kept.table, kept.first[run], start.values.shape[1])
