"""Random networks against float64 PyTorch, and against finite differences where it has no twin."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from birnn_ref import Layer, Network, from_torch, multiply_adds, output_shapes, parameter_count
from birnn_ref.rnn._squashing import sigmoid, tanh

seeds = st.integers(0, 2**32 - 1)
KINDS = [
    ("rnn", {}),
    ("rnn", {"nonlinearity": "relu"}),
    ("gru", {}),
    ("lstm", {}),
    ("lstm", {"proj_size": 2}),
]


def close(ours, theirs):
    assert_allclose(ours, theirs.detach().numpy(), rtol=0, atol=1e-10, strict=True)


@pytest.mark.parametrize(("cell", "options"), KINDS)
@given(seeds, st.integers(1, 3), st.booleans(), st.booleans())
def test_values_gradients_and_shapes_match_pytorch(cell, options, seed, layers, two_way, bias):
    rng = np.random.default_rng(seed)
    match_pytorch(cell, options, rng, layers, two_way, bias, *rng.integers(1, 6, 2).tolist())


@pytest.mark.parametrize(("cell", "options"), KINDS)
@pytest.mark.parametrize(("batch", "steps"), [(2, 900), (7, 400), (700, 3)])
def test_more_rows_than_are_taken_at_once(cell, options, batch, steps, rng):
    match_pytorch(cell, options, rng, 1, True, True, batch, steps)


def match_pytorch(cell, options, rng, layers, two_way, bias, batch, steps):
    torch.manual_seed(rng.integers(2**32))
    inputs, hidden = rng.integers([1, 3], 6).tolist()
    hidden *= rng.choice([1, 9]).item()  # wide layers use the compiled tanh
    module = getattr(torch.nn, cell.upper())(
        inputs, hidden, layers, bias=bias, bidirectional=two_way, batch_first=True, **options
    ).double()
    lengths = rng.integers(1, steps + 1, batch)
    widths = [options.get("proj_size", hidden), hidden][: 1 + (cell == "lstm")]

    def tensor(*shape):
        return torch.tensor(rng.normal(size=shape), requires_grad=True)

    x, initial = (
        tensor(batch, steps, inputs),
        [tensor(layers * (1 + two_way), batch, n) for n in widths],
    )
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    output, final = module(packed, tuple(initial) if cell == "lstm" else initial[0])
    output = pad_packed_sequence(output, batch_first=True, total_length=steps)[0]
    results = [output, *(final if cell == "lstm" else [final])]
    upstream = [rng.normal(size=r.shape) for r in results]
    torch.autograd.backward(results, [torch.tensor(g) for g in upstream])

    net = from_torch(module)
    states = dict(zip(["h_0", "c_0"], [s.detach().numpy() for s in initial], strict=False))
    ours = net(x.detach().numpy(), lengths, **states)
    for mine, theirs in zip([ours.output, ours.h_n, ours.c_n], results, strict=False):
        close(mine, theirs)
    close(ours.summary, torch.cat([*results[1][-1 - two_way :]], dim=-1))

    from_states = dict(zip(["grad_h_n", "grad_c_n"], upstream[1:], strict=False))
    g = net.gradients(x.detach().numpy(), upstream[0], lengths, **states, **from_states)
    for mine, leaf in zip([g.x, g.h_0, g.c_0], [x, *initial], strict=False):
        close(mine, leaf.grad)
    assert list(g.parameters) == [name for name, _ in module.named_parameters()]
    for name, p in module.named_parameters():
        close(g.parameters[name], p.grad)

    sizes = {"bias": bias, "proj_size": options.get("proj_size", 0)}
    counts = {name: p.numel() for name, p in module.named_parameters()}
    assert parameter_count(cell, inputs, hidden, layers, two_way, **sizes) == sum(counts.values())
    assert multiply_adds(
        cell, inputs, hidden, layers, two_way, batch=2, steps=3, **sizes
    ) == 6 * sum(n for name, n in counts.items() if name.startswith("weight"))
    shapes = output_shapes(cell, batch, steps, hidden, layers, two_way, **sizes)
    assert [s for s in shapes if s] == [r.shape for r in results]


@pytest.mark.parametrize(
    ("cell", "options"),
    [("rnn", {}), ("gru", {}), ("gru", {"reset_after": False}), ("lstm", {"proj_size": 1})],
)
@given(seeds, st.sampled_from(["unequal", "concat", "sum", "mean", "product"]), st.booleans())
def test_gradients_match_finite_differences(cell, options, seed, merge, bias):
    rng = np.random.default_rng(seed)
    hidden, merge = ((2, 3), "concat") if merge == "unequal" else (2, merge)
    net = Network.random(cell, 2, hidden, 2, True, merge=merge, bias=bias, rng=rng, **options)
    x, lengths = rng.normal(size=(3, 4, 2)), rng.integers(0, 5, 3)
    shape = net(x)
    parts = ["h", "c"][: 1 + (cell == "lstm")]

    def rows(part):
        return [rng.normal(size=row.shape) for row in getattr(shape, f"{part}_n")]

    initial, upstream = {f"{p}_0": rows(p) for p in parts}, {f"grad_{p}_n": rows(p) for p in parts}
    grad_output = rng.normal(size=shape.output.shape)

    def loss():
        r = net(x, lengths, **initial)
        pairs = [
            pair
            for p in parts
            for pair in zip(getattr(r, f"{p}_n"), upstream[f"grad_{p}_n"], strict=True)
        ]
        return sum((a * b).sum() for a, b in [(r.output, grad_output), *pairs])

    g = net.gradients(x, grad_output, lengths, **initial, **upstream)
    checks = [(x, g.x), *((p, g.parameters[name]) for name, p in net.parameters().items())]
    checks += [
        pair for name, r in initial.items() for pair in zip(r, getattr(g, name), strict=True)
    ]
    for array, gradient in checks:
        step = 1e-6 * rng.normal(size=array.shape)
        array += step
        above = loss()
        array -= 2 * step
        below = loss()
        array += step
        assert (above - below) / 2 == pytest.approx((gradient * step).sum(), rel=1e-6, abs=1e-13)

    sizes = {"merge": merge, "bias": bias, **options}
    assert parameter_count(cell, 2, hidden, 2, True, **sizes) == sum(
        p.size for p in net.parameters().values()
    )
    assert output_shapes(cell, 3, 4, hidden, 2, True, **sizes).output == shape.output.shape


def test_unequal_directions_are_two_one_way_networks(rng):
    net = Network.random("gru", 2, (3, 5), bidirectional=True, rng=0)
    x = rng.normal(size=(6, 2))
    forward, backward = (Network([Layer(cell)]) for cell in net.cells)
    assert_allclose(net(x).output, np.hstack([forward(x).output, backward(x[::-1]).output[::-1]]))
    assert (
        tuple(h.shape for h in net(x[None]).h_n) == output_shapes("gru", 1, 6, (3, 5), 1, True).h_n
    )


@pytest.mark.parametrize(
    ("convention", "counts"),
    [("torch", [72, 216, 288]), ("onnx", [72, 216, 288]), ("keras", [64, 216, 256])],
)
def test_counts_by_hand(convention, counts):
    assert [parameter_count(c, 3, 4, 1, True, convention) for c in ("rnn", "gru", "lstm")] == counts


def test_counts_with_options():
    assert parameter_count("gru", 3, 4, 1, True, "keras", reset_after=False) == 192
    assert parameter_count("lstm", 3, 5, 2, True, proj_size=2) == 640
    assert output_shapes("lstm", 1, 6, 5, 2, True, proj_size=2) == ((1, 6, 4), (4, 1, 2), (4, 1, 5))
    with pytest.raises(ValueError, match="proj_size has no counterpart"):
        parameter_count("lstm", 3, 5, convention="onnx", proj_size=2)
    with pytest.raises(TypeError, match="biass"):
        parameter_count("lstm", 3, 5, biass=False)


def test_the_compiled_tanh_and_sigmoid(rng):
    a = rng.normal(size=20_000) * 10 ** rng.uniform(-20, 3, 20_000)
    a = np.concatenate([a, [0, np.inf, -np.inf, np.nan, 1e300]])[::-1]
    assert_allclose(tanh(a), np.tanh(a), rtol=2e-15, atol=0)
    assert_allclose(sigmoid(a), expit(a), rtol=2e-15, atol=1e-300)
