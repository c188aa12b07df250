"""CUDA C++ on cards with warps of 32 lanes and of 64."""

import numpy as np
import pytest

from gpucourse import KernelError, cpp, trace
from gpucourse.hardware import gpu

TILE = "cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block())"
# From a thread and the width to what the thread gets.
EXPRESSIONS = {
    "warpSize": lambda i, width: width,
    "__activemask()": lambda i, width: 2**width - 1,
    "__ballot(i % warpSize >= 30)": lambda i, width: 2**width - 2**30,
    "__match_any_sync(-1, i / 16)": lambda i, width: 0xFFFF << (i % width // 16 * 16),
    "__any_sync(-1, i == 63)": lambda i, width: i // width == 63 // width,
    "__reduce_add_sync(-1, 1)": lambda i, width: width,
    "__shfl_xor(i, warpSize / 2)": lambda i, width: i ^ (width // 2),
    "__shfl_sync(-1, i, 3, 16)": lambda i, width: i // 16 * 16 + 3,
    f"{TILE}.shfl(i, 31)": lambda i, width: i // 32 * 32 + 31,
    f"{TILE}.ballot(i % 32 == 31)": lambda i, width: 2**31,
    "cooperative_groups::coalesced_threads().thread_rank()": lambda i, width: i % width,
}


def test_warp_operations_follow_the_card():
    stores = "\n".join(f"out[{row} * 128 + i] = {text};" for row, text in enumerate(EXPRESSIONS))
    kernel = cpp(f"__global__ void k(unsigned long long* out) {{\nint i = threadIdx.x;\n{stores}\n}}")
    for width in (32, 64):  # one kernel, so that a translation for the other width would show
        out = np.zeros((len(EXPRESSIONS), 128), np.uint64)
        assert trace(kernel, gpu("A100").changed(warp_size=width))[1, 128](out).hazards == ()
        for (text, expected), found in zip(EXPRESSIONS.items(), out.tolist(), strict=True):
            assert found == [expected(i, width) for i in range(128)], text


def test_wmma_is_refused_on_wide_warps():
    kernel = cpp("""using namespace nvcuda::wmma;
        __global__ void k(float* c) {
            fragment<accumulator, 16, 16, 16, float> sums;
            load_matrix_sync(sums, c, 16, mem_row_major);
        }""")
    with pytest.raises(KernelError) as refusal:
        trace(kernel, gpu("A100").changed(warp_size=64))[1, 64](np.zeros(256, np.float32))
    assert refusal.value.code == "fragment-warp-size"
