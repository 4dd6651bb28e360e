"""The recursion on a banded chain, in wide numbers.

Its states drift apart at every step, and each has only a few sources. So an exponent for every
term costs less than units that would have to be chosen again and again.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled, inner
from birnn_ref._vectors import WIDTH, Vector, digits, load, size_in_bits, store, two_to, where
from birnn_ref.chain._layout import Index, Store, join, keep_start, own, place_at, row_at
from birnn_ref.chain._rooms import BandRoom
from birnn_ref.chain._wide import Table, copy_row, exponents_at
from birnn_ref.chain.recursion import recur
from birnn_ref.chain.scores import Band, Scores

NOWHERE = -1e308  # the exponent of a zero, which any other term outweighs
NEGLIGIBLE = -400.0  # bits; a term further below another is rounded up to this

Terms: TypeAlias = tuple[Vector, Vector, Vector]  # values, and both parts of their exponents


class Drifting(NamedTuple):
    """The messages of some runs, which lie in the room and change there."""

    lanes: int
    states: int
    diagonals: int
    best_only: bool
    room: BandRoom

    def weigh(self, evidence: Scores, t: int) -> "Drifting":
        """Write the products as values from 1 to 2, and both parts of their exponents."""
        message, sent, table = self.room.message, self.room.sent, evidence.table
        for lane in range(self.lanes):
            row, margin = row_at(evidence, self.room.runs[lane], t), _margin(self.room)
            message.scale[lane] += table.scale[row]
            for k in range(0, self.states, WIDTH):
                count = self.states - k
                value = load(message.values, (lane, k)) * load(table.values, (row, k), count)
                mine = exponents_at(message, lane, k, WIDTH)
                seen = exponents_at(table, row, k, count)
                store(sent, (lane, 0, margin + k), where(value > 0.0, digits(value), 0.0))
                store(sent, (lane, 1, margin + k), mine[0] + seen[0] + size_in_bits(value))
                store(sent, (lane, 2, margin + k), mine[1] + seen[1])
        return self

    def move(self, transition: Band) -> "Drifting":
        message = self.room.message
        for lane in range(self.lanes):
            row = own(transition.table.scale, self.room.runs[lane])
            for k in range(0, self.states, WIDTH):
                received = _term(self, lane, transition, row, 0, k)
                for w in range(1, self.diagonals):
                    term = _term(self, lane, transition, row, w, k)
                    received = _join(received, term, self.best_only)
                total, power, huge = received
                store(message.values, (lane, k), total)
                store(message.exponents, (lane, k), (where(total > 0.0, power, 0.0), huge))
            message.scale[lane] += transition.table.scale[row]
            message.deep[lane] = lane + 1
        return self

    def out_of_range(self) -> bool:
        return False

    def keep(self, kept: Store, t: int) -> None:
        for lane in range(self.lanes):
            place = place_at(kept, self.room.runs[lane], t)
            copy_row(self.room.message, lane, kept.table, place, self.states)


@inner
def _margin(room: BandRoom) -> int:
    return int(room.sent.shape[2] - room.message.values.shape[1]) // 2


@inner
def _term(pi: Drifting, lane: int, band: Band, row: Index, w: int, k: int) -> Terms:
    """What the states from ``k`` on receive along diagonal ``w``."""
    sent, table, distance = pi.room.sent, band.table, pi.diagonals - 1 - w
    source, upper = (k + distance, k + distance) if band.turned else (k - distance, k)
    source, entry, count = _margin(pi.room) + source, w * pi.states + upper, pi.states - upper
    term = load(sent, (lane, 0, source)) * load(table.values, (row, entry), count)
    power, huge = load(sent, (lane, 1, source)), load(sent, (lane, 2, source))
    if table.deep[row]:
        more = exponents_at(table, row, entry, count)
        power, huge = power + more[0], huge + more[1]
    return term, where(term > 0.0, power, NOWHERE), huge


@inner
def _join(a: Terms, b: Terms, best_only: bool) -> Terms:
    lead = (b[1] - a[1]) + (b[2] - a[2])
    ahead, shrink = lead > 0.0, two_to(max(min(lead, 0.0 - lead), NEGLIGIBLE))
    total = join(where(ahead, b[0], a[0]), where(ahead, a[0], b[0]) * shrink, best_only)
    return total, where(ahead, b[1], a[1]), where(ahead, b[2], a[2])


@inner
def _line_up(runs: Array, begin: int, end: int, lengths: Array) -> int:
    """List those that are not empty, longest first, and return their number."""
    count = 0
    for run in range(begin, end):
        if lengths[run]:
            place, count = count, count + 1
            while place and lengths[runs[place - 1]] < lengths[run]:
                runs[place], place = runs[place - 1], place - 1
            runs[place] = run
    return count


@cache
def band_scanner(diagonals: int) -> Callable[..., None]:
    """Build the loop for one width of band, so that the compiler can unroll the diagonals."""

    def scan_band(
        room: BandRoom, begin: int, end: int, start: Table, band: Band, evidence: Scores,
        kept: Store, best_only: bool,
    ) -> None:  # fmt: skip
        runs, lengths = room.runs, evidence.runs.lengths
        for at in range(begin, end, len(runs)):
            count, t = _line_up(runs, at, min(at + len(runs), end), lengths), 0
            for lane in range(count):
                keep_start(start, runs[lane], kept)
                copy_row(kept.table, kept.first[runs[lane]], room.message, lane, band.states)
            for running in range(count, 0, -1):
                pi = Drifting(running, band.states, diagonals, best_only, room)
                t = recur(pi, evidence, band, kept, t, lengths[runs[running - 1]] - 1)[1]

    # numba's cache goes by name, and two processes could otherwise swap their loops.
    scan_band.__qualname__ = f"width_{diagonals}.scan_band"
    return compiled(scan_band)
