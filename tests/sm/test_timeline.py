import numpy as np
import pytest
from support import kernel_of, run_cell

from gpucourse import advise, gpu, occupancy, roofline, timeline, trace
from gpucourse.hardware import table
from gpucourse.kernels import elementwise, matmul, streams
from gpucourse.sm.chip import chip_for
from gpucourse.sm.memory_system import OtherSMs
from gpucourse.sm.profiles import Profiler
from gpucourse.sm.scheduler import Replay, ReplaySetup
from gpucourse.sm.timing import TimedBlock
from gpucourse.sm.workloads import workload_of

ONE_AT_A_TIME = "i = cuda.grid(1)\nfor row in range(x.shape[0]):\n    out[row, i] = x[row, i]"
INDEPENDENT = "i = cuda.grid(1)\ns = 0\nfor row in range(x.shape[0]):\n    s += x[row, i]\nout[0, i] = s"
DEPENDENT = "i = cuda.grid(1)\ns = 0\nfor row in range(x.shape[0]):\n    s += x[row, i + s]\nout[0, i] = s"


def model(body, warps, rows=32):
    x = np.zeros((rows, 32 * warps), np.int32)
    return timeline(trace(kernel_of("x, out", body))[1, 32 * warps](x, x.copy()), blocks_per_sm=1)


def test_more_warps_hide_latency_until_dram_is_full():
    one, four, full = (model(ONE_AT_A_TIME, warps) for warps in (1, 4, 32))
    assert one.cycles_per_block == pytest.approx(32 * 552, rel=0.15)  # one DRAM latency a trip
    assert one.stalls["global memory"] > 0.9 and sum(one.stalls.values()) == pytest.approx(1)
    assert four.bandwidth == pytest.approx(4 * one.bandwidth, rel=0.15)
    assert 0.6 < full.bandwidth / 2040e9 < 1
    assert one.issue_utilization < four.issue_utilization < full.issue_utilization < 1


def test_independent_loads_overlap_and_dependent_ones_do_not():
    assert 3 < model(DEPENDENT, 1).cycles_per_block / model(INDEPENDENT, 1).cycles_per_block < 4


def test_a_block_too_long_to_replay_whole_is_scaled():
    short, long = model(ONE_AT_A_TIME, 32, rows=100), model(ONE_AT_A_TIME, 32, rows=3000)
    assert long.cycles_per_block / 3000 == pytest.approx(short.cycles_per_block / 100, rel=0.05)


def test_a_barrier_makes_early_warps_wait_but_not_for_those_that_left():
    body = "t = cuda.threadIdx.x\nif t >= 96:\n    return\nif t < 32:\n    x[t] += 1\ncuda.syncthreads()\nx[t] = 2"
    assert timeline(trace(kernel_of("x", body))[1, 128](np.zeros(128)), blocks_per_sm=1).stalls["barrier"] > 0.2


def test_every_device_can_be_modelled_and_says_what_it_borrows():
    t = trace(streams.fill)[64, 256](np.zeros(64 * 256))
    for name in table("devices").drop_duplicates(["capability", "latency_from", "turnover_from"]).device:
        modelled = timeline(t, name)
        assert 0.2 < modelled.bandwidth / 1e9 / gpu(name).device.bandwidth_gb_s <= 1.0001, name
        assert modelled.seconds > 0 and "modelled" in repr(modelled)
    assert "RTX 2070" in " ".join(timeline(t, "T4").stand_ins)
    assert "DRAM latency from RTX 4090" in " ".join(timeline(t, "RTX 4090 Laptop").stand_ins)


def test_a_kernel_that_does_nothing():
    assert timeline(trace(kernel_of("", "pass"))[1, 1]()).bandwidth == 0


def test_refusals():
    t = trace(streams.fill)[1, 1024](np.zeros(1024))
    with pytest.raises(ValueError, match="from 1 to 2"):
        timeline(t, blocks_per_sm=3)
    with pytest.raises(ValueError, match="cannot launch"):
        timeline(t, registers=128)
    with pytest.raises(TypeError, match="needs a trace"):
        timeline(streams.fill)


