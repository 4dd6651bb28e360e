"""A step in wide numbers throughout: always right, and needed only now and then."""

from birnn_ref._checks import Array
from birnn_ref._compiling import occasional
from birnn_ref.chain._layout import Moves
from birnn_ref.chain._wide import Table, align, exponent


@occasional
def weigh_exactly(messages: Table, place: int, evidence: Table, row: int, spare: Table) -> None:
    """Put a message times its evidence, without their scales, in the first spare row."""
    for k in range(evidence.values.shape[1]):
        spare.values[0, k] = messages.values[place, k] * evidence.values[row, k]
        spare.exponents[0, k] = exponent(messages, place, k) + exponent(evidence, row, k)


@occasional
def terms_into(j: int, moves: Moves, spare: Table) -> tuple[Array, complex]:
    """What each of state ``j``'s sources sends it, in multiples of 2 to the power returned."""
    first, past = moves.sources[j, 0], moves.sources[j, 1]
    terms, powers = spare.values[1, : past - first], spare.exponents[1, : past - first]
    for i in range(first, past):
        terms[i - first] = spare.values[0, i] * moves.values[i, j]
        powers[i - first] = spare.exponents[0, i] + (moves.exponents[i, j] if moves.deep else 0)
    return terms, align(terms, powers, len(terms))
