"""Move CTC's numbers between symbols and the states of its lattice. Even states are blanks."""

import math

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled, inner
from birnn_ref._vectors import WIDTH, count_true, load


@compiled
def interleave(labels: Array, counts: Array, blank: int, size: int, symbols: Array) -> bool:
    """Write blank, label, blank, and so on. False if a label is the blank, or is no symbol."""
    for b in range(len(symbols)):
        symbols[b] = blank
        for n in range(counts[b]):
            symbols[b, 2 * n + 1] = label = labels[b, n]
            if label == blank or not 0 <= label < size:
                return False
    return True


@inner
def _below_infinity(rows: Array, count: int) -> bool:
    whole = count - count % WIDTH
    fine = load(rows, (0, whole), count - whole) < math.inf
    for n in range(0, whole, WIDTH):
        fine = fine & (load(rows, (0, n)) < math.inf)
    return bool(count_true(fine) == WIDTH)


@compiled
def pick(frames: Array, sequences: Array, lengths: Array, symbols: Array, picked: Array) -> bool:
    """Give each state its symbol's log-score. False if a frame holds a NaN or +inf."""
    n, size = 0, frames.shape[2]
    for b in range(len(sequences)):
        symbol = symbols[b]
        if not _below_infinity(frames[sequences[b]], lengths[b] * size):
            return False
        for t in range(lengths[b]):
            frame, row = frames[sequences[b], t], picked[n]
            row[0] = blank = frame[symbol[0]]
            for s in range(np.uint64(len(symbol) // 2)):
                row[2 * s + 1], row[2 * s + 2] = frame[np.uint64(symbol[2 * s + 1])], blank
            n += 1
    return True


@compiled
def add_up(by_state: Array, sequences: Array, lengths: Array, symbols: Array, sums: Array) -> None:
    """The reverse of ``pick``: give each symbol the sum over its states, and padding zeros."""
    n = 0
    for b in range(len(sequences)):
        symbol, own = symbols[b], sums[sequences[b]]
        own[:] = 0.0
        for t in range(lengths[b]):
            frame, row = own[t], by_state[n]
            blanks = row[0]
            for s in range(np.uint64(len(symbol) // 2)):
                frame[np.uint64(symbol[2 * s + 1])] += row[2 * s + 1]
                blanks += row[2 * s + 2]
            frame[symbol[0]] += blanks
            n += 1
