"""The one time loop. Every pass over a chain, in either direction, is this recursion."""

from typing import Any

from birnn_ref._compiling import inner
from birnn_ref.chain._layout import Store
from birnn_ref.chain._steps import Held, keep, move, out_of_range, weigh
from birnn_ref.chain.scores import Scores


@inner
def recur(
    pi: Held, evidence: Scores, transition: Any, kept: Store, begin: int, end: int
) -> tuple[Held, int]:
    """Carry the message ``pi`` from step ``begin`` towards ``end``. Say how far it got."""
    for t in range(begin, end):
        pi = weigh(pi, evidence, t)  # pi[h] * evidence[t, h]
        pi = move(pi, transition)  # times transition[h, h'], summed over h
        if out_of_range(pi):
            return pi, t + 1  # the caller rescales, and calls again
        keep(pi, kept, t + 1)
    return pi, end
