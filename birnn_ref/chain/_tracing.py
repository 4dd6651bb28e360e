"""Trace the best path back from the end, through the choices that won."""

from typing import Any, NamedTuple

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled, inner
from birnn_ref._vectors import WIDTH, count_true, digits, first_true, load, spread, two_to
from birnn_ref.chain._layout import Index, own
from birnn_ref.chain._threads import share_out
from birnn_ref.chain._wide import Table, bits, exponent
from birnn_ref.chain.scores import Band, Chain, Scores, Transition


class Arrivals(NamedTuple):
    """``values[c, j, w]`` is for the move into ``j`` from ``offset[j] + w``, in chain ``c``."""

    values: Array
    exponents: Array
    deep: Array
    offset: Array
    sources: Array


def _arrivals(moves: Transition | Band) -> Arrivals:
    if isinstance(moves, Transition):
        back, offset = moves.T, np.zeros(moves.states, np.int64)
        deep = np.array([back.deep], int)
        return Arrivals(back.values[None], back.exponents[None], deep, offset, moves.sources)
    j, width, table = np.arange(moves.states), moves.diagonals, moves.table
    offset = j if moves.turned else j - (width - 1)
    i = offset[:, None] + np.arange(width)
    places = (width - 1 - abs(i - j[:, None])) * moves.states + np.maximum(i, j[:, None])
    values, exponents = (a.take(places, 1, mode="clip") for a in (table.values, table.exponents))
    sources = np.column_stack([offset, offset + width]).clip(0, moves.states)
    return Arrivals(values, exponents, table.deep, offset, sources)


@inner
def _winner(
    best: Table, n: Index, evidence: Scores, first: int, onward: Array, powers: Array, deep: Any
) -> Index:
    """The state, from ``first`` on, with the largest best × evidence × onward at step ``n``."""
    table, row = evidence.table, evidence.rows[n]
    winner, top, top_power = 0, 0.0, complex(-np.inf)
    for i in range(len(onward)):
        score = best.values[n, first + i] * table.values[row, first + i] * onward[i]
        power = exponent(best, n, first + i) + exponent(table, row, first + i)
        power += powers[i] if deep else 0.0
        if score * two_to(bits(power - top_power)) > top:
            winner, top, top_power = i, score, power
    return first + winner


@inner
def _recognise(
    best: Table, n: Index, evidence: Scores, moves: Arrivals, chain: Index, j: Index, first: int,
    size: int, w: int,
) -> Index:  # fmt: skip
    """The same winner, sooner, or -1 if this cannot tell.

    The winner's score became the best score of state ``j`` at the next step, and since then it
    has met only powers of two. So if no other source has its digits, exponents need not be read.
    """
    seen, row = evidence.table.values, np.uint64(evidence.rows[n])
    wanted, winner, matches = digits(spread(best.values[n + np.uint64(1), j])), 0, 0
    for i in range(0, size, WIDTH):
        sent = load(best.values, (n, first + i), size - i) * load(seen, (row, first + i), size - i)
        scores = sent * load(moves.values, (chain, j, w + i), size - i)
        alike = (digits(scores) == wanted) & (scores > 0.0)
        winner, matches = winner if matches else i + first_true(alike), matches + count_true(alike)
    return first + winner if matches == 1 else -1


@inner
def _follow(
    best: Table, evidence: Scores, moves: Arrivals, run: int, path: Array, all_of: int
) -> None:
    """Go back from a run's last state. If ``all_of`` is not 0, try all that many as sources."""
    n, begin = np.uint64(evidence.runs.last[run]), np.uint64(evidence.runs.first[run])
    chain, j = own(moves.deep, run), np.uint64(path[n])
    while n > begin:
        first, size, w, i = 0, all_of, 0, np.int64(j)
        if not all_of:
            first, size = moves.sources[j, 0], moves.sources[j, 1] - moves.sources[j, 0]
            w = first - moves.offset[j]
        # While the path stays in one state, the processor can work on several steps at once.
        while n > begin and i == np.int64(j):
            n -= np.uint64(1)
            path[n] = i = _recognise(best, n, evidence, moves, chain, j, first, size, w)
        if i < 0:
            into, powers = moves.values[chain, j, w : w + size], moves.exponents[chain, j, w:]
            path[n] = i = _winner(best, n, evidence, first, into, powers, moves.deep[chain])
        j = np.uint64(i)


@compiled
def _trace(
    best: Table, evidence: Scores, moves: Arrivals, small: bool, end: Table, path: Array,
    begin: int, stop: int,
) -> None:  # fmt: skip
    for run in range(begin, stop):
        if evidence.runs.lengths[run]:
            n, row = evidence.runs.last[run], own(end.scale, run)
            onward, powers = end.values[row], end.exponents[row]
            path[n] = _winner(best, n, evidence, 0, onward, powers, end.deep[row])
            if small:  # then to look up a state's sources takes longer than to try them all
                _follow(best, evidence, moves, run, path, max(1, min(len(onward), WIDTH)))
            else:
                _follow(best, evidence, moves, run, path, 0)


def trace_back(best: Scores, evidence: Scores, chain: Chain) -> Array:
    """The state at each step, given the score of the best path into each state."""
    path, states = np.empty(len(best.rows), np.int64), chain.transition.states
    small = states <= WIDTH and isinstance(chain.transition, Transition)
    given = best.table, evidence, _arrivals(chain.transition), small, chain.end, path
    work = len(path) * (2 * states + 30)
    share_out(lambda begin, stop: _trace(*given, begin, stop), len(best.runs.first), work)
    return path
