"""What is said about a C++ source names a cure, and that cure works."""

import re

import numpy as np
import pytest
from cpp.nvcc_table import Construct, constructs_in, refused_by_nvcc

from gpucourse import KernelError, cpp, trace
from gpucourse.frontends.cpp import prelude

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# A faulty construct, words of its message, and the edit that those ask for.
CURES = [
    ("float f(float x) { return x; } ==> a[i] = f(1);", "`f` is host code", "float f", "__device__ float f"),
    ("template <class T> T f(T x) { return x; } ==> a[i] = f(1);", "`__device__` before", "T f", "__device__ T f"),
    ("struct S { int f() { return 1; } }; ==> a[i] = S().f();", "`f` is host code", "int f", "__device__ int f"),
    ("struct S { S(int) {} }; ==> S s(1);", "a constructor or an operator", "S(int)", "__device__ S(int)"),
    ("int g = 1; ==> a[i] = g;", "`g` is in the host's memory", "int g", "__device__ int g"),
    ("a[i] = threadidx.x;", "Did you mean `threadIdx`?", "threadidx", "threadIdx"),
    ("a[i] = blockId.x;", "Did you mean `blockIdx`?", "blockId", "blockIdx"),
    ("a[i] = blockDim.X;", "Did you mean `x`?", ".X", ".x"),
    ("syncthreads();", "Did you mean `__syncthreads`?", "sync", "__sync"),
    ("__syncthread();", "Did you mean `__syncthreads`?", "thread(", "threads("),
    ("__syncthreads;", "`()`", "threads;", "threads();"),
    ("atomic_add(a, 1.f);", "Did you mean `atomicAdd`?", "_add", "Add"),
    ("_shared_ float s[32]; s[i] = 1;", "Did you mean `__shared__`?", "_shared_", "__shared__"),
    ("a[i] = WarpSize;", "Did you mean `warpSize`?", "Warp", "warp"),
    ("int total = 1; a[i] = totl;", "Did you mean `total`?", "totl", "total"),
    ("__shared__ float s[warpSize]; s[i] = 1;", "Write 32 here", "warpSize", "32"),
    ("const int T[2] = {1, 2}; ==> a[i] = T[i % 2];", "`__device__` before", "const", "__device__ const"),
    ("const int g = 3; __device__ void f(const int&) {} ==> f(g);", "by reference", "const", "__device__ const"),
    ("constexpr void f() {} ==> f();", "`__host__ __device__`", "constexpr", "__host__ __device__ constexpr"),
    ("a[i] = std::max(i, n);", "`max` with no `std::`", "std::", ""),
    ("std::swap(a[i], a[32 + i]);", "`cuda::std::`", "std::", "cuda::std::"),
    ("a[i] = std::numeric_limits<float>::max();", "`cuda::std::`", "std::", "cuda::std::"),
    ("a[i] = sqrt(i);", "`(float)` before each", "(i)", "((float)i)"),
    ("a[i] = __shfl_xor(a[i], 1);", "`__shfl_xor_sync(0xffffffff, ...)`", "xor(", "xor_sync(0xffffffff, "),
    ("float2 v{}; a[i] = __shfl_sync(~0u, v, 0).x;", "once for each number", "v, 0).x", "v.x, 0)"),
    ("half h = 1.f; a[i] = h * 2.f;", "`(float)` before the `half`", "h *", "(float)h *"),
    ('if (!n) printf("%d", sizeof(i));', "Write `%llu`", "%d", "%llu"),
    ('if (!n) printf("%4x", 1ll);', "Write `%4llx`", "%4x", "%4llx"),
    ('if (!n) printf("%ld", i);', "Write `%d`", "%ld", "%d"),
    ('if (!n) printf("%d", a);', "Write `%p`", "%d", "%p"),
    ('if (!n) printf("%d", *a);', "Write `%f`", "%d", "%f"),
    ('if (!n) printf("%f", i);', "Write `%d`", "%f", "%d"),
    ('if (!n) printf("%s", i);', "Write `%d`", "%s", "%d"),
    ('if (!n) printf("%*d", 2ll, i);', "Write `(int)(2ll)`", "2ll", "(int)(2ll)"),
    ('if (!n) printf("%f", (half)*a);', "`(float)` before it", "(half)", "(float)(half)"),
    ('if (!n) printf("%d", i, n);', "more arguments", "%d", "%d %d"),
    ('if (!n) printf("%d %d", i);', "Add the argument", ", i", ", i, n"),
    ('if (!n) printf("100%");', "write %%", "%", "%%"),
]  # fmt: skip


def said(text):
    (construct,) = constructs_in(text)
    try:
        return "\n".join(trace(cpp(construct.source))[1, 32](np.ones(64, np.float32), 1).cautions)
    except KernelError as refusal:
        return str(refusal)


@pytest.mark.parametrize(("text", "words", "old", "new"), CURES)
def test_a_cure_is_named_and_works(text, words, old, new):
    assert words in said(text)
    assert not said(text.replace(old, new, 1))


@pytest.mark.exhaustive
def test_each_cure_works_for_nvcc(tmp_path):
    cured = constructs_in("\n".join(text.replace(old, new, 1) for text, _, old, new in CURES))
    assert not refused_by_nvcc(cured, tmp_path)


def result_of(body, before="", **options):
    a = np.ones(1, np.float32)
    cpp(Construct(before, body).source, **options)[1, 1](a, 1)
    return a[0]


