"""The recursion on more than eight states, for a few runs side by side."""

from typing import NamedTuple

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled, inner
from birnn_ref._vectors import WIDTH, first_true, leading, load, store
from birnn_ref.chain._layout import Moves, Store, keep_start, place_at, row_at
from birnn_ref.chain._matrix import maxima, sums
from birnn_ref.chain._range import flattened, mend, resume, strays
from birnn_ref.chain._rooms import Room
from birnn_ref.chain._steps import keep, out_of_range
from birnn_ref.chain._wide import Table, copy_exponents, copy_values
from birnn_ref.chain.recursion import recur
from birnn_ref.chain.scores import Scores

LANES = 24  # runs that advance together, and share each read of the transition


class Lanes(NamedTuple):
    """The messages of some runs, which lie in the room and change there."""

    runs: Array
    states: int
    scale_of_move: float
    room: Room

    def weigh(self, evidence: Scores, t: int) -> "Lanes":
        message, table = self.room.message, evidence.table
        for lane in range(len(self.runs)):
            row = row_at(evidence, self.runs[lane], t)
            message.scale[lane] += table.scale[row] + self.scale_of_move
            for k in range(0, self.states, WIDTH):
                count = self.states - k
                weighted = load(message.values, (lane, k)) * load(table.values, (row, k), count)
                store(self.room.weighted, (lane, k), flattened(weighted, table, row, k, count))
        return self

    def move(self, transition: Moves) -> "Lanes":
        if transition.best_only:
            maxima(self.room, self.states, len(self.runs))
        else:
            sums(self.room, self.states, len(self.runs))
        return self

    def out_of_range(self) -> bool:
        values, found = self.room.message.values, leading(0)
        size = len(self.runs) * values.shape[1]
        for n in range(0, size, WIDTH):
            found = found | strays(load(values, (0, n), size - n))
        return bool(first_true(found) < WIDTH)

    def keep(self, kept: Store, t: int) -> None:
        message, units_kept = self.room.message, self.room.units_kept
        for lane in range(len(self.runs)):
            place = place_at(kept, self.runs[lane], t)
            copy_values(message, lane, kept.table, place, self.states)
            # With no stride, the row that held the units may since have been written over.
            if message.deep[lane] and units_kept[0] and kept.stride:
                kept.table.deep[place] = units_kept[0]
            else:
                copy_exponents(message, lane, kept.table, place, self.states)
                units_kept[0] = kept.table.deep[place]


@inner
def _advance(room: Room, runs: Array, t: int, moves: Moves, evidence: Scores, kept: Store) -> int:
    """Take runs, longest first, from step ``t`` to their ends or to where they must part."""
    resume(room, runs, t, moves, kept)
    for running in range(len(runs), 0, -1):
        pi = Lanes(runs[:running], len(moves.values), moves.scale, room)
        last = evidence.runs.lengths[runs[running - 1]] - 1
        while t < last:
            t = recur(pi, evidence, moves, kept, t, last)[1]
            if out_of_range(pi):
                if not mend(room, pi.runs, t - 1, moves, evidence, kept):
                    return t - 1
                keep(pi, kept, t)
    return t


@compiled
def scan_in_lanes(
    room: Room, order: Array, start: Table, moves: Moves, evidence: Scores, kept: Store
) -> None:
    """``order`` lists the runs, longest first."""
    lengths = evidence.runs.lengths
    while len(order) and not lengths[order[-1]]:
        order = order[:-1]  # empty runs have no messages
    for run in order:
        keep_start(start, run, kept)
    for at in range(0, len(order), LANES):
        group, t = order[at : at + LANES], 0
        # First all together, and then each alone from where they parted.
        for attempt in range(len(group) + 1):
            runs = group[attempt - 1 : attempt] if attempt else group
            if t < lengths[runs[0]] - 1:
                reached = _advance(room, runs, t, moves, evidence, kept)
                t = t if attempt else reached
