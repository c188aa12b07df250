import warnings

import ml_dtypes
import numpy as np
import pytest

from gpucourse import KernelError, cpp, trace

SOURCE = """
using namespace nvcuda::wmma;
template <class T, class In, class Sum, int M, int N, int K, class LayoutA, layout_t OUT>
__global__ void multiply(const In* a, const In* b, Sum* c, int shift, int pad) {
    fragment<matrix_a, M, N, K, T, LayoutA> left;
    fragment<matrix_b, M, N, K, T, col_major> right;
    fragment<accumulator, M, N, K, Sum> sums;
    int warp = blockIdx.x * 2 + threadIdx.x / 32, stride = OUT == mem_row_major ? N : M;
    load_matrix_sync(left, a + warp * M * K + shift, (__is_same(LayoutA, row_major) ? K : M) + pad);
    load_matrix_sync(right, b, K);
    load_matrix_sync(sums, c + warp * M * N, stride, OUT);
    mma_sync(sums, left, right, sums);
    for (int k = 0; k < sums.num_elements; k++) sums.x[k] *= 2;
    store_matrix_sync(c + warp * M * N, sums, stride, OUT);
}"""
HALF = "multiply<half, half, float, 16, 16, 16, row_major, mem_row_major>"


@pytest.mark.parametrize(
    ("types", "given", "sums", "shape"),
    [
        ("half, half, float", np.float16, np.float32, (16, 16, 16)),
        ("half, half, half", np.float16, np.float16, (32, 8, 16)),
        ("__nv_bfloat16, __nv_bfloat16, float", ml_dtypes.bfloat16, np.float32, (8, 32, 16)),
        ("precision::tf32, float, float", np.float32, np.float32, (16, 16, 8)),
        ("signed char, signed char, int", np.int8, np.int32, (16, 16, 16)),
        ("double, double, double", np.float64, np.float64, (8, 8, 4)),
    ],
)
@pytest.mark.parametrize("major", ["row", "col"])
def test_every_shape_and_layout_multiplies(types, given, sums, shape, major):
    (m, n, k), rng = shape, np.random.default_rng(0)
    a, b, c = (rng.integers(-4, 5, size) for size in [(4, m, k), (k, n), (4, m, n)])
    axes = (0, 1, 2) if major == "row" else (0, 2, 1)
    out = c.transpose(axes).astype(sums, order="C")
    kernel = cpp(SOURCE, f"multiply<{types}, {m}, {n}, {k}, {major}_major, mem_{major}_major>")
    t = trace(kernel)[2, 64](a.transpose(axes).astype(given, order="C"), b.T.astype(given, order="C"), out, 0, 0)
    np.testing.assert_array_equal(out.transpose(axes), 2 * (a @ b + c))
    assert (t.counters.tensor_flops, t.hazards) == (4 * 2 * m * n * k, ())


def launched(threads=32, shift=0, pad=0, gpu="A100", name=HALF, dtype=np.float16):
    with warnings.catch_warnings(action="ignore"):
        return trace(cpp(SOURCE, name), gpu)[1, threads](
            np.ones(999, dtype), np.ones(256, dtype), np.ones(256, np.float32), shift, pad
        )


def test_the_rules_of_a_tile():
    assert not launched(shift=16, pad=8).hazards
    assert [hazard.kind for hazard in launched(shift=8).hazards] == ["misaligned"]
    with pytest.raises(KernelError, match="34 bytes apart"):
        launched(pad=1)
    with pytest.raises(KernelError, match="All 32 lanes"):
        launched(threads=16)
    with pytest.raises(KernelError, match="T4 has no tensor cores for BF16"):
        launched(gpu="T4", name=HALF.replace("half", "__nv_bfloat16"), dtype=ml_dtypes.bfloat16)
