"""Loops that are long, loops that never end, and threads that wait for one another."""

import itertools
import time
import warnings

import numpy as np
import pytest
from support import kernel_of, quiet_trace, run_cell

from gpucourse import KernelError, cpp, trace
from gpucourse.exercises.cases import Case
from gpucourse.exercises.kernel_judge import KernelJudge
from gpucourse.simt import batching
from gpucourse.simt.machine.termination import TerminationCheck
from gpucourse.simt.progress import ProgressBar


def refusal(body, configuration=(1, 4), **options):
    a = np.zeros(4096, np.int32)
    with pytest.raises(KernelError) as caught:
        trace(kernel_of("a", body), **options)[configuration](a)
    assert not a.any()
    return caught.value


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("n = 3\nwhile n > 0:\n    a[cuda.grid(1)] = n", "endless-loop"),
        ("n, count = 3, 0\nwhile n > 0:\n    count += 1\n    a[cuda.grid(1)] += count", "endless-loop"),
        ("n = 1\nwhile n != 0:\n    n = n % 7 + 1", "endless-loop"),
        ("n = cuda.grid(1)\nwhile n != 0:\n    n -= n != 2", "endless-loop"),
        ("n = 0\nwhile True:\n    if n > 5:\n        break\n    continue", "endless-loop"),
        ("a[1] = 1\nwhile a[0] == 0:\n    pass", "deadlock"),
        ("while cuda.grid(1) == 0 and a[0] == 0:\n    pass\ncuda.syncthreads()\na[0] = 1", "deadlock"),
        ("while cuda.atomic.cas(a, 0, 0, 1) != 0:\n    pass", "deadlock"),
        ("n = 1\nwhile n > 0:\n    n += 1", "loop-too-long"),
    ],
)
def test_a_loop_that_cannot_end_is_refused(body, code):
    error = refusal(body, max_iterations=2000)
    assert error.code == code and error.source.startswith("while")


@pytest.mark.parametrize(
    "body",
    [
        "for k in range(3000):\n    pass",
        "while a[cuda.grid(1)] < 300:\n    a[cuda.grid(1)] += 1",
        "n = 0\nwhile a[cuda.grid(1)] == 0:\n    n += 1\n    a[cuda.grid(1)] = n // 500",
        "n, done = 0, False\nwhile not done:\n    n += 1\n    if n == 500:\n        done = True",
        "own = cuda.local.array(1, int32)\nown[0] = 300\nwhile own[0]:\n    own[0] -= 1",
        "n = 0\nwhile cuda.any_sync(0xF, n < 300):\n    n += 1",
    ],
)
def test_a_loop_that_ends_is_not_refused_however_slow_the_clock(body, monkeypatch):
    hours = itertools.count(step=3600)
    monkeypatch.setattr(time, "monotonic", lambda: next(hours))
    assert trace(kernel_of("a", body), max_iterations=2000)[1, 4](np.zeros(4, np.int32)).hazards == ()


LOCK = run_cell("""
    @cuda.jit(device=True)
    def lock(mutex, k):
        spins = 0
        while cuda.atomic.cas(mutex, k, 0, 1) != 0:
            spins += 1
            if spins > 3:
                cuda.nanosleep(10)
        cuda.threadfence()

    @cuda.jit(device=True)
    def unlock(mutex, k):
        cuda.threadfence()
        cuda.atomic.exch(mutex, k, 0)
""")


@pytest.mark.parametrize("locks", [1, 5])
def test_a_spin_lock_lets_every_thread_through_alone(locks):
    body = """
        k = cuda.grid(1) % total.size
        for turn in range(2):
            lock(mutex, k)
            total[k] += 1
            unlock(mutex, k)
            cuda.syncthreads()
        out[cuda.grid(1)] = cuda.shfl_xor_sync(-1, cuda.laneid, 1)
    """
    mutex, total, out = np.zeros(locks, np.int32), np.zeros(locks), np.zeros(80)
    t = trace(kernel_of("mutex, total, out", body, lock=LOCK["lock"], unlock=LOCK["unlock"]))[2, 40](mutex, total, out)
    assert total.tolist() == [160 / locks] * locks and t.hazards == () and t.counters.barriers == 4
    assert out.tolist() == [thread % 32 ^ 1 for thread in range(40)] * 2


def test_a_block_may_hold_a_lock_across_a_barrier():
    body = """
        t = cuda.threadIdx.x
        if t == 0:
            lock(mutex, 0)
        cuda.syncthreads()
        total[t] += 1
        cuda.syncthreads()
        if t == 0:
            unlock(mutex, 0)
    """
    total = np.zeros(48)
    kernel = kernel_of("mutex, total", body, lock=LOCK["lock"], unlock=LOCK["unlock"])
    assert trace(kernel)[9, 48](np.zeros(1, np.int32), total).hazards == () and total.tolist() == [9] * 48


