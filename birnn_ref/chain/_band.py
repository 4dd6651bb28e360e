"""The recursion on a banded chain, in wide numbers.

Its states drift apart at every step, and each has only a few sources. So an exponent for every
term costs less than units that would have to be chosen again and again.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from birnn_ref._compiling import compiled, inner, inner_methods
from birnn_ref._vectors import WIDTH, Vector, digits, load, size_in_bits, store, two_to, where
from birnn_ref.chain._layout import Store, join, keep_start, own, place_at, row_at
from birnn_ref.chain._rooms import BandRoom
from birnn_ref.chain._wide import Table, copy_row, exponents_at
from birnn_ref.chain.recursion import recur
from birnn_ref.chain.scores import Band, Scores

NOWHERE = -1e308  # the exponent of a zero, which any other term outweighs
NEGLIGIBLE = -400.0  # bits; a term further below another is rounded up to this


@inner_methods
class Drifting(NamedTuple):
    """One run's message, which lies in the room and changes there."""

    run: int
    states: int
    diagonals: int
    best_only: bool
    room: BandRoom

    def weigh(self, evidence: Scores, t: int) -> "Drifting":
        """Write the product as values from 1 to 2, and both parts of their exponents."""
        message, sent, table = self.room.message, self.room.sent, evidence.table
        row, margin = row_at(evidence, self.run, t), _margin(self.room)
        message.scale[0] += table.scale[row]
        for k in range(0, self.states, WIDTH):
            count = self.states - k
            value = load(message.values, (0, k)) * load(table.values, (row, k), count)
            mine, seen = exponents_at(message, 0, k, WIDTH), exponents_at(table, row, k, count)
            store(sent, (0, margin + k), where(value > 0.0, digits(value), 0.0))
            store(sent, (1, margin + k), mine[0] + seen[0] + size_in_bits(value))
            store(sent, (2, margin + k), mine[1] + seen[1])
        return self

    def move(self, transition: Band) -> "Drifting":
        message = self.room.message
        for k in range(0, self.states, WIDTH):
            total, power, huge = _term(self, transition, 0, k)
            for w in range(1, self.diagonals):
                term, its_power, its_huge = _term(self, transition, w, k)
                lead = (its_power - power) + (its_huge - huge)
                ahead, shrink = lead > 0.0, two_to(max(min(lead, 0.0 - lead), NEGLIGIBLE))
                larger, smaller = where(ahead, term, total), where(ahead, total, term)
                total = join(larger, smaller * shrink, self.best_only)
                power, huge = where(ahead, its_power, power), where(ahead, its_huge, huge)
            store(message.values, (0, k), total)
            store(message.exponents, (0, k), (where(total > 0.0, power, 0.0), huge))
        message.scale[0] += transition.table.scale[own(transition.table.scale, self.run)]
        message.deep[0] = True
        return self

    def out_of_range(self) -> bool:
        return False

    def keep(self, kept: Store, t: int) -> None:
        copy_row(self.room.message, 0, kept.table, place_at(kept, self.run, t), self.states)


@inner
def _margin(room: BandRoom) -> int:
    return int(room.sent.shape[1] - room.message.values.shape[1]) // 2


@inner
def _term(pi: Drifting, band: Band, w: int, k: int) -> tuple[Vector, Vector, Vector]:
    """What the states from ``k`` on receive along diagonal ``w``."""
    sent, table, distance = pi.room.sent, band.table, pi.diagonals - 1 - w
    source, upper = (k + distance, k + distance) if band.turned else (k - distance, k)
    row, source = own(table.scale, pi.run), _margin(pi.room) + source
    place, count = (row, w * pi.states + upper), pi.states - upper
    term = load(sent, (0, source)) * load(table.values, place, count)
    power, huge = load(sent, (1, source)), load(sent, (2, source))
    if table.deep[row]:
        more = load(table.exponents, place, count)
        power, huge = power + more[0], huge + more[1]
    return term, where(term > 0.0, power, NOWHERE), huge


@cache
def band_scanner(diagonals: int) -> Callable[..., None]:
    """Build the loop for one width of band, so that the compiler can unroll the diagonals."""

    def scan_band(
        room: BandRoom, begin: int, end: int, start: Table, band: Band, evidence: Scores,
        kept: Store, best_only: bool,
    ) -> None:  # fmt: skip
        for run in range(begin, end):
            if evidence.runs.lengths[run]:
                keep_start(start, run, kept)
                copy_row(kept.table, kept.first[run], room.message, 0, band.states)
                pi = Drifting(run, band.states, diagonals, best_only, room)
                recur(pi, evidence, band, kept, 0, evidence.runs.lengths[run] - 1)

    # numba's cache goes by name, and two processes could otherwise swap their loops.
    scan_band.__qualname__ = f"width_{diagonals}.scan_band"
    return compiled(scan_band)
