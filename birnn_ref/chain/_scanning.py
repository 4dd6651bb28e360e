"""Run the recursion over a whole batch: in the loop that suits its chain, and in threads."""

from collections.abc import Callable

import numpy as np

from birnn_ref._vectors import WIDTH
from birnn_ref.chain._band import band_scanner
from birnn_ref.chain._few import scan_few
from birnn_ref.chain._lanes import LANES, scan_in_lanes
from birnn_ref.chain._layout import Moves, Store
from birnn_ref.chain._rooms import band_room_for, room_for
from birnn_ref.chain._threads import each, share_out
from birnn_ref.chain._wide import Table
from birnn_ref.chain.scores import Band, Chain, Scores, Transition


def _work(transition: Transition | Band, evidence: Scores) -> int:
    """Roughly what a pass costs, in multiply-adds."""
    visits, states = evidence.runs.visits, transition.states
    if isinstance(transition, Band):
        return visits * (12 * states + 40)
    return visits * (30 if states <= WIDTH else transition.count // 4 + 4 * states + 40)


def _run(
    start: Table, transition: Transition | Band, evidence: Scores, kept: Store, best_only: bool
) -> None:
    states, lengths = transition.states, evidence.runs.lengths

    def run(begin: int, end: int) -> None:
        if isinstance(transition, Band):
            diagonals = transition.diagonals
            loop, room = band_scanner(diagonals), band_room_for(diagonals, states)
            loop(room, begin, end, start, transition, evidence, kept, best_only)
            return
        given = start, Moves.of(transition, best_only), evidence, kept
        if states <= WIDTH:
            scan_few(room_for(1, states), np.arange(begin, end), *given)
        else:
            longest_first = begin + (-lengths[begin:end]).argsort(kind="stable")
            scan_in_lanes(room_for(LANES, states), longest_first, *given)

    share_out(run, len(lengths), _work(transition, evidence))


def scan(
    start: Table, transition: Transition | Band, evidence: Scores, best_only: bool = False
) -> Scores:
    """The message that arrives at each step, in the order in which ``evidence`` is read."""
    batch, runs = evidence.batch, evidence.runs
    table = Table.empty(len(batch.steps), transition.states)
    _run(start, transition, evidence, Store(table, runs.first, runs.stride), best_only)
    return Scores(table, batch.steps, batch, runs)


def scan_to_end(start: Table, transition: Transition | Band, evidence: Scores) -> Table:
    """Only the message that arrives at the last step of each run."""
    places = np.arange(len(evidence.runs.lengths))
    last = Table.empty(len(places), transition.states)
    _run(start, transition, evidence, Store(last, places, 0), best_only=False)
    return last


def side_by_side(
    passes: list[Callable[[Chain, Scores], Scores]], chain: Chain, evidence: Scores
) -> list[Scores]:
    """Run each pass, in a thread of its own if that pays."""
    work = len(passes) * _work(chain.transition, evidence)
    return each(lambda run: run(chain, evidence), passes, work)
