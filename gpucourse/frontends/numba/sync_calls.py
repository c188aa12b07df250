"""numba.cuda's barriers and warp-level operations."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpucourse.frontends.numba.arithmetic import cast, integer, truth
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.math_calls import Handler, overloaded
from gpucourse.frontends.numba.outer_values import CudaName, static
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.expressions import Expression, Intrinsic, Then
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, FLOAT32, FLOAT64, INT32, INT64, NONE, UINT32, Tuple, Type, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine import barriers, threads, warp_ops
from gpucourse.simt.machine.batch import Batch

EXCHANGEABLE = [(INT32,), (INT64,), (FLOAT32,), (FLOAT64,)]


def _intrinsic(
    site: Site, op: Op, name: str, function: Callable[..., Value], result: Type, *operands: Expression
) -> Expression:
    return Intrinsic(op, name, function, operands, result, site.line)


def _syncthreads_with(combine: Callable[[Value, Value], Value], site: Site, predicate: Expression) -> Expression:
    function = partial(barriers.syncthreads_with, combine)
    return _intrinsic(site, Op.BARRIER, "syncthreads", function, INT32, cast(site, predicate, INT32))


def _syncwarp(site: Site, mask: Expression | None = None) -> Expression:
    mask = cast(site, mask or integer(warp_ops.ALL_LANES), INT32)
    return _intrinsic(site, Op.SYNCWARP, "syncwarp", barriers.syncwarp, NONE, mask)


def _shuffle(
    name: str,
    source_of: Callable[[Value, Value], Value],
    site: Site,
    mask: Expression,
    value: Expression,
    by: Expression,
) -> Expression:
    (value,) = overloaded(site, EXCHANGEABLE, [value])
    operands = cast(site, mask, INT32), value, cast(site, by, INT32)
    return _intrinsic(site, Op.SHUFFLE, name, partial(warp_ops.shuffle, source_of), value.type, *operands)


def _vote(
    name: str,
    decide: Callable[[Value, Value], Value],
    result: Type,
    site: Site,
    mask: Expression,
    predicate: Expression,
) -> Expression:
    operands = cast(site, mask, INT32), truth(site, predicate)
    return _intrinsic(site, Op.VOTE_LIKE, name, partial(warp_ops.vote, decide), result, *operands)


def _match(function: Callable[..., Value], result: Type, site: Site, mask: Expression, value: Expression) -> Expression:
    operands = cast(site, mask, INT32), *overloaded(site, EXCHANGEABLE, [value])
    return _intrinsic(site, Op.VOTE_LIKE, function.__name__, function, result, *operands)


def _lower_lanes(batch: Batch, lanes: Lanes, line: Line) -> Value:
    return (np.uint32(1) << threads.lane_id(batch, lanes, line).astype(np.uint32)) - np.uint32(1)


def _fence(site: Site) -> Expression:
    return _intrinsic(site, Op.FENCE, "threadfence", barriers.threadfence, NONE)


SYNC_CALLS: dict[str, Handler] = {
    "syncthreads": lambda site: _intrinsic(site, Op.BARRIER, "syncthreads", barriers.syncthreads, NONE),
    "syncthreads_count": partial(_syncthreads_with, lambda yes, everyone: yes),
    "syncthreads_and": partial(_syncthreads_with, lambda yes, everyone: yes == everyone),
    "syncthreads_or": partial(_syncthreads_with, lambda yes, everyone: yes > 0),
    "syncwarp": _syncwarp,
    "cg.this_grid": lambda site: static(CudaName("cg.this_grid()")),
    "cg.this_grid().sync": lambda site: _intrinsic(site, Op.GRID_SYNC, "grid sync", barriers.grid_sync, INT32),
    "threadfence": _fence,
    "threadfence_block": _fence,
    "threadfence_system": _fence,
    "nanosleep": lambda site, ns: Then(cast(site, ns, UINT32), static(None)),
    "shfl_sync": lambda site, mask, value, src_lane: _shuffle("from", lambda _, to: to, site, mask, value, src_lane),
    "shfl_up_sync": lambda site, mask, value, delta: _shuffle("up", np.subtract, site, mask, value, delta),
    "shfl_down_sync": lambda site, mask, value, delta: _shuffle("down", np.add, site, mask, value, delta),
    "shfl_xor_sync": lambda site, mask, value, lane_mask: _shuffle("xor", np.bitwise_xor, site, mask, value, lane_mask),
    "all_sync": partial(_vote, "all", lambda yes, voters: yes == voters, BOOL),
    "any_sync": partial(_vote, "any", lambda yes, voters: yes != 0, BOOL),
    "eq_sync": partial(_vote, "eq", lambda yes, voters: (yes == 0) | (yes == voters), BOOL),
    "ballot_sync": partial(_vote, "ballot", lambda yes, voters: yes.astype(np.int32), INT32),
    "match_any_sync": partial(_match, warp_ops.match_any, INT32),
    "match_all_sync": partial(_match, warp_ops.match_all, Tuple((INT32, BOOL))),
    "activemask": lambda site: _intrinsic(site, Op.ACTIVE_MASK, "activemask", warp_ops.active_mask, UINT32),
    "lanemask_lt": lambda site: _intrinsic(site, Op.INDEX, "lanemask", _lower_lanes, UINT32),
}
