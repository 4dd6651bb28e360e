"""Turn log-scores of any size into wide numbers."""

import math

import numpy as np

from birnn_ref._checks import Array, as_plain
from birnn_ref._compiling import compiled, inner, occasional
from birnn_ref._exponential import exp_less
from birnn_ref._vectors import (
    WIDTH,
    largest,
    leading,
    load,
    size_in_bits,
    spread,
    store,
    two_to,
    where,
)
from birnn_ref.chain._threads import share_out
from birnn_ref.chain._wide import BITS, LN2, Table

FAR_BELOW = 1 - BITS * LN2  # a log this far under its row's largest needs an exponent
HUGE = 2.0**40  # exponents beyond this go in the imaginary part
LOWEST = -1e300  # and stop here, so that sums of them cannot overflow


@occasional
def _as_exponent(power: float) -> complex:
    """Split a whole number. Its huge part gets few digits, so that sums of them are exact."""
    if abs(power) < HUGE:
        return complex(power)
    step = two_to(size_in_bits(abs(power))) / HUGE
    huge = np.rint(power / step) * step
    return complex(power - huge if step <= HUGE else 0.0, huge)


@inner
def _in_bits(log: float) -> tuple[float, float]:
    """A whole number of bits, and the logarithm of the factor that is left, from 1/2 to 1."""
    power = np.ceil(min(max(log / LN2, LOWEST), -LOWEST))
    return power, min(max(log - power * LN2, -1.0), 0.0)


@inner
def _fill_row(logs: Array, n: int, table: Table, row: int) -> None:
    size, tops, depths = logs.shape[1], spread(-math.inf), spread(-math.inf)
    for k in range(0, size, WIDTH):
        some = load(logs, (n, k), size - k)
        allowed = leading(size - k) & (some > -math.inf)
        tops, depths = (
            where(allowed, max(tops, some), tops),
            where(allowed, max(depths, 0.0 - some), depths),
        )
    top = largest(tops) if largest(tops) > -math.inf else 0.0
    scale, remainder = _in_bits(top)  # whole bits, so that scales add up without rounding
    table.scale[row], table.deep[row] = scale, row + 1 if -largest(depths) - top < FAR_BELOW else 0
    for k in range(0, size, WIDTH):
        some = load(logs, (n, k), size - k)
        plain = where(some > -math.inf, exp_less((some - top) + remainder, 0.0), 0.0)
        store(table.values, (row, k), plain, size - k)
    for k in range(size if table.deep[row] else 0):
        table.exponents[row, k] = 0
        if -math.inf < logs[n, k] and logs[n, k] - top < FAR_BELOW:
            power, rest = _in_bits(logs[n, k])
            table.values[row, k] = math.exp(rest)
            table.exponents[row, k] = _as_exponent(power) - _as_exponent(scale)


@compiled
def _fill(logs: Array, places: Array, table: Table, begin: int, end: int) -> None:
    for row in range(begin, end):
        _fill_row(logs, places[row], table, row)


def from_logs(logs: Array, places: Array | None = None) -> Table:
    """The exponentials of rows of log-scores, however large or small: all, or those at places."""
    logs, rows = as_plain(logs, np.float64), np.arange(len(logs)) if places is None else places
    table, work = Table.empty(len(rows), logs.shape[1]), 6 * len(rows) * (logs.shape[1] + 16)
    share_out(lambda begin, end: _fill(logs, rows, table, begin, end), len(rows), work)
    return table
