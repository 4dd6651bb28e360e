"""Write a transition out in plain floats, in the units of a message. ``_range`` says why."""

import math

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import inner, occasional
from birnn_ref._vectors import WIDTH, load, spread, store, two_to, where
from birnn_ref.chain._layout import Moves
from birnn_ref.chain._rooms import Room
from birnn_ref.chain._wide import bits, exponents_at

TRUSTED, TRUSTED_UP_TO = 2.0**-180, 2.0**300  # the sums that rounding up cannot have spoilt
LEAST_WEIGHT = 2.0**-340  # times LARGEST_MOVE, this is only 2**-60 of TRUSTED
LEAST_MOVE = 2.0**-380  # and so is this, times the LARGEST value
LARGEST_MOVE = 2.0**100
ALARM = 2.0**700  # stands for any larger move, and puts each sum that uses it past TRUSTED_UP_TO
NARROW = 2 * WIDTH  # sources; a state with no more is not worth trimming


@inner
def write_matrix(room: Room, moves: Moves) -> None:
    """Write the transition in plain floats, in the units of the lanes."""
    units, size = room.spare.exponents[0], len(moves.values)
    room.unitless[0], room.units_kept[0] = not room.message.deep[0], 0
    for k in range(0, size, WIDTH):
        store(units, k, exponents_at(room.message, 0, k, WIDTH))
    if size > NARROW:
        choose_sources(room, moves)
    for panel in range(len(room.sources)):
        j, count = panel * WIDTH, size - panel * WIDTH
        into = load(units, j)
        for i in range(room.sources[panel, 0], room.sources[panel, 1]):
            values = load(moves.values, (i, j), count)
            real, imag = units[i].real - into[0], units[i].imag - into[1]
            if moves.deep:
                more = load(moves.exponents, (i, j), count)
                real, imag = real + more[0], imag + more[1]
            score = values * two_to(max(real + imag, -600.0))
            score = where(score > LARGEST_MOVE, ALARM, max(score, LEAST_MOVE))
            store(room.matrix, (panel, WIDTH * i), where(values > 0.0, score, 0.0))


@occasional
def choose_sources(room: Room, moves: Moves) -> None:
    """Leave out of each panel the sources, at either end, that it lacks or that cannot matter."""
    units, size = room.spare.exponents[0], len(moves.values)
    # The largest unit up to each state, and the largest from each state on, last state first.
    up_to, on_from = room.spare.values[0, :size], room.spare.values[1, :size]
    for k in range(size):
        up_to[k] = max(bits(units[k]), up_to[k - 1] if k else -np.inf)
        on_from[k] = max(bits(units[size - 1 - k]), on_from[k - 1] if k else -np.inf)
    for panel in range(len(room.sources)):
        states = range(panel * WIDTH, min(panel * WIDTH + WIDTH, size))
        first, past, least = size, 0, 0.0
        for j in states:
            first, past = min(first, moves.sources[j, 0]), max(past, moves.sources[j, 1])
            least = min(least, bits(units[j]))
        if past - first > NARROW:
            negligible = 1.001 * least + math.log2(LEAST_MOVE)
            first = max(first, count_below(up_to, negligible))
            past = max(first, min(past, size - count_below(on_from, negligible)))
        for j in states:
            whole = first <= moves.sources[j, 0] and moves.sources[j, 1] <= past
            room.left_out[j] = 0.0 if whole else LEAST_MOVE
        for i in range(room.sources[panel, 0], room.sources[panel, 1]):
            store(room.matrix, (panel, WIDTH * i), spread(0.0))
        room.sources[panel, 0], room.sources[panel, 1] = first, past


@occasional
def count_below(rising: Array, limit: float) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < limit else (low, middle)
    return low
