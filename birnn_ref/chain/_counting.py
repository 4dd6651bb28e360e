"""Add up how often each move is expected, without holding a (K, K) table for each step."""

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled
from birnn_ref.chain._exact import terms_into, weigh_exactly
from birnn_ref.chain._layout import Moves
from birnn_ref.chain._products import normalise
from birnn_ref.chain._rooms import scratch_for
from birnn_ref.chain._threads import share_out
from birnn_ref.chain._wide import Table, bits
from birnn_ref.chain.scores import Band, Scores, Transition

PAIRS_AT_ONCE = 2048  # few enough to stay in the cache
UNTHREADED = 2**18  # multiply-adds
TRUSTED = 1e-30  # beside a sum this large, terms that underflowed count for nothing


@compiled
def _share_out_weights(
    weights: Array, onward: Array, later: Array, rho: Table, evidence: Scores, back: Moves,
    counts: Array, spare: Table,
) -> None:  # fmt: skip
    """Turn ``onward`` into ``weights / onward``. Where it is too small, count in wide numbers."""
    for n in range(len(later)):
        weighed = False
        for i in range(len(counts)):
            weight, total = weights[later[n] - 1, i], onward[n, i]
            onward[n, i] = weight / total if total >= TRUSTED else 0.0
            if total >= TRUSTED or weight == 0:
                continue
            if not weighed:
                weigh_exactly(rho, later[n], evidence.table, evidence.rows[later[n]], spare)
                weighed = True
            terms, total = terms_into(i, back, spare)[0], 0.0
            for term in terms:
                total += term
            for j, term in enumerate(terms):
                counts[i, back.sources[i, 0] + j] += weight * (term / total)


def count_moves(
    weights: Array, transition: Transition | Band, evidence: Scores, rho: Scores
) -> Array:
    """Sum ``weights[t, i] * P(h_t+1 = j given h_t = i and all the evidence)`` over the steps.

    That probability is in proportion to ``transition[i, j] * evidence[t + 1, j] * rho[t + 1, j]``.
    """
    if isinstance(transition, Band):
        raise TypeError("the moves of a band cannot be counted")
    back = transition.T
    matrix = transition.values
    if transition.deep:
        matrix = matrix * np.exp2(bits(transition.exponents).clip(-2000))
    states, later = len(matrix), evidence.batch.later_steps
    given = rho.table, evidence, Moves.of(back)
    # Stacks of small products, which BLAS leaves to one thread: its own are slow to share a core.
    rows = min(max(64, UNTHREADED // states**2), 512, len(later))

    def count(begin: int, end: int) -> Array:
        plain, exact = np.zeros((2, states, states))
        for at in range(begin, end, PAIRS_AT_ONCE):
            block = later[at : min(at + PAIRS_AT_ONCE, end)]
            after = np.zeros((-(-len(block) // rows), rows, states))
            factors = evidence._replace(rows=evidence.rows[block]), rho._replace(rows=block)
            normalise(*factors, into=after.reshape(-1, states))
            onward = after @ transposed
            shares = onward.reshape(-1, states)
            _share_out_weights(weights, shares, block, *given, exact, scratch_for(states))
            plain += (onward.swapaxes(1, 2) @ after).sum(axis=0)
        return np.asarray(matrix * plain + exact)

    transposed, work = matrix.T.copy(), len(later) * states * (states // 2 + 8)
    return sum(share_out(count, len(later), work), np.zeros_like(matrix))
