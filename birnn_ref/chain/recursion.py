"""The one time loop. Every pass over a chain, in either direction, is this recursion."""

from typing import Any, Protocol, Self, TypeVar

from birnn_ref._compiling import inner
from birnn_ref.chain._layout import Store
from birnn_ref.chain.scores import Scores


class Message(Protocol):
    """A score for each state. Small chains, large ones and bands each hold it in their own way."""

    def weigh(self, evidence: Scores, t: int) -> Self: ...
    def move(self, transition: Any) -> Self: ...
    def out_of_range(self) -> bool: ...
    def keep(self, kept: Store, t: int) -> None: ...


Held = TypeVar("Held", bound=Message)


@inner
def recur(
    pi: Held, evidence: Scores, transition: Any, kept: Store, begin: int, end: int
) -> tuple[Held, int]:
    """Carry the message ``pi`` from step ``begin`` towards ``end``. Say how far it got."""
    for t in range(begin, end):
        pi = pi.weigh(evidence, t)  # pi[h] * evidence[t, h]
        pi = pi.move(transition)  # times transition[h, h'], summed over h
        if pi.out_of_range():
            return pi, t + 1  # the caller rescales, and calls again
        pi.keep(kept, t + 1)
    return pi, end
