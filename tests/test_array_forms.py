"""Compiled loops trust their arguments, so every form of array must be made plain on its way in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from birnn_ref import HMM, Network, _compiling, crf, ctc, hmm
from birnn_ref._checks import read_only


def unaligned(a):
    moved = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    moved[:] = a
    return moved


FORMS = {
    "by columns": np.asfortranarray,
    "every other": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "narrow integers": lambda a: a.astype(np.int8) if a.dtype.kind == "i" else a,
    "unsigned": lambda a: a.astype(np.uint64) if a.dtype.kind == "i" else a,
    "floats": lambda a: a.astype(float),
}


def answers(form, states, lengths):
    rng = np.random.default_rng(0)
    start, moves, emission = (
        form(rng.dirichlet(np.ones(states), rows)) for rows in (None, states, states)
    )
    scores, y = form(rng.normal(size=(3, 6, states))), form(rng.integers(1, states, (3, 6)))
    lengths, counts = form(np.array(lengths)), form(np.array([2, 1, 1]))
    model = HMM(start, moves, emission)
    yield model.sample(5, 2, rng=0).symbols
    for question in (model.log_likelihood, model.smooth, model.viterbi, model.fill):
        yield question(y, lengths)
    yield model.baum_welch(y, lengths, iterations=1).model.transition
    yield hmm.smooth(start, moves, scores, lengths, lag=1)
    yield hmm.viterbi(start, moves, scores, lengths)
    yield from crf.gradients(scores, moves, y, lengths, start=start, end=start)
    for question in (ctc.log_likelihood, ctc.posteriors, ctc.align):
        yield question(scores, y, lengths, counts)
    yield Network.random("lstm", states, 9, bidirectional=True, rng=0)(scores, lengths).output


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("states", [3, 10])
@pytest.mark.parametrize("lengths", [[6, 6, 6], [4, 6, 1]])
def test_the_form_of_an_array_changes_no_answer(form, states, lengths):
    plain = answers(np.array, states, lengths)
    for ours, right in zip(answers(FORMS[form], states, lengths), plain, strict=True):
        assert_allclose(ours, right, rtol=1e-12)


def test_the_tests_would_notice_an_array_that_was_not_made_plain():
    @_compiling.compiled
    def second(a):
        return a[1]

    assert second(np.arange(4)) == 1
    with pytest.raises(TypeError, match="No matching definition"):
        second(np.arange(4)[::2])