@pytest.mark.parametrize("trips", [8, 100])
def test_fp64_is_slow_on_a_geforce_even_if_only_a_part_is_replayed(trips):
    body = (
        f"x = a[0]\nfor _ in range({trips}):\n    for _ in range(32):\n        x = x * c + c\na[1 + cuda.grid(1)] = x"
    )
    single, double = (trace(kernel_of("a, c", body))[1, 256](np.ones(257, t), t(0.5)) for t in (np.float32, np.float64))
    assert 30 < timeline(double, "RTX 3090").cycles_per_block / timeline(single, "RTX 3090").cycles_per_block <= 64


ROW_WORK = """
row, t = cuda.blockIdx.x, cuda.threadIdx.x
total = float32(0)
for j in range(t, x.shape[1], cuda.blockDim.x):
    total += x[row, j] * w[j]
for _ in range(extra):
    total = math.exp(total)
for j in range(t, x.shape[1], cuda.blockDim.x):
    out[row, j] = x[row, j] * total
"""


def rows_of(rows, width, extra, card, threads=128, estimate=True):
    x = np.zeros((rows, width), np.float32)
    return trace(KERNEL, card, estimate=estimate)[rows, threads](x, x[0].copy(), x.copy(), extra)


KERNEL = kernel_of("x, w, out, extra", ROW_WORK)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 6))])
def test_more_work_never_takes_less_time_and_nothing_beats_a_roof(seed):
    rng = np.random.default_rng(seed)
    card = gpu(str(rng.choice(table("devices").device)))
    work, before = [int(rng.integers(1, 9)), 128, 0], 0
    for _ in range(7):
        place = roofline(t := rows_of(*work, card))
        assert place.seconds == timeline(t).seconds >= before
        assert place.modelled <= place.ceiling <= card.device.fp32_gflops * 1e9
        assert place.least_bytes / place.seconds <= card.device.bandwidth_gb_s * 1e9
        axis, before = rng.choice(3, p=[0.5, 0.25, 0.25]), place.seconds
        work[axis] = work[axis] * int(rng.integers(2, 5)) + (3 if axis == 2 else 0)


def test_time_follows_the_waves():
    def seconds(blocks):
        return timeline(trace(compute, "T4", estimate=True)[blocks, 1024](np.ones(1024, np.float32))).seconds

    compute = kernel_of("a", "x = a[cuda.threadIdx.x]\nfor _ in range(a.size):\n    x = x * x + x\nif x == 0: a[0] = x")
    one, full, over, two = map(seconds, (1, 40, 41, 80))
    assert full == pytest.approx(one, rel=0.05) and over == pytest.approx(two, rel=0.05) and over > 1.7 * full


@pytest.mark.exhaustive
def test_an_estimate_a_whole_run_and_a_record_that_overflows_agree():
    whole, estimated = (rows_of(2, 2**19, 2000, "A100", 1024, estimate) for estimate in (False, True))
    assert timeline(whole).seconds == pytest.approx(timeline(estimated).seconds, rel=0.15)
    wide = rows_of(1, 2**22, 20_000, "A100", 1024, False)
    assert not wide.samples[0].complete
    assert timeline(wide).seconds == pytest.approx(timeline(rows_of(1, 2**22, 20_000, "A100", 1024)).seconds, rel=0.15)


