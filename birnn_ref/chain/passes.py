"""One pass from the left, one from the right, and a product.

Each function takes a ``Chain`` and the ``evidence``, a score for each state at each step. For an
HMM those are probabilities, but any non-negative scores will do. Answers have one row for each
real step of the batch.
"""

from typing import NamedTuple

from birnn_ref._checks import Array, as_size
from birnn_ref.chain._products import normalise
from birnn_ref.chain._scanning import scan, scan_to_end, side_by_side
from birnn_ref.chain._totals import log_totals, require_a_path
from birnn_ref.chain._tracing import trace_back
from birnn_ref.chain.scores import Chain, Scores


def forward(chain: Chain, evidence: Scores) -> Scores:
    """pi: the total score of the paths that arrive in each state."""
    return scan(chain.start, chain.transition, evidence)


def backward(chain: Chain, evidence: Scores) -> Scores:
    """rho: the total score of the paths that leave each state."""
    return scan(chain.end, chain.transition.T, evidence.reversed()).reversed()


def both_ways(chain: Chain, evidence: Scores) -> list[Scores]:
    """pi and rho. The passes never consult each other, so they can run at the same time."""
    pi, rho = side_by_side([forward, backward], chain, evidence)
    require_a_path(pi, evidence, chain.end)
    return [pi, rho]


def filter(chain: Chain, evidence: Scores) -> Array:
    """P(state), given the evidence so far."""
    pi = forward(chain, evidence)
    require_a_path(pi, evidence, chain.end)
    return normalise(pi, evidence, reuse=pi)


def smooth(chain: Chain, evidence: Scores) -> Array:
    """P(state), given all the evidence."""
    pi, rho = both_ways(chain, evidence)
    return normalise(pi, evidence, rho, reuse=pi)


def leave_one_out(chain: Chain, evidence: Scores) -> Array:
    """P(state), given the evidence of every step but its own."""
    pi, rho = both_ways(chain, evidence)
    return normalise(pi, rho, reuse=pi)


def smooth_with_lag(chain: Chain, evidence: Scores, lag: int | None) -> Array:
    """P(state), given the evidence up to ``lag`` steps later: a short backward pass for each."""
    if lag is None or as_size("lag", lag, least=0) >= evidence.batch.lengths.max(initial=0) - 1:
        return smooth(chain, evidence)
    pi = forward(chain, evidence)
    require_a_path(pi, evidence, chain.end)
    rho = scan_to_end(chain.end, chain.transition.T, evidence.windows(lag).reversed())
    return normalise(pi, evidence, Scores.of(rho, evidence.batch), reuse=pi)


def log_total(chain: Chain, evidence: Scores) -> Array:
    """The log of the total score of each sequence's paths, which may be -inf."""
    return log_totals(scan_to_end(chain.start, chain.transition, evidence), evidence, chain.end)


def viterbi(chain: Chain, evidence: Scores) -> Array:
    """The best path: the forward pass with a maximum for the sum, and then a trace back."""
    best = scan(chain.start, chain.transition, evidence, best_only=True)
    require_a_path(best, evidence, chain.end)
    return trace_back(best, evidence, chain)


class Expectations(NamedTuple):
    """What learning needs, given all the evidence."""

    pi: Scores
    rho: Scores
    states: Array  # (N, K): the smoothed probability of each state
    log_total: Array  # (B,)


def expectations(chain: Chain, evidence: Scores) -> Expectations:
    """Smooth, and keep the messages, from which ``count_moves`` finds the expected moves."""
    pi, rho = side_by_side([forward, backward], chain, evidence)
    totals = require_a_path(pi, evidence, chain.end)
    return Expectations(pi, rho, normalise(pi, evidence, rho), totals)
