"""Built-in functions in which threads work together: barriers, shuffles, votes and atomics."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpucourse.frontends.cpp import accesses, places
from gpucourse.frontends.cpp.arithmetic import bits_as, compute, convert, kind_of, select
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.items import Item
from gpucourse.frontends.cpp.places import as_number, as_pointer
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.expressions import Expression, Intrinsic
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, INT32, NONE, UINT32, Scalar, Value
from gpucourse.simt.machine import atomics, barriers, threads, warp_ops

SOURCES: dict[str, Callable[[Value, Value], Value]] = {
    "from": lambda lane, source: source,
    "up": np.subtract,
    "down": np.add,
    "xor": np.bitwise_xor,
}


def _intrinsic(
    t: Translator, op: Op, name: str, function: Callable[..., Value], kind: Scalar | None, *operands: Expression
) -> Expression:
    return t.hold(Intrinsic(op, name, function, operands, kind or NONE, t.line))


def _plain(
    op: Op, name: str, function: Callable[..., Value], kind: Scalar | None = None, *parameters: Scalar
) -> Callable[..., Item]:
    def call(t: Translator, result: CType, *given: Item) -> Item:
        operands = [as_number(t, value, own) for value, own in zip(given, parameters, strict=True)]
        value = _intrinsic(t, op, name, function, kind, *operands)
        return convert(value, result.scalar, t.line) if result.scalar else None

    return call


def _source_lane(name: str, lane: Value, operand: Value, width: Value) -> Value:
    """In a segment of `width` lanes. A lane whose source would lie outside keeps its own value."""
    first, source = lane & -width, SOURCES[name](lane, operand & WARP_SIZE - 1)
    if name == "from":
        return first + (source & width - 1)
    return select((source < first + width) & ((source >= first) | (name == "xor")), source, lane)


def _shuffle(name: str, t: Translator, result: CType, mask: Item, item: Item, by: Item, width: Item) -> Item:
    lanes, operand, segment = (t.hold(as_number(t, value, INT32)) for value in (mask, by, width))
    if segment.constant != WARP_SIZE:
        lane = _intrinsic(t, Op.INDEX, "laneid", threads.lane_id, INT32)
        operand = t.hold(
            compute(Op.SELECTION, "lane", partial(_source_lane, name), [lane, operand, segment], INT32, t.line)
        )
        name = "from"

    def exchange(value: Expression) -> Expression:
        kind = kind_of(value)
        if kind.dtype.itemsize >= 4:
            return _intrinsic(
                t, Op.SHUFFLE, name, partial(warp_ops.shuffle, SOURCES[name]), kind, lanes, value, operand
            )
        bits = accesses.CARRIERS[kind.dtype.itemsize]
        return bits_as(convert(exchange(convert(bits_as(value, bits), UINT32, t.line)), bits, t.line), kind)

    if result.scalar:
        return exchange(as_number(t, item))
    place = places.variable(t, "a shuffle", "a temporary", result)
    places.scatter(t, place, list(map(exchange, places.gather(t, item, result))))
    return places.load(t, place)


def _match_any(t: Translator, result: CType, mask: Item, value: Item) -> Item:
    found = _intrinsic(
        t, Op.VOTE_LIKE, "match_any", warp_ops.match_any, INT32, as_number(t, mask, INT32), as_number(t, value)
    )
    return convert(found, UINT32, t.line)


def _reduce(combine: np.ufunc, t: Translator, result: CType, mask: Item, value: Item) -> Item:
    operands = as_number(t, mask, INT32), as_number(t, value)
    return _intrinsic(t, Op.VOTE_LIKE, combine.__name__, partial(warp_ops.reduce, combine), result.scalar, *operands)


def _atomic(update: atomics.Update, t: Translator, result: CType, target: Item, *operands: Item) -> Item:
    assert result.scalar is not None
    values = [as_number(t, operand, result.scalar) for operand in operands]
    return accesses.access(t, Op.ATOMIC, as_pointer(t, target), result.scalar, values, update=update)


def _barrier_with(combine: Callable[[Value, Value], Value]) -> Callable[..., Item]:
    return _plain(Op.BARRIER, "syncthreads", partial(barriers.syncthreads_with, combine), INT32, INT32)


def _vote(name: str, decide: Callable[[Value, Value], Value], kind: Scalar = BOOL) -> Callable[..., Item]:
    return _plain(Op.VOTE_LIKE, name, partial(warp_ops.vote, decide), kind, INT32, BOOL)


UPDATES: dict[str, atomics.Update] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Min": np.minimum,
    "Max": np.maximum,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
    "Exch": atomics.exchange,
    "Inc": atomics.count_up,
    "Dec": atomics.count_down,
    "CAS": atomics.swap_if_equal,
}
WARP_CALLS: dict[str, Callable[..., Item]] = {
    "__syncthreads": _plain(Op.BARRIER, "syncthreads", barriers.syncthreads),
    "__syncthreads_count": _barrier_with(lambda yes, everyone: yes),
    "__syncthreads_and": _barrier_with(lambda yes, everyone: yes == everyone),
    "__syncthreads_or": _barrier_with(lambda yes, everyone: yes > 0),
    "__syncwarp": _plain(Op.SYNCWARP, "syncwarp", barriers.syncwarp, None, INT32),
    "__sync_grid": _plain(Op.GRID_SYNC, "grid sync", barriers.grid_sync, INT32),
    "__threadfence": _plain(Op.FENCE, "threadfence", barriers.threadfence),
    "__activemask": _plain(Op.ACTIVE_MASK, "activemask", warp_ops.active_mask, UINT32),
    "__lane_id": _plain(Op.INDEX, "laneid", threads.lane_id, INT32),
    "__all_sync": _vote("all", lambda yes, voters: yes == voters),
    "__any_sync": _vote("any", lambda yes, voters: yes != 0),
    "__uni_sync": _vote("eq", lambda yes, voters: (yes == 0) | (yes == voters)),
    "__ballot_sync": _vote("ballot", lambda yes, voters: yes.astype(np.uint32), UINT32),
    "__match_any_sync": _match_any,
    "__shfl_sync": partial(_shuffle, "from"),
    **{f"__shfl_{name}_sync": partial(_shuffle, name) for name in ("up", "down", "xor")},
    **{
        f"__reduce_{name.lower()}_sync": partial(_reduce, update)
        for name, update in UPDATES.items()
        if isinstance(update, np.ufunc)
    },
    **{f"atomic{name}": partial(_atomic, update) for name, update in UPDATES.items()},
}
