"""
The BiLSTM and its rivals
=========================

A BiLSTM, a centred convolution, a Transformer encoder and a two-way gated scan all read both
sides of a step. We give them the same size, tuning and training, and compare them on word stress,
on brackets longer than any they trained on, and in cost. See :doc:`/choosing`.

The words are from the CMU Pronouncing Dictionary (Carnegie Mellon University, BSD-style licence).
"""

# %%
# The tasks
# ---------
# Words are split by family. The strings of 16 brackets are split at random, eight to one to one,
# so no test string is met in training. Longer strings are used for testing alone.

import timeit

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

from birnn_ref.lab import stress, style
from birnn_ref.lab.brackets import has_partner, label_every_string
from birnn_ref.lab.comparing import clearly_above, clearly_below
from birnn_ref.lab.examples import Buckets, Split, split_by_group
from birnn_ref.lab.memory import saved_megabytes
from birnn_ref.lab.results import Results, table
from birnn_ref.lab.rivals import MIXERS, rival
from birnn_ref.lab.seeds import Outcome, run_seeds
from birnn_ref.lab.taggers import label_loss
from birnn_ref.lab.training import share, train

words = stress.StressTask()
pairs = np.stack(label_every_string(16), axis=1)
parts = split_by_group(list(pairs), list(map(str, range(len(pairs)))))
data = {"stress": words.buckets, "brackets": Split(*map(Buckets, parts))}

