"""Find which states have a move into each state, so that loops can skip the others."""

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled


@compiled
def find_sources(values: Array, sources: Array) -> None:
    for j in range(len(values)):
        first, past = 0, len(values)
        while past - first > 1 and not values[first, j]:
            first += 1
        while past - first > 1 and not values[past - 1, j]:
            past -= 1
        sources[j, 0], sources[j, 1] = first, past
