"""Translate between the caller's padded arrays and the layers' packed ones."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from birnn_ref._checks import Array, as_lengths, as_numbers, check_shape
from birnn_ref.rnn._cell import State
from birnn_ref.rnn._packing import Packing
from birnn_ref.rnn.layers import Layer

Rows: TypeAlias = Any  # one (B, H) array per cell: stacked, or in a tuple if the widths differ


class Call:
    """One call of a network: its checked, packed input, and the layout of its answers."""

    def __init__(self, layers: Sequence[Layer], x: ArrayLike, lengths: ArrayLike | None) -> None:
        self.layers, self.cells = layers, [cell for layer in layers for cell in layer.cells]
        array, width = as_numbers("x", x), self.cells[0].input_size
        if array.ndim not in (2, 3) or array.shape[-1] != width:
            raise ValueError(
                f"x must have shape (B, T, {width}) or (T, {width}), got {array.shape}"
            )
        precision = array if array.dtype.kind == "f" else self.cells[0].weight_ih
        self.dtype = np.dtype(np.float32 if precision.itemsize <= 4 else np.float64)
        self.single, self.leading = array.ndim == 2, array.shape[:-1]
        self.batch, steps = (1, *self.leading) if self.single else self.leading
        self.packing = Packing(as_lengths(lengths, self.batch, steps), steps)
        self.x = self.pack(array)

    def pack(self, array: Array) -> Array:
        padded = array[None] if self.single else array
        return self.packing.pack(padded).astype(self.dtype, copy=False)

    def unbatch(self, array: Array) -> Array:
        return np.asarray(array[0]) if self.single else array

    def unbatch_state(self, state: State) -> State:
        return State(*(self.unbatch(part) for part in state if part is not None))

    def unpack(self, packed: Array) -> Array:
        return self.unbatch(self.packing.unpack(packed))

    def read_grad_output(self, grad_output: ArrayLike | None) -> Array:
        width = self.layers[-1].output_size
        if grad_output is None:
            return np.zeros((len(self.x), width), self.dtype)
        array = as_numbers("grad_output", grad_output)
        check_shape("grad_output", array, (*self.leading, width))
        return self.pack(array)

    def read_states(self, **given: Rows) -> list[list[State]]:
        """From the rows of ``h`` and ``c`` to a state for each layer and direction."""
        cells = self.cells
        states = [[np.zeros((self.batch, n), self.dtype) for n in c.state_sizes] for c in cells]
        for part, (name, rows) in enumerate(given.items()):
            if rows is None:
                continue
            if part >= len(states[0]):
                raise ValueError(f"{name} applies only to an LSTM, and this is {cells[0].kind!r}")
            if np.isscalar(rows) or len(rows) != len(cells):
                raise ValueError(
                    f"{name} must have {len(cells)} rows, one per layer and direction, "
                    f"got {'a number' if np.isscalar(rows) else len(rows)}"
                )
            for k, state in enumerate(states):
                row = as_numbers(name, rows[k])
                check_shape(f"{name}[{k}]", row, self.unbatch(state[part]).shape)
                state[part][:] = row
        in_order = (State(*parts) for parts in states)
        return [[next(in_order) for _ in layer.cells] for layer in self.layers]

    def write_states(self, states: Sequence[State]) -> tuple[Rows, Rows]:
        """From a state for each cell to the rows of ``h`` and ``c``."""
        by_part = zip(*map(self.unbatch_state, states), strict=True)
        parts = [rows for rows in by_part if rows[0] is not None]
        h, *c = (np.array(rows) if len({r.shape for r in rows}) == 1 else rows for rows in parts)
        return h, c[0] if c else None
