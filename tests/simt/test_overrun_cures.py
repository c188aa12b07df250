"""Each overrun gets the cure for what really happened, and that cure, applied by hand, removes the hazard."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import cpp, trace
from gpucourse.simt import batching


@dataclass(frozen=True)
class Case:
    body: str
    launch: tuple = (2, 32)
    shape: tuple = (50,)

    def hazards(self, a=None):
        if a is None:
            a = np.zeros(self.shape, np.int32)
        if ";" not in self.body:
            kernel = kernel_of("a, n", f"i = cuda.grid(1)\nt = cuda.threadIdx.x\n{self.body}")
            return quiet_trace(kernel, self.launch, a, len(a)).hazards
        start = "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, x;"
        with warnings.catch_warnings(action="ignore"):
            kernel = cpp(f"__global__ void k(int* a, int n) {{\n{start}\n{self.body}\n}}")
            return trace(kernel)[self.launch](a, len(a)).hazards

    def cured(self, cure):
        if isinstance(cure, dict):
            return replace(self, **cure)
        return replace(self, body=self.body.replace(*cure))


TILE = "s = cuda.shared.array(32, int32)\n"
CASES = [
    (Case("a[i] = 1"), "add-a-guard", ("a[i]", "if i < a.size: a[i]")),
    (Case("a[i] = 1;"), "add-a-guard", ("a[i]", "if (i < n) a[i]")),
    (Case("((int2*)a)[i] = {};"), "add-a-guard", ("((", "if (i < n / 2) ((")),
    (Case("for k in range(3): a[i, k] = 1", shape=(50, 3)), "add-a-guard", ("for", "if i >= a.shape[0]: return\nfor")),
    (Case("if i <= n: a[i] = 1"), "guard-is-off-by-one", ("<=", "<")),
    (Case("if (i <= n) a[i] = 1;"), "guard-is-off-by-one", ("<=", "<")),
    (Case("if i < 60: a[i] = 1"), "guard-has-another-limit", ("60", "a.size")),
    (Case("if i < n: x = a[i + 1]"), "guard-the-neighbour", ("i < n", "i + 1 < a.size")),
    (Case("if (i < n) x = a[i + 2];"), "guard-the-neighbour", ("i < n", "i + 2 < n")),
    (Case("if (i < n) x = a[i - 1];"), "guard-the-start", ("x =", "if (i - 1 >= 0) x =")),
    (Case("if (threadIdx.x - 1 >= 0) x = a[threadIdx.x - 1];"), "use-a-signed-index", ("threadIdx.x", "t")),
    (Case("unsigned j = t - 1; if (j >= 0) x = a[j];"), "use-a-signed-index", ("unsigned", "int")),
    (Case("size_t j = threadIdx.x - 1; if (j >= 0) x = a[j];"), "use-a-signed-index", ("size_t", "int")),
    (Case("if i < n: a[i][1] = 1", shape=(50, 1)), "change-the-constant", ("[1]", "[0]")),
    (Case("x = a[50];"), "change-the-constant", ("50", "49")),
    (Case("__shared__ int s[32][8]; s[t][8] = 1;"), "change-the-constant", ("[t][8]", "[t][7]")),
    (
        Case("x, y = cuda.grid(2)\nif x < 24 and y < 8: a[x, y] = 1", ((3, 1), (8, 8)), (8, 24)),
        "swap-the-indices",
        ("a[x, y]", "a[y, x]"),
    ),
    (Case("x, y = cuda.grid(2)\na[y, x] = 1", ((3, 3), (8, 8)), (20, 24)), "add-a-guard", ("a[y", "if y < n: a[y")),
    (
        Case("__shared__ int s[4][16]; s[t][threadIdx.y] = 1;", (1, (16, 4))),
        "swap-the-indices",
        ("[t][threadIdx.y]", "[threadIdx.y][t]"),
    ),
    (Case("for k in range(n + 1): x = a[k]"), "end-the-loop-sooner", ("n + 1", "n")),
    (Case("for (int k = 0; k <= 5; k++) if (i < 10) x = a[i * 5 + k];"), "end-the-loop-sooner", ("<=", "<")),
    (Case("for (int k = i; k <= n; k += 16) x = a[k];", (2, 8)), "end-the-loop-sooner", ("<=", "<")),
    (
        Case("for (int k = 0; k < 2; k++) x = a[k * 25 + i];", (1, 32)),
        "guard-the-neighbour",
        ("x =", "if (i + 25 < n) x ="),
    ),
    (Case(TILE + "s[i] = 1"), "index-by-thread", ("s[i]", "s[t]")),
    (Case("__shared__ int s[32]; s[i] = 1;"), "index-by-thread", ("s[i]", "s[t]")),
    (Case(TILE + "s[t] = 1", (1, 64)), "smaller-than-the-block", ("(32", "(64")),
    (Case("__shared__ int s[16]; s[t] = 1;"), "smaller-than-the-block", ("16", "32")),
    (Case(TILE + "s[t + 2] = 1"), "no-room-for-the-offset", ("(32", "(34")),
    (
        Case("s = cuda.shared.array(0, int32)\ns[t] = 1", (1, 32, 0, 32)),
        "ask-for-more-bytes",
        {"launch": (1, 32, 0, 128)},
    ),
    (Case("if t == 0: a[cuda.blockIdx.x] = 1", (4, 32), (3,)), "one-element-for-each-block", {"shape": (4,)}),
    (Case("x = a[n]"), "same-in-every-thread", ("[n]", "[n - 1]")),
    (Case("x = a[t * t]"), "work-out-the-index", ("x =", "if t * t < a.size: x =")),
    (
        Case("int big = t * 100000000; x = a[big / 100000000];"),
        "overflow-came-first",
        ("int big = t", "long long big = (long long)t"),
    ),
    (
        Case("x = a[(threadIdx.x + 50) * 100000000];"),
        "use-64-bits",
        ("(threadIdx.x + 50) * 100000000", "threadIdx.x"),
    ),
]


@pytest.mark.parametrize(("case", "code", "cure"), CASES, ids=[case.body for case, _, _ in CASES])
def test_the_cure_fits_the_fault_and_removes_it(case, code, cure):
    (hazard,) = [hazard for hazard in case.hazards() if hazard.kind == "out-of-bounds"]
    assert hazard.message.fields["cure"].code == code
    assert case.cured(cure).hazards() == ()


def test_the_cure_does_not_depend_on_batching(monkeypatch):
    case = Case("if i < 100: a[i] = 1", (4, 32))
    together = case.hazards()
    monkeypatch.setattr(batching, "BATCH_LANES", 1)
    assert case.hazards() == together


def after_the_cure(case, code, cure):
    """The only hazard's message, and the array that the cured kernel leaves."""
    (hazard,) = case.hazards()
    assert hazard.message.fields["cure"].code == code
    a = np.zeros(case.shape, np.int32)
    assert case.cured(cure).hazards(a) == ()
    return hazard.message, a


