"""The model's instructions against those of nvcc 13. Each expected figure was read off its code for the same source."""

from collections import Counter
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from support import kernel_of

from gpucourse import cpp, gpu, roofline, timeline, trace
from gpucourse.sm.blocks import BlockCode
from gpucourse.sm.chip import chip_for
from gpucourse.sm.workloads import workload_of

LENGTH = 8192


def in_cpp(body, n=32, element="float", dtype=np.float32, before="", estimate=False):
    kernel = cpp(f"""
        {before}
        __global__ void kernel({element}* a, {element}* b, int n) {{
            int t = threadIdx.x;
            {element} s = a[t], x = b[t];
            {body}
            a[t] = s;
        }}""")
    return trace(kernel, estimate=estimate)[1, 32](np.ones(LENGTH, dtype), np.ones(LENGTH, dtype), n)


def program(t):
    return workload_of(t).code.compile().programs[0]


def issued(t):
    """By kind."""
    counts = Counter()
    for instruction, weight, _ in program(t):
        counts[instruction.kind] += instruction.slots * weight
    return counts


@cache
def without_a_body(**options):
    return issued(in_cpp("", **options))


def added_by(body, **options):
    return issued(in_cpp(body, **options)) - without_a_body(**options)


def longest_run_of_loads(t):
    kinds = "".join(own.instruction.kind[0] for own in program(t) if own.instruction.kind in ("load", "fp32"))
    return max(map(len, kinds.removeprefix("ll").split("f")))  # without those of `s` and `x`


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("expf(s)", {"fp32": 6, "int": 1, "special": 1}),
        ("powf(s, x)", {"fp32": 39, "int": 16, "special": 4, "control": 3}),
        ("__expf(s)", {"fp32": 1, "special": 1}),
        ("s / x", {"fp32": 5, "special": 2, "control": 3}),
        ("s / 4.f", {"fp32": 1}),
        ("-fabsf(s) * x", {"fp32": 1}),
        ("exp((double)s)", {"fp64": 17, "int": 1, "imad": 2, "control": 3}),
    ],
)
def test_a_function_costs_what_it_compiles_to(expression, expected):
    assert added_by(f"s = {expression};") == expected


def test_numbas_functions_cost_the_same_as_cs():
    def cost(expression):
        kernel = kernel_of("a", f"t = cuda.threadIdx.x\na[t] = {expression}")
        return issued(trace(kernel)[1, 32](np.ones(32, np.float32)))

    assert cost("math.exp(a[t])")["fp32"] == 6
    assert cost("a[t] ** a[t]")["fp32"] == 39
    assert cost("a[t] ** 2")["fp32"] == 1
    assert cost("2 ** t")["fp32"] == 0


@pytest.mark.exhaustive
def test_a_remainder_follows_from_its_quotient():
    def total(body):
        return added_by(body, element="int", dtype=np.int32).total()

    assert total("s = s / x;") == 25
    assert total("s = s / 7;") == 4
    assert total("s = (s / x) ^ (s % x);") == 27


@pytest.mark.parametrize(("pair", "dtype"), [("half2", np.float16), ("nv_bfloat162", ml_dtypes.bfloat16)])
@pytest.mark.parametrize("step", ["s = __hfma2(s, x, x);", "s = s * x + x;"])
def test_a_pair_of_halves_is_one_instruction(pair, dtype, step):
    counts = added_by(step * 5, element=pair, dtype=dtype)
    assert counts == {"fp16": 5}


@pytest.mark.exhaustive
def test_fp16_has_its_capabilitys_rate():
    t = in_cpp("for (int i = 0; i < 64; i++) s = __hfma2(s, x, x);", element="half2", dtype=np.float16)
    for name, times_fp32 in [("A100", 4), ("T4", 2), ("RTX 4090", 1), ("GTX 1080", 1 / 64)]:
        assert roofline(t, name).peak == pytest.approx(times_fp32 * chip_for(gpu(name)).peak(0), rel=0.01)
    assert timeline(t, "GTX 1080").utilization["FP16"] > 20 * timeline(t, "RTX 4090").utilization["FP16"]


@pytest.mark.parametrize(
    ("pragma", "in_flight"),
    [("", 16), ("#pragma unroll 1", 1), ("#pragma nounroll", 1), ("#pragma unroll 2", 2), ("#pragma unroll STEP", 8)],
)
@pytest.mark.exhaustive
def test_a_pragma_says_how_far_to_unroll(pragma, in_flight):
    loop = f"__syncwarp();\n{pragma}\nfor (int i = 0; i < n; i++) s += a[t + 32 * i + 32] * x;"
    t = in_cpp(loop, before="#define STEP 8")
    assert longest_run_of_loads(t) == in_flight
    assert issued(t)["control"] <= 32 / in_flight + 2 <= 2 * issued(t)["control"]


