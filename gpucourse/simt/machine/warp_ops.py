"""Shuffles, votes and matches: the lanes of a warp look at one another's registers. None of them orders memory."""

from collections.abc import Callable

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.types import Ints, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.sanitizer.messages import HazardText

ALL_LANES = 0xFFFFFFFF
JUNK = 0x0BAD0BAD


def lane_bits(lanes: Lanes, chosen: Value = np.True_) -> Ints:
    """For each live lane, a bit mask of the lanes of its warp that are here and `chosen`."""
    bits: Ints = np.bincount(lanes.warp, (1 << lanes.lane) * chosen).astype(np.int64)[lanes.warp]
    return bits


def missing_lanes(batch: Batch, lanes: Lanes, mask: Value) -> Ints:
    """For each live lane, the lanes that its mask names, and that are still running but are not here."""
    missing: Ints = lanes.flat(mask) & lane_bits(batch.everyone, ~batch.exited & ~lanes.present)[lanes.ids]
    return missing


def check_mask(batch: Batch, lanes: Lanes, line: Line, mask: Value) -> Ints:
    """Return the named lanes that are here, and report a mask that a GPU would not honour."""
    named = lanes.flat(mask).astype(np.int64) & ALL_LANES
    missing = np.zeros_like(named) if lanes.is_everyone else missing_lanes(batch, lanes, mask)
    left_out = named >> lanes.lane & 1 == 0
    if (bad := left_out | (missing != 0)).any():
        at = int(bad.argmax())
        text = HazardText.MASK_OMITS_CALLER if left_out[at] else HazardText.MASK_NAMES_ABSENT
        lane = int(lanes.lane[at]) if left_out[at] else int(missing[at] & -missing[at]).bit_length() - 1
        who = batch.who(lanes, at)
        batch.run.hazards.report("warp-mask", line, int(bad.sum()), who, text, mask=int(named[at]), lane=lane)
    present: Ints = named & lane_bits(lanes)
    return present


def active_mask(batch: Batch, lanes: Lanes, line: Line) -> Value:
    return lanes.unflat(lane_bits(lanes).astype(np.uint32))


def _by_warp(lanes: Lanes, values: Value) -> Value:
    """A row of 32 for each warp. A lane that is not here holds junk, so that no kernel is right by luck."""
    junk = np.nan if values.dtype.kind == "f" else JUNK
    table = np.full((int(lanes.warp[-1]) + 1, WARP_SIZE), junk, values.dtype)
    table[lanes.warp, lanes.lane] = values
    return table


def shuffle(
    source_of: Callable[[Value, Value], Value],
    batch: Batch,
    lanes: Lanes,
    line: Line,
    mask: Value,
    value: Value,
    operand: Value,
) -> Value:
    def sources(lane: Ints, operand: Value) -> Ints:
        source = source_of(lane, operand & (WARP_SIZE - 1))
        return np.where((source >= 0) & (source < WARP_SIZE), source, lane)  # past the edge, a lane keeps its own

    layout = lanes.layout
    whole_warps = lanes.is_everyone and layout.threads_per_block % WARP_SIZE == 0
    if whole_warps and not mask.ndim and not operand.ndim and int(mask) & ALL_LANES == ALL_LANES:
        rows = layout.full(value).reshape(-1, WARP_SIZE)
        return rows.take(sources(np.arange(WARP_SIZE), operand), axis=1).reshape(layout.shape)
    present = check_mask(batch, lanes, line, mask)
    source = sources(lanes.lane, lanes.flat(operand))
    if not (present >> source & 1).all():
        batch.run.undefined_shuffles.add(line)  # no hazard, since a correct kernel may throw the value away
    return lanes.unflat(_by_warp(lanes, lanes.flat(value))[lanes.warp, source])


def vote(
    decide: Callable[[Ints, Ints], Value], batch: Batch, lanes: Lanes, line: Line, mask: Value, predicate: Value
) -> Value:
    """`decide` gets the lanes that said yes, and all that voted."""
    voters = check_mask(batch, lanes, line, mask)
    return lanes.unflat(decide(lane_bits(lanes, lanes.flat(predicate)) & voters, voters))


def reduce(combine: np.ufunc, batch: Batch, lanes: Lanes, line: Line, mask: Value, value: Value) -> Value:
    """Over the lanes that each lane's mask names."""
    own = lanes.flat(value)
    named = check_mask(batch, lanes, line, mask)[:, None] >> np.arange(WARP_SIZE) & 1 == 1
    rows = np.where(named, _by_warp(lanes, own)[lanes.warp], own[:, None] * (combine not in (np.add, np.bitwise_xor)))
    return lanes.unflat(combine.reduce(rows, axis=1, dtype=own.dtype))


def _equal_lanes(lanes: Lanes, value: Value) -> Ints:
    bits = lanes.flat(value).view(f"u{value.itemsize}")
    equal = _by_warp(lanes, bits)[lanes.warp] == bits[:, None]
    return np.packbits(equal, axis=1, bitorder="little").view("<u4")[:, 0].astype(np.int64)


def match_any(batch: Batch, lanes: Lanes, line: Line, mask: Value, value: Value) -> Value:
    return lanes.unflat((check_mask(batch, lanes, line, mask) & _equal_lanes(lanes, value)).astype(np.int32))


def match_all(batch: Batch, lanes: Lanes, line: Line, mask: Value, value: Value) -> Value:
    voters = check_mask(batch, lanes, line, mask)
    agreed = voters & _equal_lanes(lanes, value) == voters
    return lanes.unflat((voters * agreed).astype(np.int32)), lanes.unflat(agreed)
