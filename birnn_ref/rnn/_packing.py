"""Drop the padding from a batch, so that no recurrence can ever read it."""

from typing import NamedTuple

import numpy as np

from birnn_ref._checks import Array

ROWS_AT_ONCE = 512  # enough for a quick matrix product, and few enough to stay in the cache


class Stretch(NamedTuple):
    """The ``rows`` of a few consecutive steps, each of which has ``running`` sequences."""

    rows: slice
    running: int


class Packing:
    """The N real steps of a batch, in the order that a scan meets them.

    First comes step 0 of every sequence, longest sequence first, then step 1 of those that
    have one, and so on.

    >>> import numpy as np
    >>> from birnn_ref.rnn._packing import Packing
    >>> packing = Packing(np.array([2, 3]), steps=3)
    >>> packed = packing.pack(np.array([[1, 2, 0], [10, 20, 30]])[..., None])[:, 0]
    >>> print(packed, packing.reverse(packed))
    [10  1 20  2 30] [30  2 20  1 10]
    """

    def __init__(self, lengths: Array, steps: int) -> None:
        self.shape = (len(lengths), steps)
        self.order = (-lengths).argsort(kind="stable")
        self.rank, longest_first = self.order.argsort(), lengths[self.order]
        time, rank = (np.arange(steps)[:, None] < longest_first).nonzero()
        self.places = self.order[rank] * steps + time  # in the batch, flattened to (B * T, F)
        sizes = np.bincount(time)
        # Step t trades places with step length - 1 - t of its own sequence.
        self.mirror = (np.add.accumulate(sizes) - sizes)[(longest_first - 1)[rank] - time] + rank
        self.stretches: list[Stretch] = []
        row = reached = 0
        for ended, length in enumerate(longest_first[::-1].tolist()):
            running = len(lengths) - ended
            end, most = row + running * (length - reached), running * -(-ROWS_AT_ONCE // running)
            for at in range(row, end, most):
                self.stretches.append(Stretch(slice(at, min(at + most, end)), running))
            row, reached = end, length

    def reverse(self, packed: Array) -> Array:
        """Reverse each sequence in time, within its own length."""
        return packed.take(self.mirror, axis=0)

    def pack(self, padded: Array) -> Array:
        """(B, T, F) to (N, F)."""
        return padded.reshape(-1, padded.shape[2]).take(self.places, axis=0)

    def unpack(self, packed: Array) -> Array:
        """(N, F) to (B, T, F), with zeros for padding."""
        padded = np.zeros((*self.shape, packed.shape[1]), packed.dtype)
        padded.reshape(-1, packed.shape[1])[self.places] = packed
        return padded
