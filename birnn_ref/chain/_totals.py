"""The total score of all paths, and the refusal of a sequence that has none."""

import math
from typing import NoReturn

import numpy as np

from birnn_ref._checks import Array
from birnn_ref._compiling import compiled
from birnn_ref.chain._layout import own
from birnn_ref.chain._products import Product, is_deep, largest_power, multiply
from birnn_ref.chain._rooms import scratch_for
from birnn_ref.chain._wide import LN2, Table, bits
from birnn_ref.chain.scores import Scores


class Impossible(ValueError):
    """No path through ``sequence`` has a score above zero."""

    sequence: int


@compiled
def _log_sums(
    pi: Table, places: Array, evidence: Scores, end: Table, totals: Array, spare: Table
) -> None:
    tables, size = (pi, evidence.table, end), end.values.shape[1]
    for b in range(len(totals)):
        if not evidence.runs.lengths[b]:
            continue
        seen = evidence.rows[evidence.runs.last[b]]
        rows = np.uint64(places[b]), np.uint64(seen), own(end.scale, b)
        product = Product(tables, rows, True)
        unit = largest_power(product, size, spare) if is_deep(product) else 0j
        whole, power = multiply(product, size, unit, spare), bits(unit)
        for n in range(3):
            power += tables[n].scale[rows[n]]
        # Only a true zero is -inf, even where the logarithm itself is beyond a float.
        totals[b] = max(math.log(whole) + LN2 * power, -1.7e308) if whole else -math.inf


def log_totals(pi: Table, evidence: Scores, end: Table, places: Array | None = None) -> Array:
    """The log of the sum of pi × evidence × end at each sequence's last step, or 0 if empty.

    ``pi`` has a row for each sequence, or holds those rows at ``places``.
    """
    totals = np.zeros(len(evidence.runs.last))
    rows = np.arange(len(totals)) if places is None else places
    _log_sums(pi, rows, evidence, end, totals, scratch_for(end.values.shape[1]))
    return totals


def require_a_path(pi: Scores, evidence: Scores, end: Table) -> Array:
    """Return the log totals, none of which may be -inf."""
    totals = log_totals(pi.table, evidence, end, pi.runs.last)
    if len(totals) and totals.item(worst := totals.argmin()) == -math.inf:
        _refuse(int(worst), pi, evidence)
    return totals


def _refuse(sequence: int, pi: Scores, evidence: Scores) -> NoReturn:
    batch = evidence.batch
    steps = batch.begins[sequence] + np.arange(batch.lengths[sequence])
    alive = (pi.table.values[steps] * evidence.table.values[evidence.rows[steps]]).any(axis=1)
    where = "" if batch.single else f" of sequence {sequence}"
    reach = "end after the last step" if alive.all() else f"produce step {alive.argmin()}"
    error = Impossible(
        f"the input has probability zero under this model: no path of states can {reach}{where} "
        "(counting from 0)"
    )
    error.sequence = sequence
    raise error
