"""What a GPU refuses, or a language leaves undefined, is reported; its cure works; and near misses stay silent."""

import warnings

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import KernelError, cpp, cuda, trace


def cpp_hazards(body, before="", shared=512):
    source = f"{before}\n__global__ void k(int* a, int n) {{\n    int i = threadIdx.x;\n    {body}\n}}"
    with warnings.catch_warnings(action="ignore"):
        return trace(cpp(source))[2, 32, 0, shared](np.arange(64, dtype=np.int32), 2_000_000_000).hazards


OUT = "a[blockIdx.x * 32 + i]"
TWO = "extern __shared__ int p[]; extern __shared__ int q[];"
# The code before the kernel, its body, the hazard's kind, and the edit that its message advises.
CPP_FAULTS = [
    ("", f"{OUT} = 7 / i;", "division-by-zero", (f"{OUT} =", f"if (i != 0) {OUT} =")),
    ("", f"{OUT} %= i;", "division-by-zero", (f"{OUT} %=", f"if (i != 0) {OUT} %=")),
    ("", f"const int z = 0; {OUT} = 7 / z;", "division-by-zero", (f"{OUT} =", f"if (z != 0) {OUT} =")),
    ("", f"int low = -2147483647 - 1; {OUT} = low / (-1 - i);", "overflow", ("int low", "long long low")),
    ("", f"{OUT} = (1u << (i + 1)) - 1;", "bad-shift", ("1u", "1ull")),
    ("", f"{OUT} = 1 << 32;", "bad-shift", ("1 <<", "1ll <<")),
    ("", f"{OUT} >>= i - 1;", "bad-shift", (f"{OUT} >>=", f"if (i) {OUT} >>=")),
    ("", f"for (int k = i; k < n; k += 1200000000) {OUT}++;", "overflow", ("int k", "long long k")),
    ("", f"for (int k = -i; k > -n; k -= 1200000000) {OUT}++;", "overflow", ("int k", "long long k")),
    ("", "for (int k = i; k < n; k += 1200000000) if (k == 99) break;", "overflow", ("int k", "long long k")),
    ("", "int v[2] = {}, mid = (n + n) >> 31; (v + 1)[min(mid, 0)] = 1;", "overflow", ("(n + n)", "(n + 1ll * n)")),
    ("", "int k = 1; while (k > 0 && k < n) k *= 2;", "overflow", ("int k", "long long k")),
    ("", "int k = 1; while (true) { k *= 2; if (k <= 0 || k > n) break; }", "overflow", ("int k", "long long k")),
    ("", "int v[2] = {}; int at = 2 * n; v[at / n / 2] = 1;", "overflow", ("int at = 2 *", "long long at = 2ll *")),
    (
        "__device__ int f(int x) { if (x > 0) return x; }",
        f"{OUT} = f(i);",
        "missing-return",
        ("return x; }", "return x; return 0; }"),
    ),
    ("__device__ int f(int x) { x++; }", f"{OUT} = f(i);", "missing-return", ("x++;", "return x + 1;")),
    (
        "__device__ int f(int x) { if (x > 0) return f(x - 1); }",
        f"{OUT} = f(i % 3);",
        "missing-return",
        ("1); }", "1); return 0; }"),
    ),
    ("", f"int c = 0; atomicAdd(&c, 1); {OUT} = c;", "local-atomic", ("atomicAdd(&c, 1)", "c += 1")),
    ("__constant__ int W[2] = {};", "int* p = i ? a : W; *p = 1;", "constant-write", ("__constant__", "__device__")),
    ("", "int c[2] = {}; atomicMax(i ? a : c, 1);", "local-atomic", ("i ? a : c", "a")),
    (
        "__device__ int* f() { int v[2] = {1, 2}; return v; }",
        f"{OUT} = f()[1];",
        "dangling-pointer",
        ("int v[2]", "static int v[2]"),
    ),
    ("__device__ int& f(int x) { int y = x; return y; }", f"{OUT} = f(i);", "dangling-pointer", ("int& f", "int f")),
    ("__device__ int& f(int x) { return x; }", f"{OUT} = f(i);", "dangling-pointer", ("int& f", "int f")),
    ("", f"int* p; {{ int y = i; p = &y; }} {OUT} = *p;", "dangling-pointer", ("{ int y", "int y; { y")),
    ("", "__shared__ int s[33][8]; s[i][8] = 1;", "out-of-bounds", ("[33][8]", "[33][9]")),
    ("", "int s[4][4]; s[1][i % 4 - 1] = 1;", "out-of-bounds", ("s[1]", "if (i % 4 - 1 >= 0) s[1]")),
    ("__constant__ int W[2][2] = {};", f"{OUT} = W[0][i % 3];", "out-of-bounds", ("W[2][2]", "W[2][3]")),
    ("struct S { int v[2]; int w; };", "S s; s.v[i % 3] = 1;", "out-of-bounds", ("v[2]", "v[3]")),
    ("", "int s[4][4]; int& r = s[0][i % 5]; r = 1;", "out-of-bounds", ("[4][4]", "[4][5]")),
    (
        "",
        "__shared__ int s[4][4]; atomicExch(&s[0][i % 5], 1);",
        "out-of-bounds",
        ("[4][4]", "[4][5]"),
    ),
    (
        "",
        f"{TWO} p[i] = 5; q[i] = 2; {OUT} = p[i] - q[i];",
        "overlap",
        ("extern __shared__ int q[];", "int* q = (int*)&p[32];"),
    ),
]


