"""If numba compiles it for CUDA, the engine runs it. What NVIDIA's compiler would refuse gets a caution."""

import json
import os
import subprocess
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import numba
import numpy as np
import pytest
from simt.snippets import ILLEGAL, LEGAL, NAMES, arguments, source_of
from support import kernel_of, quiet_trace, run_cell

from gpucourse import KernelError, cuda, trace

KERNEL = "@cuda.jit\ndef kernel(out, a, m, b, n):\n    out[0] = function(a, m, b, n)\n"
# These have no meaning on a CPU. Each comes with what it gives for n = 3, and whether a GPU would take it.
CUDA_ONLY = {
    "v = cuda.float32x4(1, cuda.float32x2(2, n), 0.1)\nreturn v.z + v.w": (
        float(np.float32(3) + np.float32(0.1)),
        True,
    ),
    "return cuda.uchar2(n + 256, 1).x + cuda.int32x1(2.9).x": (5, True),
    "tile = cuda.shared.array(SHAPE[1], np.int32, alignment=16)\nreturn tile.size": (5, True),
    "tile = cuda.shared.array(m.ndim, 'f4')\nreturn tile.size": (2, True),
    "tile = cuda.shared.array((SIDE, SIDE + 1), np.int32)\nreturn tile.size": (20, False),
    "width = SIDE // 2\nown = cuda.local.array(width, np.int32)\nreturn own.size": (2, False),
    "tile = cuda.shared.array(8, np.int32)\ntile[n] = 70\neither = tile if n else b\nreturn either[n]": (70, True),
    "own = cuda.local.array(2, np.int32)\nown[0] = 1\ncuda.atomic.add(own, 0, n)\nreturn own[0]": (4, True),
    "cuda.stcs(b, 0, 9)\nreturn cuda.ldca(b, 0) + cuda.shfl_sync(1, n, src_lane=0)": (12, True),
    "return cuda.libdevice.fast_exp10f(n) + libdevice.sincosf(0)[1]": (1001, True),
    "return threadIdx.x + 1": (1, False),
    "atomic.add(b, 0, n)\nreturn b[0]": (3, False),
    "syncthreads()\nreturn grid(1) + 1": (1, True),
    "breakpoint()\nreturn 1": (1, True),
    "print(f'{n}')\nreturn 1": (1, False),
    "print((n, 0.5))\nreturn 1": (1, True),
}
IMPORTS = "from numba.cuda import atomic, grid, libdevice, syncthreads, threadIdx\nSIDE, SHAPE = 4, (2, 5)\n"


def traced(body, n):
    kernel = run_cell(IMPORTS + source_of(body) + KERNEL, jit=cuda.jit(device=True), **NAMES)["kernel"]
    out = np.zeros(1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        t = trace(kernel)[1, 1](out, *arguments(), n)
    # It compiles, but a GPU has no atomics on local memory.
    assert [hazard.kind for hazard in t.hazards] == (["local-atomic"] if "atomic.add(own" in body else [])
    assert len(caught) == bool(t.cautions) + bool(t.hazards)
    return out[0], t


@pytest.mark.parametrize("body", LEGAL + ILLEGAL)
def test_the_value_is_njits(body):
    compiled = run_cell(source_of(body), jit=numba.njit, **NAMES)["function"]
    expected = [float(compiled(*arguments(), n)) for n in range(6)]
    assert [traced(body, n)[0] for n in (0, 3)] == pytest.approx([expected[0], expected[3]], rel=1e-6)
    assert bool(traced(body, 0)[1].cautions) == (body in ILLEGAL)

    # Again with a thread for each n, so that the lanes of a warp go different ways.
    each = "@cuda.jit\ndef kernel(out, a, m, b):\n    i = cuda.grid(1)\n    out[i] = function(a[i], m[i], b[i], i)\n"
    kernel = run_cell(source_of(body) + each, jit=cuda.jit(device=True), **NAMES)["kernel"]
    out = np.zeros(6)
    with warnings.catch_warnings(action="ignore"):
        assert trace(kernel)[2, 3](out, *(np.stack([array] * 6) for array in arguments())).hazards == ()
    assert out.tolist() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("body", CUDA_ONLY)
def test_what_only_cuda_has(body):
    value, t = traced(body, 3)
    assert (value, not t.cautions) == CUDA_ONLY[body]


@pytest.mark.skipif(find_spec("numba_cuda") is None, reason="the compiler extra is not installed")
def test_there_is_a_caution_exactly_where_nvidias_compiler_refuses():
    bodies = [*LEGAL, *ILLEGAL, *CUDA_ONLY]
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("nvidia_verdicts.py")],
        input=json.dumps([IMPORTS + source_of(body) + KERNEL for body in bodies]),
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    verdicts = dict(zip(bodies, json.loads(done.stdout.splitlines()[-1]), strict=True))
    assert [body for body in bodies if verdicts[body] == bool(traced(body, 3)[1].cautions)] == []