SWAPPED_GUARD = "x, y = cuda.grid(2)\nif x < a.shape[1] and y < a.shape[0]: a[x, y] = 1"


@pytest.mark.parametrize("batch_lanes", [1, batching.BATCH_LANES])
@pytest.mark.parametrize(
    ("launch", "shape", "code", "cure"),
    [
        (((2, 2), (4, 4)), (4, 8), "indices-fit-swapped", ("a[x, y]", "a[y, x]")),
        (((2, 2), (4, 4)), (8, 4), "indices-fit-swapped", ("a[x, y]", "a[y, x]")),
        (((4, 4), (4, 4)), (5, 7), "indices-fit-swapped", ("a[x, y]", "a[y, x]")),
        (((1, 3), (8, 8)), (5, 20), "limits-are-swapped", ("[1] and y < a.shape[0]", "[0] and y < a.shape[1]")),
    ],
)
def test_a_guard_against_the_wrong_axes_is_not_called_missing(monkeypatch, batch_lanes, launch, shape, code, cure):
    monkeypatch.setattr(batching, "BATCH_LANES", batch_lanes)
    _, a = after_the_cure(Case(SWAPPED_GUARD, launch, shape), code, cure)
    assert a.all()


def test_the_same_launch_with_no_guard_needs_one():
    case = Case("x, y = cuda.grid(2)\na[x, y] = 1", ((2, 2), (4, 4)), (4, 8))
    _, a = after_the_cure(case, "add-a-guard", ("a[x", "if x < a.shape[0]: a[x"))
    assert a.all()