@pytest.mark.parametrize(("before", "body", "kind", "edit"), CPP_FAULTS)
def test_a_cpp_fault_is_reported_and_its_cure_works(before, body, kind, edit):
    kinds = [hazard.kind for hazard in cpp_hazards(body, before)]
    assert kind in kinds
    assert set(kinds) <= {kind, "uninitialized"}  # `atomicExch` also reads
    left = cpp_hazards(body.replace(*edit), before.replace(*edit))
    assert [hazard.kind for hazard in left] == [other for other in kinds if other != kind]


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", f"{OUT} = i ? 7 / i : 0; if (i && 7 % i) {OUT} = 1;"),
        ("", f"{OUT} = 1.0f / i > 0;"),
        ("", "int v[8] = {}, h = i; for (int k = 0; k < 20; k++) h = h * 31 + k; h &= 7; v[h] = 1;"),
        ("", "int v[8] = {}, h = (i + 2) * n; h %= 8; if (h < 0) h += 8; v[h] = 1;"),
        ("", f"{OUT} = i < 31 ? 1u << (i + 1) : 0; {OUT} += 1 << 31; {OUT} += (char)i << 20;"),
        ("", f"int h = i; for (int k = 0; k < 20; k++) h = h * 31 + k; int v[8] = {{}}; {OUT} = v[h & 7] + h;"),
        ("", f"int h = (i + 9) * n; if (h < 0) h = -h; int v[8] = {{}}; {OUT} = v[h % 7] + v[(unsigned)h / n];"),
        ("", f"int v[2] = {{}}; unsigned u = -1; {OUT} = v[(int)u + 1] + v[(int)(u * u)];"),
        ("", "for (int k = i; k < n; k += 1200000000) if (k > 99) break;"),
        ("", f"for (int k = i; k < n; k += 1000000000) {OUT}++;"),
        ("__device__ int f(int x) { if (x >= 0) return x; }", f"{OUT} = f(i);"),
        ("__device__ int f(int x) { if (x) return 1; else return 2; }", f"{OUT} = f(i);"),
        ("__device__ int f(int x) { while (true) if (x++ > 9) return x; }", f"{OUT} = f(i);"),
        ("__device__ int f(int* p) { *p = 1; }", f"f(&{OUT});"),
        ("", "int c[2] = {}; atomicMax(i < 99 ? a : c, 1);"),
        (
            "struct S { int v[2]; }; __device__ S f() { S s = {{1, 2}}; return s; }",
            f"S s = f(); {OUT} = s.v[1] + f().v[0];",
        ),
        ("__device__ const int& f(const int& x) { return x; }", f"int v[1] = {{i}}; {OUT} = f(v[0]) + f(i + 1);"),
        ("", f"for (int k = 0; k < 2; k++) {{ int v[1] = {{k}}; int* p = v; {OUT} = *p; }}"),
        ("", f"int x = 1; int* p = &x; {{ int y = 2; p = &y; *p = 3; p = &x; }} {OUT} = *p;"),
        ("", "__shared__ int s[4][8]; (&s[0][0])[i] = 1; __syncthreads(); ((int*)s)[i] = 2; *(&s[0][0] + i) = 3;"),
        ("", "int s[2][4] = {}; int* end = &s[0][4]; end[-1] = 1; *(&s[0][4] - 1) = 2; if (i < 4) s[1][i] = 3;"),
        ("__device__ int f(int v[2], int k) { return v[k]; }", f"int v[32] = {{}}; {OUT} = f(v, i);"),
        ("", f"{TWO} p[i] = 5; q[32 + i] = 2; {OUT} = p[i] - q[32 + i];"),
        ("", f"{TWO} p[i] = 5; {OUT} = p[i]; q[i] = 2; {OUT} += q[i];"),
        ("", f"{TWO} p[i] = 5; q[i] += 2; {OUT} = p[i];"),
    ],
)
def test_correct_cpp_is_silent(before, body):
    assert cpp_hazards(body, before) == ()