LONG_LOOPS = {
    "arithmetic": "for k in range(256):\n    x = x * c + c",
    "much arithmetic": "for k in range(3000):\n    x = x * c + c",
    "long outside": "for k in range(300):\n    for j in range(4):\n        x = x * c + c",
    "long inside": "for k in range(3):\n    for j in range(300):\n        x = x * c + c",
    "both long": "for k in range(256):\n    for j in range(256):\n        x = x * c + c",
    "one after another": "for k in range(300):\n    x = x * c + c\nx += a[1, i]\nfor k in range(300):\n    x *= x",
    "down a column": "for k in range(a.shape[0]):\n    x += a[k, i]",
    "along a row": "for k in range(a.shape[0]):\n    x += a[1 + cuda.blockIdx.x, k] * c",
    "barriers": "for k in range(256):\n    x = x * c + c\n    cuda.syncthreads()",
}


@pytest.mark.parametrize("loop", LONG_LOOPS)
def test_the_iterations_that_an_estimate_skips_do_not_change_the_time(loop):
    kernel = kernel_of("a, c", f"i = cuda.grid(1)\nx = a[0, i]\n{LONG_LOOPS[loop]}\na[0, i] = x")
    card, a = gpu("RTX 3090").changed(sm_count=2, bandwidth_gb_s=23), np.ones((300, 24 * 256), np.float32)
    whole, estimated = (trace(kernel, card, estimate=e)[24, 256](a, np.float32(0.5)) for e in (False, True))
    assert not estimated.samples[0].complete
    assert timeline(estimated).seconds == pytest.approx(timeline(whole).seconds, rel=0.05)
    assert timeline(estimated).bound == timeline(whole).bound


def test_reports_share_replays_and_advice_replays_no_what_if_that_a_roof_rules_out(monkeypatch):
    replays, run = [], Replay._run
    t = trace(kernel_of("a, out", "cuda.atomic.add(out, 0, a[cuda.grid(1)] * 0.5)"), estimate=True)[2**12, 256](
        np.ones(2**20, np.float32), np.zeros(1, np.float32)
    )
    timeline(t)
    monkeypatch.setattr(Replay, "_run", lambda self, pipes: (replays.append(pipes), run(self, pipes)))
    assert timeline(t).seconds == roofline(t).seconds and not replays
    assert [advice.kind for advice in advise(t)] == ["atomic-contention"]
    assert replays and all("fp64" in pipes for pipes in replays)


@pytest.mark.parametrize(
    ("name", "slower"),
    [("Nano", 32), ("TX2", 32), ("AGX Orin", 64), ("T5000", 64)],
)
def test_these_jetsons_have_slow_fp64(name, slower):
    card = gpu(f"Jetson {name}")
    found = roofline(trace(kernel_of("", "x = cuda.grid(1) * 0.5"))[1, 32](), card)
    assert found.peak == pytest.approx(card.device.fp32_gflops * 1e9 / slower)


def test_blocks_that_differ():
    t = trace(elementwise.mandelbrot, "T4")[(8, 8), (16, 16)](np.zeros((128, 128), np.int32), 200)
    assert 0.05 < roofline(t).modelled / roofline(t).peak < 1
    body = "x = a[0]\nfor _ in range(4000 if cuda.blockIdx.x == b else 40):\n    x = x * x + x\na[1 + cuda.grid(1)] = x"
    even, sampled, unsampled = (
        timeline(trace(kernel_of("a, b", body))[64, 64](np.zeros(4097, np.float32), long)).seconds
        for long in (-1, 0, 7)
    )
    assert sampled > 4 * even and unsampled == pytest.approx(sampled, rel=0.3)