CHAIN = """
    b = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        before = 0
        while b != {first} and not before:
            before = cuda.atomic.add(a, b {sign} 1, 0)
        cuda.atomic.exch(a, b, before + 1)
"""


@pytest.mark.parametrize("batch_lanes", [64, 32_768])
@pytest.mark.parametrize(("first", "sign", "expected"), [(0, "-", range(1, 21)), (19, "+", range(20, 0, -1))])
def test_blocks_wait_for_earlier_and_for_later_ones(first, sign, expected, batch_lanes, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_LANES", batch_lanes)
    a = np.zeros(20, np.int32)
    trace(kernel_of("a", CHAIN.format(first=first, sign=sign)))[20, 32](a)
    assert a.tolist() == list(expected)


def test_a_barrier_of_ones_own_hangs_unless_all_blocks_are_resident(capsys):
    body = """
        if cuda.threadIdx.x == 0:
            if cuda.atomic.add(a, 0, 1) == 0:
                print("once")
            while cuda.atomic.add(a, 0, 0) < cuda.gridDim.x:
                pass
    """
    trace(kernel_of("a", body), "T4")[40, 1024](np.zeros(1, np.int32))
    assert capsys.readouterr().out == "once\n"
    assert refusal(body, (41, 1024), gpu="T4").code == "deadlock"


def test_one_warp_may_wait_for_another_in_the_other_arm():
    body = """
        flag = cuda.shared.array(1, int32)
        flag[0] = 0
        cuda.syncthreads()
        if cuda.threadIdx.x < 32:
            while cuda.atomic.add(flag, 0, 0) == 0:
                pass
            a[cuda.threadIdx.x] = 1
        elif cuda.threadIdx.x == 40:
            cuda.atomic.exch(flag, 0, 1)
    """
    a = np.zeros(32)
    assert trace(kernel_of("a", body))[1, 64](a).hazards == () and a.all()


ARMS = """
    lane = cuda.laneid
    if lane % 2:
        x = cuda.shfl_xor_sync(-1, 100 + lane, 1)
        x = cuda.shfl_xor_sync(-1, x, 2)
    else:
        for k in range(lane % 3):
            pass
        x = cuda.shfl_xor_sync(-1, 200 + lane, 1)
        x = cuda.shfl_xor_sync(-1, x, 1)
    out[cuda.grid(1)] = x
"""


def test_shuffles_meet_across_the_arms_of_an_if_from_volta_on():
    out, lanes = np.zeros(64), np.arange(32)
    t = trace(kernel_of("out", ARMS))[1, 64](out)
    first = (np.where(lanes % 2, 100, 200) + lanes)[lanes ^ 1]
    assert t.hazards == () and out.tolist() == np.where(lanes % 2, first[lanes ^ 2], first[lanes ^ 1]).tolist() * 2
    assert t.lines.warp_efficiency[12] == 1
    assert {h.kind for h in quiet_trace(kernel_of("out", ARMS), (1, 64), out, gpu="GTX 1080").hazards} == {"warp-mask"}


@pytest.mark.parametrize("other", ["x = cuda.shfl_up_sync(-1, 1, 1)", "if lane < 9: x = cuda.shfl_xor_sync(-1, 1, 1)"])
def test_only_like_shuffles_with_all_their_lanes_meet(other):
    body = f"lane = cuda.laneid\nif lane % 2:\n    x = cuda.shfl_xor_sync(-1, 1, 1)\nelse:\n    {other}"
    assert {hazard.kind for hazard in quiet_trace(kernel_of("", body), (1, 32)).hazards} == {"warp-mask"}


def test_a_syncwarp_in_each_arm_orders_both():
    body = """
        tile, t = cuda.shared.array(32, int32), cuda.threadIdx.x
        if t < 16:
            cuda.syncwarp()
            out[t] = tile[t + 16]
        else:
            tile[t] = t
            cuda.syncwarp()
    """
    out = np.zeros(16)
    assert trace(kernel_of("out", body))[1, 32](out).hazards == () and out.tolist() == list(range(16, 32))


@pytest.fixture
def rounds(monkeypatch):
    """An item for each time that a whole group of lanes has gone round a `while` loop."""
    seen, is_waiting = [], TerminationCheck.is_waiting
    monkeypatch.setattr(TerminationCheck, "is_waiting", lambda *both: seen.append(None) or is_waiting(*both))
    return seen


@pytest.mark.parametrize(
    "body",
    [
        "j = 0\nwhile j < 10:\n    a[i] += j\n    j -= 1",
        "j = i\nwhile j < a.size:\n    j -= cuda.gridsize(1)",
        "j = 0.5\nwhile j != 10:\n    j += 1",
        "j = 0\nwhile j < 10:\n    j += 1 if i != 7 else -1",
        "j = 0\nwhile True:\n    j -= 1\n    if j > 10:\n        break\n    cuda.syncthreads()",
        "j = -1\nwhile j < a[i]:\n    j -= 1",
        "while a[i] < 10:\n    a[i] -= 1",
        "for (int j = 0; j < 10; j--) a[i] += j;",
        "int j = i; while (j < 4096) { a[i] = j; j -= blockDim.x * gridDim.x; }",
        "do { a[i]--; } while (a[i] < 10);",
    ],
)
def test_one_thread_runs_ahead_to_find_that_a_loop_reaches_the_limit(body, rounds):
    if ";" in body:
        kernel = cpp(f"__global__ void k(int* a) {{ int i = threadIdx.x;\n{body} }}")
    else:
        kernel = kernel_of("a", f"i = cuda.grid(1)\n{body}")
    with pytest.raises(KernelError) as caught:
        trace(kernel, max_iterations=20_000)[1, 64](np.zeros(64, np.int32))
    assert caught.value.code in ("loop-too-long", "step-never-arrives") and len(rounds) < 1000


@pytest.mark.parametrize(
    "body",
    [
        "j = 0\nwhile j < 10:\n    j -= 1\n    if j == -1500:\n        j = 10",
        "j = int32(0)\nwhile j < 10:\n    j = int32(j - 2**21)",  # it wraps round
        "while a[i] > -1500:\n    a[i] -= 1",
        "j = 0\nwhile a[j] == 0 and j < 1900:\n    j += 1",
        "j = 0\nwhile j < 1500:\n    for k in range(i % 2 + 1):\n        j += 1",
        "j = 0\nwhile j <= a[0]:\n    j -= 1\n    if i == 3 and j == -900:\n        a[0] = -5000",  # a race, but it ends
        "j = 0\nwhile j < 10:\n    j -= 1\n    if cuda.any_sync(0xF, i == 3 and j == -900):\n        break",
    ],
)
def test_running_ahead_changes_nothing_in_a_loop_that_ends(body, monkeypatch):
    def outcome():
        a = np.zeros(4096, np.int32)
        with warnings.catch_warnings(action="ignore"):
            t = trace(kernel, max_iterations=2000)[1, 4](a)
        return a.tolist(), t.counters, t.hazards, t.sectors_loaded

    kernel = kernel_of("a", f"i = cuda.grid(1)\n{body}")
    with_look_ahead = outcome()
    monkeypatch.setattr(TerminationCheck, "look_ahead", lambda *_: None)
    assert outcome() == with_look_ahead


def test_an_interrupt_names_the_while_loop_and_not_the_short_one_inside_it(monkeypatch):
    def interrupt(bar):
        raise KeyboardInterrupt

    monkeypatch.setattr(ProgressBar, "refresh", interrupt)
    monkeypatch.setattr(ProgressBar, "update", lambda *_: None)
    kernel = kernel_of("a", "j = 0\nwhile j < 10:\n    j -= 1\n    for k in range(40):\n        a[k] = j")
    with pytest.raises(KeyboardInterrupt, match="while j < 10"):
        trace(kernel)[1, 1](np.zeros(40))


def test_each_way_to_run_a_kernel_gives_a_cure_that_works_there(monkeypatch):
    kernel = kernel_of("a", "while a[0] < 30_000:\n    a[0] += 1")
    judge = KernelJudge(lambda rng: [Case(1, 1, {"a": np.zeros(1)}, {})])
    [verdict] = judge(kernel, np.random.default_rng(0)).verdicts
    assert "towards the end" in verdict.message and "max_iterations" not in verdict.message

    launch = cpp("__global__ void k(float* a) { while (a[0] < 50) a[0]++; }")[1, 1]
    monkeypatch.setenv("GPUCOURSE_MAX_ITERATIONS", "10")
    with pytest.raises(KernelError, match="GPUCOURSE_MAX_ITERATIONS"):
        launch(np.zeros(1, np.float32))
    monkeypatch.setenv("GPUCOURSE_MAX_ITERATIONS", "100")
    launch(np.zeros(1, np.float32))


@pytest.mark.parametrize(("step", "code", "most"), [(1, "loop-too-long", 10), (0, "endless-loop", 100)])
def test_a_large_launch_is_refused_after_few_iterations(step, code, most, rounds):
    assert refusal(f"j = 0\nwhile j < 10:\n    j -= {step}", (256, 256), max_iterations=5000).code == code
    assert len(rounds) < most