def test_no_macro_of_the_users_changes_our_headers():
    body = "__shared__ __align__(16) float s[1]; *s = fmaxf(2, __shfl_sync(1, 3, 0)); assert(n); *a = *s;"
    used = {*re.findall(r"\w+", Construct("", body).source), "bool", "defined"}
    words = set(re.findall(r"\b[A-Za-z]\w*", prelude.text())) | {"global", "shared", "aligned", "kernel"}
    assert {"T", "N", "x"} & (words - used)
    assert result_of(body, defines=dict.fromkeys(words - used, "@")) == 3


def test_macros_reach_the_kernel():
    assert result_of("T x = TWICE(n); assert(!n); *a = x;", defines={"T": "int", "TWICE(v)": "2 * v", "NDEBUG": 1}) == 2
    with pytest.raises(KernelError, match="cannot be the name of a macro"):
        result_of("", defines={"a b": 1})


@pytest.mark.parametrize(("operator", "expected"), [("+", 600), ("*", 1), ("&&", 1), (",", 1)])
@pytest.mark.parametrize("term", ["n", "a[0]"])
def test_a_long_expression_runs(operator, term, expected):
    assert result_of(f"*a = ({f' {operator} '.join([term] * 600)});") == expected


@pytest.mark.parametrize(("start", "end", "depth"), [("(n + ", ")", 200), ("(n + ", ")", 600), ("- ", "", 15_000)])
def test_deep_nesting_is_refused(start, end, depth):
    with pytest.raises(KernelError, match="Split the longest statement"):
        result_of(f"*a = {start * depth}n{end * depth};")


def doubling(first, rule, times):
    return "\n".join(
        [f"#define M0 {first}", *(f"#define M{k + 1} " + rule.replace("M", f"M{k}") for k in range(times))]
    )


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("*a = M30;", doubling("n", "(M + M)", 30)),
        ("M30", doubling("n++;", "M M", 30)),
        ("JOIN(M, 30)", doubling("", "M M", 30) + "\n#define JOIN(a, b) a##b"),
        ("*a = " + "TWICE(" * 30 + "n" + ")" * 30 + ";", "#define TWICE(x) (x + x)"),
        ("*a = " + " + ".join(["n"] * 20_000) + ";", ""),
    ],
    ids=["a sum", "statements", "pasted", "with a parameter", "written out"],
)
def test_runaway_code_is_refused(body, before):
    with pytest.raises(KernelError, match="tokens.* as a loop"):
        result_of(body, before)


def test_so_it_is_in_a_header(tmp_path):
    (tmp_path / "m.h").write_text(doubling("1", "M + M", 30))
    (tmp_path / "k.cu").write_text('#include "m.h"\n__global__ void k(int* a) {\n*a = M30; }')
    with pytest.raises(KernelError, match="line 3 of k.cu"):
        cpp(tmp_path / "k.cu")


def test_a_macro_that_is_large_or_unused_or_names_itself_is_not():
    assert result_of("*a = M8;", doubling("n", "(M + M)", 30) + "\n#define n (n + 0)\n#undef n") == 256


SCALED = """struct View { float* data; int size; }; __constant__ View view;
__global__ void k() { if (threadIdx.x < view.size) view.data[threadIdx.x] *= 2; }"""


def test_a_constant_struct_with_a_pointer():
    a = np.ones(4, np.float32)
    with pytest.raises(KernelError, match=re.escape('symbols={"view": {"data": array, "size": number}}')):
        cpp(SCALED)[1, 4]()
    with pytest.raises(KernelError, match="a tuple or a dict of data, size"):
        cpp(SCALED, symbols={"view": a})
    cpp(SCALED, symbols={"view": {"data": a, "size": 3}})[1, 4]()
    assert a.tolist() == [2, 2, 2, 1]


def test_a_device_pointer():
    source, a = "__device__ float* p; __global__ void k() { p[1] = 5; }", np.ones(2, np.float32)
    with pytest.raises(KernelError, match=re.escape('symbols={"p": array}')):
        cpp(source)[1, 1]()
    cpp(source, symbols={"p": a})[1, 1]()
    assert a.tolist() == [1, 5]


def test_a_pointer_to_pointers_takes_a_list():
    twice = cpp("__global__ void k(float** rows) { if (rows[blockIdx.x]) rows[blockIdx.x][threadIdx.x] *= 2; }")
    matrix = np.ones((3, 4), np.float32)
    with pytest.raises(KernelError, match=re.escape("a list, since it holds pointers: [array, ...]")):
        twice[3, 4](matrix)
    twice[3, 4](list(matrix))
    twice[2, 4]([None, matrix[0]])
    assert matrix.tolist() == [[4] * 4, [2] * 4, [2] * 4]
    (hazard,) = trace(twice)[2, 4]([matrix[0], matrix[1, :3]]).hazards
    assert "element 3 of `rows[1]`" in hazard.message


def test_so_does_a_pointer_to_structs_with_pointers():
    source = "struct V { short by; int** p; }; __global__ void k(V* v) { v[threadIdx.x].p[0][0] += v[threadIdx.x].by; }"
    first, second = np.int32([1]), np.int32([2])
    cpp(source)[1, 2]([(10, [first]), {"by": -20, "p": [second]}])
    assert (first[0], second[0]) == (11, -18)
