"""Warp operations at both widths, against their definitions applied one lane at a time."""

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import trace
from gpucourse.hardware import gpu

WIDE = gpu("A100").changed(warp_size=64)
# From a lane, the values of its warp's live lanes by lane, and the width, to what the lane gets.
OPERATIONS = {
    "cuda.warpsize": lambda lane, values, width: width,
    "cuda.laneid": lambda lane, values, width: lane,
    "cuda.activemask()": lambda lane, values, width: mask_of(values),
    "cuda.lanemask_lt()": lambda lane, values, width: mask_of(range(lane)),
    "cuda.ballot_sync(mask, x > 1)": lambda lane, values, width: mask_of(k for k in values if values[k] > 1),
    "cuda.any_sync(mask, x == 9)": lambda lane, values, width: 9 in values.values(),
    "cuda.all_sync(mask, x != 9)": lambda lane, values, width: 9 not in values.values(),
    "cuda.match_any_sync(mask, x)": lambda lane, values, width: mask_of(k for k in values if values[k] == values[lane]),
    "cuda.match_all_sync(mask, 1)[0]": lambda lane, values, width: mask_of(values),
}


def mask_of(lanes):
    return sum(1 << lane for lane in lanes)


@pytest.fixture(params=[32, 64])
def card(request):
    return gpu("A100").changed(warp_size=request.param)


@pytest.mark.parametrize("share_live", [1, 0.6])
@pytest.mark.parametrize("call", OPERATIONS)
def test_masks_votes_and_matches(card, call, share_live):
    body = f"i = cuda.grid(1)\nif live[i]:\n    x, mask = a[i], cuda.activemask()\n    out[i] = {call}"
    rng, width, threads = np.random.default_rng(0), card.warp_size, 150
    a, live, out = rng.integers(0, 4, threads), rng.random(threads) < share_live, np.zeros(threads, np.int64)
    a[63], live[63] = 9, True  # the sign bit of a mask, at either width
    assert trace(kernel_of("a, live, out", body), card)[1, threads](a, live, out).hazards == ()
    for thread in np.flatnonzero(live).tolist():
        first = thread // width * width
        values = {k - first: a[k] for k in range(first, min(first + width, threads)) if live[k]}
        assert int(out[thread]) % 2**width == OPERATIONS[call](thread - first, values, width)


@pytest.mark.parametrize("operand", ["by", "by + 0 * i"], ids=["uniform", "lane by lane"])
@pytest.mark.parametrize(
    ("name", "source_of"),
    [("shfl", lambda lane, by: by), ("shfl_up", np.subtract), ("shfl_down", np.add), ("shfl_xor", np.bitwise_xor)],
)
def test_shuffles_reach_across_the_whole_warp(card, name, source_of, operand):
    kernel = kernel_of("out, by", f"i = cuda.grid(1)\nout[i] = cuda.{name}_sync(-1, i, {operand})")
    width, out = card.warp_size, np.zeros(128, np.int64)
    by = width // 2 + 5
    assert trace(kernel, card)[1, 128](out, by).hazards == ()
    for thread in range(128):
        lane = thread % width
        source = source_of(lane, by)
        assert out[thread] == (thread - lane + source if 0 <= source < width else thread)


def test_a_mask_of_32_bits_leaves_out_half_of_a_wide_warp():
    kernel = kernel_of("a", "cuda.syncwarp(0xFFFFFFFF)")
    assert trace(kernel)[1, 64](np.zeros(1)).hazards == ()
    (hazard,) = quiet_trace(kernel, (1, 64), np.zeros(1), gpu=WIDE).hazards
    assert (hazard.kind, hazard.count, hazard.thread[0]) == ("warp-mask", 32, 32)


def test_the_last_lane_of_a_wide_warp_can_be_missing():
    kernel = kernel_of("a", "if cuda.laneid < 63:\n    cuda.syncwarp()\na[cuda.grid(1)] = 1")
    (hazard,) = quiet_trace(kernel, (1, 64), np.zeros(64), gpu=WIDE).hazards
    assert "0xffffffffffffffff" in hazard.message and "lane 63" in hazard.message


def test_a_branch_diverges_only_inside_a_warp(card):
    t = trace(kernel_of("a", "if cuda.threadIdx.x < 32:\n    a[cuda.grid(1)] = 1"), card)[1, 128](np.zeros(128))
    assert t.warp_size == card.warp_size
    assert t.counters.divergent_branches == {32: 0, 64: 1}[card.warp_size]
    assert len(next(t.samples[0].of_warp(0)).threads) == card.warp_size


@pytest.mark.parametrize("warp_size", [16, 0, "64", None])
def test_other_widths_are_refused(warp_size):
    with pytest.raises(ValueError, match="32 or 64"):
        gpu("A100").changed(warp_size=warp_size)
