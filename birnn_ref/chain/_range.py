"""Keep messages in the range where a step in plain floats is exact.

A plain step rounds up whatever is too small for it, and never to zero. So a zero is a true zero,
a result above ``TRUSTED`` is right to the last bit or so, and a smaller one is done again.

When states drift too far apart for one scale, each gets an exponent as its *unit*. The transition
is written out in those units, and steps are plain again until the states drift on. Runs can share
their lanes only for as long as they can share their units.
"""

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import inner, occasional
from birnn_ref._vectors import (
    WIDTH,
    Mask,
    Vector,
    count_true,
    digits,
    largest,
    load,
    size_in_bits,
    spread,
    store,
    two_to,
    where,
)
from birnn_ref.chain._exact import terms_into, weigh_exactly
from birnn_ref.chain._layout import Index, Moves, Store, join, place_at, row_at
from birnn_ref.chain._rooms import Room
from birnn_ref.chain._wide import (
    BITS,
    LARGEST,
    SMALLEST,
    Table,
    align,
    bits,
    copy_row,
    exponent,
    exponents_at,
    top_power,
)
from birnn_ref.chain._writing import LEAST_WEIGHT, NARROW, TRUSTED, TRUSTED_UP_TO, write_matrix
from birnn_ref.chain.scores import Scores

WIDEST = 240  # bits between the largest and the smallest entry that share one scale
HEADROOM = 70.0  # bits; values mostly shrink, so they start this far above 1


@inner
def strays(values: Vector) -> Mask:
    return ((values < SMALLEST) & (values > 0.0)) | (values > LARGEST)


@inner
def flattened(values: Vector, table: Table, row: Index, k: int, count: int) -> Vector:
    """Fold a row's exponents from state ``k`` on, which are at most 0, into some values."""
    if not table.deep[row]:
        return values
    real, imag = exponents_at(table, row, k, count)
    return where(values > 0.0, max(values * two_to(real + imag), LEAST_WEIGHT), 0.0)


@occasional
def resume(room: Room, runs: Array, t: int, moves: Moves, kept: Store) -> None:
    """Give each lane the message that its run has at step ``t``, in plain floats."""
    message, size = room.message, len(moves.values)
    for lane in range(len(runs)):
        copy_row(kept.table, place_at(kept, runs[lane], t), message, lane, size)
        for k in range(0, size if message.deep[lane] else 0, WIDTH):
            plain = flattened(load(message.values, (lane, k)), message, lane, k, size - k)
            store(message.values, (lane, k), plain)
        message.deep[lane] = 0
    if not room.unitless[0]:
        write_matrix(room, moves)


@inner
def mend(room: Room, runs: Array, t: int, moves: Moves, evidence: Scores, kept: Store) -> bool:
    """Bring back into range what step ``t`` has sent. False if the runs must part."""
    message, leader = room.message, -1
    # New units cost little for one narrow message, and last longer than a new scale would.
    widest = BITS if len(runs) == 1 and len(moves.values) <= NARROW else WIDEST
    for lane in range(len(runs)):
        low, high = extremes(message.values[lane])
        if rescale(message, lane, low, high, widest):
            continue
        if low < TRUSTED or high > TRUSTED_UP_TO:
            place, row = place_at(kept, runs[lane], t), row_at(evidence, runs[lane], t)
            weigh_exactly(kept.table, place, evidence.table, row, room.spare)
            move_exactly(message, lane, moves, room.spare)
        choose_units(message, lane, len(moves.values))
        leader = lane
    if leader >= 0:
        for lane in range(len(runs)):
            if lane != leader and not adopt_units(message, lane, leader):
                return False
        write_matrix(room, moves)
    return True


@occasional
def adopt_units(message: Table, lane: int, leader: int) -> bool:
    """Rewrite a lane's message in the leader's units, if it fits in them."""
    values, powers = message.values[lane], message.exponents[lane]
    for k in range(len(values)):
        powers[k] = exponent(message, lane, k) - exponent(message, leader, k)
    alive, top = count_nonzero(values), align(values, powers, len(values))
    message.scale[lane] += bits(top) - BITS
    for k in range(len(values)):
        powers[k], values[k] = exponent(message, leader, k), values[k] * LARGEST
    message.deep[lane] = lane + 1 if message.deep[leader] else 0
    low, high = extremes(values)
    return count_nonzero(values) == alive and rescale(message, lane, low, high, WIDEST)


@inner
def count_nonzero(values: Array) -> int:
    count = 0
    for k in range(0, len(values), WIDTH):
        count += count_true(load(values, k) > 0.0)
    return count


@inner
def extremes(values: Array) -> tuple[float, float]:
    """The smallest value other than zero, and the largest."""
    lows, highs = spread(np.inf), spread(0.0)
    for k in range(0, len(values), WIDTH):
        some = load(values, k)
        lows, highs = where(some > 0.0, min(lows, some), lows), max(highs, some)
    return -largest(0.0 - lows), largest(highs)


@inner
def rescale(message: Table, lane: int, low: float, high: float, widest: int) -> bool:
    """Bring a message with these extremes into range by one factor, if that is all it needs."""
    if not high:
        return True
    if low < TRUSTED or high > min(TRUSTED_UP_TO, low * two_to(float(widest))):
        return False
    # Messages mostly shrink, so leave most of the room below.
    below, above = size_in_bits(low) + BITS, BITS - 1 - size_in_bits(high)
    shift, values = np.floor((below - 3 * above) / 4), message.values[lane]
    for k in range(0, len(values), WIDTH):
        store(values, k, load(values, k) * two_to(-shift))
    message.scale[lane] += shift
    return True


@occasional
def move_exactly(message: Table, lane: int, moves: Moves, spare: Table) -> None:
    message.deep[lane] = lane + 1
    for j in range(len(moves.values)):
        terms, message.exponents[lane, j] = terms_into(j, moves, spare)
        total = 0.0
        for term in terms:
            total = join(total, term, moves.best_only)
        message.values[lane, j] = total


@inner
def choose_units(message: Table, lane: int, size: int) -> None:
    """Move the size of each entry into its exponent, or of all into the scale if they fit."""
    values, units, depths = message.values[lane], message.exponents[lane], spread(0.0)
    for k in range(0, size, WIDTH):
        some, (real, imag) = load(values, k), exponents_at(message, lane, k, WIDTH)
        store(values, k, where(some > 0.0, digits(some), 0.0))
        store(units, k, (real + size_in_bits(some), imag))
    top = top_power(values, units, len(values))
    for k in range(0, size, WIDTH):
        alive, (real, imag) = load(values, k) > 0.0, load(units, k)
        real, imag = where(alive, real - top.real, 0.0), where(alive, imag - top.imag, 0.0)
        store(units, k, (real, imag))
        depths = max(depths, 0.0 - (real + imag))
    message.scale[lane] += bits(top) - HEADROOM
    deep = largest(depths) > BITS
    message.deep[lane] = lane + 1 if deep else 0
    for k in range(0, size, WIDTH):
        real, imag = load(units, k)
        power = spread(HEADROOM) if deep else HEADROOM + (real + imag)
        store(values, k, load(values, k) * two_to(power))
    if deep and count_nonzero(values) < size:
        lend_units(values[:size], units)


@occasional
def lend_units(values: Array, units: Array) -> None:
    """A state at zero takes the unit of its neighbour, from which it is likely to be reached."""
    first = 0
    while not values[first]:
        first += 1
    unit = units[first]
    for k in range(len(values)):
        units[k] = unit = units[k] if values[k] else unit
