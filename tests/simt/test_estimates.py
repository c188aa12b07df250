"""An estimate's counters, against those of the whole run."""

from dataclasses import asdict

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import KernelError, cpp, roofline, show, timeline, trace
from gpucourse.kernels import attention, elementwise, grids, matmul, reductions, sgemm
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.machine.loop_sampling import GAP_UNIT
from gpucourse.sm.caches.block_accesses import block_accesses

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.random(shape, np.float32)


def covering(shape, block):
    return tuple(-(-size // side) for size, side in zip(shape[::-1], block, strict=True)), block


ROWS = "row = cuda.blockIdx.x\nfor k in range(cuda.threadIdx.x, a.shape[1], 32):\n    a[row, k] *= 2"
VOLUME = "x, y, z = cuda.grid(3)\nif 0 < z < a.shape[0] and y < a.shape[1] and x < a.shape[2]:\n    a[z, y, x] += 1"
SWEEP = "i, total = cuda.grid(1), 0.0\nfor k in range(a.shape[1]):\n    {}\nout[i] = total"
REGULAR = {
    "a flat grid": (elementwise.vector_add, (3907, 256), *floats(3, 1_000_003)),
    "far more blocks than work": (elementwise.vector_add, (3000, 64), *floats(3, 70_001)),
    "a stencil": (grids.blur, covering((515, 701), (16, 16)), *floats(2, 515, 701)),
    "naive matmul": (
        matmul.naive_matmul,
        covering((203, 333), (16, 16)),
        floats(203, 301),
        floats(301, 333),
        floats(203, 333),
    ),
    "tiled matmul": (
        matmul.tiled_matmul,
        covering((170, 181), (16, 16)),
        floats(170, 4103),
        floats(4103, 181),
        floats(170, 181),
    ),
    "a tree": (reductions.tree_sum, (700, 256), floats(179_001), floats(700)),
    "rows of odd length": (kernel_of("a", ROWS), (3000, 32), floats(3000, 101)),
    "a volume": (kernel_of("a", VOLUME), covering((50, 45, 70), (8, 4, 4)), floats(50, 45, 70)),
    "every tenth iteration": (
        kernel_of("a, out", SWEEP.format("if k % 10 == 0: total += a[i, k]")),
        (40, 32),
        floats(1280, 600),
        floats(1280),
    ),
    "an index that is carried along": (
        kernel_of("a, out", "j = 0\n" + SWEEP.format("total += a[i, j]; j += 1")),
        (40, 32),
        floats(1280, 999),
        floats(1280),
    ),
    "an index that wraps": (
        kernel_of("a, out", "j = 0\n" + SWEEP.format("total += a[j, 0]; j = (j + 1) % 90")),
        (3, 30),
        floats(90, 600),
        floats(90),
    ),
}
TRIANGLE = "x, y = cuda.grid(2)\nif x <= y < a.shape[0]:\n    a[y, x] += 1"
CAUSAL = "x, y = cuda.grid(2)\nfor k in range(y + 1):\n    a[y, x] += 1"
COLLATZ = "n = 1 + cuda.grid(1)\nwhile n != 1:\n    n = 3 * n + 1 if n % 2 else n // 2"
UNEVEN = {
    "a triangle": (kernel_of("a", TRIANGLE), covering((1500, 1500), (16, 16)), floats(1500, 1500)),
    "loops as long as the row": (kernel_of("a", CAUSAL), covering((160, 320), (8, 4)), floats(160, 320)),
    "a causal mask": (
        kernel_of("a, out", SWEEP.format("if k <= i: total += a[i, k]")),
        (32, 32),
        floats(1024, 1024),
        floats(1024),
    ),
    "Mandelbrot": (elementwise.mandelbrot, covering((512, 512), (8, 8)), np.zeros((512, 512), np.int32), 64),
    "Collatz": (kernel_of("", COLLATZ), (3000, 32)),
    "a histogram": (
        reductions.histogram,
        (2000, 64),
        np.sort(rng.integers(0, 9000, 200_000)),
        np.zeros(9000, np.int32),
    ),
}


@pytest.mark.parametrize("name", REGULAR | UNEVEN)
def test_counters_are_within_2_percent_or_10_where_blocks_differ(name):
    kernel, configuration, *arguments = (REGULAR | UNEVEN)[name]
    before = [np.copy(argument) for argument in arguments]
    estimate = trace(kernel, estimate=True)[configuration](*arguments)
    assert all(np.array_equal(*pair) for pair in zip(before, arguments, strict=True))
    whole = trace(kernel)[configuration](*arguments)
    assert asdict(estimate.counters) == pytest.approx(asdict(whole.counters), rel=0.02 if name in REGULAR else 0.1)
    assert estimate.estimated and not whole.estimated
    if name != "an index that wraps":
        assert estimate.sectors_loaded == pytest.approx(whole.sectors_loaded, rel=1)


TILES = """total = 0.0
for tile in range({}):
    for k in range(32):
        total += 1
    if {}:
        total += a[tile]
a[0] = total"""


def gaps_in(t):
    return sum(event.operation.kind is Op.GAP for event in t.samples[0].outline())


@pytest.mark.parametrize("tiles", [64, 100, 512])
def test_a_steady_loop_over_tiles_is_crossed_in_a_few_leaps_and_counted_exactly(tiles):
    kernel = kernel_of("a", TILES.format(tiles, f"tile < {tiles - 1}"))
    estimate, whole = (trace(kernel, estimate=flag)[1, 1](np.zeros(tiles)) for flag in (True, False))
    assert gaps_in(estimate) == 3
    assert estimate.counters.global_load_requests == tiles - 1
    assert asdict(estimate.counters) == asdict(whole.counters)


@pytest.mark.parametrize("test", ["tile < 100", "200 <= tile < 300", "(tile - 199) * (tile - 300) < 0"])
def test_a_change_in_the_middle_of_a_loop_over_tiles_is_not_leapt_over(test):
    t = trace(kernel_of("a", TILES.format(512, test)), estimate=True)[1, 1](np.zeros(512))
    assert t.counters.global_load_requests == pytest.approx(100, abs=GAP_UNIT)


def test_buffers_that_take_turns_stay_in_turn_over_a_leap():
    body = """tiles = cuda.shared.array((2, 32), float32)
t, total = cuda.threadIdx.x, 0.0
for tile in range(101):
    tiles[tile % 2, t] = a[tile, t]
    cuda.syncthreads()
    for k in range(32):
        total += tiles[tile % 2, k]"""
    t = trace(kernel_of("a", body), estimate=True)[1, 32](floats(101, 32))
    assert gaps_in(t) and t.hazards == ()


def test_an_index_that_goes_back_and_forth_is_not_extrapolated():
    body = "side = 0\nfor k in range(512):\n    a[side] += 1\n    side = 1 - side"
    assert trace(kernel_of("a", body), estimate=True)[1, 1](np.zeros(2)).hazards == ()


@pytest.mark.parametrize(("stride", "kinds"), [(64, []), (63, ["race"])])
def test_a_race_between_blocks_is_found_in_a_corner_of_a_large_array(stride, kinds):
    body = f"for k in range(2):\n    a[{stride} * cuda.blockIdx.x + 2 * cuda.threadIdx.x + k] = cuda.blockIdx.x"
    t = quiet_trace(kernel_of("a", body), (100, 32), np.zeros(2**21, np.int32), estimate=True)
    assert [hazard.kind for hazard in t.hazards] == kinds


def test_the_blocks_that_run_do_not_grow_with_the_grid():
    kernel = kernel_of("a", "x, y = cuda.grid(2)\nz = a[x % 8]")
    small, huge = (trace(kernel, estimate=True)[(side, side), (16, 16)](np.zeros(8)) for side in (100, 60_000))
    assert small.blocks_run < 80 and huge.blocks_run < 80
    assert huge.counters.global_load_requests == 8 * 60_000**2


def test_hazards_name_the_real_block():
    body = "i = cuda.grid(1)\na[i] = 1\nif cuda.blockIdx.x == 998:\n    a[i] = a[i ^ 1] + i"
    t = quiet_trace(kernel_of("a", body), (1000, 32), np.zeros(31_990), estimate=True)
    assert {(hazard.kind, hazard.block[0]) for hazard in t.hazards} == {("out-of-bounds", 999), ("race", 998)}


def test_a_skipped_loop_leaves_no_false_hazard_and_finds_a_fault_in_its_last_iteration():
    body = "own = cuda.local.array(600, float32)\nfor k in range(600):\n    own[k] = a[k]\nx = own[301]"
    assert trace(kernel_of("a", body), estimate=True)[1, 1](np.zeros(600)).hazards == ()
    (hazard,) = quiet_trace(kernel_of("a", body), (1, 1), np.zeros(599), estimate=True).hazards
    assert "index 599" in hazard.message


def test_everything_that_is_made_from_an_estimate_says_so():
    t = trace(reductions.tree_sum, estimate=True)[500, 256](floats(128_000), floats(500))
    things = [t, t.counters, t.lines, timeline(t), roofline(t)]
    pictures = [show(t, view=view) for view in ("steps", "lines", "banks")] + [show(timeline(t)), show(roofline(t))]
    for text in [*map(repr, things), *(picture.caption for picture in pictures)]:
        assert "estimate" in text.lower(), text


def test_blocks_that_wait_for_others_cannot_be_estimated():
    body = "b = cuda.blockIdx.x\nwhile b and not cuda.atomic.add(a, b - 1, 0):\n    pass\ncuda.atomic.add(a, b, 1)"
    with pytest.raises(KernelError, match="without estimate=True"):
        trace(kernel_of("a", body), estimate=True)[500, 1](np.zeros(500, np.int32))


def test_an_estimate_reads_back_what_it_stored_through_another_argument():
    body = "out[0] = 7\nfor k in range(a[0]):\n    out[1] = k"
    both = np.zeros(2, np.int64)
    t = trace(kernel_of("a, out", body), estimate=True)[1, 1](both, both)
    assert t.counters.global_store_requests == 8 and not both.any()


def test_the_caches_see_each_load_of_a_loop_that_is_too_long_for_its_record_about_once():
    kernel, matrices = sgemm.operands_in_registers, np.zeros((3, 1024, 1024), np.float32)
    t = trace(kernel, estimate=True)[sgemm.configuration(kernel, 1024)](*matrices)
    per_warp = (t.counters.global_load_requests + t.counters.global_store_requests) / t.launch.blocks / 8
    assert len(block_accesses(t.samples[0].outline(), t).accesses) == pytest.approx(per_warp, rel=0.03)


SUM = "total = 0\nfor k in range(a.size):\n    total += a[k]\n"


@pytest.mark.parametrize(
    ("after", "is_shortened"),
    [
        ("if total < 0:\n    out[0] = total", True),
        ("out[total - a.size] = 1", False),
        ("n = 1\nif total == a.size:\n    n = 9\nfor k in range(n):\n    out[0] = 1", False),
        # A partial sum would lead to a hazard, or a print, that the kernel does not have.
        ("if total != a.size:\n    out[1] = 0", False),
        ("if total != a.size:\n    out[0] = cuda.blockIdx.x", False),
        ("if total != a.size:\n    print('wrong')", False),
    ],
)
def test_a_loop_whose_sum_only_an_if_looks_at_is_shortened(after, is_shortened, capsys):
    kernel, arrays = kernel_of("a, out", SUM + after), (np.ones(400, np.int64), np.zeros(1, np.int64))
    estimate, whole = (trace(kernel, estimate=estimate)[2, 1](*arrays) for estimate in (True, False))
    assert estimate.samples[0].has_gaps == is_shortened
    assert asdict(estimate.counters) == asdict(whole.counters)
    assert not estimate.hazards and not capsys.readouterr().out


@pytest.mark.parametrize(
    ("body", "is_shortened"),
    [
        ("return 2 * x;", True),
        ("for (int k = 0; k < 3; ++k) x += 1; return x;", True),
        ("if (x > 0) return x; return x + 1;", False),
        ("while (x < 9) { x += 1; if (x > 3) return x; } return x;", False),
    ],
)
def test_a_loop_that_calls_a_function_is_shortened_if_every_call_goes_the_same_way(body, is_shortened):
    kernel = cpp(f"""
        __device__ float f(float x) {{ {body} }}
        __global__ void k(const float *a, float *out, int n) {{
            float total = 0;
            for (int i = 0; i < n; ++i) total += f(a[i]);
            out[0] = total;
        }}""")
    arguments = floats(600) - np.float32(0.5), floats(1), 600
    estimate, whole = (trace(kernel, estimate=estimate)[1, 1](*arguments) for estimate in (True, False))
    assert estimate.samples[0].has_gaps == is_shortened
    assert asdict(estimate.counters) == asdict(whole.counters)


def test_a_loop_over_tiles_with_a_warps_reduction_is_crossed_in_leaps():
    body = """
    m = np.float32(0)
    for j in range(a.shape[0]):
        m = max(m, warp_max(a[j, cuda.laneid]))
    a[0, cuda.laneid] = m
    """
    kernel = kernel_of("a", body, warp_max=attention.warp_max)
    estimate, whole = (trace(kernel, estimate=estimate)[1, 32](floats(800, 32)) for estimate in (True, False))
    assert gaps_in(estimate) == 3 and asdict(estimate.counters) == asdict(whole.counters)


def test_an_inner_loop_whose_counter_might_wrap_round_leaves_the_outer_one_regular():
    kernel = cpp("""
        __global__ void k(float *a, size_t n, size_t m) {
            for (size_t tile = 0; tile < n; ++tile)
                for (size_t i = 0; i < m; ++i) a[tile * m + i] = 1;
        }""")
    estimate, whole = (trace(kernel, estimate=estimate)[1, 1](floats(600), 300, 2) for estimate in (True, False))
    assert estimate.samples[0].has_gaps and asdict(estimate.counters) == asdict(whole.counters)


@pytest.mark.parametrize("n", [1200, 1197, 700])
def test_a_loop_that_pads_the_last_tile_leaves_the_outer_one_regular(n):
    body = """
        for tile in range(300):
            a[tile] = 1
            if 4 * tile + 4 > n:
                for k in range(4 * tile + 4 - n):
                    a[0] = 0
    """
    kernel = kernel_of("a, n", body)
    estimate, whole = (trace(kernel, estimate=estimate)[1, 1](floats(300), n) for estimate in (True, False))
    assert estimate.samples[0].has_gaps and asdict(estimate.counters) == pytest.approx(asdict(whole.counters), rel=0.1)
