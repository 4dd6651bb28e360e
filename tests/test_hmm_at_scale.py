"""Inputs large enough to cross each speed threshold, against sums of logarithms."""

import numpy as np
import pytest
from log_space import LogSpace, log, softmax
from numpy.testing import assert_allclose

from birnn_ref import HMM, pad

SYMBOLS = 6


def model_of(kind, states, rng):
    moves = rng.random((states, states)) + 0.01
    emission = rng.random((states, SYMBOLS)) ** 4 + 1e-9
    start = rng.random(states)
    if kind == "triangular":
        moves = np.triu(moves)
    elif kind == "left to right":
        moves, start = np.triu(np.tril(moves, 1)), np.eye(states)[0]
    elif kind == "faint":  # as Baum-Welch leaves them
        moves, emission, start = (
            p * 10.0 ** -rng.choice([0, 0, 60, 200], p.shape) for p in (moves, emission, start)
        )
    return HMM(*(p / p.sum(axis=-1, keepdims=True) for p in (start, moves, emission)))


def oracle(model, x):
    return LogSpace(log(model.start), log(model.transition), log(model.emission.T[x]))


@pytest.mark.parametrize("kind", ["dense", "triangular", "left to right", "faint"])
@pytest.mark.parametrize(
    ("states", "batch", "longest"),
    [(2, 250, 200), (3, 1, 3000), (7, 140, 60), (19, 70, 150), (40, 1, 900), (70, 9, 120)],
)
def test_every_sequence_of_a_large_batch(kind, states, batch, longest, many_threads):
    rng = np.random.default_rng(states)
    model = model_of(kind, states, rng)
    sequences = [rng.integers(SYMBOLS, size=n) for n in rng.integers(longest // 3, longest, batch)]
    x, lengths = pad(sequences)
    calls = "log_likelihood", "forward", "backward", "filter", "smooth", "fill", "viterbi"
    ours = {call: getattr(model, call)(x, lengths) for call in calls}
    moves, firsts = [], []
    for b, sequence in enumerate(sequences):
        right, real = oracle(model, sequence), (b, slice(len(sequence)))
        assert ours["log_likelihood"][b] == pytest.approx(right.total, rel=1e-11)
        assert right.score(ours["viterbi"][real]) == pytest.approx(right.best, rel=1e-11)
        assert_allclose(ours["forward"][real], right.pi, rtol=1e-11, atol=1e-11)
        assert_allclose(ours["backward"][real], right.rho, rtol=1e-11, atol=1e-11)
        for call, expected in {
            "filter": right.filter(),
            "smooth": right.smooth(),
            "fill": right.leave_one_out() @ model.emission,
        }.items():
            assert_allclose(ours[call][real], expected, rtol=1e-8, atol=1e-300)
        moves.append(right.log_moves())
        firsts.append(right.smooth()[0])

    fitted = model.baum_welch(x, lengths, iterations=1).model
    counts = np.logaddexp.reduce(moves, axis=0)
    left = counts.max(axis=1) > -np.inf
    assert_allclose(fitted.start, np.mean(firsts, axis=0), rtol=1e-8, atol=1e-300)
    assert_allclose(fitted.transition[left], softmax(counts[left]), rtol=1e-7, atol=1e-100)


@pytest.mark.parametrize("states", range(1, 14))
def test_each_small_number_of_states(states, rng):
    model, x = model_of("dense", states, rng), rng.integers(SYMBOLS, size=200)
    assert_allclose(model.smooth(x), oracle(model, x).smooth(), rtol=1e-10)


@pytest.mark.parametrize("kind", ["dense", "left to right"])
@pytest.mark.parametrize("lag", [1, 70])
@pytest.mark.parametrize("states", [3, 12])
def test_a_lag_is_smoothing_on_a_prefix(kind, lag, states, rng, many_threads):
    model, x = model_of(kind, states, rng), rng.integers(SYMBOLS, size=(2, 200))
    ours = model.smooth(x, [200, 150], lag=lag)
    for b, t in [(0, 0), (0, 77), (0, 199), (1, 3), (1, 100), (1, 148)]:
        heard = x[b, : min(t + lag + 1, [200, 150][b])]
        assert_allclose(ours[b, t], oracle(model, heard).smooth()[t], rtol=1e-10)


def test_runs_that_share_their_units_and_end_at_different_steps():
    """Copies of one sequence never part. Only the state that fades fastest can emit the last 2."""
    emission = np.array([[0.999, 0.001, 0]] * 9 + [[0.001, 0.499, 0.5]])
    model, lengths = HMM(np.full(10, 0.1), np.eye(10), emission), np.array([400, 310, 220, 130])
    x = 2 * (np.arange(400) == lengths[:, None] - 1)
    by_hand = np.log(0.1 * 0.5) + (lengths - 1) * np.log(0.001)
    assert_allclose(model.log_likelihood(x, lengths), by_hand)
    assert_allclose(model.smooth(x, lengths)[..., 9].sum(axis=1), lengths)


@pytest.mark.parametrize("method", ["filter", "smooth", "viterbi"])
@pytest.mark.parametrize("impossible", [0, 199, 399])
def test_an_impossible_sequence_in_any_thread_is_refused(method, impossible, many_threads):
    x = np.zeros((400, 500), int)
    x[impossible, 321] = 1
    with pytest.raises(ValueError, match=f"step 321 of sequence {impossible}"):
        getattr(HMM([1, 0], np.eye(2), np.eye(2)), method)(x)
