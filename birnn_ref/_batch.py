"""Lay the real steps of a padded batch end to end, and put answers back in their places."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from birnn_ref._checks import Array, all_below, as_lengths, as_numbers, as_plain, first_offender


class Batch:
    """Which steps of a (T,) or (B, T) batch are real. There are N of them in all."""

    def __init__(
        self, shape: tuple[int, ...], lengths: ArrayLike | None, name: str = "lengths"
    ) -> None:
        self.shape, self.single = shape, len(shape) == 1
        self.lengths = as_lengths(lengths, 1 if self.single else shape[0], shape[-1], name)
        ends = np.add.accumulate(self.lengths)
        self.begins, self.lasts = ends - self.lengths, ends - 1
        self.steps = np.arange(ends.item(-1) if len(ends) else 0)
        self.padded = len(self.steps) < len(ends) * shape[-1]

    @cached_property
    def sequences(self) -> Array:
        """Those that are not empty."""
        return self.lengths.nonzero()[0]

    @cached_property
    def real(self) -> Array:
        return (np.arange(self.shape[-1]) < self.lengths[:, None]).reshape(self.shape)

    @cached_property
    def places(self) -> Array:
        """Where each real step is among all B × T."""
        return self.real.ravel().nonzero()[0] if self.padded else self.steps

    @cached_property
    def owners(self) -> Array:
        """The sequence that each step belongs to."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @cached_property
    def first_steps(self) -> Array:
        return np.asarray(self.begins[self.sequences])

    @cached_property
    def last_steps(self) -> Array:
        return np.asarray(self.lasts[self.sequences])

    @cached_property
    def later_steps(self) -> Array:
        """Each step that follows a step of the same sequence."""
        return (self.steps != self.begins[self.owners]).nonzero()[0]

    def take(self, array: Array) -> Array:
        """(B, T, ...) to (N, ...)."""
        flat = array.reshape(math.prod(self.shape), *array.shape[len(self.shape) :])
        return flat.take(self.places, axis=0) if self.padded else flat

    def restore(self, steps: Array) -> Array:
        """(N, ...) to (B, T, ...), with zeros for padding."""
        if not self.padded:
            return steps.reshape(*self.shape, *steps.shape[1:])
        array = np.zeros((*self.shape, *steps.shape[1:]), steps.dtype)
        array[self.real] = steps
        return array

    def per_sequence(self, values: Array) -> Array | float:
        """The (B,) values, or a float where there was no batch axis."""
        return float(values[0]) if self.single else values

    def indices(self, name: str, array: Array, size: int, least: int = 0) -> Array:
        """The real steps of ``array``, which must be integers from ``least`` to ``size - 1``."""
        steps = self.take(array)
        if steps.dtype == np.int64 and all_below(steps, size):
            return as_plain(steps, np.int64)
        whole = steps.dtype.kind != "f" or (steps == np.floor(steps)).all()
        if steps.size and not (whole and least <= steps.min() and steps.max() < size):
            bad = (steps < least) | (steps >= size) | (steps != np.floor(steps))
            raise ValueError(
                f"{name} must hold whole numbers from 0 to {size - 1}"
                + (f", or MISSING ({least})" if least else "")
                + f", but {first_offender(name, array, self.restore(bad))}"
            )
        return as_plain(steps, np.int64)


def as_rows(
    name: str, scores: ArrayLike, lengths: ArrayLike | None, width: int | None = None
) -> tuple[Array, Batch]:
    """(T, K) or (B, T, K) numbers as rows, of which those at ``batch.places`` are real."""
    array = as_numbers(name, scores)
    shape = array.shape
    if len(shape) not in (2, 3) or not shape[-1] or width not in (None, shape[-1]):
        size = width or "K"
        raise ValueError(f"{name} must have shape (T, {size}) or (B, T, {size}), got {shape}")
    return as_plain(array, np.float64).reshape(-1, shape[-1]), Batch(shape[:-1], lengths)


def as_log_scores(
    name: str, scores: ArrayLike, lengths: ArrayLike | None, width: int | None = None
) -> tuple[Array, Batch]:
    """Likewise, where the real rows must be finite or -inf."""
    rows, batch = as_rows(name, scores, lengths, width)
    check_log_scores(name, rows, batch)
    return rows, batch


def check_log_scores(name: str, array: Array, batch: Batch | None = None) -> None:
    """Refuse NaN and +inf: in the whole array, or in those of its rows that are real steps."""
    if not array.size or array.item(array.argmax()) < math.inf:  # a NaN counts as the largest
        return
    if batch is not None:
        array = array.reshape(*batch.shape, array.shape[-1])
    if (bad := ~(array < math.inf) & (batch is None or batch.real[..., None])).any():
        raise ValueError(f"{name} must be finite or -inf, but {first_offender(name, array, bad)}")