@pytest.mark.parametrize(
    ("pragma", "iterations", "statements", "is_gone"),
    [("", 256, 1, True), ("", 8, 40, True), ("", 16, 40, False), ("#pragma unroll", 16, 40, True)],
)
@pytest.mark.exhaustive
def test_a_constant_loop_is_fully_unrolled_if_it_is_small(pragma, iterations, statements, is_gone):
    t = in_cpp(f"\n{pragma}\nfor (int i = 0; i < {iterations}; i++) {{ {'s = s * x + 1.f;' * statements} }}")
    assert (issued(t)["control"] == 0) == is_gone


@pytest.mark.parametrize(
    ("loop", "in_flight"),
    [
        ("for (int i = 0; i < n; i++) if (t + i < 777) s += a[t + i + 32] * x;", 4),
        ("for (int i = 0; i < n; i++) { s += a[t + i + 32] * x; if (s > 1e9f) break; }", 1),
        ("for (int i = t + 32; i < 32 * n; i += blockDim.x) s += a[i] * x;", 1),
    ],
)
@pytest.mark.exhaustive
def test_loads_move_past_a_short_if_and_not_past_a_way_out(loop, in_flight):
    assert longest_run_of_loads(in_cpp("__syncwarp();" + loop)) == in_flight


def test_a_constant_at_a_fixed_address_is_an_operand():
    counts = added_by("for (int i = 0; i < 8; i++) s = s * x + c[i];", before="__constant__ float c[8] = {1};")
    assert counts == {"fp32": 8}


@pytest.mark.parametrize(
    ("loop", "estimate"),
    [
        ("for (int i = 0; i < 96; i++)", False),
        ("for (int i = 0; i < 96; i++)", True),
        ("for (int i = 0; i != 96; i++)", True),
        ("for (int i = 0; i < count; i++)", False),
    ],
)
@pytest.mark.exhaustive
def test_accumulators_in_cpp_each_take_a_register(loop, estimate):
    body = f"""float sums[96] = {{}};
        int count = 96;
        for (int k = 0; k < n; k++) {{ float v = b[k]; {loop} sums[i] += v * b[k + i]; }}
        {loop} b[128 + 32 * i + t] = sums[i];"""
    assert 128 < timeline(in_cpp(body, n=6, estimate=estimate)).registers < 210


@pytest.mark.parametrize("length", ["96", "len(sums)", "sums.shape[0]"])
def test_accumulators_in_numba_each_take_a_register(length):
    body = f"""
        t = cuda.threadIdx.x
        sums = cuda.local.array(96, np.float32)
        for i in range({length}):
            sums[i] = 0
        for k in range(a.shape[0]):
            for i in range({length}):
                sums[i] += a[k, i]
        for i in range({length}):
            out[i, t] = sums[i]
        """
    t = trace(kernel_of("a, out", body))[1, 32](np.ones((6, 96), np.float32), np.zeros((96, 32), np.float32))
    assert 128 < timeline(t).registers < 210


def test_neighbouring_halves_are_loaded_in_fours_and_multiplied_in_twos():
    body = """__shared__ half tile[32];
        tile[t] = x;
        __syncthreads();
        half sums[8] = {};
        for (int i = 0; i < 8; i++) sums[i] = tile[i] * s;
        for (int i = 0; i < 8; i++) b[32 * i + t] = sums[i];"""
    counts = added_by(body, element="half", dtype=np.float16)
    assert (counts["load"], counts["fp16"]) == (2, 4)


def test_the_parts_of_a_wide_load_are_different_values():
    body = """float parts[4];
        *(float4*)parts = ((float4*)b)[t];
        for (int i = 0; i < 4; i++) a[64 + 32 * i + t] = parts[i] * x;"""
    assert added_by(body)["fp32"] == 4


def test_a_multiple_of_a_sum_always_gives_the_same_instructions():
    kernel = cpp("""
        __global__ void k(float *a, int m, int n) {
            int row = threadIdx.x / m + blockIdx.x % 5;
            a[row * n] = 1;
        }""")
    block = workload_of(trace(kernel)[1, 1](np.zeros(8, np.float32), 1, 1)).representative
    codes = [BlockCode(block) for _ in range(30)]  # all alive, so their values lie at different addresses
    assert len({tuple(own.instruction for own in code.compile().programs[0]) for code in codes}) == 1
