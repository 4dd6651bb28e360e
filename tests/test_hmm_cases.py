"""Small HMMs whose answers are worked by hand, and input that must be refused."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from log_space import LogSpace, log
from numpy.testing import assert_allclose, assert_array_equal

from birnn_ref import HMM, MISSING, enumerate_paths, hmm, pad

EYE = np.eye(2)
STICKY_EMISSION = [[0.8, 0.2], [0.2, 0.8]]
PER_STEP = ["forward", "backward", "filter", "smooth", "fill", "predict", "viterbi"]


def test_a_missing_step_still_takes_time(sticky):
    assert np.exp(sticky.log_likelihood([0, MISSING, 0])) == pytest.approx(0.3076, abs=5e-5)
    assert sticky.fill([0, MISSING, 0])[1, 0] == pytest.approx(0.7341, abs=5e-5)
    assert np.exp(sticky.log_likelihood([0, 0])) == pytest.approx(0.322)


def test_sequences_of_a_batch_are_not_joined(sticky):
    assert sticky.log_likelihood([[0, 0], [1, 1]]).sum() == pytest.approx(-2.2664, abs=5e-5)
    assert sticky.log_likelihood([0, 0, 1, 1]) == pytest.approx(-3.0930, abs=5e-5)


@pytest.mark.parametrize("steps", [1100, 1_000_000])
def test_no_underflow(steps):
    coin = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], np.full((2, 2), 0.5))
    x = np.arange(steps) % 2
    assert coin.log_likelihood(x) == pytest.approx(steps * np.log(0.5), rel=1e-12)
    assert_allclose(coin.smooth(x), 0.5, rtol=1e-12)


def test_zeros_stay_zeros():
    model = HMM([1, 0], EYE, STICKY_EMISSION)
    for posterior in (model.filter([0, 1, 0]), model.smooth([0, 1, 0])):
        assert_array_equal(posterior, [[1, 0]] * 3)
    assert_array_equal(model.forward([0, 1, 0])[:, 1], -np.inf)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("zeros", [400, 100_000])
def test_a_state_dies_out_and_revives(direction, zeros):
    model = HMM([0.5, 0.5], EYE, [[0.9, 0.1], [0.1, 0.9]])
    x = np.repeat([0, 1], [zeros, 2 * zeros])[::direction]
    by_hand = np.log(0.5) + zeros * np.log(0.1) + 2 * zeros * np.log(0.9)
    assert model.log_likelihood(x) == pytest.approx(by_hand, rel=1e-10)
    assert_allclose(model.smooth(x), np.tile([0, 1], (len(x), 1)), atol=1e-300)
    assert_array_equal(model.viterbi(x), 1)
    assert_allclose(model.fill(x), np.tile([0.1, 0.9], (len(x), 1)))


def test_opposite_drifts_cancel():
    model = HMM([0.25, 0.75], EYE, [[0.9, 0.1], [0.1, 0.9]])
    assert_allclose(model.smooth(np.repeat([0, 1], 2000)), [[0.25, 0.75]] * 4000, rtol=1e-8)


def test_a_tiny_transition_is_not_lost():
    model = HMM([1, 0], [[1, 1e-320], [0, 1]], [[1, 0], [1 - 1e-200, 1e-200]])
    assert model.log_likelihood([0, 1]) == pytest.approx(np.log(1e-320) + np.log(1e-200))
    assert_array_equal(model.smooth([0, 1]), EYE)


@pytest.mark.parametrize("method", ["filter", "smooth", "fill", "predict", "viterbi", "baum_welch"])
def test_impossible_input_names_its_first_step(method):
    model = HMM([1, 0], EYE, EYE)
    assert model.log_likelihood([0, 1]) == -np.inf
    with pytest.raises(ValueError, match="step 1 "):
        getattr(model, method)([0, 1, 1])
    with pytest.raises(ValueError, match="step 2 of sequence 1"):
        getattr(model, method)([[0, 0, 1], [0, 0, 1]], [2, 3])


def test_an_impossible_sequence_spares_its_batch():
    assert_array_equal(HMM([1, 0], EYE, EYE).log_likelihood([[0, 1], [0, 0]]), [-np.inf, 0])


@pytest.mark.parametrize(
    ("row", "total"),
    [((0.5, 0.6), "1.1"), ((0, 0), "0"), ((1.2, -0.2), "1 and holds -0.2"), ((np.nan, 1), "nan")],
)
def test_bad_rows_are_named(row, total):
    with pytest.raises(ValueError, match=f"transition row 1 .* sums to {total}"):
        HMM([1, 0], [(1, 0), row], EYE)
    with pytest.raises(ValueError, match=f"emission row 0 .* sums to {total}"):
        HMM([1, 0], EYE, [row, (1, 0)])
    with pytest.raises(ValueError, match=f"start .* sums to {total}"):
        HMM(row, EYE, EYE)


def test_other_bad_tables():
    with pytest.raises(ValueError, match="transposed"):
        HMM([1, 0], np.transpose([[0.9, 0.1], [0.3, 0.7]]), EYE)
    with pytest.raises(ValueError, match=r"transition must have shape \(2, 2\)"):
        HMM([1, 0], np.eye(3), EYE)
    with pytest.raises(ValueError, match=r"emission must have shape \(2, 3\)"):
        HMM([1, 0], EYE, np.eye(3))


def test_thirds_in_float32_are_accepted():
    thirds = np.full((3, 3), 1 / 3, np.float32)
    assert HMM(thirds[0], thirds, thirds).log_likelihood([0] * 999) == pytest.approx(
        -999 * np.log(3), rel=1e-12
    )


@pytest.mark.parametrize("symbol", [-2, 2, 0.5, np.nan, np.inf])
def test_bad_symbols_are_located_but_padding_is_free(sticky, symbol):
    with pytest.raises(ValueError, match=r"x\[1, 2\] is"):
        sticky.smooth([[0, 0, 0], [0, 1, symbol]])
    assert sticky.log_likelihood([0, 1, symbol], lengths=2) == sticky.log_likelihood([0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.filter([[0, 1], [0]]), "pad"),
        (lambda m: m.filter("01"), "real numbers"),
        (lambda m: m.filter(np.zeros((1, 2, 1))), r"\(T,\) or \(B, T\)"),
        (lambda m: m.smooth([0, 1], lag=-1), "lag must be at least 0"),
        (lambda m: m.smooth([0, 1], lag=0.5), "lag must be an integer"),
        (lambda m: m.smooth([0, 1], 1), "write lag=1"),
        (lambda m: m.smooth([0, 1], np.int64(1)), "write lag=1"),
        (lambda m: m.smooth([0, 1], torch.tensor(1)), "for a lag"),
        (lambda m: hmm.smooth(m.start, m.transition, np.zeros((3, 2)), 2), "write lag=2"),
        (lambda m: m.smooth([[0], [1], [1]]), r"ambiguous: pass x\[:, 0\]"),
        (lambda m: m.baum_welch([[0], [1], [1]]), "ambiguous"),
        (lambda m: HMM.from_labelled([[0], [1]], [[0], [1]], num_states=2, num_symbols=2), "ambig"),
        (lambda m: HMM.from_labelled([0, -1], [0, 1], num_states=2, num_symbols=2), "from 0 to 1,"),
        (lambda m: hmm.filter(m.start, EYE, np.ma.array(EYE, mask=EYE)), "masked array"),
        (lambda m: m.filter([np.ma.array([0, 1], mask=[0, 1])] * 2), "masked array"),
        (lambda m: HMM([0.5, 0.50001], EYE, EYE), "sum to 1"),
        (lambda m: m.sample(-1), "steps"),
        (lambda m: enumerate_paths(m, [0] * 1000), "limit"),
        (lambda m: hmm.smooth(m.start, m.transition, [[0, np.nan]]), r"\[0, 1\] is nan"),
        (lambda m: hmm.smooth(m.start, m.transition, [[0, 0, 0]]), r"\(T, 2\)"),
    ],
)
def test_bad_calls(sticky, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(sticky)


@pytest.mark.parametrize("method", PER_STEP)
@pytest.mark.parametrize("shape", [(0,), (0, 4), (3, 0)])
def test_empty_input(sticky, method, shape):
    x = np.zeros(shape, int)
    assert getattr(sticky, method)(x).shape[: len(shape)] == shape
    assert_array_equal(sticky.log_likelihood(x), np.zeros(shape[:-1]))


def test_the_model_owns_its_tables():
    transition = np.eye(2)
    model = HMM([1, 0], transition, EYE)
    transition[0] = 0
    assert_array_equal(model.transition, EYE)
    with pytest.raises(ValueError, match="read-only"):
        model.emission[0, 0] = 0.5


def test_counting_keeps_sequences_apart_and_skips_missing_symbols():
    states, lengths = pad([[0, 0, 1], [], [1, 1]])
    x, _ = pad([[0, MISSING, 1], [], [1, 0]])
    model = HMM.from_labelled(states, x, lengths, num_states=3, num_symbols=2)
    assert_allclose(model.start, [0.5, 0.5, 0])
    assert_allclose(model.transition, [[0.5, 0.5, 0], [0, 1, 0], [1 / 3] * 3])
    assert_allclose(model.emission, [[1, 0], [1 / 3, 2 / 3], [0.5, 0.5]])
    smoothed = HMM.from_labelled(states, x, lengths, num_states=3, num_symbols=2, pseudocount=1)
    assert_allclose(smoothed.transition[1], [0.25, 0.5, 0.25])


def test_samples_follow_the_tables():
    model = HMM([0.2, 0.8], [[0.7, 0.3], [0, 1]], [[0.1, 0, 0.9], [0.5, 0.25, 0.25]])
    states, x = model.sample(5, batch=40_000, rng=0)
    counted = HMM.from_labelled(states, x, num_states=2, num_symbols=3)
    for name in ("start", "transition", "emission"):
        assert_allclose(getattr(counted, name), getattr(model, name), rtol=0.05)


def test_baum_welch_leaves_an_unvisited_state_alone():
    model = HMM([1, 0], [[1, 0], [0.3, 0.7]], STICKY_EMISSION)
    fitted = model.baum_welch([0, 1, 1, 1], iterations=2).model
    assert_allclose(fitted.transition, model.transition)
    assert_allclose(fitted.emission, [[0.25, 0.75], [0.2, 0.8]])


def test_baum_welch_counts_the_moves_of_a_state_that_had_died_out():
    # States 1 and 2 alternate. They explain the whole better, and the first part far worse.
    transition = [[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]]
    emission = [[0.9, 0.05, 0.05], [0.1, 0.9, 0], [0.1, 0, 0.9]]
    x = [0] * 400 + [1, 2] * 400
    fitted = HMM([0.5, 0.25, 0.25], transition, emission).baum_welch(x, iterations=1).model
    moves = 399 / 4 + np.array([[0.5, 400], [399 + 0.5, 0]])
    assert_allclose(fitted.transition[1:, 1:], moves / moves.sum(axis=1, keepdims=True))


def test_memory_has_no_k_squared_term():
    states, steps = 64, 5000
    uniform = np.full((states, states), 1 / states)
    model, x = HMM(uniform[0], uniform, uniform), np.zeros(steps, int)
    model.baum_welch(x[:9], iterations=1)
    tracemalloc.start()
    model.baum_welch(x, iterations=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert steps * states * 8 < peak < 10 * steps * states * 8


@pytest.mark.parametrize("dtype", [np.uint8, int, float])
def test_a_masked_symbol_is_missing(sticky, dtype):
    x = np.ma.array([0, 0, 1], dtype, mask=[0, 1, 0])
    assert_allclose(sticky.smooth(x)[1], [0.5, 0.5])


def test_a_column_is_a_batch_if_lengths_say_so(sticky):
    assert_allclose(sticky.filter([[0], [1]], [1, 1]), [[[0.8, 0.2]], [[0.2, 0.8]]])


@pytest.mark.parametrize("b", [1e3, 1e9, 1e16, 1e30, 3.4e38, np.finfo(float).max])
def test_scores_that_are_used_as_masks(b):
    both_masked_once = [0.3, 0.7], EYE, [[0, -b], [-b, 0]]
    assert_allclose(hmm.smooth(*both_masked_once), [[0.3, 0.7]] * 2, rtol=1e-12)
    assert_array_equal(hmm.viterbi(*both_masked_once), [1, 1])
    forced = [1, 0, 0], [[0, 0.5, 0.5]] * 3, [[-b, 0, 0], [0, 0, -2], [0, -1, 0]]
    assert_array_equal(hmm.viterbi(*forced), [0, 1, 2])
    assert_allclose(hmm.smooth(*forced)[1:, 1], [1 / (1 + np.exp(-2)), 1 / (1 + np.e)])


@pytest.mark.parametrize("rarity", [1, 1e-100, 1e-300])
def test_baum_welch_learns_from_a_state_too_unlikely_for_a_float(rarity):
    emission = [[0.9, 0.1, 0], [0.1 * rarity, 0.9, 0.1 - 0.1 * rarity]]
    fitted = HMM([1, 1e-290], [[0.5, 0.5]] * 2, emission).baum_welch([0, 1], iterations=1).model
    assert_allclose(fitted.transition[1], [0.1, 0.9])
    alone = HMM([1, 1e-290], EYE, emission).baum_welch([0, 1, 1, MISSING], iterations=1).model
    assert_allclose(alone.emission[1], [1 / 3, 2 / 3, 0])


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_the_tables_of_a_copy_cannot_be_edited(sticky, clone):
    model = clone(sticky)
    assert_allclose(model.filter([0]), [[0.8, 0.2]])
    for table in (model.start, model.transition, model.emission):
        with pytest.raises(ValueError, match="read-only"):
            table[0] = 0
        with pytest.raises(ValueError, match="WRITEABLE"):
            table.flags.writeable = True


@pytest.mark.parametrize("symbols", [1_000, 50_000, 250_000])
def test_a_large_softmax_in_float32_is_accepted(symbols):
    logits = 3 * torch.randn(2, symbols, generator=torch.Generator().manual_seed(0))
    assert_allclose(HMM([1, 0], EYE, logits.softmax(-1)).emission.sum(axis=1), 1, rtol=1e-12)


def test_tensors_that_require_gradients_are_accepted(sticky):
    start, moves, emission, x = (
        torch.tensor(a, requires_grad=True)
        for a in (sticky.start, sticky.transition, sticky.emission, [0.0, 1.0, 1.0])
    )
    assert HMM(start, moves, emission).smooth(x)[0, 0] == pytest.approx(0.4407, abs=5e-5)
    rows = [emission[:, symbol].log() for symbol in (0, 1, 1)]
    assert hmm.smooth(start, moves, rows)[0, 0] == pytest.approx(0.4407, abs=5e-5)
    assert pad([x, x[:1].bfloat16()])[0].tolist() == [[0, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "tables",
    [
        ([0.2, 0.3, 0.5], [[0.9, 0.1, 0], [0, 0.8, 0.2], [0, 0, 1]]),
        (np.arange(1, 12) / 66, np.diag([0.8] * 10 + [1]) + 0.2 * np.eye(11, k=1)),
    ],
)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1e13, 1e20, 1e30, np.finfo(float).max]))
def test_paths_that_cross_equally_many_masks_are_compared_exactly(tables, seed, b):
    rng, k = np.random.default_rng(seed), len(tables[0])
    logs, masked = rng.integers(-300, 0, (40, k)) / 2, rng.random((40, k)) < 0.3
    # A mask of 1e5 is already decisive, and small enough for plain logarithms.
    right = LogSpace(*map(log, map(np.array, tables)), np.where(masked, -1e5, logs))
    huge = np.where(masked, -b, logs)
    assert_allclose(hmm.smooth(*tables, huge), right.smooth(), atol=1e-2 if b < 1e15 else 1e-8)
    assert right.score(hmm.viterbi(*tables, huge)) == pytest.approx(right.best, abs=1e-2)
