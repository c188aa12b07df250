"""numba.cuda's barriers and warp-level operations."""

from functools import partial

from gpucourse.frontends.numba.arithmetic import integer, truth
from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.conversions import cast, overloaded
from gpucourse.frontends.numba.outer_values import CudaName, static
from gpucourse.simt.ir.expressions import Expression, Intrinsic, Then
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NONE,
    SIGNED_MASKS,
    UINT32,
    UNSIGNED_MASKS,
    Scalar,
    Tuple,
    Type,
)

EXCHANGEABLE = [(INT32,), (INT64,), (FLOAT32,), (FLOAT64,)]
FULL_MASK = -1  # at any width


def _mask_type(site: Site) -> Scalar:
    return SIGNED_MASKS[site.builder.warp_size]


def _mask(site: Site, mask: Expression) -> Expression:
    return cast(site, mask, _mask_type(site))


def _own_mask(opcode: Opcode, site: Site) -> Expression:
    return Intrinsic(opcode, [], UNSIGNED_MASKS[site.builder.warp_size], site.line)


def _without_operands(opcode: Opcode, result: Type, site: Site) -> Expression:
    return Intrinsic(opcode, [], result, site.line)


def _syncthreads_with(opcode: Opcode, site: Site, predicate: Expression) -> Expression:
    return Intrinsic(opcode, [cast(site, predicate, INT32)], INT32, site.line)


def _syncwarp(site: Site, mask: Expression | None = None) -> Expression:
    return Intrinsic(Opcode.SYNCWARP, [_mask(site, mask or integer(FULL_MASK))], NONE, site.line)


def _shuffle(opcode: Opcode, site: Site, mask: Expression, value: Expression, by: Expression) -> Expression:
    (value,) = overloaded(site, EXCHANGEABLE, [value])
    return Intrinsic(opcode, [_mask(site, mask), value, cast(site, by, INT32)], value.type, site.line)


def _vote(opcode: Opcode, site: Site, mask: Expression, predicate: Expression) -> Expression:
    return Intrinsic(opcode, [_mask(site, mask), truth(site, predicate)], BOOL, site.line)


def _ballot(site: Site, mask: Expression, predicate: Expression) -> Expression:
    result = _mask_type(site)
    return Intrinsic(Opcode.BALLOT, [_mask(site, mask), truth(site, predicate)], result, site.line, result.dtype)


def _match(opcode: Opcode, site: Site, mask: Expression, value: Expression) -> Expression:
    result = Tuple((_mask_type(site), BOOL)) if opcode is Opcode.MATCH_ALL else _mask_type(site)
    return Intrinsic(opcode, [_mask(site, mask), *overloaded(site, EXCHANGEABLE, [value])], result, site.line)


_fence = partial(_without_operands, Opcode.FENCE, NONE)
# A handler's parameters have numba's names, since a kernel may pass them by keyword.
SYNC_CALLS: dict[str, Handler] = {
    "syncthreads": partial(_without_operands, Opcode.BARRIER, NONE),
    "syncthreads_count": partial(_syncthreads_with, Opcode.BARRIER_COUNT),
    "syncthreads_and": partial(_syncthreads_with, Opcode.BARRIER_AND),
    "syncthreads_or": partial(_syncthreads_with, Opcode.BARRIER_OR),
    "syncwarp": _syncwarp,
    "cg.this_grid": lambda site: static(CudaName("cg.this_grid()")),
    "cg.this_grid().sync": partial(_without_operands, Opcode.GRID_SYNC, INT32),
    "threadfence": _fence,
    "threadfence_block": partial(_without_operands, Opcode.BLOCK_FENCE, NONE),
    "threadfence_system": _fence,
    "nanosleep": lambda site, ns: Then(cast(site, ns, UINT32), static(None)),
    "shfl_sync": lambda site, mask, value, src_lane: _shuffle(Opcode.SHUFFLE_INDEX, site, mask, value, src_lane),
    "shfl_up_sync": lambda site, mask, value, delta: _shuffle(Opcode.SHUFFLE_UP, site, mask, value, delta),
    "shfl_down_sync": lambda site, mask, value, delta: _shuffle(Opcode.SHUFFLE_DOWN, site, mask, value, delta),
    "shfl_xor_sync": lambda site, mask, value, lane_mask: _shuffle(Opcode.SHUFFLE_XOR, site, mask, value, lane_mask),
    "all_sync": partial(_vote, Opcode.VOTE_ALL),
    "any_sync": partial(_vote, Opcode.VOTE_ANY),
    "eq_sync": partial(_vote, Opcode.VOTE_UNIFORM),
    "ballot_sync": _ballot,
    "match_any_sync": partial(_match, Opcode.MATCH_ANY),
    "match_all_sync": partial(_match, Opcode.MATCH_ALL),
    "activemask": partial(_own_mask, Opcode.ACTIVE_MASK),
    "lanemask_lt": partial(_own_mask, Opcode.LOWER_LANES_MASK),
}
