"""The counters, against their definitions applied one warp at a time."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import kernel_of

from gpucourse import cuda, trace
from gpucourse.hardware import gpu
from gpucourse.simt import batching

GATHER = """
    tile = cuda.shared.array(700, table.dtype)
    i = cuda.grid(1)
    for k in range(cuda.threadIdx.x, 700, cuda.blockDim.x):
        tile[k] = 0
    cuda.syncthreads()
    if live[i]:
        x = table[index[i]]
        y = tile[index[i]]
        cuda.atomic.add(counts, index[i], 1)
"""


def wavefronts(lanes, size):
    """`lanes` maps a lane to its address. Return the wavefronts, and the least that there could be."""
    parts = {}
    for lane, address in lanes.items():
        words = range(address // 4, (address + size - 1) // 4 + 1)
        parts.setdefault(lane // min(32, 128 // size), set()).update(words)
    return sum(max(Counter(word % 32 for word in words).values()) for words in parts.values()), len(parts)


@pytest.mark.parametrize("warp_size", [32, 64])
@settings(max_examples=60)
@given(
    st.sampled_from([np.int8, np.int16, np.float32, np.float64, np.complex128]),
    st.integers(1, 100) | st.sampled_from([64, 128, 150]),
    st.sampled_from([None, 0, 1, 2, 3, 8, 16, 32, 33]),
    st.sampled_from([1, 200, 32_768]),
    st.integers(0, 999),
)
def test_memory_counters_match_brute_force(warp_size, dtype, threads, stride, batch_lanes, seed):
    rng, blocks, size = np.random.default_rng(seed), 5, np.dtype(dtype).itemsize
    total, offset = blocks * threads, seed % 5
    index = rng.integers(0, 700, total) if stride is None else np.arange(total) * stride % 700
    live = rng.random(total) < rng.choice([0.3, 1])
    table = cuda.to_device(np.zeros(700 + offset, dtype))[offset:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "BATCH_LANES", batch_lanes)
        card = gpu("A100").changed(warp_size=warp_size)
        tracer = trace(kernel_of("table, index, live, counts", GATHER), card)
        lines = tracer[blocks, threads](table, index, live, np.zeros(700, np.int32)).lines

    expected = Counter()
    for block in range(blocks):
        for first in range(0, threads, warp_size):
            members = [block * threads + t for t in range(first, min(first + warp_size, threads))]
            lanes = {lane: int(index[i]) * size for lane, i in enumerate(members) if live[i]}
            expected["divergent"] += 0 < len(lanes) < len(members)
            if lanes:
                needed, least = wavefronts(lanes, size)
                expected.update(requests=1, wavefronts=needed, conflicts=needed - least)
                expected["collisions"] += len(lanes) - len(set(lanes.values()))
                expected["sectors"] += len({(address + offset * size) // 32 for address in lanes.values()})
    assert lines.divergent_branches[8] == expected["divergent"]
    assert lines.global_load_requests[9] == 2 * expected["requests"]
    assert lines.global_load_sectors[9] - lines.global_load_sectors[10] == expected["sectors"]  # both load index[i]
    assert lines.shared_load_requests[10] == expected["requests"]
    assert lines.shared_load_wavefronts[10] == expected["wavefronts"]
    assert lines.bank_conflicts[10] == expected["conflicts"]
    assert lines.atomic_requests[11] == expected["requests"]
    assert lines.atomic_collisions[11] == expected["collisions"]
    assert lines.barriers[7] == blocks


@pytest.mark.parametrize("warp_size", [32, 64])
def test_steps_and_branches_of_an_uneven_loop(warp_size):
    card, threads = gpu("A100").changed(warp_size=warp_size), warp_size + 8
    iterations = np.random.default_rng(0).integers(0, 9, 2 * threads)
    t = trace(kernel_of("iterations", "for _ in range(iterations[cuda.grid(1)]):\n    pass"), card)[2, threads](
        iterations
    )
    warps = np.split(iterations, [warp_size, threads, threads + warp_size])
    assert t.counters.branches == sum(warp.max() + 1 for warp in warps)
    assert t.counters.divergent_branches == sum(len(set(warp)) - 1 for warp in warps)
    assert t.counters.warp_steps == sum(2 * warp.max() + 1 for warp in warps)
    assert t.counters.lane_steps == (2 * iterations + 1).sum()
    assert t.counters.warp_efficiency == t.counters.lane_steps / (warp_size * t.counters.warp_steps)


def test_only_a_statements_test_is_a_branch():
    t = trace(kernel_of("a", "i = cuda.grid(1)\na[i] = 1 if 3 < i < 9 or i == 20 else 2"))[1, 32](np.zeros(32))
    assert (t.counters.branches, t.counters.warp_efficiency) == (0, 1)


def test_flops_count_live_lanes_and_their_width():
    kernel = kernel_of("a", "i = cuda.grid(1)\nif i < 10:\n    a[i] += a[i] * a[i] * 2.0 + i // 2")
    counters = trace(kernel)[1, 32](np.ones(32, np.float32)).counters
    assert (counters.flops, counters.fp64_flops) == (40, 30)
    assert (counters.global_load_requests, counters.global_store_requests) == (3, 1)


# Nsight Compute 2026.1's sample reports, from an RTX A4500, give these per request at full size.
@pytest.mark.parametrize(("width", "wavefronts_per_load"), [(32, 32), (33, 1)])
def test_nsight_transpose(width, wavefronts_per_load):
    body = """
        tile = cuda.shared.array((32, WIDTH), float32)
        x, y, bx, by = cuda.threadIdx.x, cuda.threadIdx.y, 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
        for k in range(0, 32, 8):
            tile[y + k, x] = a[by + y + k, bx + x]
        cuda.syncthreads()
        for k in range(0, 32, 8):
            out[bx + y + k, by + x] = tile[x, y + k]
    """
    a, out = np.random.default_rng(0).random((2, 256, 256), np.float32)
    c = trace(kernel_of("a, out", body, WIDTH=width))[(8, 8), (32, 8)](a, out).counters
    np.testing.assert_array_equal(out, a.T)
    scale = (8192 // 256) ** 2
    assert c.global_load_requests * scale == c.global_store_requests * scale == 2_097_152
    assert c.shared_load_requests * scale == c.shared_store_requests * scale == 2_097_152
    assert c.global_load_sectors * scale == c.global_store_sectors * scale == 8_388_608
    assert (c.shared_load_wavefronts + c.shared_store_wavefronts) * scale == {32: 69_206_016, 33: 4_194_304}[width]
    assert c.bank_conflicts * scale == {32: 65_011_712, 33: 0}[width]
    assert c.shared_load_wavefronts == wavefronts_per_load * c.shared_load_requests


@pytest.mark.parametrize(("fields", "blocks", "sectors"), [(1, 12_288, 786_432), (3, 4096, 2_359_296)])
def test_nsight_add_double(fields, blocks, sectors):
    kernel = kernel_of("a, out", "i = cuda.grid(1)\nfor k in range(a.shape[1]):\n    out[i, k] = a[i, k] + 1")
    scale = 256
    a, out = np.zeros((2, blocks // scale * 256, fields))
    c = trace(kernel)[blocks // scale, 256](a, out).counters
    assert c.global_load_requests * scale == c.global_store_requests * scale == 98_304
    assert c.global_load_sectors * scale == c.global_store_sectors * scale == sectors


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_counts_that_a_loop_reuses_are_those_of_counting_afresh(dtype):
    body = """
        tile = cuda.shared.array((37, 23), a.dtype)
        row = rows[cuda.grid(1)]
        for k in range(23):
            a[{0}, k] = 1
            tile[{0}, k] = 1
    """
    rows, a = np.random.default_rng(0).integers(0, 37, 100), np.zeros((37, 23), dtype)
    reused, afresh = (trace(kernel_of("a, rows", body.format(row)))[2, 50](a, rows) for row in ("row", "row + 0"))
    assert reused.counters == afresh.counters and reused.sectors_stored == afresh.sectors_stored
