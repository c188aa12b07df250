"""Advice keeps its promise: do what a tip says, and the model gains what it said. `advice_pairs` has the kernels."""

import pytest
from sm.advice_pairs import FULL, MATMUL, PAIRS, WARP_SUM, N, estimate, floats, squares
from support import kernel_of

from gpucourse import advise, check, show, timeline, trace
from gpucourse.kernels import elementwise, grids, streams
from gpucourse.sm.advice import KINDS, MIN_GAIN
from gpucourse.sm.advice_texts import Tip

CARDS = "T4", "A100", "RTX 4090"
TOLERANCE = 0.2
# DRAM and the load/store pipe are both nearly full here, and the replay is sensitive to how their waits interleave.
NEAR_TWO_ROOFS = {(name, "T4") for name in ("matmul_down_columns", "cpp_matmul_down_columns", "cpp_tiled_matmul")}
TOLERANCE_NEAR_TWO_ROOFS = 0.6
# After the cure, few warps each load a whole column at once, and the model leaves DRAM idle for too long.
BROKEN_PROMISES = {"an_index_that_varies", "blocks_too_large_for_their_registers"}
QUICK = {"strided_reads", "numpys_own_arrays", "a_sum_in_global_memory"}


def hold_to_its_promise(name, cards):
    """Return the largest gain."""
    kind, tip, traces = PAIRS[name]
    before, after = traces()
    gains = []
    for card in cards:
        gains.append(timeline(before, card).seconds / timeline(after, card).seconds)
        promised = next((advice for advice in advise(before, card) if advice.kind == kind), None)
        if promised is None:
            assert gains[-1] < MIN_GAIN * (1 + TOLERANCE), card
        elif promised.message.code == tip.code:
            tolerance = TOLERANCE_NEAR_TWO_ROOFS if (name, card) in NEAR_TWO_ROOFS else TOLERANCE
            assert promised.gain == pytest.approx(gains[-1], rel=tolerance), card
        else:  # another cure of the same kind is offered only if it gains more
            assert promised.gain > gains.pop() * (1 - TOLERANCE), card
    return max(gains)


@pytest.mark.parametrize("name", sorted(QUICK))
def test_the_promised_gain_comes_true(name):
    assert hold_to_its_promise(name, ["A100"]) > 1.5


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.xfail(name in BROKEN_PROMISES, reason="see docs/trust.md", strict=True))
        for name in PAIRS
    ],
)
def test_the_promised_gain_comes_true_on_every_card(name):
    assert hold_to_its_promise(name, CARDS) > MIN_GAIN


def test_every_kind_and_tip_has_a_pair():
    assert {pair.kind for pair in PAIRS.values()} == set(KINDS)
    assert {pair.tip for pair in PAIRS.values()} == set(Tip)


def test_lanes_that_share_a_few_elements_are_not_uncoalesced():
    advice = advise(
        estimate(MATMUL.replace("?", "col, row"), squares(16, side=1024), floats(1024, 32), *floats(2, 1024, 1024))
    )
    assert [own.kind for own in advice] == ["repeated-load"] and not advice.notes


def test_a_counter_far_from_its_best_is_named_though_it_costs_nothing():
    body = "x = a[i]\nfor k in range(20000):\n    x = x * x + x\nb[8 * i] = x"
    advice = advise(estimate(body, FULL, floats(N), floats(8 * N)))
    [note] = advice.notes
    assert not advice and (note.kind, note.line, note.value, note.best) == ("uncoalesced", 7, 32, 4)
    text = " ".join(repr(advice).split())
    assert (
        "32 sectors a request" in text and "the busiest unit (FP32)" in advice.note_paragraphs[-1] and show(advice).png
    )


def test_a_lane_that_acts_for_its_warp_is_no_divergence():
    assert [own.kind for own in advise(estimate(WARP_SUM, FULL, floats(N), floats(1)))] == ["atomic-contention"]


@pytest.mark.parametrize(("mebibytes", "expected"), [(2, []), (64, [8])])
def test_data_that_outgrows_l2_is_named(mebibytes, expected):
    body = "x = float32(0)\nfor sweep in range(c):\n    for k in range(i, a.size, 40960):\n        x += a[k]\nb[i] = x"
    advice = advise(estimate(body, (160, 256), floats(mebibytes * 2**18), floats(40960), 8), "T4")
    assert [note.value for note in advice.notes if note.kind == "outgrown-cache"] == pytest.approx(expected, rel=0.1)


@pytest.mark.exhaustive
def test_the_cause_to_cure_first_comes_first():
    first, second = advise(PAIRS["matmul_down_columns"].traces()[0], "RTX 4090")[:2]
    assert (first.kind, second.kind) == ("uncoalesced", "repeated-load") and "`uncoalesced` on this" in second.message


@pytest.mark.parametrize("card", ["T4", "RTX 4060 Laptop", "A100", "H100"])
def test_tidy_kernels_get_no_advice(card):
    launches = [
        (elementwise.vector_add, (N // 256, 256), floats(3, N)),
        (elementwise.vector_add, (4, 256), floats(3, 1000)),
        (streams.fill, (N // 256, 256), floats(1, N)),
        (grids.transpose, ((128, 128), (16, 16)), floats(2, 2048, 2048)),
    ]
    for kernel, configuration, arrays in launches:
        advice = advise(trace(kernel, card, estimate=True)[configuration](*arrays))
        assert advice == [] and not advice.notes


def test_advice_names_the_line_the_fix_and_the_lesson():
    advice = advise(PAIRS["odd_and_even"].traces()[0])
    assert (advice[0].kind, advice[0].source, advice[0].line, advice[0].lesson) == ("divergence", "if t % 2:", 5, "04")
    assert "sorting" in advice[0].message and "modelled" in repr(advice)
    assert "Modelled" in show(advice).caption


def test_a_launch_that_is_too_short_says_so():
    t = trace(kernel_of("a", "a[8 * cuda.grid(1)] = 1"))[1, 32](floats(256))
    assert "estimate=True" in repr(advise(t)) and show(advise(t)).png


def test_a_check_that_fails_on_cost_gives_only_advice_that_helps_to_pass():
    def report(samples, features):
        body = f"""
        for sample in range({samples}):
            for feature in range({features}):
                cuda.atomic.add(grad, feature, error[sample] * x[sample, feature] / float32(x.shape[0]))
        """
        return repr(check("17-fast", kernel_of("x, error, grad", body)))

    coalesced = report("cuda.blockIdx.x, x.shape[0], cuda.gridDim.x", "cuda.threadIdx.x, x.shape[1], cuda.blockDim.x")
    assert "cost: Atomics" in coalesced and "times as fast without the cost on line 5" in coalesced
    strided = report("cuda.grid(1), x.shape[0], cuda.gridsize(1)", "x.shape[1]")
    assert "cost: Sectors per request" in strided and "use one atomic" not in strided
