"""Built-in functions in which threads work together: barriers, shuffles, votes and atomics."""

from collections.abc import Callable
from functools import partial

from gpucourse.frontends.cpp import accesses, places
from gpucourse.frontends.cpp.arithmetic import bits_as, convert, kind_of
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.items import Item
from gpucourse.frontends.cpp.places import as_number, as_pointer
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.expressions import Compute, Expression, Intrinsic
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import BOOL, INT32, NONE, UINT32, Scalar


def _intrinsic(t: Translator, opcode: Opcode, kind: Scalar | None, *operands: Expression) -> Expression:
    return t.hold(Intrinsic(opcode, operands, kind or NONE, t.line))


def _plain(opcode: Opcode, kind: Scalar | None = None, *parameters: Scalar) -> Callable[..., Item]:
    def call(t: Translator, result: CType, *given: Item) -> Item:
        operands = [as_number(t, value, own) for value, own in zip(given, parameters, strict=True)]
        value = _intrinsic(t, opcode, kind, *operands)
        return convert(value, result.scalar, t.line) if result.scalar else None

    return call


def _shuffle(opcode: Opcode, t: Translator, result: CType, mask: Item, item: Item, by: Item, width: Item) -> Item:
    lanes, operand, segment = (t.hold(as_number(t, value, INT32)) for value in (mask, by, width))
    if segment.constant != WARP_SIZE:
        lane = _intrinsic(t, Opcode.LANE_ID, INT32)
        operand = t.hold(Compute(Opcode.SEGMENT_SOURCE_LANE, [lane, operand, segment], INT32, t.line, opcode))
        opcode = Opcode.SHUFFLE_INDEX

    def exchange(value: Expression) -> Expression:
        kind = kind_of(value)
        if kind.dtype.itemsize >= 4:
            return _intrinsic(t, opcode, kind, lanes, value, operand)
        bits = accesses.CARRIERS[kind.dtype.itemsize]
        return bits_as(convert(exchange(convert(bits_as(value, bits), UINT32, t.line)), bits, t.line), kind)

    if result.scalar:
        return exchange(as_number(t, item))
    place = places.variable(t, "a shuffle", "a temporary", result)
    places.scatter(t, place, list(map(exchange, places.gather(t, item, result))))
    return places.load(t, place)


def _ballot(t: Translator, result: CType, mask: Item, predicate: Item) -> Item:
    operands = as_number(t, mask, INT32), as_number(t, predicate, BOOL)
    return t.hold(Intrinsic(Opcode.BALLOT, operands, UINT32, t.line, UINT32.dtype))


def _match_any(t: Translator, result: CType, mask: Item, value: Item) -> Item:
    found = _intrinsic(t, Opcode.MATCH_ANY, INT32, as_number(t, mask, INT32), as_number(t, value))
    return convert(found, UINT32, t.line)


def _reduce(opcode: Opcode, t: Translator, result: CType, mask: Item, value: Item) -> Item:
    return _intrinsic(t, opcode, result.scalar, as_number(t, mask, INT32), as_number(t, value))


def _atomic(opcode: Opcode, t: Translator, result: CType, target: Item, *operands: Item) -> Item:
    assert result.scalar is not None
    values = [as_number(t, operand, result.scalar) for operand in operands]
    return accesses.access(t, opcode, as_pointer(t, target), result.scalar, values)


WARP_CALLS: dict[str, Callable[..., Item]] = {
    "__syncthreads": _plain(Opcode.BARRIER),
    "__syncthreads_count": _plain(Opcode.BARRIER_COUNT, INT32, INT32),
    "__syncthreads_and": _plain(Opcode.BARRIER_AND, INT32, INT32),
    "__syncthreads_or": _plain(Opcode.BARRIER_OR, INT32, INT32),
    "__syncwarp": _plain(Opcode.SYNCWARP, None, INT32),
    "__sync_grid": _plain(Opcode.GRID_SYNC, INT32),
    "__threadfence": _plain(Opcode.FENCE),
    "__activemask": _plain(Opcode.ACTIVE_MASK, UINT32),
    "__lane_id": _plain(Opcode.LANE_ID, INT32),
    "__all_sync": _plain(Opcode.VOTE_ALL, BOOL, INT32, BOOL),
    "__any_sync": _plain(Opcode.VOTE_ANY, BOOL, INT32, BOOL),
    "__uni_sync": _plain(Opcode.VOTE_UNIFORM, BOOL, INT32, BOOL),
    "__ballot_sync": _ballot,
    "__match_any_sync": _match_any,
    "__shfl_sync": partial(_shuffle, Opcode.SHUFFLE_INDEX),
    "__shfl_up_sync": partial(_shuffle, Opcode.SHUFFLE_UP),
    "__shfl_down_sync": partial(_shuffle, Opcode.SHUFFLE_DOWN),
    "__shfl_xor_sync": partial(_shuffle, Opcode.SHUFFLE_XOR),
    "__reduce_add_sync": partial(_reduce, Opcode.REDUCE_ADD),
    "__reduce_min_sync": partial(_reduce, Opcode.REDUCE_MIN),
    "__reduce_max_sync": partial(_reduce, Opcode.REDUCE_MAX),
    "__reduce_and_sync": partial(_reduce, Opcode.REDUCE_AND),
    "__reduce_or_sync": partial(_reduce, Opcode.REDUCE_OR),
    "__reduce_xor_sync": partial(_reduce, Opcode.REDUCE_XOR),
    "atomicAdd": partial(_atomic, Opcode.ATOMIC_ADD),
    "atomicSub": partial(_atomic, Opcode.ATOMIC_SUBTRACT),
    "atomicMin": partial(_atomic, Opcode.ATOMIC_MIN),
    "atomicMax": partial(_atomic, Opcode.ATOMIC_MAX),
    "atomicAnd": partial(_atomic, Opcode.ATOMIC_AND),
    "atomicOr": partial(_atomic, Opcode.ATOMIC_OR),
    "atomicXor": partial(_atomic, Opcode.ATOMIC_XOR),
    "atomicExch": partial(_atomic, Opcode.ATOMIC_EXCHANGE),
    "atomicInc": partial(_atomic, Opcode.ATOMIC_INCREMENT),
    "atomicDec": partial(_atomic, Opcode.ATOMIC_DECREMENT),
    "atomicCAS": partial(_atomic, Opcode.ATOMIC_COMPARE_AND_SWAP),
}