DYNAMIC = "p = cuda.shared.array(0, int32)\nq = cuda.shared.array(0, int32)\n"


@pytest.mark.parametrize(
    ("body", "kind", "edit"),
    [
        ("a[i] = 7 // i", "division-by-zero", ("a[i]", "if i != 0: a[i]")),
        ("a[i] %= i", "division-by-zero", ("a[i]", "if i != 0: a[i]")),
        ("a[i] = divmod(7, i)[1]", "division-by-zero", ("a[i]", "if i != 0: a[i]")),
        ("a[i] = 1 << (i + 33)", "bad-shift", ("a[i]", "if i + 33 < 64: a[i]")),
        (
            "c = cuda.local.array(1, int32)\nc[0] = 0\ncuda.atomic.add(c, 0, 1)",
            "local-atomic",
            ("cuda.atomic.add(c, 0, 1)", "c[0] += 1"),
        ),
        (
            DYNAMIC + "p[i] = 5\nq[i] = 2\na[i] = p[i] - q[i]",
            "overlap",
            ("q = cuda.shared.array(0, int32)", "q = p[32:]"),
        ),
    ],
)
def test_a_numba_fault_is_reported_and_its_cure_works(body, kind, edit):
    def kinds(text):
        kernel = kernel_of("a", f"i = cuda.grid(1)\n{text}")
        return [hazard.kind for hazard in quiet_trace(kernel, (1, 32, 0, 256), np.ones(32, np.int64)).hazards]

    assert kinds(body) == [kind]
    assert kinds(body.replace(*edit)) == []


def test_the_zero_of_a_bad_read_is_not_blamed_again():
    (hazard,) = cpp_hazards(f"{OUT} = 7 / a[64 + i];")
    assert hazard.kind == "out-of-bounds"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("__global__ void __launch_bounds__(64) k() {}", None),
        ("#define T 32\n__global__ __launch_bounds__(2 * T, 4) void k() {}", None),
        ("namespace n { constexpr int T = 128; __global__ void __launch_bounds__(T >> 1) k() {} }", None),
        ("template <int A, int B> __global__ void __launch_bounds__((A * A) / B, 1) k() {}", "k<16, 4>"),
        (
            "template <int A, int B> struct S { static const int T = A * B; };\n"
            "template <class C> __global__ void __launch_bounds__(C::T, 2) k() {}",
            "k<S<8, 8>>",
        ),
    ],
)
def test_a_launch_past_cpp_launch_bounds_is_refused(source, name):
    kernel = cpp(source, name)
    trace(kernel)[1, (8, 8)]()
    with pytest.raises(KernelError, match="at most 64"):
        trace(kernel)[1, (13, 5)]()


@pytest.mark.parametrize("bounds", [64, (64, 2)])
def test_a_launch_past_numba_launch_bounds_is_refused(bounds):
    @cuda.jit(launch_bounds=bounds)
    def kernel():
        pass

    trace(kernel)[1, 64]()
    with pytest.raises(KernelError, match="at most 64"):
        trace(kernel)[1, 65]()


def test_only_cpp_opts_in_to_more_shared_memory():
    kernel = kernel_of("a", "cuda.shared.array(0, int32)[0] = 1")
    trace(kernel)[1, 1, 0, 48 * 1024](0)
    with pytest.raises(KernelError, match="numba never does"):
        trace(kernel)[1, 1, 0, 48 * 1024 + 1](0)
    assert cpp_hazards("extern __shared__ int s[]; s[13000 + i] = 1;", shared=64 * 1024) == ()


@pytest.mark.parametrize(
    ("test", "is_regular"),
    [
        ("k < 700", True),
        ("k == 700", False),
        ("cuda.fp16.hlt(np.float16(k), np.float16(700))", False),  # a conversion to a float rounds
        ("cuda.fp16.heq(x, np.float16(700))", False),
        ("cuda.fp16.hne(x, np.float16(700))", False),
        ("cuda.fp16.hlt(x, np.float16(700))", True),
    ],
)
def test_an_estimate_skips_through_no_loop_that_an_equality_steers(test, is_regular):
    body = (
        f"x = np.float16(0)\none = np.float16(1)\nfor k in range(1000):\n    x += one\n    if {test}:\n        a[k] = 1"
    )
    t = trace(kernel_of("a", body), estimate=True)[1, 1](np.zeros(1000))
    assert any(sample.has_gaps for sample in t.samples.values()) == is_regular
