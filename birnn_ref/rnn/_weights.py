"""The matrix products of a step, for D cells of one shape at once.

Vectors are rows, with shape (D, B, width). A product with several gates puts their axis first.
"""

from collections.abc import Sequence

import numpy as np

from birnn_ref._checks import Array
from birnn_ref.rnn._cell import Cell
from birnn_ref.rnn._packing import ROWS_AT_ONCE


class Identity:
    """Stands in for a product that a cell does not have."""

    def __call__(self, v: Array) -> Array:
        return v

    def back(self, delta: Array, v: Array) -> Array:
        return delta


class Linear(Identity):
    """``matrix v + bias``, from a (G, D, out, in) matrix and a (G, D, out, 1) bias."""

    def __init__(self, matrix: Array, bias: Array | None = None) -> None:
        self.shape, gates = matrix.shape, 0 if len(matrix) == 1 else slice(None)
        self.matrix, self.bias = matrix[gates], None if bias is None else bias[gates].mT
        self.transposed = self.matrix.mT.copy()
        self.deltas: list[Array] = []
        self.inputs: list[Array] = []
        self.waiting = 0  # rows in those lists
        self.sums: list[Array] = []

    def __call__(self, v: Array) -> Array:
        product: Array = v @ self.transposed
        if self.bias is not None:
            product += self.bias
        return product

    def back(self, delta: Array, v: Array) -> Array:
        """Return the gradient of ``v``, and note this use for ``gradients``."""
        self.deltas.append(delta)
        self.inputs.append(v)
        self.waiting += v.shape[1]
        if self.waiting >= ROWS_AT_ONCE:
            self._add_up()
        by_gate: Array = delta @ self.matrix
        return by_gate if by_gate.ndim == 3 else np.add.reduce(by_gate)

    def _add_up(self) -> None:
        """One matrix product finds the sum of ``delta vᵀ`` over many uses."""
        delta, inputs = joined(self.deltas), joined(self.inputs)
        sums = [delta.mT @ inputs] + ([] if self.bias is None else [np.add.reduce(delta, -2)])
        for new, earlier in zip(sums, self.sums, strict=False):
            new += earlier
        self.deltas, self.inputs, self.waiting, self.sums = [], [], 0, sums

    def gradients(self) -> list[Array]:
        """That of the matrix, and of the bias if there is one, in the shapes that were given."""
        if self.deltas:
            self._add_up()
        shapes = [self.shape, (*self.shape[:3], 1)][: 1 if self.bias is None else 2]
        if not self.sums:
            return [np.zeros(shape, self.matrix.dtype) for shape in shapes]
        return [total.reshape(shape) for total, shape in zip(self.sums, shapes, strict=True)]


def joined(steps: list[Array]) -> Array:
    """The rows of several steps, end to end."""
    return np.concatenate(steps, axis=-2) if len(steps) > 1 else steps[0]


class Weights:
    """``W`` holds every bias that can be added to the drive. Only a GRU has ``U_n``."""

    def __init__(self, cells: Sequence[Cell], dtype: np.dtype) -> None:
        self.cell, named = cells[0], [cell.parameters() for cell in cells]

        def stacked(name: str, gates: int = len(self.cell.gates)) -> Array:
            array = np.array([parameters[name] for parameters in named], dtype)
            return array.reshape(len(cells), gates, array.shape[1] // gates, -1).swapaxes(0, 1)

        U, b, b_n = stacked("weight_hh"), None, None
        if self.cell.bias_ih is not None:
            b_ih, b_hh = stacked("bias_ih"), stacked("bias_hh")
            b = b_ih + b_hh
            if self.cell.gated_bias:
                b[-1], b_n = b_ih[-1], b_hh[-1:]
        gru = self.cell.kind == "gru"
        self.W, self.U = Linear(stacked("weight_ih"), b), Linear(U[:2] if gru else U)
        self.U_n = Linear(U[2:], b_n) if gru else Identity()
        self.projection = Linear(stacked("weight_hr", 1)) if "weight_hr" in named[0] else Identity()

    def gradients(self) -> list[dict[str, Array]]:
        """Each cell's gradients, named and shaped like its parameters."""
        W, *b = self.W.gradients()
        found = {"weight_ih": W, "weight_hh": self.U.gradients()[0]}
        if b:
            found["bias_ih"], found["bias_hh"] = b[0], b[0].copy()
        if isinstance(self.U_n, Linear):
            U_n, *b_n = self.U_n.gradients()
            found["weight_hh"] = np.concatenate([found["weight_hh"], U_n])
            if b_n:
                found["bias_hh"][-1:] = b_n[0]
        if isinstance(self.projection, Linear):
            found["weight_hr"] = self.projection.gradients()[0]
        shapes = self.cell.shapes.items()
        return [
            {name: found[name][:, d].reshape(shape) for name, shape in shapes}
            for d in range(W.shape[1])
        ]
