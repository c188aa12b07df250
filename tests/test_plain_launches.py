"""`kernel[grid, block](...)` with no GPU gives a GPU's values, or a short message with the line."""

import _thread
import sys
import threading
import traceback
import types
import warnings

import numba
import numpy as np
import pytest
from support import kernel_of, run_cell

from gpucourse import HazardWarning, KernelError, cuda, which_backend
from gpucourse.runtime import simulator_launches
from gpucourse.runtime.plain_launches import plain_launch, run_on_the_engine

pytestmark = pytest.mark.skipif(which_backend().name != "simulator", reason="these are about numba's simulator")


@pytest.fixture
def simulated(monkeypatch):
    """The names of the kernels that numba's simulator was given."""
    names, simulate = [], simulator_launches.simulate
    monkeypatch.setattr(simulator_launches, "simulate", lambda k, *rest: (names.append(k.__name__), simulate(k, *rest)))
    return names


def test_an_ordinary_kernel_runs_on_the_simulator_in_silence(simulated, capsys):
    helper = run_cell("@cuda.jit\ndef helper(x, by=2):\n    return by * x")["helper"]
    out = cuda.to_device(np.ones(4, np.float32))
    with warnings.catch_warnings(action="error"):
        kernel_of("out", "out[cuda.grid(1)] += helper(cuda.grid(1), by=3) / 7", helper=helper)[2, 2](out)
    assert out.copy_to_host().tolist() == pytest.approx([1 + 3 * i / 7 for i in range(4)])
    assert simulated == ["kernel"] and capsys.readouterr() == ("", "")


TWO_TILES = "\nt = cuda.threadIdx.x\nlow[t], high[t] = t, 5 * t\nout[t] = high[t] - low[t]"
PARCEL = numba.from_dtype(np.dtype([("weight", np.float64)]))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("low, high = cuda.shared.array(4, int32), cuda.shared.array(4, int32)" + TWO_TILES, [0, 4, 8, 12]),
        (
            "low = numba.cuda.shared.array(4, int32)\nhigh = numba.cuda.shared.array(4, int32)" + TWO_TILES,
            [0, 4, 8, 12],
        ),
        ("x = np.uint8(200)\nout[cuda.grid(1)] = (x + x) // 2", [200] * 4),
        ("x = np.float32(1)\nout[cuda.grid(1)] = 1e9 * ((x + 1e-9) - x) + 0.5", [1] * 4),
        ("x = 1\nwhile x:\n    x <<= 1\n    out[cuda.grid(1)] += 1", [64] * 4),
        ("out[cuda.grid(1)] = cuda.shfl_xor_sync(0xF, cuda.laneid, 1)", [1, 0, 3, 2]),
        ("out[cuda.grid(1)] = cuda.popc(int32(-1)) + cuda.libdevice.abs(-1)", [33] * 4),
        ("own = cuda.local.array(1, PARCEL)\nown[0].weight = 3\nout[cuda.grid(1)] = own[0].weight", [3] * 4),
        ("out[cuda.grid(1)] = size(out[1:])", [3] * 4),
    ],
)
def test_where_the_simulator_would_be_wrong_the_engine_steps_in_and_says_so_once(body, expected, capsys):
    size = run_cell("@numba.njit\ndef size(a):\n    return a.size")["size"]
    kernel = kernel_of("out", body, PARCEL=PARCEL, size=size)
    for _ in range(2):
        out = np.zeros(4, np.int64)
        kernel[1, 4](out)
        assert out.tolist() == expected
    (said,) = capsys.readouterr().err.splitlines()
    assert "warp engine" in said


def test_a_grid_sync_orders_all_blocks():
    a = np.zeros((2, 6))
    kernel_of("a", "i = cuda.grid(1)\na[0, i] = i\ncuda.cg.this_grid().sync()\na[1, i] = a[0, 5 - i]")[3, 2](a)
    assert a[1].tolist() == [5, 4, 3, 2, 1, 0]


