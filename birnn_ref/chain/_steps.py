"""The parts of one step. Small chains, large ones and bands each do them in their own way."""

from typing import Any, Protocol, Self, TypeVar

from birnn_ref._compiling import by_kind
from birnn_ref.chain._layout import Store
from birnn_ref.chain.scores import Scores


class Message(Protocol):
    """A score for each state, in one run or in a few."""

    def weigh(self, evidence: Scores, t: int) -> Self: ...
    def move(self, transition: Any) -> Self: ...
    def out_of_range(self) -> bool: ...
    def keep(self, kept: Store, t: int) -> None: ...


Held = TypeVar("Held", bound=Message)


@by_kind
def weigh(pi: Held, evidence: Scores, t: int) -> Held:
    return pi.weigh(evidence, t)


@by_kind
def move(pi: Held, transition: Any) -> Held:
    return pi.move(transition)


@by_kind
def out_of_range(pi: Message) -> bool:
    return pi.out_of_range()


@by_kind
def keep(pi: Message, kept: Store, t: int) -> None:
    pi.keep(kept, t)
