"""Connectionist temporal classification: a banded chain made of labels.

``log_probs`` is (T, V) or (B, T, V), batch first, with a log-score for each symbol at each frame.
An *alignment* gives each frame one symbol. It spells the labels that are left when repeats are
merged and then blanks are dropped. ``labels`` is (L,) or (B, L), and never holds the ``blank``.
``lengths`` and ``label_lengths`` mark right padding, which is never read.
"""

import numpy as np
from numpy.typing import ArrayLike

from birnn_ref._batch import as_log_scores
from birnn_ref._beam import beam_search
from birnn_ref._checks import Array, as_size
from birnn_ref._compiling import compiled
from birnn_ref._transcripts import Part, Transcripts, as_blank
from birnn_ref.chain import passes
from birnn_ref.chain.scores import Band, Chain, Scores, Table


@compiled
def _allow(symbols: Array, label_lengths: Array, start: Array, moves: Array, end: Array) -> None:
    for b in range(len(symbols)):
        symbol, last = symbols[b], 2 * label_lengths[b]
        skip, step, stay = moves[b, 0], moves[b, 1], moves[b, 2]
        for s in range(last + 1):
            start[b, s] = s <= 1
            stay[s] = step[s] = True
            skip[s] = s >= 2 and symbol[s] != symbol[s - 2]
            end[b, s] = s >= last - 1


def chain_of(symbols: Array, label_lengths: Array) -> Chain:
    """The chain whose state ``s`` emits ``symbols[b, s]``: blank, label, blank, ..., blank."""
    count, states = symbols.shape
    start, end = Table.zeros(count, states), Table.zeros(count, states)
    moves = Table.zeros(count, 3 * states)
    _allow(symbols, label_lengths, start.values, moves.values.reshape(count, 3, states), end.values)
    return Chain(start, Band(moves, 3, states), end)


def _lattice(part: Part) -> tuple[Chain, Scores]:
    return chain_of(part.symbols, part.label_lengths), part.evidence()


def log_likelihood(
    log_probs: ArrayLike, labels: ArrayLike, lengths: ArrayLike | None = None,
    label_lengths: ArrayLike | None = None, *, blank: int = 0,
) -> Array | float:  # fmt: skip
    """Return log P(labels), summed over alignments: a float, or shape (B,).

    It is -inf if the labels cannot fit. Of the 8 alignments of three frames that toss a coin
    between the blank and label 1, six spell ``[1]`` and one spells ``[1, 1]``:

    >>> import numpy as np
    >>> from birnn_ref import ctc
    >>> coins = np.log(np.full((3, 2), 0.5))
    >>> for labels in [1], [1, 1], [1, 1, 1]:
    ...     print(f"{8 * np.exp(ctc.log_likelihood(coins, labels)):.1f}")
    6.0
    1.0
    0.0
    """
    given = Transcripts(log_probs, labels, lengths, label_lengths, blank)
    totals = np.empty(len(given.symbols))
    given.in_parts(lambda part: totals.put(part.sequences, passes.log_total(*_lattice(part))))
    if given.no_frames:
        totals[given.no_frames] = -np.inf
    return given.batch.per_sequence(totals)


def posteriors(
    log_probs: ArrayLike, labels: ArrayLike, lengths: ArrayLike | None = None,
    label_lengths: ArrayLike | None = None, *, blank: int = 0,
) -> Array:  # fmt: skip
    """Return P(frame t emits v, given the labels), shape (..., T, V).

    This is also the gradient of the log-likelihood with respect to ``log_probs``.

    >>> import numpy as np
    >>> from birnn_ref import ctc
    >>> coins = np.log(np.full((3, 2), 0.5))
    >>> ctc.posteriors(coins, [1])[:, 1].round(2).tolist()
    [0.5, 0.67, 0.5]
    """
    return value_and_gradient(log_probs, labels, lengths, label_lengths, blank=blank)[1]


def value_and_gradient(
    log_probs: ArrayLike, labels: ArrayLike, lengths: ArrayLike | None = None,
    label_lengths: ArrayLike | None = None, *, blank: int = 0,
) -> tuple[Array | float, Array]:  # fmt: skip
    """Return ``log_likelihood`` and ``posteriors``, from one pass in each direction.

    >>> import numpy as np
    >>> from birnn_ref import ctc
    >>> value, gradient = ctc.value_and_gradient(np.log([[0.75, 0.25]]), [1])
    >>> print(f"{np.exp(value):.2f}", gradient)
    0.25 [[0. 1.]]
    """
    given = Transcripts(log_probs, labels, lengths, label_lengths, blank).with_frames()
    totals, sums = np.empty(len(given.symbols)), np.empty(given.frames.shape)

    def add(part: Part) -> None:
        expected = passes.expectations(*_lattice(part))
        totals[part.sequences] = expected.log_total
        part.sum_by_symbol(expected.states, sums)

    given.in_parts(add)
    return given.batch.per_sequence(totals), sums[0] if given.batch.single else sums


def align(
    log_probs: ArrayLike, labels: ArrayLike, lengths: ArrayLike | None = None,
    label_lengths: ArrayLike | None = None, *, blank: int = 0,
) -> Array:  # fmt: skip
    """Return the most probable alignment of the labels: a symbol for each frame, shape (..., T).

    >>> import numpy as np
    >>> from birnn_ref import ctc
    >>> frames = np.log([[0.9, 0.1], [0.6, 0.4], [0.8, 0.2]])
    >>> ctc.align(frames, [1]).tolist()
    [0, 1, 0]
    """
    given = Transcripts(log_probs, labels, lengths, label_lengths, blank).with_frames()
    path = np.zeros(given.batch.shape, np.int64)
    given.in_parts(lambda part: part.emit(passes.viterbi(*_lattice(part)), path))
    return path


def _best_path(frames: Array, blank: int) -> list[int]:
    path = frames.argmax(axis=1)
    return list(path[(path != blank) & (np.diff(path, prepend=blank) != 0)].tolist())


def decode(
    log_probs: ArrayLike, lengths: ArrayLike | None = None, *, blank: int = 0, beam: int = 1
) -> list[int] | list[list[int]]:
    """Return the labels that were found: a list of integers, or one such list for each sequence.

    With ``beam=1`` they are what the best single alignment spells. A wider beam keeps that many
    prefixes and adds up their alignments. If it never has to drop one, it finds the best labels.

    >>> import numpy as np
    >>> from birnn_ref import ctc
    >>> frames = np.log([[0.6, 0.4], [0.6, 0.4]])
    >>> ctc.decode(frames), ctc.decode(frames, beam=2)
    ([], [1])
    """
    rows, batch = as_log_scores("log_probs", log_probs, lengths)
    frames, blank, beam = rows[batch.places], as_blank(blank, rows.shape[1]), as_size("beam", beam)
    if (silent := frames.max(axis=1) == -np.inf).any():
        place = ", ".join(map(str, np.argwhere(batch.restore(silent))[0]))
        raise ValueError(f"log_probs[{place}] is -inf for every symbol, so nothing can be spelled")
    parts = (frames[at : at + n] for at, n in zip(batch.begins, batch.lengths, strict=True))
    found = [_best_path(p, blank) if beam == 1 else beam_search(p, blank, beam) for p in parts]
    return found[0] if batch.single else found