def test_a_launch_that_would_take_the_simulator_minutes_is_not_given_to_it(simulated, capsys):
    out = np.zeros(2**20)
    kernel_of("out", "out[cuda.grid(1)] = 1")[4096, 256](out)
    assert out.all() and not simulated and "too large" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "configuration", "kind", "words"),
    [
        ("out[0] = 1", (1, 1025), KernelError, "limit of 1,024"),
        ("out[0] = valeu", (1, 2), KernelError, "line 3 .*`valeu` is not defined"),
        ("n = 1\nwhile n > 0:\n    out[0] = n", (1, 2), KernelError, "line 4 .*never ends"),
        ("out[cuda.grid(1)] = 1", (1, 8), IndexError, "line 3 .*Thread 4 of block 0 used index 4"),
        ("out[out.size / 2] = 1", (1, 1), KernelError, "line 3 .*cannot index"),
        ("assert cuda.grid(1) < 1", (1, 2), AssertionError, "line 3 of kernel: `assert"),
    ],
)
def test_a_fault_is_a_short_message_with_its_line(body, configuration, kind, words):
    with pytest.raises(kind, match=f"(?s){words}") as caught:
        kernel_of("out", body)[configuration](np.zeros(4))
    text = "".join(traceback.format_exception(caught.value))
    assert "threading.py" not in text and "cuda/simulator" not in text and len(text.splitlines()) < 22
    assert len(caught.value._render_traceback_()) <= 2


def test_a_race_is_a_warning_and_the_launch_goes_ahead(simulated):
    with pytest.warns(HazardWarning, match="race on line 3"):
        kernel_of("out", "out[0] += 1")[2, 1](out := np.zeros(1))
    assert out[0] == 2 and simulated


def test_what_only_python_can_do_still_runs_and_is_said_not_to_suit_a_gpu():
    with pytest.warns(UserWarning, match="(?s)line 3.*cannot make a list.*ran it all the same"):
        kernel_of("out", "values = [1, 2]\nout[0] = sum(values)")[1, 1](out := np.zeros(1))
    assert out[0] == 3


def test_print_appears_once_and_a_breakpoint_stops_in_the_kernel(capsys, monkeypatch):
    kernel_of("", "print('thread', cuda.grid(1))")[2, 1]()
    assert capsys.readouterr().out == "thread 0\nthread 1\n"
    with pytest.warns(UserWarning, match="not on a GPU"):
        kernel_of("a", "print(f'{a[0]:.2f}', end='!')")[1, 1](np.ones(1))
    assert capsys.readouterr().out == "1.00!"
    seen = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: seen.append(sys._getframe(1).f_locals["i"]))
    with pytest.raises(IndexError, match="line 5"), pytest.warns(HazardWarning):
        kernel_of("a", "i = cuda.grid(1)\nbreakpoint()\na[i] = 1")[2, 1](np.ones(1))
    assert seen == [0, 1]


def test_an_interrupt_ends_the_simulators_threads():
    started = threading.Event()
    body = "started.set()\nif cuda.grid(1):\n    cuda.syncthreads()\nwhile True:\n    pass"
    before = set(threading.enumerate())
    interrupter = threading.Thread(target=lambda: started.wait() and _thread.interrupt_main())
    interrupter.start()
    with pytest.raises(KeyboardInterrupt, match="threads have been stopped"):
        kernel_of("", body, started=started)[1, 4]()
    interrupter.join()
    assert set(threading.enumerate()) <= before
    kernel_of("out", "out[0] = 1")[1, 1](out := np.zeros(1))
    assert out[0] == 1


def test_the_hosts_names():
    out = cuda.managed_array(4, np.int32)
    blocks = min(2, cuda.get_current_device().MULTIPROCESSOR_COUNT)
    with cuda.profiling():
        kernel_of("out", "out[cuda.grid(1)] = 3")[blocks, 2, cuda.default_stream()](out)
    cuda.default_stream().synchronize()
    assert out.tolist() == [3] * 4 and cuda.is_cuda_array(cuda.to_device(out)) and not cuda.is_cuda_array(np.array(out))


