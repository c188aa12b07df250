"""With no GPU, a device array starts out as junk and lacks NumPy's methods, as a real one does."""

import operator
import warnings

import numpy as np
import pytest
from support import kernel_of, quiet_trace, run_cell

from gpucourse import cpp, cuda, trace, which_backend

pytestmark = pytest.mark.skipif(which_backend().name == "gpu", reason="a real device array tracks nothing")

COPY = kernel_of("source, target", "i = cuda.grid(1)\nif i < source.size:\n    target[i] = source[i]")


def warnings_of(launch, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        launch(*arguments, **options)
    return "\n".join(str(warning.message) for warning in caught)


def unwritten_in(array):
    """How many elements of a 1-D device array are reported when a kernel reads them all."""
    with warnings.catch_warnings(action="ignore"):
        t = trace(COPY)[1, 64](array, np.zeros(array.size, array.dtype))
    assert {hazard.kind for hazard in t.hazards} <= {"uninitialized"}
    return sum(hazard.count for hazard in t.hazards)


@pytest.mark.parametrize("prepare", [trace, lambda kernel: kernel], ids=["trace", "plain"])
@pytest.mark.parametrize(
    "kernel",
    [
        kernel_of("total", "cuda.atomic.add(total, 0, 32 // cuda.blockDim.x)"),
        kernel_of("total", "if cuda.grid(1) == 0:\n    total[0] += 32"),
        "__global__ void add(float* total) { atomicAdd(total, 1.f); }",
    ],
)
def test_adding_into_a_fresh_array_is_a_hazard_that_zeros_cure(kernel, prepare):
    launch = prepare(cpp(kernel) if isinstance(kernel, str) else kernel)[1, 32]
    said = warnings_of(launch, cuda.device_array(1, np.float32))
    assert "`total[0]`, which nothing has written" in said and "cuda.to_device(np.zeros(" in said
    total = cuda.to_device(np.zeros(1, np.float32))
    assert warnings_of(launch, total) == "" and total[0] == 32


@pytest.mark.parametrize("prepare", [trace, lambda kernel: kernel], ids=["trace", "plain"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.complex128])
def test_what_a_launch_writes_is_known_to_the_next(prepare, dtype):
    scratch = cuda.device_array_like(np.zeros(10, dtype))
    assert warnings_of(prepare(COPY)[1, 4], np.ones(4, dtype), scratch[1::2]) == ""
    assert [unwritten_in(part) for part in (scratch, scratch[1:9:2], scratch[::-2])] == [6, 0, 1]


def test_the_hosts_writes_and_copies_are_tracked():
    d = cuda.device_array((4, 4), np.int32)
    flat = d.reshape(16)
    d[0], d[1, 1] = 5, 6
    d[2].copy_to_device(np.arange(4, dtype=np.int32))
    assert unwritten_in(flat) == 7 and unwritten_in(flat.view(np.int64)) == 4
    other = cuda.to_device(np.zeros(16, np.int32))
    other.copy_to_device(flat)
    assert unwritten_in(other) == 7
    cuda.to_device(np.ones(16, np.int32), to=other)
    d[3] = other[:4]
    assert unwritten_in(other) == 0 and unwritten_in(flat) == 3
    d[:] = 0
    assert unwritten_in(flat) == 0


@pytest.mark.parametrize(
    "body",
    [
        "i = cuda.grid(1)\nd[i] = 0\ncuda.syncthreads()\ncuda.atomic.add(d, 3 - i, 1)",
        "cuda.atomic.exch(d, cuda.grid(1), 1)",
        "i = cuda.grid(1)\nif i < 2:\n    d[i] = 1\n    d[i] += 1",
    ],
)
def test_a_kernel_may_read_what_it_has_written(body):
    assert warnings_of(kernel_of("d", body)[1, 4], cuda.device_array(4, np.int32)) == ""


def test_ufuncs_read_and_write_device_arrays():
    names = run_cell("""
        @cuda.vectorize(["float32(float32)"])
        def twice(x):
            return 2 * x

        @cuda.guvectorize(["void(float32[:], float32[:])"], "(n)->()")
        def total(row, out):
            for x in row:
                out[0] += x
    """)
    d = cuda.device_array(4, np.float32)
    assert "nothing has written" in warnings_of(names["twice"], d)
    assert warnings_of(names["twice"], np.ones(4, np.float32), out=d) == ""
    assert unwritten_in(d) == unwritten_in(names["twice"](d)) == 0
    assert "nothing has written" in warnings_of(names["total"], np.ones((2, 3), np.float32))


@pytest.mark.parametrize("name", ["sum", "max", "mean", "copy", "tolist", "item"])
def test_numpys_methods_need_a_copy_on_the_host(name):
    d = cuda.to_device(np.ones(1))
    with pytest.raises(AttributeError, match=rf"d\.copy_to_host\(\)\.{name}"):
        getattr(d, name)
    assert getattr(d.copy_to_host(), name)() == getattr(np.ones(1), name)()


def test_a_slice_does_what_fill_would():
    d = cuda.device_array((2, 2))
    with pytest.raises(AttributeError, match=r"d\[:\] = value"):
        d.fill(3)
    d[:] = 3
    assert d.copy_to_host().tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("use", [operator.add, operator.imul, operator.lt, lambda d, n: d[[n]]])
def test_the_host_cannot_compute_with_a_device_array(use):
    with pytest.raises(TypeError, match="copy_to_host"):
        use(cuda.to_device(np.ones(4)), 1)


def test_what_a_real_device_array_can_do_still_works():
    d = cuda.to_device(np.ones((1, 4)))
    np.asarray(d)[:] = 7  # a copy
    assert np.allclose(d, 1) and (d + np.ones(4)).sum() == 8 and d.squeeze().shape == (4,)
    assert (d.ndim, d.size, d.nbytes, d.T.strides, len(d)) == (2, 4, 32, (8, 32), 1)
    mapped = cuda.mapped_array(4)
    mapped.fill(2)
    COPY[1, 4](mapped, d[0])
    assert d.copy_to_host().sum() == mapped.copy_to_host().sum() == 8


@pytest.mark.parametrize(
    "make", [lambda a: cuda.to_device(a, copy=False), lambda a: cuda.to_device(cuda.device_array_like(a)), cuda.Out]
)
def test_other_ways_to_allocate_without_a_copy_leave_junk_too(make):
    assert "nothing has written" in warnings_of(kernel_of("a", "a[0] += 1")[1, 1], make(np.zeros(1)))
    assert warnings_of(kernel_of("a", "a[0] = 1\na[0] += 1")[1, 1], make(np.zeros(1))) == ""


PASS_ON = """
b, t = cuda.blockIdx.x, cuda.threadIdx.x
{before}
if t == 0:
    cuda.atomic.exch(flags, b, 1)
if t == 32 and b > 0:
    while cuda.atomic.add(flags, {awaited}, 0) == 0:
        pass
"""
CLEAR_OWN = "if t == 0:\n    cuda.atomic.exch(flags, b, 0)\ncuda.syncthreads()"
CLEAR_ALL = "if t == 0:\n    cuda.atomic.exch(flags, b, 0)\ncuda.cg.this_grid().sync()"


@pytest.mark.parametrize(
    ("before", "awaited", "is_zeroed", "is_faulty"),
    [
        ("", "b - 1", False, True),
        ("", "b - 1", True, False),
        (CLEAR_OWN, "b", False, False),
        (CLEAR_ALL, "b - 1", False, False),
    ],
)
def test_a_flag_must_be_set_before_a_wait_even_if_its_signal_came_first(before, awaited, is_zeroed, is_faulty):
    flags = cuda.to_device(np.zeros(4, np.int32)) if is_zeroed else cuda.device_array(4, np.int32)
    t = quiet_trace(kernel_of("flags", PASS_ON.format(before=before, awaited=awaited)), (4, 64), flags)
    assert [hazard.message.code for hazard in t.hazards] == (["unset-flag"] if is_faulty else [])
