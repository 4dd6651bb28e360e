"""The recursion on eight states or fewer. A message is one vector, and stays in a register."""

from typing import NamedTuple

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled, inner
from birnn_ref._vectors import WIDTH, Vector, first_true, load, spread, spread_entry, store
from birnn_ref.chain._layout import Moves, Store, join, keep_start, place_at, row_at
from birnn_ref.chain._range import flattened, mend, resume, strays
from birnn_ref.chain._rooms import Room
from birnn_ref.chain._steps import keep, out_of_range
from birnn_ref.chain._wide import Table, copy_exponents
from birnn_ref.chain.recursion import recur
from birnn_ref.chain.scores import Scores


class Few(NamedTuple):
    """One run's message. Its units, if it has any, are those of the room's first lane."""

    values: Vector
    scale: float
    run: int
    states: int
    room: Room

    def weigh(self, evidence: Scores, t: int) -> "Few":
        table, row = evidence.table, row_at(evidence, self.run, t)
        weighted = self.values * load(table.values, (row, 0), self.states)
        weighted = flattened(weighted, table, row, 0, self.states)
        scale = self.scale + float(table.scale[row])
        return Few(weighted, scale, self.run, self.states, self.room)

    def move(self, transition: Moves) -> "Few":
        scale = self.scale + transition.scale
        moved = _product(self, True) if transition.best_only else _product(self, False)
        return Few(moved, scale, self.run, self.states, self.room)

    def out_of_range(self) -> bool:
        return bool(first_true(strays(self.values)) < WIDTH)

    def keep(self, kept: Store, t: int) -> None:
        place = place_at(kept, self.run, t)
        store(kept.table.values, (place, 0), self.values, self.states)
        kept.table.scale[place] = self.scale
        copy_exponents(self.room.message, 0, kept.table, place, self.states)


@inner
def _term(pi: Few, source: int) -> Vector:
    return spread_entry(pi.values, source) * load(pi.room.matrix, (0, WIDTH * source))


@inner
def _product(pi: Few, best_only: bool) -> Vector:
    """Two totals take turns, so that neither waits on every term."""
    one, other = _term(pi, 0), spread(0.0)
    for source in range(1, WIDTH):
        if source >= pi.states:
            break
        term = _term(pi, source)
        one, other = term if source == 1 else join(other, term, best_only), one
    return join(one, other, best_only)


@inner
def _held(room: Room, run: int, states: int) -> Few:
    return Few(load(room.message.values, (0, 0)), room.message.scale[0], run, states, room)


@compiled
def scan_few(
    room: Room, runs: Array, start: Table, moves: Moves, evidence: Scores, kept: Store
) -> None:
    states = min(len(moves.values), WIDTH)  # which tells the compiler that each loop has one round
    for n, run in enumerate(runs):
        t, last = 0, evidence.runs.lengths[run] - 1
        if last >= 0:
            keep_start(start, run, kept)
            resume(room, runs[n : n + 1], t, moves, kept)
        while t < last:
            pi, t = recur(_held(room, run, states), evidence, moves, kept, t, last)
            if out_of_range(pi):
                store(room.message.values, (0, 0), pi.values)
                room.message.scale[0] = pi.scale
                mend(room, runs[n : n + 1], t - 1, moves, evidence, kept)
                keep(_held(room, run, states), kept, t)