UFUNCS = """
    @numba.vectorize(["int32(int32, int32)", "float32(float32, float32)", "float64(float64, float64)"], target="cuda")
    def add(x, y):
        return x + y

    @numba.guvectorize(["void(float32[:, :], float32[:], float32, float32[:], float32[:])"],
                       "(m,n),(n),()->(m),()", target="cuda")
    def product(matrix, vector, bias, out, total):
        for row in range(matrix.shape[0]):
            out[row] = bias
            for k in range(vector.size):
                out[row] += matrix[row, k] * vector[k]
        total[0] = out.sum()
"""


def test_vectorize_broadcasts_chooses_a_signature_and_keeps_device_arrays_there():
    add, x = run_cell(UFUNCS)["add"], np.arange(6, dtype=np.float32).reshape(2, 3)
    assert (
        (add(x, x[0]) == x + x[0]).all() and add(x, 0.5).dtype == np.float32 and add(np.int16([1]), 2).dtype == np.int32
    )
    assert add(cuda.to_device(x), x).copy_to_host().tolist() == (2 * x).tolist()
    assert add(x, 1, out=(out := np.zeros_like(x))) is out and out[1, 2] == 6 and add.reduce(np.arange(11.0)) == 55
    with pytest.raises(TypeError, match="no signature for .complex64"):
        add(x * 1j, x)


def test_guvectorize_loops_over_the_outer_axes():
    product, rng = run_cell(UFUNCS)["product"], np.random.default_rng(0)
    matrices, vector = rng.random((5, 2, 3), np.float32), rng.random(3, np.float32)
    out, total = product(matrices, vector, 1)
    np.testing.assert_allclose([*out.T, total], [*(matrices @ vector + 1).T, (matrices @ vector + 1).sum(1)], 1e-5)
    with pytest.raises(ValueError, match="does not fit its layout"):
        product(matrices, vector[:2], 1)


def test_a_plain_launch_on_the_engine_passes_on_the_notes():
    kernel = kernel_of("a", "if cuda.shfl_xor_sync(0xF, cuda.laneid, 1):\n    raise ValueError")
    with pytest.warns(UserWarning, match="ended 3 threads"):
        run_on_the_engine(kernel, plain_launch((1, 4)), np.zeros(1))


@pytest.mark.parametrize("read", ["TABLE[0]", "cuda.const.array_like(TABLE)[0]", "PAIR[1][0]"])
def test_a_global_array_that_changes_in_place_stays_as_it_was_with_a_warning(read, capsys):
    table, out = np.array([1, np.nan]), np.zeros(1)
    kernel = kernel_of("out", f"out[0] = {read}", TABLE=table, PAIR=(table, table))
    with warnings.catch_warnings(action="error"):
        kernel[1, 1](out)
        kernel[1, 1](out)
    table[0] = 2
    with pytest.warns(UserWarning, match="have changed.*as an argument"):
        kernel[1, 1](out)
    assert out[0] == 1 and capsys.readouterr().err == ""


def test_launches_from_several_threads_take_turns_and_leave_cuda_alone():
    names = run_cell("""
        @cuda.jit
        def count(a):
            cuda.syncthreads()
            cuda.atomic.add(a, 0, 1)

        def work(total):
            for _ in range(5):
                own = cuda.to_device(np.zeros(1))
                count[2, 8](own)
                count[1, 4](total)
                assert own[0] == 16
    """)
    total = cuda.to_device(np.zeros(1))
    threads = [threading.Thread(target=names["work"], args=[total], daemon=True) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert total[0] == 4 * 5 * 4 and names["cuda"] is cuda


def test_a_changed_member_of_a_module_is_warned_of_too():
    settings, out = types.ModuleType("settings"), np.zeros(1)
    settings.size = 1
    kernel = kernel_of("out", "out[0] = settings.size", settings=settings)
    kernel[1, 1](out)
    settings.size = 2
    with pytest.warns(UserWarning, match=r"`settings\.size` has changed"):
        kernel[1, 1](out)
    assert out[0] == 1
