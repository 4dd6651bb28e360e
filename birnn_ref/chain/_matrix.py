"""Messages times the transition, in plain floats, with a sum or a maximum over the sources.

The matrix is cut into *panels* of eight columns. A *tile* is one lane times one panel, and six
tiles at a time keep the processor busy. These loops skip the moves that a chain lacks.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from birnn_ref._compiling import inner
from birnn_ref._vectors import WIDTH, Vector, load, spread, store
from birnn_ref.chain._layout import join
from birnn_ref.chain._rooms import Room
from birnn_ref.chain._writing import NARROW

TILES = 6

Tile: TypeAlias = tuple[int, int, int]  # a lane, a panel, and the first source to read


@inner
def _lane_tile(room: Room, lane: int, count: int, panel: int) -> Tile:
    """Past the last lane, the last tile repeats."""
    return min(lane, count - 1), panel, room.sources[panel, 0]


@inner
def _panel_tile(room: Room, lane: int, panel: int, latest: int) -> Tile:
    panel = min(panel, len(room.sources) - 1)
    return lane, panel, min(room.sources[panel, 0], latest)


@inner
def _seed(room: Room, tile: Tile) -> Vector:
    return load(room.left_out, tile[1] * WIDTH)


@inner
def _put(room: Room, tile: Tile, total: Vector) -> None:
    store(room.message.values, (tile[0], tile[1] * WIDTH), total)


def _product(best_only: bool) -> Callable[[Room, int, int], None]:
    """Build the loops for sums or for maxima, so that they need not ask which."""

    @inner
    def add(total: Vector, room: Room, tile: Tile, n: int) -> Vector:
        lane, panel, first = tile
        sent = spread(room.weighted[np.uint64(lane), np.uint64(first + n)])
        return join(total, sent * load(room.matrix, (panel, WIDTH * (first + n))), best_only)

    @inner
    def six(room: Room, t: tuple[Tile, ...], sources: int) -> None:
        a, b, c = _seed(room, t[0]), _seed(room, t[1]), _seed(room, t[2])
        d, e, f = _seed(room, t[3]), _seed(room, t[4]), _seed(room, t[5])
        for n in range(sources):
            a, b, c = add(a, room, t[0], n), add(b, room, t[1], n), add(c, room, t[2], n)
            d, e, f = add(d, room, t[3], n), add(e, room, t[4], n), add(f, room, t[5], n)
        _put(room, t[0], a)
        _put(room, t[1], b)
        _put(room, t[2], c)
        _put(room, t[3], d)
        _put(room, t[4], e)
        _put(room, t[5], f)

    @inner
    def product(room: Room, states: int, lanes: int) -> None:
        panels = len(room.sources)
        if states <= NARROW and lanes < 3:  # two panels, so let two totals take turns on each
            for lane in range(lanes):
                a = b = c = d = spread(0.0)
                for n in range(states):
                    a, b, c, d = c, d, add(a, room, (lane, 0, 0), n), add(b, room, (lane, 1, 0), n)
                _put(room, (lane, 0, 0), join(a, c, best_only))
                _put(room, (lane, 1, 0), join(b, d, best_only))
            return
        shared = lanes - lanes % TILES if lanes % TILES < 3 else lanes
        for p in range(panels):
            for n in range(0, shared, TILES):
                tiles = (
                    _lane_tile(room, n, lanes, p), _lane_tile(room, n + 1, lanes, p),
                    _lane_tile(room, n + 2, lanes, p), _lane_tile(room, n + 3, lanes, p),
                    _lane_tile(room, n + 4, lanes, p), _lane_tile(room, n + 5, lanes, p),
                )  # fmt: skip
                six(room, tiles, room.sources[p, 1] - room.sources[p, 0])
        for lane in range(shared, lanes):
            for p in range(0, panels, TILES):
                sources = 0
                for q in range(p, min(p + TILES, panels)):
                    sources = max(sources, room.sources[q, 1] - room.sources[q, 0])
                last = states - sources
                tiles = (
                    _panel_tile(room, lane, p, last), _panel_tile(room, lane, p + 1, last),
                    _panel_tile(room, lane, p + 2, last), _panel_tile(room, lane, p + 3, last),
                    _panel_tile(room, lane, p + 4, last), _panel_tile(room, lane, p + 5, last),
                )  # fmt: skip
                six(room, tiles, sources)

    return product


sums, maxima = _product(best_only=False), _product(best_only=True)
