"""Junk from a lane that takes no part in a shuffle is a hazard if it is used, and only then."""

import warnings

import numpy as np
import pytest
from support import kernel_of

from gpucourse import HazardWarning, cpp, trace

REDUCE = """
__global__ void reduce(const T* a, T* out, int n) {
    int t = threadIdx.x;
    T v = t < n ? a[t] : 0;
    for (int gap = 16; gap > 0; gap /= 2) {
        T other = __shfl_down_sync(0xffffffff, v, gap);
        STEP;
    }
    if (t == 0) *out = v;
}
"""
TYPES = {"int": np.int32, "unsigned": np.uint32, "long long": np.int64, "float": np.float32, "double": np.float64}


def reduction(step, name):
    return cpp(REDUCE.replace("STEP", step).replace("T* ", f"{name}* ").replace("T ", f"{name} "))


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("step", ["v += other", "v = max(v, other)", "v = min(v, other)"])
def test_junk_that_is_stored_is_a_hazard_that_a_whole_warp_cures(step, name):
    kernel, a, out = reduction(step, name), np.ones(20, TYPES[name]), np.zeros(1, TYPES[name])
    with pytest.warns(HazardWarning, match=r"line 6.*lane 20, which does not take part.*reaches `out\[0\]`"):
        kernel[1, 20](a, out, 20)
    assert trace(kernel)[1, 32](a, out, 20).hazards == ()


@pytest.mark.parametrize("name", ["int", "float"])
def test_junk_that_is_tested_away_is_silent(name):
    out = np.zeros(1, TYPES[name])
    t = trace(reduction("if (t + gap < n) v += other", name))[1, 20](np.ones(20, TYPES[name]), out, 20)
    assert t.hazards == t.notes == () and out[0] == 20


HALF_A_WARP = """
    t = cuda.threadIdx.x
    v = a[t]
    for gap in (8, 4, 2, 1):
        v += cuda.shfl_down_sync(0xFFFF, v, gap)
    w = cuda.shfl_down_sync(0xFFFF, a[t], 1)
    if t == {writer}:
        a[t] = v + w
"""


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_only_the_shuffle_whose_junk_is_stored_is_blamed(dtype):
    a = np.ones(16, dtype)
    with warnings.catch_warnings(action="error"):
        kernel_of("a", HALF_A_WARP.format(writer=0))[1, 16](a)
    assert a[0] == 17
    with pytest.warns(HazardWarning) as caught:
        kernel_of("a", HALF_A_WARP.format(writer=1))[1, 16](a)
    assert "v += cuda" in str(caught[0].message) and "w = cuda" not in str(caught[0].message)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("print(v)", "prints"),
        ("if v < 0:\n    a[cuda.laneid] = 1", "reaches `a[3]`"),
        ("while v == 0:\n    pass", "ends"),
    ],
)
def test_junk_is_used_when_it_is_printed_or_tested(use, words):
    with pytest.warns(HazardWarning):
        t = trace(kernel_of("a", "v = cuda.shfl_down_sync(0xF, 1, 1)\n" + use))[1, 4](np.zeros(4))
    assert words in t.hazards[0].message


@pytest.mark.parametrize("function", ["__hmax", "__hmin"])
def test_junk_in_a_half_is_found_though_it_travels_as_bits(function):
    kernel = cpp(f"""
        #include <cuda_fp16.h>
        __global__ void k(__half* a) {{
            __half v = a[threadIdx.x];
            a[threadIdx.x] = {function}(v, __shfl_down_sync(0xf, v, 1));
        }}
    """)
    with pytest.warns(HazardWarning, match="junk"):
        kernel[1, 4](np.float16([-3, 2, 5, 1 if function == "__hmax" else -1]))