source = torch.Generator().manual_seed(100)
strings = {n: torch.randint(2, (2**15 // n, n), generator=source) for n in (32, 64, 128)}
strings = {16: next(iter(data["brackets"].test))[0], **strings}

WORDS = ["photograph", "photography", "personality", "atomic"]
STRING = "))((())()(())()(())()(())())()(("
shown = {
    "stress": [torch.tensor([words.examples[word][0]]) for word in WORDS],
    "brackets": [torch.tensor([["()".index(bracket) for bracket in STRING]])],
}

# %%
# Tuning and training
# -------------------
# The four rivals have a control beside them, an LSTM that reads only backward. On each task,
# each model is trained in full at two learning rates, on the first seed. The rate that is better
# on the validation data, or the higher if they tie, is then used for two more seeds.

SHAPES = {  # symbols, labels, width and parameters
    "stress": (len(words.sounds), 3, 32, 26_000),
    "brackets": (2, 2, 16, 6_000),
}
BATCHES = {"stress": (2000, 128), "brackets": (400, 32)}  # how many, and their size
RATES = (0.012, 0.006)


def accuracy(model: nn.Module, buckets: Buckets) -> float:
    """Over the labelled steps, which are the vowels of a word and all the brackets."""
    return stress.vowel_accuracy(stress.marks(model, buckets))


def run(arm: tuple[str, str, float], seed: int) -> Outcome:
    task, name, rate = arm
    model, (steps, size) = rival(name, *SHAPES[task]), BATCHES[task]
    loss = label_loss(model, data[task].train.batches(size))
    train(model, loss, steps, rate, clip=1.0, decay=True)
    with torch.no_grad():
        if task == "stress":
            test = [accuracy(model, data[task].test)]
        else:
            test = [
                share(model(x).argmax(-1) == has_partner(x)) for x in strings.values()
            ]
        return {
            "validation": accuracy(model, data[task].validation),
            "test": np.array(test),
            "answers": [model(x)[0].argmax(-1).tolist() for x in shown[task]],
        }


def run_tuned(arm: tuple[str, str], seed: int) -> Outcome:
    tuned = (*arm, rates[arm])
    return run(tuned, seed) if seed else {k: v[0] for k, v in trials[tuned].items()}


arms = [(task, name) for task in data for name in MIXERS]
trials = run_seeds(run, [(*arm, rate) for arm in arms for rate in RATES], seeds=1)
rates = {arm: max(RATES, key=lambda r: trials[*arm, r]["validation"][0]) for arm in arms}
outcomes = run_seeds(run_tuned, arms, seeds=3)

# %%
# Results
# -------
# The baselines are a lookup of each vowel's commonest stress, and the answer that every bracket
# has a partner. The examples are from the first seed.

results, lookup = Results("rivals"), words.lookup_accuracy()
results.record("stress_lookup", lookup)
on_stress = {name: outcomes["stress", name]["test"][:, 0] for name in MIXERS}
by_length = {name: outcomes["brackets", name]["test"] for name in MIXERS}
by_length["always"] = np.array([[share(has_partner(x)) for x in strings.values()]])
for name, values in on_stress.items():
    results.record(f"stress_{name}", values)
for name, values in by_length.items():
    for length, column in zip(strings, values.T, strict=True):
        results.record(f"{name}_{length}", column, ".2f")
chosen = [[name, *(rates[task, name] for task in data)] for name in MIXERS]
results.show("rates", table([["rate", *data], *chosen]))

RIVALS = {"bilstm": "lstm", "convolution": "conv", "transformer": "attn", "scan": "scan"}
lines = [["true", *RIVALS.values()]]
for k, word in enumerate(WORDS):
    labels = np.array(words.examples[word][1])
    rows = [labels, *(outcomes["stress", name]["answers"][0][k] for name in RIVALS)]
    vowels = np.array(rows)[:, labels != stress.CONSONANT]
    lines += [[f"{word}:"], ["".join(map(str, row)) for row in vowels]]
results.show("words", table(lines))

truth = has_partner(shown["brackets"][0])[0].numpy()
lines = [["", STRING], ["true", "".join(map(str, truth))]]
for name, short in RIVALS.items():
    right = truth == outcomes["brackets", name]["answers"][0][0]
    lines.append([short, "".join(np.where(right, ".", "x"))])
results.show("string", table(lines))

RING = {"ms": 11, "fillstyle": "none"}  # so that a mark in the same place still shows
# All four rivals read both ways, so they share a colour.
LOOKS: dict[str, tuple[str, str, dict[str, object]]] = {
    "bilstm": ("BiLSTM", style.BOTH, {"marker": "s"}),
    "scan": ("gated scan", style.BOTH, {"marker": "o", "ls": "--", **RING}),
    "transformer": ("Transformer", style.BOTH, {"marker": "^", "lw": 0.8}),
    "convolution": ("convolution", style.BOTH, {"marker": "x", "ls": ":"}),
    "always": ("always a partner", style.BASELINE, {"marker": "D"}),
}


def draw(ax: plt.Axes, lengths: list[int], curves: dict[str, np.ndarray]) -> None:
    for name, (label, colour, look) in LOOKS.items():
        if name in curves:
            style.curve(ax, lengths, curves[name], label, colour, **look)
    ax.set(xscale="log", xlabel="length")
    ax.set_xticks(lengths, list(map(str, lengths)))
    ax.set_xticks([], minor=True)


ax = style.figure(height=4.0)
draw(ax, list(strings), by_length)
ax.set(title="Trained on 16 brackets", ylabel="test accuracy")
style.legend_below(ax)

# %%
# Cost
# ----
# One pass forward and back through the stress models, for four sequences, on one thread. Memory
# is what PyTorch stores for backpropagation.

LENGTHS = [16, 64, 256, 1024]


def cost(name: str, seed: int) -> Outcome:
    model = rival(name, *SHAPES["stress"])

    def measure(length: int) -> tuple[float, float]:
        x = torch.randint(2, (4, length))
        times = timeit.repeat(lambda: model(x).sum().backward(), number=1, repeat=3)
        return 1e3 * min(times), saved_megabytes(lambda: model(x), model.parameters())

    time, memory = np.transpose([measure(length) for length in LENGTHS])
    return {"time": time, "memory": memory}


costs = run_seeds(cost, RIVALS, seeds=1)
time, memory = ({n: costs[n][kind][0] for n in RIVALS} for kind in ("time", "memory"))
for name in RIVALS:
    results.record(f"{name}_ms", time[name][-1], ".0f")
    results.record(f"{name}_mb", memory[name][-1], ".0f")

left, right = style.figure(1, 2, height=3.6)
for ax, curves, title in [(left, time, "Time, in ms"), (right, memory, "Memory, in MB")]:
    draw(ax, LENGTHS, curves)
    ax.set(title=title, yscale="log")
style.legend_below(left, columns=4)
style.show()

# %%
# Claims
# ------

at_128 = {name: values[:, -1] for name, values in by_length.items()}
growth = {name: memory[name][-1] / memory[name][-2] for name in RIVALS}
results.claim(
    {
        "on stress, every rival beats the backward LSTM": [
            clearly_above(on_stress[name], on_stress["backward"]) for name in RIVALS
        ],
        "which beats the lookup": clearly_above(on_stress["backward"], lookup),
        "the BiLSTM beats the Transformer and the scan": [
            clearly_above(on_stress["bilstm"], on_stress[name])
            for name in ("transformer", "scan")
        ],
        "the convolution is within 0.015 of it": (
            abs(np.mean(on_stress["bilstm"] - on_stress["convolution"])) < 0.015
        ),
        "the four are within 0.02 of each other": (
            np.ptp([on_stress[name].mean() for name in RIVALS]) < 0.02
        ),
        "on 16 brackets, all four are above 0.99": [
            clearly_above(by_length[name][:, 0], 0.99) for name in RIVALS
        ],
        "and the backward LSTM is below 0.9": clearly_below(
            by_length["backward"][:, 0], 0.9
        ),
        "on 128 it falls below the baseline": (
            clearly_below(at_128["backward"], at_128["always"])
        ),
        "all four are worse on 128": [
            at_128[name].mean() < by_length[name][:, 0].mean() for name in RIVALS
        ],
        "where the BiLSTM and the Transformer beat the convolution": [
            clearly_above(at_128[name], at_128["convolution"])
            for name in ("bilstm", "transformer")
        ],
        "and the BiLSTM has the best mean": (
            max(at_128, key=lambda name: at_128[name].mean()) == "bilstm"
        ),
        "the convolution stores the least": (
            min(RIVALS, key=lambda name: memory[name][-1]) == "convolution"
        ),
        "four times the length takes about four times the memory": [
            growth[name] < 4.5 for name in RIVALS if name != "transformer"
        ],
        "but over eight times for the Transformer": growth["transformer"] > 8,
        "which at 1,024 steps is slower than the convolution": (
            time["transformer"][-1] > time["convolution"][-1]
        ),
    }
)