KEYS = TILE + "s[t] = t\n"
CPP_KEYS = "__shared__ int s[32]; s[t] = t; "


@pytest.mark.parametrize(
    ("body", "cure", "counts"),
    [
        (KEYS + "cuda.atomic.add(a, s[t], 1)", ("a, s[t]", "a, min(s[t], 3)"), [1, 1, 1, 29]),
        (KEYS + "b = s[t]\nc = b // 2\ncuda.atomic.add(a, c, 1)", ("cuda.at", "if 0 <= c <= 3: cuda.at"), [2] * 4),
        (KEYS + "b = s[t]\nif t == 0: b = 0\na[b] = 1", ("a[b]", "if b <= 3: a[b]"), [1] * 4),
        (CPP_KEYS + "atomicAdd(&a[s[t]], 1);", ("a[s[t]]", "a[min(s[t], 3)]"), [1, 1, 1, 29]),
        (CPP_KEYS + "x = s[t] - 1; atomicAdd(a + x, 1);", ("atomic", "if (x >= 0 && x <= 3) atomic"), [1] * 4),
    ],
)
def test_an_index_from_memory_is_named_with_its_array(body, cure, counts):
    message, a = after_the_cure(Case(body, (1, 32), (4,)), "index-was-loaded", cure)
    assert "read from `s`" in message
    assert a.tolist() == counts


@pytest.mark.parametrize("body", [KEYS + "b = s[t]\nb = i\na[b] = 1", CPP_KEYS + "a[i] = s[t] + 1;"])
def test_a_load_that_does_not_reach_the_index_is_not_blamed(body):
    (hazard,) = Case(body).hazards()
    assert hazard.message.fields["cure"].code == "add-a-guard"


ROWS = "__shared__ int s[8][8], u[64]; s[0][t] = t; __syncthreads(); a[t] = s[t / 8][t % 8];"


def test_an_index_that_runs_through_the_rows_is_shown_a_flat_pointer():
    flat = "(&s[0][0])[t]"
    message, a = after_the_cure(Case(ROWS, (1, 64), (64,)), "runs-into-the-next-row", ("s[0][t]", flat))
    assert f"`{flat}`" in message
    assert a.tolist() == list(range(64))


def test_a_flat_pointer_is_not_offered_past_the_whole_array():
    assert "&s" not in Case("__shared__ int s[4][8]; s[0][t] = 1;", (1, 64)).hazards()[0].message


def test_a_dropped_store_excuses_only_its_own_array():
    hazards = Case(ROWS + "\na[t] = u[t];", (1, 64), (64,)).hazards()
    assert [hazard.kind for hazard in hazards] == ["out-of-bounds", "uninitialized"]
    assert "`u[0]`" in hazards[1].message


TWO_TYPES = "p[t] = 0.5\nq[t] = t\ncuda.syncthreads()\na[t] = 2 * p[t] + q[t]"


@pytest.mark.parametrize(
    ("body", "carving", "edit"),
    [
        (
            f"p = cuda.shared.array(0, float32)\nq = cuda.shared.array(0, int32)\n{TWO_TYPES}",
            "q = cuda.shared.array(0, int32)[n:]",
            "q = cuda.shared.array(0, int32)",
        ),
        (
            f"p = cuda.shared.array(0, float32)\nq = cuda.shared.array(0, int64)\n{TWO_TYPES}",
            "p = cuda.shared.array(0, float32)[2 * n:]",
            "p = cuda.shared.array(0, float32)",
        ),
        (
            "using T = float; extern __shared__ double q[]; extern __shared__ float p[];"
            "p[t] = 0.5; q[t] = t; __syncthreads(); a[t] = 2 * p[t] + q[t];",
            "T* p = (T*)&q[n];",
            "extern __shared__ float p[];",
        ),
    ],
)
def test_dynamic_arrays_of_two_types_keep_their_types_and_alignment(body, carving, edit):
    case = Case(body, (1, 33, 0, 33 * 12), (33,))
    (overlap,) = [hazard for hazard in case.hazards() if hazard.kind == "overlap"]
    assert overlap.message.fields["carving"] == carving
    a = np.zeros(33, np.int32)
    assert case.cured((edit, carving)).hazards(a) == ()
    assert a.tolist() == list(range(1, 34))
