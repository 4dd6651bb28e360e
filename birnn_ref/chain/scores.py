"""What a chain is made of: non-negative scores for states, and for moves between them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from birnn_ref._batch import Batch
from birnn_ref._checks import Array
from birnn_ref.chain._exponentiating import from_logs
from birnn_ref.chain._sources import find_sources
from birnn_ref.chain._wide import LN2, Table


class Runs(NamedTuple):
    """Walks along a batch. Run ``b`` has ``lengths[b]`` steps, ``first[b]`` to ``last[b]``."""

    first: Array
    last: Array
    lengths: Array
    stride: int
    visits: int  # of all the runs together


class Scores(NamedTuple):
    """A score for each state at each real step of a batch: evidence, or messages.

    Step ``n`` has row ``rows[n]`` of the table, so the steps with one symbol can share a row.
    """

    table: Table
    rows: Array
    batch: Batch
    runs: Runs

    @classmethod
    def of(cls, table: Table, batch: Batch, rows: Array | None = None) -> "Scores":
        """Scores to be read from left to right. By default each step has a row of its own."""
        runs = Runs(batch.begins, batch.lasts, batch.lengths, 1, len(batch.steps))
        return cls(table, batch.steps if rows is None else rows, batch, runs)

    def reversed(self) -> "Scores":
        """The same scores, with each sequence read from its other end. Nothing is copied."""
        first, last, lengths, stride, visits = self.runs
        return Scores(
            self.table, self.rows, self.batch, Runs(last, first, lengths, -stride, visits)
        )

    def windows(self, lag: int) -> "Scores":
        """One run for each step: that step and up to ``lag`` after it."""
        first = self.batch.steps
        last = np.minimum(first + min(lag, len(first)), self.runs.last.repeat(self.runs.lengths))
        lengths = last - first + 1
        return self._replace(runs=Runs(first, last, lengths, 1, int(lengths.sum())))

    def logs(self) -> Array:
        """The (N, K) logarithms."""
        rows, states = self.rows[:, None], np.arange(self.table.values.shape[1])
        return np.asarray(self.table.unscaled_logs(rows, states) + LN2 * self.table.scale[rows])


class Transition:
    """Scores for the moves between K states.

    The move from ``i`` to ``j`` scores ``values[i, j] * 2**(scale + exponents[i, j])``. Unless the
    transition is ``deep``, the exponents are zeros, and are neither written nor read.
    """

    def __init__(self, values: Array, exponents: Array, scale: float, deep: bool) -> None:
        self.values, self.exponents, self.scale, self.deep = values, exponents, scale, deep
        self.states = len(values)

    @classmethod
    def _from_row(cls, row: Table, shape: tuple[int, ...]) -> "Transition":
        values, exponents = row.values.reshape(shape), row.exponents.reshape(shape)
        return cls(values, exponents, row.scale.item(), bool(row.deep.item()))

    @classmethod
    def from_probabilities(cls, matrix: Array) -> "Transition":
        """``matrix[i, j]`` is the probability of the move from ``i`` to ``j``."""
        return cls._from_row(Table.of(matrix.reshape(1, -1)), matrix.shape)

    @classmethod
    def from_logs(cls, matrix: Array) -> "Transition":
        """``matrix[i, j]`` is the log-score of the move from ``i`` to ``j``."""
        return cls._from_row(from_logs(matrix.reshape(1, -1)), matrix.shape)

    @cached_property
    def T(self) -> "Transition":
        """The same moves, the other way."""
        exponents = self.exponents.T.copy() if self.deep else self.exponents
        return Transition(self.values.T.copy(), exponents, self.scale, self.deep)

    @cached_property
    def sources(self) -> Array:
        """For each state, the first state with a move into it and one past the last: (K, 2)."""
        sources = np.empty((self.states, 2), np.int64)
        find_sources(self.values, sources)
        return sources

    @cached_property
    def count(self) -> int:
        """The number of moves that a step has to consider."""
        return int((self.sources[:, 1] - self.sources[:, 0]).sum())


class Band(NamedTuple):
    """Scores for moves that stay or go a few states up: one set, or one for each sequence.

    A row of the table holds a set's diagonals, end to end, with the main one last. Entry ``j`` of
    a diagonal is for its move into state ``j``. Moves from before state 0 count for nothing.
    """

    table: Table
    diagonals: int
    states: int
    turned: bool = False  # if so, each of those moves is made the other way

    @property
    def T(self) -> "Band":
        """The same moves, the other way."""
        return Band(self.table, self.diagonals, self.states, not self.turned)


class Chain(NamedTuple):
    """The score of a path is start × its moves × its evidence × end."""

    start: Table
    transition: Transition | Band
    end: Table
