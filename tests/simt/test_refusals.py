"""What a GPU, its compiler or the engine refuses must be a KernelError that names the cause and the cure."""

import numpy as np
import pytest
from support import kernel_of

from gpucourse import KernelError, cpp, cuda, trace


def plain(x):
    return x


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("scratch = np.zeros(3)", "cuda.local.array"),
        ("scratch = [1, 2]", "cannot make a list"),
        ("a[math.ceil(a[0] / 2)] = 1", "float64, which cannot index.*int"),
        ("tile = cuda.shared.array(cuda.blockDim.x, int32)", "must be a constant"),
        ("tile = cuda.shared.array(4, float)", "not an element type"),
        ("a[0] = plain(1)", r"@cuda.jit\(device=True\)"),
        ("a[0] = np.median(a)", "with a loop"),
        ("cuda.syncthreads", "add brackets"),
        ("a[0] = a + 1", "whole array"),
        ("a[0, 1] = 1", "1-D"),
        ("a[0] = a(1)", "square brackets"),
        ("a[0] = TILEE", "Did you mean `TILE`"),
        ("cuda.syncthread()", "Did you mean cuda.syncthreads"),
        ("x, y = cuda.grid(1)", "needs 2 values"),
        ("a[0] = cuda.threadIdx", "Add the axis"),
        ("i = cuda.threadidx.x", "Did you mean cuda.threadIdx"),
        ("i = cuda.laneid()", "Leave the brackets off"),
        ("a[0] = a[1] ^ 2", r"write `\*\*`"),
        ("a[0] = a[1] << 2", "not defined for"),
        ("total += 1", "before it has a value"),
        ("for k in a.size: pass", r"range\(a.size\)"),
        ("TABLE[0] = 1", "pass it as an argument"),
        ("a[0] = LIST[0]", "is a list"),
        ("a[0] = math.sqrt()", "number of arguments"),
        ("with a: pass", "`with` statements"),
        ("a[0] = a if a[0] else 1", "one type"),
    ],
)
def test_a_faulty_line_is_named(body, message):
    kernel = kernel_of("a", body, plain=plain, TILE=4, TABLE=np.zeros(2), LIST=[1])
    with pytest.raises(KernelError, match=message) as caught:
        trace(kernel)[1, 1](np.zeros(4))
    assert (caught.value.line, caught.value.source) == (3, body)


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        (((1, 1), (64, 32)), "2,048 threads is over the limit of 1,024"),
        ((1, (1, 1, 128)), "long in z"),
        (((1, 70_000), 1), "long in y"),
        ((0, 32), "round up"),
        ((2.0, 32), "whole numbers"),
        (32, r"\[blocks, threads\]"),
        ((2**20, 1024), "max_threads="),
        ((1, 1, 0, 200_000), "numba never does"),
    ],
)
def test_a_launch_that_a_gpu_would_refuse(configuration, message):
    with pytest.raises(KernelError, match=message):
        trace(kernel_of("a", "pass"))[configuration](np.zeros(1))


def test_shared_memory_limits_follow_the_gpu():
    kernel = cpp("__global__ void k(double* a) {}")
    assert trace(kernel, gpu="V100")[1, 1, 0, 80_000](np.zeros(1)).shared_bytes == 80_000
    with pytest.raises(KernelError, match="T4's limit of 65,536"):
        trace(kernel, gpu="T4")[1, 1, 0, 80_000](np.zeros(1))
    with pytest.raises(KernelError, match="49,152"):
        trace(kernel_of("a", "tile = cuda.shared.array(8000, float64)"))[1, 1](np.zeros(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "np.array"),
        ((np.array(["a"]),), "astype"),
        ((np.broadcast_to(0.0, 4),), "read-only"),
        ((), "takes 1 argument"),
    ],
)
def test_arguments_that_cannot_be_passed(arguments, message):
    with pytest.raises(KernelError, match=message):
        trace(kernel_of("a", "a[0] = 1"))[1, 1](*arguments)


def test_what_is_not_a_kernel():
    with pytest.raises(TypeError, match="@cuda.jit"):
        trace(plain)
    with pytest.raises(KernelError, match="returns a value"):
        trace(kernel_of("a", "return a[0]"))[1, 1](np.zeros(1))
    names = {}
    exec("def built(a): pass", names)
    with pytest.raises(KernelError, match="cannot be read"):
        trace(cuda.jit(names["built"]))[1, 1](np.zeros(1))


@pytest.mark.parametrize(
    ("option", "value"),
    [("sample_blocks", 2), ("max_threads", None), ("max_iterations", 0), ("estimate", "no")],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises((TypeError, ValueError), match=option):
        trace(kernel_of("", "pass"), **{option: value})
