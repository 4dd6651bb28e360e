"""The memory in which one thread works. Its rows have zeros up to a whole number of vectors."""

import math
from collections.abc import Callable
from functools import lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._vectors import WIDTH
from birnn_ref.chain._wide import Table

BAND_LANES = 4  # while one run waits on its last step, the processor can work on the others
ROOMS_KEPT_UP_TO = 128  # states; a small room takes longer to build than to use


class Room(NamedTuple):
    """For a ``Transition``: a *lane* for the message of each of a few runs, and scratch."""

    message: Table
    spare: Table  # two rows: one of wide numbers, and the terms of one sum over it
    weighted: Array
    matrix: Array  # the transition in plain floats: (panels, 8 K)
    sources: Array  # (panels, 2): the part of each panel that matters, and outside which it is 0
    left_out: Array  # what each sum starts from, which is not 0 if it leaves terms out
    unitless: Array  # one entry: whether the matrix has been written, and with no units
    units_kept: Array  # one entry: the ``deep`` of a kept message in the present units, or 0


class BandRoom(NamedTuple):
    """For a ``Band``: the messages of a few runs, and the three parts of their weighted selves."""

    message: Table
    sent: Array  # (lanes, 3, width), with zeros on either side
    runs: Array


def _apart(*shape: int, dtype: type = float) -> Array:
    """Zeros that begin on a cache line, and share none with another thread's memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 256, np.uint8)
    begin = 64 + -memory.ctypes.data % 64
    return memory[begin : begin + size].view(dtype).reshape(shape)


def _table(rows: int, states: int) -> Table:
    width = states + -states % WIDTH
    exponents = _apart(rows, width, dtype=complex)
    return Table(_apart(rows, width), exponents, _apart(rows), _apart(rows, dtype=int))


def _room(lanes: int, states: int) -> Room:
    panels = -(-states // WIDTH)
    return Room(
        message=_table(lanes, states),
        spare=_table(2, states),
        weighted=_apart(lanes, panels * WIDTH),
        matrix=_apart(panels, states * WIDTH),
        sources=np.tile([0, states], (panels, 1)),
        left_out=_apart(panels * WIDTH),
        unitless=_apart(1, dtype=bool),
        units_kept=_apart(1, dtype=int),
    )


def _band_room(diagonals: int, states: int) -> BandRoom:
    message, margin = _table(BAND_LANES, states), diagonals + -diagonals % WIDTH
    sent = _apart(BAND_LANES, 3, message.values.shape[1] + 2 * margin)
    return BandRoom(message, sent, _apart(BAND_LANES, dtype=int))


@lru_cache(128)
def _kept(build: Callable[[int, int], Any], count: int, states: int, _thread: int) -> Any:
    return build(count, states)


def room_for(lanes: int, states: int) -> Room:
    if states > ROOMS_KEPT_UP_TO:
        return _room(lanes, states)
    room: Room = _kept(_room, lanes, states, get_ident())
    room.unitless[0] = False
    return room


def band_room_for(diagonals: int, states: int) -> BandRoom:
    room: BandRoom = _kept(_band_room, diagonals, states, get_ident())
    return room


def scratch_for(states: int) -> Table:
    """Two rows."""
    table: Table = _kept(_table, 2, states, get_ident())
    return table