def test_a_device_function_around_a_jitted_one():
    inner = run_cell("@cuda.jit(device=True)\n@numba.jit\ndef inner(x):\n    return x + 1")["inner"]
    out = np.zeros(2)
    trace(kernel_of("out", "out[cuda.grid(1)] = inner(cuda.grid(1))", inner=inner))[1, 2](out)
    assert out.tolist() == [1, 2]


def test_using_a_missing_result_ends_the_thread_with_a_hazard():
    if_odd = run_cell(source_of("pass"), jit=cuda.jit(device=True), **NAMES)["if_odd"]
    out = np.zeros(4)
    (hazard,) = quiet_trace(
        kernel_of("out", "i = cuda.grid(1)\nout[i] = if_odd(i)", if_odd=if_odd), (1, 4), out
    ).hazards
    assert (hazard.kind, hazard.count, out.tolist()) == ("uninitialized", 2, [0, 10, 0, 30])


def test_a_view_with_gaps_runs_with_a_warning_and_keeps_its_strides():
    whole = np.zeros((4, 64), np.float32)
    with pytest.warns(UserWarning, match="ascontiguousarray"):
        t = trace(kernel_of("a", "a[1, cuda.grid(1)] += 1"))[1, 32](whole[::-2, ::2])
    assert whole.sum() == whole[1, ::2].sum() == 32 and t.counters.global_store_sectors == 8


def test_a_variable_that_may_be_shared_or_global_is_counted_and_watched_in_each():
    body = "tile = cuda.shared.array(32, float64)\nt = cuda.threadIdx.x\neither = tile if t < 8 else a\neither[{}] = t"
    a = np.zeros(32)
    counters = trace(kernel_of("a", body.format("t")))[1, 32](a).counters
    assert (counters.shared_store_requests, counters.global_store_sectors, a[7:9].tolist()) == (1, 6, [0, 8])
    assert [hazard.count for hazard in quiet_trace(kernel_of("a", body.format(0)), (1, 32), a).hazards] == [2]


def device_function(source):
    return run_cell("@cuda.jit(device=True)\n" + source)["f"]


def test_a_local_array_is_new_at_each_call_and_in_each_iteration():
    f = device_function(
        "def f(first):\n    own = cuda.local.array(2, int32)\n    if first:\n        own[1] = 5\n    return own[1]"
    )
    for body in [
        "x = f(True) + f(False)",
        "for k in range(2):\n    x = f(k == 0)",
        "x = f(True)\nx = f(cuda.grid(1) != 3)",
        "for k in range(2):\n    own = cuda.local.array(1, int32)\n    if k == 0:\n        own[0] = 1\n    x = own[0]",
    ]:
        (hazard,) = quiet_trace(kernel_of("", body, f=f), (1, 8)).hazards
        assert (hazard.kind, hazard.count) == ("uninitialized", 1 if "grid" in body else 8)


def test_a_variable_is_unset_again_at_each_call():
    f = device_function("def f(first):\n    if first:\n        x = 5\n    return x")
    (hazard,) = quiet_trace(kernel_of("", "for k in range(2):\n    y = f(k == 0)", f=f), (1, 8)).hazards
    assert (hazard.kind, hazard.count) == ("uninitialized", 8)


@pytest.mark.parametrize("result", ["own", "own[1:]", "1, own", "own if x else given"])
def test_a_local_array_cannot_be_returned(result):
    f = device_function(f"def f(x, given):\n    own = cuda.local.array(2, float64)\n    return {result}")
    with pytest.raises(KernelError, match="returns a local array"):
        trace(kernel_of("a", "x = f(a[0], a)", f=f))[1, 1](np.zeros(2))


def test_each_level_of_a_recursion_has_its_own_local_array():
    f = device_function(
        "def f(n):\n    own = cuda.local.array(2, int64)\n    own[n % 2] = n\n    below = f(n - 1) if n else 0\n"
        "    return 10 * below + own[n % 2]"
    )
    out = np.zeros(5, np.int64)
    assert trace(kernel_of("out", "out[cuda.grid(1)] = f(cuda.grid(1))", f=f))[1, 5](out).hazards == ()
    assert out.tolist() == [0, 1, 12, 123, 1234]


@pytest.mark.parametrize(
    ("body", "code"), [("return f(n)", "runaway-recursion"), ("return f(n + 1) if n else 0", "recursion-too-deep")]
)
def test_recursion_that_cannot_end(body, code):
    with pytest.raises(KernelError) as caught:
        trace(kernel_of("a", "a[0] = f(1)", f=device_function(f"def f(n):\n    {body}")))[1, 1](np.zeros(1))
    assert caught.value.code == code
