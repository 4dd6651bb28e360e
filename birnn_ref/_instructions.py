"""Teach numba the vectors of ``_vectors``. LLVM maps them onto whatever the processor has."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model, typeof_impl

from birnn_ref import _vectors
from birnn_ref._batch import Batch
from birnn_ref._vectors import WIDTH

DOUBLE, INTEGER, SMALL = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
FUSE = ("contract",)  # and having a flag stops numba from adding its caller's looser ones
WHOLE = 2.0**52  # in a float of this size, the lowest bit is worth 1


class Eight(types.Type):
    def __init__(self, entry: Any) -> None:
        self.machine_type = ir.VectorType(entry, WIDTH)
        super().__init__(str(self.machine_type))


@register_model(Eight)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, eight: Eight) -> None:
        super().__init__(manager, eight, eight.machine_type)


VECTOR, MASK = Eight(DOUBLE), Eight(ir.IntType(1))


def _define(function: Any, answer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """``answer`` gives the type of a call, or None if it is not ours. ``emit`` writes its code."""

    @infer_global(function)
    class _Typing(AbstractTemplate):
        def generic(self, given: Any, _named: Any) -> Any:
            return (found := answer(*given)) and signature(found, *map(types.unliteral, given))

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return emit(builder, *_plain(context, builder, call.args, values))

    if function.__module__ == _vectors.__name__:
        lower_builtin(function, types.VarArg(types.Any))(lower)
    else:
        for pair in (Eight, Eight), (Eight, types.Float), (types.Float, Eight):
            lower_builtin(function, *pair)(lower)


def _plain(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """An array and an index become an address, and floats beside a vector become vectors."""
    if isinstance(kinds[0], types.Array):
        index = types.UniTuple(types.intp, kinds[0].ndim)
        if isinstance(kinds[1], types.BaseTuple):
            at = cgutils.unpack_tuple(builder, context.cast(builder, values[1], kinds[1], index))
        else:
            at = [context.cast(builder, values[1], kinds[1], types.intp)]
        array = context.make_array(kinds[0])(context, builder, values[0])
        return [cgutils.get_item_pointer(context, builder, kinds[0], array, at), *values[2:]]
    return [
        _spread(builder, context.cast(builder, value, kind, types.float64))
        if isinstance(kind, types.Float) and (VECTOR in kinds or MASK in kinds)
        else value
        for kind, value in zip(kinds, values, strict=True)
    ]


def _call(builder: Any, name: str, answer: Any, *values: Any) -> Any:
    kind = ir.FunctionType(answer, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _shuffle(builder: Any, a: Any, b: Any, places: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(SMALL, len(places))(list(places)))


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, SMALL(0))
    return _shuffle(builder, one, one, [0] * WIDTH)


def _leading(builder: Any, count: Any) -> Any:
    places = ir.VectorType(count.type, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", places, _spread(builder, count))


def _in_memory(builder: Any, address: Any, count: Any, parts: int) -> tuple[Any, Any, Any, str]:
    """The type, address, mask and LLVM's name of eight numbers that have one part or two."""
    kind, mask = ir.VectorType(DOUBLE, parts * WIDTH), _leading(builder, count)
    mask = _shuffle(builder, mask, mask, [n // parts for n in range(kind.count)])
    return kind, builder.bitcast(address, kind.as_pointer()), mask, f"v{kind.count}f64.p0"


def _load(parts: int, builder: Any, address: Any, count: Any = INTEGER(WIDTH)) -> Any:  # noqa: B008
    if not isinstance(count, ir.Constant):
        # An empty instruction, which keeps LLVM from unrolling a loop that is too short for it.
        count = builder.asm(ir.FunctionType(count.type, [count.type]), "", "=r,0", [count], False)
        count.attributes.add("readnone")
    kind, address, mask, name = _in_memory(builder, address, count, parts)
    read = _call(builder, f"llvm.masked.load.{name}", kind, address, SMALL(8), mask, kind(None))
    halves = [_shuffle(builder, read, read, range(n, kind.count, parts)) for n in range(parts)]
    return read if parts == 1 else cgutils.pack_array(builder, halves)


def _store(builder: Any, address: Any, values: Any, count: Any = INTEGER(WIDTH)) -> Any:  # noqa: B008
    if values.type != VECTOR.machine_type:
        woven = [n // 2 + WIDTH * (n % 2) for n in range(2 * WIDTH)]
        real, imag = cgutils.unpack_tuple(builder, values, 2)
        values = _shuffle(builder, real, imag, woven)
    _, address, mask, name = _in_memory(builder, address, count, values.type.count // WIDTH)
    with builder.if_else(builder.icmp_signed("<", count, count.type(WIDTH))) as (some, all_of):
        with some:
            name = f"llvm.masked.store.{name}"
            _call(builder, name, ir.VoidType(), values, address, SMALL(8), mask)
        with all_of:  # on some processors a masked store is slow, whatever its mask
            builder.store(values, address, align=8)


def _pick(relation: str, builder: Any, a: Any, b: Any) -> Any:
    """``b`` if it is beyond ``a``. So a NaN in ``a`` passes through."""
    return builder.select(builder.fcmp_ordered(relation, b, a, flags=FUSE), b, a)


def _fold(combine: Callable[..., Any], builder: Any, values: Any) -> Any:
    while (half := values.type.count // 2) > 0:
        ends = (_shuffle(builder, values, values, range(n, n + half)) for n in (0, half))
        values = combine(builder, *ends)
    return builder.extract_element(values, SMALL(0))


def _like(value: Any, entry: Any) -> Any:
    return ir.VectorType(entry, WIDTH) if isinstance(value.type, ir.VectorType) else entry


def _two_to(builder: Any, power: Any) -> Any:
    floats, integers = power.type, _like(power, INTEGER)
    power = _pick("<", builder, _pick(">", builder, power, floats(-1023.0)), floats(1023.0))
    biased = builder.bitcast(builder.fadd(power, floats(WHOLE + 1023), flags=FUSE), integers)
    return builder.bitcast(builder.shl(biased, integers(52)), floats)


def _size_in_bits(builder: Any, value: Any) -> Any:
    floats, integers = value.type, _like(value, INTEGER)
    biased = builder.lshr(builder.bitcast(value, integers), integers(52))
    whole = builder.or_(biased, builder.bitcast(floats(WHOLE), integers))
    return builder.fsub(builder.bitcast(whole, floats), floats(WHOLE + 1023), flags=FUSE)


def _digits(builder: Any, values: Any) -> Any:
    integers = _like(values, INTEGER)
    fraction = builder.and_(builder.bitcast(values, integers), integers(2**52 - 1))
    return builder.bitcast(builder.or_(fraction, integers(1023 << 52)), values.type)


def _spread_entry(builder: Any, values: Any, place: Any) -> Any:
    return _spread(builder, builder.extract_element(values, place))


def _count_true(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(WIDTH))), INTEGER)


def _first_true(builder: Any, mask: Any) -> Any:
    flags = builder.bitcast(mask, ir.IntType(WIDTH))
    return builder.zext(builder.cttz(flags, cgutils.false_bit), INTEGER)


def _loaded(array: Any, *_: Any) -> Any:
    """Only whole rows of these two types lie in memory as ``load`` and ``store`` assume."""
    kinds = {types.float64: VECTOR, types.complex128: types.UniTuple(VECTOR, 2)}
    return kinds.get(array.dtype) if array.layout == "C" else None


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, name)(a, b, flags=FUSE)


def _compare(relation: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(relation, a, b, flags=FUSE)


def _given(kind: Eight, answer: Eight) -> Callable[..., Any]:
    return lambda *given: answer if kind in given and len(given) == 2 else None


@cache
def install() -> None:
    """Not done on import, since ``python -m doctest`` imports this file a second time."""
    typeof_impl.register(Batch)(lambda *_: types.none)  # loops are given it, and never read it
    for name, code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for form in name, f"i{name}":
            _define(getattr(operator, form), _given(VECTOR, VECTOR), partial(_arithmetic, code))
    for name, code in {"lt": "<", "gt": ">", "eq": "=="}.items():
        _define(getattr(operator, name), _given(VECTOR, MASK), partial(_compare, code))
    _define(operator.and_, _given(MASK, MASK), ir.IRBuilder.and_)
    _define(operator.or_, _given(MASK, MASK), ir.IRBuilder.or_)
    _define(max, _given(VECTOR, VECTOR), partial(_pick, ">"))
    _define(min, _given(VECTOR, VECTOR), partial(_pick, "<"))
    _define(
        _vectors.load,
        _loaded,
        lambda b, address, *count: _load(1 + (address.type.pointee != DOUBLE), b, address, *count),
    )
    _define(_vectors.store, lambda *given: _loaded(*given) and types.none, _store)
    _define(_vectors.spread, lambda value: value == types.float64 and VECTOR, _spread)
    _define(_vectors.spread_entry, lambda *_: VECTOR, _spread_entry)
    _define(_vectors.leading, lambda _: MASK, _leading)
    _define(_vectors.where, lambda *_: VECTOR, ir.IRBuilder.select)
    _define(_vectors.first_true, lambda _: types.int64, _first_true)
    _define(_vectors.count_true, lambda _: types.int64, _count_true)
    _define(_vectors.total, lambda _: types.float64, partial(_fold, partial(_arithmetic, "fadd")))
    _define(_vectors.largest, lambda _: types.float64, partial(_fold, partial(_pick, ">")))
    _define(_vectors.rounded, lambda _: VECTOR, lambda b, v: _call(b, "llvm.rint.v8f64", v.type, v))
    _define(_vectors.two_to, lambda kind: kind, _two_to)
    _define(_vectors.digits, lambda _: VECTOR, _digits)
    _define(_vectors.size_in_bits, lambda kind: kind, _size_in_bits)
