"""Wide numbers: a float times a power of two, whose exponent is kept apart.

One state can become 1e-1000 times as likely as another and then win after all, so no common
scale keeps a whole row of scores inside the range of a float. Most rows do fit, and those pay
for no exponents.

An exponent is the sum of two floats, held as the parts of a complex number. The imaginary part
takes huge scores, such as a mask of -1e30, which would swallow anything added to them. Two paths
that cross the same masks can then still be compared, since their imaginary parts cancel.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import inner
from birnn_ref._vectors import (
    WIDTH,
    Vector,
    largest,
    load,
    size_in_bits,
    spread,
    store,
    two_to,
    where,
)

LN2 = math.log(2)
BITS = 140  # a stored value is 0 or within 2**±BITS, so a product of three is safely a float
SMALLEST, LARGEST = 2.0**-BITS, 2.0**BITS


class Table(NamedTuple):
    """Rows of wide numbers. An entry is ``values[r, k] * 2**(scale[r] + exponents[r, k])``.

    ``deep[r]`` is 0 if the exponents of row ``r`` are zeros, which are neither written nor read.
    Otherwise it says where they are, counting from 1, since messages in the same units share them.
    """

    values: Array
    exponents: Array
    scale: Array
    deep: Array

    @staticmethod
    def empty(rows: int, width: int) -> "Table":
        shape = (rows, width)
        return Table(np.empty(shape), np.empty(shape, complex), np.empty(rows), np.empty(rows, int))

    @staticmethod
    def of(numbers: Array) -> "Table":
        """Rows of floats from 0 to 1, exactly."""
        scale = np.frexp(numbers.max(axis=1))[1].clip(max=0)  # rows near 1 drift slowly
        values = np.ldexp(numbers, -scale[:, None], order="C")
        tiny = (values > 0) & (values < SMALLEST)
        exponents = np.zeros(values.shape, complex)
        values[tiny], exponents[tiny] = np.frexp(values[tiny])
        deep = tiny.any(axis=1) * np.arange(1, len(values) + 1)
        return Table(values, exponents, scale.astype(float), deep)

    @staticmethod
    def zeros(rows: int, width: int) -> "Table":
        shape = (rows, width)
        return Table(np.zeros(shape), np.empty(shape, complex), np.zeros(rows), np.zeros(rows, int))

    def unscaled_logs(self, rows: Array, columns: Array) -> Array:
        """The natural logarithms of some entries, without their rows' scales."""
        deep = self.deep[rows]
        exponents = np.where(deep, self.exponents[deep - 1, columns], 0.0)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.values[rows, columns]) + LN2 * bits(exponents))


@inner
def exponent(table: Table, row: Any, k: int) -> complex:
    return complex(table.exponents[table.deep[row] - 1, k]) if table.deep[row] else 0j


@inner
def exponents_at(table: Table, row: Any, k: int, count: int) -> tuple[Vector, Vector]:
    """Both parts of the exponents, from state ``k`` on."""
    zeros, deep = spread(0.0), table.deep[row]
    return load(table.exponents, (deep - 1, k), count) if deep else (zeros, zeros)


@inner
def bits(power: Any) -> Any:
    """An exponent as one float. To compare two, subtract them first."""
    return power.real + power.imag


@inner
def shifted(value: Any, power: Any) -> Any:
    """value * 2**power, in two steps, since 2**power alone may be no float."""
    first = min(max(power, -600.0), 600.0)
    return value * two_to(first) * two_to(power - first)


@inner
def top_power(values: Array, exponents: Array, count: int) -> complex:
    """The power of two of the largest of ``count`` wide numbers, or 0 if they are all zero."""
    huges = tops = spread(-math.inf)
    for k in range(0, count, WIDTH):
        alive = load(values, k, count - k) > 0.0
        huges = where(alive, max(huges, load(exponents, k, count - k)[1]), huges)
    huge = largest(huges)
    if huge == -math.inf:
        return 0j
    for k in range(0, count, WIDTH):
        some, (real, imag) = load(values, k, count - k), load(exponents, k, count - k)
        tops = where(some > 0.0, max(tops, real + (imag - huge) + size_in_bits(some)), tops)
    return complex(largest(tops), huge)


@inner
def in_units(unit: complex, values: Vector, exponents: tuple[Vector, Vector]) -> Vector:
    """Wide numbers as plain multiples of ``2**unit``."""
    return shifted(values, exponents[0] + (exponents[1] - unit.imag) - unit.real)


@inner
def align(values: Array, exponents: Array, count: int) -> complex:
    """Turn ``count`` wide numbers into plain multiples of one power of two, and return that power.

    The largest comes out near 1, and those that it dwarfs come out as 0.
    """
    top = top_power(values, exponents, count)
    for k in range(0, count, WIDTH):
        plain = in_units(top, load(values, k, count - k), load(exponents, k, count - k))
        store(values, k, plain, count - k)
    return top


@inner
def copy_values(source: Table, row: Any, target: Table, place: Any, width: int) -> None:
    for k in range(0, width, WIDTH):
        store(target.values, (place, k), load(source.values, (row, k), width - k), width - k)
    target.scale[place] = source.scale[row]


@inner
def copy_exponents(source: Table, row: Any, target: Table, place: Any, width: int) -> None:
    deep = source.deep[row]
    target.deep[place] = np.int64(place) + 1 if deep else 0
    for k in range(0, width if deep else 0, WIDTH):
        exponents = load(source.exponents, (deep - 1, k), width - k)
        store(target.exponents, (place, k), exponents, width - k)


@inner
def copy_row(source: Table, row: Any, target: Table, place: Any, width: int) -> None:
    copy_values(source, row, target, place, width)
    copy_exponents(source, row, target, place, width)
