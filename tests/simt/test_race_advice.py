"""Classic races, in both languages. Each gets a cure, and with that cure applied it is clean and right."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from support import kernel_of, quiet_trace

from gpucourse import cpp
from gpucourse.simt.sanitizer import access_log

N = 128
A = (np.arange(N, dtype=np.int32) * 37 + 11) % 101
PROLOGUES = {
    "numba": "s = cuda.shared.array(128, int32)\nt = cuda.threadIdx.x\nb = cuda.blockIdx.x\ni = cuda.grid(1)\n",
    "cpp": "__shared__ int s[128];\nint t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t, x = 0;\n",
}
SYNCS = {
    "numba": {"BARRIER": "cuda.syncthreads()", "SYNCWARP": "cuda.syncwarp()", "FENCE": "cuda.threadfence()"},
    "cpp": {"BARRIER": "__syncthreads();", "SYNCWARP": "__syncwarp();", "FENCE": "__threadfence();"},
}


class Classic(NamedTuple):
    """In a body, `-` marks a line that the cure takes out, `+` one that it puts in, and `+LAUNCH` a second launch."""

    cure: str
    blocks: int
    expected: Callable  # the start of `out`
    numba: str
    cpp: str
    words: str = ""  # that the advice also has


CLASSICS = {
    "histogram": Classic(
        "use-an-atomic", 2, lambda: np.bincount(A % 8),
        "-out[a[i] % 8] += 1\n+cuda.atomic.add(out, a[i] % 8, 1)",
        "-out[a[i] % 8]++;\n+atomicAdd(&out[a[i] % 8], 1);",
    ),
    "histogram in shared memory": Classic(
        "use-an-atomic", 1, lambda: np.bincount(A % 8),
        "s[t] = 0\nBARRIER\n-s[a[t] % 8] += 1\n+cuda.atomic.add(s, a[t] % 8, 1)\nBARRIER\nout[t] = s[t]",
        "s[t] = 0;\nBARRIER\n-s[a[t] % 8] += 1;\n+atomicAdd(s + a[t] % 8, 1);\nBARRIER\nout[t] = s[t];",
    ),
    "count through a variable": Classic(
        "use-an-atomic", 1, lambda: [N],
        "-x = out[0]\n-x = x + 1\n-out[0] = x\n+cuda.atomic.add(out, 0, 1)",
        "-x = *out;\n-x = x + 1;\n-out[0] = x;\n+atomicAdd(out, 1);",
    ),
    "one thread of each block adds": Classic(
        "use-an-atomic", 4, lambda: [A[:4].sum()],
        "if t == 0:\n-    out[0] = a[b] + out[0]\n+    cuda.atomic.add(out, 0, a[b])",
        "if (t == 0)\n-    out[0] = a[b] + out[0];\n+    atomicAdd(out, a[b]);",
    ),
    "maximum with a test": Classic(
        "update-atomically", 2, lambda: [A.max()],
        "-if a[i] > out[0]:\n-    out[0] = a[i]\n+cuda.atomic.max(out, 0, a[i])",
        "-if (a[i] > out[0])\n-    out[0] = a[i];\n+atomicMax(out, a[i]);",
    ),
    "maximum with max": Classic(
        "update-atomically", 1, lambda: [A.max()],
        "-out[0] = max(out[0], a[i])\n+cuda.atomic.max(out, 0, a[i])",
        "-out[0] = max(out[0], a[i]);\n+atomicMax(out, a[i]);",
    ),
    "first to come, storing a sum": Classic(
        "claim-atomically", 2, lambda: [A[0] + 1, 1],
        "-if out[0] == 0:\n-    out[0] = a[0] + 1\n+if cuda.atomic.cas(out, 0, 0, a[0] + 1) == 0:\n"
        "    cuda.atomic.add(out, 1, 1)",
        "-if (out[0] == 0) {\n-    out[0] = a[0] + 1;\n+if (atomicCAS(out, 0, a[0] + 1) == 0) {\n"
        "    atomicAdd(out + 1, 1);\n}",
    ),
    "maximum of a sum": Classic(
        "update-atomically", 2, lambda: [A.max() + 1],
        "-if a[i] + 1 > out[0]:\n-    out[0] = a[i] + 1\n+cuda.atomic.max(out, 0, a[i] + 1)",
        "-if (a[i] + 1 > out[0])\n-    out[0] = a[i] + 1;\n+atomicMax(out, a[i] + 1);",
    ),
    "all write one cell": Classic(
        "one-writer", 1, lambda: A[:1],
        "+if t == 0:\n+    out[0] = a[t]\n-out[0] = a[t]",
        "+if (t == 0)\nout[0] = a[t];",
    ),
    "scan": Classic(
        "read-then-write", 1, A.cumsum,
        "s[t] = a[t]\nBARRIER\nfor k in range(7):\n    if t >= 1 << k:\n-        s[t] += s[t - (1 << k)]\n"
        "+        x = s[t - (1 << k)]\n+    BARRIER\n+    if t >= 1 << k:\n+        s[t] += x\n    BARRIER\nout[t] = s[t]",
        "s[t] = a[t];\nBARRIER\nfor (int gap = 1; gap < 128; gap *= 2) {\n-if (t >= gap) s[t] += s[t - gap];\n"
        "+if (t >= gap) x = s[t - gap];\n+BARRIER\n+if (t >= gap) s[t] += x;\nBARRIER\n}\nout[t] = s[t];",
        "so end the `if` on line",
    ),
    "scan with no barrier": Classic(
        "read-then-write", 1, A.cumsum,
        "s[t] = a[t]\nBARRIER\nfor k in range(7):\n    if t >= 1 << k:\n-        s[t] += s[t - (1 << k)]\n"
        "+        x = s[t - (1 << k)]\n+    BARRIER\n+    if t >= 1 << k:\n+        s[t] += x\n+    BARRIER\nout[t] = s[t]",
        "s[t] = a[t];\nBARRIER\nfor (int gap = 1; gap < 128; gap *= 2) {\n-if (t >= gap) s[t] += s[t - gap];\n"
        "+if (t >= gap) x = s[t - gap];\n+BARRIER\n+if (t >= gap) s[t] += x;\n+BARRIER\n}\nout[t] = s[t];",
        "at the end of each iteration",
    ),
    "shift": Classic(
        "read-then-write", 1, lambda: np.roll(A, -1),
        "s[t] = a[t]\nBARRIER\n-s[t] = s[(t + 1) % 128]\n+x = s[(t + 1) % 128]\n+BARRIER\n+s[t] = x\nout[t] = s[t]",
        "s[t] = a[t];\nBARRIER\n-s[t] = s[(t + 1) % 128];\n+x = s[(t + 1) % 128];\n+BARRIER\n+s[t] = x;\nout[t] = s[t];",
    ),
    "shift in a loop that threads share out": Classic(
        "no-barrier-in-this-loop", 1, lambda: A[1:101],
        "for k in range(t, 100, 128):\n-    a[k] = a[k + 1]\n+    out[k] = a[k + 1]",
        "for (int k = t; k < 100; k += 128)\n-    a[k] = a[k + 1];\n+    out[k] = a[k + 1];",
    ),
    "reversal in one block": Classic(
        "read-then-write", 1, lambda: A[::-1],
        "-a[t] = a[127 - t]\n+x = a[127 - t]\n+BARRIER\n+a[t] = x\nout[t] = a[t]",
        "-a[t] = a[127 - t];\n+x = a[127 - t];\n+BARRIER\n+a[t] = x;\nout[t] = a[t];",
    ),
    "reversal across blocks": Classic(
        "blocks-have-no-order", 4, lambda: A[::-1],
        "-a[i] = a[127 - i]\n+out[i] = a[127 - i]",
        "-a[i] = a[127 - i];\n+out[i] = a[127 - i];",
    ),
    "tree with no barrier": Classic(
        "end-each-iteration", 1, lambda: [A.sum()],
        "s[t] = a[t]\nBARRIER\ngap = 64\nwhile gap > 0:\n    if t < gap:\n        s[t] += s[t + gap]\n    gap //= 2\n"
        "+    BARRIER\nif t == 0:\n    out[0] = s[0]",
        "s[t] = a[t];\nBARRIER\nfor (int gap = 64; gap > 0; gap /= 2) {\nif (t < gap) s[t] += s[t + gap];\n"
        "+BARRIER\n}\nif (t == 0) *out = s[0];",
    ),
    "up-sweep, in which several threads add to a cell in turn": Classic(
        "end-each-iteration", 1, lambda: [A.sum()],
        "s[t] = a[t]\nBARRIER\nfor k in range(7):\n    j = ((t + 1) << (k + 1)) - 1\n    if j < 128:\n"
        "        s[j] += s[j - (1 << k)]\n+    BARRIER\nif t == 0:\n    out[0] = s[127]",
        "s[t] = a[t];\nBARRIER\nfor (int gap = 1; gap < 128; gap *= 2) {\nint j = (t + 1) * 2 * gap - 1;\n"
        "if (j < 128) s[j] += s[j - gap];\n+BARRIER\n}\nif (t == 0) *out = s[127];",
    ),
    "tree of maxima, on two lines": Classic(
        "end-each-iteration", 1, lambda: [A.max()],
        "s[t] = a[t]\nBARRIER\nfor k in range(7):\n    gap = 64 >> k\n    if t < gap and s[t + gap] > s[t]:\n"
        "        s[t] = s[t + gap]\n+    BARRIER\nif t == 0:\n    out[0] = s[0]",
        "s[t] = a[t];\nBARRIER\nfor (int gap = 64; gap > 0; gap /= 2) {\nif (t < gap && s[t + gap] > s[t])\n"
        "s[t] = s[t + gap];\n+BARRIER\n}\nif (t == 0) *out = s[0];",
    ),
    "tree whose threads leave the loop": Classic(
        "end-each-iteration", 1, lambda: [A.sum()],
        "s[t] = a[t]\nBARRIER\ngap = 64\n-while t < gap:\n-    s[t] += s[t + gap]\n+while gap > 0:\n+    if t < gap:\n"
        "+        s[t] += s[t + gap]\n    gap //= 2\n+    BARRIER\nif t == 0:\n    out[0] = s[0]",
        "s[t] = a[t];\nBARRIER\n-for (int gap = 64; t < gap; gap /= 2) {\n+for (int gap = 64; gap > 0; gap /= 2) {\n"
        "+if (t < gap)\ns[t] += s[t + gap];\n+BARRIER\n}\nif (t == 0) *out = s[0];",
        "the same number of times",
    ),
    "each thread adds to two neighbours": Classic(
        "use-an-atomic", 2, lambda: A + np.roll(A, 1),
        "j = (i + 1) % 128\n-out[i] += a[i]\n-out[j] += a[i]\n+cuda.atomic.add(out, i, a[i])\n+cuda.atomic.add(out, j, a[i])",
        "int j = (i + 1) % 128;\n-out[i] += a[i];\n-out[j] += a[i];\n+atomicAdd(out + i, a[i]);\n+atomicAdd(out + j, a[i]);",
    ),
    "a slot is read before it is claimed": Classic(
        "use-what-the-atomic-returns", 2, lambda: [1] * N,
        "-x = flag[0]\n-cuda.atomic.add(flag, 0, 1)\n+x = cuda.atomic.add(flag, 0, 1)\nout[x] = 1",
        "-x = *flag;\n-atomicAdd(flag, 1);\n+x = atomicAdd(flag, 1);\nout[x] = 1;",
    ),
    "no barrier after a tile is loaded": Classic(
        "add-a-barrier", 1, lambda: A[::-1],
        "s[t] = a[t]\n+BARRIER\nout[t] = s[127 - t]",
        "s[t] = a[t];\n+BARRIER\nout[t] = s[127 - t];",
    ),
    "no barrier at the end of a loop": Classic(
        "add-a-second-barrier", 1, lambda: 3 * A[::-1] + 3,
        "for k in range(3):\n    s[t] = a[t] + k\n    BARRIER\n    out[t] += s[127 - t]\n+    BARRIER",
        "for (int k = 0; k < 3; k++) {\ns[t] = a[t] + k;\nBARRIER\nout[t] += s[127 - t];\n+BARRIER\n}",
    ),
    "the barrier belongs in a divergent if": Classic(
        "add-a-barrier", 1, lambda: A[99::-1],
        "if t < 100:\n    s[t] = a[t]\n+BARRIER\n+if t < 100:\n    out[t] = s[99 - t]",
        "if (t < 100) {\ns[t] = a[t];\n+}\n+BARRIER\n+if (t < 100) {\nout[t] = s[99 - t];\n}",
        "so end the `if` on line",
    ),
    "last warp, in a loop": Classic(
        "sync-the-warp", 1, lambda: [A[:64].sum()],
        "s[t] = a[t]\nBARRIER\nif t < 32:\n    for k in range(6):\n-        s[t] += s[t + (32 >> k)]\n"
        "+        x = s[t + (32 >> k)]\n+        SYNCWARP\n+        s[t] += x\n+        SYNCWARP\n"
        "if t == 0:\n    out[0] = s[0]",
        "s[t] = a[t];\nBARRIER\nvolatile int* v = s;\nif (t < 32) for (int gap = 32; gap > 0; gap /= 2) {\n"
        "-v[t] += v[t + gap];\n+x = v[t + gap];\n+SYNCWARP\n+v[t] += x;\n+SYNCWARP\n}\nif (t == 0) *out = s[0];",
    ),
    "last warp, unrolled": Classic(
        "sync-the-warp", 1, lambda: [A[:4].sum()],
        "s[t] = a[t]\nBARRIER\nif t < 32:\n-    s[t] += s[t + 2]\n-    s[t] += s[t + 1]\n"
        "+    for gap in (2, 1):\n+        x = s[t + gap]\n+        SYNCWARP\n+        s[t] += x\n+        SYNCWARP\n"
        "if t == 0:\n    out[0] = s[0]",
        "s[t] = a[t];\nBARRIER\nif (t < 32) {\n-s[t] += s[t + 2];\n-s[t] += s[t + 1];\n"
        "+for (int gap = 2; gap; gap--) {\n+x = s[t + gap];\n+SYNCWARP\n+s[t] += x;\n+SYNCWARP\n+}\n}\n"
        "if (t == 0) *out = s[0];",
    ),
    "last warp, with a test for each step": Classic(
        "add-a-barrier", 1, lambda: [A[:4].sum()],
        "s[t] = a[t]\nBARRIER\nif t < 2:\n    s[t] += s[t + 2]\n+SYNCWARP\nif t == 0:\n    out[0] = s[0] + s[1]",
        "s[t] = a[t];\nBARRIER\nif (t < 2) s[t] += s[t + 2];\n+SYNCWARP\nif (t == 0) *out = s[0] + s[1];",
        "syncwarp() would do as well",
    ),
    "flag without a fence": Classic(
        "add-a-fence", 2, lambda: A[:1],
        "if i == 64:\n    out[1] = a[0]\n+    FENCE\n    cuda.atomic.exch(flag, 0, 1)\nif i == 0:\n"
        "    while cuda.atomic.add(flag, 0, 0) == 0:\n        pass\n+    FENCE\n    out[0] = out[1]",
        "if (i == 64) {\nout[1] = a[0];\n+FENCE\n*(volatile int*)flag = 1;\n}\nif (i == 0) {\n"
        "while (*(volatile int*)flag == 0);\n+FENCE\nout[0] = out[1];\n}",
    ),
    "flag without atomics": Classic(
        "wait-with-atomics", 2, lambda: [1],
        "if i == 64:\n-    flag[0] = 1\n+    cuda.atomic.exch(flag, 0, 1)\nif i == 0:\n-    while flag[0] == 0:\n"
        "+    while cuda.atomic.add(flag, 0, 0) == 0:\n        pass\n    out[0] = 1",
        "if (i == 64)\n-*flag = 1;\n+atomicExch(flag, 1);\nif (i == 0) {\n-while (*flag == 0);\n"
        "+while (atomicAdd(flag, 0) == 0);\n*out = 1;\n}",
    ),
    "lock without fences": Classic(
        "add-a-fence", 4, lambda: [4],
        "if t == 0:\n    while cuda.atomic.cas(flag, 0, 0, 1) != 0:\n        pass\n+    FENCE\n    out[0] += 1\n+    FENCE\n"
        "    cuda.atomic.exch(flag, 0, 0)",
        "if (t == 0) {\nwhile (atomicCAS(flag, 0, 1));\n+FENCE\n*out += 1;\n+FENCE\natomicExch(flag, 0);\n}",
        "xch(flag",
    ),
    "last block without a fence": Classic(
        "add-a-fence", 2, lambda: [A[0] + A[1]],
        "if t == 0:\n    out[1 + b] = a[b]\n+    FENCE\n    if cuda.atomic.add(flag, 0, 1) == 1:\n+        FENCE\n"
        "        out[0] = out[1] + out[2]",
        "if (t == 0) {\nout[1 + b] = a[b];\n+FENCE\nif (atomicAdd(flag, 1) == 1) {\n+FENCE\n*out = out[1] + out[2];\n}\n}",
    ),
    "read against an atomic, in a block": Classic(
        "add-a-barrier", 1, lambda: [A.sum()] * N,
        "cuda.atomic.add(flag, 0, a[t])\n+BARRIER\nout[t] = flag[0]",
        "atomicAdd(flag, a[t]);\n+BARRIER\nout[t] = *flag;",
    ),
    "read against an atomic, across blocks": Classic(
        "read-in-a-later-launch", 2, lambda: [A.sum()] * N,
        "cuda.atomic.add(flag, 0, a[i])\nBARRIER\n+LAUNCH\nout[i] = flag[0]",
        "atomicAdd(flag, a[i]);\nBARRIER\n+LAUNCH\nout[i] = *flag;",
    ),
    "a total is cleared in the kernel that adds to it": Classic(
        "write-in-another-launch", 2, lambda: [A.sum()],
        "if i == 0:\n    out[0] = 0\nBARRIER\n+LAUNCH\ncuda.atomic.add(out, 0, a[i])",
        "if (i == 0) *out = 0;\nBARRIER\n+LAUNCH\natomicAdd(out, a[i]);",
    ),
}  # fmt: skip


def run(classic, language, left_out):
    """Return the hazards and `out`, of the body without the lines that have this mark."""
    lines = getattr(classic, language).splitlines()
    text = "\n".join(line.lstrip("+-") for line in lines if not line.startswith(left_out))
    for word, spelling in SYNCS[language].items():
        text = text.replace(word, spelling)
    arrays, hazards = (A.copy(), np.zeros(N, np.int32), np.zeros(1, np.int32)), []
    for part in text.split("LAUNCH"):
        body = PROLOGUES[language] + part
        if language == "numba":
            kernel = kernel_of("a, out, flag", body)
        else:
            kernel = cpp(f"__global__ void kernel(int* a, int* out, int* flag) {{\n{body}\n}}")
        hazards += quiet_trace(kernel, (classic.blocks, N // classic.blocks), *arrays).hazards
    return hazards, arrays[1]


@pytest.mark.parametrize("language", ["numba", "cpp"])
@pytest.mark.parametrize("name", CLASSICS)
def test_the_cure_is_the_one_that_works(name, language):
    classic = CLASSICS[name]
    hazards, _ = run(classic, language, left_out="+")
    cures = [hazard.message.fields["cure"] for hazard in hazards if hazard.kind == "race"]
    assert {cure.code for cure in cures} == {classic.cure}, hazards
    assert all(classic.words in cure for cure in cures), cures

    hazards, out = run(classic, language, left_out="-")
    expected = list(classic.expected())
    assert hazards == [] and out[: len(expected)].tolist() == expected


@pytest.mark.parametrize("name", ["histogram", "maximum with a test", "scan", "tree with no barrier"])
def test_the_cure_is_the_same_once_a_long_log_has_been_shrunk(name, monkeypatch):
    monkeypatch.setattr(access_log, "MIN_BUDGET", 0)
    monkeypatch.setattr(access_log, "WITNESSES_PER_CELL", 0)
    (hazard,), _ = run(CLASSICS[name], "numba", left_out="+")
    assert hazard.message.fields["cure"].code == CLASSICS[name].cure


def test_a_cpp_access_has_its_own_text():
    kernel = cpp("__global__ void shift(int* a) { a[threadIdx.x] += *(a + threadIdx.x + 1); }")
    (race,) = quiet_trace(kernel, (1, 4), np.zeros(5, np.int32)).races
    assert (race.first.site.text, race.second.site.text) == ("a[threadIdx.x]", "*(a + threadIdx.x + 1)")


def test_a_read_after_a_claim_in_an_uneven_loop_is_not_told_to_wait():
    body = "for k in range(cuda.threadIdx.x % 3):\n    cuda.atomic.cas(flag, 0, 0, 1)\n    out[cuda.grid(1)] = {}"

    def hazards(read):
        arrays = np.zeros(N, np.int32), np.zeros(1, np.int32)
        return quiet_trace(kernel_of("out, flag", body.format(read)), (1, N), *arrays).hazards

    assert [hazard.message.fields["cure"].code for hazard in hazards("flag[0]")] == ["read-atomically"]
    assert not hazards("cuda.atomic.add(flag, 0, 0)")
