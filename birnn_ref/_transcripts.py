"""Check CTC's frames and labels, and cut them into parts whose lattices fit in the cache."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from birnn_ref._batch import Batch, as_rows, check_log_scores
from birnn_ref._checks import Array, as_lengths, as_numbers, as_plain, as_size, first_offender
from birnn_ref._frames import add_up, interleave, pick
from birnn_ref.chain._threads import each
from birnn_ref.chain._totals import Impossible
from birnn_ref.chain.scores import Scores, from_logs

CELLS_PER_PART = 2**16
WORK_PER_CELL = 30  # multiply-adds


def as_blank(blank: int, symbols: int) -> int:
    if as_size("blank", blank, least=0) >= symbols:
        raise ValueError(f"blank must be a symbol from 0 to {symbols - 1}, got {blank}")
    return int(blank)


def _as_labels(array: Array, counts: Array, blank: int, size: int) -> Array:
    """The labels as integers, or an error that names the first bad one."""
    strings = Batch(array.shape, counts)
    real = strings.indices("labels", array, size)
    if np.count_nonzero(real == blank):
        offender = first_offender("labels", array, strings.restore(real == blank))
        raise ValueError(
            f"labels must not hold the blank, but {offender}; mark padding with label_lengths"
        )
    return strings.restore(real)


class Part(NamedTuple):
    """Some ``sequences`` of a call, as a batch of their own."""

    whole: "Transcripts"
    sequences: Array
    batch: Batch
    symbols: Array  # (B, 2 L + 1): what each state emits
    label_lengths: Array

    def evidence(self) -> Scores:
        frames, batch = self.whole.frames, self.batch
        picked = np.empty((len(batch.steps), self.symbols.shape[1]))
        if not pick(frames, self.sequences, batch.lengths, self.symbols, picked):
            check_log_scores("log_probs", frames, self.whole.batch)
        return Scores.of(from_logs(picked, batch.steps), batch)

    def emit(self, states: Array, path: Array) -> None:
        emitted = self.batch.restore(self.symbols[self.batch.owners, states])
        np.atleast_2d(path)[self.sequences] = emitted

    def sum_by_symbol(self, by_state: Array, sums: Array) -> None:
        add_up(by_state, self.sequences, self.batch.lengths, self.symbols, sums)


class Transcripts:
    """One call's arguments. The frames, (B, T, V), are checked as each part reads them."""

    def __init__(
        self, log_probs: ArrayLike, labels: ArrayLike, lengths: ArrayLike | None,
        label_lengths: ArrayLike | None, blank: int,
    ) -> None:  # fmt: skip
        rows, self.batch = as_rows("log_probs", log_probs, lengths)
        array, shape = as_numbers("labels", labels), self.batch.shape
        count, size = len(self.batch.lengths), rows.shape[1]
        self.frames, blank = rows.reshape(count, shape[-1], size), as_blank(blank, size)
        if array.ndim != len(shape) or array.shape[:-1] != shape[:-1]:
            wanted = "(L,)" if self.batch.single else f"({shape[0]}, L)"
            raise ValueError(
                f"labels must have shape {wanted}, got {array.shape}; "
                f"log_probs is read batch first, and has shape {(*shape, size)}"
            )
        self.counts = counts = as_lengths(label_lengths, count, array.shape[-1], "label_lengths")
        self.symbols = np.empty((count, 2 * max([0, *counts.tolist()]) + 1), np.int64)
        whole = array if array.dtype.kind == "i" else _as_labels(array, counts, blank, size)
        whole = as_plain(whole, np.int64).reshape(count, array.shape[-1])
        if not interleave(whole, counts, blank, size, self.symbols):
            _as_labels(array, counts, blank, size)
        self.no_frames: list[int] = []
        if 0 in self.batch.lengths.tolist():
            self.no_frames = np.flatnonzero((self.batch.lengths == 0) & (counts > 0)).tolist()

    def with_frames(self) -> Self:
        """Refuse labels that have no frames, since the passes skip an empty sequence."""
        if self.no_frames:
            self._refuse(self.no_frames[0])
        return self

    def _refuse(self, sequence: int) -> NoReturn:
        labels = self.symbols[sequence, 1 : 2 * self.counts[sequence] : 2]
        given = self.batch.lengths[sequence]
        needed = len(labels) + np.count_nonzero(np.diff(labels) == 0)
        cause = (
            f"they need {needed} frames, counting a blank between repeats, and there are {given}"
            if needed > given
            else "each would use a symbol whose log-probability is -inf"
        )
        where = "" if self.batch.single else f" of sequence {sequence}"
        raise ValueError(f"the labels{where} have no alignment: {cause}") from None

    def _groups(self) -> Iterator[Array]:
        """Sequences with like numbers of labels go together, so that few states are padding."""
        order, begin, frames = self.counts.argsort(), 0, 0
        sizes = zip(self.batch.lengths[order].tolist(), self.counts[order].tolist(), strict=True)
        for end, (length, count) in enumerate(sizes):
            if frames and (frames + length) * (2 * count + 1) > CELLS_PER_PART:
                yield order[begin:end]
                begin, frames = end, 0
            frames += length
        yield order[begin:]

    def _part(self, sequences: Array) -> Part:
        counts = self.counts[sequences]
        batch = Batch((len(sequences), self.batch.shape[-1]), self.batch.lengths[sequences])
        symbols = self.symbols[:, : 2 * counts[-1] + 1].take(sequences, axis=0)
        return Part(self, sequences, batch, symbols, counts)

    def _run(self, task: Callable[[Part], None], part: Part) -> None:
        try:
            task(part)
        except Impossible as error:
            self._refuse(int(part.sequences[error.sequence]))

    def in_parts(self, task: Callable[[Part], None]) -> None:
        cells = len(self.batch.steps) * self.symbols.shape[1]
        if cells <= CELLS_PER_PART:
            every = np.arange(len(self.counts))
            self._run(task, Part(self, every, self.batch, self.symbols, self.counts))
        else:
            groups = list(self._groups())[::-1]
            each(lambda group: self._run(task, self._part(group)), groups, WORK_PER_CELL * cells)
