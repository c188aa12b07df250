import warnings

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import HazardWarning, trace
from gpucourse.simt import batching


@pytest.mark.parametrize("batch_lanes", [1, 32_768])
def test_out_of_bounds_skips_the_store_loads_zero_and_names_the_first_thread(monkeypatch, batch_lanes):
    monkeypatch.setattr(batching, "BATCH_LANES", batch_lanes)
    a, out, after = np.ones(10), np.full(12, 9.0), np.zeros(40)
    kernel = kernel_of("a, out, after", "i = cuda.grid(1)\nx = a[i]\nout[i] = x")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        load, store = trace(kernel)[4, 4](a, out, after).hazards
    assert [warning.category for warning in caught] == [HazardWarning]
    assert out.tolist() == [1] * 10 + [0, 0] and not after.any()
    assert (load.kind, load.line, load.source, load.count) == ("out-of-bounds", 4, "x = a[i]", 6)
    assert (load.thread, load.block, store.count, store.block) == ((2, 0, 0), (2, 0, 0), 4, (3, 0, 0))
    assert "Thread 2 of block 2 used index 10 of `a`" in load.message


def test_an_index_is_checked_against_its_own_axis():
    a = np.zeros((4, 4))
    (hazard,) = quiet_trace(kernel_of("a", "a[0, 5] = 1"), (1, 1), a).hazards
    assert "axis 1" in hazard.message and not a.any()


def test_a_bad_row_is_reported_once_and_touches_nothing():
    a = np.zeros((2, 4))
    t = quiet_trace(kernel_of("a", "row = a[cuda.grid(1)]\nrow[0] = 1"), (1, 3), a)
    assert [hazard.line for hazard in t.hazards] == [3]
    assert a.sum() == 2


TILE = "tile = cuda.shared.array(64, int32)\nt = cuda.threadIdx.x\n"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("x = a[cuda.grid(1) - 1]", "negative-index", "index -1 of `a`, which wraps round to 127"),
        ("x = a[cuda.grid(1) - 200] if cuda.grid(1) < 9 else 0", "out-of-bounds", "index -200"),
        ("x = (1, 2)[cuda.grid(1)]", "out-of-bounds", "Thread 2"),
        (TILE + "cuda.atomic.add(tile, 0, 1)", "uninitialized", "`tile[0]`"),
        (TILE + "if t < 63:\n    tile[t] = 1\ncuda.syncthreads()\nx = tile[63 - t]", "uninitialized", "`tile[63]`"),
        ("own = cuda.local.array(2, int32)\nown[0] = 1\nx = own[cuda.grid(1) % 2]", "uninitialized", "Thread 1"),
        ("if cuda.grid(1) < 70:\n    x = 1\ny = x", "uninitialized", "Thread 6 of block 1 reads `x`"),
        ("for k in range(cuda.threadIdx.x):\n    pass\nx = k", "uninitialized", "`k`"),
        ("if cuda.grid(1) < 100:\n    cuda.syncthreads()", "divergent-barrier", "thread 36 of block 1"),
        ("for k in range(cuda.threadIdx.x // 32):\n    cuda.syncthreads()", "divergent-barrier", "thread 0"),
        (TILE + "tile[t] = 1\nif t < 9:\n    cuda.syncthreads()\nx = tile[63 - t]", "divergent-barrier", "thread 9"),
        ("if cuda.laneid < 20:\n    x = cuda.shfl_down_sync(-1, 1, 1)", "warp-mask", "names lane 20"),
        ("x = cuda.ballot_sync(0xFFFF, True)", "warp-mask", "leaves out its own lane, 16"),
        ("if cuda.laneid % 2:\n    cuda.syncwarp()", "warp-mask", "names lane 0"),
        (
            TILE + "for k in range(2):\n    tile[t] = k\n    cuda.syncthreads()\n    x = tile[63 - t]",
            "race",
            "between one iteration and the next",
        ),
    ],
)
def test_each_fault_gets_its_one_hazard(body, kind, words):
    (hazard,) = quiet_trace(kernel_of("a", body), (2, 64), np.zeros(128)).hazards
    assert hazard.kind == kind and words in hazard.message, hazard


@pytest.mark.parametrize(
    "body",
    [
        "x = a[-1] + a[-2:][0]",
        "a[0] = 7",  # equal values
        "if cuda.grid(1) >= 100:\n    return\ncuda.syncthreads()\nx = cuda.shfl_up_sync(-1, 1, 1)",
        "if cuda.grid(1) < 100:\n    cuda.syncthreads()\nelse:\n    return",
        "if cuda.blockIdx.x == 1:\n    cuda.syncthreads()",
        "i = cuda.grid(1)\nif i < 9:\n    x = 1\nif i < 5:\n    a[i] = x",
        "i = cuda.grid(1)\na[i] = 1\ncuda.syncthreads()\nx = a[i ^ 63]",
        TILE
        + "tile[t] = t\nfor gap in (1, 2):\n    cuda.syncwarp()\n    x = tile[t ^ gap]\n    cuda.syncwarp()\n    tile[t] = x",
        TILE + "if t % 32 < 8:\n    tile[t] = t\n    cuda.syncwarp(0xFF)\n    x = tile[t ^ 7]",
    ],
)
def test_a_correct_kernel_has_none(body):
    assert trace(kernel_of("a", body))[2, 64](np.zeros(128)).hazards == ()


def test_a_tile_that_is_too_small_is_not_blamed_on_a_guard():
    kernel = kernel_of("", "tile = cuda.shared.array(32, float32)\ntile[cuda.threadIdx.x + 1] = 0")
    (hazard,) = quiet_trace(kernel, (1, 32)).hazards
    assert "at least 33 elements" in hazard.message and "guard" not in hazard.message


def test_a_race_round_a_loop_credits_the_barrier_that_is_there():
    body = """
        tile, t = cuda.shared.array(64, float32), cuda.threadIdx.x
        for k in range(3):
            tile[t] = k + t
            cuda.syncthreads()
            a[t] = tile[63 - t]
    """
    (hazard,) = quiet_trace(kernel_of("a", body), (1, 64), np.zeros(64)).hazards
    assert "The barrier on line 6 orders them within one iteration" in hazard.message
