"""The exponential of a vector, by a polynomial. It is as accurate as NumPy, to a few last bits."""

import math

from birnn_ref._compiling import inner
from birnn_ref._vectors import Vector, rounded, spread, two_to

LN2_HIGH, LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10  # their sum is log 2
TAYLOR = tuple((1 / math.factorial(n), 1 / math.factorial(n + 1)) for n in range(12, 0, -2))


@inner
def exp_less(a: Vector, less: float) -> Vector:
    """exp(a) - less, with ``a`` held within ±700. It is accurate near 0 for a ``less`` of 1 too."""
    a = min(max(a, -700.0), 700.0)
    twos = rounded(a * (1 / LN2_HIGH))
    rest = a - twos * LN2_HIGH - twos * LN2_LOW
    # Two terms at a time, so that each multiplication waits on half as many before it.
    square, series = rest * rest, spread(0.0)
    for even, odd in TAYLOR:
        series = series * square + (even + odd * rest)
    power = two_to(twos)
    return power * (rest + series * square) + (power - less)
