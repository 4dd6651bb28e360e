"""The two passes on free scores: any spread, zeros, end vectors, bands, a chain per sequence."""

import os
import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_space import LogSpace, log
from numpy.testing import assert_allclose, assert_array_equal

from birnn_ref._batch import Batch
from birnn_ref.chain import passes
from birnn_ref.chain._counting import count_moves
from birnn_ref.chain.scores import Band, Chain, Scores, Table, Transition, from_logs

seeds = st.integers(0, 2**32 - 1)
spreads = st.sampled_from([0.1, 3, 40, 300, 1e4])


def log_scores(rng, shape, spread, forbidden=0.0):
    logs = rng.normal(rng.normal(0, spread), spread, shape)
    return np.where(rng.random(shape) < forbidden, -np.inf, logs)


def check(chain, logs, lengths, oracles, spread):
    """Compare every answer for the sequences that have a path. The others must be refused."""
    slack = 1e-11 * max(spread, 10)

    def evidence(kept):
        batch = Batch(logs.shape[:2], lengths * kept)
        return Scores.of(from_logs(batch.take(logs)), batch)

    totals = np.array([oracle.total for oracle in oracles])
    assert_allclose(passes.log_total(chain, evidence(1)), totals, rtol=0, atol=slack)
    if np.isneginf(totals).any():
        with pytest.raises(ValueError, match=f"of sequence {totals.argmin()} "):
            passes.smooth(chain, evidence(1))
    possible = [oracle for oracle in oracles if oracle.total > -np.inf]
    if not possible:
        return None
    seen = evidence(totals > -np.inf)
    for ours, name in [(passes.forward, "pi"), (passes.backward, "rho")]:
        right = np.vstack([getattr(oracle, name) for oracle in possible])
        assert_allclose(ours(chain, seen).logs(), right, rtol=0, atol=slack)
    for name in ("filter", "smooth", "leave_one_out"):
        right = np.vstack([getattr(oracle, name)() for oracle in possible])
        assert_allclose(getattr(passes, name)(chain, seen), right, rtol=slack, atol=1e-300)
    paths = np.split(passes.viterbi(chain, seen), seen.batch.first_steps[1:])
    for oracle, path in zip(possible, paths, strict=True):
        assert oracle.score(path) == pytest.approx(oracle.best, abs=slack)
    return seen, possible


@given(seeds, st.sampled_from([2, 3, 9, 22]), spreads, spreads, st.sampled_from([0, 0.2, 0.6]))
def test_dense_chains(seed, states, spread, spread_of_moves, forbidden):
    rng = np.random.default_rng(seed)
    start, end = log_scores(rng, (2, states), spread, forbidden / 2)
    moves = log_scores(rng, (states, states), spread_of_moves, forbidden)
    logs, lengths = log_scores(rng, (5, 60, states), spread, forbidden / 6), rng.integers(1, 61, 5)
    oracles = [LogSpace(start, moves, e[:n], end) for e, n in zip(logs, lengths, strict=True)]
    chain = Chain(from_logs(start[None]), Transition.from_logs(moves), from_logs(end[None]))
    if checked := check(chain, logs, lengths, oracles, max(spread, spread_of_moves)):
        seen, possible = checked
        expected = passes.expectations(chain, seen)
        counts = count_moves(expected.states, chain.transition, seen, expected.rho)
        right = sum(np.exp(oracle.log_moves()) for oracle in possible)
        assert_allclose(counts, right, rtol=1e-6, atol=1e-200)


@pytest.mark.parametrize("turned", [False, True])
@given(seeds, st.integers(1, 20), st.sampled_from([1, 3, 18]), spreads, st.sampled_from([1, 6]))
def test_banded_chains(turned, seed, states, width, spread, chains):
    rng = np.random.default_rng(seed)
    start, end = log_scores(rng, (2, chains, states), spread, 0.3)
    band = log_scores(rng, (chains, states, width), spread, 0.1)
    moves = np.full((chains, states, states), -np.inf)
    for j in range(states):
        for back in range(min(width, j + 1)):
            moves[:, j - back, j] = band[:, j, width - 1 - back]
    moves = moves.swapaxes(1, 2) if turned else moves
    logs, lengths = log_scores(rng, (6, 90, states), spread), rng.integers(1, 91, 6)
    oracles = [
        LogSpace(start[b % chains], moves[b % chains], logs[b, :n], end[b % chains])
        for b, n in enumerate(lengths)
    ]
    diagonals = from_logs(band.swapaxes(1, 2).reshape(chains, -1))
    chain = Chain(from_logs(start), Band(diagonals, width, states, turned), from_logs(end))
    check(chain, logs, lengths, oracles, spread)


@given(seeds, st.sampled_from([2, 5, 8, 12, 30]), st.sampled_from([1, 4, 60]), st.booleans())
def test_the_best_path_among_scores_with_the_same_digits(seed, states, bits, triangular):
    """The trace knows a winner by its digits. Here losers have them too, and paths often tie."""
    rng = np.random.default_rng(seed)

    def scores(*shape):
        return rng.choice([1, 1, 0.75], shape) * 0.5 ** rng.integers(bits + 1, size=shape)

    start, moves, seen = scores(1, states), scores(states, states), scores(300, states)
    moves = np.triu(moves) if triangular else moves
    chain = Chain(Table.of(start), Transition.from_probabilities(moves), Table.of(start))
    path = passes.viterbi(chain, Scores.of(Table.of(seen), Batch((300,), None)))
    right = LogSpace(log(start[0]), log(moves), log(seen), log(start[0]))
    assert right.score(path) == pytest.approx(right.best, rel=1e-13)


def test_callers_may_bring_threads_of_their_own(sticky, many_threads):
    x = sticky.sample(300, batch=40, rng=0).symbols
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(sticky.smooth, [x] * 8))
    assert_array_equal(answers, [np.array([sticky.smooth(row) for row in x])] * 8)


def test_a_readers_own_compiled_code_is_left_alone(sticky):
    sticky.smooth([0, 1])
    turn = namedtuple("Turn", "weigh move keep")(1, 2.5, 4)
    assert numba.njit(lambda t: max(t.weigh, t.move) + t.keep)(turn) == 6.5


def test_it_runs_where_no_cache_can_be_written():
    code = (
        "from numba.core import caching\n"
        "def refuse(self): raise OSError('read-only file system')\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "from birnn_ref import HMM\n"
        "print(HMM([1], [[1]], [[0, 1]]).sample(3).symbols)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1 1 1]\n"


def test_an_edit_to_any_part_of_a_loop_is_compiled_in(tmp_path):
    (tmp_path / "whole.py").write_text(
        "from birnn_ref._compiling import compiled\n"
        "from part import number\n"
        "@compiled\n"
        "def loop(): return number()\n"
    )
    for n in (1, 22):
        part = f"from birnn_ref._compiling import inner\n@inner\ndef number(): return {n}\n"
        (tmp_path / "part.py").write_text(part)
        command = [sys.executable, "-c", "import whole; print(whole.loop())"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        assert int(subprocess.check_output(command, env=environment)) == n


def test_the_vectors_work_on_a_processor_with_no_extensions(tmp_path):
    """LLVM then splits each vector into smaller ones, and emulates the masks."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    chosen = f"{__file__}::test_dense_chains"
    subprocess.run([sys.executable, "-m", "pytest", "-q", chosen], env=environment, check=True)
