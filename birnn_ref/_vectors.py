"""Eight floats at a time, for compiled loops.

Our rows are short, and a loop that the compiler vectorises by itself spends longer getting in and
out than on its arithmetic. These functions only declare what ``_instructions`` defines. A vector
also has ``+ - * /``, comparisons, ``max`` and ``min``, with other vectors and with floats.
"""

from typing import Any, TypeAlias

from birnn_ref._checks import Array

WIDTH = 8

Vector: TypeAlias = Any  # the compiler checks these two types
Mask: TypeAlias = Any  # eight booleans, with & and |


def load(array: Array, index: Any, count: int = WIDTH) -> Vector:
    """``count`` entries along a row, and then zeros. Complex ones come as two vectors."""


def store(array: Array, index: Any, values: Vector, count: int = WIDTH) -> None:
    """The reverse of ``load``."""


def spread(value: float) -> Vector:
    """Eight copies of a float."""


def spread_entry(values: Vector, place: int) -> Vector:
    """Eight copies of one entry. It is quick where the compiler can see which."""


def leading(count: int) -> Mask:
    """True in the first ``count`` places."""


def where(mask: Mask, chosen: Vector, otherwise: Vector) -> Vector:
    """As in NumPy."""


def first_true(mask: Mask) -> Any:
    """The first place that is true, or 8."""


def count_true(mask: Mask) -> Any:
    """The number of places that are true."""


def total(values: Vector) -> Any:
    """The sum of the eight."""


def largest(values: Vector) -> Any:
    """The largest of the eight."""


def rounded(values: Vector) -> Vector:
    """The nearest whole numbers."""


def two_to(power: Any) -> Any:
    """2**power for a whole float or vector, written straight into bits. It is 0 from -1023 down."""


def digits(values: Vector) -> Vector:
    """Each positive float, times the power of two that brings it between 1 and 2."""


def size_in_bits(value: Any) -> Any:
    """The whole part of log2 of a positive float or vector, read from its bits."""