def test_the_bound_is_what_is_busy():
    n = 2**20
    a = np.ones(n, np.int64)
    hashing = kernel_of("a", "x = a[cuda.grid(1)]\nfor _ in range(200):\n    x = x * x ^ x\na[cuda.grid(1)] = x")
    assert roofline(trace(hashing, estimate=True)[n // 256, 256](a)).bound == "compute"
    assert roofline(trace(streams.scale, estimate=True)[n // 256, 256](a, a.copy())).bound == "memory"
    assert roofline(trace(streams.scale, estimate=True)[n // 8, 8](a, a.copy())).bound == "latency"
    product = roofline(trace(matmul.naive_matmul, estimate=True)[(64, 64), (16, 16)](*np.ones((3, 1024, 1024), "f4")))
    assert product.lifted_by_cache and "Caches lift it" in repr(product) and product.bound == "load/store"


def test_registers_follow_the_live_values_and_spills_cost_time():
    source = """
        @cuda.jit(OPTIONS)
        def kernel(a):
            sums = cuda.local.array(64, float32)
            for j in range(64):
                sums[j] = 0
            for k in range(a.shape[0]):
                x = a[k, cuda.grid(1)]
                for j in range(64):
                    sums[j] += x * float32(j + 2)
            for j in range(64):
                a[j, cuda.grid(1)] = sums[j]
    """
    free, capped, bounded = (
        timeline(trace(run_cell(source.replace("OPTIONS", options))["kernel"])[4, 64](np.ones((64, 256), "f4")))
        for options in ("", "max_registers=32", "launch_bounds=(1024, 2)")
    )
    assert 70 < free.registers < 128 and not free.spills
    assert capped.registers == bounded.registers == 32 and capped.spills
    assert capped.seconds > 2 * free.seconds


def test_a_busy_pipe_is_named_with_its_line():
    t = trace(kernel_of("a", "x = a[cuda.grid(1)]\nx = math.sin(x)\na[cuda.grid(1)] = x"))[64, 256](np.ones(2**14))
    assert "(mostly FP64, on line 4)" in " ".join(repr(timeline(t, "RTX 4070")).split())


def test_a_t4_streams_at_what_people_measure():
    t = trace(streams.scale, "T4", estimate=True)[2**14, 256](*np.ones((2, 2**22)))
    assert 16 * 2**22 / timeline(t).seconds == pytest.approx(220e9, rel=0.03)


def test_a_changed_card():
    t, card = trace(streams.scale, estimate=True)[2**14, 256](*np.ones((2, 2**22))), gpu("RTX 3060")
    faster = card.changed(bandwidth_gb_s=720, sm_count=56)
    assert timeline(t, card).seconds / timeline(t, faster).seconds == pytest.approx(2, rel=0.05)
    assert faster.device.fp32_gflops == 2 * card.device.fp32_gflops and "(changed)" in repr(roofline(t, faster))
    assert trace(streams.fill, card.changed(name="Mine"))[1, 1](np.ones(1)).gpu.device.name == "Mine"
    for wrong, message in [
        ({"bandwidth": 1}, "bandwidth_gb_s"),
        ({"sm_count": 0}, "from 1"),
        ({"clock_mhz": 0}, "more than 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            card.changed(**wrong)


def test_the_width_of_a_warp_comes_from_the_card():
    wide = gpu("A100").changed(warp_size=64)
    assert occupancy(wide, threads=128, registers=0).limits["warps"] == 32
    kernel = kernel_of("a", "a[cuda.grid(1)] *= 2")
    t = trace(kernel, wide)[2, 96](np.ones(192, np.float32))
    block = workload_of(t).code.compile()
    assert [len(request.sectors) for _, _, request in block.accesses()] == [8, 8, 4, 4]
    assert timeline(t).warps_per_sm == 2 * timeline(t).blocks_per_sm
    with pytest.raises(ValueError, match="warps of 64 lanes"):
        timeline(t, "A100")


def test_profiling_does_not_change_a_replay():
    """The second load waits for its address, and so must give up its turn."""
    body = "i = cuda.grid(1)\nout[i] = x[i] + x[(i * i + 3) // n]"
    t = trace(kernel_of("x, out, n", body))[1, 1024](np.ones(2**20, np.float32), np.ones(1024, np.float32), 7)
    chip = chip_for(gpu("T4"))
    block, setup = TimedBlock(chip, workload_of(t).compile(None)), ReplaySetup(OtherSMs(), 0, 1, 2)
    assert Replay(block, setup, Profiler(chip.schedulers)).finish_times == Replay(block, setup).finish_times
