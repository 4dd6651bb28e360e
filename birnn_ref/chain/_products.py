"""Multiply messages and evidence step by step, and scale or sum the products."""

from typing import NamedTuple

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled, inner, occasional
from birnn_ref._vectors import WIDTH, Vector, load, spread, store, total
from birnn_ref.chain._layout import Index
from birnn_ref.chain._rooms import scratch_for
from birnn_ref.chain._threads import share_out
from birnn_ref.chain._wide import Table, exponents_at, in_units, top_power
from birnn_ref.chain.scores import Scores

REUSE_FROM = 24  # states; reading a shorter row would wait on the writing of the one before
ROOM = 450  # bits; a sum from 1 to 2**(2 * ROOM) loses nothing that its proportions would keep


class Product(NamedTuple):
    """One row of each of three tables, or of only the first two."""

    tables: tuple[Table, Table, Table]
    rows: tuple[Index, Index, Index]
    three: bool


@inner
def _values(product: Product, k: int, count: int) -> Vector:
    (a, b, c), (i, j, m) = product.tables, product.rows
    two = load(a.values, (i, k), count) * load(b.values, (j, k), count)
    return two * load(c.values, (m, k), count) if product.three else two


@inner
def _exponents(product: Product, k: int, count: int) -> tuple[Vector, Vector]:
    (a, b, c), (i, j, m) = product.tables, product.rows
    x, y = exponents_at(a, i, k, count), exponents_at(b, j, k, count)
    real, imag = x[0] + y[0], x[1] + y[1]
    if product.three and c.deep[m]:
        z = exponents_at(c, m, k, count)
        real, imag = real + z[0], imag + z[1]
    return real, imag


@inner
def is_deep(product: Product) -> bool:
    (a, b, c), (i, j, m) = product.tables, product.rows
    return bool(a.deep[i] | b.deep[j] | c.deep[m])


@inner
def multiply(product: Product, size: int, unit: complex, spare: Table) -> float:
    """Put the product, without scales, in ``spare``, and return its sum.

    If it is deep, it is measured in multiples of ``2**unit``.
    """
    deep, sums = is_deep(product), spread(0.0)
    for k in range(0, size, WIDTH):
        some = _values(product, k, size - k)
        if deep:
            some = in_units(unit, some, _exponents(product, k, size - k))
        store(spare.values, (0, k), some)
        sums += some
    return float(total(sums))


@occasional
def largest_power(product: Product, size: int, spare: Table) -> complex:
    for k in range(0, size, WIDTH):
        store(spare.values, (0, k), _values(product, k, size - k))
        store(spare.exponents, (0, k), _exponents(product, k, size - k))
    return top_power(spare.values[0], spare.exponents[0], size)


@inner
def _normalise_rows(
    a: Scores, b: Scores, c: Scores, three: bool, out: Array, size: int, begin: int, end: int,
    spare: Table,
) -> None:  # fmt: skip
    unit = 0j  # one step's product is much like the last, so the same unit usually serves
    for n in range(np.uint64(begin), np.uint64(end)):
        rows = np.uint64(a.rows[n]), np.uint64(b.rows[n]), np.uint64(c.rows[n])
        product = Product((a.table, b.table, c.table), rows, three)
        whole = multiply(product, size, unit, spare)
        if is_deep(product) and not 1.0 <= whole <= 2.0 ** (2 * ROOM):
            unit = largest_power(product, size, spare) - ROOM
            whole = multiply(product, size, unit, spare)
        for k in range(0, size, WIDTH):
            store(out, (n, k), load(spare.values, (0, k)) / whole, size - k)


@compiled
def _normalise(
    a: Scores, b: Scores, c: Scores, three: bool, out: Array, begin: int, end: int, spare: Table
) -> None:
    size = out.shape[1]
    if 0 < size <= WIDTH:  # the same call, from which the compiler can then drop the inner loops
        _normalise_rows(a, b, c, three, out, size, begin, end, spare)
    else:
        _normalise_rows(a, b, c, three, out, size, begin, end, spare)


def normalise(*scores: Scores, reuse: Scores | None = None, into: Array | None = None) -> Array:
    """The product of two or three scores at each step, scaled to sum to 1: shape (N, K).

    The answer goes ``into`` an array, or may ``reuse`` messages that are no longer needed.
    """
    steps, states = len(scores[0].rows), scores[0].table.values.shape[1]
    if into is None:
        into = reuse.table.values if reuse and states >= REUSE_FROM else np.empty((steps, states))
    given = scores[0], scores[1], scores[-1], len(scores) == 3, into
    work = 4 * steps * (states + 4)
    share_out(lambda begin, end: _normalise(*given, begin, end, scratch_for(states)), steps, work)
    return into
