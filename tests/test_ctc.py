"""CTC against a list of every alignment, and against PyTorch's loss in float64."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from log_space import softmax
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from birnn_ref import ctc, pad

seeds = st.integers(0, 2**32 - 1)
COINS = np.log(np.full((2, 3, 3), 1 / 3))


def spelled(alignment, blank):
    return tuple(symbol for symbol, _ in itertools.groupby(alignment) if symbol != blank)


def every_alignment(frames, blank):
    """For each string of labels, its alignments with their log-scores."""
    found = defaultdict(dict)
    for path in itertools.product(range(frames.shape[1]), repeat=len(frames)):
        found[spelled(path, blank)][path] = sum(frames[t, v] for t, v in enumerate(path))
    return found


def some_frames(rng, steps, symbols, spread):
    frames = rng.normal(0, spread, (steps, symbols))
    return np.where((rng.random(frames.shape) < 0.15) & (frames < 0), -np.inf, frames)


@given(seeds, st.integers(2, 3), st.integers(0, 6), st.sampled_from([1, 100, 1e5]))
def test_against_every_alignment(seed, symbols, steps, spread):
    rng, slack = np.random.default_rng(seed), 1e-12 * spread
    frames, blank = some_frames(rng, steps, symbols, spread), int(rng.integers(symbols))
    found = every_alignment(frames, blank)
    for count in range(4):
        labels = rng.choice(np.delete(range(symbols), blank), count)
        scores = found[tuple(labels)]
        total = np.logaddexp.reduce([-np.inf, *scores.values()])
        ours = ctc.log_likelihood(frames, labels, blank=blank)
        assert ours == pytest.approx(total, abs=slack)
        if total == -np.inf:
            for question in (ctc.posteriors, ctc.align):
                with pytest.raises(ValueError, match="the labels have no alignment"):
                    question(frames, labels, blank=blank)
            continue
        right = np.zeros_like(frames)
        for path, score in scores.items():
            right[range(steps), path] += np.exp(score - total)
        ours = ctc.posteriors(frames, labels, blank=blank)
        assert_allclose(ours, right, rtol=10 * slack, atol=1e-300)
        best = tuple(ctc.align(frames, labels, blank=blank))
        assert scores[best] == pytest.approx(max(scores.values()), abs=slack)


@given(seeds, st.sampled_from([2, 5, 300]), st.sampled_from([1, 8, 300]), st.booleans())
def test_against_pytorch(seed, symbols, spread, long):
    rng = np.random.default_rng(seed)
    blank, counts = int(rng.integers(symbols)), rng.integers(0, 120 if long else 6, 4)
    labels = pad([rng.choice(np.delete(range(symbols), blank), n) for n in counts], -1)[0]
    lengths = 2 * counts + rng.integers(1, 200 if long else 9, 4)
    logits = torch.tensor(rng.normal(0, spread, (4, lengths.max(), symbols)), requires_grad=True)
    frames = logits.log_softmax(-1)
    sizes = torch.tensor(lengths), torch.tensor(counts)
    theirs = -torch.nn.functional.ctc_loss(
        frames.transpose(0, 1), torch.tensor(labels.clip(0)), *sizes, blank, "none"
    )
    theirs.sum().backward()

    real = np.arange(lengths.max())[:, None] < lengths[:, None, None]
    arguments = np.where(real, frames.detach(), np.nan), labels, lengths, counts
    ours = ctc.log_likelihood(*arguments, blank=blank)
    assert_allclose(ours, theirs.detach(), rtol=1e-12, atol=1e-12)
    assert_allclose(ctc.value_and_gradient(*arguments, blank=blank)[0], ours, rtol=1e-13)
    gradient = ctc.posteriors(*arguments, blank=blank) - real * frames.detach().exp().numpy()
    assert_allclose(gradient, logits.grad, rtol=0, atol=1e-10 * spread)
    for path, length, row in zip(ctc.align(*arguments, blank=blank), lengths, labels, strict=True):
        assert spelled(path[:length], blank) == tuple(row[row >= 0])
        assert not path[length:].any()


def test_threads_and_parts_change_nothing(rng, request, monkeypatch):
    frames, labels = rng.normal(0, 5, (7, 90, 6)), rng.integers(1, 6, (7, 30))
    arguments = frames, labels, rng.integers(60, 91, 7), rng.integers(0, 31, 7)
    questions = ctc.log_likelihood, ctc.posteriors, ctc.align
    alone = [question(*arguments) for question in questions]
    request.getfixturevalue("many_threads")
    monkeypatch.setattr("birnn_ref._transcripts.CELLS_PER_PART", 5000)
    for question, answer in zip(questions, alone, strict=True):
        assert_allclose(question(*arguments), answer, rtol=1e-12, atol=1e-300)
    frames[4, 7] = -np.inf
    with pytest.raises(ValueError, match="labels of sequence 4 have no alignment"):
        ctc.posteriors(*arguments)


@given(seeds, st.integers(1, 4), st.integers(0, 5), st.sampled_from([0.3, 3, 1e4]))
def test_a_wide_beam_finds_the_best_labels(seed, symbols, steps, spread):
    rng = np.random.default_rng(seed)
    frames, blank = some_frames(rng, steps, symbols, spread), int(rng.integers(symbols))
    frames[frames.max(axis=1) == -np.inf] = 0
    totals = {y: logsumexp(list(s.values())) for y, s in every_alignment(frames, blank).items()}
    found = ctc.decode(frames, blank=blank, beam=400)
    assert totals[tuple(found)] == pytest.approx(max(totals.values()), abs=1e-12 * spread)
    assert tuple(ctc.decode(frames, blank=blank)) == spelled(frames.argmax(axis=1), blank)


@given(seeds, st.integers(2, 5))
def test_a_narrow_beam_keeps_the_best_prefixes(seed, beam):
    frames = softmax(np.random.default_rng(seed).normal(size=(25, 3)))
    kept = {(): np.array([1.0, 0.0])}  # ending in a blank, and in a label
    for p in frames:
        grown = defaultdict(lambda: np.zeros(2))
        for y, (closed, sounding) in kept.items():
            grown[y] += (closed + sounding) * p[0], sounding * p[y[-1]] if y else 0
            for v in (1, 2):
                grown[(*y, v)][1] += (closed + sounding * (y[-1:] != (v,))) * p[v]
        kept = dict(sorted(grown.items(), key=lambda item: -item[1].sum())[:beam])
    assert tuple(ctc.decode(np.log(frames), beam=beam)) == next(iter(kept))


@pytest.mark.parametrize("beam", [1, 4])
def test_a_batch_is_decoded_without_its_padding(beam):
    frames = np.log(0.01 + np.eye(3)[[[1, 0, 1], [2, 2, 1], [1, 1, 1]]])
    assert ctc.decode(frames, [3, 2, 0], beam=beam) == [[1, 1], [2], []]


def test_no_frames_spell_nothing():
    assert_array_equal(ctc.log_likelihood(COINS, [[1], [1]], [0, 0], [0, 1]), [0, -np.inf])
    assert ctc.posteriors(COINS[:0], np.zeros((0, 2))).shape == (0, 3, 3)


def test_a_large_constant_as_a_mask_cancels():
    frames = np.log([[0.5, 0.3, 0.2], [0.5, 0.1, 0.4]]) + np.array([0, -1e30, 0])
    assert_allclose(ctc.posteriors(frames, [1]), [[0.5, 0.5, 0], [0.5, 0.5, 0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [[1, 2], [1, 1]], "lengths": [2, 2]}, "sequence 1 .* need 3 .* there are 2"),
        ({"lengths": [3, 0]}, "sequence 1 .* need 2 .* there are 0"),
        ({"log_probs": COINS + np.array([0, 0, -np.inf])}, "sequence 0 .* is -inf"),
        ({"labels": [[1, 2], [1, 0]]}, r"not hold the blank, but labels\[1, 1\] is 0"),
        ({"labels": [[1, 2], [3, 1]]}, r"from 0 to 2, but labels\[1, 0\] is 3"),
        ({"labels": [1, 2, 1, 2]}, r"labels must have shape \(2, L\)"),
        ({"log_probs": COINS.swapaxes(0, 1)}, "batch first"),
        ({"log_probs": COINS * np.nan}, r"log_probs\[0, 0, 0\] is nan"),
        ({"label_lengths": [2, 3]}, "label_lengths must not exceed"),
        ({"blank": 3}, "blank must be a symbol from 0 to 2"),
        ({"blank": -1}, "blank must be at least 0"),
    ],
)
def test_bad_calls(change, message):
    with pytest.raises(ValueError, match=message):
        ctc.posteriors(**{"log_probs": COINS, "labels": [[1, 2], [2, 1]]} | change)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("cells", [40, 2**16])
def test_a_bad_score_is_found_anywhere_but_in_padding(bad, cells, monkeypatch):
    monkeypatch.setattr("birnn_ref._transcripts.CELLS_PER_PART", cells)
    lengths, clean = [3, 5, 2], np.zeros((3, 5, 7))
    for b, t, v in np.ndindex(clean.shape):
        frames = clean.copy()
        frames[b, t, v] = bad
        if t < lengths[b]:
            with pytest.raises(ValueError, match=rf"log_probs\[{b}, {t}, {v}\] is {bad}"):
                ctc.log_likelihood(frames, [[1]] * 3, lengths)
        else:  # n frames spell one label in n (n + 1) / 2 ways
            assert_allclose(np.exp(ctc.log_likelihood(frames, [[1]] * 3, lengths)), [6, 15, 3])


def test_bad_decoding():
    with pytest.raises(ValueError, match="beam must be at least 1"):
        ctc.decode(COINS, beam=0)
    with pytest.raises(ValueError, match=r"log_probs\[0, 1\] is -inf for every symbol"):
        ctc.decode(COINS + np.array([[0], [-np.inf], [0]]))
