"""Run cells along a packed batch, and carry gradients back. Nothing here knows a direction."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from birnn_ref._checks import Array
from birnn_ref.rnn._cell import Back, Cell, State
from birnn_ref.rnn._packing import Packing
from birnn_ref.rnn._weights import Weights, joined


class ScanGradients(NamedTuple):
    """For each cell: the gradients of its input, its initial state and its parameters."""

    inputs: list[Array]
    initial: list[State]
    parameters: list[dict[str, Array]]


class Scanned(NamedTuple):
    """For each cell: its (N, H) states and its final state. ``back`` takes their gradients."""

    states: list[Array]
    final: list[State]
    back: Callable[[Sequence[Array], Sequence[State]], ScanGradients]


def _each_part(change: Callable[..., Array], *states: State) -> State:
    """Apply ``change`` to the states' ``h``, and to their ``c`` if they have one."""
    h, c = zip(*states, strict=True)
    return State(change(*h), None if c[0] is None else change(*c))


def _stack(states: Sequence[State], order: Array) -> State:
    """From a state for each cell to one (D, B, H) state, with the longest sequences first."""
    return _each_part(lambda *parts: np.array(parts).take(order, 1), *states)


def _unstack(state: State, rank: Array) -> list[State]:
    return [_each_part(lambda part, d=d: part[d, rank], state) for d in range(len(state.h))]


def _first(state: State, count: int) -> State:
    return _each_part(lambda part: part[:, :count], state)


def _overwrite(whole: State, first: State) -> None:
    """Put the state of the sequences that are still running in its rows of the batch's."""
    for part, rows in zip(whole, first, strict=True):
        if part is not None:
            part[:, : rows.shape[1]] = rows


class Scanner:
    """Runs cells on one packed batch. Unless it ``remembers``, there is no way back."""

    def __init__(self, packing: Packing, remembers: bool) -> None:
        self.packing, self.remembers, self.reverse = packing, remembers, packing.reverse

    def run(
        self, cells: Sequence[Cell], inputs: Sequence[Array], initial: Sequence[State]
    ) -> Scanned:
        """Run each cell from left to right on its own (N, I) input."""
        first, last = cells[0], cells[-1]
        if (first.shapes, first.options) == (last.shapes, last.options):
            return self._run_alike(cells, inputs, initial)
        one, other = (self._run_alike([cells[d]], [inputs[d]], [initial[d]]) for d in (0, 1))

        def back(d_states: Sequence[Array], d_final: Sequence[State]) -> ScanGradients:
            a, b = one.back(d_states[:1], d_final[:1]), other.back(d_states[1:], d_final[1:])
            return ScanGradients(
                a.inputs + b.inputs, a.initial + b.initial, a.parameters + b.parameters
            )

        return Scanned(one.states + other.states, one.final + other.final, back)

    def _run_alike(
        self, cells: Sequence[Cell], inputs: Sequence[Array], initial: Sequence[State]
    ) -> Scanned:
        """Cells of one form take each step together, which halves the number of NumPy calls."""
        packing, x, step = self.packing, np.array(inputs), cells[0].step
        w, state = Weights(cells, x.dtype), _stack(initial, packing.order)
        final = _each_part(np.ndarray.copy, state)
        states = np.empty((*x.shape[:2], state.h.shape[2]), x.dtype)
        tape: list[Back] = []
        for rows, running in packing.stretches:
            state, drive, outputs = _first(state, running), w.W(x[:, rows]), []
            for at in range(0, drive.shape[-2], running):
                state, step_back = step(w, drive[..., at : at + running, :], state)
                outputs.append(state.h)
                if self.remembers:
                    tape.append(step_back)
            np.concatenate(outputs, axis=1, out=states[:, rows])
            _overwrite(final, state)

        def back(d_states: Sequence[Array], d_final: Sequence[State]) -> ScanGradients:
            d_x, d_batch = np.empty_like(x), _stack(d_final, packing.order)
            for rows, running in reversed(packing.stretches):
                d, deltas = _first(d_batch, running), []
                read_out = np.array([own[rows] for own in d_states])
                for at in reversed(range(0, read_out.shape[1], running)):
                    # A state is read out, and feeds the next step. The two gradients add.
                    delta, d = tape.pop()(State(read_out[:, at : at + running] + d.h, d.c))
                    deltas.append(delta)
                d_x[:, rows] = w.W.back(joined(deltas[::-1]), x[:, rows])
                _overwrite(d_batch, d)
            return ScanGradients(list(d_x), _unstack(d_batch, packing.rank), w.gradients())

        return Scanned(list(states), _unstack(final, packing.rank), back)
